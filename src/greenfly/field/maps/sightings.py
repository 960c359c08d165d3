"""What a map is made from: for each photo or frame, how infested it was, and where or when."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from greenfly.batch.output import parquet_rows, unfinished_note
from greenfly.core.clusters import FEWEST_APHIDS, LEVELS, infesting_label
from greenfly.core.kinds import ALL_APHIDS, APHID, APHIDS, CLUSTER
from greenfly.core.result import Quality
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.field.maps.degrees import LATITUDE, LONGITUDE, parse_degrees
from greenfly.io.documents import MALFORMED, cause_of
from greenfly.io.numbers import parse_optional_number
from greenfly.io.tables import stream_table
from greenfly.io.text import tidy_name, unguarded_text

UNUSABLE = -1

_GRADES = {level: grade for grade, level in enumerate(LEVELS)}
_QUALITIES = get_args(Quality)
_COLUMNS = ("photo", "quality", "level", "clusters", "lat", "lon", "taken", "time", "model", "date")
_NO_TARGET = f"it has no level. Count the photos again, with a model that has the label `{APHID}` or `{CLUSTER}`"


@dataclass
class Sightings:
    """Columns, since there may be millions."""

    names: list[str] = field(default_factory=list)
    grades: list[int] = field(default_factory=list)
    """Indices into LEVELS, or UNUSABLE."""
    has_cluster: list[bool] = field(default_factory=list)
    lats: list[float] = field(default_factory=list)
    """NaN without a position, like `lons`."""
    lons: list[float] = field(default_factory=list)
    times: list[str | float | None] = field(default_factory=list)
    """When it was taken, or else the seconds into its video."""
    videos: set[str] = field(default_factory=set)
    """Those whose frames have only the seconds since their start."""
    models: set[str] = field(default_factory=set)
    errors: list[GreenflyError] = field(default_factory=list)
    days: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    where: Mapping[str, str] = field(default_factory=dict)
    """What a table's rows must have in these columns to be taken."""

    def add(
        self,
        name: str,
        quality: str,
        level: str,
        clusters: Any,
        lat: Any,
        lon: Any,
        time: Any,
        model: str,
        day: str = "",
    ) -> None:
        if quality and quality not in _QUALITIES:
            raise ValueError(f"{quality!r:.40} is no quality. Write one of: {', '.join(_QUALITIES)}")
        if quality != "ok":
            grade = UNUSABLE
        elif level in _GRADES:
            grade = _GRADES[level]
        else:
            raise ValueError(f"{level!r:.40} is no level" if level else _NO_TARGET)
        self.names.append(name)
        self.grades.append(grade)
        self.has_cluster.append(bool(clusters) and grade != UNUSABLE)
        self.lats.append(math.nan if lat is None else float(lat))
        self.lons.append(math.nan if lon is None else float(lon))
        self.times.append(time)
        self.models.add(model)
        self.days.add(day or (time[:10] if isinstance(time, str) else ""))

    def add_record(self, record: dict[str, Any]) -> None:
        place = record.get("position") or {}
        name = record.get("photo") or f"{record.get('source')}, frame {record.get('frame')}"
        time = record.get("taken") or (None if record.get("photo") else record.get("time"))
        if isinstance(time, int | float):
            self.videos.add(str(record.get("source")))
        facts = record["quality"], record.get("level") or "", record.get("clusters")
        self.add(name, *facts, place.get("lat"), place.get("lon"), time, record.get("model") or "")


def read_sightings(paths: Sequence[Path], load: Callable[[], Counter], where: Mapping[str, str]) -> Sightings:
    """Saved results are read, and photos are counted."""
    if where and (others := [path for path in paths if _READERS.get(path.suffix.lower()) is not _read_table]):
        raise GreenflyError(f"{others[0]}: --where chooses among the rows of a CSV. Count with --out, and give that.")
    found = Sightings(where=where, notes=list(filter(None, map(unfinished_note, paths))))
    results = [path for path in paths if path.suffix.lower() in _READERS]
    for file in dict.fromkeys(results):
        line = 0
        try:
            for line in _READERS[file.suffix.lower()](file, found):  # noqa: B007  (the error names it)
                pass
        except MALFORMED as error:
            place = f"{file}: line {line}" if line else file
            raise GreenflyError(f"{place}: {cause_of(error)}.") from error
    if where and not found.names:
        raise GreenflyError(f"No row has {' and '.join(map('='.join, where.items()))}. Check --where.")
    if photos := [path for path in paths if path not in results]:
        counter = load()
        if infesting_label(counter.labels) is None:
            raise GreenflyError(
                f"The model finds {', '.join(counter.labels)}, and a map needs `{APHID}` or `{CLUSTER}`."
            )
        for result in counter.count_all(photos):
            if isinstance(result, GreenflyError):
                found.errors.append(result)
            else:
                found.add_record(result.to_record())
    return found


def _read_lines(file: Path, found: Sightings) -> Iterator[int]:
    """Like the other readers, it gives each line's number before it reads that line."""
    with file.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            yield number
            if line.strip() and "total" not in (record := json.loads(line)):
                found.add_record(record)


def _read_table(file: Path, found: Sightings) -> Iterator[int]:
    table = stream_table(file, lambda columns: "quality" in columns and "photo" in columns)
    if table is None:
        raise ValueError("it has no columns `photo` and `quality`. Give a counts.csv, or name a track with --track")
    columns, rows = table
    places = [columns.index(name) if name in columns else len(columns) for name in _COLUMNS]
    if lacking := [name for name in found.where if name not in columns and (name != "date" or "taken" not in columns)]:
        raise ValueError(f"it has no column `{lacking[0]}`. Make one with `count --pattern` or a metadata.csv")
    by_model = next((name for name in (ALL_APHIDS, APHIDS) if name in columns), APHID)
    counts = [columns.index(name) if name in columns else len(columns) for name in ("corrected", "count", by_model)]
    is_export, ungraded = "event" in columns, 0
    for number, row in rows:
        yield number
        row.append("")
        name, quality, level, clusters, lat, lon, taken, time, model, day = [row[at].strip() for at in places]
        if found.where and not _is_wanted(dict(zip(columns, row, strict=False)) | {"date": day or taken[:10]}, found):
            continue
        if is_export and not (name or lat):  # An event, or a count without a photo.
            continue
        quality, level, clustered = quality.lower(), level.lower(), parse_optional_number(clusters)
        corrected, shown, counted = [row[at].strip() for at in counts]
        if corrected or shown or not level:
            # The app's level is that of its `count`. Any other is that of the model's count.
            count = parse_optional_number(corrected or shown or counted)
            graded = parse_optional_number(shown if corrected and shown else counted)
            quality = "ok" if corrected and count is not None else quality
            if count is not None and quality == "ok" and (count != graded or not level):
                level, clustered = _regraded(count, graded, level, clustered)
                ungraded += 1
        north, east, when = (
            parse_degrees(lat, LATITUDE),
            parse_degrees(lon, LONGITUDE),
            taken or parse_optional_number(time),
        )
        found.add(unguarded_text(name), quality, level, clustered, north, east, when, model, day)
    if ungraded:
        found.notes.append(
            f"Graded by their counts, which were corrected or have no level: {ungraded:,} photos. "
            f"Without their boxes, {FEWEST_APHIDS} or more aphids are taken for a cluster."
        )


def _regraded(count: float, graded: float | None, level: str, clusters: float | None) -> tuple[str, float | None]:
    """The level and clusters of a count whose boxes are unknown, where those given are of the count `graded`."""
    if count < FEWEST_APHIDS:
        return "mild" if count else "none", 0
    if level and graded is not None and count < graded:
        return level, clusters
    return "mild" if level in ("", "none") else level, 1


def _is_wanted(row: Mapping[str, str], found: Sightings) -> bool:
    return all(tidy_name(unguarded_text(row[name])).casefold() == own.casefold() for name, own in found.where.items())


def _read_parquet(file: Path, found: Sightings) -> Iterable[int]:
    for name, quality, level, *rest in parquet_rows(
        file, [column for column in _COLUMNS if column not in ("time", "date")]
    ):
        found.add(name, quality, level or "", *rest)
    return ()


_READERS: dict[str, Callable[[Path, Sightings], Iterable[int]]] = {
    **dict.fromkeys((".csv", ".tsv"), _read_table),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _read_lines),
    ".parquet": _read_parquet,
}
