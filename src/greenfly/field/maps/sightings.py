"""What a map is made from: for each photo or frame, how infested it was, and where or when."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple, get_args

from greenfly.batch.output import parquet_rows, unfinished_note
from greenfly.core.clusters import FEWEST_APHIDS, LEVELS, infesting_label
from greenfly.core.kinds import ALL_APHIDS, APHID, APHIDS, CLUSTER
from greenfly.core.result import Quality
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.field.maps.degrees import LATITUDE, LONGITUDE, parse_degrees
from greenfly.field.maps.videos import VIDEO_SUFFIXES
from greenfly.field.watch import FrameResult, Watcher
from greenfly.io.dates import DateOrder, DayNumber, parse_moment_column
from greenfly.io.documents import MALFORMED, cause_of
from greenfly.io.numbers import parse_optional_number
from greenfly.io.tables import stream_table
from greenfly.io.text import tidy_name, unguarded_text

UNUSABLE = -1

_GRADES = {level: grade for grade, level in enumerate(LEVELS)}
_QUALITIES = get_args(Quality)
_COLUMNS = ("photo", "quality", "level", "clusters", "lat", "lon", "taken", "time", "model", "date")
_TIME_OF_DAY = re.compile(r"[T\s,]+\d\d?:\d\d.*")
_NO_TARGET = f"it has no level. Count the photos again, with a model that has the label `{APHID}` or `{CLUSTER}`"


class VideoTime(NamedTuple):
    video: str
    seconds: float


@dataclass
class Sightings:
    """Columns, since there may be millions."""

    names: list[str] = field(default_factory=list)
    grades: list[int] = field(default_factory=list)
    """Indices into LEVELS, or UNUSABLE."""
    has_cluster: list[bool] = field(default_factory=list)
    maybe_worse: list[int] = field(default_factory=list)
    """Those with a cluster that is known only from a count, so that their level may be any higher one."""
    lats: list[float] = field(default_factory=list)
    """NaN without a position, like `lons`."""
    lons: list[float] = field(default_factory=list)
    times: list[str | VideoTime | None] = field(default_factory=list)
    days: list[date | None] = field(default_factory=list)
    models: set[str] = field(default_factory=set)
    errors: list[GreenflyError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    where: Mapping[str, str] = field(default_factory=dict)
    """What a table's rows must have in these columns to be taken."""
    date_order: DateOrder | None = None
    is_one_file: bool = True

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
        self.days.append(_iso_day(time))

    def add_record(self, record: dict[str, Any]) -> None:
        place = record.get("position") or {}
        name = record.get("photo") or f"{record.get('source')}, frame {record.get('frame')}"
        time = record.get("taken") or (None if record.get("photo") else record.get("time"))
        if isinstance(time, int | float):
            time = VideoTime(str(record.get("source")), time)
        facts = record["quality"], record.get("level") or "", record.get("clusters")
        self.add(name, *facts, place.get("lat"), place.get("lon"), time, record.get("model") or "")


def _iso_day(time: object) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(time[:10]) if isinstance(time, str) else None
    return None


def read_sightings(
    paths: Sequence[Path],
    load: Callable[[], Counter],
    watch: Callable[[Counter, Path], Watcher],
    where: Mapping[str, str],
    date_order: DateOrder | None,
) -> Sightings:
    """Saved results are read, and photos and videos are counted."""
    if where and (others := [path for path in paths if _READERS.get(path.suffix.lower()) is not _read_table]):
        raise GreenflyError(f"{others[0]}: --where chooses among the rows of a CSV. Count with --out, and give that.")
    found = Sightings(where=where, date_order=date_order, is_one_file=len(paths) == 1)
    found.notes += filter(None, map(unfinished_note, paths))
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
    if unread := [path for path in dict.fromkeys(paths) if path not in results]:
        counter = load()
        if infesting_label(counter.labels) is None:
            raise GreenflyError(
                f"The model finds {', '.join(counter.labels)}, and a map needs `{APHID}` or `{CLUSTER}`."
            )
        videos = videos_among(unread)
        for video in videos:
            with watch(counter, video) as watcher:
                for event in watcher:
                    if isinstance(event, FrameResult):
                        found.add_record(event.to_record())
            found.errors += [GreenflyError(cause) for own in watcher.summaries.values() for cause in own.errors]
        photos = [path for path in unread if path not in videos]
        for result in counter.count_all(photos) if photos else ():
            if isinstance(result, GreenflyError):
                found.errors.append(result)
            else:
                found.add_record(result.to_record())
    return found


def videos_among(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()]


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
    days: list[str] = []
    first_lines: dict[str, int] = {}
    for number, row in rows:
        yield number
        row.append("")
        name, quality, level, clusters, lat, lon, taken, time, model, day = [row[at].strip() for at in places]
        day = _TIME_OF_DAY.sub("", day or taken)
        if found.where and not _is_wanted(dict(zip(columns, row, strict=False)) | {"date": day}, found):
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
                if count < FEWEST_APHIDS:
                    level, clustered = "mild" if count else "none", 0
                elif not level or graded is None or count > graded:
                    level, clustered = "mild" if level in ("", "none") else level, 1
                    found.maybe_worse.append(len(found.names))
                ungraded += 1
        north, east = parse_degrees(lat, LATITUDE), parse_degrees(lon, LONGITUDE)
        seconds = None if taken else parse_optional_number(time)
        when = taken or None if seconds is None else VideoTime(str(file), seconds)
        found.add(unguarded_text(name), quality, level, clustered, north, east, when, model)
        days.append(day)
        first_lines.setdefault(day, number)
    yield 0  # What is wrong with a date names its own line.
    # A lone date is compared with nothing, so it may be written in any way.
    if days and (len(first_lines) > 1 or not found.is_one_file):
        meanings = _read_days(first_lines, found.date_order)
        found.days[-len(days) :] = map(meanings.get, days)
    elif days:
        found.days[-len(days) :] = map(_iso_day, days)
    if ungraded:
        found.notes.append(
            f"Graded by their counts, which were corrected or have no level: {ungraded:,} photos. "
            f"Without their boxes, {FEWEST_APHIDS} or more aphids are taken for a cluster."
        )


def _read_days(first_lines: Mapping[str, int], order: DateOrder | None) -> dict[str, date]:
    """As a spreadsheet may have rewritten them, or as the days of a trial."""
    numbered = {text: day for text in first_lines if (day := DayNumber.of(text))}
    if len(numbered) == len(written := {line: text for text, line in first_lines.items() if text}):
        return dict(numbered)
    return {written[line]: moment.date() for line, moment in parse_moment_column(written, order).items()}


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
