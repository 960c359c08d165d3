"""Convert to sRGB by a photo's embedded colour profile. One that is broken, or for other channels, is ignored."""

import io
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageCms

from greenfly.core.boxes import Floats, Pixels

_Conversion: TypeAlias = Callable[[Pixels], Pixels]

_STRIP_PIXELS = 1 << 17  # small enough to stay in the processor's cache between steps
_LEVELS = np.arange(256) / 255
_SRGB_CURVE = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
# From a stored level to linear light: in sRGB and Display P3, in Adobe RGB, and in ProPhoto RGB.
_TONE_CURVES = (_SRGB_CURVE, _LEVELS**2.2, _LEVELS**1.8)
_PROBE = (np.indices((16, 16, 16)).reshape(3, 64, 64).T * 17).astype(np.uint8, order="C")
# By ITU-T H.273's codes, which HEIC and AVIF call nclx: from linear BT.2020 and Display P3 to linear sRGB.
NCLX_MATRICES = {
    9: ((1.66049, -0.58764, -0.07285), (-0.12455, 1.1329, -0.00835), (-0.01815, -0.10058, 1.11873)),
    12: ((1.22494, -0.22494, 0), (-0.04206, 1.04206, 0), (-0.01964, -0.07864, 1.09828)),
}
_NCLX_HDR_CURVES = (16, 18)  # PQ and HLG


def to_srgb(pixels: Pixels, image: Image.Image) -> Pixels:
    """Convert, in place, the pixels that were decoded from a grey or RGB `image`."""
    convert = None
    if isinstance(profile := image.info.get("icc_profile"), bytes):
        convert = _icc_conversion(profile, Image.getmodebase(image.mode) == "L")
    elif (nclx := image.info.get("nclx_profile")) and nclx["transfer_characteristics"] not in _NCLX_HDR_CURVES:
        convert = _nclx_conversion(nclx["color_primaries"])
    if convert and image.mode != "CMYK":
        step = max(_STRIP_PIXELS // pixels.shape[1], 1)
        for top in range(0, len(pixels), step):
            pixels[top : top + step] = convert(pixels[top : top + step])
    return pixels


def cmyk_to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    transform = _littlecms(profile, "CMYK") if isinstance(profile, bytes) else None
    return transform.apply(image) if transform else image.convert("RGB")


@lru_cache(16)
def _icc_conversion(profile: bytes, is_grey: bool) -> _Conversion | None:
    """None if it would change nothing. Names cannot be trusted, so a profile is judged by what it does to a probe."""
    if is_grey and (grey := _littlecms(profile, "L")):
        table = np.asarray(grey.apply(Image.frombytes("L", (256, 1), bytes(range(256)))))[0, :, 1]
        return None if _agree(table, np.arange(256, dtype=np.uint8)) else table.take
    if not (transform := _littlecms(profile, "RGB")):
        return None

    def by_littlecms(pixels: Pixels) -> Pixels:
        return np.asarray(transform.apply(Image.fromarray(pixels)))

    if _agree(expected := by_littlecms(_PROBE), _PROBE):
        return None
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile
    if source.is_matrix_shaper:
        matrix = np.linalg.solve(_colorants(ImageCms.createProfile("sRGB")), _colorants(source))
        for curve in _TONE_CURVES:
            if _agree((convert := _matrix_conversion(curve, matrix))(_PROBE), expected, 0.25):
                return convert
    return by_littlecms


@lru_cache(16)
def _nclx_conversion(primaries: int) -> _Conversion | None:
    matrix = NCLX_MATRICES.get(primaries)
    return _matrix_conversion(_SRGB_CURVE, np.array(matrix)) if matrix else None


def _matrix_conversion(curve: Floats, matrix: Floats) -> _Conversion:
    """A table to 16-bit linear light, the matrix, and a table back: what LittleCMS does, but vectorised."""
    import cv2

    to_linear = np.rint(curve * 65535).astype(np.uint16)
    to_levels = np.rint(np.interp(np.arange(65536) / 65535, _SRGB_CURVE, np.arange(256))).astype(np.uint8)
    return lambda pixels: np.asarray(cv2.LUT(cv2.transform(cv2.LUT(pixels, to_linear), matrix), to_levels), np.uint8)


@lru_cache(16)
def _littlecms(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    flags = ImageCms.Flags.NOOPTIMIZE if mode == "L" else ImageCms.Flags.NONE  # optimised, dark greys are coarse
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags)
    except ImageCms.PyCMSError:
        return None


def _colorants(profile: Any) -> Floats:
    """The matrix from linear RGB to XYZ."""
    return np.array([profile.red_colorant[0], profile.green_colorant[0], profile.blue_colorant[0]]).T


def _agree(ours: Pixels, theirs: Pixels, levels: float = 1) -> bool:
    return bool(np.abs(ours.astype(int) - theirs).mean() < levels)
