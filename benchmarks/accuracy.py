"""Score a model on the test photos, and print Markdown tables. Every photo is scored, whatever its quality.

.venv/bin/python benchmarks/accuracy.py ../shared/data [PART...]
"""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from spoiled import SPOILERS, recoloured

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.geometry import iou
from greenfly.core.model import read_model
from greenfly.core.result import Result
from greenfly.core.sample import Dataset, Sample
from greenfly.core.stream import stream
from greenfly.data.augment import Picture
from greenfly.data.read import read_dataset
from greenfly.detect.counter import EFFORTS, Counter
from greenfly.evaluate.evaluation import SCORE_FLOOR
from greenfly.evaluate.precision import average_precision
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo

sys.path.append(str(Path(__file__).resolve().parents[1] / "recipes"))
from colony_video import HALF, first_frame
from model_labels import centre_matches
from paste import cut_out, scatter
from photo_sets import BOARDS, read_set

SETS = ("colonies", "other-leaves", "clean-leaves", "sorghum", "closeups", "traps", *BOARDS[2:], "pans")
# What is pasted, and its length in pixels. The boards' own insects have a median of 34.
PASTED = {"closeups": (20, 50), "sorghum": (8, 20), "traps": (20, 50)}
PASTED_PER_BOARD = 10


def figures_of(samples: Sequence[Sample], results: Sequence[Result], any_label: bool = False) -> dict[str, float]:
    """`recall` asks only that a true box holds a counted centre, which suits loose labels. A photo is `silent` if it
    holds ten or more, passes as ok and counts under a quarter of them."""
    truth = [Boxes.of(sample.boxes.corners) for sample in samples]
    found, counted = (
        [Boxes.of(own.corners, "", own.scores)[any_label | (own.labels == "aphid")] for own in part]
        for part in zip(*((result.detections, result.counted) for result in results), strict=True)
    )
    true, got = np.array(list(map(len, truth))), np.array(list(map(len, counted)))
    ok = np.array([result.quality == "ok" for result in results])
    figures = {"photos": len(true), "flagged": 1 - ok.mean()}
    if not true.sum():
        return figures | {"false a photo": got.mean(), "exactly 0": np.mean(got == 0)}
    ends = [result.range["all" if any_label else "aphid"] for result in results]
    low, high = np.transpose(ends)
    return figures | {
        "AP50": average_precision(found, truth),
        "count error": np.abs(got - true).sum() / true.sum(),
        "bias": got.sum() / true.sum() - 1,
        "recall": sum(len(centre_matches(*pair)[0]) for pair in zip(counted, truth, strict=True)) / true.sum(),
        "silent": ((true >= 10) & ok & (got < true / 4)).sum() / max((true >= 10).sum(), 1),
        "range holds": ((low <= true) & (true <= high))[ok].mean() if ok.any() else np.nan,
        "range reaches": (true <= high)[ok].mean() if ok.any() else np.nan,
        "upper end / count": np.median(
            [end / count for end, count in zip(high[ok], got[ok], strict=True) if count >= 10] or [np.nan]
        ),
        "called aphid": np.mean(Boxes.join(result.counted for result in results).labels == "aphid"),
    }


def show_table(rows: dict[str, dict[str, float]]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"\n| | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
    for name, row in rows.items():
        print(
            f"| {name} | {' | '.join(f'{row[column]:.3g}' if column in row else '' for column in columns)} |",
            flush=True,
        )


def counted_as(
    counter: Counter, samples: Sequence[Sample], change: Callable[[Pixels], Pixels] | None = None
) -> list[Result]:
    def count(sample: Sample) -> Result:
        photo = encode_jpeg(change(read_photo(sample.photo).pixels)) if change else sample.photo
        return counter.count(photo, SCORE_FLOOR)

    return list(stream(count, samples))


def show_sets(counter: Counter, sets: dict[str, Dataset], records: Path | None) -> None:
    results = {name: counted_as(counter, dataset.samples) for name, dataset in sets.items()}
    show_table({name: figures_of(sets[name].samples, results[name], name in BOARDS) for name in sets})
    lone = []
    for sample, result in zip(sets["sorghum"].samples, results["sorghum"], strict=True):
        true, found = sample.boxes, result.counted[result.counted.labels == "aphid"]
        near = np.linalg.norm(true.centres[:, None] - true.centres, axis=2) < 5 * true.lengths[:, None]
        lone += np.isin(np.arange(len(true)), centre_matches(found, true)[1])[near.sum(axis=1) == 1].tolist()
    print(f"\nOf {len(lone)} sorghum aphids with no other within five body lengths, {sum(lone)} are found.")
    for name, own in results.items() if records else ():
        (records / f"{name}.jsonl").write_text("".join(json.dumps(result.to_record()) + "\n" for result in own))


def show_look_alikes(counter: Counter, data: Path) -> None:
    held_out = {name: read_set(data, name).held_out.samples for name in ("look-alikes", "things")}
    show_table({f"{name}, held out": figures_of(own, counted_as(counter, own)) for name, own in held_out.items()})
    kitchen = counter.count(data / "camera/phone.HEIC")
    print(f"\nA kitchen has the quality `{kitchen.quality}`, and {kitchen.counts['aphid']} false aphids.")


def show_spoiled(counter: Counter, samples: Sequence[Sample]) -> None:
    infested = [sample for sample in samples if len(sample.boxes) >= 10]
    rows = {name: figures_of(infested, counted_as(counter, infested, spoil)) for name, spoil in SPOILERS.items()}
    show_table(
        {name: {key: row[key] for key in ("photos", "recall", "flagged", "silent")} for name, row in rows.items()}
    )


def show_recoloured(counter: Counter, samples: Sequence[Sample]) -> None:
    changes = {f"traps, {colour} with a grid": partial(recoloured, colour=colour) for colour in ("white", "blue")}
    show_table(
        {name: figures_of(samples, counted_as(counter, samples, change), True) for name, change in changes.items()}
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
    parser.add_argument("parts", nargs="*", help="sets, look-alikes, spoiled, recoloured, pasted, changes or colony")
    parser.add_argument("--mode", choices=EFFORTS, default="default")
    parser.add_argument("--records", type=Path, help="a folder for each set's JSON lines, for another scorer")
    parser.add_argument("--leaves", action="store_true", help="leave boards and pans out of `sets`")
    arguments = parser.parse_intermixed_args()
    counter, data = Counter(read_model(arguments.model), mode=arguments.mode), arguments.data
    sets = {name: read_dataset(data / name / "test") for name in SETS[: 5 if arguments.leaves else None]}
    parts = {
        "sets": partial(show_sets, counter, sets, arguments.records),
        "look-alikes": partial(show_look_alikes, counter, data),
        "spoiled": partial(show_spoiled, counter, sets["sorghum"].samples),
        "recoloured": lambda: show_recoloured(counter, sets["traps"].samples),
        "pasted": partial(show_pasted, counter, sets),
        "changes": partial(show_changes, counter, sets),
        "colony": partial(show_colony, counter, data),
    }
    print(f"Model {counter.model_id}")
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
