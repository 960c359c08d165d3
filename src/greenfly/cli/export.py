"""`greenfly export`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from greenfly.cli.console import show_note
from greenfly.cli.process import start_training_process
from greenfly.errors import GreenflyError
from greenfly.io.files import write_atomically


def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new ONNX file. FILE.json says how to run it.")],
    model: Annotated[Path | None, typer.Argument(metavar="MODEL", help="By default the bundled one.")] = None,
    floats: Annotated[
        bool, typer.Option("--float", help="In 32-bit floats in place of 8-bit integers. Needs the train extra.")
    ] = False,
) -> None:
    """Write a model's network as ONNX, for a robot or a phone."""
    description = Path(f"{out}.json")
    if taken := next((path for path in (out, description) if path.exists()), None):
        raise GreenflyError(f"{taken}: it exists already, and is never overwritten. Choose another --out.")

    from greenfly.core.model_file import describe_model, read_model

    read = read_model(model)
    graph = read.graph
    if floats:
        start_training_process()

        from greenfly.train.export import float_graph
        from greenfly.train.weights import detector_of

        graph = float_graph(detector_of(read)).SerializeToString()
    facts = {name: value for name, value in describe_model(read).items() if name != "learned_from"}
    write_atomically(out, graph)
    write_atomically(description, json.dumps({"model": read.id, "labels": read.card.labels} | facts, indent=1).encode())
    show_note(f"Wrote {out} and {description}")
