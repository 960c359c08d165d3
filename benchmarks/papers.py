"""Time the papers' networks beside ours, and judge the bundled model's clusters.

    .venv/bin/python benchmarks/papers.py ../shared/data PEPPER_STUDY

PEPPER_STUDY is the folder of a finished `greenfly study pepper`. ATSS is trained for one step, just to time it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.core.clusters import clusters_of
from greenfly.core.geometry import union_area
from greenfly.core.model import read_model
from greenfly.data.read import read_dataset
from greenfly.detect.counter import Counter
from greenfly.evaluate.precision import UNMATCHED, Overlaps
from greenfly.images.read import read_photo
from greenfly.study.timing import tile_milliseconds

COMMAND = [sys.executable, "-m", "greenfly"]


def judge_clusters(test: Path) -> None:
    samples, counter = read_dataset(test).samples, greenfly.load()
    results, true = [counter.count(s.photo) for s in samples], [clusters_of(s.boxes).corners for s in samples]
    overlaps = Overlaps.of([Boxes.of(result.clusters.corners) for result in results], list(map(Boxes.of, true)))
    hits, found, real = int((overlaps.match() != UNMATCHED).sum()), len(overlaps.found), len(overlaps.truth)
    r = np.corrcoef([result.cover for result in results], list(map(union_area, true)))[0, 1]
    print(
        f"Clusters: {hits} hits of {found} found and {real} true, F1 {2 * hits / (found + real):.3f}; cover r {r:.3f}"
    )


def time_attention(runs: Path, test: Path) -> None:
    models = {name: read_model(runs / f"{name}.greenfly") for name in ("yolov5s", "yolov5s-aphid")}
    for side in (256, 640):
        plain, improved = tile_milliseconds(models, read_photo(min(test.glob("*.jpg"))).pixels, side).values()
        print(f"{side} px: yolov5s {plain:.1f} ms, yolov5s-aphid {improved:.1f} ms ({improved / plain:.2f} times)")
    process = subprocess.Popen(
        [*COMMAND, "count", test, "--model", models["yolov5s-aphid"].path], stdout=subprocess.DEVNULL
    )
    print(f"Counting with yolov5s-aphid takes {os.wait4(process.pid, 0)[2].ru_maxrss / 1e3:.0f} MB")


def time_atss(train: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        quiet = {"cwd": scratch, "check": True, "capture_output": True}
        subprocess.run([*COMMAND, "data", "patches", train.resolve(), "--out", "patches", "--folds", "4"], **quiet)
        options = ["--arch", "atss", "--recipe", "clusters", "--steps", "1"]
        subprocess.run([*COMMAND, "train", "patches/fold-1", "--out", "atss", *options], **quiet)
        model = read_model(Path(scratch, "atss"))
    counters = greenfly.load(), Counter(replace(model, plan=replace(model.plan, scale=1.0)))
    tiles = [read_photo(path).pixels for path in sorted(train.glob("*.jpg"))[:24]]
    photo, seconds = np.vstack([np.hstack(tiles[row::4]) for row in range(4)]), [[], []]
    for _ in range(3):
        for own, counter in zip(seconds, counters, strict=True):
            began = time.perf_counter()
            counter.count(photo)
            own.append(time.perf_counter() - began)
    ours, theirs = map(median, seconds)
    print(f"10 MP: ours {ours:.2f} s, ATSS {theirs:.1f} s ({theirs / ours:.0f} times)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("study", type=Path)
    arguments = parser.parse_args()
    judge_clusters(arguments.data / "sorghum/test")
    time_attention(arguments.study / "runs", arguments.data / "sorghum/test")
    time_atss(arguments.data / "sorghum/train")
