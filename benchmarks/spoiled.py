"""Ways to spoil a photo, or recolour a board, that training does not use. For accuracy.py."""

import io

import cv2
import numpy as np
from PIL import Image, ImageDraw

from greenfly.core.boxes import Pixels


def lens_blur(pixels: Pixels) -> Pixels:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13)).astype(np.float32)
    return cv2.filter2D(pixels, -1, disc / disc.sum())


def twisted(pixels: Pixels) -> Pixels:
    turns = (cv2.getRotationMatrix2D((-200, -200), angle, 1) for angle in np.linspace(-0.7, 0.7, 15))
    frames = [cv2.warpAffine(pixels, turn, pixels.shape[1::-1], borderMode=cv2.BORDER_REFLECT) for turn in turns]
    return np.mean(frames, axis=0).astype(np.uint8)


def watermarked(pixels: Pixels) -> Pixels:
    image = Image.fromarray(pixels)
    ImageDraw.Draw(image).text((150, 290), "PLOT 12 / CAM 3", "white", font_size=44)
    return np.asarray(image)


def torch_beam(pixels: Pixels) -> Pixels:
    y, x = np.indices(pixels.shape[:2])
    return (pixels * (0.03 + np.exp(-((x - 90) ** 2 + (y - 90) ** 2) / 70**2))[..., None]).clip(0, 255).astype(np.uint8)


def as_webp(pixels: Pixels) -> Pixels:
    Image.fromarray(pixels).resize((320, 320)).save(file := io.BytesIO(), "WEBP", quality=1)
    return np.asarray(Image.open(file).resize(pixels.shape[1::-1]))


def on_a_bench(pixels: Pixels) -> Pixels:
    """From four times as far, on streaked wood."""
    streaks = cv2.resize(np.random.default_rng(0).normal(1, 0.12, (len(pixels) // 2, 12)), pixels.shape[1::-1])
    bench = (streaks[..., None] * (150, 115, 75)).clip(0, 255).astype(np.uint8)
    small = cv2.resize(pixels, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    bench[200 : 200 + len(small), 260 : 260 + small.shape[1]] = small
    return bench


SPOILERS = {
    "A lens's disc of blur": lens_blur,
    "That, with writing across the middle": lambda pixels: watermarked(lens_blur(pixels)),
    "A twist of the hand": twisted,
    "Smeared by denoising": lambda pixels: cv2.medianBlur(pixels, 11),
    "Pixelated": lambda pixels: pixels[3::7, 3::7].repeat(7, 0).repeat(7, 1),
    "Dark but for a torch's beam": torch_beam,
    "Washed out by gamma": lambda pixels: (255 * (pixels / 255) ** 0.08).astype(np.uint8),
    "Halved, as the poorest WebP": as_webp,
    "Far away, on a bench": on_a_bench,
}


def recoloured(pixels: Pixels, colour: str) -> Pixels:
    """A yellow board as a white or blue one, with a grid."""
    hue, saturation, value = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV))
    hue, saturation = (hue, saturation // 12) if colour == "white" else ((hue + 80) % 180, saturation)
    board = cv2.cvtColor(cv2.merge([hue, saturation, value]), cv2.COLOR_HSV2RGB)
    for offset in range(3):
        board[offset::150] //= 3
        board[:, offset::150] //= 3
    return board
