"""The columns of counts.csv and detections.csv."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from greenfly.core.ranges import ALL
from greenfly.core.result import Result
from greenfly.io.tables import Cell
from greenfly.io.text import spreadsheet_text

# The columns of counts.csv that come before the labels'.
_PHOTO_COLUMNS: dict[str, Callable[[Result], Cell]] = {
    "photo": lambda result: result.photo,
    "folder": lambda result: str(Path(result.photo or "").parent),
    "width": lambda result: result.width,
    "height": lambda result: result.height,
    "taken": lambda result: result.taken,
    "lat": lambda result: result.position.lat if result.position else None,
    "lon": lambda result: result.position.lon if result.position else None,
    "model": lambda result: result.model,
    "quality": lambda result: result.quality,
}
_PHOTO_TYPES = dict.fromkeys(_PHOTO_COLUMNS, str) | {"width": int, "height": int, "lat": float, "lon": float}
_LAST_TYPES = {"level": str, "clusters": int, "cover": float}
DETECTION_COLUMNS: dict[str, type] = {"photo": str, "label": str} | dict.fromkeys(
    ("score", "x1", "y1", "x2", "y2"), float
)


def count_columns(labels: Sequence[str]) -> dict[str, type]:
    """Each label names its own column, and two for its range. A name that is taken, such as `width`, gets `_count`."""
    columns = dict[str, type](_PHOTO_TYPES)
    ends = [f"{key}_{end}" for key in (*labels, ALL) for end in ("low", "high")]
    for index, wanted in enumerate([*labels, *ends, *_LAST_TYPES]):
        name = spreadsheet_text(wanted)
        while name in columns or (name in labels and (name != wanted or index >= len(labels))):
            name += "_count"
        columns[name] = int if index < len(labels) else _LAST_TYPES.get(wanted, int)
    return columns


def count_row(result: Result, labels: Sequence[str]) -> list[Cell]:
    ends = [end for key in (*labels, ALL) for end in (result.range or {}).get(key) or (None, None)]
    infestation = (result.level, None if result.clusters is None else len(result.clusters), result.cover)
    numbers: list[Cell] = [*(result.counts[label] for label in labels), *ends, *infestation]
    # A photo too poor to count is missing data: a zero would pass for a clean leaf.
    usable = result.quality == "ok"
    return [*(cell(result) for cell in _PHOTO_COLUMNS.values()), *(number if usable else None for number in numbers)]


def detection_rows(result: Result) -> Iterator[list[Cell]]:
    for found in result.to_record()["detections"]:
        yield [result.photo, found["label"], found["score"], *found["box"]]
