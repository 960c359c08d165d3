"""The options that every command which counts shares."""

from pathlib import Path
from typing import Annotated

import typer

ModelFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A model to use in place of the bundled one.")]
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
