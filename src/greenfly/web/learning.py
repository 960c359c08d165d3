"""Learning from a user's corrections, and comparing old with new on photos that neither learned from."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from greenfly.core.boxes import Boxes
from greenfly.core.clusters import APHID
from greenfly.core.model_file import Model, read_model, write_model
from greenfly.core.sample import Sample
from greenfly.data.formats.write import write_dataset
from greenfly.data.split import split_samples
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.evaluate.evaluation import evaluate
from greenfly.evaluate.trial import finds_on
from greenfly.web.lessons import SOURCE, UNIT, checked_pictures
from greenfly.web.service import Service
from greenfly.web.tasks import Report

FEWEST_PHOTOS = 8
_HELD_OUT = 0.25
_FEWEST_HELD_OUT = 2


def check_can_learn(service: Service) -> None:
    if (count := len(service.photos.numbers("teaches"))) < FEWEST_PHOTOS:
        raise GreenflyError(
            f"Learning needs {FEWEST_PHOTOS} photos that are checked, whole or in part. There are {count}."
        )


def learn(service: Service, minutes: float, report: Report) -> None:
    """The new model joins the store, and is not yet used."""
    old = service.counter.model
    known = service.models.learned_from(old)
    with tempfile.TemporaryDirectory(prefix="greenfly-") as scratch:
        folder, samples = Path(scratch), list[Sample]()
        for number in service.photos.numbers("teaches"):
            report(0)
            samples += checked_pictures(service, number, folder)
        learned, held_out = _split(samples, known)
        labels = sorted(set(Boxes.join(sample.boxes for sample in learned).labels.tolist()))
        write_dataset(learned, labels, folder / "corrections", "coco")
        write_model(old, folder / "start")
        _train(folder, minutes, report)
        new = read_model(folder / "new")
        comparison = {"photos": len(held_out), "old": _judged(old, held_out), "new": _judged(new, held_out)}
        known |= {sample.metadata[column] for sample in learned for column in (SOURCE, UNIT)}
        service.models.add(new.id, (folder / "new").read_bytes(), known, comparison)


def _split(samples: Sequence[Sample], known: set[str]) -> list[list[Sample]]:
    seen = {sample for sample in samples if sample.metadata[SOURCE] in known or sample.metadata[UNIT] in known}
    share = _HELD_OUT * (1 - len(seen) / max(len(samples), 1))
    learned, held_out = split_samples(samples, [1 - share, share], group=UNIT, in_first=seen)
    if len(held_out) < _FEWEST_HELD_OUT:
        raise GreenflyError("Too few checked photos are new to the model to compare old with new. Check some more.")
    if not any(APHID in sample.boxes.labels for sample in learned):
        raise GreenflyError("The photos to learn from hold no aphid. Check some that do.")
    return [learned, held_out]


def _train(folder: Path, minutes: float, report: Report) -> None:
    """In a process of its own, which takes its memory with it and can be stopped at once."""
    options = ["--out", "new", "--start", "start", "--minutes", str(minutes), "--group", UNIT]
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


def _judged(model: Model, samples: Sequence[Sample]) -> dict[str, Any]:
    found = finds_on(Counter(model), samples)
    scores = evaluate(samples, [APHID], found, model.thresholds).scores
    figures = {"ap50": asdict(scores.ap50), "mae": asdict(scores.counts.mae), "bias": asdict(scores.counts.bias)}
    return {"model": model.id, "true": scores.objects, "counted": scores.counted} | figures
