"""From trained networks to the file that ships: its thresholds and ranges, and its quality network."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import quality
from model_labels import centre_matches
from photo_sets import BOARDS, INCOMPLETE
from sources import Material

from greenfly.core.boxes import Boxes, Floats
from greenfly.core.model import Calibration, Mode, Model
from greenfly.core.sample import Sample
from greenfly.detect.counter import Counter
from greenfly.detect.nms import above_thresholds
from greenfly.detect.quality import LOW_COUNT, signs_of_a_miss
from greenfly.detect.runtime import Device
from greenfly.detect.verifier import Verifier, in_context
from greenfly.evaluate.calibrate import calibrate
from greenfly.evaluate.trial import finds_on

Value = TypeVar("Value")

QUALITY_TURNS = {1: (600, 0), 2: (400, 110)}
"""In each round: all, and those on large photos."""
MOST_RISK = 0.35  # Held-out photos as they were taken seldom reach this, and spoiled ones seldom stay under it.
UNSURE_SHARE = 0.04  # Of the photos whose low count is fair, which may be called `unsure` all the same.
_FOLDS = 4
_FEWEST_TO_CALIBRATE = 3  # Each set weighs the same, which one photo does not deserve.


def kept(saved: Path, work: Callable[[], Value]) -> Value:
    """Work that is done once."""
    if not saved.exists():
        saved.write_bytes(pickle.dumps(work()))
    return pickle.loads(saved.read_bytes())


def held_out_detections(model: Model, mode: Mode, material: Material, number: int) -> dict[str, list[Boxes]]:
    def detect() -> dict[str, list[Boxes]]:
        counter = Counter(model, mode=mode)
        return {name: finds_on(counter, own.held_out.samples) for name, own in material.sets.items()}

    found = kept(material.work / f"{number}.{mode}.detections", detect)
    return {name: own for name, own in found.items() if own}


def calibrated(model: Model, material: Material, number: int, modes: Sequence[Mode]) -> Model:
    for mode in modes:
        found = held_out_detections(model, mode, material, number)
        parts = {name: material.sets[name].held_out for name in found if len(found[name]) >= _FEWEST_TO_CALIBRATE}
        for name in INCOMPLETE & parts.keys():
            # Such labels show what is missed, and cannot show what is false.
            pairs = zip(found[name], parts[name].samples, strict=True)
            found[name] = [own[centre_matches(own, sample.boxes)[0]] for own, sample in pairs]
        sets = [(part, found[name]) for name, part in parts.items()]
        thresholds, widths, note = calibrate(model.card.labels, sets)
        model = replace(model, modes=model.modes | {mode: Calibration(thresholds, widths)})
        if mode == "default":
            model = replace(model, card=replace(model.card, ranges=note), thresholds=thresholds, range_widths=widths)
    return replace(model, modes={mode: own for mode, own in model.modes.items() if mode != "default"})


def quality_examples(model: Model, material: Material, number: int) -> quality.Examples:
    """From one round's small network. With those of both rounds, quality also suits a model that knows less."""
    own, rendered = material.learned, material.rendered_leaves
    infested = [*own("sorghum") * 2, *own("closeups"), *own("traps")[::2], *own("card-whiteflies"), *rendered]
    infested += [*material.scenes(number)[:40], *(own("colonies") * 3 if "colonies" in material.sets else ())]
    bare = [sample for sample in rendered if not len(sample.boxes)]
    clean = [
        *own("clean-leaves"),
        *own("other-leaves"),
        *own("look-alikes")[::3],
        *own("greenhouse-cards") * 5,
        *bare * 4,
    ]
    counter, saved = Counter(model, mode="fast"), material.work / f"{number}.quality"
    turns, large = QUALITY_TURNS[number]
    return kept(saved, lambda: quality.spoiled_examples(counter, infested, clean, turns, number, large))


class QualityTraining:
    """The network and the probes come before calibration, since a probe moves scores. `unsure` comes after it."""

    def __init__(self, model: Model, material: Material, examples: Sequence[quality.Examples]) -> None:
        self._material, self._scenes = material, _Scenes(model, material)
        own, pasted = material.learned, material.scenes(2)[:500]
        plants = [sample for name in material.sets if name not in ("things", "look-alikes") for sample in own(name)]
        no_plant = self._scenes.probe(own("things"), [*plants, *pasted[:60], *material.rendered_leaves])
        self._crowded = [sample for sample in pasted if len(sample.boxes) >= 12]
        others = (sample for sample in (*plants, *own("look-alikes"), *pasted) if sample not in own("colonies"))
        self._sparse = [sample for sample in others if len(sample.boxes) < 4]
        self._sparse += [sample for name in BOARDS for sample in own(name)[:20]]
        # In a close-up even a crowd is plain to see, and needs no lift.
        self._sparse += [sample for sample in own("closeups") if len(sample.boxes) >= 4] * 2
        self._infested = self._infested_probe(own("colonies"))
        self._arrays = quality.trained_network(quality.Examples(*map(np.concatenate, zip(*examples, strict=True)))) | {
            "most_risk": MOST_RISK,
            "probes": np.stack([no_plant[0], self._infested[0]], axis=1),
            # Less 1 in log odds, as a leaf that is called `no plant` loses its count.
            "probe_biases": [no_plant[1] - 1, self._infested[1]],
        }

    def without_unsure(self) -> bytes:
        return quality.packed(self._arrays | {"miss": [0, 0, 0, -1]})

    def with_unsure(self, model: Model, as_strangers: Sequence[Boxes]) -> bytes:
        """`as_strangers` are the first round's detections on the learned photos of `colonies`. So each photo's signs
        come from networks and a probe that did not learn from it."""
        colonies, rows = self._material.learned("colonies"), []
        for fold in range(_FOLDS):
            probe = self._infested_probe([sample for index, sample in enumerate(colonies) if index % _FOLDS != fold])
            for sample, found in zip(colonies[fold::_FOLDS], as_strangers[fold::_FOLDS], strict=True):
                rows.append((sample, in_context(found, odds := self._log_odds(probe, sample)), odds))
        for name, own in held_out_detections(model, "default", self._material, 2).items():
            pairs = zip(self._material.sets[name].held_out.samples, own, strict=True)
            if name not in ("things", "look-alikes"):
                rows += [(sample, found, self._log_odds(self._infested, sample)) for sample, found in pairs]
        signs = np.array([signs_of_a_miss(odds, found, model.thresholds)[:-1] for _, found, odds in rows])
        true, got = np.transpose(
            [(len(own.boxes), len(above_thresholds(found, model.thresholds))) for own, found, _ in rows]
        )
        missed = (true >= 7) & (3 * got < true)
        slopes, _ = quality.probe(signs, missed, strength=1)
        limit = np.quantile(signs[~missed & (got < LOW_COUNT)] @ slopes, 1 - UNSURE_SHARE)
        return quality.packed(self._arrays | {"miss": [*slopes, -limit]})

    def _infested_probe(self, colonies: Sequence[Sample]) -> tuple[Floats, float]:
        return self._scenes.probe([*list(colonies) * 6, *self._crowded], self._sparse)

    def _log_odds(self, probe: tuple[Floats, float], sample: Sample) -> float:
        return float(self._scenes.of([sample])[0, 0] @ probe[0] + probe[1])


class _Scenes:
    """The encoder's description of each photo, worked out once."""

    def __init__(self, model: Model, material: Material) -> None:
        self._verifier, self._saved = Verifier(model, Device()), material.work / "scenes.features"
        self._features: dict[Path, Floats] = kept(self._saved, dict)

    def of(self, samples: Sequence[Sample]) -> Floats:
        if new := [sample for sample in dict.fromkeys(samples) if sample.photo not in self._features]:
            self._features |= zip(
                (each.photo for each in new), quality.scene_features(self._verifier, new, 2), strict=True
            )
            self._saved.write_bytes(pickle.dumps(self._features))
        return np.array([self._features[sample.photo] for sample in samples])

    def probe(self, yes: Sequence[Sample], no: Sequence[Sample]) -> tuple[Floats, float]:
        features = self.of([*yes, *no])
        return quality.probe(
            np.concatenate(features), np.repeat([1, 0], np.multiply([len(yes), len(no)], features.shape[1]))
        )
