"""The options that every command which counts shares."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

import typer

_RAY_ADDRESS = re.compile(r"auto|local|ray://.+|[^/\\]+:\d+")

ModelFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A model to use in place of the bundled one.")]
Device = Annotated[
    Literal["cpu", "cuda", "intel-gpu"], typer.Option(case_sensitive=False, help="Where the network runs.")
]
Fast = Annotated[
    bool, typer.Option("--fast", help="Use the small network alone. Check it on your rig first, with evaluate --fast.")
]
Thorough = Annotated[
    bool,
    typer.Option("--thorough", help="Average eight views and verify every candidate: the most accurate, and slow."),
]
Ray = Annotated[
    str | None,
    typer.Option(metavar="[ADDRESS]", help="Share the work out with Ray: on this computer, or at auto or HOST:PORT."),
]
Levels = Annotated[
    str | None,
    typer.Option(
        metavar="A,B,C",
        help="The cover from which a photo is moderate, severe and high. By default 0.01,0.05,0.15.",
    ),
]


def parse_levels(text: str | None) -> tuple[float, float, float] | None:
    if text is None:
        return None
    try:
        moderate, severe, high = map(float, text.split(","))
    except ValueError:
        raise typer.BadParameter("write three shares, like 0.01,0.05,0.15.", param_hint="--levels") from None
    return moderate, severe, high


def with_ray_address(arguments: list[str]) -> list[str]:
    """Typer has no option whose value may be left out, so a bare --ray is given one."""
    filled = list(arguments)
    for index, (word, following) in enumerate(pairwise([*arguments, ""])):
        if word == "--ray" and not _RAY_ADDRESS.fullmatch(following):
            filled[index] = "--ray=local"
    return filled
