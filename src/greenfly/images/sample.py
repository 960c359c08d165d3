"""Render a leaf with aphids whose boxes are known. `python -m greenfly.images.sample PATH` writes the bundled one."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.errors import GreenflyError

SAMPLE_PATH = Path(__file__).parent.parent / "assets" / "sample.jpg"
SAMPLE_APHIDS = 40

# A wingless aphid, seen from above. Places on it are in body lengths: x towards the head, y sideways.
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


def render_leaf(
    width: int = 1280,
    height: int = 960,
    aphids: int = SAMPLE_APHIDS,
    length: float | tuple[float, float] = (28, 48),
    seed: int = 0,
) -> tuple[Pixels, Boxes]:
    """A leaf that fills the frame, and the boxes of the aphids' bodies, which are whole and never touch.

    `length` is a body's length in pixels, or the range that lengths are drawn from.
    """
    rng = np.random.default_rng(seed)
    shortest, longest = length if isinstance(length, tuple) else (length, length)
    centres = _scatter(rng, width, height, aphids, longest)
    canvas = _leaf(rng, width, height, max((shortest + longest) / 76, 0.5))
    corners = [_paint_aphid(canvas, rng, centre, rng.uniform(shortest, longest)) for centre in centres]
    cv2.GaussianBlur(canvas, (0, 0), 0.45 + longest / 300, dst=canvas)
    canvas += 1.5 * rng.standard_normal((height, width, 1), np.float32)
    return canvas.clip(0, 255, out=canvas).astype(np.uint8), Boxes.of(corners, "aphid")


def sample_jpeg() -> bytes:
    """The bundled picture, captioned so that nobody takes it for a photo."""
    pixels, _ = render_leaf()
    pixels[-22:] = 32
    caption = "Rendered by greenfly. Not a photo."
    cv2.putText(pixels, caption, (10, len(pixels) - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (220, 220, 220), 1, cv2.LINE_AA)
    data: bytes = simplejpeg.encode_jpeg(pixels, 80, "RGB", "420")
    return data


def _scatter(rng: np.random.Generator, width: int, height: int, count: int, length: float) -> Floats:
    """Centres (count, 2), each somewhere in a grid cell of its own, and denser towards the middle, as a colony is."""
    if not count:
        return np.empty((0, 2))
    for spacing in (1.9, 1.5, 1.15):
        columns, rows = (max(int((side - length) / (spacing * length)), 0) for side in (width, height))
        if columns * rows >= count:
            break
    else:
        raise GreenflyError(f"{count} aphids of {length:g} px do not fit on {width} x {height}. Ask for fewer.")
    grid = (np.indices((columns, rows)).reshape(2, -1).T + 0.5) / (columns, rows)
    weights = np.exp(-8 * np.square(grid - 0.5).sum(axis=1))
    chosen = rng.choice(grid, count, replace=False, p=weights / weights.sum())
    room = np.array([width, height]) - length
    play = (room / (columns, rows) - 1.15 * length) / 2
    centres: Floats = length / 2 + chosen * room + rng.uniform(-1, 1, (count, 2)) * play
    return centres


def _leaf(rng: np.random.Generator, width: int, height: int, zoom: float) -> Floats:
    """A cereal blade, as floats from 0 to 255: a midrib and parallel veins, lit from the upper left."""

    def noise(grain: float) -> Floats:
        coarse = rng.standard_normal((int(height / grain) + 2, int(width / grain) + 2), np.float32)
        return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)

    x = (np.arange(width, dtype=np.float32) - width / 2) / zoom
    y = (np.arange(height, dtype=np.float32)[:, None] - height / 2) / zoom
    tilt = rng.uniform(0.2, 0.5)
    across = (y + tilt * x + 8 * noise(500 * zoom) + 0.35 * noise(30 * zoom)) / float(np.hypot(1, tilt))

    # Everything that runs along the blade is worked out once, as a profile with four samples a pixel.
    reach = float(np.abs(across).max()) + 1
    along = np.arange(-reach, reach, 0.25)
    knots = np.arange(-reach, reach + 9, 9)
    wander = np.interp(along, knots, rng.standard_normal(len(knots)))
    phase = 2 * np.pi * (along + 0.5 * wander)
    midrib = np.exp(-(((along - 60) / 20) ** 4))
    paleness = 0.13 * np.cos(phase / 22) ** 4 + 0.25 * np.cos(phase / 176) ** 160 + 0.8 * midrib + 0.025 * wander
    light = 1 + 0.06 * np.sin(phase / 88) + 0.08 * np.sin(phase / 900) + 7 * np.gradient(midrib)
    dark, pale = np.array([58, 112, 44]) + rng.uniform(-6, 6, 3), np.array([138, 176, 92])
    profile = ((dark + paleness[:, None] * (pale - dark)) * light[:, None]).astype(np.float32)

    leaf: Floats = profile.take(((across + reach) * 4).astype(np.intp), axis=0, mode="clip")
    leaf[..., 0] += 4 * noise(260 * zoom)
    leaf *= (1 + 0.07 * noise(420 * zoom) + 0.012 * noise(14 * zoom) + 0.025 * noise(2.5 * zoom))[..., None]
    return leaf


def _paint_aphid(canvas: Floats, rng: np.random.Generator, centre: Floats, length: float) -> Floats:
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Render the sample picture.")
    parser.add_argument("path", type=Path, help="the JPEG file to write")
    parser.parse_args().path.write_bytes(sample_jpeg())
