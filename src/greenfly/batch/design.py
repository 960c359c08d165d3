"""What is known of photos besides their pixels: the columns that a pattern and metadata.csv give them."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from greenfly.batch.pattern import Cells, Pattern
from greenfly.core.sample import Fault
from greenfly.data.layout import METADATA, PhotoIndex, folded
from greenfly.data.metadata import metadata_rows
from greenfly.errors import GreenflyError

REGION, SCALE_COLUMN = "region", "px_per_mm"

_MOST_NAMED = 5
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d\d?|\d{4,}))")  # 1,234 may be either, and stays as it is


@dataclass
class Design:
    cells: dict[Path, Cells]
    """Of the photos that fit, in their order."""
    misfits: dict[Path, str] = field(default_factory=dict)
    """Why each of the others does not."""
    pattern: str = ""
    columns: list[str] = field(default_factory=list)
    region_cells: dict[Path, dict[str, Cells]] = field(default_factory=dict)
    """By photo and folded name."""
    notes: list[str] = field(default_factory=list)

    def of(self, photo: Path, region: str = "") -> Cells:
        return self.cells[photo] | self.region_cells.get(photo, {}).get(folded(region), {})


def read_design(photos: Sequence[Path], given: Sequence[Path], pattern: Pattern | None, has_regions: bool) -> Design:
    """With every metadata.csv from the photos' own folders up to those that were given."""
    tops = {_full(path) for path in given if path.is_dir()}

    @cache
    def folders_up_from(folder: Path) -> list[Path]:
        above = [full := _full(folder), *full.parents]
        return above[: 1 + max((depth for depth, each in enumerate(above) if each in tops), default=0)]

    depths = {photo: len(folders_up_from(photo.parent)) for photo in photos}
    tables = {
        folder / METADATA: folder / METADATA
        for folder in {folder for photo in photos for folder in folders_up_from(photo.parent)}
        if (folder / METADATA).is_file()
    }
    return design_of(depths, pattern, tables, has_regions, is_whole=len(tops) == len(given))


def design_of(
    depths: Mapping[Path, int],
    pattern: Pattern | None,
    tables: Mapping[Path, Path],
    has_regions: bool = False,
    is_whole: bool = True,
    start: Path = Path(),
) -> Design:
    """`tables` has each metadata.csv's full path among the photos, and its file. Relative paths begin at `start`."""
    if pattern is None and not tables:
        return Design({photo: {} for photo in depths})
    photos = {_full(start / photo): photo for photo in depths}
    design = Design({photo: {} for photo in depths})
    if pattern:
        cells, misfits = pattern.fit({full: depths[photo] for full, photo in photos.items()})
        design.cells = {photos[full]: own for full, own in cells.items()}
        design.misfits = {photo: misfits[full] for full, photo in photos.items() if full in misfits}
        design.pattern, design.columns = pattern.text, list(pattern.names)
    below = defaultdict(list)
    for full in photos if tables else ():
        for folder in full.parents:
            below[folder].append(full)
    from_paths = dict(design.cells)
    for place in sorted(tables, key=lambda place: (len(place.parts), place)):  # so that the nearest wins
        faults: list[Fault] = []
        index = PhotoIndex(place.parent, below[place.parent])
        try:
            rows = metadata_rows(tables[place], place, index, faults, REGION if has_regions else "")
        except GreenflyError as error:
            design.notes.append(f"{error} The table is left out.")
            continue
        joined = {(photos[full], region): own for (full, region), own in rows.items() if photos[full] in design.cells}
        unlisted = {photos[full] for full in below[place.parent]} - {photo for photo, _ in joined}
        differing = _join(design, joined, from_paths)
        for cause, named in (
            ("has no row for", sorted(str(photo) for photo in unlisted if photo in design.cells)),
            ("overrules the pattern for", differing),
            ("has rows for no photo:", [fault.message.partition(":")[0] for fault in faults if is_whole]),
        ):
            design.notes += [f"{tables[place]} {cause} {listed(named)}."] if named else []
    return design


def listed(names: Collection[str]) -> str:
    first = list(names)[:_MOST_NAMED]
    return ", ".join(first) + (f" and {len(names) - len(first):,} more" if len(names) > len(first) else "")


def _join(design: Design, rows: Mapping[tuple[Path, str], Cells], from_paths: Mapping[Path, Cells]) -> list[str]:
    """Gives the photos whose paths say something else."""
    differing = []
    for (photo, region), written in rows.items():
        cells = {name.replace("px per mm", SCALE_COLUMN): _with_point(value) for name, value in written.items()}
        if region:
            cells = {name: value for name, value in cells.items() if name != REGION}
            design.region_cells.setdefault(photo, {}).setdefault(region, {}).update(cells)
        else:
            design.cells[photo] = design.cells[photo] | cells
        design.columns += [name for name in cells if name not in design.columns]
        differing += [f"the {name} of {photo}" for name in _differing(cells, from_paths[photo])]
    return differing


def _with_point(value: str) -> str:
    """Or R would read the column as text."""
    return value.replace(",", ".") if _DECIMAL_COMMA.fullmatch(value) else value


def _differing(cells: Cells, others: Cells) -> Iterable[str]:
    return (name for name, value in cells.items() if folded(others.get(name, value)) != folded(value))


def _full(path: Path) -> Path:
    """Links keep their own names, which may be part of the design."""
    return Path(os.path.normpath(path.absolute()))
