"""Score a model on the test photos, at default settings, and print Markdown tables.

    .venv/bin/python benchmarks/accuracy.py ../shared/data

Every photo is scored, whatever its quality.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.core.geometry import iou
from greenfly.core.result import Result
from greenfly.core.sample import Dataset
from greenfly.core.stream import stream
from greenfly.counting.counter import Counter
from greenfly.data.paste import cut_out, scatter
from greenfly.data.read import read_dataset
from greenfly.evaluate.evaluation import SCORE_FLOOR, evaluate
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo

ANY_LABEL = {"sorghum": False, "closeups": False, "traps": True, "clean-leaves": False, "pans": True}
# What is pasted, and its length in pixels. The boards' own insects have a median of 34.
PASTED = {"closeups": (20, 50), "sorghum": (8, 20), "traps": (20, 50)}
PASTED_PER_BOARD = 10


def show_sets(counter: Counter, sets: dict[str, Dataset], results: dict[str, list[Result]]) -> None:
    print("| Set | Photos | AP50 | Count error | Bias | Mean error a photo | Exact | Flagged for quality |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name, dataset in sets.items():
        found = [result.detections for result in results[name]]
        judged = evaluate(dataset.samples, dataset.labels, found, counter.model.thresholds, any_label=ANY_LABEL[name])
        figures = judged.headline()
        cells = [figures.get(key, "") for key in ("photos", "ap50", "count_error", "bias", "mae", "exact")]
        flagged = sum(result.quality != "ok" for result in results[name])
        print(f"| {name}{', any label' * ANY_LABEL[name]} | {' | '.join(map(str, cells))} | {flagged} |")
    for name in ("traps", "pans"):
        labels = Boxes.join(result.counted for result in results[name]).labels
        print(f"\nOn {name}, {np.mean(labels == 'aphid'):.1%} of the finds are called aphid.")


def show_ranges(sets: dict[str, Dataset], results: dict[str, list[Result]]) -> None:
    held, half_widths = [], []
    for name, key in (("sorghum", "aphid"), ("traps", "all")):
        for sample, result in zip(sets[name].samples, results[name], strict=True):
            low, high = result.range[key]
            count = result.counts.get(key, len(result.counted))
            held.append(low <= len(sample.boxes) <= high)
            half_widths += [(high - low) / 2 / count] if count >= 20 else []
    print(
        f"\nRanges hold the truth on {np.mean(held):.0%} of the {len(held)} sorghum and trap photos. "
        f"From a count of 20, the median half-width is {np.median(half_widths):.0%} of it."
    )


def show_pasted(counter: Counter, sets: dict[str, Dataset]) -> None:
    print("\n| Synthetic: pasted onto boards | Pasted | Found as aphid | Found as insect |\n|---|--:|--:|--:|")
    rng = np.random.default_rng(0)
    aphids = []
    for name, lengths in PASTED.items():
        stock = [cutout for sample in sets[name].samples for cutout in cut_out(sample, rng, 6) if cutout.box.labels[0]]
        called = []
        for board in sets["traps"].samples:
            pixels = read_photo(board.photo).pixels.copy()
            # The card lies in the middle of each photo.
            left, top = np.quantile(board.boxes.centres, 0.1, axis=0).astype(int)
            right, bottom = np.quantile(board.boxes.centres, 0.9, axis=0).astype(int) + 1
            card, shift = pixels[top:bottom, left:right], np.array([left, top, left, top])
            chosen = [stock[index] for index in rng.integers(len(stock), size=PASTED_PER_BOARD)]
            own = board.boxes.with_corners(board.boxes.corners - shift)
            pasted = scatter(card, own, chosen, rng.uniform(*lengths, len(chosen)), rng)[len(own) :]
            counted = counter.count(encode_jpeg(pixels)).counted
            overlaps = iou(pasted.corners[:, None] + shift, counted.corners[None])
            called += [counted.labels[row.argmax()] if row.max(initial=0) >= 0.5 else "" for row in overlaps]
        what = f"{'Other insects' if name == 'traps' else 'Aphids'} from {name}, {lengths[0]} to {lengths[1]} px"
        shares = " | ".join(f"{called.count(label) / len(called):.0%}" for label in ("aphid", "insect"))
        print(f"| {what} | {len(called)} | {shares} |")
        aphids += called * (name != "traps")
    print(f"\nOf all pasted aphids, {aphids.count('aphid') / len(aphids):.1%} are found as aphid.")


def show_sizes(counter: Counter, sorghum: Dataset) -> None:
    def total(pictures: Sequence[np.ndarray]) -> int:
        return sum(result.counts["aphid"] for result in stream(counter.count, pictures))

    photos = [read_photo(sample.photo).pixels for sample in sorghum.samples]
    joined = np.vstack([np.hstack(photos[row : row + 6]) for row in range(0, 24, 6)])
    rows = {"24 joined into one": total([joined]) / total(photos[:24])}
    for zoom in (2, 4):
        enlarged = [cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC) for photo in photos]
        rows[f"Enlarged {zoom} times"] = total(enlarged) / total(photos)
    print("\n| The sorghum photos | Change in the total count |\n|---|--:|")
    for name, ratio in rows.items():
        print(f"| {name} | {ratio - 1:+.1%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds sorghum/test and the others")
    parser.add_argument("--model", type=Path, help="a model to score in place of the bundled one")
    arguments = parser.parse_args()
    counter = greenfly.load(arguments.model)
    sets = {name: read_dataset(arguments.data / name / "test") for name in ANY_LABEL}
    results = {
        name: list(stream(lambda sample: counter.count(sample.photo, SCORE_FLOOR), dataset.samples))
        for name, dataset in sets.items()
    }
    print(f"Model {counter.model_id}\n")
    show_sets(counter, sets, results)
    show_ranges(sets, results)
    show_pasted(counter, sets)
    show_sizes(counter, sets["sorghum"])


if __name__ == "__main__":
    main()
