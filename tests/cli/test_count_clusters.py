import csv
import json
from dataclasses import replace

import numpy as np
import pytest

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.core.model import read_model
from greenfly.detect.counter import Counter
from greenfly.images.draw import draw_heat_map
from greenfly.images.sample import SAMPLE_PATH


def renamed(label):
    model = read_model()
    thresholds = dict(zip((label, "insect"), model.thresholds.values(), strict=True))
    card = replace(model.card, labels=tuple(thresholds))
    return Counter(replace(model, card=card, thresholds=thresholds, range_widths=None, modes={}))


def test_every_output_has_the_clusters_and_the_level(cli, tmp_path):
    record = json.loads(cli("count", "--sample", "--json", "--out", "out").stdout)
    assert 6 <= sum(cluster["aphids"] for cluster in record["clusters"]) <= record["counts"]["aphid"]
    canvas = np.zeros((record["height"], record["width"]), bool)
    for cluster in record["clusters"]:
        left, top, right, bottom = map(round, cluster["box"])
        canvas[top:bottom, left:right] = True
    assert record["cover"] == pytest.approx(canvas.mean(), rel=0.02)
    (row,) = csv.DictReader((tmp_path / "out/counts.csv").read_text("utf-8-sig").splitlines())
    assert (row["level"], int(row["clusters"])) == (record["level"], len(record["clusters"]))
    assert (tmp_path / "out/heat-maps/sample.jpg").is_file()
    assert cli("count", "--sample").stdout.splitlines()[1].endswith(record["level"])


def test_the_limits_can_be_set(cli):
    assert json.loads(cli("count", "--sample", "--json", "--levels", "1e-5,2e-5,3e-5").stdout)["level"] == "high"
    assert greenfly.load(levels=(0.9, 0.95, 1)).count(SAMPLE_PATH).level == "mild"
    assert cli("count", "--sample", "--levels", "1,2").status == 2


def test_a_photo_too_poor_to_count_has_no_level():
    assert greenfly.load().count(np.zeros((200, 200, 3), np.uint8)).level is None


def test_a_cluster_models_finds_are_its_clusters():
    record = renamed("cluster").count(SAMPLE_PATH).to_record()
    boxes = [found["box"] for found in record["detections"] if found["label"] == "cluster"]
    assert boxes
    assert record["clusters"] == [{"box": box, "aphids": None} for box in boxes]
    assert record["cover"] > 0


def test_a_model_of_another_insect_says_nothing_of_an_infestation():
    record = renamed("thrips").count(SAMPLE_PATH).to_record()
    assert (record["clusters"], record["cover"], record["level"]) == (None, None, None)


def test_the_heat_is_where_the_aphids_are():
    crowd = [[x, y, x + 20, y + 20] for x in range(1500, 1800, 25) for y in range(200, 500, 25)]
    heat = draw_heat_map(np.full((1024, 2048, 3), 100, np.uint8), Boxes.of([*crowd, [300, 700, 320, 720]]), False)
    redness = heat[..., 0].astype(int) - heat[..., 1]
    assert heat.shape == (512, 1024, 3)
    assert redness[175, 825] > 100 > redness[355, 155] > redness[100, 300] == 0
