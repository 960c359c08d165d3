"""Tone mapping: from HDR video's HLG or PQ signal (ITU-R BT.2100) to the levels of ordinary video."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Pixels
from greenfly.images.colour import NCLX_MATRICES

PQ, HLG = 16, 18  # By ITU-T H.273's codes.

_WHITE_NITS = 203  # Of white paper, by BT.2408. Only highlights are brighter.
_HLG_NITS, _HLG_GAMMA = 1000, 1.2
_LUMINANCE = np.array([[0.2627, 0.678, 0.0593]])
_KNEE = 0.6  # Light up to this share of white is kept as it is.
_DISPLAY_GAMMA = 2.4
_STRIP_PIXELS = 1 << 16  # Small enough to stay in the processor's cache between steps.
_SIGNAL = np.arange(65536) / 65535
_TO_LEVELS = np.rint(255 * _SIGNAL ** (1 / _DISPLAY_GAMMA)).astype(np.uint8)


def tone_mapped(signal: NDArray[np.uint16], curve: int, primaries: int) -> Pixels:
    """`signal` is RGB over the whole range of 16 bits. Primaries that are not stated are BT.2020's."""
    matrix = np.eye(3) if primaries == 1 else np.array(NCLX_MATRICES.get(primaries, NCLX_MATRICES[9]))
    pixels, step = np.empty(signal.shape, np.uint8), max(_STRIP_PIXELS // signal.shape[1], 1)
    for top in range(0, len(signal), step):
        light: np.ndarray = _to_light(curve).take(signal[top : top + step])
        gain: np.ndarray = np.ones(light.shape[:2], np.float32)
        if curve == HLG:  # Its signal is the scene's light, to which a display adds contrast.
            gain = cv2.transform(light, _LUMINANCE) ** np.float32(_HLG_GAMMA - 1) * np.float32(_HLG_NITS / _WHITE_NITS)
        light = cv2.transform(light, matrix)
        # All three channels are dimmed alike, so that a highlight keeps its hue.
        brightest = np.maximum(np.maximum(np.maximum(light[..., 0], light[..., 1]), light[..., 2]) * gain, _KNEE)
        over = brightest - _KNEE
        gain *= 65535 * (_KNEE + over / (1 + over / (1 - _KNEE))) / brightest
        shown = cv2.multiply(light, cv2.merge([gain] * 3), dtype=cv2.CV_16U)
        pixels[top : top + step] = _TO_LEVELS.take(np.asarray(shown, np.uint16))
    return pixels


@cache
def _to_light(curve: int) -> NDArray[np.float32]:
    if curve == HLG:
        light = np.where(
            _SIGNAL <= 0.5, _SIGNAL**2 / 3, (np.exp((_SIGNAL - 0.55991073) / 0.17883277) + 0.28466892) / 12
        )
    else:
        root = _SIGNAL ** (1 / 78.84375)
        share = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
        light = share * 10_000 / _WHITE_NITS
    return light.astype(np.float32)
