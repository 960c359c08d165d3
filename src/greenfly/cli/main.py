"""The `greenfly` command: one registering line for each subcommand."""

import glob
import io
import os
import sys
from typing import Annotated

import typer

from greenfly.cli.console import show_error
from greenfly.cli.count import count
from greenfly.cli.data import augment, check, convert, patches, split
from greenfly.cli.evaluate import evaluate
from greenfly.cli.map import map_field
from greenfly.cli.model import export, info
from greenfly.cli.options import with_ray_address
from greenfly.cli.serve import backup, serve
from greenfly.cli.study import clusters, pepper
from greenfly.cli.teach import teach
from greenfly.cli.train import train
from greenfly.cli.trend import trend
from greenfly.cli.watch import watch
from greenfly.errors import GreenflyError

# Plain help text, because importing Rich would double the time that `--help` takes.
app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command()(count)
app.command()(teach)
app.command()(train)
app.command()(evaluate)
app.command()(info)
app.command()(export)
app.command()(watch)
app.command("map")(map_field)
app.command()(trend)
app.command()(serve)
app.command()(backup)
data = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Check and prepare labelled photos.")
app.add_typer(data, name="data")
data.command()(check)
data.command()(convert)
data.command()(split)
data.command()(augment)
data.command()(patches)
study = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Rerun a paper on your labelled photos.")
app.add_typer(study, name="study")
study.command()(pepper)
study.command()(clusters)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"greenfly {version('greenfly')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find and count aphids in photos."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file name may not fit the terminal's encoding
    arguments = sys.argv[1:]
    if sys.platform == "win32":
        arguments = [name for argument in arguments for name in _expanded(argument)]
    try:
        app(with_ray_address(arguments), prog_name="greenfly")
    except GreenflyError as error:
        show_error(error)
        sys.exit(1)


def _expanded(argument: str) -> list[str]:
    """Windows' shells leave `~`, `*` and `?` to the program. Square brackets are plain letters there."""
    path = os.path.expanduser(argument)  # noqa: PTH111  (a Path would mangle a URL)
    if "*" not in path and "?" not in path:
        return [path]
    return sorted(glob.glob(path.replace("[", "[[]"), recursive=True)) or [argument]  # noqa: PTH207
