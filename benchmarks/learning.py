"""How quickly a new insect is learned from 50 photos, beside YOLO11n on the same photos and cores.

    .venv/bin/python benchmarks/learning.py ../shared/data/traps WORK --start leaves.greenfly --peer-python PYTHON

`--start` is the first stage of recipes/bundled.py, which has seen no board. The peer's environment is speed.py's.
Finished runs in WORK are kept. The plot is WORK/learning.svg.
"""

import argparse
import json
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from speed import GREENFLY, HERE, hardware

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.core.sample import Dataset
from greenfly.data.read import read_dataset
from greenfly.data.write import write_dataset
from greenfly.evaluate.precision import average_precision
from greenfly.evaluate.trial import finds_on

PHOTOS = 50


def choose_photos(data: Path, folder: Path) -> Dataset:
    if not folder.exists():
        whole = read_dataset(data / "train", for_training=True)
        chosen = sorted(np.random.default_rng(0).permutation(len(whole.samples))[:PHOTOS])
        write_dataset([replace(whole.samples[index], metadata={}) for index in chosen], whole.labels, folder, "coco")
    return read_dataset(folder)


def our_run(photos: Dataset, start: str, minutes: float, test: Dataset, work: Path) -> tuple[float, float]:
    """The minutes that the command really took, and its AP50."""
    model, record = work / f"{minutes:g}-minutes.greenfly", work / f"{minutes:g}-minutes.json"
    if not record.exists():
        began = time.monotonic()
        options = ["--out", model, "--start", start, "--minutes", str(minutes)]
        subprocess.run([*GREENFLY, "train", photos.root, *options], check=True)
        record.write_text(json.dumps((time.monotonic() - began) / 60))
    found = finds_on(greenfly.load(model), test.samples)
    return json.loads(record.read_text()), average_precision(found, [sample.boxes for sample in test.samples])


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a set with train/ and test/, labelled `insect`")
    parser.add_argument("work", type=Path)
    parser.add_argument("--start", required=True, help="a model that has not seen this set, or `imagenet`")
    parser.add_argument("--minutes", type=float, nargs="+", default=[1, 2, 10], help="default: %(default)s")
    parser.add_argument("--peer-python", type=Path, help="without it the peer and the plot are left out")
    parser.add_argument("--peer-minutes", type=float, default=20, help="default: %(default)s")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    photos, test = choose_photos(arguments.data, work / "photos"), read_dataset(arguments.data / "test")
    curves = {"greenfly": [our_run(photos, arguments.start, minutes, test, work) for minutes in arguments.minutes]}
    if python := arguments.peer_python:
        curves["YOLO11n, from random weights"] = peer_run(python, photos, arguments.peer_minutes, test, work)
        (work / "curves.json").write_text(json.dumps(curves))
        subprocess.run([python, HERE / "learning_peer.py", "plot", work], check=True)
    print(f"{hardware()}\n\n| Model | Minutes | AP50 |\n|---|--:|--:|")
    for name, curve in curves.items():
        for minutes, ap50 in curve:
            print(f"| {name} | {minutes:.2f} | {ap50:.3f} |")


if __name__ == "__main__":
    main()
