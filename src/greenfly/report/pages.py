"""HTML pages from the Jinja2 templates. A page runs no script and loads nothing."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from greenfly.errors import GreenflyError
from greenfly.io.files import cannot_write
from greenfly.io.text import plain_text

if TYPE_CHECKING:
    from jinja2 import Environment

STYLES = Path(__file__).with_name("templates") / "styles"
"""The style sheets that the app shares with reports."""
_OPENING = b'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="greenfly">'
"""How page.html begins, by which a report is known."""


def render(template: str, **values: object) -> str:
    """Every value is escaped, unless the template marks it `safe`."""
    return _environment().get_template(template).render(values)


def check_report_path(path: Path) -> None:
    """A report may replace an earlier report, and no other file."""
    try:
        with path.open("rb") as file:
            opening = file.read(len(_OPENING))
    except FileNotFoundError:
        return
    except OSError as error:
        raise cannot_write(path, error) from error
    if opening != _OPENING:
        raise GreenflyError(f"{path}: this is not a report of greenfly's, and is left alone. Choose another name.")


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    return Environment(
        loader=PackageLoader("greenfly.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else plain_text(str(value)),
    )
