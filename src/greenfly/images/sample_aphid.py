"""Paint one wingless aphid, seen from above. Places on it are in body lengths: x towards the head, y sideways."""

import cv2
import numpy as np

from greenfly.core.boxes import Floats

_REACH = 0.8
_PEAR_X = (-0.5, -0.47, -0.42, -0.34, -0.24, -0.12, 0.02, 0.15, 0.27, 0.35, 0.39, 0.44, 0.48, 0.5)
_PEAR_Y = (0.0, 0.05, 0.125, 0.195, 0.24, 0.255, 0.24, 0.2, 0.155, 0.12, 0.105, 0.1, 0.065, 0.0)
# The joints of each right limb, its thickness, and how far a joint may stray.
_LIMBS = (
    (((0.28, 0.08), (0.36, 0.24), (0.5, 0.29), (0.55, 0.33)), 0.03, 0.025),  # fore leg
    (((0.14, 0.12), (0.15, 0.32), (0.05, 0.43), (0.03, 0.48)), 0.03, 0.03),  # middle leg
    (((0.02, 0.15), (-0.1, 0.36), (-0.32, 0.42), (-0.38, 0.46)), 0.032, 0.03),  # hind leg
    (((0.46, 0.05), (0.56, 0.13), (0.53, 0.27), (0.36, 0.41)), 0.018, 0.03),  # antenna
    (((-0.28, 0.15), (-0.4, 0.195), (-0.5, 0.225)), 0.036, 0.008),  # cornicle
    (((-0.45, 0.01), (-0.54, 0.0)), 0.036, 0.002),  # cauda
)
_YELLOW, _GREEN = np.array([216, 216, 112]), np.array([168, 204, 104])
_BROWN, _EYE = np.array([70, 66, 34]), np.array([52, 24, 18])
_LIGHT = (-0.4, -0.5, 0.77)


def paint_aphid(canvas: Floats, rng: np.random.Generator, centre: Floats, length: float) -> Floats:
    """Paint onto an RGB canvas of floats from 0 to 255, and return the corners of the body."""
    heading, plumpness, hue = rng.uniform(0, 2 * np.pi), rng.uniform(0.88, 1.08), rng.uniform()
    cos, sin = np.cos(heading), np.sin(heading)
    to_canvas = length * np.array([[cos, sin], [-sin, cos]])
    low = np.maximum(centre - _REACH * length, 0).astype(int)
    high = np.minimum(centre + _REACH * length + 2, canvas.shape[1::-1]).astype(int)
    patch = canvas[low[1] : high[1], low[0] : high[0]]

    # Paint finer than the canvas, so that the edges and legs of a small aphid come out smooth.
    fine = int(np.ceil(72 / length))
    columns, rows = (high - low) * fine
    right = ((np.arange(columns) + 0.5) / fine + low[0] - centre[0]) / length
    down = ((np.arange(rows)[:, None] + 0.5) / fine + low[1] - centre[1]) / length
    x, y = right * cos + down * sin, down * cos - right * sin
    unit = length * fine

    half_width = np.interp(x, _PEAR_X, _PEAR_Y) * plumpness
    relief = np.sqrt(np.maximum(half_width**2 - y**2, 0))
    body = np.minimum(relief * 14, 0.94)
    limbs, tips = np.zeros((2, rows, columns), np.uint8)
    for joints, thickness, stray in _LIMBS:
        for side in (1, -1):
            posed = np.multiply(joints, (1, side)) + rng.normal(0, stray, (len(joints), 2))
            points = np.rint(((posed @ to_canvas + centre - low) * fine - 0.5) * 16).astype(np.int32)
            for mask, part in ((limbs, points), (tips, points[-2:])):
                cv2.polylines(mask, [part], False, (255,), max(round(thickness * unit * 0.8), 1), cv2.LINE_AA, 4)

    colour = _YELLOW + hue * (_GREEN - _YELLOW)
    limb_colour = 0.92 * colour + (tips / 400)[..., None] * (_BROWN - colour)
    limb_cover = limbs / 255 * 0.7 * (1 - body)
    paint = _shade(rng, colour, x, y, relief, unit) * body[..., None] + limb_colour * limb_cover[..., None]
    cover = body + limb_cover
    fall = np.array([[1, 0, 0.045 * unit], [0, 1, 0.06 * unit]])
    shadow = _blur(np.asarray(cv2.warpAffine(cover, fall, (columns, rows)), np.float64), 0.04 * unit)

    kept = (1 - 0.55 * shadow) * (1 - cover)
    layers = np.dstack([paint, kept]).reshape(rows // fine, fine, columns // fine, fine, 4).mean(axis=(1, 3))
    patch[:] = patch * layers[..., 3:] + layers[..., :3]

    half = np.column_stack([_PEAR_X, np.multiply(_PEAR_Y, plumpness)])
    outline = np.concatenate([half, half * (1, -1)]) @ to_canvas + centre
    return np.concatenate([outline.min(axis=0), outline.max(axis=0)])


def _shade(rng: np.random.Generator, colour: Floats, x: Floats, y: Floats, relief: Floats, unit: float) -> Floats:
    """The body's colours: a soft, segmented dome with a waxy sheen, a darker gut showing through, and two eyes."""
    segments = np.cos(2 * np.pi * (x + 0.7 * y**2) / 0.095)
    mottle = _blur(rng.standard_normal(x.shape), 0.025 * unit) * 0.09 * unit
    slope_down, slope_right = np.gradient(_blur(relief * (1 + 0.016 * segments), 0.015 * unit) * unit * 0.8)
    facing = (_LIGHT[2] - _LIGHT[0] * slope_right - _LIGHT[1] * slope_down) / np.sqrt(
        1 + slope_right**2 + slope_down**2
    )
    facing = facing.clip(0, 1)[..., None]
    gut = np.exp(-((y / 0.07) ** 2) - ((x + 0.08) / 0.27) ** 2) * rng.uniform(0.3, 1) + 0.14 * mottle
    lit = (colour - gut[..., None] * (44, 22, 28)) * (0.68 + 0.34 * facing) + facing**24 * (16, 16, 36)
    eyes = np.exp(-((((x - 0.42) ** 2 + (np.abs(y) - 0.078) ** 2) / 0.028**2) ** 2))[..., None]
    shaded: Floats = lit + eyes * (_EYE - lit)
    return shaded


def _blur(values: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma), np.float32)
