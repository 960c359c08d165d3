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

_RIDGE = 0.1
_UNMARKED_WEIGHT = 20  # All of them together, in examples.
_LEAST_SCALE = 0.4  # Of the examples' own fit. Examples that have nothing in common then speak only for their like.
_SOFTNESS = 0.08
# In shares of a typical example's likeness. The networks have judged their own labels, and need more to be overruled.
_ALIKE_FROM, _KNOWN_ALIKE_FROM = 0.6, 0.8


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
    weights, left_out, examples = [], [], np.flatnonzero(marks != "").reshape(-1, POSES)
    for label in labels:
        agreed = chance(-odds) if label == BACKGROUND else chance(odds) * (guesses == label)
        against = (marks == "") * (1 - agreed)
        against *= _UNMARKED_WEIGHT / max(against.sum(), _UNMARKED_WEIGHT)
        _, first = _regress(kernel, marks == label, (marks != "") / POSES + against, examples)
        against *= chance((_ALIKE_FROM - first) / _SOFTNESS)
        own, likeness = _regress(kernel, marks == label, (marks != "") / POSES + against, examples)
        weights.append(own)
        left_out.append(likeness)
    limits = np.where(np.isin(labels, known), _KNOWN_ALIKE_FROM, _ALIKE_FROM)
    margins = np.transpose(left_out) - limits
    verdicts = np.where(
        margins.max(axis=1) > 0, np.array(labels)[margins.argmax(axis=1)], np.where(odds >= 0, guesses, BACKGROUND)
    )
    recognised = np.array([(verdicts[marks == label] == label).mean() for label in labels])
    return Fit(np.transpose(weights) / _SOFTNESS, -limits / _SOFTNESS, recognised)


def _regress(kernel: Floats, are_own: NDArray[np.bool_], trust: Floats, examples: Indices) -> tuple[Floats, Floats]:
    """The weights, and what each row would get were it left out, both scaled so that the examples then get 1."""
    inverse = np.linalg.inv(kernel + np.diag(_RIDGE / (trust + 1e-6)))
    weights = inverse @ are_own
    left_out = are_own - weights / np.diag(inverse)
    own_blocks = inverse[examples[:, :, None], examples[:, None]]  # An example is left out in all its poses at once.
    left_out[examples] = are_own[examples] - np.linalg.solve(own_blocks, weights[examples, None])[..., 0]
    scale = max(left_out[are_own].mean(), _LEAST_SCALE * (kernel[are_own] @ weights).mean())
    return weights / scale, left_out / scale
