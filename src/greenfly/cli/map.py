"""`greenfly map`."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

import greenfly
from greenfly.cli.console import show_error, show_note
from greenfly.cli.options import Device, Fast, Levels, ModelFile, parse_levels, within
from greenfly.errors import GreenflyError
from greenfly.io.text import plain_text, tidy_name

_MOST_LITRES = 100_000
_LONGEST_PRODUCT = 32  # ISOXML's limit


def _parse_offset(text: str) -> tuple[float, float]:
    try:
        ahead, right = map(float, text.replace("\u2212", "-").split(","))
    except ValueError:
        ahead = right = math.nan
    if not math.hypot(ahead, right) < 1000:
        raise typer.BadParameter("write metres ahead and to the right, like 2,-1.5.", param_hint="--antenna-offset")
    return ahead, right


def _parse_where(texts: list[str]) -> dict[str, str]:
    where = {tidy_name(name).lower(): tidy_name(value) for name, _, value in (text.partition("=") for text in texts)}
    if len(where) < len(texts) or not all([*where, *where.values()]):
        raise typer.BadParameter("write each column once, with its value, like place=North.", param_hint="--where")
    return where


def map_field(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH", help="Photos, folders and videos, or saved results: CSV, JSON lines or Parquet."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the map.")],
    rate: Annotated[
        float | None,
        typer.Option(
            metavar="L/HA",
            callback=within(0.001, _MOST_LITRES),
            help="From your product's label. Files for terminals need it.",
        ),
    ] = None,
    unscouted_rate: Annotated[
        float | None,
        typer.Option(
            metavar="L/HA",
            callback=within(0, _MOST_LITRES),
            help="For ground that no usable photo shows. Needed where that is over a tenth of the field.",
        ),
    ] = None,
    product: Annotated[str, typer.Option(metavar="NAME", help="What the terminal calls the spray.")] = "Aphid spray",
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Only these rows of a counts.csv: date=2026-06-04. May be repeated."),
    ] = None,
    days: Annotated[
        int, typer.Option(metavar="N", min=1, max=100_000, help="Only photos of the newest N days are mapped.")
    ] = 7,
    dates: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        typer.Option(case_sensitive=False, help="The order of day, month and year, where dates do not show it."),
    ] = None,
    boundary: Annotated[Path | None, typer.Option(metavar="FILE", help="The field, as GeoJSON or a shapefile.")] = None,
    cell: Annotated[float, typer.Option(metavar="M", callback=within(0.1, 1000), help="A cell's side.")] = 5,
    buffer: Annotated[float, typer.Option(metavar="M", callback=within(0, 1000), help="Around infested cells.")] = 5,
    spray_from: Annotated[
        Literal["mild", "cluster", "moderate", "severe", "high"], typer.Option(help="What makes a cell infested.")
    ] = "cluster",
    track: Annotated[Path | None, typer.Option(metavar="FILE", help="Positions by time, as GPX, NMEA or CSV.")] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Of times that name none: Europe/Amsterdam, or +02:00.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="Of a video's first frame, if its own tag is wrong or missing.")
    ] = None,
    fps: Annotated[
        float | None, typer.Option(metavar="N", help="Frames a second, for a video that does not state its true rate.")
    ] = None,
    clock_offset: Annotated[
        float, typer.Option(metavar="S", callback=within(-1e9, 1e9), help="Seconds to add to the camera's clock.")
    ] = 0,
    antenna_offset: Annotated[
        str, typer.Option(metavar="AHEAD,RIGHT", help="Metres from the antenna to the camera.")
    ] = "0,0",
    max_gap: Annotated[
        float, typer.Option(metavar="S", callback=within(0, 1e6), help="Nothing is placed between fixes further apart.")
    ] = 10,
    model: ModelFile = None,
    levels: Levels = None,
    fast: Fast = False,
    device: Device = "cpu",
) -> None:
    """Make a map of infestation, and spray zones for a terminal."""
    from greenfly.field.maps.grid import Zoning, make_map, read_boundary
    from greenfly.field.maps.output import remarks, write_map
    from greenfly.field.maps.positions import TrackJoin, place, zone_named
    from greenfly.field.maps.sightings import read_sightings, videos_among
    from greenfly.field.maps.terminals import Prescription
    from greenfly.field.maps.track_files import read_track
    from greenfly.field.sources import Capture
    from greenfly.field.watch import Watcher
    from greenfly.io.files import new_folder

    zone, offset = None if timezone is None else zone_named(timezone), _parse_offset(antenna_offset)
    if track is None and (any(offset) or clock_offset or start):
        raise typer.BadParameter("offsets and --start are for a track. Give one.", param_hint="--track")
    if unscouted_rate and rate is None:
        raise typer.BadParameter("--unscouted-rate needs the rate for infested ground too.", param_hint="--rate")
    if not (product.strip() and product.isprintable() and len(product) <= _LONGEST_PRODUCT):
        raise typer.BadParameter(f"write a name of 1 to {_LONGEST_PRODUCT} letters.", param_hint="--product")
    prescription = Prescription(product, rate, unscouted_rate) if rate else None
    join = TrackJoin(read_track(track, zone), zone, start, clock_offset, offset, max_gap) if track else None
    for video in videos_among(paths):  # Before the counting, which takes long.
        if join is None:
            raise typer.BadParameter("a video's frames have no positions. Give its track.", param_hint="--track")
        if (began := join.start_of(str(video)) + clock_offset) > join.track.times[-1] and len(paths) == 1:
            raise GreenflyError(join.mismatch(began))
    outline = read_boundary(boundary) if boundary else None
    with new_folder(out) as staging:
        sightings = read_sightings(
            paths,
            lambda: greenfly.load(model, levels=parse_levels(levels), device=device, fast=fast),
            lambda counter, video: Watcher(counter, [video], capture=Capture(fps)),
            _parse_where(where or []),
            dates,
        )
        for error in sightings.errors:
            show_error(error)
        if prescription and outline is None:
            sightings.notes.append("The rates end where the photos do. To cover the whole field, give its --boundary.")
        placed = place(sightings, join)
        field = make_map(sightings, placed, outline, Zoning(cell, buffer, spray_from, days))
        summary = write_map(field, sightings, placed, prescription, staging)
    print(*map(plain_text, remarks(summary)), sep="\n")
    show_note(f"The map is {out / 'map.html'}")
    if sightings.errors or (prescription and not summary["for_terminals"]):
        raise typer.Exit(1)
