"""Cutting real insects out of photos, and pasting them onto others."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.geometry import area, intersection
from greenfly.core.sample import Sample
from greenfly.data.warp import Affine, random_affine, warp_boxes, warp_pixels
from greenfly.images.pyramid import Pyramid, halve
from greenfly.images.read import read_photo

_SIDE = 64
_LENGTH = 48  # Of the insect within its patch.
_TRACEABLE_FROM = 18


class Cutout(NamedTuple):
    """A patch with an insect in its middle. With the label "", it is a decoy: bare ground, pasted without a box."""

    pixels: Pixels
    box: Boxes
    outline: Pixels | None
    """The insect's own mask, where one could be traced."""
    length: float
    """In its photo."""


def cut_out(sample: Sample, rng: np.random.Generator, most: int) -> Iterator[Cutout]:
    """Up to `most` of a photo's whole, free-standing insects, and a decoy for every third."""
    pixels, boxes = read_photo(sample.photo).pixels, sample.boxes
    frame = np.array([sample.width, sample.height])
    whole = ((boxes.corners[:, :2] > 1) & (boxes.corners[:, 2:] < frame - 1)).all(axis=1)
    covered = intersection(boxes.corners[:, None], boxes.corners[None]).sum(axis=1) / area(boxes.corners) - 1
    for number, index in enumerate(rng.permutation(np.flatnonzero(whole & (covered < 0.15)))[:most]):
        box = boxes[[index]]
        patch, inner = _patch(pixels, box)
        length = float(box.lengths[0])
        yield Cutout(patch, inner, _trace(patch, inner.corners[0]) if length >= _TRACEABLE_FROM else None, length)
        corner = rng.random(2) * (frame - box.sizes[0])
        ground = np.concatenate([corner, corner + box.sizes[0]])
        if number % 3 == 0 and not intersection(ground, boxes.corners).any():
            yield Cutout(*_patch(pixels, Boxes.of(ground, "")), None, length)


def paste(pixels: Pixels, cutout: Cutout, centre: Floats, length: float, rng: np.random.Generator) -> Boxes:
    """Blend a cutout into `pixels`, in place, turned at random. Gives its box; none for a decoy."""
    traced = cutout.outline is not None and rng.random() < 0.7
    mask = cutout.outline if traced and cutout.outline is not None else _oval(cutout.box.corners[0], rng)
    layer, shrunk = np.dstack([cutout.pixels, mask]), 1
    while length * shrunk < 0.6 * _LENGTH:
        layer, shrunk = halve(layer), shrunk * 2
    size = int(length * 1.5) + 2
    left, top = (centre - size / 2).astype(int)
    affine = random_affine(rng, np.full(2, _SIDE / 2), np.full(2, size / 2), length / _LENGTH)
    layer = warp_pixels(layer, Affine(affine.matrix * shrunk, affine.shift), size)
    ground = pixels[max(top, 0) : max(top + size, 0), max(left, 0) : max(left + size, 0)]
    layer = layer[max(-top, 0) :, max(-left, 0) :][: ground.shape[0], : ground.shape[1]]
    alpha = layer[..., 3:] * np.float32(1 / 255)
    ground[:] = ground + alpha * (layer[..., :3].astype(np.float32) - ground) + 0.5
    box = warp_boxes(cutout.box, Affine(affine.matrix, affine.shift + np.array([left, top])))
    return box[box.labels != ""]


def scatter(
    pixels: Pixels, boxes: Boxes, cutouts: Sequence[Cutout], lengths: Sequence[float], rng: np.random.Generator
) -> Boxes:
    """Paste each cutout at a random place, unless that is taken. Gives the old boxes and the new."""
    frame = np.array(pixels.shape[1::-1])
    for cutout, length in zip(cutouts, lengths, strict=True):
        centre = rng.random(2) * frame
        room = np.concatenate([centre - 0.4 * length, centre + 0.4 * length])
        if not intersection(room, boxes.corners).any():
            boxes = Boxes.join([boxes, paste(pixels, cutout, centre, length, rng)])
    return boxes


def _patch(pixels: Pixels, box: Boxes) -> tuple[Pixels, Boxes]:
    length = float(box.lengths[0])
    left, top = np.maximum(box.centres[0] - length, 0).astype(int)
    zoom = _LENGTH / length
    shrink = min(zoom, 1)
    near = Pyramid(pixels[top : top + int(2 * length) + 2, left : left + int(2 * length) + 2]).at(shrink)
    shift = _SIDE / 2 - (box.centres[0] - (left, top)) * zoom
    patch = warp_pixels(near, Affine(np.eye(2) * zoom / shrink, shift), _SIDE)
    return patch, warp_boxes(box, Affine(np.eye(2) * zoom, _SIDE / 2 - box.centres[0] * zoom))


def _trace(patch: Pixels, corners: Floats) -> Pixels | None:
    """GrabCut from the box, kept only where the outline fills the box as a body would."""
    x1, y1, x2, y2 = corners.round().astype(int).tolist()
    if min(x2 - x1, y2 - y1) < 8:
        return None
    marks = np.zeros((_SIDE, _SIDE), np.uint8)
    cv2.setRNGSeed(0)
    rectangle = (x1, y1, x2 - x1, y2 - y1)
    cv2.grabCut(patch, marks, rectangle, np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_RECT)
    body = marks & 1
    fill, core = body[y1:y2, x1:x2].mean(), body[28:36, 28:36].mean()
    if not (0.18 < fill < 0.8 and core > 0.6):
        return None
    return np.asarray(cv2.GaussianBlur(body * np.uint8(255), (5, 5), 0.8), np.uint8)


def _oval(corners: Floats, rng: np.random.Generator) -> Pixels:
    steps = np.arange(_SIDE, dtype=np.float32) + 0.5 - _SIDE / 2
    reach = (corners[2:] - corners[:2]) / 2 * rng.uniform(0.9, 1.2)
    distance = np.hypot(steps / reach[0], steps[:, None] / reach[1])
    return np.asarray(255 * ((1.1 - distance) / rng.uniform(0.1, 0.45)).clip(0, 1), np.uint8)
