"""Time a whole evaluation of made-up boxes, as many finds as true objects, and print a Markdown table.

python benchmarks/evaluation_speed.py [BOXES ...]
"""

import argparse
import time
from pathlib import Path

import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.sample import Sample
from greenfly.evaluate.evaluation import evaluate


def crowded_photo(rng: np.random.Generator, count: int) -> tuple[Sample, Boxes]:
    """Boxes cover a quarter of the photo. Finds stray from objects drawn at random, so some have two and some none."""
    side = int(40 * count**0.5)
    low = rng.uniform(0, side, (count, 2))
    corners = np.hstack([low, low + rng.uniform(10, 30, (count, 2))])
    found = Boxes.of(rng.choice(corners, count) + rng.uniform(-3, 3, (count, 4)), "aphid", rng.uniform(0.02, 1, count))
    return Sample(Path("made-up.jpg"), side, side, Boxes.of(corners, "aphid")), found


def seconds(boxes: int, photos: int) -> float:
    rng = np.random.default_rng(0)
    samples, found = zip(*(crowded_photo(rng, boxes // photos) for _ in range(photos)), strict=True)
    start = time.perf_counter()
    evaluate(samples, ["aphid"], found, {"aphid": 0.5}).to_record()
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("boxes", type=int, nargs="*", default=[100_000, 1_000_000])
    totals = parser.parse_args().boxes
    print("| True boxes | Photos | Seconds |\n|---|---|---|")
    for boxes in totals:
        for photos in (1, max(boxes // 100, 1), max(boxes // 10, 1)):
            print(f"| {boxes:,} | {photos:,} | {seconds(boxes, photos):.1f} |", flush=True)
