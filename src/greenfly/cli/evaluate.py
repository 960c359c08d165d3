"""`greenfly evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import greenfly
from greenfly.cli.console import progress_bar, show_error, show_note, show_table
from greenfly.cli.options import (
    AcceptPredictions,
    BodySize,
    Data,
    Fast,
    Frame,
    Metadata,
    ModelFile,
    Thorough,
    read_data,
)
from greenfly.io.files import write_atomically
from greenfly.io.text import plain_text


def evaluate(
    data: Data,
    model: ModelFile = None,
    fast: Fast = False,
    thorough: Thorough = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an HTML report, with plots and the worst photos.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON record in place of the tables.")] = False,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Also score each value of a metadata column, or `folder`. Repeatable."),
    ] = None,
    any_label: Annotated[
        bool, typer.Option("--any-label", help="Score all labels, the model's and the photos', as one kind.")
    ] = False,
    include_learned: Annotated[
        bool, typer.Option("--include-learned", help="Also score photos that the model learned from. They flatter it.")
    ] = False,
    body_size: BodySize = None,
    metadata: Metadata = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Score a model on labelled photos that it has not learned from."""
    from greenfly.data.held_out import lies_in_test
    from greenfly.evaluate.evaluation_report import INTERVALS, breakdown_tables, figure_tables, report_html
    from greenfly.evaluate.trial import run_trial
    from greenfly.report.pages import check_report_path

    if out is not None:
        check_report_path(out)
    dataset = read_data(data, body_size, metadata, frame, accept_predictions)
    if len({lies_in_test(dataset.root, sample.photo) for sample in dataset.samples}) > 1:
        show_note(f"{data} has a test folder among others. All are scored; name the test folder to score it alone.")
    with progress_bar("Counting", len(dataset.samples)) as advance:
        trial = run_trial(
            greenfly.load(model, fast=fast, thorough=thorough),
            dataset,
            any_label=any_label,
            include_learned=include_learned,
            by=by or (),
            advance=advance,
        )

    if as_json:
        print(json.dumps(trial.to_record(), allow_nan=False))
    else:
        for table in (*figure_tables(trial.evaluation), *breakdown_tables(trial.evaluation)):
            show_table(table)
        print(INTERVALS, *map(plain_text, trial.remarks()), sep="\n")
    if out is not None:
        page = report_html(trial.evaluation, title=f"Evaluation on {data}", paragraphs=trial.remarks())
        write_atomically(out, page.encode())
        show_note(f"The report is in {out}")
    for error in trial.unreadable:
        show_error(error)
    if trial.unreadable or any(fault.kind == "unreadable" for fault in dataset.faults):
        raise typer.Exit(1)
