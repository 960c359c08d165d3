"""Open a photo file of any format and decode it, holding little more than one copy of the pixels."""

import os
from collections.abc import Iterator
from importlib import import_module
from typing import IO, Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base
from PIL.ImageFile import ImageFile

from greenfly.core.boxes import Pixels

FORMAT_NAMES = "JPEG, PNG, TIFF, HEIC, AVIF, WebP or BMP"

_STRIP_PIXELS = 1 << 20
_LARGE_PIXELS = 1 << 24
# What libjpeg says when part of the picture is lost. It would fill that part with grey and go on.
_LOST_PIXELS = ("premature end", "bad huffman", "bad arithmetic", "instead of rst")
_END_OF_JPEG = b"\xff\xd9"


def open_image(file: IO[bytes]) -> ImageFile | None:
    """The undecoded image, or None for an unknown format.

    Unlike `Image.open`, this imports only the plugin that is needed, and admits a large scan without lifting Pillow's
    size limit for the whole process.
    """
    start = file.read(32)
    file.seek(0)
    if start.startswith(b"\xff\xd8\xff"):
        plugin = "Jpeg"
    elif start.startswith(b"\x89PNG"):
        plugin = "Png"
    elif start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        plugin = "Tiff"
    elif start.startswith(b"RIFF") and start[8:12] == b"WEBP":
        plugin = "WebP"
    elif start.startswith(b"BM"):
        plugin = "Bmp"
    elif start[4:8] == b"ftyp" and (b"avif" in start or b"avis" in start):
        plugin = "Avif"
    elif start[4:8] == b"ftyp" and start[8:11] in (b"hei", b"hev", b"mif", b"msf"):
        plugin = "Heif"
        _check_heif_is_whole(file)
    else:
        return None
    module = import_module("pi_heif.as_plugin" if plugin == "Heif" else f"PIL.{plugin}ImagePlugin")
    image: ImageFile = getattr(module, f"{plugin}ImageFile")(file)
    if plugin == "Png" and "exif" not in image.info and (exif := _late_png_exif(file)):
        image.info["exif"] = exif
    return image


def decode(image: ImageFile, file: IO[bytes]) -> Pixels:
    """The pixels of an image that was just opened from `file`. The image is spent afterwards."""
    if image.format == "JPEG":
        file.seek(0)
        pixels = _decode_jpeg(file.read(), image)
        if pixels is not None:
            return pixels
    deep = has_deep_colour(image)
    pixels = _decode_large(image) if image.width * image.height > _LARGE_PIXELS else to_rgb(image)
    if deep and pixels.max() < 16:
        del pixels
        return _decode_deep_colour(file)
    return pixels


def has_deep_colour(image: ImageFile) -> bool:
    """Whether an undecoded image has 16-bit colour, of which Pillow keeps only the high bytes."""
    return image.mode == "RGB" and any(";16" in str(tile.args) for tile in image.tile) and image.format != "BMP"


def to_rgb(image: Image.Image, out: Pixels | None = None) -> Pixels:
    """Any of Pillow's modes as RGB, with transparent parts on white."""
    image.load()
    pixels = np.empty((image.height, image.width, 3), np.uint8) if out is None else out
    if image.mode.startswith(("I", "F")):
        peak = max(float(np.nan_to_num(np.asarray(strip), posinf=0).max()) for _, strip in _strips(image))
        white = 1 if image.mode == "F" and peak <= 1 else _white_level(peak)
        for rows, strip in _strips(image):
            pixels[rows] = _to_bytes(np.asarray(strip), white)[..., None]
        return pixels
    for rows, strip in _strips(image):
        if strip.has_transparency_data:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
        pixels[rows] = np.asarray(strip if strip.mode == "RGB" else strip.convert("RGB"))
    return pixels


def _check_heif_is_whole(file: IO[bytes]) -> None:
    """libheif passes over the tiles that a truncated file lacks, so compare its length with that of its boxes."""
    size, end = file.seek(0, os.SEEK_END), 0
    while end < size:
        file.seek(end)
        start = file.read(16)
        length = int.from_bytes(start[:4])
        end += (int.from_bytes(start[8:]) if length == 1 else length) or size - end
        if end > size and start[4:8] in (b"meta", b"mdat", b"free"):  # Anything else is a maker's trailer.
            raise EOFError(f"{end - size:,} bytes are missing")
    file.seek(0)


def _late_png_exif(file: IO[bytes]) -> bytes:
    """Some programs write EXIF after the pixels, where Pillow finds it only by decoding them."""
    file.seek(8)
    while len(start := file.read(8)) == 8 and start[4:].isalpha():
        length = int.from_bytes(start[:4])
        if start[4:] == b"eXIf":
            return file.read(length)
        file.seek(length + 4, os.SEEK_CUR)
    return b""


def _decode_jpeg(data: bytes, image: ImageFile) -> Pixels | None:
    """None leaves the photo to Pillow: CMYK, unusual subsampling, or a quirk that libjpeg only warns of."""
    if not image.info.get("progressive") and not data.endswith(_END_OF_JPEG):
        # Some cameras omit the marker. A photo that lacks more than that still fails, on its missing blocks.
        # Zeros would decode as blocks, and are what an interrupted copy leaves.
        data = data.rstrip(b"\0") + _END_OF_JPEG
    try:
        # The exact transform and smooth upsampling are Pillow's settings, so both give the same pixels.
        pixels: Pixels = simplejpeg.decode_jpeg(data, "RGB", fastdct=False, fastupsample=False, strict=True)
    except ValueError as error:
        if any(sign in str(error).lower() for sign in _LOST_PIXELS):
            raise
        return None
    return None if image.mode == "CMYK" else pixels


def _decode_large(image: ImageFile) -> Pixels:
    """Let Pillow decode into our own memory, four bytes a pixel, and pack that to three in place."""
    width, height = image.size
    stored = image.size
    if image.format == "TIFF" and image.getexif().get(Base.Orientation) in (5, 6, 7, 8):
        stored = height, width
    if image.mode not in ("RGB", "RGBA", "CMYK") or image.format not in ("JPEG", "PNG", "TIFF", "BMP"):
        if image.format == "TIFF":  # Pillow applies its own size limit if it has to find the memory.
            image.im = Image.new(image.mode, stored, None).im
        return to_rgb(image)
    memory = np.zeros(height * width * 4, np.uint8)
    image.im = Image.core.map_buffer(memory, stored, "raw", 0, (image.mode, 0, 1))  # type: ignore[attr-defined]
    # Each strip is copied out before it is written back, and lands no later in memory than it came from.
    return to_rgb(image, out=memory[: height * width * 3].reshape(height, width, 3))


def _decode_deep_colour(file: IO[bytes]) -> Pixels:
    """Colour of 12 bits or fewer stored in 16, which is black in its high bytes."""
    import cv2

    file.seek(0)
    values = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("its 16-bit colour cannot be decoded")
    rgb = np.asarray(values, np.uint16)[..., 2::-1]
    return _to_bytes(np.arange(4096), _white_level(float(rgb.max())))[rgb]


def _white_level(peak: float) -> int:
    """Machine-vision cameras store 8, 10 or 12 bits in 16. As true 16-bit data those values would all be black."""
    return next((white for white in (255, 1023, 4095) if peak <= white), 65535)


def _to_bytes(values: NDArray[Any], white: int) -> Pixels:
    values = np.nan_to_num(values).clip(0, white)
    # Of 16 bits take the high byte, as Pillow does with colour.
    return np.asarray(values // 256 if white == 65535 else np.rint(values * (255 / white)), np.uint8)


def _strips(image: Image.Image) -> Iterator[tuple[slice, Image.Image]]:
    step = max(_STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, step):
        bottom = min(top + step, image.height)
        yield slice(top, bottom), image.crop((0, top, image.width, bottom))
