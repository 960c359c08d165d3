"""`greenfly info` and `greenfly export`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from greenfly.cli.console import show_note
from greenfly.cli.process import start_training_process
from greenfly.errors import GreenflyError
from greenfly.io.files import write_atomically
from greenfly.io.text import plain_text


def info(
    model: Annotated[
        Path | None, typer.Argument(metavar="MODEL", help="A model file. By default, the bundled model.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the card as JSON.")] = False,
) -> None:
    """Show a model's card: what it learned from, how well it does, and where it fails."""
    from greenfly.core.model import read_model

    opened = read_model(model)
    card = {"model": opened.id, **asdict(opened.card), "thresholds": opened.thresholds, "plan": asdict(opened.plan)}
    print(json.dumps(card) if as_json else "\n".join(map(plain_text, _lines(card))))


def _lines(card: dict[str, Any]) -> list[str]:
    examples = card["examples"].items()
    return [
        f"Model         {card['model']}",
        f"Architecture  {card['architecture']}, {card['parameters']:,} parameters",
        "Labels        " + ", ".join(f"{label} (counted from {score})" for label, score in card["thresholds"].items()),
        f"Trained       {card['steps']:,} steps, from {card['started_from']}",
        *(["Taught        " + ", ".join(f"{count} {label}" for label, count in examples)] if examples else []),
        f"Ranges        {card['ranges']}",
        "",
        "Data",
        *(
            "  {name}. Photos: {photos}. Credit: {credit}. Terms: {terms}.".format_map(part).replace(" Photos: 0.", "")
            for part in card["data"]
        ),
        "",
        "Scores",
        *(f"  {name}: {_figures(figures)}" for name, figures in card["scores"].items()),
        "",
        "Known failures",
        *(f"  - {failure}" for failure in card["known_failures"]),
    ]


def _figures(figures: dict[str, float]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {value:g}"
        + (f" ({figures[f'{name}_low']:g} to {figures[f'{name}_high']:g})" if f"{name}_low" in figures else "")
        for name, value in figures.items()
        if not name.endswith(("_low", "_high"))
    )


def export(
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new ONNX file. FILE.json names its labels.")],
    model: Annotated[Path | None, typer.Argument(metavar="MODEL", help="By default the bundled one.")] = None,
    floats: Annotated[
        bool, typer.Option("--float", help="In 32-bit floats in place of 8-bit integers. Needs the train extra.")
    ] = False,
    raw: Annotated[
        bool, typer.Option("--raw", help="The bare network, which gives heat maps, for a runtime that has no loops.")
    ] = False,
) -> None:
    """Write what --fast does as one ONNX graph, from pixels to boxes, scores and labels, for a robot or a phone."""
    description = Path(f"{out}.json")
    if taken := next((path for path in (out, description) if path.exists()), None):
        raise GreenflyError(f"{taken}: it exists already, and is never overwritten. Choose another --out.")

    from greenfly.core.model import describe_model, read_model

    read = read_model(model)
    if read.lessons:
        raise GreenflyError(
            f"{model}: its lessons are no part of the small network, so the graph would count otherwise than the "
            "model. Export the model that it started from, or train one on photos that this one has labelled."
        )
    graph = read.graph
    if floats:
        start_training_process()

        from greenfly.train.export import detector_of, float_graph

        graph = float_graph(detector_of(read)).SerializeToString()
    if not raw:
        from greenfly.deploy.counting_graph import counting_graph

        graph = counting_graph(read, graph)
    facts = {name: value for name, value in describe_model(read).items() if name not in ("learned_from", "modes")}
    facts |= asdict(read.calibration("fast"))  # The graph is the small network alone.
    facts |= {} if raw else {"input": "uint8 RGB (height, width, 3), unscaled"}
    write_atomically(out, graph)
    write_atomically(description, json.dumps({"model": read.id, "labels": read.card.labels} | facts, indent=1).encode())
    show_note(f"Wrote {out} and {description}")
