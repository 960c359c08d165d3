"""`greenfly data augment`."""

from pathlib import Path
from typing import Annotated

import typer

from greenfly.cli.bounds import above
from greenfly.cli.console import show_note
from greenfly.cli.data_options import AcceptPredictions, BodySize, Data, Frame, GridMask, Metadata, Mosaic, read_data


def augment(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the expanded set.")],
    times: Annotated[
        float, typer.Option(metavar="N", callback=above(1, 20), help="How many times as large the training part gets.")
    ] = 1.5,
    mosaic: Mosaic = False,
    gridmask: GridMask = False,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same pictures.")] = 0,
    body_size: BodySize = None,
    metadata: Metadata = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Expand the training photos by Mosaic and GridMask, with VOC labels. By default both are used.

    Validation photos are copied as they are, and test photos are left out.
    """
    from greenfly.data.augment import Augmentation
    from greenfly.data.expand import expand_dataset

    dataset = read_data(data, body_size, metadata, frame, accept_predictions, for_training=True)
    written = expand_dataset(dataset, out, Augmentation(mosaic or not gridmask, gridmask or not mosaic), times, seed)
    show_note(f"Wrote {out} ({'; '.join(f'{kind}: {count:,}' for kind, count in written.items())})")
