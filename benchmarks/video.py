"""Count pans across real photos, rendered rigs and a clip of a colony, and time them.

.venv/bin/python benchmarks/video.py ../shared/data [--part train] [--minutes 60] [--speed-only | --rigs-only]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path
from statistics import median

import av
import cv2
import numpy as np
import psutil

import greenfly
from greenfly.field.nozzle import Boom
from greenfly.field.signals import nozzle_signals
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo
from greenfly.images.sample import render_leaf

RATE = 30


def write_pan(path: Path, pixels: np.ndarray, size: tuple[int, int], frames: int) -> None:
    """There and back, with a hand's shake and H.264. The camera sees a little beyond the photo, and so all of it."""
    rng, (width, height) = np.random.default_rng(0), size
    shake = cv2.GaussianBlur(rng.normal(0, 1, (frames, 3)), (1, 9), 0) * (9, 9, 1)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", RATE, {"crf": "23", "preset": "veryfast"})
        stream.width, stream.height = size
        for number, (across, down, turn) in enumerate(shake):
            along = (1 - np.cos(2 * np.pi * number / frames)) / 2
            matrix = cv2.getRotationMatrix2D((width / 2, height / 2), turn, 1)
            start = (along * (pixels.shape[1] - width + 24) - 12 + across, (pixels.shape[0] - height) / 2 + down)
            matrix[:, 2] -= matrix[:, :2] @ start
            picture = cv2.warpAffine(pixels, matrix, size, flags=cv2.INTER_CUBIC, borderValue=(40, 60, 40))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode(None))


def write_rig(path: Path, nearer: float = 1, sway: float = 0, blur: int = 1) -> int:
    """A pan there and back along two rendered leaves, of which the lower may be nearer or sway. Gives the aphids."""
    width, height, far, frames = 480, 180, 600, 100
    leaves = [
        render_leaf(round(far * speed) + width - 140, height, 40, (14, 20), seed)
        for seed, speed in enumerate((1, nearer))
    ]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("h264", RATE, {"crf": "23", "preset": "veryfast"})
        stream.width, stream.height = width, 2 * height
        for number in range(frames):
            along = far * (1 - np.cos(2 * np.pi * number / frames)) / 2
            lefts = 70 - along, 70 - nearer * along + sway * np.sin(2 * np.pi * number / RATE)
            parts = [
                cv2.warpAffine(pixels, np.array([[1, 0, left], [0, 1, 0]]), (width, height), borderValue=(40, 60, 40))
                for (pixels, _), left in zip(leaves, lefts, strict=True)
            ]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.blur(np.vstack(parts), (blur, 1)), "rgb24")))
        container.mux(stream.encode(None))
    return sum(len(boxes) for _, boxes in leaves)


def count_rigs() -> None:
    rigs = [{}, {"nearer": 1.5}, {"nearer": 2}, {"nearer": 3}, {"sway": 20}, {"sway": 60}, {"blur": 7}]
    with tempfile.TemporaryDirectory() as scratch:
        for rig in rigs:
            truth = write_rig(clip := Path(scratch, "rig.mp4"), **rig)
            (own,) = watched(clip)[1]["sources"]
            print(f"Rig {rig}: {own['aphids']} of {truth}; {own['unsteady']} unsteady, {own['unseen']:.0%} unseen")


def watched(path: Path, *options: str) -> tuple[list[int], dict, float, list[float]]:
    """The count in each frame, the last line, the seconds with start-up, and the memory as it went."""
    began, counts, memory = time.perf_counter(), [], []
    command = [sys.executable, "-m", "greenfly", "watch", str(path), "--json", *options]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for line in process.stdout:
            if "total" not in (record := json.loads(line)):
                counts.append(record["counts"]["aphid"])
                memory += [process.memory_info().rss / 1e6] * (len(counts) % 100 == 1)
    return counts, record, time.perf_counter() - began, memory


def full_hd(fast: bool, photos: list[np.ndarray], clip: Path, length: int) -> None:
    """The pace of `watch`, and the signal's latency, on a pan of `length` seconds."""
    wide = np.vstack([np.hstack(photos[row:20:2]) for row in range(2)])[100:1156]
    write_pan(clip, wide, (1920, 1080), length * RATE)
    counter, name = greenfly.load(fast=fast), "1080p with --fast" if fast else "1080p"
    counts, last, seconds, _ = watched(clip, *["--fast"] * fast)
    still = counter.count(encode_jpeg(wide, 98)).counts["aphid"]
    print(f"{name}: {len(counts) / seconds:.0f} frames a second; {last['total']['aphid']} in all, {still} as a still")
    with closing(nozzle_signals(counter, [clip], Boom(8))) as signals:
        delays = [1000 * each.delay for each in islice(signals, length * RATE // 2)]  # The way there shows it all.
    usual, rare = np.quantile(delays, [0.5, 0.99])
    print(f"{name}, from frame to signal: {usual:.0f} ms, and {rare:.0f} ms one time in a hundred")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", default="test")
    parser.add_argument("--pans", type=int, default=8)
    parser.add_argument("--minutes", type=float, default=0, help="of a small video, to watch the memory")
    parser.add_argument("--speed-only", action="store_true", help="just a shorter 1080p pan")
    parser.add_argument("--rigs-only", action="store_true", help="just the rendered rigs")
    arguments = parser.parse_args()
    if not arguments.speed_only:
        count_rigs()
    if arguments.rigs_only:
        return
    counter = greenfly.load()
    photos = [read_photo(path).pixels for path in sorted((arguments.data / "sorghum" / arguments.part).glob("*.jpg"))]
    with tempfile.TemporaryDirectory() as scratch:
        clip, pairs = Path(scratch, "pan.mp4"), []
        if arguments.speed_only:
            for fast in (False, True):
                full_hd(fast, photos, clip, 10)
            return
        fullest = sorted(photos, key=lambda pixels: -len(counter.count(pixels).counted))
        for pixels in fullest[: arguments.pans]:
            write_pan(clip, pixels, (320, 672), 120)
            pairs.append((counter.count(pixels).counts["aphid"], watched(clip)[1]["total"]["aphid"]))
        print("Pans, as still and as video:", ", ".join(f"{a} and {b} ({b / a - 1:+.0%})" for a, b in pairs))

        counts, last, seconds, _ = watched(arguments.data / "video/colony.mp4")
        print(f"Colony: a median of {median(counts)} a frame, {last['total']['aphid']} in all, in {seconds:.1f} s")

        for fast in (False, True):
            full_hd(fast, photos, clip, 20)

        if arguments.minutes:
            write_pan(clip, np.hstack(photos[:16])[160:480], (480, 320), 60 * RATE)
            loops, long = str(round(arguments.minutes) - 1), Path(scratch, "long.mp4")
            subprocess.run(["ffmpeg", "-v", "error", "-stream_loop", loops, "-i", clip, "-c", "copy", long], check=True)
            counts, last, _, memory = watched(long)
            peaks = ", ".join(f"{part.max():.0f}" for part in np.array_split(memory, 4))
            print(f"{len(counts):,} frames: peak MB by quarter {peaks}; {last['sources']}")


if __name__ == "__main__":
    main()
