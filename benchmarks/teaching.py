"""What `greenfly teach` gains from a few examples, and how long it takes. Figures are means of five random draws.

    .venv/bin/python benchmarks/teaching.py ../shared/data --start MODEL [--validate] [PART...]

`--start` is a model that has seen no greenhouse card. Examples come from train/, and the figures from test/.
With `--validate`, which is for choosing settings, both come from train/.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from accuracy import HALF, centre_matches, first_frame, show_table
from speed import GREENFLY

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.core.geometry import overlapping_pairs
from greenfly.core.sample import Sample
from greenfly.data.read import read_dataset
from greenfly.data.write import write_dataset
from greenfly.detect.counter import Counter
from greenfly.detect.view import PhotoView
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo
from greenfly.teach.teaching import Marked, teach

DRAWS = 5
Figures = Iterator[tuple[str, dict[str, float]]]


@cache
def view_of(counter: Counter, sample: Sample) -> PhotoView:
    return counter.view(sample.photo)


@cache
def untaught(counter: Counter, sample: Sample) -> Boxes:
    return counter.count(sample.photo).counted


def drawn(boxes: dict[Sample, Boxes], count: int, rng: np.random.Generator) -> list[tuple[Sample, Boxes]]:
    every = [(sample, own[[index]]) for sample, own in boxes.items() for index in range(len(own))]
    return [every[index] for index in rng.permutation(len(every))[:count]]


def taught_from(counter: Counter, marks: list[tuple[Sample, Boxes]]) -> Counter:
    """Each photo is opened anew, as the command does."""
    photos = {sample: Boxes.join(box for own, box in marks if own is sample) for sample, _ in marks}
    marked = [Marked(sample.photo.name, counter.view(sample.photo), own) for sample, own in photos.items()]
    return counter.with_lessons(teach(counter, marked))


def scores(found: Sequence[Boxes], true: Sequence[Boxes]) -> dict[str, float]:
    hits = sum(len(centre_matches(*pair)[0]) for pair in zip(found, true, strict=True))
    got, wanted = np.array(list(map(len, found))), np.array(list(map(len, true)))
    return {
        "recall": hits / wanted.sum(),
        "marked share": hits / max(got.sum(), 1),
        "count error": np.abs(got - wanted).sum() / wanted.sum(),
    }


def of(boxes: Boxes, label: str) -> Boxes:
    return boxes[boxes.labels == label]


def wrong_finds(counter: Counter, sample: Sample) -> Boxes:
    found = untaught(counter, sample)
    on_marks = overlapping_pairs(found.corners, sample.boxes.corners)[0]
    return Boxes.of(np.delete(found.corners, on_marks, axis=0), "background")


def boards(start: Counter, folder: Path, wanted: dict[str, int], validate: bool) -> Figures:
    learned = read_dataset(folder / "train").samples
    tested = () if validate else read_dataset(folder / "test").samples
    for draw in range(DRAWS):
        rng = np.random.default_rng(draw)
        # Three photos leave none to hold out, as one has most of the insects.
        sources, tested = (learned[4:], learned[:4]) if validate and len(learned) > 8 else (learned, tested or learned)
        marks = []
        for label, count in wanted.items():
            pool = {s: wrong_finds(start, s) if label == "background" else of(s.boxes, label) for s in sources}
            marks += drawn(pool, count, rng)
        counter = taught_from(start, marks)
        results = [counter.count(view_of(start, sample)) for sample in tested]
        for label in wanted.keys() - {"background"}:
            true, flagged = (
                [of(sample.boxes, label) for sample in tested],
                np.mean([r.quality != "ok" for r in results]),
            )
            yield f"{folder.name}, {label}: before, as any label", scores([untaught(start, s) for s in tested], true)
            yield (
                f"{folder.name}, {label}: after",
                scores([of(r.counted, label) for r in results], true) | {"flagged": flagged},
            )


def colonies(counter: Counter, data: Path, validate: bool) -> Figures:
    samples = read_dataset(data / "colonies" / ("train" if validate else "test")).samples
    for sample in (each for each in samples if each.digest not in counter.model.learned_from):
        before, view = of(untaught(counter, sample), "aphid"), counter.view(sample.photo)
        missed = np.setdiff1d(np.arange(len(sample.boxes)), centre_matches(before, sample.boxes)[1])
        counter.prepare(view)
        for draw in range(DRAWS if len(missed) >= 10 else 0):
            marked, others = np.split(np.random.default_rng(draw).permutation(missed), [5])
            clicks = Boxes.of(np.tile(sample.boxes.centres[marked], 2), "aphid")
            lessons = teach(counter, [Marked(sample.photo.name, view, clicks)])
            after = of(counter.with_lessons(lessons).count(view).counted, "aphid")
            regained = np.isin(others, centre_matches(after, sample.boxes)[1]).mean()
            yield "colonies: before", scores([before], [sample.boxes])
            yield "colonies: after", scores([after], [sample.boxes]) | {"other missed found": regained}


def skins(counter: Counter, data: Path, validate: bool) -> Figures:
    pixels, aphids, cast = first_frame(data)
    left, points = counter.view(np.ascontiguousarray(pixels[:, :HALF])), np.vstack([aphids, cast])
    true = Boxes.of(np.tile(points, 2), ["aphid"] * len(aphids) + ["skin"] * len(cast))
    view, true = (left, true[points[:, 0] < HALF]) if validate else (counter.view(pixels), true[points[:, 0] >= HALF])

    def right(by: Counter) -> dict[str, float]:
        """A point is right if a box of its label holds it, and each box serves one."""
        counted = by.count(view).counted
        counted = counted[validate | (counted.corners[:, 2] > HALF)]
        hits = {label: len(centre_matches(of(true, label), of(counted, label))[0]) for label in ("aphid", "skin")}
        shares = {f"{label}s right": count / len(of(true, label)) for label, count in hits.items()}
        return {"recall": sum(hits.values()) / len(true), "marked share": sum(hits.values()) / len(counted)} | shares

    yield "video: before", right(counter)
    for draw in range(DRAWS):
        clicks = np.random.default_rng(draw).permutation(cast[cast[:, 0] < HALF])[: 3 if validate else 5]
        lessons = teach(counter, [Marked("left half", left, Boxes.of(np.tile(clicks, 2), "skin"))])
        yield "video: after", right(counter.with_lessons(lessons))


def seconds(data: Path) -> Figures:
    """The whole command, on 20 examples in boards that are resized to 12 MP."""
    boards = [each for each in read_dataset(data / "traps/train").samples if len(each.boxes) >= 10]
    for photos in (2, 5, 20):
        with tempfile.TemporaryDirectory() as folder:
            samples = []
            for sample in boards[:photos]:
                zoom, photo = np.sqrt(12e6 / sample.width / sample.height), Path(folder, sample.photo.name)
                photo.write_bytes(
                    encode_jpeg(pixels := cv2.resize(read_photo(sample.photo).pixels, None, fx=zoom, fy=zoom))
                )
                samples.append(
                    Sample(photo, *pixels.shape[1::-1], Boxes.of(sample.boxes.corners[: 20 // photos] * zoom, "fly"))
                )
            write_dataset(samples, ["fly"], Path(folder, "marks"), "coco")
            began = time.perf_counter()
            subprocess.run(
                [*GREENFLY, "teach", f"{folder}/marks", "--out", f"{folder}/m.greenfly"], check=True, stdout=sys.stderr
            )
            yield f"teach, 20 examples in {photos} photos", {"seconds": time.perf_counter() - began}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help="cards, whiteflies, colonies, skins or seconds; by default all")
    parser.add_argument("--start", type=Path, required=True)
    parser.add_argument("--validate", action="store_true")
    given = parser.parse_intermixed_args()
    start, bundled, data = greenfly.load(given.start), greenfly.load(), given.data
    parts = {
        "cards": boards(
            start, data / "greenhouse-cards", {"whitefly": 5, "macrolophus": 5, "background": 5}, given.validate
        ),
        "whiteflies": boards(start, data / "card-whiteflies", {"whitefly": 10}, given.validate),
        "colonies": colonies(bundled, data, given.validate),
        "skins": skins(bundled, data, given.validate),
        "seconds": seconds(data),
    }
    for part in given.parts or parts:
        rows: dict[str, list[dict[str, float]]] = {}
        for name, figures in parts[part]:
            rows.setdefault(name, []).append(figures)
        show_table({name: {key: np.mean([draw[key] for draw in own]) for key in own[0]} for name, own in rows.items()})


if __name__ == "__main__":
    main()
