"""`greenfly train`."""

import importlib.util
import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from greenfly.cli.data_options import AcceptPredictions, BodySize, Data, Frame, Metadata, read_data
from greenfly.core.errors import GreenflyError
from greenfly.core.files import plain_text

if TYPE_CHECKING:
    from greenfly.core.model_file import Model

_EXTRA = ("torch", "torchvision", "timm", "nncf", "onnx", "onnxruntime", "safetensors")


def _check_minutes(minutes: float) -> float:
    if not 0 < minutes < math.inf:
        raise typer.BadParameter("give more than 0 minutes.")
    return minutes


def train(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write. Its report is MODEL.html.")],
    minutes: Annotated[
        float, typer.Option(metavar="N", callback=_check_minutes, help="The time for the whole run, export included.")
    ] = 10,
    steps: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Learn for this many steps instead, however long they take.")
    ] = None,
    arch: Annotated[str, typer.Option(metavar="NAME", help="The architecture.")] = "greenfly",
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
    if not all(importlib.util.find_spec(name) for name in _EXTRA):
        raise GreenflyError("Training needs the `train` extra. In greenfly's folder, run: pip install '.[train]'")

    from greenfly.core.allocator import share_freed_memory

    share_freed_memory()

    from dataclasses import replace

    from greenfly.train.outputs import is_finished
    from greenfly.train.own_photos import job_for

    starting_model = _starting_model(start, arch)
    dataset = read_data(
        data,
        body_size=body_size,
        metadata=metadata,
        frame=frame,
        accept_predictions=accept_predictions,
        for_training=True,
    )
    job = job_for(dataset, out, minutes, start=starting_model, group=group, seed=seed)
    job = replace(job, steps=steps, architecture=arch, overwrite=overwrite)
    if is_finished(job):
        print(plain_text(f"This run is finished: its model is {out}. Give --overwrite to train it again."))
    else:
        from greenfly.cli.train_run import run_and_report

        run_and_report(job, began)


def _starting_model(start: str | None, architecture: str) -> "Model | None":
    from greenfly.core.model_file import read_model

    model = None if start == "imagenet" else read_model(start)
    if model is None or model.card.architecture == architecture:
        return model
    if start:
        raise GreenflyError(f"{start}: this model is a {model.card.architecture}, not a {architecture}. Change --arch.")
    return None
