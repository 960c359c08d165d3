"""`greenfly train`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from greenfly.cli.options import AcceptPredictions, BodySize, Data, Frame, GridMask, Metadata, Mosaic, above, read_data
from greenfly.cli.process import start_training_process
from greenfly.errors import GreenflyError
from greenfly.io.text import plain_text

if TYPE_CHECKING:
    from greenfly.core.model import Model

_DEFAULT_MINUTES = 10


def train(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write. Its report is MODEL.html.")],
    minutes: Annotated[
        float | None,
        typer.Option(
            metavar="N", callback=above(0), help="The time for the whole run, export included. By default 10."
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Learn for this many steps instead, however long they take.")
    ] = None,
    arch: Annotated[
        str, typer.Option(metavar="NAME", help="The architecture: ours, or one of the papers'.")
    ] = "greenfly",
    recipe: Annotated[
        Literal["pepper", "clusters"] | None,
        typer.Option(help="A paper's settings. It runs for the paper's epochs, unless given minutes or steps."),
    ] = None,
    mosaic: Mosaic = False,
    gridmask: GridMask = False,
    start: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Start from this model file, or `imagenet`, in place of the bundled model."),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Photos with one value here are all learned from, or all held out."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Chooses the validation photos.")] = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace another run's model or checkpoint.")] = False,
    body_size: BodySize = None,
    metadata: Metadata = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Train a model on your own labelled photos.

    A killed run goes on when the same command is given again.
    """
    began = time.monotonic()
    start_training_process()

    from dataclasses import replace

    from greenfly.train.checkpoint import is_finished
    from greenfly.train.config import PAPERS, steps_for
    from greenfly.train.data import job_for

    starting_model = _starting_model(start, arch)
    dataset = read_data(data, body_size, metadata, frame, accept_predictions, for_training=True)
    job = job_for(
        dataset, out, minutes or _DEFAULT_MINUTES, start=starting_model, architecture=arch, group=group, seed=seed
    )
    settings = PAPERS[recipe] if recipe else job.recipe
    settings = replace(settings, mosaic=settings.mosaic or mosaic, gridmask=settings.gridmask or gridmask)
    if steps is None and minutes is None:
        steps = steps_for(settings, job.sources[0].samples, job.scale)
    job = replace(job, steps=steps, recipe=settings, overwrite=overwrite)
    if is_finished(job):
        print(plain_text(f"This run is finished: its model is {out}. Give --overwrite to train it again."))
    else:
        from greenfly.cli.train_run import run_and_report

        run_and_report(job, began)


def _starting_model(start: str | None, architecture: str) -> "Model | None":
    from greenfly.core.model import read_model
    from greenfly.nn.architectures import architecture_named

    architecture_named(architecture)  # A mistyped name is refused before any photo is read.
    model = None if start == "imagenet" else read_model(start)
    if model is None or model.card.architecture == architecture:
        return model
    if start:
        raise GreenflyError(f"{start}: this model is a {model.card.architecture}, not a {architecture}. Change --arch.")
    return None
