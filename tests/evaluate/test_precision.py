"""AP against pycocotools, and against cases worked by hand."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.evaluate.evaluation import JudgedPhoto, score_photos
from greenfly.evaluate.precision import SIZES, Overlaps, average_precision, resampled_ap
from greenfly.images.read import read_photo

LABELS = ["aphid", "mummy", "thrips"]


def as_coco(photos):
    annotations = [
        {"image_id": index, "category_id": LABELS.index(label), "bbox": [x1, y1, x2 - x1, y2 - y1], "score": score}
        for index, boxes in enumerate(photos)
        for (x1, y1, x2, y2), label, score in zip(boxes.corners.tolist(), boxes.labels, boxes.scores, strict=True)
    ]
    for number, each in enumerate(annotations, 1):
        each |= {"id": number, "area": each["bbox"][2] * each["bbox"][3], "iscrowd": 0}
    coco = COCO()
    coco.dataset = {
        "images": [{"id": index} for index in range(len(photos))],
        "categories": [{"id": index} for index in range(len(LABELS))],
        "annotations": annotations,
    }
    coco.createIndex()
    return coco


def scores_of(found, truth):
    return score_photos([JudgedPhoto(true, finds, finds) for finds, true in zip(found, truth, strict=True)])[0]


def assert_equal_to_pycocotools(found, truth):
    oracle = COCOeval(as_coco(truth), as_coco(found), "bbox")
    oracle.params.maxDets = [10**6]
    oracle.params.areaRng = [[0, 1e10], *([low**2, min(high**2, 1e10)] for low, high in SIZES.values())]
    oracle.evaluate()
    oracle.accumulate()

    def expected(ious, size):
        precision = oracle.eval["precision"][ious, :, :, size]
        return pytest.approx(precision[precision > -1].mean(), abs=1e-6) if (precision > -1).any() else None

    scores = scores_of(found, truth)
    assert average_precision(found, truth) == scores.ap50.value == expected(0, 0)
    assert scores.ap50_95 == expected(slice(None), 0)
    for index, name in enumerate(SIZES, 1):
        assert scores.ap50_by_size[name] == expected(0, index)
        assert scores.ap50_95_by_size[name] == expected(slice(None), index)


def crowded_case(seed):
    """Boxes on a coarse grid with coarse scores, so that overlaps and scores tie and areas fall on the size limits."""
    rng = np.random.default_rng(seed)
    step = rng.choice([2, 4, 12])

    def boxes(count, labels):
        low = rng.integers(0, 5, (count, 2))
        corners = np.hstack([low, low + rng.integers(6, 11, (count, 2))]) * step
        return Boxes.of(corners, rng.choice(labels, count), rng.integers(1, 8, count) / 8)

    truth = [boxes(count, LABELS[:2]) for count in (12, 0, *rng.integers(0, 20, 3))]
    return [boxes(count, LABELS) for count in rng.permutation([0, 3, 10, 25, 40])], truth


@pytest.mark.parametrize("seed", range(12))
def test_crowds_and_ties_score_as_in_pycocotools(seed):
    assert_equal_to_pycocotools(*crowded_case(seed))


def test_real_finds_score_as_in_pycocotools(shared):
    folder = shared / "data" / "sorghum" / "train"
    coco = json.loads((folder / "annotations.json").read_text())
    counter, found, truth = greenfly.load(), [], []
    for image in coco["images"][:3]:
        finds = counter.find(read_photo(folder / image["file_name"]).pixels, 0.02)
        found.append(finds[finds.labels == "aphid"][:150])  # pycocotools loops in Python
        boxes = [each["bbox"] for each in coco["annotations"] if each["image_id"] == image["id"]]
        truth.append(Boxes.of([(x, y, x + width, y + height) for x, y, width, height in boxes], "aphid"))
    assert average_precision(found, truth) > 0.1
    assert_equal_to_pycocotools(found, truth)


def row(places, scores=1.0):
    return Boxes.of([(x, 0, x + 10, 10) for x in places], "aphid", scores)


def test_500_perfect_finds_in_one_photo_score_1():
    boxes = row(range(0, 10_000, 20))
    scores = scores_of([boxes], [boxes])
    assert [scores.ap50.value, scores.ap50_95, scores.ap50_voc_11_point, scores.ap50_voc_area] == pytest.approx([1] * 4)


def test_hit_miss_hit_under_each_definition():
    scores = scores_of([row([0, 50, 20], [0.9, 0.8, 0.7])], [row([0, 20])])
    figures = [scores.ap50_voc_area, scores.ap50_voc_11_point, scores.ap50.value]
    assert figures == pytest.approx([0.8333, 0.8485, 0.8350], abs=1e-4)


def test_a_find_whose_best_object_is_taken_is_false_for_voc_alone():
    scores = scores_of([row([0, 1], [0.9, 0.8])], [row([0, 3])])
    assert (scores.ap50.value, scores.ap50_voc_area) == (1, 0.5)


def test_best_f1_never_cuts_between_equal_scores():
    best = scores_of([row([0, 20, 100, 120, 140], [0.9, 0.5, 0.5, 0.5, 0.5])], [row([0, 20])]).at_best_f1
    assert (best.hits, best.false_alarms, best.lowest_score) == (1, 0, 0.9)


def test_nothing_found_or_nothing_to_find_scores_0():
    assert average_precision([row([])], [row([0])]) == average_precision([row([0])], [row([])]) == 0


def test_a_bootstrap_draw_scores_as_its_photos_repeated(monkeypatch):
    rng = np.random.default_rng(1)
    truth = [row(range(0, 200, 20))] * 3
    found = [row(rng.permutation(20)[:12] * 20, rng.random(12)) for _ in truth]
    monkeypatch.setattr("greenfly.evaluate.precision.resamples", lambda _: [np.array([2.0, 0, 1])])
    overlaps = Overlaps.of(found, truth)
    expected = average_precision([found[0], found[0], found[2]], truth)
    assert list(resampled_ap(overlaps, overlaps.match() >= 0, 3)) == pytest.approx([expected])
