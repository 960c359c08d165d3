"""Training on a user's corrections: checked photos become labelled samples, and those a new model."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.model import Model, read_model, write_model
from greenfly.core.sample import Sample
from greenfly.data.split import split_samples
from greenfly.data.write import write_dataset
from greenfly.errors import GreenflyError
from greenfly.images.draw import encode_jpeg
from greenfly.images.find import PHOTO_SUFFIXES
from greenfly.train.data import VALIDATION, validation_share
from greenfly.train.outcome import BY_START, GAIN, ON_SHARED_LABELS, estimate_in
from greenfly.web.review import Polygon, as_boxes, within
from greenfly.web.service import Progress, Service
from greenfly.web.store.models import unit_key

FEWEST_PHOTOS = 8

_FEWEST_HELD_OUT = 2
_SOURCE, _UNIT = "source_digest", "unit_group"
_TAGS = ("name", "day", "place", "kind", "unit", "treatment")
_SMALLEST = 16


def check_can_learn(service: Service) -> None:
    if (count := len(service.photos.numbers("teaches"))) < FEWEST_PHOTOS:
        raise GreenflyError(
            f"Learning needs {FEWEST_PHOTOS} photos that are checked, whole or in part. There are {count}."
        )


def learn(service: Service, minutes: float, report: Progress) -> str | None:
    """Train a new model. If it beats the old on held-out photos it joins the store, not yet in use; else say why."""
    old = service.counter.model
    known = service.models.learned_from(old)
    with tempfile.TemporaryDirectory(prefix="greenfly-") as scratch:
        folder, samples = Path(scratch), list[Sample]()
        for number in service.photos.numbers("teaches"):
            report(0)
            samples += checked_samples(service, number, folder)
        learned, held_out = _split(samples, known)
        # Every insect is marked in what is checked, so the model's labels were all sought.
        labels = sorted({*old.card.labels, *Boxes.join(sample.boxes for sample in samples).labels.tolist()})
        folders = ["train"] * len(learned) + ["val"] * len(held_out)
        write_dataset([*learned, *held_out], labels, folder / "corrections", "coco", folders=folders)
        write_model(old, folder / "start")
        _train(folder, minutes, report)
        new = read_model(folder / "new")
        if new.graph == old.graph:
            return new.card.known_failures[-1]
        learned += [sample for sample in held_out if sample.digest in new.learned_from]
        known |= {sample.metadata[column] for sample in learned for column in (_SOURCE, _UNIT)}
        service.models.add(new.id, (folder / "new").read_bytes(), known, _comparison(old, new))
    return None


def _split(samples: Sequence[Sample], known: set[str]) -> list[list[Sample]]:
    seen = {sample for sample in samples if sample.metadata[_SOURCE] in known or sample.metadata[_UNIT] in known}
    # At least half of the new photos are learned from.
    share = min(validation_share(samples), (1 - len(seen) / len(samples)) / 2) if samples else 0
    learned, held_out = split_samples(samples, [1 - share, share], group=_UNIT, in_first=seen)
    if len(held_out) < _FEWEST_HELD_OUT:
        raise GreenflyError("Too few checked photos are new to the model to compare old with new. Check some more.")
    if not any(sample.boxes.are_aphids.any() for sample in learned):
        raise GreenflyError("The photos to learn from hold no aphid. Check some that do.")
    return [learned, held_out]


def _train(folder: Path, minutes: float, report: Progress) -> None:
    """In a process of its own, which takes its memory with it and can be stopped at once."""
    options = ["--out", "new", "--start", "start", "--minutes", str(minutes), "--group", _UNIT]
    began, log = time.monotonic(), folder / "log"
    with log.open("wb") as file:
        command = [sys.executable, "-m", "greenfly", "train", "corrections", *options]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=file)
    try:
        while process.poll() is None:
            report(min((time.monotonic() - began) / (60 * minutes), 1) * 0.95)
            time.sleep(0.2)
    finally:
        process.kill()
        process.wait()
    if process.returncode:
        lines = log.read_text(errors="replace").splitlines() or ["Training was ended from outside."]
        raise GreenflyError(lines[-1].removeprefix("greenfly: "))


def _comparison(old: Model, new: Model) -> dict[str, Any]:
    """As training made it, from the new model's card. There is no `old` row if the photos mark none of its labels."""
    scores = new.card.scores

    def row(model: Model, figures: dict[str, float]) -> dict[str, Any]:
        estimates = {name: asdict(estimate_in(figures, name)) for name in ("ap50", "mae", "bias")}
        return {"model": model.id, "true": figures["true"], "counted": figures["counted"]} | estimates

    own = scores.get(ON_SHARED_LABELS, scores[VALIDATION])
    return {
        "photos": own["photos"],
        "old": row(old, scores[BY_START]) if BY_START in scores else None,
        "new": row(new, own),
        "gain": {name: asdict(estimate_in(scores.get(GAIN, {}), name)) for name in ("ap50", "mae")},
        "added": [label for label in new.card.labels if label not in old.card.labels],
        "notes": list(new.card.known_failures),
    }


def checked_samples(service: Service, number: int, folder: Path) -> Iterator[Sample]:
    """The parts of a photo in which every insect is marked, as files in `folder`. Around a region they are black."""
    row, _, review = service.photos.get(number)
    metadata = {name: row[name] for name in _TAGS} | {_SOURCE: row["digest"][:12], _UNIT: unit_key(row)}
    if review.checked and review.region is None:
        path = folder / f"{number}{_suffix(row['name'])}"
        path.write_bytes(service.photos.picture(number, "original"))
        yield Sample(path, row["width"], row["height"], as_boxes(review.boxes), metadata)
        return
    regions = review.checked_regions + ([review.region] if review.checked and review.region else [])
    with service.decoding:
        pixels = service.read(number).pixels
        parts = [_cut_out(pixels, region) for region in regions]
    for index, (region, (part, left, top)) in enumerate(zip(regions, parts, strict=True)):
        if min(part.shape[:2]) >= _SMALLEST:
            path, (height, width) = folder / f"{number}-{index + 1}.jpg", part.shape[:2]
            path.write_bytes(encode_jpeg(part, 97))
            boxes = as_boxes(review.boxes)[within(review.boxes, region)]
            boxes = boxes.with_corners(boxes.corners - np.array([left, top] * 2)).clipped(width, height)
            yield Sample(path, width, height, boxes, metadata)


def _cut_out(pixels: Pixels, region: Polygon) -> tuple[Pixels, int, int]:
    outline = np.rint(region).clip(0, np.subtract(pixels.shape[1::-1], 1)).astype(np.int32)
    left, top, width, height = cv2.boundingRect(outline)
    inside = cv2.fillPoly(np.zeros((height, width), np.uint8), [outline], (1,), offset=(-left, -top))
    return np.where(inside[..., None], pixels[top : top + height, left : left + width], np.uint8(0)), left, top


def _suffix(name: str) -> str:
    """The user's name for a file never becomes a path."""
    return next((suffix for suffix in sorted(PHOTO_SUFFIXES) if name.lower().endswith(suffix)), ".jpg")
