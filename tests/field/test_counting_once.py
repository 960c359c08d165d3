"""Rendered rigs, with the true boxes standing in for the network's."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import pytest

import greenfly
from greenfly.core.boxes import Boxes
from greenfly.field.tracking import Sweep
from greenfly.field.video import Frame
from greenfly.images.read import read_photo
from greenfly.images.sample import render_leaf

WIDTH, HEIGHT = 320, 240


class Layer(NamedTuple):
    pixels: np.ndarray
    boxes: Boxes


def leaf(seed, width=240, height=170, aphids=10):
    return Layer(*render_leaf(width=width, height=height, aphids=aphids, length=(14, 18), seed=seed))


def metal(width=WIDTH, height=HEIGHT):
    grain = np.random.default_rng(0).integers(60, 200, (height // 4, width // 4, 1), np.uint8)
    return Layer(grain.repeat(4, 0).repeat(4, 1).repeat(3, 2), Boxes.of())


class Rig:
    """Films layers, and is the counter too."""

    def __init__(self):
        real = greenfly.load(fast=True)
        self.thresholds, self.recounted, self._blank = real.thresholds, real.recounted, real.count(metal().pixels)

    def for_video(self, hurried):
        return self

    def count(self, photo, floor):
        return self._result

    def film(self, frames, every=5, blurred=(), misses=0.03, verdict="blurred"):
        """Each frame is a list of a layer, its left and its top, from back to front."""
        sweep, rng = Sweep(self, every), np.random.default_rng(0)
        self.totals, self.ids, self.shown = [], [], set()
        for number, layers in enumerate(list(frames)):
            picture, names, corners = np.zeros((HEIGHT, WIDTH, 3), np.uint8), [], np.zeros((0, 4))
            for layer, *place in layers:
                shift = np.column_stack([np.eye(2), place])
                cv2.warpAffine(layer.pixels, shift, (WIDTH, HEIGHT), picture, borderMode=cv2.BORDER_TRANSPARENT)
                behind = Boxes.of(corners).centres - place
                corners[((behind > 0) & (behind < layer.pixels.shape[1::-1])).all(axis=1)] = -9
                corners = np.vstack([corners, layer.boxes.corners + np.tile(place, 2)])
                names += [(id(layer), at) for at in range(len(layer.boxes))]
            whole = np.flatnonzero(((corners >= 0) & (corners <= (WIDTH, HEIGHT) * 2)).all(axis=1))
            self.shown |= {names[at] for at in whole}
            whole = whole[rng.random(len(whole)) >= misses]
            found = Boxes.of(corners[whole] + rng.normal(0, 0.7, (len(whole), 4)), "aphid", 0.98)
            quality = verdict if number in blurred else "ok"
            self._result = replace(self._blank, detections=found, counted=found, quality=quality)
            picture = cv2.blur(picture, (7, 1)) if number in blurred else picture
            picture = (picture + rng.normal(0, 2, (HEIGHT, WIDTH, 1))).clip(0, 255).astype(np.uint8)
            result, looked = sweep.count(Frame.of(read_photo(picture), number, 0, 0))
            assert len(sweep.ids) == len(result.counted)
            self.totals.append(sweep.total["aphid"])
            self.ids += [(names[at], own) for at, own in zip(whole, sweep.ids, strict=True)] if looked else []
        return sweep

    @property
    def error(self):
        return abs(self.totals[-1] / len(self.shown) - 1)


@pytest.fixture(scope="module")
def rig():
    return Rig()


@pytest.fixture(scope="module")
def row():
    return leaf(1, 900, HEIGHT, 60)


def there_and_back(far, frames=70):
    return -far * (1 - np.cos(np.linspace(0, 2 * np.pi, frames))) / 2


@pytest.mark.parametrize(("size", "place"), [((WIDTH, 60), (0, 180)), ((80, HEIGHT), (120, 0)), ((WIDTH, 120), (0, 0))])
def test_a_part_fixed_in_view_does_not_hold_the_ground_still(rig, row, size, place):
    boom = metal(*size)._replace(boxes=Boxes.of([[30, 20, 46, 36]]))  # A bolt that passes for an aphid.
    sweep = rig.film([(row, left, 0), (boom, *place)] for left in there_and_back(450))
    assert (rig.error <= 0.1, sweep.breaks) == (True, 0)
    assert sweep.unseen < 0.1


@pytest.mark.parametrize(("shown", "bare"), [(15, 25), (12, 0), (2, 0)])
def test_leaves_shown_in_turn_add_up_and_the_total_never_falls(rig, shown, bare):
    bench, leaves = (metal(), 0, 0), [leaf(seed) for seed in range(4)]
    rig.film((frame for each in leaves for frame in [[bench, (each, 40, 35)]] * shown + [[bench]] * bare), misses=0)
    assert rig.error <= 0.1
    assert rig.totals == sorted(rig.totals)


def test_a_leaf_slid_through_the_picture_stays_counted(rig):
    bench, leaves = (metal(), 0, 0), [leaf(seed) for seed in range(3)]
    rig.film([bench, (each, left, 35)] for each in leaves for left in range(-250, 400, 16))
    assert rig.error <= 0.1


def test_insects_keep_their_ids_behind_a_hand(rig):
    bench, own, hand = (metal(), 0, 0), (leaf(0), 40, 35), (leaf(9, aphids=0), 30, 30)
    rig.film([[bench, own]] * 6 + [[bench, own, hand]] * 30 + [[bench, own]] * 6, misses=0)
    assert (rig.totals[-1], len(set(rig.ids))) == (10, 10)


def test_another_leaf_in_each_frame_is_counted_and_said_to_be_unfollowed(rig):
    sweep = rig.film([(leaf(seed, WIDTH, HEIGHT), 0, 0)] for seed in range(8))
    assert rig.error <= 0.1
    assert sweep.unsteady > rig.totals[-1] / 2


@pytest.mark.parametrize(
    ("blurred", "verdict"), [(range(15, 80), "blurred"), (range(45), "blurred"), (range(40, 90), "ok")]
)
def test_ground_that_was_only_seen_blurred_is_owned_up_to(rig, row, blurred, verdict):
    sweep = rig.film(([(row, -6.4 * number, 0)] for number in range(90)), blurred=blurred, verdict=verdict)
    sharp = np.zeros(890, bool)
    for number in set(range(90)) - set(blurred):
        sharp[round(6.4 * number) :][:WIDTH] = True
    assert sweep.unseen == pytest.approx(1 - sharp.mean(), abs=0.06)


@pytest.mark.parametrize("nearer", [1.15, 1.5, 2])
def test_leaves_at_two_depths(rig, row, nearer):
    front = leaf(2, 1300, 110, 40)
    rig.film([(row, left, 0), (front, nearer * left, 130)] for left in there_and_back(400, 90))
    assert rig.error <= 0.1


@pytest.mark.parametrize(("pixels", "speed"), [(8, 0), (30, 0), (15, 5)])
def test_leaves_that_sway(rig, row, pixels, speed):
    front, sways = leaf(2, 900, 110, 30), pixels * np.sin(np.arange(75) * 2 * np.pi / 25)
    sweep = rig.film(
        [(row, -speed * at, 0), (front, by - 40 - speed * at, 130 + by / 3)] for at, by in enumerate(sways)
    )
    assert rig.error <= (0.1 if pixels < 30 else 0.15)
    assert (sweep.unsteady > 0.1 * rig.totals[-1]) == (pixels > 8)  # Half a body length is no more than a walk.


def test_aphids_that_hop_about_one_leaf_are_not_counted_again(rig):
    bare, one = leaf(0, WIDTH, HEIGHT, 0), leaf(3, 60, 60, 1)
    left, top, right, bottom = one.boxes.corners[0].astype(int)
    aphid = Layer(one.pixels[top:bottom, left:right], Boxes.of([[0, 0, right - left, bottom - top]]))
    rig.film([(bare, 0, 0), (aphid, 40 + 50 * (at // 20), 100)] for at in range(80))
    assert rig.totals[-1] == 1


def test_the_printed_total_says_what_it_could_not_see_or_follow(cli, write_video, row):
    views = [row.pixels[:, left : left + WIDTH] for left in range(0, 560, 20)]
    write_video("dusk.mp4", views[:10] + [view // 30 for view in views[10:]])
    write_video("lapse.mp4", [leaf(seed, WIDTH, HEIGHT).pixels for seed in range(3)])
    run = cli("watch", "dusk.mp4", "lapse.mp4", "--fast")
    assert "% of the ground in dusk.mp4 was not seen clearly" in run.stdout.splitlines()[-1]
    assert ["followed steadily" in line for line in run.stderr.splitlines()[-2:]] == [False, True]
