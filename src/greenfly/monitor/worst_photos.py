"""The photos behind a counts.csv, small enough for a report to hold them."""

import base64
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from greenfly.batch.output import DETECTIONS, OVERLAYS, overlay_of
from greenfly.core.boxes import Boxes
from greenfly.errors import GreenflyError
from greenfly.images.draw import MAX_OVERLAY_SIDE
from greenfly.images.read import read_photo
from greenfly.io.documents import reading
from greenfly.io.numbers import parse_number
from greenfly.io.tables import stream_table
from greenfly.io.text import unguarded_text
from greenfly.monitor.count_sheet import Sheet
from greenfly.monitor.front_page import LastVisit, Picture
from greenfly.report.gallery import close_up_jpeg

_CORNERS = ("x1", "y1", "x2", "y2")

Row = dict[str, str]


def worst_photos(file: Path, sheet: Sheet, visits: Sequence[LastVisit]) -> list[Picture | None]:
    """`sheet` was read from `file`. A photo that is gone or broken is left out, since the advice stands without it."""
    worst = [max(_photos_of(sheet, visit), default=(0, "")) for visit in visits]
    names, jpegs = {photo for _, photo in worst if photo}, {}
    detections = _rows(file.with_name(DETECTIONS), names, ("label", *_CORNERS))
    for photo, rows in _rows(file, names, ("width", "height")).items():
        with suppress(GreenflyError, OSError, ValueError):
            jpegs[photo] = _close_up(Path(photo), file.parent, rows[-1], detections.get(photo, []))
    return [
        Picture(f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}", count, photo)
        if (jpeg := jpegs.get(photo))
        else None
        for count, photo in worst
    ]


def _photos_of(sheet: Sheet, visit: LastVisit) -> Iterator[tuple[float, str]]:
    for record, photo in sheet.photos:
        is_there = record.day in visit.days and record.place == visit.place and record.kind == visit.kind
        if is_there and photo and record.count is not None and visit.arm in ("", record.treatment):
            yield record.count, photo


def _rows(file: Path, photos: Collection[str], needed: Sequence[str]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    with suppress(GreenflyError), reading(file):
        if photos and (table := stream_table(file, lambda columns: {"photo", *needed} <= set(columns))):
            columns, rows = table
            at = columns.index("photo")
            for _, row in rows:
                if (photo := unguarded_text(row[at].strip())) in photos:
                    found[photo].append(dict(zip(columns, row, strict=True)))
    return found


def _close_up(photo: Path, folder: Path, counted: Row, detections: Sequence[Row]) -> bytes | None:
    """The overlay comes first, as the next card's photo may since have taken this one's path."""
    width, height = parse_number(counted["width"]), parse_number(counted["height"])
    corners = [[parse_number(row[edge]) for edge in _CORNERS] for row in detections]
    boxes = Boxes.of(corners, [unguarded_text(row["label"]) for row in detections])
    if overlay := overlay_of(photo, folder / OVERLAYS):
        scale = min(MAX_OVERLAY_SIDE / max(width, height, 1), 1)
        without_key = read_photo(overlay).pixels[: max(round(height * scale), 1), : max(round(width * scale), 1)]
        return close_up_jpeg(without_key, boxes.with_corners(boxes.corners * scale))
    if detections and (path := next(filter(Path.is_file, (photo, folder.parent / photo)), None)):
        original = read_photo(path)
        if original.pixels.shape[:2] == (height, width) and counted.get("taken", "") == (original.taken or ""):
            return close_up_jpeg(original.pixels, boxes)
    return None
