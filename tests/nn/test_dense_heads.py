import math

import numpy as np
import pytest
import torch
import torchvision
from sklearn.mixture import GaussianMixture

from greenfly.nn.architectures import build_detector
from greenfly.nn.dense.assigners import (
    Grid,
    adaptive_selection,
    loose_candidates,
    low_loss_counts,
    probabilistic_selection,
)
from greenfly.nn.dense.heads import HEADS, centerness, distribution_statistics, star_features
from greenfly.nn.losses import distribution_focal_loss, quality_focal_loss, varifocal_loss

SHAPES = [(16, 16), (8, 8), (4, 4), (2, 2), (1, 1)]
LN2 = math.log(2)


def owners(assignment):
    return {cell: box for cell, box in enumerate(assignment[0].tolist()) if box >= 0}


@pytest.mark.parametrize(
    ("name", "one_label", "eighty"),
    [
        ("atss", 32_113_227, 32_295_322),
        ("paa", 32_113_227, 32_295_322),
        ("gflv2", 32_259_851, 32_441_946),
        ("vfnet", 32_709_459, 32_891_554),
    ],
)
def test_parameter_counts_are_the_originals(name, one_label, eighty):
    with torch.device("meta"):
        small, large = (build_detector(name, labels, False) for labels in (1, 80))
    assert (small.size, large.size) == (one_label, eighty)
    assert sum(weight.numel() for weight in large.parameters() if not weight.requires_grad) == 225_344


def test_the_backbones_statistics_stay_frozen():
    assert not any(layer.training for layer in build_detector("atss-resnet18-64", 1, False).train().backbone.modules())


def test_adaptive_selection_by_hand(targets_of):
    # The box is the anchor at (8, 8). Of nine anchors, one has IoU 1, four 0.778 and four 0.620: mean 0.732, deviation
    # 0.128, so only the first reaches 0.860.
    assert owners(adaptive_selection(Grid.of([(3, 3)]), targets_of([-24, -24, 40, 40]))) == {4: 0}


@pytest.mark.parametrize("seed", range(8))
def test_adaptive_selection_is_the_papers_algorithm(seed, targets_of):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(0, 50, (4, 2))
    boxes = np.hstack([starts, starts + rng.uniform(10, 78, (4, 2))]).tolist()
    levels = [[(x * s, y * s, 4 * s) for y in range(128 // s) for x in range(128 // s)] for s in (8, 16, 32, 64, 128)]
    cells = [cell for level in levels for cell in level]
    claims = []
    for number, (x1, y1, x2, y2) in enumerate(boxes):
        middle = ((x1 + x2) / 2, (y1 + y2) / 2)
        near = [cell for level in levels for cell in sorted(level, key=lambda c: math.dist(c[:2], middle))[:9]]
        shared = [max(min(x + r, x2) - max(x - r, x1), 0) * max(min(y + r, y2) - max(y - r, y1), 0) for x, y, r in near]
        ious = [own / (4 * r * r + (x2 - x1) * (y2 - y1) - own) for own, (_, _, r) in zip(shared, near, strict=True)]
        for iou, (x, y, r) in zip(ious, near, strict=True):
            if iou >= np.mean(ious) + np.std(ious, ddof=1) and x1 < x < x2 and y1 < y < y2:
                claims.append((iou, cells.index((x, y, r)), number))
    expected = {cell: number for _, cell, number in sorted(claims)}
    assert expected
    assert owners(adaptive_selection(Grid.of(SHAPES), targets_of(*boxes))) == expected


def test_a_box_claims_cells_in_its_own_picture_alone(targets_of):
    targets = targets_of([8, 8, 70, 70], [8, 8, 70, 70], batch=3)._replace(picture=torch.tensor([0, 2]))
    assignment = adaptive_selection(Grid.of(SHAPES), targets)
    assert [set(row.tolist()) for row in assignment] == [{-1, 0}, {-1}, {-1, 1}]


def test_paa_candidates_overlap_a_tenth_or_are_a_boxs_best(targets_of):
    grid = Grid.of([(1, 9)])
    # The first anchor itself: one k cells aside has IoU (8 - k) / (8 + k), which is 0.14 at 6 and 0.07 at 7.
    assert owners(loose_candidates(grid, targets_of([-32, -32, 32, 32]))) == dict.fromkeys(range(7), 0)
    assert owners(loose_candidates(grid, targets_of([90, 0, 94, 4]))) == {8: 0}


def test_paa_keeps_the_low_losses_up_to_their_likeliest(targets_of):
    grid, targets = Grid.of([(1, 9)]), targets_of([-32, -32, 32, 32])
    losses = torch.tensor([5.0, 1.1, 4.0, 1.2, 1.0, 6.0, 5.5])  # The low Gaussian lies at 1.1.
    assert owners(probabilistic_selection(grid, targets, loose_candidates(grid, targets), losses)) == {1: 0, 4: 0}


def test_the_mixture_is_scikit_learns():
    rng, rows, expected = np.random.default_rng(0), [], []
    for count in rng.integers(3, 46, 40):
        losses = np.sort(rng.gamma(2, 1, count))[:, None]
        start = {"means_init": losses[[0, -1]], "weights_init": [0.5, 0.5], "precisions_init": np.ones((2, 1, 1))}
        mixture = GaussianMixture(2, init_params="random", random_state=0, **start).fit(losses)
        expected.append(np.where(mixture.predict(losses) == 0, mixture.score_samples(losses), -np.inf).argmax() + 1)
        rows.append(np.append(losses, [np.inf] * (45 - count)))
    assert np.mean(low_loss_counts(np.array(rows)) == expected) >= 0.95  # The rest are ties of two samples.
    assert low_loss_counts(np.array([[2.0, np.inf], [np.inf, np.inf]])).tolist() == [1, 0]


def test_losses_by_hand():
    assert centerness(torch.tensor([[1.0, 2, 4, 2], [3, 3, 3, 3]])).tolist() == [0.5, 1]
    quality = quality_focal_loss(torch.tensor([0.5, 0.5, 0.8]), torch.tensor([0.0, 0.9, 0.8]))
    assert quality.tolist() == pytest.approx([0.25 * LN2, 0.16 * LN2, 0])
    sides = distribution_focal_loss(torch.tensor([[0.5, 0.25, 0.125, 0.125]]).log(), torch.tensor([1.25]))
    assert sides.item() == pytest.approx(0.75 * 2 * LN2 + 0.25 * 3 * LN2)
    varifocal = varifocal_loss(torch.tensor([0.0, math.log(3)]), torch.tensor([0.6, 0.0]))
    assert varifocal.tolist() == pytest.approx([0.6 * LN2, 0.75 * 0.75**2 * 2 * LN2])


def test_sharpness_is_each_sides_top_four_and_their_mean():
    side = torch.tensor([0.1, 0.4, 0.05, 0.2, 0.15, 0.1] + [1e-12] * 11).log()
    flat = torch.zeros(17)
    values = distribution_statistics(torch.cat([side, flat, flat, flat]).view(1, 68, 1, 1)).flatten().tolist()
    assert values == pytest.approx([0.4, 0.2, 0.15, 0.1, 0.2125] + [1 / 17] * 15)


def test_the_star_is_torchvisions_deformable_convolution():
    torch.manual_seed(0)
    features, distances, weight = torch.randn(2, 3, 5, 7), 4 * torch.rand(2, 4, 5, 7), torch.randn(4, 3, 3, 3)
    left, top, right, bottom = distances.unbind(1)
    none = torch.zeros_like(left)
    offsets = [part for y in (1 - top, none, bottom - 1) for x in (1 - left, none, right - 1) for part in (y, x)]
    expected = torchvision.ops.deform_conv2d(features, torch.stack(offsets, 1), weight, padding=1)
    ours = torch.nn.functional.conv2d(
        star_features(features, distances), weight.permute(0, 2, 3, 1).reshape(4, 27, 1, 1)
    )
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=0)


FOCAL = 0.25 * LN2 * (0.25 + 8 * 0.75)  # One positive and eight negatives, all at a half.


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        # The one positive's box is a square of half the true side: IoU and GIoU 0.25. Its centerness is 1.
        ("atss", [0, 0, -5 * LN2, -5 * LN2, 0, 0], {"label": FOCAL, "box": 2 * 0.75, "quality": LN2}),
        # Flat bins give 8 strides each way, twice the true side. The score is 0.25, as is the IoU.
        ("gflv2", [0] * 70, {"label": -8 * math.log(0.75) / 16, "box": 2 * 0.75, "sides": 0.25 * math.log(17)}),
        ("vfnet", [4] * 4 + [2] * 4 + [0], {"label": LN2 * (1 + 8 * 0.75 / 4), "first box": 1.5 * 0.75, "box": 0}),
    ],
)
def test_whole_losses_by_hand(name, values, expected, targets_of):
    cells = torch.tensor(values, dtype=torch.float32).repeat(1, 9, 1)
    terms = HEADS[name](32, 1).losses(cells, Grid.of([(3, 3)]), targets_of([-24, -24, 40, 40]))
    assert {term: value.item() for term, value in terms.items()} == pytest.approx(expected, abs=1e-5)


def test_paa_loss_and_score_by_hand(targets_of):
    head, cells = HEADS["paa"](32, 1), torch.tensor([[[0, 0, -5 * LN2, -5 * LN2, 0, 0]]])
    terms = head.losses(cells, Grid.of([(1, 1)]), targets_of([-32, -32, 32, 32]))
    assert [value.item() for value in terms.values()] == pytest.approx([LN2 / 16, 1.3 * 0.75, 0.5 * LN2], abs=1e-5)
    assert head.scores(torch.tensor([0, 0, 0, 0, math.log(3), 0])).item() == pytest.approx(math.sqrt(0.75 * 0.5))


def test_decoded_boxes_are_relative_to_the_middle_of_the_cell():
    values = torch.tensor([1.0, 0, 0, 5 * LN2, 0, 0]).view(1, 1, 1, 6)
    details = HEADS["atss"](32, 1).decode([values] * 5)[1]
    # The 64 px anchor lies at the cell's corner, 4 px off. It moves right by a tenth, and is twice as tall.
    assert details.flatten()[:4].tolist() == pytest.approx([-32 + 6.4 - 4, -64 - 4, 32 + 6.4 - 4, 64 - 4])


@pytest.mark.parametrize("name", HEADS)
@pytest.mark.parametrize("boxes", [[], [[10, 10, 60, 50]]])
def test_every_weight_gets_a_finite_gradient(name, boxes, targets_of):
    head = HEADS[name](64, 2)
    raw = head([torch.randn(1, 64, *shape) for shape in SHAPES])
    loss = sum(head.loss(raw, targets_of(*boxes, known=2)).values())
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(loss, list(head.parameters())))
