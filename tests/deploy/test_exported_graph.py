"""The exported graph, in ONNX Runtime."""

import ast
import json
import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

import greenfly
from greenfly.core.model import read_model
from greenfly.deploy.counting_graph import counting_graph
from greenfly.detect.multiscale import detect
from greenfly.detect.nms import above_thresholds
from greenfly.detect.tiles import Network
from greenfly.detect.view import PhotoView
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo
from greenfly.images.sample import SAMPLE_PATH

(EXAMPLE,) = re.findall(
    r"```python\n(import json.*?)```", (Path(__file__).parents[2] / "docs/scale.md").read_text(), re.DOTALL
)
LEAF = read_photo(SAMPLE_PATH).pixels[:, 130:1150]


def session_of(graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options)


@pytest.mark.parametrize(("options", "share"), [((), 0.02), (("--float",), 0.05)])
def test_the_example_in_the_docs_counts_as_fast_does(cli, capsys, options, share):
    assert len(EXAMPLE.splitlines()) <= 10
    assert cli("export", "--out", "aphids.onnx", *options).status == 0
    onnx.checker.check_model("aphids.onnx")
    Path("leaf.jpg").write_bytes(encode_jpeg(LEAF, 95))
    exec(EXAMPLE, names := {})
    ours = greenfly.load(fast=True).count("leaf.jpg")
    assert ours.aphids > 30
    assert ast.literal_eval(capsys.readouterr().out) == pytest.approx(ours.counts, rel=share)
    assert np.median(np.abs(names["boxes"][:, None] - ours.counted.corners).max(axis=2).min(axis=1)) < 1


def test_the_raw_export_is_the_bare_network_and_nothing_is_overwritten(cli):
    assert cli("export", "--out", "a.onnx", "--raw").status == 0
    assert Path("a.onnx").read_bytes() == read_model().graph
    assert json.loads(Path("a.onnx.json").read_text())["thresholds"] == greenfly.load(fast=True).thresholds
    assert all("never overwritten" in cli("export", "--out", taken).stderr for taken in ("a.onnx", "."))


@pytest.mark.parametrize(
    ("labels", "changes"),
    [
        (("aphid", "insect"), {}),
        (("cluster", "insect"), {"levels": 3, "scale": 0.5, "merge": "nms", "max_overlap": 0.9}),
        (("aphid", "insect"), {"levels": 2, "scale": 0.75, "any_camera": False}),
        (("aphid", "insect"), {"levels": 2, "scale": 1.5, "any_camera": False, "merge": "score vote"}),
        (("aphid", "insect"), {"levels": 1, "joins_seams": True, "merge": "nms", "exact_tile": True, "tile": 640}),
    ],
)
def test_on_the_same_runtime_the_graph_gives_the_very_boxes_that_counting_does(labels, changes):
    model, thresholds = read_model(), dict(zip(labels, (0.5, 0.6), strict=True))
    card, plan = replace(model.card, labels=labels), replace(model.plan, **changes)
    model = replace(model, card=card, plan=plan, thresholds=thresholds, range_widths=None, modes={})
    whole, bare = session_of(counting_graph(model, model.graph)), session_of(model.graph)
    network = Network(lambda tile: bare.run(None, {"pixels": tile[None]}), plan.strides, labels)
    part, counted = LEAF[300:633, 300:711], 0
    pictures = [part, part[:1, :1], np.zeros_like(part)]
    if not changes:  # A dim photo, and one that was enlarged so that its first level is skipped.
        pictures += [part // 3, cv2.resize(part[100:280, 100:280], None, fx=4, fy=4)]
    for picture in map(np.ascontiguousarray, pictures):
        view = PhotoView(read_photo(picture), plan)
        ours = above_thresholds(detect(view.lit, network, plan, 0.5, view.first_scale), thresholds)
        boxes, scores, numbers = whole.run(None, {"pixels": picture})
        assert len(boxes) == len(ours)
        # OpenCV rounds otherwise where it resizes by anything but a half.
        order = np.abs(boxes[:, None] - ours.corners).max(axis=2).argmin(axis=1) if len(ours) else []
        assert boxes == pytest.approx(ours.corners[order], abs=0.01 if plan.scale in (0.5, 1) else 3)
        assert scores == pytest.approx(ours.scores[order], abs=1e-5 if plan.scale in (0.5, 1) else 0.1)
        assert [labels[number] for number in numbers] == ours.labels[order].tolist()
        counted += len(ours)
    assert counted > 5
    assert changes or view.first_scale < 1


def test_a_real_photo_that_has_barely_enough_detail_keeps_its_first_level(shared):
    model, pixels = read_model(), read_photo(shared / "data/colonies/train/a010.jpg").pixels
    boxes, *_ = session_of(counting_graph(model, model.graph)).run(None, {"pixels": pixels})
    assert len(boxes) == pytest.approx(len(greenfly.load(fast=True).count(pixels).counted), abs=3)
