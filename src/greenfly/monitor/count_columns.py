"""The columns of a sheet that hold counts: which is the aphid count, and which are of one label each."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

from greenfly.core.kinds import ALL_APHIDS, APHID, APHIDS, is_aphid, is_mummy
from greenfly.core.ranges import ALL
from greenfly.io.numbers import parse_number_column

Rows = Mapping[int, Mapping[str, str]]
Counts = dict[int, float | None]
"""By line."""

LABEL_PREFIX = "label:"
"""Heads the app's columns, which hold each label's count after a person's corrections."""

_LEAST = 0.001  # A count may be a mean, but a smaller one has no interval that a float can hold.
_TOTALS = ("count", ALL_APHIDS, "total aphids", "aphids total", APHIDS)
_NUMBER_OF = re.compile(r"^(number of|no\.? of|no\.|num|n)[ _]|[ _](count|number)$")
_NO_COUNT = re.compile(r"%|_(low|high)$|^instar$")
_OTHERS = re.compile(
    r"\b(dead( aphid)?|whitefl(y|ie)|thrip|mite|skin|predator|lady(bird|bug)|lacewing|hoverfl(y|ie)|macrolophu)s?$"
)
LABEL_COLUMNS = ("stage", "form", "morph", "species", "taxon", "label", "pest", "organism", "insect", "class")
_UNIT_COLUMNS = (
    *("unit", "photo", "region"),
    *("leaf", "plant", "stem", "tiller", "board", "trap", "card", "sample"),
)
_NO_LABEL = ("", "none", "-", "na", "clean")
_EPITHETS = re.compile(
    r"\b[a-z]\.? ?(persicae|gossypii|euphorbiae|solani|sacchari|sorghi|fabae|glycines|padi|avenae|pisum)$"
)


class Counted(NamedTuple):
    counts: Counts
    highs: Counts
    """The upper end of a model's range."""
    by_label: dict[int, dict[str, float]]
    notes: list[str]


def read_counts(columns: Collection[str], rows: Rows, visits: Mapping[int, Hashable], label: str) -> Counted:
    """The counts of `label`. `APHID` stands for all its kinds, and brings each label's count with it."""
    is_export = any(name.startswith(LABEL_PREFIX) for name in columns)
    if label != APHID:
        names = (LABEL_PREFIX + label, label, f"{label}s", *(() if is_export else ("count",)))
        name = next((name for name in names if name in columns), None)
        if name is None:
            raise _no_column(label)
        return Counted(counts_in(rows, name), counts_in(rows, f"{label}_high"), {line: {} for line in rows}, [])
    if is_export:
        return _exported_counts(columns, rows)
    total = next((name for name in _TOTALS if name in columns), None)
    labels = {name: own for name in columns if name != total and (own := _label_of(name, columns))}
    # Beside a total, a person's column `aphid` may as well name the species, or repeat the total.
    labels = {name: own for name, own in labels.items() if not (total == "count" and own in (APHID, APHIDS))}
    found, notes = _label_counts(rows, labels, has_total=total is not None)
    kinds = [name for name in found if is_aphid(labels[name])]
    if total is None and not kinds:
        raise _no_column(label)
    for name in found:
        gaps = _gaps(name, rows, visits, [total] if total else kinds)
        if gaps and total is None and name in kinds:
            raise ValueError(f"line {gaps[0]}: `{name}` is empty. Write 0 if there were none, or NA if it is missing")
        if gaps:  # Taking only the units that had some would raise the mean.
            notes.append(f"Left out of visits with an empty cell, as on line {gaps[0]}: {name}. Write 0 for none.")
            spoilt = {visits[line] for line in gaps}
            found[name] = {line: None if visits[line] in spoilt else count for line, count in found[name].items()}
    if total is None:
        counts = {line: _sum([found[name][line] for name in kinds if row[name]]) for line, row in rows.items()}
        notes += [f"The aphid count is the sum of: {', '.join(kinds)}."] if kinds[1:] else []
    else:
        counts = counts_in(rows, total)
        for name in kinds:
            if over := [
                line for line, count in counts.items() if count is not None and (found[name][line] or 0) > count
            ]:
                raise ValueError(
                    f"line {over[0]}: `{name}` is more than `{total}`, which is taken for the aphids of all kinds. "
                    f"If it leaves these out, call it `other aphids`"
                )
    by_label: dict[int, dict[str, float]] = {line: {} for line in rows}
    for name, column in found.items():
        for line, count in column.items():
            if count is not None:
                by_label[line][labels[name]] = count
    ranged = total if total and total != "count" else kinds[0] if not total and not kinds[1:] else APHID
    return Counted(counts, counts_in(rows, f"{ranged}_high"), by_label, notes)


def label_rows(columns: Collection[str], rows: Rows) -> dict[int, str]:
    """Each row's label, in a sheet with a row for each species or stage. Empty for any other sheet."""
    values = {name: {row[name].lower() for row in rows.values()} for name in LABEL_COLUMNS if name in columns}
    named = [name for name, own in values.items() if any(_is_known(_with_genus(text)) for text in own)]
    if not named or "count" not in columns:
        return {}
    texts = {line: " ".join(filter(None, (row[name].lower() for name in named))) for line, row in rows.items()}
    labels = {line: "" if text in _NO_LABEL else _with_genus(text) for line, text in texts.items()}
    first, *others = set(labels.values()) - {""}
    return labels if others or not is_aphid(first) else {}


def read_long_counts(rows: Rows, labels: Mapping[int, str], visits: Mapping[int, Hashable], label: str) -> Counted:
    """The rows of one unit become one, under its first line. Without a unit's name, each label's nth row is one's."""
    counts, corrected = counts_in(rows, "count"), counts_in(rows, "corrected")
    wanted = {own for own in labels.values() if (is_aphid(own) if label == APHID else label in (own, own[:-1]))}
    if not wanted:
        raise ValueError(f"no row is of `{label}`, only of: {', '.join(sorted(set(labels.values())))}. Give --label")
    seen = defaultdict[Hashable, Counter[str]](Counter)
    sought = defaultdict[Hashable, set[str]](set)
    units: dict[tuple[Hashable, int, bool], list[int]] = defaultdict(list)
    for line, row in rows.items():
        own, where = labels[line], (visits[line], *(row.get(name, "").casefold() for name in _UNIT_COLUMNS))
        seen[where][own] += 1
        sought[visits[line]] |= {own} if own else wanted
        units[where, seen[where][own], bool(own)].append(line)
    for (unit, *_), lines in units.items():
        is_unclear = len({number for own, number in seen[unit].items() if own in wanted}) > 1
        if is_unclear and not rows[lines[0]].get("unit"):
            raise ValueError(
                f"line {lines[0]}: its kinds of aphid have unequal numbers of rows, so it is unclear which share a "
                "leaf or plant. Name each in a column `unit`"
            )
    found = Counted({}, {}, {}, [])
    for first, *rest in units.values():
        own_counts: dict[str, float | None] = dict.fromkeys(sorted(sought[visits[first]]), 0)
        own_counts |= {labels[at]: counts[at] if corrected[at] is None else corrected[at] for at in (first, *rest)}
        found.counts[first] = _sum([count for own, count in own_counts.items() if own in wanted or not own])
        found.highs[first] = None
        known = {own: count for own, count in own_counts.items() if own and count is not None}
        found.by_label[first] = known if label == APHID else {}
    bare = (own[0] for own in units.values() if all(labels[at] and labels[at] not in wanted for at in own))
    if zeros := [line for line in bare if found.counts[line] == 0]:
        found.notes.append(f"Taken as 0, for lack of a row of `{label}`: {len(zeros):,} units, as on line {zeros[0]}.")
    if others := sorted(set(labels.values()) - wanted - {""}):
        found.notes.append(f"The count is of: {', '.join(sorted(wanted))}. Not in it: {', '.join(others)}.")
    return found


def counts_in(rows: Rows, column: str) -> Counts:
    numbers = parse_number_column({line: row.get(column, "") for line, row in rows.items()})
    for line, number in numbers.items():
        if number and number < _LEAST:
            raise ValueError(f"line {line}: a count cannot be {number:g}. Leave the cell empty if it is missing")
    return numbers


def _exported_counts(columns: Collection[str], rows: Rows) -> Counted:
    if (total := "count" if "count" in columns else APHID) not in columns:
        raise _no_column(APHID)
    found = {
        name.removeprefix(LABEL_PREFIX): counts_in(rows, name) for name in columns if name.startswith(LABEL_PREFIX)
    }
    by_label = {line: {label: n for label, own in found.items() if (n := own[line]) is not None} for line in rows}
    return Counted(counts_in(rows, total), counts_in(rows, f"{total}_high"), by_label, [])


def _label_of(column: str, columns: Collection[str]) -> str:
    """Empty if it is no label's. A model's labels are known by their ranges, and a person's by their names."""
    if f"{column}_low" in columns and f"{ALL}_low" in columns:
        return "" if column == ALL else column
    name = _NUMBER_OF.sub("", column)
    return name if _is_known(name) and not _NO_COUNT.search(name) else ""


def _is_known(label: str) -> bool:
    return is_aphid(label) or is_mummy(label) or label == "insect" or bool(_OTHERS.search(label))


def _with_genus(label: str) -> str:
    """`m. persicae` is an aphid, which only its whole genus would show."""
    return f"{label} aphid" if _EPITHETS.search(label) and not is_aphid(label) else label


def _label_counts(rows: Rows, labels: Mapping[str, str], has_total: bool) -> tuple[dict[str, Counts], list[str]]:
    """A column of words, such as yes and no, is passed over. One that the aphid count rests on must be sound."""
    found, notes = {}, []
    for name, label in labels.items():
        try:
            found[name] = counts_in(rows, name)
        except ValueError as error:
            has_numbers = any(row[name][:1].isdigit() for row in rows.values())
            if label == "insect" or (is_aphid(label) and not has_total and (has_numbers or label == APHID)):
                raise
            notes.append(f"The column `{name}` is left out: {error}.")
    return found, notes


def _gaps(column: str, rows: Rows, visits: Mapping[int, Hashable], aphids: list[str]) -> list[int]:
    """Lines that a person counted and left empty here, though not on others of that visit."""
    is_filled = defaultdict[Hashable, bool](bool)
    by_eye = [line for line, row in rows.items() if not row.get("model")]
    for line in by_eye:
        is_filled[visits[line]] |= bool(rows[line][column])
    empty = (line for line in by_eye if is_filled[visits[line]] and not rows[line][column])
    return [line for line in empty if any(rows[line][name][:1].isdigit() for name in aphids)]


def _sum(counts: list[float | None]) -> float | None:
    return math.fsum(count or 0 for count in counts) if counts and None not in counts else None


def _no_column(label: str) -> ValueError:
    return ValueError(f"it has no column `count` or `{label}`. Count with a model that has this label, or give --label")
