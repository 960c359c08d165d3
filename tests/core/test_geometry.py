import numpy as np
import pytest
from pycocotools import mask

from greenfly.core.boxes import Boxes
from greenfly.core.geometry import iou, overlapping_pairs


def random_corners(rng, count, whole=False):
    """From specks to giants, on both sides of the origin."""
    corner, size = (
        rng.uniform(-200, 600, (count, 2)),
        np.exp(rng.uniform(0, 6, (count, 1))) * rng.uniform(0.5, 1, (count, 2)),
    )
    corners = np.hstack([corner, corner + size])
    return (corners / 16).round() * 16 if whole else corners


def coco_iou(first, second):
    as_xywh = [np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]) for corners in (first, second)]
    return np.nan_to_num(mask.iou(*as_xywh, [0] * len(second)))


def test_iou_equals_pycocotools():
    rng = np.random.default_rng(0)
    first, second = random_corners(rng, 80), random_corners(rng, 90)
    np.testing.assert_allclose(iou(first[:, None], second[None]), coco_iou(first, second), atol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_overlapping_pairs_are_those_of_the_full_table(seed):
    rng = np.random.default_rng(seed)
    first, second = (random_corners(rng, rng.integers(100, 700), whole=seed % 2) for _ in range(2))
    np.testing.assert_array_equal(overlapping_pairs(first, second), np.nonzero(coco_iou(first, second)))


def test_no_boxes_keep_their_shape():
    none = Boxes.join([Boxes.of(), Boxes.of([0, 0, 1, 1], "aphid")[np.array([False])]])
    assert none.corners.shape == (0, 4)
    assert none.counts(["aphid"]) == {"aphid": 0}
    assert [len(side) for side in overlapping_pairs(none.corners, np.ones((3, 4)))] == [0, 0]


def test_indexing_takes_all_fields_along():
    picked = Boxes.of([[0, 0, 2, 4], [1, 1, 9, 3]], ["aphid", "mummy"], [0.2, 0.9])[[1]]
    assert (picked.labels.tolist(), picked.scores.tolist(), picked.lengths.tolist()) == (["mummy"], [0.9], [8])


def test_fields_of_unequal_length_are_refused():
    with pytest.raises(ValueError, match="Shapes"):
        Boxes.of([[0, 0, 1, 1]], ["aphid", "aphid"])
