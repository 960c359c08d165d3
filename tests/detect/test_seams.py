"""A stand-in network reports each white patch of its tile, as far as the tile shows it."""

import math
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenfly.core.boxes import Boxes
from greenfly.core.model import RunPlan
from greenfly.core.sample import Dataset, Sample
from greenfly.detect.multiscale import detect
from greenfly.detect.nms import above_thresholds, suppress, with_votes
from greenfly.detect.seams import join_at_seams
from greenfly.detect.tiles import Network, Span, Tile, spans
from greenfly.evaluate.calibrate import calibrate
from greenfly.images.pyramid import Pyramid

PLAN = RunPlan((8,), 128, 16, 16, 1.0, 1, 0, 128, "nms", 0.6, joins_seams=True)


def network(tile):
    rows, columns = tile.shape[0] // 8, tile.shape[1] // 8
    scores, details = np.zeros((1, 1, rows, columns)), np.zeros((1, rows, columns, 5))
    for x, y, width, height, _ in cv2.connectedComponentsWithStats(tile[..., 0])[2][1:]:
        row, column = (y + height // 2) // 8, (x + width // 2) // 8
        scores[0, 0, row, column] = tile[y : y + height, x : x + width].max() / 255
        details[0, row, column, :4] = np.subtract((x, y, x + width, y + height), (8 * column + 4, 8 * row + 4) * 2)
    return [scores, details]


def found_in(*boxes, floor=0.3):
    pixels = np.zeros((500, 600, 3), np.uint8)
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = 230
    return sorted(detect(Pyramid(pixels), Network(network, PLAN.strides, ["cluster"]), PLAN, floor).corners.tolist())


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.integers(0, 280), st.integers(0, 180), st.integers(10, 320), st.integers(10, 320))
def test_a_cluster_of_any_size_and_place_is_one(left, top, width, height):
    box = [left, top, left + width, top + height]
    (found,) = found_in(box)
    assert found == pytest.approx(box, abs=1)


def test_neighbours_at_a_seam_stay_apart():
    boxes = [[20, 20, 400, 100], [20, 110, 400, 150], [410, 20, 590, 150]]
    assert found_in(*boxes) == found_in(*boxes, floor=0.02) == boxes


def test_score_voting_by_hand():
    found = Boxes.of([[0, 0, 10, 10], [0, 0, 10, 8], [50, 50, 60, 60]], "cluster", [0.8, 0.5, 0.9])
    weight = 0.5 * math.exp(-(0.2**2) / 0.025)
    bottom = (0.8 * 10 + weight * 8) / (0.8 + weight)
    assert with_votes(found[:1], found, "score vote").corners[0] == pytest.approx([0, 0, 10, bottom])


def test_a_chain_of_weak_guesses_does_not_stretch_a_sure_find():
    row = [Tile(span, Span(0, 128, 0, 128)) for span in spans(600, PLAN)]
    scores = [0.9, 0.7, 0.5, 0.4, 0.3, 0.2]
    finds = [Boxes.of([[t.x.start, 40, t.x.stop, 60]], "cluster", score) for t, score in zip(row, scores, strict=True)]
    assert join_at_seams(row, finds).corners[0].tolist() == [0, 40, row[1].x.stop, 60]


def test_a_part_of_a_cluster_counts_only_where_the_whole_does_not():
    found = suppress(Boxes.of([[0, 0, 30, 30], [50, 50, 80, 80], [0, 0, 90, 90]], "cluster", [0.9, 0.8, 0.5]), 0.45)
    assert above_thresholds(found, {"cluster": 0.5}).corners.tolist() == [[0, 0, 90, 90]]
    assert len(above_thresholds(found, {"cluster": 0.6})) == 2
    truth = Dataset(Path(), ("cluster",), (Sample(Path("a.jpg"), 99, 99, found[2:]),))
    assert calibrate(["cluster"], [(truth, [found])]).thresholds["cluster"] < 0.5
