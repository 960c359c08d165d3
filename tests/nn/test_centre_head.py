import math

import pytest
import torch
from torchvision.ops import generalized_box_iou_loss

from greenfly.nn.architectures import build_detector
from greenfly.nn.centre_head import assign_centres
from greenfly.nn.detector import Targets
from greenfly.nn.losses import centre_focal_loss, giou_loss


def targets_of(corners, trust=((1.0,),)):
    corners = torch.tensor(corners, dtype=torch.float32).reshape(-1, 4)
    zeros = torch.zeros(len(corners), dtype=torch.long)
    return Targets(picture=zeros, corners=corners, labels=zeros, faint=zeros.bool(), trust=torch.tensor(trust))


def test_giou_equals_torchvision():
    corners = torch.rand(2, 50, 2, 2, generator=torch.Generator().manual_seed(0)).mul(20).add(1).cumsum(2).flatten(2)
    torch.testing.assert_close(giou_loss(*corners), generalized_box_iou_loss(*corners), atol=1e-4, rtol=0)


def test_the_focal_loss_by_hand():
    # A score of 0.75: on a centre, far from one, and half way up a bell.
    loss = centre_focal_loss(
        torch.full((3,), math.log(3)), torch.tensor([True, False, False]), torch.tensor([1, 0, 0.5])
    )
    assert loss.tolist() == pytest.approx([0.0625 * 0.28768, 0.5625 * 1.38629, 0.0625 * 0.5625 * 1.38629], rel=1e-4)


def test_each_box_gets_the_cell_under_its_centre_if_it_suits_the_grid():
    suits, too_long, outside = [10, 20, 17, 27], [30, 30, 55, 55], [-9, 2, 1, 10]
    given = assign_centres(targets_of([suits, too_long, outside]), torch.Size([1, 32, 40]), 2, (3, 20))
    assert given.is_centre.view(32, 40).nonzero().tolist() == [[11, 6]]
    assert given.nearness.view(32, 40)[21, 21] == 1  # a little too long: not asked for, but not punished
    assert given.weight[given.box == 0].sum() == pytest.approx(1)


def test_thousands_of_boxes_are_all_assigned():
    corners = [[x, y, x + 6, y + 6] for x in range(0, 600, 8) for y in range(0, 600, 8)]
    assert assign_centres(targets_of(corners), torch.Size([1, 300, 300]), 2, (3, 20)).is_centre.sum() == 5625


def test_unmarked_ground_weighs_less_for_a_label_that_nobody_looked_for():
    detector = build_detector("greenfly", 1, pretrained=False)
    raw = detector.raw(torch.randint(0, 255, (1, 64, 64, 3), dtype=torch.uint8))
    sought, unsought = (detector.head.loss(raw, targets_of([], [[trust]]))["centre"].item() for trust in (1.0, 0.3))
    assert unsought == pytest.approx(0.3 * sought, rel=1e-3)
    assert sought > 0


def test_new_labels_keep_the_weights_of_their_namesakes():
    detector = build_detector("greenfly", 2, pretrained=False).eval()
    pixels = torch.randint(0, 255, (1, 32, 32, 3), dtype=torch.uint8)
    before = detector(pixels)[1].view(8, 8, 4, 6)
    detector.head.relabel([1, None, 0])
    torch.testing.assert_close(detector(pixels)[1].view(8, 8, 4, 7)[..., [0, 1, 2, 3, 6, 4]], before)
