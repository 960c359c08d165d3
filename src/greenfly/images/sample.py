"""Render a leaf with aphids whose boxes are known. `python -m greenfly.images.sample PATH` writes the bundled one."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.errors import GreenflyError
from greenfly.images.sample_aphid import paint_aphid

SAMPLE_PATH = Path(__file__).parent.parent / "assets" / "sample.jpg"
SAMPLE_APHIDS = 40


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
    corners = [paint_aphid(canvas, rng, centre, rng.uniform(shortest, longest)) for centre in centres]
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Render the sample picture.")
    parser.add_argument("path", type=Path, help="the JPEG file to write")
    parser.parse_args().path.write_bytes(sample_jpeg())
