"""Splitting photos into parts that share no scene."""

import math
from collections.abc import Container, Sequence

import numpy as np

from greenfly.core.boxes import Floats, Indices
from greenfly.core.sample import Sample
from greenfly.data.duplicates import Comparison, compare_scenes, linked_groups, links_by_name
from greenfly.data.metadata import column_values
from greenfly.errors import GreenflyError

PARTS = ("train", "val", "test")


def split_samples(
    samples: Sequence[Sample],
    ratios: Sequence[float],
    *,
    seed: int = 0,
    stratify: str | None = None,
    group: str | None = None,
    in_first: Container[Sample] = (),
    comparison: Comparison | None = None,
) -> list[list[Sample]]:
    """One part for each ratio, in photos and in boxes, and so for each value of the column `stratify`.

    Near-duplicates stay together, as do photos with one value in the column `group`. Where there are too few such
    groups for all parts, the smallest parts are left without boxes, or empty. Groups that hold a photo of `in_first`
    go to the first part, and count towards its share. `comparison` spares comparing the photos again.
    """
    if not (0 < sum(ratios) < math.inf and min(ratios) >= 0):
        raise GreenflyError("Ratios are numbers from 0 up, and not all 0. Write them like 8:1:1.")
    if not samples:
        return [[] for _ in ratios]
    strata = np.unique(column_values(samples, stratify) if stratify else [""] * len(samples), return_inverse=True)[1]
    links = list(links_by_name(column_values(samples, group))) if group else []
    links += [(pair.first, pair.second) for pair in (comparison or compare_scenes(samples)).duplicates]
    groups = linked_groups(len(samples), links)

    loads = np.zeros((len(groups), strata.max() + 1, 2))
    for load, members in zip(loads, groups, strict=True):
        for index in members:
            load[strata[index]] += (1, len(samples[index].boxes))
    free = np.array([not any(samples[index] in in_first for index in members) for members in groups])
    shares = np.divide(ratios, sum(ratios))
    shares[0] = max(round(shares[0] - loads[~free, :, 0].sum() / len(samples), 9), 0)
    homes = np.zeros(len(groups), np.intp)
    if free.any():
        homes[free] = _deal(loads[free], shares / shares.sum(), np.random.default_rng(seed))
    parts: list[list[int]] = [[] for _ in ratios]
    for home, members in zip(homes, groups, strict=True):
        parts[home] += members
    return [[samples[index] for index in sorted(part)] for part in parts]


def _deal(loads: Floats, shares: Floats, rng: np.random.Generator) -> Indices:
    """A part for each group. `loads` is (groups, strata, 2): photos and boxes."""
    totals = loads.sum(axis=1, keepdims=True)
    # The totals are balanced as one more stratum, or the remainders of many small strata would go to the same part.
    loads = np.concatenate([loads, totals], axis=1)
    loads = (loads / np.maximum(loads.sum(axis=0), 1)).reshape(len(loads), -1)
    parts = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    shares = shares[parts]
    homes = np.empty(len(loads), np.intp)
    held = np.zeros((len(parts), loads.shape[1]))
    dealt = np.zeros(loads.shape[1])
    # In random order, so that each part gets full and sparse photos alike. Groups that could swamp a part go first.
    order = rng.permutation(len(loads))
    weight = loads[order, -2:].max(axis=1)
    for index in order[np.argsort(-weight * (weight > shares[-1] / 2), kind="stable")]:
        load = loads[index]
        dealt += load
        homes[index] = np.argmax((shares[:, None] * dealt - held) @ load)
        held[homes[index]] += load
    _fill_empty_parts(homes, len(parts), totals[:, 0])
    return parts[homes]


def _fill_empty_parts(homes: Indices, parts: int, totals: Floats) -> None:
    """Move the smallest groups that can be spared, so that each part has boxes, or failing that, a photo."""
    for wanted in (totals[:, 1] > 0, totals[:, 0] > 0):
        for part in range(parts):
            holds = np.bincount(homes[wanted], minlength=parts)
            spare = np.flatnonzero(wanted & (holds[homes] > 1))
            if not holds[part] and len(spare):
                homes[spare[np.lexsort((totals[spare, 0], totals[spare, 1]))[0]]] = part
