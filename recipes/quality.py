"""Training the quality network, on spoiled photos and the counts that they really got, and the probes."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from model_labels import centre_matches
from sklearn.linear_model import LogisticRegression
from spoiling import as_saved, spoiled

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.ranges import WEAKEST_CANDIDATE
from greenfly.core.sample import IGNORED, Sample
from greenfly.core.stream import stream
from greenfly.detect.counter import Counter
from greenfly.detect.nms import above_thresholds
from greenfly.detect.quality import VERDICTS, measure
from greenfly.detect.verifier import Verifier
from greenfly.images.pyramid import Pyramid
from greenfly.images.read import read_photo

_SIDE = 800  # Larger photos are cut down to this, for the time that counting takes.
_FEWEST_HITS = 4
_NETWORKS, _HIDDEN = 5, 48
_LOST_BELOW, _KEPT_ABOVE = 0.3, 0.6  # Of the insects that were found before spoiling.


class Examples(NamedTuple):
    measures: Floats
    targets: Floats
    """For each of `VERDICTS`."""


def spoiled_examples(
    counter: Counter, infested: Sequence[Sample], clean: Sequence[Sample], number: int, seed: int, large: int = 0
) -> Examples:
    """Each infested photo is spoiled a few times. A clean one has no count to lose, so it is spoiled alike, and
    gets the verdict of an infested one: the network must judge what could be seen, and not only what was.

    The last `large` turns take photos of several megapixels.
    """

    def look(pixels: Pixels, true: Boxes) -> tuple[Floats, int]:
        found = counter.find(pixels, WEAKEST_CANDIDATE)
        hits = len(centre_matches(above_thresholds(found, counter.thresholds), true)[0])
        return measure(Pyramid(pixels), found, counter.thresholds), hits

    def examples(turn: int) -> list[tuple[Floats, Floats]]:
        rng, ok = np.random.default_rng([seed, turn]), np.eye(len(VERDICTS))[0]
        cut = _part_of if turn < number - large else _enlarged_by_tiling
        pixels, true = cut(infested[rng.integers(len(infested))], rng)
        bare, nothing = cut(clean[rng.integers(len(clean))], rng)
        measures, before = look(as_saved(pixels, rng) if turn % 2 else pixels, true)
        rows = [(measures, ok), (look(as_saved(bare, rng) if turn % 2 else bare, nothing)[0], ok)]
        for again in range((3 if cut is _part_of else 1) if before >= _FEWEST_HITS else 0):
            poor, moved, cause = spoiled(pixels, true, np.random.default_rng([seed, turn, again + 1]))
            measures, after = look(poor, moved)
            lost = np.interp(after / before, (_LOST_BELOW, _KEPT_ABOVE), (1, 0))
            rows.append((measures, target := (1 - lost) * ok + lost * np.eye(len(VERDICTS))[VERDICTS.index(cause)]))
            if cut is _part_of and not again and np.median(true.lengths) < 25:
                twin = spoiled(bare, nothing, np.random.default_rng([seed, turn, 1]))[0]
                rows.append((look(twin, nothing)[0], target))
        return rows

    rows = [row for some in stream(examples, range(number)) for row in some]
    return Examples(*(np.array(column, np.float32) for column in zip(*rows, strict=True)))


def _part_of(sample: Sample, rng: np.random.Generator) -> tuple[Pixels, Boxes]:
    """Of a large photo: a window, from the photo at full size or halved."""
    scale = 0.5 if max(sample.width, sample.height) > 1024 and rng.random() < 0.6 else 1
    pixels, boxes = Pyramid(read_photo(sample.photo).pixels).at(scale), sample.boxes[sample.boxes.labels != IGNORED]
    slack = np.maximum(np.subtract(pixels.shape[1::-1], _SIDE), 0)
    left, top = start = (rng.uniform(0.25, 0.75, 2) * slack).astype(int)
    boxes = boxes.with_corners(boxes.corners * scale - np.tile(start, 2))
    inside = ((boxes.centres > 0) & (boxes.centres < _SIDE)).all(axis=1)
    return np.ascontiguousarray(pixels[top : top + _SIDE, left : left + _SIDE]), boxes[inside]


def _enlarged_by_tiling(sample: Sample, rng: np.random.Generator) -> tuple[Pixels, Boxes]:
    """A large photo whole, and a small one repeated, as a camera of more pixels would show more ground."""
    times = max(round(rng.uniform(1_100, 2_700) / max(sample.width, sample.height)), 1)
    boxes = sample.boxes[sample.boxes.labels != IGNORED]
    shifts = (np.tile(np.multiply(place, (sample.width, sample.height)), 2) for place in np.ndindex(times, times))
    pixels = np.tile(read_photo(sample.photo).pixels, (times, times, 1))
    return pixels, Boxes.join(boxes.with_corners(boxes.corners + shift) for shift in shifts)


def trained_network(examples: Examples, steps: int = 2_500) -> dict[str, Floats]:
    """A few perceptrons side by side. Standardising the measures is folded into their first layers."""
    torch.manual_seed(0)
    measures, targets = map(torch.from_numpy, examples)
    mean, deviation = measures.mean(0), measures.std(0) + 0.05
    shapes = (len(mean), _HIDDEN), (1, _HIDDEN), (_HIDDEN, len(VERDICTS)), (1, len(VERDICTS))
    weights = hidden, hidden_biases, output, output_biases = [
        (0.1 * torch.randn(_NETWORKS, *shape)).requires_grad_() for shape in shapes
    ]
    optimiser = torch.optim.AdamW(weights, weight_decay=0.2)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps)
    for _ in range(steps):
        chosen = torch.randint(len(measures), (_NETWORKS, 128))
        inputs = (measures[chosen] - mean) / deviation
        logits = ((inputs + 0.15 * torch.randn_like(inputs)) @ hidden + hidden_biases).relu() @ output + output_biases
        optimiser.zero_grad()
        (-(logits.log_softmax(2) * targets[chosen]).sum(2).mean()).backward()
        optimiser.step()
        schedule.step()
    hidden = hidden / deviation[:, None]
    folded = {
        "hidden": hidden,
        "hidden_biases": hidden_biases[:, 0] - mean @ hidden,
        "output": output,
        "output_biases": output_biases[:, 0],
    }
    return {name: value.detach().numpy() for name, value in folded.items()}


def scene_features(verifier: Verifier, samples: Sequence[Sample], variants: int) -> Floats:
    """Of each photo as it is, and of random parts of it, turned: (photos, variants, features)."""

    def features(sample: Sample) -> list[Floats]:
        pixels, rng = read_photo(sample.photo).pixels, np.random.default_rng(0)
        pictures = [pixels]
        for _ in range(variants - 1):
            size = np.array(pixels.shape[:2])
            kept = (size * rng.uniform(0.6, 1, 2)).astype(int)
            top, left = rng.integers(size - kept + 1)
            part = pixels[top : top + kept[0], left : left + kept[1]]
            pictures.append(as_saved(np.ascontiguousarray(np.rot90(part, rng.integers(4))), rng))
        return [verifier.describe(Pyramid(picture)) for picture in pictures]

    return np.array(list(stream(features, samples)))


def probe(features: Floats, answers: Floats, strength: float = 0.02) -> tuple[Floats, float]:
    """The weights and bias of a logistic regression in which both answers weigh the same."""
    fitted = LogisticRegression(C=strength, class_weight="balanced", max_iter=500).fit(features, answers)
    return fitted.coef_[0], float(fitted.intercept_[0])


def packed(arrays: dict[str, Floats]) -> bytes:
    file = io.BytesIO()
    np.savez(file, **{name: np.float32(array) for name, array in arrays.items()})
    return file.getvalue()
