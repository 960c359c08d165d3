"""Photos spoiled in many ways together, as cameras and hands spoil them."""

import math

import cv2
import numpy as np
import simplejpeg

from greenfly.core.boxes import Boxes, Pixels
from greenfly.core.result import Quality
from greenfly.images.draw import encode_jpeg


def spoiled(pixels: Pixels, boxes: Boxes, rng: np.random.Generator) -> tuple[Pixels, Boxes, Quality]:
    """The photo and its boxes, and what to call the main fault if it proves too much."""
    faults = list(rng.choice(len(_FAULTS), rng.choice([1, 2], p=[0.7, 0.3]), replace=False, p=_SHARES))
    strengths = dict(zip(faults, (rng.random() ** 0.8, 0.5 * rng.random()), strict=False))
    for index in sorted(faults):
        pixels, boxes = _FAULTS[index][0](pixels, boxes, strengths[index], rng)
    return as_saved(pixels, rng), boxes, _FAULTS[faults[0]][1]


def as_saved(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    """With what comes after the lens: noise, a lamp in sight, a camera's own writing, and JPEG."""
    pixels = _noisy(pixels, rng.uniform(0.5, 5), rng) if rng.random() < 0.4 else pixels.copy()
    height, width = pixels.shape[:2]
    if rng.random() < 0.12:
        centre, radius = rng.integers((width, height)).tolist(), int(width * rng.uniform(0.02, 0.14))
        lamp = cv2.circle(np.zeros_like(pixels), centre, radius, rng.uniform(220, 255, 3).tolist(), -1)
        pixels = cv2.add(pixels, cv2.blur(lamp, [int(rng.integers(1, 25))] * 2))
    size = width / 900 * rng.uniform(0.6, 1.8)
    for _ in range(rng.choice(3, p=[0.6, 0.3, 0.1])):
        tall = int(45 * size)
        top = rng.choice([0, height - tall, height - 2 * tall])
        if rng.random() < 0.4:
            pixels[max(top, 0) : top + tall] = rng.choice([0, 40, 255])
        text = " ".join(f"{rng.integers(10**6):06}" for _ in range(rng.integers(2, 7)))
        ink = [(255, 255, 255), (255, 160, 0), (255, 255, 0), (0, 0, 0)][rng.integers(4)]
        place = int(rng.uniform(0, 0.6) * width), int(top + 0.75 * tall)
        cv2.putText(pixels, text, place, int(rng.integers(4)), size, ink, max(round(2 * size), 1), cv2.LINE_AA)
    return simplejpeg.decode_jpeg(encode_jpeg(pixels, int(rng.integers(70, 97))))


def _far(pixels: Pixels, boxes: Boxes, strength: float, rng: np.random.Generator) -> tuple[Pixels, Boxes]:
    """Reduced, and left small, or mirrored to fill the frame, or set in a blurred or plain one."""
    zoom, (height, width) = 0.9 * 0.2**strength, pixels.shape[:2]
    small = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    left, top, way = (width - small.shape[1]) // 2, (height - len(small)) // 2, rng.integers(5)
    if way < 2:
        return small, boxes.with_corners(boxes.corners * zoom)
    border = (cv2.BORDER_REFLECT, cv2.BORDER_WRAP, cv2.BORDER_CONSTANT)[way - 2]
    sides = top, height - top - len(small), left, width - left - small.shape[1]
    framed = cv2.copyMakeBorder(small, *sides, border, value=cv2.mean(small))
    return framed, boxes.with_corners(boxes.corners * zoom + (left, top, left, top))


def _defocused(pixels: Pixels, boxes: Boxes, strength: float, _: np.random.Generator) -> tuple[Pixels, Boxes]:
    return cv2.GaussianBlur(pixels, (0, 0), 0.6 * 18**strength), boxes


def _shaken(pixels: Pixels, boxes: Boxes, strength: float, rng: np.random.Generator) -> tuple[Pixels, Boxes]:
    reach, turn = round(1.5 * 12**strength), rng.choice([0, math.pi / 2, *rng.uniform(0, math.pi, 2)])
    step = np.rint(reach * np.array([math.cos(turn), math.sin(turn)])).astype(int)
    path = cv2.line(np.zeros((2 * reach + 1,) * 2, np.float32), (reach - step).tolist(), (reach + step).tolist(), (1,))
    return cv2.filter2D(pixels, -1, path / path.sum()), boxes


def _enlarged(pixels: Pixels, boxes: Boxes, strength: float, _: np.random.Generator) -> tuple[Pixels, Boxes]:
    small = cv2.resize(pixels, None, fx=0.7 * 0.15**strength, fy=0.7 * 0.15**strength, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC), boxes


def _hazy(pixels: Pixels, boxes: Boxes, strength: float, rng: np.random.Generator) -> tuple[Pixels, Boxes]:
    kept = 0.7 * 0.08**strength
    return cv2.convertScaleAbs(pixels, alpha=kept, beta=(1 - kept) * rng.uniform(110, 240)), boxes


def _dark(pixels: Pixels, boxes: Boxes, strength: float, rng: np.random.Generator) -> tuple[Pixels, Boxes]:
    return _noisy(cv2.convertScaleAbs(pixels, alpha=0.5 * 0.04**strength), max(rng.uniform(-2, 5), 0), rng), boxes


def _bright(pixels: Pixels, boxes: Boxes, strength: float, _: np.random.Generator) -> tuple[Pixels, Boxes]:
    return cv2.convertScaleAbs(pixels, alpha=1.2 * 5**strength), boxes


def _grainy(pixels: Pixels, boxes: Boxes, strength: float, rng: np.random.Generator) -> tuple[Pixels, Boxes]:
    return _noisy(pixels, 6 * 10**strength, rng), boxes


def _compressed(pixels: Pixels, boxes: Boxes, strength: float, _: np.random.Generator) -> tuple[Pixels, Boxes]:
    packed = simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), round(40 * 0.06**strength), "RGB", "420")
    return simplejpeg.decode_jpeg(packed), boxes


def _noisy(pixels: Pixels, deviation: float, rng: np.random.Generator) -> Pixels:
    noise = rng.standard_normal((*pixels.shape[:2], rng.choice([1, 3])), np.float32) * np.float32(deviation)
    return (pixels + noise + 0.5).clip(0, 255).astype(np.uint8)


# In the order in which they befall a photo.
_FAULTS = (
    (_far, "too far"),
    (_defocused, "blurred"),
    (_shaken, "blurred"),
    (_enlarged, "blurred"),
    (_hazy, "unsure"),
    (_dark, "too dark"),
    (_bright, "overexposed"),
    (_grainy, "unsure"),
    (_compressed, "unsure"),
)
_SHARES = np.array([16, 20, 14, 8, 7, 14, 10, 6, 5]) / 100
