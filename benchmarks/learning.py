"""What `greenfly train` gains, and that it does no harm. One row is run at a time:

    .venv/bin/python benchmarks/learning.py ROW ../shared/data WORK [--start MODEL]

harm        8 and 50 sorghum photos for 1 and 2 minutes, alone and beside a busy process. No run may fall more than
            0.02 AP50 below its start, which is the bundled model unless another is given.
new-source  20 photos of a source that --start left out, for 10 minutes. It must clearly beat the start.
new-insect  50 photos of sticky boards for 1, 2 and 10 minutes, from a --start that has seen no board. --old-code runs
            an earlier version for as many steps, and --peer-python runs YOLO11n and plots
            WORK/new-insect/learning.svg. The peer's environment is speed.py's.

Photos are drawn from train/ and scored on test/. Finished runs in WORK are kept.
"""

import argparse
import contextlib
import itertools
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from speed import GREENFLY, HERE, cores, hardware

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.core.model import BUNDLED_MODEL, read_model
from greenfly.core.sample import Dataset
from greenfly.data.read import read_dataset
from greenfly.data.write import write_dataset
from greenfly.evaluate.evaluation import Evaluation, evaluate
from greenfly.evaluate.precision import average_precision
from greenfly.evaluate.trial import finds_on
from greenfly.report.document import Statistic
from greenfly.train.comparison import Comparison

HEADING = ["Run", "Minutes taken", "Result", "Start's AP50", "AP50", "Gain", "Start's MAE", "MAE"]


def choose_photos(data: Path, count: int, work: Path) -> Path:
    if not (folder := work / f"{data.name}-{count}").exists():
        whole = read_dataset(data / "train", for_training=True)
        chosen = sorted(np.random.default_rng(0).permutation(len(whole.samples))[:count])
        write_dataset([replace(whole.samples[index], metadata={}) for index in chosen], whole.labels, folder, "coco")
    return folder


@contextlib.contextmanager
def busy_cores() -> Iterator[None]:
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(cores())]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def trained(
    photos: Path, start: Path, minutes: float, busy: bool = False, code: Path | None = None, steps: int = 0
) -> tuple[Path, float]:
    """The model, and the minutes that the command really took."""
    name = f"{photos.name}, {minutes:g} min{', busy' * busy}{', old code' * bool(code)}"
    model, record = photos.with_name(f"{name}.greenfly"), photos.with_name(f"{name}.json")
    if not record.exists():
        command = [*GREENFLY, "train", photos, "--out", model, "--start", start, "--minutes", str(minutes)]
        command += ["--steps", str(steps)] if steps else []
        environment = os.environ | ({"PYTHONPATH": str(code)} if code else {})
        with busy_cores() if busy else contextlib.nullcontext():
            began = time.monotonic()
            subprocess.run(command, check=True, env=environment, stdout=sys.stderr)
            record.write_text(json.dumps((time.monotonic() - began) / 60))
    return model, json.loads(record.read_text())


def judged(model: Path, test: Dataset, any_label: bool) -> Evaluation:
    counter = greenfly.load(model)
    return evaluate(test.samples, test.labels, finds_on(counter, test.samples), counter.thresholds, any_label=any_label)


def print_table(runs: list[tuple[Path, float]], start: Path, test: Dataset) -> list[tuple[float, float]]:
    """Gives each run's minutes and AP50. A start that lacks the set's label gets credit for finding it as any other."""
    begun = read_model(start)
    before, curve = judged(start, test, not set(test.labels) & set(begun.card.labels)), []
    print(f"{hardware()}\n\n| {' | '.join(HEADING)} |\n{'|---' * len(HEADING)}|")
    for model, minutes in runs:
        new = read_model(model)
        is_start = new.graph == begun.graph
        after = before if is_start else judged(model, test, any_label=False)
        gain = Statistic.of(Comparison.of(replace(after, labels=before.labels), before).ap50_gain, "+.3f")
        aps = (f"{each.scores.ap50.value:.3f}" for each in (before, after))
        errors = (f"{each.scores.counts.mae.value:.1f}" for each in (before, after))
        cells = [
            model.stem,
            f"{minutes:.2f}",
            "the start" if is_start else f"{new.card.steps:,} steps",
            *aps,
            str(gain),
            *errors,
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
        curve.append((minutes, after.scores.ap50.value))
    return curve


def peer_run(python: Path, photos: Dataset, minutes: float, test: Dataset, work: Path) -> list[tuple[float, float]]:
    if not (work / "peer.json").exists():
        task = {
            "minutes": minutes,
            "train": {str(sample.photo.resolve()): sample.boxes.corners.tolist() for sample in photos.samples},
            "test": [str(sample.photo.resolve()) for sample in test.samples],
        }
        (work / "task.json").write_text(json.dumps(task))
        subprocess.run([python, HERE / "learning_peer.py", "train", work], check=True)
    truth, curve = [sample.boxes for sample in test.samples], []
    for at, finds in json.loads((work / "peer.json").read_text()):
        curve.append((at, average_precision([Boxes.of(boxes, "insect", scores) for boxes, scores in finds], truth)))
    return curve


def harm(given: argparse.Namespace, work: Path) -> None:
    data = given.data / (given.source or "sorghum")
    settings = itertools.product((8, 50), given.minutes or (1, 2), (False, True))
    runs = [trained(choose_photos(data, count, work), given.start, minutes, busy) for count, minutes, busy in settings]
    print_table(runs, given.start, read_dataset(data / "test"))


def new_source(given: argparse.Namespace, work: Path) -> None:
    data = given.data / (given.source or "colonies")
    runs = [trained(choose_photos(data, 20, work), given.start, minutes) for minutes in given.minutes or [10]]
    print_table(runs, given.start, read_dataset(data / "test"))


def new_insect(given: argparse.Namespace, work: Path) -> None:
    data, lengths = given.data / (given.source or "traps"), given.minutes or (1, 2, 10)
    photos, test = choose_photos(data, 50, work), read_dataset(data / "test")
    runs = [trained(photos, given.start, minutes) for minutes in lengths]
    if given.old_code:
        # At equal steps, so that the machine's other work favours neither.
        steps = {minutes: read_model(model).card.steps for minutes, (model, _) in zip(lengths, runs, strict=True)}
        runs += [trained(photos, given.start, each, code=given.old_code.resolve(), steps=steps[each]) for each in steps]
    curves = {"greenfly": print_table(runs, given.start, test)[: len(lengths)]}
    if python := given.peer_python:
        curve = peer_run(python, read_dataset(photos), given.peer_minutes, test, work)
        (work / "curves.json").write_text(json.dumps(curves | {"YOLO11n, from random weights": curve}))
        subprocess.run([python, HERE / "learning_peer.py", "plot", work], check=True)
        for minutes, ap50 in curve:
            print(f"| YOLO11n | {minutes:.2f} | | | {ap50:.3f} | | | |")


def main() -> None:
    rows = {"harm": harm, "new-source": new_source, "new-insect": new_insect}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("row", choices=rows)
    parser.add_argument("data", type=Path, help="the folder that holds sorghum/, colonies/ and traps/")
    parser.add_argument("work", type=Path)
    parser.add_argument("--start", type=Path, default=BUNDLED_MODEL, help="a model file")
    parser.add_argument("--source", help="a set with train/ and test/, in place of the row's own")
    parser.add_argument("--minutes", type=float, nargs="+", help="in place of the row's own")
    parser.add_argument("--old-code", type=Path, help="the src folder of an earlier version")
    parser.add_argument("--peer-python", type=Path)
    parser.add_argument("--peer-minutes", type=float, default=20, help="default: %(default)s")
    given = parser.parse_args()
    if given.row != "harm" and given.start == BUNDLED_MODEL:
        parser.error("the bundled model has learned from every set. Give --start.")
    rows[given.row](given, given.work.resolve() / given.row)


if __name__ == "__main__":
    main()
