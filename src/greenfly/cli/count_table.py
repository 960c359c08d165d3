"""The table of counts."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from greenfly.cli.console import show_note
from greenfly.core.kinds import shown_labels, with_aphids
from greenfly.core.result import RETAKE, Quality, Result
from greenfly.io.text import plain_text

_WIDEST_NAME = 80
_NUMBER_WIDTH = 7
_RANGE_WIDTH = 9


class CountTable:
    """Prints each row as it comes, so the photos' names are needed in advance to fix the widths."""

    def __init__(self, names: Sequence[str], labels: Sequence[str], ranges: bool, levels: bool) -> None:
        self._totals = dict.fromkeys(shown_labels(labels), 0)
        self._ranges, self._levels = ranges, levels
        self._photos = self._unusable = 0
        self._faults: set[Quality] = set()
        longest = max(cell_len(plain_text(name)) for name in (*names, _total_title(len(names))))
        self._name_width = min(longest, _WIDEST_NAME)
        self._widths = [max(cell_len(plain_text(label)), _NUMBER_WIDTH) for label in self._totals]

    def show_row(self, result: Result) -> None:
        if not self._photos + self._unusable:
            self._show("photo", [(label, "range") for label in self._totals], "level" if self._levels else "")
        if result.quality != "ok":
            self._unusable += 1
            self._faults.add(result.quality)
            self._show(str(result.photo), [("-", "")] * len(self._totals), result.quality)
            return
        self._photos += 1
        cells, counts = [], with_aphids(result.counts)
        for label in self._totals:
            self._totals[label] += counts[label]
            ends = (result.range or {}).get(label) or ()
            cells.append((str(counts[label]), "-".join(map(str, ends))))
        self._show(str(result.photo), cells, result.level or "")

    def show_total(self) -> None:
        if self._photos:  # with nothing counted, a total of 0 would read as "no aphids"
            extra = _RANGE_WIDTH + 4 if self._ranges else 2
            print("-" * (self._name_width + sum(width + extra for width in self._widths)))
            remark = f"without {self._unusable} too poor to count" if self._unusable else ""
            self._show(_total_title(self._photos), [(str(total), "") for total in self._totals.values()], remark)
        for quality in sorted(self._faults):
            show_note(f"{quality.capitalize()}: {RETAKE[quality]}")

    def _show(self, name: str, values: Iterable[tuple[str, str]], remark: str = "") -> None:
        name = plain_text(name)
        cells = [name + _padding(name, self._name_width)]
        for (value, span), width in zip(values, self._widths, strict=True):
            text = plain_text(value)
            cells.append(_padding(text, width) + text)
            if self._ranges:
                cells.append(span.ljust(_RANGE_WIDTH))
        print("  ".join([*cells, remark]).rstrip(), flush=True)


def _padding(text: str, width: int) -> str:
    return " " * (width - cell_len(text))


def _total_title(photos: int) -> str:
    return f"total, {photos} photo{'' if photos == 1 else 's'}"
