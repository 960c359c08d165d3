"""Reading a design from paths, by a pattern such as `{date}/{place}/*`. What fits in two ways does not fit."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import date
from functools import cache
from pathlib import Path
from typing import NamedTuple, get_args

from greenfly.errors import GreenflyError
from greenfly.images.find import PHOTO_SUFFIXES
from greenfly.io.dates import DateOrder, parse_moment_column
from greenfly.io.text import tidy_name

Cells = dict[str, str]

_LONGEST, _MOST_GAPS = 300, 20
_ANY_DEPTH = "**/"
_ORDERS: tuple[DateOrder, ...] = get_args(DateOrder)
_FIELD = re.compile(r"\{([^\W\d][\w ]*)(?::(\w+))?\}")
_NUMBER = r"-?\d+(?:[.,]\d+)?"
_DATE = r"\d{8}|(?:\d{1,4}[-_. ](?:\d\d?|[a-z]{3,9})|[a-z]{3,9}[-_. ]\d\d?,?)[-_. ]\d{1,4}|\d\d?[a-z]{3}\d{4}"
_SHAPES = {"": r".*\S.*", "number": _NUMBER, "dmy": _DATE, "mdy": _DATE, "ymd": _DATE}
_SHAPES_BY_NAME = {"date": _DATE, "day": f"{_DATE}|{_NUMBER}", "lat": _NUMBER, "lon": _NUMBER}


class _Piece(NamedTuple):
    """A field, a star, or text that must be there."""

    name: str
    shape: re.Pattern[str]
    length: int | None = None


class Fitted(NamedTuple):
    cells: dict[Path, Cells]
    misfits: dict[Path, str]
    """Why each of the others does not fit."""


class Pattern:
    """It describes the end of a path. Case does not matter, and the file's suffix may be left out."""

    def __init__(self, text: str) -> None:
        self.text, self.names = text, list[str]()
        self._orders: dict[str, tuple[DateOrder, ...]] = {}
        plain = tidy_name(text).replace("\\", "/").removeprefix("./").lstrip("/")
        if len(plain) > _LONGEST or plain.count("{") + plain.count("*") > _MOST_GAPS:
            raise GreenflyError(f"A pattern has at most {_LONGEST} letters and {_MOST_GAPS} names or stars.")
        self._any_depth = plain.startswith(_ANY_DEPTH)
        *folders, name = plain.removeprefix(_ANY_DEPTH).split("/")
        stem, dot, suffix = name.rpartition(".")
        self._suffix = suffix.lower() if dot + suffix.lower() in PHOTO_SUFFIXES else ""
        name = stem if self._suffix or (dot and suffix == "*") else name or "*"
        self._written = (*folders, name)
        self._parts = list(map(self._pieces, self._written))
        if not self.names:
            raise self._fault("names nothing. Put each column's name in braces, as in {date}/{place}/*")

    def fit(self, depths: Mapping[Path, int]) -> Fitted:
        """`depths` has each photo, with the number of folders between it and the one that was searched."""
        readings = cache(lambda level, name: _readings(self._parts[level], tidy_name(name)))
        fitted = Fitted({}, {})
        for photo in depths:
            try:
                fitted.cells[photo] = self._cells(photo, readings)
            except ValueError as error:
                fitted.misfits[photo] = str(error)
        # One folder too many or too few would shift every name into its neighbour's column.
        if fitted.cells and self._parts[1:] and not self._any_depth:
            ((usual, _),) = Counter(depths[photo] for photo in fitted.cells).most_common(1)
            cause = f"it lies at another depth than most. If that is meant, start the pattern with {_ANY_DEPTH}"
            _reject(fitted, {photo: cause for photo in fitted.cells if depths[photo] != usual})
        for name in self._orders:
            self._respell_dates(fitted, name)
        return fitted

    def _cells(self, photo: Path, readings: Callable[[int, str], list[tuple[str, ...]]]) -> Cells:
        parts = (*photo.parts[:-1], photo.stem)[-len(self._parts) :]
        if len(parts) < len(self._parts):
            raise ValueError("it lies in too few folders")
        if self._suffix not in ("", photo.suffix[1:].lower()):
            raise ValueError(f"it does not end in .{self._suffix}")
        values: list[str] = []
        for level, part in enumerate(parts):
            if not (found := readings(level, part)):
                raise ValueError(f"it has `{part}` where the pattern has `{self._written[level]}`")
            if found[1:]:
                either = " or ".join(" + ".join(reading) for reading in found)
                raise ValueError(f"`{part}` could be {either}. Spell out more, or mark a number like {{rep:number}}")
            values += found[0]
        return dict(zip(self.names, values, strict=True))

    def _respell_dates(self, fitted: Fitted, name: str) -> None:
        """Like 2026-06-30, in the one order that suits most of them."""
        texts = {cells[name] for cells in fitted.cells.values() if re.fullmatch(_DATE, cells[name], re.IGNORECASE)}
        readings = {order: _dates(texts, order) for order in self._orders[name]}
        most = max(map(len, readings.values()))
        best = {order: days for order, days in readings.items() if len(days) == most}
        for text in sorted(texts):
            if len(either := sorted({str(days[text]) for days in best.values() if text in days})) > 1:
                ways = " or ".join(f"{{{name}:{order}}}" for order in best)
                raise self._fault(f"cannot tell whether {text} is {' or '.join(either)}. Write {ways}")
        days = next(iter(best.values()))
        unread = texts - days.keys()
        _reject(fitted, {at: f"`{own[name]}` is no date" for at, own in fitted.cells.items() if own[name] in unread})
        for cells in fitted.cells.values():
            cells[name] = str(days.get(cells[name]) or cells[name].replace(",", "."))

    def _pieces(self, part: str) -> list[_Piece]:
        pieces = []
        for text in filter(None, re.split(r"(\{[^{}]*\}|\*+)", part)):
            if field := _FIELD.fullmatch(text):
                name, form = field[1].strip().lower(), (field[2] or "").lower()
                if name in self.names:
                    raise self._fault(f"has {{{name}}} twice. Put * in place of one")
                if form not in _SHAPES:
                    raise self._fault(f"has {text}. After a colon comes one of: {', '.join(filter(None, _SHAPES))}")
                shape = _SHAPES[form] if form else _SHAPES_BY_NAME.get(name, _SHAPES[""])
                if shape.startswith(_DATE):
                    self._orders[name] = tuple(order for order in _ORDERS if form in ("", order))
                self.names.append(name)
                pieces.append(_Piece(name, re.compile(shape, re.IGNORECASE)))
            elif "{" in text or "}" in text:
                raise self._fault(f"has `{text}`, which is no name in braces. Write one like {{place}}")
            elif text.startswith("**"):
                raise self._fault(f"may have {_ANY_DEPTH} only at its start. Write */ for each folder to pass over")
            elif text == "*":
                pieces.append(_Piece("", re.compile(".*")))
            else:
                pieces.append(_Piece("", re.compile(re.escape(text), re.IGNORECASE), len(text)))
        return pieces

    def _fault(self, cause: str) -> GreenflyError:
        return GreenflyError(f"The pattern `{self.text}` {cause}.")


def _readings(pieces: list[_Piece], text: str) -> list[tuple[str, ...]]:
    """Up to two ways to fill the fields. One regular expression would give only the first, and could take for ever."""
    # By where in the text they start: the ways to read the rest of it with the pieces that were tried so far.
    rests: dict[int, list[tuple[str, ...]]] = {len(text): [()]}
    for index, (name, shape, length) in reversed(list(enumerate(pieces))):
        longer: dict[int, list[tuple[str, ...]]] = {}
        for end, ways in rests.items():
            for start in (end - length,) if length else range(end + 1 if index else 1):
                if start >= 0 and len(longer.get(start, ())) < 2 and shape.fullmatch(text, start, end):
                    value = (text[start:end].strip(),) if name else ()
                    longer[start] = list(dict.fromkeys([*longer.get(start, ()), *(value + way for way in ways)]))[:2]
        rests = longer
    return rests.get(0, [])


def _dates(texts: Collection[str], order: DateOrder) -> dict[str, date]:
    days = {}
    for text in texts:
        with suppress(ValueError):
            days[text] = parse_moment_column({0: text.replace("_", "-")}, order)[0].date()
    return days


def _reject(fitted: Fitted, causes: Mapping[Path, str]) -> None:
    fitted.misfits.update(causes)
    for photo in causes:
        del fitted.cells[photo]
