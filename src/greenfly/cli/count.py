"""`greenfly count`."""

import json
import re
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import greenfly
from greenfly.cli.console import progress_bar, show_error, show_note
from greenfly.cli.options import Device, Fast, Levels, ModelFile, Ray, Thorough, parse_levels, within
from greenfly.cli.process import start_counting_process
from greenfly.core.extras import require_extra
from greenfly.errors import GreenflyError
from greenfly.io.text import plain_text

if TYPE_CHECKING:
    from greenfly.batch.design import Design


def _parse_board(text: str | None) -> tuple[float, float] | None:
    """In millimetres."""
    if text is None:
        return None
    sides = re.fullmatch(r"([\d.]+)[x\u00d7]([\d.]+)(?:cm)?", text.lower().replace(" ", "").replace(",", "."))
    with suppress(ValueError):
        if sides and all(1 <= float(side) <= 99 for side in sides.groups()):
            return 10 * float(sides[1]), 10 * float(sides[2])
    raise typer.BadParameter("write its sides in centimetres, from 1 to 99, like 25x10.", param_hint="--board-cm")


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
    pattern: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="With --out, make columns of the paths' parts: '{date}/{place}/{kind}/*'."),
    ] = None,
    regions: Annotated[
        str | None,
        typer.Option(
            metavar="ROWSxCOLUMNS|FILE", help="With --out, a row for each cell of a grid, or shape in a label file."
        ),
    ] = None,
    px_per_mm: Annotated[
        float | None,
        typer.Option(metavar="N", callback=within(0.01, 100_000), help="With --out, give lengths and counts per cm2."),
    ] = None,
    board_cm: Annotated[
        str | None, typer.Option(metavar="WxH", help="With --out, take the scale from a whole board of this size.")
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
    for_tables = {"labels": labels, "parquet": parquet, "pattern": pattern, "regions": regions}
    for name, value in (for_tables | {"px-per-mm": px_per_mm, "board-cm": board_cm}).items():
        if value and out is None:
            raise typer.BadParameter("give --out DIR as well.", param_hint=f"--{name}")
    if (board_mm := _parse_board(board_cm)) and px_per_mm:
        raise typer.BadParameter("give this or --px-per-mm, not both.", param_hint="--board-cm")
    if parquet:
        require_extra("parquet", "--parquet")

    start_counting_process()

    from greenfly.batch.counting import Output, PhotoTask, count_into, count_photos
    from greenfly.batch.measuring import Measuring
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
    output, failures = None, 0
    if out is not None:
        design = _design(photos, paths or (), pattern, regions is not None)
        measuring = Measuring.of(design, px_per_mm, board_mm, regions)
        output = Output(out, paths or (), design, measuring, not no_overlays, parquet, labels)
        photos, failures = list(design.cells), len(design.misfits)
    counter = greenfly.load(model, levels=parse_levels(levels), device=device, fast=fast, thorough=thorough)
    if sample:
        show_note("The sample is a picture that greenfly rendered, not a photo.")
    if output is None:
        results: Generator[Result | GreenflyError] = (
            each.result for each in count_photos(counter, PhotoTask(min_score), photos, ray)
        )
    else:
        results = count_into(output, counter, min_score, ray, show_note)

    has_ranges, has_levels = counter.range_widths is not None, infesting_label(counter.labels) is not None
    table = CountTable([str(photo) for photo in photos], counter.labels, has_ranges, has_levels)
    scene = []
    with closing(results), progress_bar("Counting", len(photos)) as advance:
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
    if output is not None:
        if misfits := len(output.design.misfits):
            show_note(f"Left out, since they do not fit the pattern: {misfits:,}. They are named above.")
        show_note(f"The results are in {out}")
    if failures:
        raise typer.Exit(1)
    if same_scene:
        total = distinct_counts(counter, scene)
        listed = ", ".join(f"{count} {label}" for label, count in with_aphids(total).items())
        record = {"total": total, "aphids": aphids_if_sought(total)}
        print(json.dumps(record) if as_json else plain_text(f"each counted once: {listed}"))


def _design(photos: Sequence[Path], given: Sequence[Path], pattern: str | None, has_regions: bool) -> "Design":
    """Its faults are told before the counting starts, while mending them costs nothing."""
    from greenfly.batch.design import read_design
    from greenfly.batch.pattern import Pattern

    design = read_design(photos, given, None if pattern is None else Pattern(pattern), has_regions)
    for photo, cause in design.misfits.items():
        if not design.cells:
            raise GreenflyError(f"No photo fits the pattern `{pattern}`. The first is {photo}: {cause}.")
        show_error(GreenflyError(f"{photo}: it does not fit the pattern, and is left out: {cause}."))
    for note in design.notes:
        show_note(note)
    return design
