"""`greenfly info`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from greenfly.io.text import plain_text


def info(
    model: Annotated[
        Path | None, typer.Argument(metavar="MODEL", help="A model file. By default, the bundled model.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the card as JSON.")] = False,
) -> None:
    """Show a model's card: what it learned from, how well it does, and where it fails."""
    from greenfly.core.model_file import read_model

    opened = read_model(model)
    card = {"model": opened.id, **asdict(opened.card), "thresholds": opened.thresholds, "plan": asdict(opened.plan)}
    print(json.dumps(card) if as_json else "\n".join(map(plain_text, _lines(card))))


def _lines(card: dict[str, Any]) -> list[str]:
    return [
        f"Model         {card['model']}",
        f"Architecture  {card['architecture']}, {card['parameters']:,} parameters",
        "Labels        " + ", ".join(f"{label} (counted from {score})" for label, score in card["thresholds"].items()),
        f"Trained       {card['steps']:,} steps, from {card['started_from']}",
        f"Ranges        {card['ranges']}",
        "",
        "Data",
        *("  {name}. Photos: {photos}. Credit: {credit}. Terms: {terms}.".format_map(part) for part in card["data"]),
        "",
        "Scores",
        *(
            f"  {name}: " + ", ".join(f"{figure.replace('_', ' ')} {value:g}" for figure, value in figures.items())
            for name, figures in card["scores"].items()
        ),
        "",
        "Known failures",
        *(f"  - {failure}" for failure in card["known_failures"]),
    ]
