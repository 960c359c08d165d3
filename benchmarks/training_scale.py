"""Train on 100 photos of 9 MP: how soon learning starts, how long the run takes, and its peak memory. Linux.

.venv/bin/python benchmarks/training_scale.py ../shared/data/traps/train
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import cv2
from speed import GREENFLY, hardware

from greenfly.core.sample import Sample
from greenfly.data.read import read_dataset
from greenfly.data.write import write_dataset
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo

PHOTOS, PIXELS = 100, 9e6


def enlarged(sample: Sample, folder: Path) -> Sample:
    zoom = (PIXELS / (sample.width * sample.height)) ** 0.5
    pixels = cv2.resize(read_photo(sample.photo).pixels, None, fx=zoom, fy=zoom)
    photo = folder / sample.photo.name
    photo.write_bytes(encode_jpeg(pixels))
    return Sample(photo, *pixels.shape[1::-1], sample.boxes.with_corners(sample.boxes.corners * zoom))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="at least 100 labelled photos, which are enlarged")
    parser.add_argument("--minutes", default="1.5", help="default: %(default)s")
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.data, for_training=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        samples = [enlarged(sample, folder) for sample in dataset.samples[:PHOTOS]]
        write_dataset(samples, dataset.labels, folder / "set", "voc")
        command = [*GREENFLY, "train", folder / "set", "--out", folder / "model", "--minutes", arguments.minutes]
        began, first_step = time.monotonic(), None
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            for line in process.stdout:
                print(f"{time.monotonic() - began:5.1f} s  {line}", end="")
                first_step = first_step or ("step 1," in line and time.monotonic() - began)
            peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e9
        took = time.monotonic() - began
    print(f"\n{hardware()}\n\n| First step, s | Whole run of {arguments.minutes} minutes, s | Peak memory, GB |")
    print(f"|--:|--:|--:|\n| {first_step:.0f} | {took:.0f} | {peak:.1f} |")


if __name__ == "__main__":
    main()
