"""A paragraph for a paper's methods, on how one run counted."""

import collections
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import version

from greenfly.batch.measuring import Measuring
from greenfly.batch.scale import Scale
from greenfly.core.model import read_model
from greenfly.core.ranges import COVERAGE
from greenfly.core.result import Result
from greenfly.detect.counter import Counter

_MODES = {"default": "default mode", "fast": "fast mode (--fast)", "thorough": "thorough mode (--thorough)"}


@dataclass
class Tally:
    """What became of a run's photos."""

    left_out: int = 0
    qualities: collections.Counter[str] = field(default_factory=collections.Counter)
    scales: dict[str, set[float]] = field(default_factory=dict)
    """Pixels a millimetre, by source."""
    unscaled: list[str] = field(default_factory=list)

    def add(self, result: Result, scale: Scale | None) -> None:
        self.qualities[result.quality] += 1
        if scale is None:
            self.unscaled.append(str(result.photo))
        else:
            self.scales.setdefault(scale.source, set()).add(scale.at(result.width / 2, result.height / 2))


def methods_paragraph(counter: Counter, measuring: Measuring, tally: Tally) -> str:
    return " ".join([*_counting(counter, tally), *_measuring(measuring, tally)]) + "\n"


def _counting(counter: Counter, tally: Tally) -> Iterator[str]:
    model = "its bundled model" if counter.model.id == read_model().id else "a custom model"
    device = "" if counter.device == "cpu" else f", on a GPU ({counter.device})"
    yield (
        f"Insects were counted in {_photos(tally.qualities.total())} with greenfly {version('greenfly')}, "
        f"using {model} (SHA-256 {counter.model.id}) in {_MODES[counter.mode]}{device}."
    )
    limits = " or ".join(f"{limit:.3g} ({label})" for label, limit in counter.thresholds.items())
    yield f"A detection was counted from a score of {limits}. Counts were not corrected by hand."
    if counter.range_widths:
        yield f"Ranges were calibrated to hold {COVERAGE:.0%} of true counts on the model's validation photos."
    if poor := {quality: number for quality, number in sorted(tally.qualities.items()) if quality != "ok"}:
        causes = ", ".join(f"{number:,} {quality}" for quality, number in poor.items())
        yield f"The automatic quality check set {_photos(sum(poor.values()))} to missing ({causes})."
    else:
        yield "Every photo passed the automatic quality check."
    if tally.left_out:
        yield f"In addition, {_photos(tally.left_out)} could not be read or did not fit the design, and got no count."
    if counter.levels != type(counter.levels)():
        covers = ", ".join(f"{cover * 100:g}% ({level})" for level, cover in vars(counter.levels).items())
        yield f"Levels of infestation began at a cover of {covers}."


def _measuring(measuring: Measuring, tally: Tally) -> Iterator[str]:
    ground = "board" if measuring.board_mm else "photo"
    if measuring.grid:
        yield f"Each {ground} was divided into a grid of {measuring.grid[0]} by {measuring.grid[1]} (rows by columns)."
    elif measuring.drawn:
        yield f"Regions were drawn {'once for all photos' if None in measuring.drawn else 'on each photo'}."
    if measuring.has_regions:
        yield "An insect belonged to the region that held the centre of its box."
    board = " by ".join(f"{side / 10:g}" for side in measuring.board_mm or ())
    sources = {
        "given": "was given",
        "scanner": "came from the scanner's resolution",
        "board": f"came from the corners of a board of {board} cm, corrected for perspective",
    }
    for source, scales in tally.scales.items():
        span = " to ".join(dict.fromkeys(f"{end:.4g}" for end in (min(scales), max(scales))))
        yield f"The scale of {span} px/mm {sources[source]}."
    if tally.scales:
        yield (
            "Body length was estimated from each box as its diagonal over 1.118, the length of an ellipse twice as "
            "long as wide, or as its long side if that was longer."
        )
    if measuring.has_scale and tally.unscaled:
        yield f"No scale was found for {_photos(len(tally.unscaled))}."


def _photos(number: int) -> str:
    return f"{number:,} photo{'' if number == 1 else 's'}"
