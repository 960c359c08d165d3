"""`greenfly data split`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from greenfly.cli.console import show_note
from greenfly.cli.data_options import AcceptPredictions, BodySize, Data, Frame, Metadata, read_data


def _parse_ratios(text: str) -> list[float]:
    try:
        ratios = [float(word) for word in text.split(":")]
    except ValueError:
        ratios = []
    if len(ratios) not in (2, 3):
        raise typer.BadParameter("write train:val:test, like 8:1:1, or train:val.", param_hint="--ratios")
    return ratios


def split(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the parts.")],
    ratios: Annotated[
        str | None, typer.Option(metavar="A:B:C", help="Shares of train, val and test. By default 8:1:1.")
    ] = None,
    folds: Annotated[
        int | None, typer.Option(metavar="K", min=2, max=1000, help="Write K folds in place of ratios.")
    ] = None,
    stratify: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Spread each value of a metadata column, or `folder`, evenly.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Keep each value of a metadata column, or `folder`, together.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same split.")] = 0,
    to: Annotated[
        Literal["voc", "coco", "yolo"], typer.Option(case_sensitive=False, help="The format to write.")
    ] = "coco",
    body_size: BodySize = None,
    metadata: Metadata = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Split labelled photos into train, val and test, or into folds.

    Near-duplicates and groups stay together. Photos that DATA already keeps for its test are left out.
    """
    if ratios is not None and folds is not None:
        raise typer.BadParameter("give --ratios or --folds, not both.")
    shares = [1.0] * folds if folds else _parse_ratios("8:1:1" if ratios is None else ratios)

    from greenfly.cli.console import show_table
    from greenfly.data.expand import originals
    from greenfly.data.split import split_samples
    from greenfly.data.split_folders import PARTS, write_folds, write_parts
    from greenfly.io.files import new_folder

    dataset = read_data(data, body_size, metadata, frame, accept_predictions, for_training=True)
    photos = originals(dataset.samples)
    if added := len(dataset.samples) - len(photos):
        show_note(f"{added:,} pictures from `greenfly data augment` are left out. Expand the new training part again.")
    with new_folder(out) as staging:
        dealt = split_samples(photos, shares, seed=seed, stratify=stratify, group=group)
        if folds is None:
            parts = {name: part for name, share, part in zip(PARTS, shares, dealt, strict=False) if share}
            write_parts(dataset, parts, staging, to)
        else:
            parts = {f"fold-{number}": part for number, part in enumerate(dealt, 1)}
            write_folds(dataset, parts, staging, to)
    rows = ([name, f"{len(part):,}", f"{sum(len(each.boxes) for each in part):,}"] for name, part in parts.items())
    show_table([["Part", "Photos", "Boxes"], *rows])
    show_note(f"The parts are in {out}")
