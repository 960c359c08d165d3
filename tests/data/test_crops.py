"""Boxes must follow their pixels through every turn, zoom and paste."""

import cv2
import numpy as np
import pytest
from paste import cut_out, paste

from greenfly.core.boxes import Boxes
from greenfly.core.model import read_model
from greenfly.core.sample import Sample
from greenfly.data.crops import CropSampler, PlainSampler, Source
from greenfly.data.pool import PhotoPool, pyramid_bytes
from greenfly.data.warp import cut_crop, random_affine
from greenfly.images.read import read_photo


def oval_photo(folder, name="oval.png", centre=(300, 200), reach=(40, 24)):
    y, x = np.mgrid[:512, :640] + 0.5
    inside = np.hypot((x - centre[0]) / reach[0], (y - centre[1]) / reach[1]) <= 1
    cv2.imwrite(str(folder / name), inside.astype(np.uint8) * 255)
    return Sample(folder / name, 640, 512, Boxes.of([*np.subtract(centre, reach), *np.add(centre, reach)], "aphid"))


def white_box(pixels):
    rows, columns = np.nonzero(pixels[..., 1] > 127)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize("seed", range(20))
def test_a_box_follows_its_insect_into_a_crop(tmp_path, seed):
    rng = np.random.default_rng(seed)
    (photo,) = PhotoPool([oval_photo(tmp_path)], 1e9, 1, rng).held
    affine = random_affine(rng, np.array([300.0, 200.0]), rng.uniform(90, 110, 2), zoom=2 ** rng.uniform(-3, 0.8))
    pixels, boxes = cut_crop(photo, affine, 200)
    np.testing.assert_allclose(boxes.corners[0], white_box(pixels), atol=1.5)
    y, x = np.mgrid[:200, :200] + 0.5
    np.testing.assert_allclose(boxes.centres[0], [np.average(v, weights=pixels[..., 0]) for v in (x, y)], atol=0.15)


@pytest.mark.parametrize("length", [9, 20, 60])
def test_a_pasted_insect_lies_in_its_box(tmp_path, length):
    rng = np.random.default_rng(length)
    cutout = next(cut_out(oval_photo(tmp_path), rng, 1))
    for _ in range(10):
        board = np.zeros((128, 128, 3), np.uint8)
        box = paste(board, cutout, rng.uniform(50, 70, 2), length, rng)
        assert box.labels.tolist() == ["aphid"]
        np.testing.assert_allclose(box.corners[0], white_box(board), atol=1 + length / 10)


def test_a_pool_over_its_budget_still_shows_every_photo(tmp_path):
    samples = [oval_photo(tmp_path, f"{index}.png") for index in range(8)]
    rng = np.random.default_rng(0)
    pool, seen = PhotoPool(samples, pyramid_bytes(samples[:3]), 1, rng), set()
    for _ in range(400):
        seen.add(pool.draw(rng, by_boxes=True).sample)
        assert sum(level.nbytes for photo in pool.held for level in photo.levels.values()) <= pyramid_bytes(samples[:3])
    assert seen == set(samples)


def test_clean_photos_are_learned_from_and_false_positives_revisited(tmp_path):
    marked = oval_photo(tmp_path, centre=(500, 400), reach=(6, 6))
    clean = Sample(marked.photo, 640, 512, Boxes.of())
    source = Source([clean], bare=1)
    sampler = CropSampler([source], read_model().plan, 1e9, seed=0)

    def share_with_the_speck():
        return np.mean([np.ptp(crop.pixels[..., 1]) > 100 for crop in sampler.batch(200, 64)])

    assert share_with_the_speck() < 0.2
    sampler.remember_hard_negatives(source, clean, Boxes.join([marked.boxes] * 300))
    assert share_with_the_speck() > 0.45


def test_plain_crops_are_the_photo_or_its_mirror_image(leaves):
    leaf, pixels = leaves[0], read_photo(leaves[0].photo).pixels
    mirrored = np.array([256, 0, 256, 0]) + leaf.boxes.corners[:, [2, 1, 0, 3]] * (-1, 1, -1, 1)
    kinds = set()
    for crop in PlainSampler([Source([leaf])], read_model().plan, 1e9, seed=0).batch(12, 256):
        is_mirrored = np.array_equal(crop.pixels[:192], pixels[:, ::-1])
        assert is_mirrored or np.array_equal(crop.pixels[:192], pixels)
        np.testing.assert_allclose(crop.boxes.corners, mirrored if is_mirrored else leaf.boxes.corners)
        kinds.add(is_mirrored)
    assert len(kinds) == 2
