"""What a visit's insects were: the mean of each label, the winged share and the parasitised share."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from greenfly.core.kinds import is_mummy, is_winged
from greenfly.monitor.means import Mean, Share
from greenfly.monitor.records import Record


class Makeup(NamedTuple):
    """Each figure comes from the units on which its kind was looked for, and is None if there are none."""

    means: dict[str, Mean]
    winged: Share | None
    """Of the live aphids."""
    parasitised: Share | None
    """Mummies, of mummies and live aphids together."""

    @classmethod
    def of(cls, units: Sequence[Record]) -> "Makeup":
        counts: dict[str, list[float]] = {}
        for unit in units:
            for label, count in (unit.by_label or {}).items():
                counts.setdefault(label, []).append(count)
        winged, mummies = set(filter(is_winged, counts)), set(filter(is_mummy, counts))
        return cls(
            {label: Mean.of(values) for label, values in counts.items()},
            Share.of([(own, max(aphids, own)) for own, aphids in _beside_aphids(units, winged)]),
            Share.of([(own, own + aphids) for own, aphids in _beside_aphids(units, mummies)]),
        )

    def to_record(self, labels: Iterable[str]) -> dict[str, Any]:
        means = {
            label: {"mean": mean.value, "interval": mean.interval, "units": mean.units}
            for label, mean in self.means.items()
        }
        return {
            "by_label": {label: means.get(label) for label in labels},
            "winged_share": self.winged and self.winged._asdict(),
            "parasitised_share": self.parasitised and self.parasitised._asdict(),
        }


def _beside_aphids(units: Sequence[Record], labels: set[str]) -> list[tuple[float, float]]:
    """The count of a kind and that of all live aphids, for each unit on which the kind was looked for."""
    if not labels:
        return []
    found = (([n for label, n in (unit.by_label or {}).items() if label in labels], unit.count) for unit in units)
    return [(math.fsum(counts), aphids or 0) for counts, aphids in found if counts]
