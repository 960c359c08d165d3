"""`greenfly data convert`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from greenfly.cli.console import show_note
from greenfly.cli.data_options import AcceptPredictions, BodySize, Data, Frame, Metadata, read_data


def convert(
    data: Data,
    to: Annotated[Literal["voc", "coco", "yolo"], typer.Option(case_sensitive=False, help="The format to write.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the photos and their labels.")],
    body_size: BodySize = None,
    metadata: Metadata = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Write labelled photos again in another format."""
    from greenfly.data.formats.convert import convert_dataset

    dataset = read_data(data, body_size, metadata, frame, accept_predictions)
    convert_dataset(dataset, data, out, to)
    boxes = sum(len(sample.boxes) for sample in dataset.samples)
    show_note(f"Wrote {out} (photos: {len(dataset.samples):,}; boxes: {boxes:,})")
