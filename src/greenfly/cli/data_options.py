"""The options that every command which reads labels shares, and the reading itself."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from greenfly.cli.bounds import above
from greenfly.cli.console import show_note
from greenfly.data import LabelFrame

if TYPE_CHECKING:
    from greenfly.core.sample import Dataset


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


def read_data(
    data: Path,
    body_size: float | None,
    metadata: Path | None,
    frame: LabelFrame | None,
    accept_predictions: bool,
    *,
    for_training: bool = False,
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
    )
    if show_faults:
        totals = Counter(fault.kind for fault in dataset.faults)
        for kind, total in totals.items():
            first = next(fault for fault in dataset.faults if fault.kind == kind)
            show_note(f"{kind}{f' ({total:,} times), such as' if total > 1 else ':'} {first.file}: {first.message}")
        if len(dataset.faults) > len(totals):
            show_note("`greenfly data check` lists every fault.")
    return dataset
