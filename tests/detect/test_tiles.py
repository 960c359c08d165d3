import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greenfly.core.model import RunPlan
from greenfly.detect.multiscale import detect
from greenfly.detect.tiles import Network, spans
from greenfly.images.pyramid import Pyramid

PLAN = RunPlan(
    (2,), tile=128, margin=16, align=16, scale=1, levels=1, min_length=24, max_length=76, merge="vote", max_overlap=0.45
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(1, 30_000), st.sampled_from([128, 256, 640, 1024]), st.integers(0, 40), st.sampled_from([16, 32]))
def test_spans_share_out_every_pixel_once_with_context(length, tile, margin, align):
    parts = spans(
        length, replace(PLAN, tile=max(tile, 2 * margin + 2 * align + 48) // 64 * 64 + 64, margin=margin, align=align)
    )
    assert (parts[0].own_start, parts[-1].own_stop) == (0, length)
    assert parts[0].start == 0
    assert parts[-1].stop >= length
    assert all(part.start % align == 0 and part.stop % align == 0 for part in parts)
    for before, after in itertools.pairwise(parts):
        assert before.own_start < before.own_stop == after.own_start
        assert before.stop - before.own_stop >= margin
        assert after.own_start - after.start >= margin


def spot_finder(tile):
    """A stand-in network whose answer is known: a peak on each white spot, with a box of 8 px around its middle."""
    white, (y, x) = tile[..., 0] / np.float32(255), np.indices(tile.shape[:2], np.float32)
    heat, *moments = (
        cv2.GaussianBlur(white * weight, (0, 0), 1.5, borderType=cv2.BORDER_CONSTANT)[::2, ::2] for weight in (1, x, y)
    )
    across, down = (moment / (heat + 1e-9) - own[::2, ::2] - 0.5 for moment, own in zip(moments, (x, y), strict=True))
    return [heat[None, None], np.dstack([across - 4, down - 4, across + 4, down + 4, heat])[None]]


def spots_found(centres, side=224):
    picture = np.zeros((side, side, 3), np.uint8)
    for x, y in centres:
        picture[y - 2 : y + 3, x - 2 : x + 3] = 255
    return detect(Pyramid(picture), Network(spot_finder, PLAN.strides, ["aphid"]), PLAN, 0.5)


def test_an_insect_on_the_corner_of_four_tiles_counts_once():
    seam = spans(224, PLAN)[0].own_stop
    for x, y in itertools.product(range(seam - 4, seam + 5), repeat=2):
        found = spots_found([(x, y)])
        assert len(found) == 1
        np.testing.assert_allclose(found.centres[0], (x + 0.5, y + 0.5), atol=1.5)


def test_a_touching_pair_slid_across_a_seam_stays_two():
    seam = spans(224, PLAN)[0].own_stop
    assert {len(spots_found([(x, 50), (x + 8, 50)])) for x in range(seam - 20, seam + 12)} == {2}


@pytest.mark.parametrize("count", [400, 1000, 5000])
def test_there_is_no_cap(count):
    centres = list(itertools.product(range(6, 900, 12), repeat=2))[:count]
    assert len(spots_found(centres, side=900)) == count
