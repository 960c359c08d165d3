"""Fitting each label's likeness to a few examples among many unmarked candidates: learning from positives alone.

Kernel ridge regression takes the unmarked for weak counter-examples, and then again without those that seem alike.
What it gives an example that it has not seen sets the scale, so that the threshold needs no photos of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Floats, Indices
from greenfly.core.kinds import BACKGROUND
from greenfly.detect.candidates import POSES
from greenfly.detect.verifier import chance

_RIDGE, _ROUNDS = 0.1, 4
_UNMARKED_WEIGHT = 30  # All of them together, in examples.
_LEAST_SCALE = 0.4  # Of the examples' own fit. Examples that have nothing in common then speak only for their like.
_SOFTNESS = 0.08
_ALIKE_FROM = 0.5  # In shares of a typical example's likeness, like the limits.
_LIMITS = np.linspace(0.4, 1.5, 56)
# How much recall weighs. Less where no background shows where a label ends, and least where the networks know it.
_RECALL_POWER, _UNBOUNDED_RECALL_POWER, _KNOWN_RECALL_POWER = 3.0, 2.0, 1.1
_BLUR = 0.12
_NEARLY = 0.95  # Of limits that do this well the lowest is taken, as other photos are less alike.


class Fit(NamedTuple):
    weights: Floats
    biases: Floats
    recognised: Floats


def fit(
    kernel: Floats,
    marks: NDArray[np.str_],
    guesses: NDArray[np.str_],
    odds: Floats,
    labels: Sequence[str],
    known: Sequence[str],
) -> Fit:
    """The arrays are those of `Lessons`. `known` are the networks' labels."""
    weights, left_out, limits, examples = [], [], [], np.flatnonzero(marks != "").reshape(-1, POSES)
    for label in labels:
        agreed = chance(-odds) if label == BACKGROUND else chance(odds) * (guesses == label)
        open_to_it = (marks == "") * (1 - agreed)
        against = open_to_it * _UNMARKED_WEIGHT / max(open_to_it.sum(), 150)  # A few must not outweigh the examples.
        unlike: Floats = np.ones(len(marks))
        for _ in range(_ROUNDS):
            own, likeness = _regress(kernel, marks == label, (marks != "") / POSES + against * unlike, examples)
            unlike = chance((_ALIKE_FROM - likeness) / _SOFTNESS)
        weights.append(own)
        left_out.append(likeness)
        power = _RECALL_POWER if BACKGROUND in labels else _UNBOUNDED_RECALL_POWER
        power = _KNOWN_RECALL_POWER if label in known else power
        limits.append(_best_limit(likeness, marks == label, open_to_it + (marks != "") / POSES, power))
    margins = np.transpose(left_out) - limits
    verdicts = np.where(
        margins.max(axis=1) > 0, np.array(labels)[margins.argmax(axis=1)], np.where(odds >= 0, guesses, BACKGROUND)
    )
    recognised = np.array([(verdicts[marks == label] == label).mean() for label in labels])
    return Fit(np.transpose(weights) / _SOFTNESS, -np.array(limits) / _SOFTNESS, recognised)


def _best_limit(likeness: Floats, are_own: NDArray[np.bool_], shares: Floats, power: float) -> float:
    """Precision goes with the recall over the number found, which needs no true labels (Lee and Liu, 2003)."""
    passes = chance((likeness - _LIMITS[:, None]) / _BLUR)
    merits = passes[:, are_own].mean(axis=1) ** power / (passes @ shares)
    return float(_LIMITS[(merits >= _NEARLY * merits.max()).argmax()])


def _regress(kernel: Floats, are_own: NDArray[np.bool_], trust: Floats, examples: Indices) -> tuple[Floats, Floats]:
    """The weights, and what each row would get were it left out, both scaled so that the examples then get 1."""
    inverse = np.linalg.inv(kernel + np.diag(_RIDGE / (trust + 1e-6)))
    weights = inverse @ are_own
    left_out = are_own - weights / np.diag(inverse)
    own_blocks = inverse[examples[:, :, None], examples[:, None]]  # An example is left out in all its poses at once.
    left_out[examples] = are_own[examples] - np.linalg.solve(own_blocks, weights[examples, None])[..., 0]
    scale = max(left_out[are_own].mean(), _LEAST_SCALE * (kernel[are_own] @ weights).mean())
    return weights / scale, left_out / scale
