"""Tell a photo's format by its first bytes, and parse its header."""

import os
from importlib import import_module
from typing import IO

from PIL.ImageFile import ImageFile

FORMAT_NAMES = "JPEG, PNG, TIFF, HEIC, AVIF, WebP or BMP"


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
