"""How long reading labels takes, and whether that grows linearly: `python benchmarks/label_reading.py 10000 100000`."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image

from greenfly.core.boxes import Boxes
from greenfly.core.sample import Sample
from greenfly.data import LabelFormat
from greenfly.data.read import read_dataset
from greenfly.data.write import write_dataset

SIDE = 640


def make_samples(photo: Path, count: int, boxes: int) -> list[Sample]:
    """One blank photo serves for all, as only its header is read."""
    Image.new("L", (SIDE, SIDE)).save(photo, optimize=True)
    starts = np.random.default_rng(0).integers(0, SIDE - 20, (count, boxes, 2))
    return [Sample(photo, SIDE, SIDE, Boxes.of(np.hstack([start, start + 12]), "aphid")) for start in starts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--boxes", type=int, default=10, help="in each photo")
    options = parser.parse_args()
    print("| Format | Photos | Boxes | Seconds | Microseconds a photo |\n|---|---|---|---|---|")
    for label_format in get_args(LabelFormat):
        for count in options.photos:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                samples = make_samples(folder / "leaf.jpg", count, options.boxes)
                write_dataset(samples, ["aphid"], folder / "set", label_format)
                start = time.perf_counter()
                dataset = read_dataset(folder / "set")
                seconds = time.perf_counter() - start
            photos, boxes = len(dataset.samples), sum(len(sample.boxes) for sample in dataset.samples)
            print(f"| {label_format} | {photos:,} | {boxes:,} | {seconds:.2f} | {seconds / photos * 1e6:.0f} |")


if __name__ == "__main__":
    main()
