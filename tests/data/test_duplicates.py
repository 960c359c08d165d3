"""Copies and later photos of one board are found; other boards of the same make are not."""

import cv2
import numpy as np
import pytest
from PIL import Image

from greenfly.core.boxes import Boxes
from greenfly.core.sample import Sample
from greenfly.data.duplicates import compare_photos, linked_groups
from greenfly.images.pyramid import read_reduced
from greenfly.images.sample import render_leaf


def groups_of(samples):
    return linked_groups(len(samples), [pair[:2] for pair in compare_photos(samples).duplicates])


def saved(path, image, corners=(), **options):
    image.save(path, **options)
    return Sample(path, *image.size, Boxes.of(corners, "aphid"))


def board(path, seed, insects, *, width=480, radius=4, handheld=False):
    """A printed board with the first so many insects that land on the board of this seed."""
    height = width * 3 // 4
    pixels = np.full((height, width, 3), (235, 205, 30), np.uint8)
    pixels[:: width // 8] = pixels[:, :: width // 8] = 60
    for row, text in enumerate(["STICKY TRAP", "Acme 25 x 10"], 1):
        cv2.putText(pixels, text, (width // 8, row * height // 3), 0, width / 400, (20, 90, 40), width // 160)
    centres = np.random.default_rng(seed).uniform(0.1, 0.9, (insects, 2)) * (width, height)
    for x, y in centres.round().astype(int).tolist():
        cv2.circle(pixels, (x, y), radius, (50, 40, 20), -1)
    if handheld:
        rng = np.random.default_rng([seed, insects])
        pose = cv2.getRotationMatrix2D(rng.uniform(0.3, 0.7, 2) * width, rng.uniform(-20, 20), rng.uniform(0.9, 1))
        pixels = cv2.warpAffine(pixels, pose, (width, height), borderValue=(200, 200, 200))
        centres = centres @ pose[:, :2].T + pose[:, 2]
    return saved(path, Image.fromarray(pixels), np.hstack([centres - radius, centres + radius]))


@pytest.mark.parametrize("setting", [{}, {"handheld": True}, {"width": 1600, "radius": 1}], ids=str)
def test_three_boards_on_five_days_make_three_groups(tmp_path, setting):
    samples = [
        board(tmp_path / f"{seed}-{insects}.jpg", seed, insects, **setting)
        for seed in range(3)
        for insects in (10, 16, 25, 40, 60)
    ]
    assert groups_of(samples) == [list(range(start, start + 5)) for start in (0, 5, 10)]


def test_a_clean_board_does_not_chain_the_boards_of_a_rig(tmp_path):
    samples = [board(tmp_path / f"{seed}.jpg", seed, 5 * seed, width=1600, radius=1) for seed in range(4)]
    assert len(groups_of(samples)) == 4


def test_copies_are_found_without_labels(tmp_path):
    leaf, other = (Image.fromarray(render_leaf(320, 240, 5, 24, seed)[0]) for seed in (1, 2))
    copies = [leaf, leaf.resize((200, 150)), leaf.point(lambda value: value * 0.8), *map(leaf.transpose, range(7))]
    samples = [saved(tmp_path / f"{index}.jpg", image, quality=70) for index, image in enumerate([*copies, other])]
    assert groups_of(samples) == [list(range(10)), [10]]


def test_roboflow_copies_are_known_by_name(tmp_path):
    names = ["a_jpg.rf.01ab.jpg", "b_jpg.rf.01ac.jpg", "a_jpg.rf.f3c9.jpg"]
    assert groups_of([board(tmp_path / name, seed, 9) for seed, name in enumerate(names)]) == [[0, 2], [1]]


def test_unreadable_photos_are_named_and_match_nothing(tmp_path):
    samples = [board(tmp_path / f"{seed}.jpg", seed, 9) for seed in range(3)]
    samples[0].photo.write_bytes(samples[0].photo.read_bytes()[:2000])
    samples[2].photo.unlink()
    duplicates, unreadable = compare_photos(samples)
    assert (duplicates, list(unreadable)) == ([], [0, 2])
    assert "cut short" in str(unreadable[0])


@pytest.mark.parametrize("name", ["turned.jpg", "turned.png"])
def test_a_reduced_photo_is_upright(tmp_path, name):
    image, exif = Image.new("RGB", (800, 400)), Image.Exif()
    image.paste("white", (0, 0, 400, 400))
    exif[0x0112] = 6
    image.save(tmp_path / name, exif=exif)
    pixels = read_reduced(tmp_path / name, 100)
    assert pixels.shape == (100, 50, 3)
    assert pixels[:45].min() > 200 > 50 > pixels[55:].max()
