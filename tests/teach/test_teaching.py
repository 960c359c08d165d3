"""Rendered leaves, on which some aphids are bleached to stand for another kind, and blue dots for an unknown pest."""

import json
from functools import cache

import cv2
import numpy as np
import pytest

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.core.model import read_model, write_model
from greenfly.images.draw import encode_jpeg
from greenfly.images.sample import render_leaf
from greenfly.teach.teaching import Marked, teach

COUNTER = cache(greenfly.load)


@cache
def scene(seed):
    pixels, boxes = render_leaf(640, 480, aphids=24, length=(26, 32), seed=seed)
    labels = np.array(["aphid", "aphid", "mummy", "egg"] * 6)
    for (left, top, right, bottom), label in zip(boxes.corners.round().astype(int), labels, strict=True):
        body, centre = pixels[top:bottom, left:right], ((left + right) // 2, (top + bottom) // 2)
        if label == "mummy":
            oval = cv2.ellipse(np.zeros(body.shape[:2]), (np.divide(body.shape[1::-1], 2), body.shape[1::-1], 0), 1, -1)
            body[oval > 0] = body[oval > 0][:, [1, 0, 2]] * (1, 0.6, 0.5)
        elif label == "egg":
            hole = cv2.circle(np.zeros(pixels.shape[:2], np.uint8), centre, 24, 1, -1)
            pixels = cv2.circle(cv2.inpaint(pixels, hole, 3, cv2.INPAINT_TELEA), centre, 6, (70, 90, 230), -1)
    return pixels, Boxes.of(boxes.corners, labels), COUNTER().view(pixels)


def clicks(seed, **wanted):
    """`mummy=4` clicks four mummies, and `background="mummy"` clicks four of them as background."""
    _, truth, view = scene(seed)
    parts = [
        Boxes.of(np.tile(truth[truth.labels == kind].centres[:count], 2), label)
        for label, what in wanted.items()
        for kind, count in [(what, 4) if isinstance(what, str) else (label, what)]
    ]
    return Marked(f"{seed}.jpg", view, Boxes.join(parts))


def taught(*marked, start=None):
    start = start or COUNTER()
    return start.with_lessons(teach(start, marked))


def found_as(counter, seed):
    """For each true kind, the labels that are counted on it."""
    _, truth, view = scene(seed)
    counted = counter.count(view).counted
    distances = np.linalg.norm(counted.centres[:, None] - truth.centres, axis=2)
    kinds = np.where(distances.min(axis=1) < 12, truth.labels[distances.argmin(axis=1)], "leaf")
    return {kind: sorted(counted.labels[kinds == kind].tolist()) for kind in kinds.tolist()}


def test_a_new_kind_is_told_from_aphids_on_another_photo():
    counter = taught(clicks(0, mummy=4))
    assert counter.labels == ("aphid", "insect", "mummy")
    found = found_as(counter, 1)
    assert (found["mummy"], found["aphid"]) == (["mummy"] * 6, ["aphid"] * 12)


def test_what_the_networks_pass_over_is_found():
    assert "egg" not in found_as(COUNTER(), 1)
    found = found_as(taught(clicks(0, egg=4)), 1)
    assert (found["egg"], found["aphid"]) == (["egg"] * 6, ["aphid"] * 12)
    assert "leaf" not in found


def test_background_is_dropped_and_adds_no_label():
    assert len(found_as(COUNTER(), 1)["mummy"]) >= 4
    counter = taught(clicks(0, Background="mummy"))
    assert counter.labels == COUNTER().labels
    assert found_as(counter, 1) == {"aphid": ["aphid"] * 12}


def test_later_lessons_keep_the_earlier_and_a_new_mark_overrules_an_old():
    first = taught(clicks(0, mummy=4))
    second = taught(clicks(2, egg=4), start=first)
    assert second.count(scene(1)[2]).counts == {"aphid": 12, "insect": 0, "mummy": 6, "egg": 6}
    third = taught(clicks(0, dead="mummy"), start=second)
    assert third.count(scene(1)[2]).counts == {"aphid": 12, "insect": 0, "egg": 6, "dead": 6}


def test_a_taught_model_is_an_ordinary_file_in_every_mode(tmp_path):
    counter = taught(clicks(0, mummy=4))
    write_model(counter.model, tmp_path / "m.greenfly")
    fast = greenfly.load(tmp_path / "m.greenfly", fast=True)
    assert fast.count(scene(1)[0]).to_record() == counter.count(scene(1)[0]).to_record()
    assert fast.for_video().count(scene(1)[0]).counts["mummy"] == 6
    assert fast.count(np.full((64, 64, 3), 90, np.uint8)).counts["mummy"] == 0


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ({"aphid": 1}, "One example of aphid"),
        ({"aphid": 3, "mummy": 1}, "One example of mummy"),
        ({"mummy": 4, "aphid": "mummy"}, "0.jpg: the same thing, at .* both mummy and aphid"),
        ({"all": "mummy"}, "cannot be called 'all'"),
    ],
)
def test_marks_that_cannot_teach_are_refused(marks, message):
    with pytest.raises(greenfly.GreenflyError, match=message):
        taught(clicks(0, **marks))


def test_copies_of_a_photo_that_are_marked_differently_are_refused():
    with pytest.raises(greenfly.GreenflyError, match="mummy looks just like the dead"):
        taught(clicks(0, mummy=4), clicks(0, dead="mummy"))


def test_a_mark_outside_its_photo_is_refused():
    with pytest.raises(greenfly.GreenflyError, match="700, 9 lies outside"):
        taught(Marked("a.jpg", scene(0)[2], Boxes.of([[9, 9, 9, 9], [700, 9, 700, 9]], "aphid")))


def test_the_command_teaches_from_a_label_file_and_overwrites_nothing(cli, tmp_path):
    (tmp_path / "marks").mkdir()
    (tmp_path / "marks/a.jpg").write_bytes(encode_jpeg(scene(0)[0]))
    (tmp_path / "b.jpg").write_bytes(encode_jpeg(scene(1)[0]))
    truth = scene(0)[1]
    boxes = [[x, y, r - x, b - y] for x, y, r, b in truth[truth.labels == "mummy"].corners[:4].tolist()]
    labels = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 640, "height": 480}],
        "categories": [{"id": 1, "name": "mummy"}, {"id": 2, "name": "thrips"}],
        "annotations": [{"id": n, "image_id": 1, "category_id": 1, "bbox": box} for n, box in enumerate(boxes)],
    }
    (tmp_path / "marks/labels.json").write_text(json.dumps(labels))
    run = cli("teach", "marks", "--out", "m.greenfly")
    assert (run.status, run.stdout) == (0, "mummy: 4 taught, 4 told right when left out\n")
    assert "thrips has no example" in run.stderr
    counts = json.loads(cli("count", "b.jpg", "--model", "m.greenfly", "--json").stdout)["counts"]
    assert counts == {"aphid": 12, "insect": 0, "mummy": 6}
    before = read_model(tmp_path / "m.greenfly").id
    assert "never overwritten" in cli("teach", "marks", "--out", "m.greenfly").stderr
    assert read_model(tmp_path / "m.greenfly").id == before
    assert "lessons are no part" in cli("export", "m.greenfly", "--out", "m.onnx").stderr
