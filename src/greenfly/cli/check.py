"""`greenfly data check`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from greenfly.cli.console import show_note
from greenfly.cli.data_options import AcceptPredictions, BodySize, Data, Frame, Metadata, read_data
from greenfly.io.text import plain_text

_BAR = 40


def check(
    data: Data,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for contact sheets with the boxes drawn.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON record in place of the tables.")] = False,
    body_size: BodySize = None,
    metadata: Metadata = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Count what labelled photos hold, and list their faults by file."""
    from greenfly.data.check import check_dataset
    from greenfly.data.contact_sheet import write_contact_sheets
    from greenfly.io.files import new_folder

    dataset = read_data(data, body_size, metadata, frame, accept_predictions, show_faults=False)
    checked = check_dataset(dataset)
    if as_json:
        print(json.dumps(checked.to_record()))
    else:
        _show(checked.to_record())
    if out is None:
        show_note("To see the boxes on the photos, add --out DIR.")
    else:
        with new_folder(out) as staging:
            write_contact_sheets(checked.samples, dataset.labels, staging)
        show_note(f"The contact sheets are in {out}")


def _show(record: dict[str, Any]) -> None:
    from greenfly.cli.console import show_table

    totals = {
        name.replace("_", " "): record[name] for name in ("photos", "clean_photos", "boxes", "most_boxes_in_a_photo")
    }
    for heading, numbers in (
        (["Data set", "Number"], totals),
        (["Label", "Boxes"], record["boxes_by_label"]),
        (["Folder", "Photos"], record["photos_by_folder"]),
    ):
        show_table([heading, *([name, f"{number:,}"] for name, number in numbers.items())])
    if sizes := record["sizes"]:
        most = max(size["boxes"] for size in sizes)
        bars = [("#" * -(-_BAR * size["boxes"] // most)).ljust(_BAR) for size in sizes]
        rows = (
            [f"{size['low']} to {size['high']} px", f"{size['boxes']:,}", bar]
            for size, bar in zip(sizes, bars, strict=True)
        )
        show_table([["Long side", "Boxes", ""], *rows])
    print(f"Faults: {len(record['faults']):,}")
    for fault in record["faults"]:
        print(plain_text("{file}: {kind}: {message}".format_map(fault)))
