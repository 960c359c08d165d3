"""Score a model on the test photos, at default settings, and print Markdown tables.

    .venv/bin/python benchmarks/accuracy.py ../shared/data

Every photo is scored, whatever its quality.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.core.geometry import iou
from greenfly.core.result import Result
from greenfly.core.sample import Dataset
from greenfly.core.stream import stream
from greenfly.data.augment import Picture
from greenfly.data.paste import cut_out, scatter
from greenfly.data.read import read_dataset
from greenfly.detect.counter import Counter
from greenfly.evaluate.evaluation import SCORE_FLOOR, evaluate
from greenfly.evaluate.precision import average_precision
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo

sys.path.append(str(Path(__file__).resolve().parents[1] / "recipes"))
from colony_video import HALF, first_frame

ANY_LABEL = {"sorghum": False, "closeups": False, "traps": True, "clean-leaves": False, "pans": False}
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


def show_changes(counter: Counter, sets: dict[str, Dataset]) -> None:
    """Each changed photo is saved as a JPEG, as a camera would."""
    rng = np.random.default_rng(0)

    def resized(zoom: float) -> Callable[[Picture], Picture]:
        method = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
        return lambda own: Picture(
            cv2.resize(own.pixels, None, fx=zoom, fy=zoom, interpolation=method),
            own.boxes.with_corners(own.boxes.corners * zoom),
        )

    def lit(gains: float | tuple[float, ...], noise: float) -> Callable[[Picture], Picture]:
        return lambda own: own._replace(
            pixels=rng.normal(own.pixels * np.array(gains), noise).round().clip(0, 255).astype(np.uint8)
        )

    def figures(pictures: Sequence[Picture]) -> tuple[float, int]:
        results = list(stream(lambda own: counter.count(encode_jpeg(own.pixels, 95), SCORE_FLOOR), pictures))
        found = [result.detections[result.detections.labels == "aphid"] for result in results]
        return average_precision(found, [own.boxes for own in pictures]), sum(r.counts["aphid"] for r in results)

    sorghum, closeups = (
        [Picture(read_photo(sample.photo).pixels, sample.boxes) for sample in sets[name].samples]
        for name in ("sorghum", "closeups")
    )
    changes = {
        "sorghum, 40 joined into one": (sorghum[:40], [joined(sorghum[:40], 8)]),
        "sorghum, a quarter of the light and noise of 3": (sorghum, list(map(lit(0.25, 3), sorghum))),
        "sorghum, magenta light: half the green": (sorghum, list(map(lit((1, 0.5, 1), 0), sorghum))),
        "sorghum, enlarged 2 times": (sorghum, list(map(resized(2), sorghum))),
        "sorghum, enlarged 4 times": (sorghum, list(map(resized(4), sorghum))),
        "closeups, halved": (closeups, list(map(resized(0.5), closeups))),
    }
    print("\n| Photos | Change in AP50 | In the total count |\n|---|--:|--:|")
    for name, pair in changes.items():
        (ap_before, before), (ap_after, after) = map(figures, pair)
        print(f"| {name} | {ap_after - ap_before:+.3f} | {after / before - 1:+.1%} |")


def joined(pictures: Sequence[Picture], columns: int) -> Picture:
    side = len(pictures[0].pixels)
    rows = [np.hstack([own.pixels for own in pictures[at : at + columns]]) for at in range(0, len(pictures), columns)]
    shifts = (np.tile(divmod(index, columns)[::-1], 2) * side for index in range(len(pictures)))
    moved = (own.boxes.with_corners(own.boxes.corners + shift) for own, shift in zip(pictures, shifts, strict=True))
    return Picture(np.vstack(rows), Boxes.join(moved))


def show_colony(counter: Counter, data: Path) -> None:
    """A box answers for the marked point nearest its middle, among those within it. The left half was learned."""
    pixels, *marks = first_frame(data)
    counted = counter.count(pixels).counted
    points, is_aphid = np.concatenate(marks), np.repeat([True, False], [len(own) for own in marks])
    hit, extra = np.zeros(len(points), bool), 0
    aphids = counted[counted.labels == "aphid"]
    for corners, centre in zip(aphids.corners, aphids.centres, strict=True):
        inside = np.flatnonzero(((points >= corners[:2]) & (points <= corners[2:])).all(axis=1))
        hit[inside[np.argsort(np.linalg.norm(points[inside] - centre, axis=1))[:1]]] = True
        extra += not len(inside) and centre[0] >= HALF
    shares = (hit[kind & (points[:, 0] >= HALF)] for kind in (is_aphid, ~is_aphid))
    found, skins = (f"{own.sum()} of {len(own)}" for own in shares)
    print(
        f"\nIn the right half of the colony's first frame it counts {found} aphids, {skins} skins and {extra} others."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds sorghum/test and the others")
    parser.add_argument("--model", type=Path, help="a model to score in place of the bundled one")
    parser.add_argument("--thorough", action="store_true", help="score that setting, on the real photos alone")
    arguments = parser.parse_args()
    counter = greenfly.load(arguments.model, thorough=arguments.thorough)
    sets = {name: read_dataset(arguments.data / name / "test") for name in ANY_LABEL}
    results = {
        name: list(stream(lambda sample: counter.count(sample.photo, SCORE_FLOOR), dataset.samples))
        for name, dataset in sets.items()
    }
    print(f"Model {counter.model_id}\n")
    show_sets(counter, sets, results)
    show_ranges(sets, results)
    if arguments.thorough:
        return
    show_pasted(counter, sets)
    show_changes(counter, sets)
    show_colony(counter, arguments.data)


if __name__ == "__main__":
    main()
