"""The table of counts."""

from collections.abc import Iterable, Mapping, Sequence

from rich.cells import cell_len

from greenfly.core.files import plain_text

_WIDEST_NAME = 80
_NUMBER_WIDTH = 7


class CountTable:
    """Prints each row as it comes, so the photos' names are needed in advance to fix the widths."""

    def __init__(self, names: Sequence[str], labels: Sequence[str]) -> None:
        self._totals = dict.fromkeys(labels, 0)
        self._photos = 0
        longest = max(cell_len(plain_text(name)) for name in (*names, _total_title(len(names))))
        self._name_width = min(longest, _WIDEST_NAME)
        self._widths = [max(cell_len(plain_text(label)), _NUMBER_WIDTH) for label in labels]

    def show_row(self, name: str, counts: Mapping[str, int]) -> None:
        if not self._photos:
            self._show("photo", self._totals.keys())
        self._photos += 1
        for label, number in counts.items():
            self._totals[label] += number
        self._show(name, (counts[label] for label in self._totals))

    def show_total(self) -> None:
        if self._photos:  # with nothing counted, a total of 0 would read as "no aphids"
            print("-" * (self._name_width + sum(width + 2 for width in self._widths)))
            self._show(_total_title(self._photos), self._totals.values())

    def _show(self, name: str, values: Iterable[object]) -> None:
        name = plain_text(name)
        cells = [name + _padding(name, self._name_width)]
        for value, width in zip(values, self._widths, strict=True):
            text = plain_text(str(value))
            cells.append(_padding(text, width) + text)
        print("  ".join(cells), flush=True)


def _padding(text: str, width: int) -> str:
    return " " * (width - cell_len(text))


def _total_title(photos: int) -> str:
    return f"total, {photos} photo{'' if photos == 1 else 's'}"
