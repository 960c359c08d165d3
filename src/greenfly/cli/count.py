"""`greenfly count`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

import greenfly
from greenfly.cli.console import progress_bar, show_error, show_note
from greenfly.cli.options import Device, Fast, Levels, ModelFile, Ray, Thorough, parse_levels, within
from greenfly.cli.process import start_counting_process
from greenfly.core.extras import require_extra
from greenfly.errors import GreenflyError
from greenfly.io.text import plain_text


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
            callback=within(0, 1),
            help="List detections down to this score, 0 to 1. The counts do not change.",
        ),
    ] = None,
    fast: Fast = False,
    thorough: Thorough = False,
    levels: Levels = None,
    same_scene: Annotated[
        bool,
        typer.Option("--same-scene", help="The photos overlap: also give a total in which each insect counts once."),
    ] = False,
    parquet: Annotated[bool, typer.Option("--parquet", help="With --out, write the tables as Parquet too.")] = False,
    device: Device = "cpu",
    ray: Ray = None,
    sample: Annotated[
        bool, typer.Option("--sample", help="Count a rendered picture that comes with greenfly.")
    ] = False,
) -> None:
    """Count the aphids in photos and folders.

    A photo that cannot be read is named and gets no count; the others are counted, and the exit status is 1.
    """
    if sample == bool(paths):
        raise typer.BadParameter("give photos or folders, or else --sample.", param_hint="PATH")
    if (labels or parquet) and out is None:
        raise typer.BadParameter("give --out DIR as well.", param_hint="--labels" if labels else "--parquet")
    if parquet:
        require_extra("parquet", "--parquet")

    start_counting_process()

    from greenfly.batch.counting import Output, PhotoTask, count_into, count_photos
    from greenfly.cli.count_table import CountTable
    from greenfly.core.clusters import infesting_label
    from greenfly.core.kinds import aphids_if_sought, with_aphids
    from greenfly.core.result import Result
    from greenfly.field.same_scene import MOST_PHOTOS, distinct_counts
    from greenfly.images.find import find_photos
    from greenfly.images.sample import SAMPLE_PATH

    photos = list(find_photos(paths or [SAMPLE_PATH]))
    if not photos:
        raise GreenflyError(f"{', '.join(map(str, paths or ()))}: no photos found. Is this the right folder?")
    if same_scene and len(photos) > MOST_PHOTOS:
        raise GreenflyError(
            f"--same-scene takes up to {MOST_PHOTOS} photos, not {len(photos):,}. Use `greenfly watch` on a video."
        )
    counter = greenfly.load(model, levels=parse_levels(levels), device=device, fast=fast, thorough=thorough)
    if sample:
        show_note("The sample is a picture that greenfly rendered, not a photo.")
    if out is None:
        results: Iterator[Result | GreenflyError] = (
            each.result for each in count_photos(counter, PhotoTask(min_score), photos, ray)
        )
    else:
        output = Output(out, paths or (), not no_overlays, parquet, labels)
        results = count_into(output, counter, photos, min_score, ray, show_note)

    has_ranges, has_levels = counter.range_widths is not None, infesting_label(counter.labels) is not None
    table = CountTable([str(photo) for photo in photos], counter.labels, has_ranges, has_levels)
    failures, scene = 0, []
    with progress_bar("Counting", len(photos)) as advance:
        for result in results:
            advance()
            if isinstance(result, GreenflyError):
                failures += 1
                show_error(result)
                continue
            if same_scene:
                scene.append(result)
            if as_json:
                print(json.dumps(result.to_record()), flush=True)
            else:
                table.show_row(result)
    table.show_total()
    if out is not None:
        show_note(f"The results are in {out}")
    if failures:
        raise typer.Exit(1)
    if same_scene:
        total = distinct_counts(counter, scene)
        listed = ", ".join(f"{count} {label}" for label, count in with_aphids(total).items())
        record = {"total": total, "aphids": aphids_if_sought(total)}
        print(json.dumps(record) if as_json else plain_text(f"each counted once: {listed}"))
