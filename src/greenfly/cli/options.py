"""The options that several commands share, for counting and for reading labels, and how their values are checked."""

import math
import re
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from greenfly.cli.console import show_note
from greenfly.data import LabelFrame

if TYPE_CHECKING:
    from greenfly.core.sample import Dataset

_RAY_ADDRESS = re.compile(r"auto|local|ray://.+|[^/\\]+:\d+")


def within(low: float, high: float) -> Callable[[float | None], float | None]:
    """Typer's own range check lets NaN through."""

    def check(value: float | None) -> float | None:
        if value is not None and not low <= value <= high:
            raise typer.BadParameter(f"give from {low:,.10g} to {high:,.10g}.")
        return value

    return check


def above(low: float, most: float = math.inf) -> Callable[[float | None], float | None]:
    def check(value: float | None) -> float | None:
        if value is not None and not (low < value <= most and math.isfinite(value)):
            limit = f", and at most {most:g}" if most < math.inf else ""
            raise typer.BadParameter(f"give more than {low:g}{limit}.")
        return value

    return check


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


Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="A folder of labelled photos, or a label file: VOC, COCO, YOLO, LabelMe, CVAT, masks or clicked points.",
    ),
]
BodySize = Annotated[
    float | None,
    typer.Option(
        "--body-size",
        metavar="PIXELS",
        callback=above(0),
        help="For clicked points: the length of a typical insect in the photos.",
    ),
]
Metadata = Annotated[
    Path | None,
    typer.Option("--metadata", metavar="CSV", help="A table with a row a photo, in place of DATA/metadata.csv."),
]
Frame = Annotated[
    LabelFrame | None,
    typer.Option(
        "--frame",
        help="Where labels cannot tell: whether rotated photos were labelled upright, or as their pixels are stored.",
    ),
]
AcceptPredictions = Annotated[
    bool,
    typer.Option("--accept-predictions", help="Take labels from `count --labels` as true even if they are unchanged."),
]
Link = Annotated[
    float | None,
    typer.Option(
        "--link",
        metavar="LENGTHS",
        callback=above(0, 100),
        help="Derive clusters from the boxes of single aphids that lie within this many body lengths.",
    ),
]
Mosaic = Annotated[bool, typer.Option("--mosaic", help="Add pictures that join parts of four.")]
GridMask = Annotated[bool, typer.Option("--gridmask", help="Add pictures with a grid of black squares.")]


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


def read_data(
    data: Path,
    body_size: float | None,
    metadata: Path | None,
    frame: LabelFrame | None,
    accept_predictions: bool,
    *,
    for_training: bool = False,
    marks: bool = False,
    show_faults: bool = True,
) -> "Dataset":
    """Read DATA, and show the first fault of each kind on standard error."""
    from greenfly.data.read import read_dataset

    dataset = read_dataset(
        data,
        body_size=body_size,
        metadata=metadata,
        frame=frame,
        accept_predictions=accept_predictions,
        for_training=for_training,
        marks=marks,
    )
    if show_faults:
        totals = Counter(fault.kind for fault in dataset.faults)
        for kind, total in totals.items():
            first = next(fault for fault in dataset.faults if fault.kind == kind)
            show_note(f"{kind}{f' ({total:,} times), such as' if total > 1 else ':'} {first.file}: {first.message}")
        if len(dataset.faults) > len(totals):
            show_note("`greenfly data check` lists every fault.")
    return dataset
