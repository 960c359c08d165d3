"""`greenfly count`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

import greenfly
from greenfly.cli.console import progress_bar, show_error, show_note
from greenfly.cli.count_options import Levels, ModelFile, parse_levels
from greenfly.core.errors import GreenflyError

_SAMPLE = Path(greenfly.__file__).parent / "assets" / "sample.jpg"


def _check_score(score: float | None) -> float | None:
    if score is not None and not 0 <= score <= 1:  # Typer's own range check lets NaN through
        raise typer.BadParameter("a score lies between 0 and 1.")
    return score


def count(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PATH", readable=False, help="Photos, or folders to search with their subfolders."),
    ] = None,
    model: ModelFile = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Write tables, overlays and heat maps here. Older results move to DIR/earlier-runs.",
        ),
    ] = None,
    no_overlays: Annotated[bool, typer.Option("--no-overlays", help="With --out, write the tables alone.")] = False,
    labels: Annotated[
        Literal["voc", "coco", "yolo"] | None,
        typer.Option(
            case_sensitive=False,
            help="With --out, also write the photos and their counted boxes to DIR/predicted-labels, to correct.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON line a photo in place of the table.")] = False,
    min_score: Annotated[
        float | None,
        typer.Option(
            metavar="SCORE",
            callback=_check_score,
            help="List detections down to this score, 0 to 1. The counts do not change.",
        ),
    ] = None,
    levels: Levels = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="Count a rendered picture that comes with greenfly.")
    ] = False,
) -> None:
    """Count the aphids in photos and folders.

    A photo that cannot be read is named and gets no count; the others are counted, and the exit status is 1.
    """
    if sample == bool(paths):
        raise typer.BadParameter("give photos or folders, or else --sample.", param_hint="PATH")
    if labels and out is None:
        raise typer.BadParameter("give --out DIR as well.", param_hint="--labels")

    from greenfly.core.allocator import share_freed_memory

    share_freed_memory()

    from greenfly.cli.count_table import CountTable
    from greenfly.core.clusters import infesting_label
    from greenfly.counting.output import count_into
    from greenfly.images.find import find_photos

    photos = list(find_photos(paths or [_SAMPLE]))
    if not photos:
        raise GreenflyError(f"{', '.join(map(str, paths or ()))}: no photos found. Is this the right folder?")
    counter = greenfly.load(model, levels=parse_levels(levels))
    if sample:
        show_note("The sample is a picture that greenfly rendered, not a photo.")
    if out is None:
        results = counter.count_all(photos, min_score)
    else:
        results = count_into(out, counter, photos, min_score, overlays=not no_overlays, label_format=labels)

    has_ranges, has_levels = counter.model.range_widths is not None, infesting_label(counter.labels) is not None
    table = CountTable([str(photo) for photo in photos], counter.labels, has_ranges, has_levels)
    failures = 0
    with progress_bar("Counting", len(photos)) as advance:
        for result in results:
            advance()
            if isinstance(result, GreenflyError):
                failures += 1
                show_error(result)
            elif as_json:
                print(json.dumps(result.to_record()), flush=True)
            else:
                table.show_row(result)
    table.show_total()
    if out is not None:
        show_note(f"The results are in {out}")
    if failures:
        raise typer.Exit(1)
