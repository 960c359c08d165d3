"""Spoil the bundled model's validation photos by degrees, to see where accuracy falls and where a photo is flagged.

.venv/bin/python benchmarks/quality_limits.py ../shared/data
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import greenfly
from greenfly.core.stream import stream
from greenfly.detect.quality import measure
from greenfly.evaluate.evaluation import SCORE_FLOOR
from greenfly.evaluate.precision import average_precision
from greenfly.images.draw import encode_jpeg
from greenfly.images.pyramid import Pyramid
from greenfly.images.read import read_photo

sys.path.append(str(Path(__file__).resolve().parents[1] / "recipes"))
from photo_sets import read_set

SENSOR_NOISE = 2


def expose(pixels: np.ndarray, gain: float) -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal(pixels.shape, np.float32) * SENSOR_NOISE
    return (pixels * np.float32(gain) + noise).round().clip(0, 255).astype(np.uint8)


SPOILS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "As taken": lambda pixels: pixels,
    **{f"Pixel values x {gain}": partial(expose, gain=gain) for gain in (0.5, 0.25, 0.15, 0.1, 0.06, 1.5, 2, 3)},
    **{f"Blur of {blur} px": partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=blur) for blur in (0.7, 1, 1.5, 2, 3)},
    **{f"Size x {zoom}": lambda pixels, zoom=zoom: Pyramid(pixels).at(zoom) for zoom in (0.7, 0.5, 0.35)},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds sorghum/train and the others")
    parser.add_argument("--set", default="sorghum", help="default: %(default)s")
    arguments = parser.parse_args()
    counter, samples = greenfly.load(), read_set(arguments.data, arguments.set).held_out.samples
    photos = [read_photo(sample.photo).pixels for sample in samples]
    print("| Photos | AP50 | Counted / true | Brightness | Burnt | Blur | Length found | Flagged |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, spoil in SPOILS.items():
        spoiled = [read_photo(encode_jpeg(spoil(photo), 95)) for photo in photos]
        results = list(stream(partial(counter.count, min_score=SCORE_FLOOR), spoiled))
        truth = [
            sample.boxes.with_corners(sample.boxes.corners * result.width / sample.width)
            for sample, result in zip(samples, results, strict=True)
        ]
        ap50 = average_precision([result.detections for result in results], truth)
        share = sum(len(result.counted) for result in results) / sum(map(len, truth))
        brightness, burnt, blur, _ = np.median([measure(Pyramid(photo.pixels)) for photo in spoiled], axis=0)
        length = np.median([np.median(result.counted.lengths) for result in results if len(result.counted)] or 0)
        flagged = np.mean([result.quality != "ok" for result in results])
        measures = f"{brightness:.0f} | {burnt:.2f} | {blur:.2f} | {length:.1f}"
        print(f"| {name} | {ap50:.2f} | {share:.2f} | {measures} | {flagged:.0%} |", flush=True)


if __name__ == "__main__":
    main()
