"""The columns and rows of a run's three tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from greenfly.batch.design import REGION, SCALE_COLUMN, Design, listed
from greenfly.batch.measuring import Measuring, Part, parts_of, region_names
from greenfly.batch.output import COUNTS, DETECTIONS, TIDY
from greenfly.batch.pattern import Cells
from greenfly.batch.scale import Scale
from greenfly.core.kinds import is_aphid, is_mummy, shown_labels, with_aphids
from greenfly.core.ranges import ALL
from greenfly.core.result import Result
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.io.numbers import parse_optional_number
from greenfly.io.tables import Cell
from greenfly.io.text import spreadsheet_text

if TYPE_CHECKING:
    from greenfly.batch.region_files import Regions

Columns = dict[str, type]
Rows = list[list[Cell]]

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
_DETECTION_TYPES: Columns = {"photo": str, "label": str} | dict.fromkeys(("score", "x1", "y1", "x2", "y2"), float)
_TIDY_TYPES: Columns = {"quality": str, "label": str, "count": int, "low": int, "high": int}
_TIDY_MEASURES = ("area_cm2", "per_cm2", "mean_length_mm")
_LENGTH = "length_mm"
_POSITION = {"lat": 90, "lon": 180}
_FILLED_IN = ("taken", *_POSITION, SCALE_COLUMN)
"""A design's columns of these names are the table's own."""
_READ_AS_COUNTS = ("count", "corrected", "insects")
_GIVEN = "_given"


class Tables:
    """Columns that a design, regions or a scale bring come after the usual ones, which so keep their places."""

    def __init__(self, counter: Counter, design: Design, measuring: Measuring) -> None:
        self._counter, self._design, self._measuring = counter, design, measuring
        counts, scaled = count_columns(counter.labels), measuring.has_scale
        names = list(counts)[len(_PHOTO_TYPES) :][: len(shown_labels(counter.labels))]
        measures = dict.fromkeys([SCALE_COLUMN, "area_cm2", *(f"{name}_per_cm2" for name in names)], float)
        regions: Columns = {REGION: str} if measuring.has_regions else {}
        taken = {*counts, *measures, *regions, *_DETECTION_TYPES, *_TIDY_TYPES, *_TIDY_MEASURES, _LENGTH}
        self._given = [name for name in design.columns if name not in _FILLED_IN]
        own, renamed = dict(regions), []
        for name in self._given:
            # A count by eye beside the model's would be taken for it, or added to it.
            is_count = name in _READ_AS_COUNTS or is_mummy(name) or (is_aphid(name) and name != "instar")
            column = spreadsheet_text(name) + _GIVEN * (is_count or name in taken)
            while column in own or column in taken:
                column += _GIVEN
            own[column] = str
            renamed += [column] if column != spreadsheet_text(name) else []
        self.notes = [f"Renamed, to keep them apart from greenfly's own columns: {listed(renamed)}."] if renamed else []
        self.columns: dict[str, Columns] = {
            # Counts come last, so that after an interruption every photo with one is in the other tables too.
            DETECTIONS: _DETECTION_TYPES | own | ({_LENGTH: float} if scaled else {}),
            TIDY: {"photo": str} | own | _TIDY_TYPES | dict.fromkeys(_TIDY_MEASURES if scaled else (), float),
            COUNTS: counts | own | (measures if scaled else {}),
        }
        for photo, cells in design.cells.items():
            _stated(photo, cells)

    def rows(self, photo: Path, result: Result, scale: Scale | None, regions: Regions | None) -> dict[str, Rows]:
        parts = parts_of(result, regions, scale, self._counter)
        return {
            DETECTIONS: list(self._detections(photo, result, scale, regions)),
            TIDY: [row for part in parts for row in self._tidy(photo, part, scale)],
            COUNTS: [self._counts(photo, part) for part in parts],
        }

    def _own(self, photo: Path, region: str) -> list[Cell]:
        cells = self._design.of(photo, region)
        named: list[Cell] = [region or None] if self._measuring.has_regions else []
        return [*named, *map(cells.get, self._given)]

    def _counts(self, photo: Path, part: Part) -> list[Cell]:
        result, counts = part.result, with_aphids(part.result.counts)
        facts = {name: cell(result) for name, cell in _PHOTO_COLUMNS.items()} | _stated(photo, self._design.of(photo))
        ends = [end for key in (*counts, ALL) for end in _ends(result, key)]
        infestation = (result.level, None if result.clusters is None else len(result.clusters), result.cover)
        row = [*facts.values(), *_if_usable(result, [*counts.values(), *ends, *infestation])]
        row += self._own(photo, part.name)
        if self._measuring.has_scale:
            row += [significant(part.px_per_mm), significant(part.area_cm2)]
            row += _if_usable(result, [_density(count, part) for count in counts.values()])
        return row

    def _tidy(self, photo: Path, part: Part, scale: Scale | None) -> Iterator[list[Cell]]:
        result, own = part.result, self._own(photo, part.name)
        for label, count in result.counts.items():
            row = [result.photo, *own, result.quality, label, *_if_usable(result, [count, *_ends(result, label)])]
            if self._measuring.has_scale:
                boxes = result.counted[result.counted.labels == label]
                mean = float(scale.lengths_mm(boxes).mean()) if scale and count else None
                row += [significant(part.area_cm2), *_if_usable(result, [_density(count, part), significant(mean)])]
            yield row

    def _detections(
        self, photo: Path, result: Result, scale: Scale | None, regions: Regions | None
    ) -> Iterator[list[Cell]]:
        found = result.detections
        own, owners = {name: self._own(photo, name) for name in (*(regions or ()), "")}, region_names(found, regions)
        lengths = scale.lengths_mm(found).tolist() if scale else [None] * len(found)
        for each, owner, length in zip(result.to_record()["detections"], owners, lengths, strict=True):
            measured = [significant(length)] if self._measuring.has_scale else []
            yield [result.photo, each["label"], each["score"], *each["box"], *own[owner], *measured]


def count_columns(labels: Sequence[str]) -> Columns:
    """Each label names its own column, and two for its range. A name that is taken, such as `width`, gets `_count`."""
    columns, labels = dict[str, type](_PHOTO_TYPES), shown_labels(labels)
    ends = [f"{key}_{end}" for key in (*labels, ALL) for end in ("low", "high")]
    for index, wanted in enumerate([*labels, *ends, *_LAST_TYPES]):
        name = spreadsheet_text(wanted)
        while name in columns or (name in labels and (name != wanted or index >= len(labels))):
            name += "_count"
        columns[name] = int if index < len(labels) else _LAST_TYPES.get(wanted, int)
    return columns


def significant(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.5g}")


def _density(count: int, part: Part) -> float | None:
    return significant(count / part.area_cm2) if part.area_cm2 else None


def _ends(result: Result, key: str) -> Sequence[int | None]:
    return (result.range or {}).get(key) or (None, None)


def _if_usable(result: Result, numbers: list[Cell]) -> list[Cell]:
    """A photo too poor to count is missing data: a zero would pass for a clean leaf."""
    return numbers if result.quality == "ok" else [None] * len(numbers)


def _stated(photo: Path, cells: Cells) -> dict[str, Cell]:
    """A time and position in the design come before the photo's own."""
    stated: dict[str, Cell] = {"taken": cells["taken"]} if "taken" in cells else {}
    for name, limit in _POSITION.items():
        try:
            if (degrees := parse_optional_number(cells.get(name))) is not None:
                if abs(degrees) > limit:
                    raise ValueError(f"{degrees:g} is over {limit}")
                stated[name] = degrees
        except ValueError as error:
            raise GreenflyError(f"{photo}: its {name} cannot be used ({error}). Write degrees, like 51.99.") from error
    return stated
