"""Open a photo file of any format and decode it, holding little more than one copy of the pixels."""

import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import islice
from typing import IO, Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base
from PIL.ImageFile import ImageFile

from greenfly.core.boxes import Pixels
from greenfly.errors import GreenflyError
from greenfly.images.colour import cmyk_to_srgb, to_srgb

FORMAT_NAMES = "JPEG, PNG, TIFF, HEIC, AVIF, WebP or BMP"

_STRIP_PIXELS = 1 << 20
_LARGE_PIXELS = 1 << 24
_THUMBNAIL_SIDE = 320
_MOST_TIFF_DIRECTORIES = 64
_REDUCED_OR_MASK = 0b101  # bits of a TIFF's NewSubfileType
_SENSOR_DATA = (32803, 34892)  # a TIFF's PhotometricInterpretation: colour filter array, linear raw
# Just before a restart marker, a Huffman table, the next scan, the end marker, or the end of the file.
_END_OF_JPEG_DATA = re.compile(rb"(?<!\xff)(?=\xff++[\xc4\xd0-\xda]|\Z)")
_FILLER = b"\xfa" * 8  # In the usual Huffman tables these bits are large coefficients, which show.


def open_image(file: IO[bytes]) -> ImageFile | None:
    """The undecoded image, or None for an unknown format.

    Unlike `Image.open`, this imports only the plugin that is needed, and admits a large scan without lifting Pillow's
    size limit for the whole process.
    """
    start, page = file.read(32), 0
    if start.startswith(b"\xff\xd8\xff"):
        plugin = "Jpeg"
    elif start.startswith(b"\x89PNG"):
        plugin = "Png"
    elif start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        plugin, page = "Tiff", _tiff_page(file, start)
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
    file.seek(0)
    module = import_module("pi_heif.as_plugin" if plugin == "Heif" else f"PIL.{plugin}ImagePlugin")
    image: ImageFile = getattr(module, f"{plugin}ImageFile")(file)
    if plugin == "Tiff":
        image.seek(page)
        # Pillow would divide by a fourth band that is tagged as premultiplied alpha, though it may be data.
        image.tile = [tile._replace(args=(tile[3][0].replace("RGBa", "RGBA"), *tile[3][1:])) for tile in image.tile]  # type: ignore[index]
    elif plugin == "Png" and "exif" not in image.info and (exif := _late_png_exif(file)):
        image.info["exif"] = exif
    elif plugin == "Avif":
        image.info["nclx_profile"] = _avif_nclx(file)
    return image


def decode(image: ImageFile, file: IO[bytes]) -> Pixels:
    """The sRGB pixels of an image that was just opened from `file`. The image is spent afterwards."""
    if image.format == "JPEG" and (jpeg := _decode_jpeg(image, file)) is not None:
        return to_srgb(jpeg, image)
    deep = has_deep_colour(image)
    pixels = _decode_large(image) if image.width * image.height > _LARGE_PIXELS else to_rgb(image)
    if deep and pixels.max() < 16:
        del pixels
        pixels = _decode_deep_colour(file, image.tell())
    return to_srgb(pixels, image)


def has_deep_colour(image: ImageFile) -> bool:
    """Whether an undecoded image has 16-bit colour, of which Pillow keeps only the high bytes."""
    return image.mode[:3] == "RGB" and any(";16" in str(tile.args) for tile in image.tile) and image.format != "BMP"


def to_rgb(image: Image.Image, out: Pixels | None = None) -> Pixels:
    """Any of Pillow's modes as RGB, with the transparent parts of a cut-out on white."""
    image.load()
    pixels = np.empty((image.height, image.width, 3), np.uint8) if out is None else out
    if image.mode.startswith(("I", "F")):
        peak = max(float(np.nan_to_num(np.asarray(strip), posinf=0).max()) for _, strip in _strips(image))
        white = 1 if image.mode == "F" and peak <= 1 else _white_level(peak)
        for rows, strip in _strips(image):
            pixels[rows] = _to_bytes(np.asarray(strip), white)[..., None]
        return pixels
    is_cut_out = image.has_transparency_data and _alpha_is_a_mask(image)
    for rows, strip in _strips(image):
        if is_cut_out:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
        elif strip.mode == "CMYK":
            strip = cmyk_to_srgb(strip)
        elif strip.mode not in ("RGB", "RGBA", "RGBX"):
            strip = strip.convert("RGBA")
        pixels[rows] = np.frombuffer(strip.tobytes("raw", "RGB"), np.uint8).reshape(strip.height, -1, 3)
    return pixels


def _alpha_is_a_mask(image: Image.Image) -> bool:
    """A mask is opaque or clear nearly everywhere. Any other fourth band is data, such as infrared or depth."""
    alpha = np.asarray(image.resize((256, 256), Image.Resampling.NEAREST).convert("RGBA"))[..., 3]
    return bool(alpha.max() == 255 and np.isin(alpha, (0, 255)).mean() > 0.9)


def _tiff_page(file: IO[bytes], start: bytes) -> int:
    """The number of the one page that is a photo, and not a preview, an overview or a mask."""
    directories = list(islice(_tiff_directories(file, start), _MOST_TIFF_DIRECTORIES))
    if start[8:11] == b"CR\x02" or any(
        Base.DNGVersion in tags or tags.get(Base.PhotometricInterpretation) in _SENSOR_DATA for _, tags in directories
    ):
        raise GreenflyError(
            "it is a camera's raw file, of which only a preview can be read. Export it as JPEG or TIFF."
        )
    sides = [
        (page, max(tags[Base.ImageWidth], tags.get(Base.ImageLength, 0)))
        for page, tags in directories
        if Base.ImageWidth in tags
        and not tags.get(Base.NewSubfileType, 0) & _REDUCED_OR_MASK
        and tags.get(Base.SubfileType) != 2  # the older tag for a reduced copy
    ]
    # Not every writer tags its thumbnail.
    thumbnail_side = min(max((side for _, side in sides), default=0) // 2, _THUMBNAIL_SIDE)
    pages = [page for page, side in sides if side > thumbnail_side]
    if len(pages) > 1:
        raise GreenflyError("it has several pages, and a count is of one photo. Save each page as a file of its own.")
    if pages and pages[0] is not None:
        return pages[0]
    if any(Base.ImageWidth in tags for _, tags in directories):
        raise GreenflyError("only a preview in it can be read. Export the full photo as JPEG or plain TIFF.")
    raise EOFError("it has no page")


def _tiff_directories(file: IO[bytes], start: bytes) -> Iterator[tuple[int | None, Mapping[int, Any]]]:
    """The number and tags of each page. SubIFDs hang from a page, and have no number."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    header = start[: 16 if start[2] == 43 else 8]  # BigTIFF's is longer
    waiting: list[tuple[int | None, int]] = [(0, ImageFileDirectory_v2(header).next)]
    seen = {0}
    for page, offset in waiting:
        if offset not in seen:
            seen.add(offset)
            file.seek(offset)
            (tags := ImageFileDirectory_v2(header)).load(file)
            yield page, tags
            if page is not None:
                waiting += [(page + 1, tags.next), *((None, int(sub)) for sub in np.ravel(tags.get(Base.SubIFDs, ())))]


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


def _late_png_exif(file: IO[bytes]) -> bytes:
    """Some programs write EXIF after the pixels, where Pillow finds it only by decoding them."""
    file.seek(8)
    while len(start := file.read(8)) == 8 and start[4:].isalpha():
        length = int.from_bytes(start[:4])
        if start[4:] == b"eXIf":
            return file.read(length)
        file.seek(length + 4, os.SEEK_CUR)
    return b""


def _avif_nclx(file: IO[bytes]) -> dict[str, int]:
    """The codes of the colour space, which Pillow does not pass on, under the names that a HEIC gives them."""
    file.seek(0)
    codes = file.read(4096).partition(b"colrnclx")[2]
    return {"color_primaries": int.from_bytes(codes[:2]), "transfer_characteristics": int.from_bytes(codes[2:4])}


def _decode_jpeg(image: ImageFile, file: IO[bytes]) -> Pixels | None:
    """None leaves the photo to Pillow: CMYK, unusual subsampling, or a quirk in the header."""
    first_scan = file.tell()  # Opening the image read just its header.
    file.seek(0)
    data = file.read()
    # The exact transform and smooth upsampling are Pillow's settings, so both give the same pixels.
    by_libjpeg: Callable[..., Pixels] = partial(simplejpeg.decode_jpeg, data, "RGB", fastdct=False, fastupsample=False)
    with suppress(ValueError):
        pixels = by_libjpeg(strict=True)
        return None if image.mode == "CMYK" else pixels
    _check_jpeg_is_whole(data, first_scan)
    # Some cameras omit the end marker. Pillow insists on it, rightly where whole scans may be missing.
    if image.mode != "CMYK" and not image.info.get("progressive"):
        with suppress(ValueError):
            return by_libjpeg(strict=False)
    return None


def _check_jpeg_is_whole(data: bytes, first_scan: int) -> None:
    """libjpeg warns alike of harmless quirks and of lost blocks, which it paints grey. FFmpeg fails only on those."""
    import av

    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"err_detect": "explode", "lowres": "3"}
    try:
        decoder.decode(av.Packet(data.rstrip(b"\0")))  # An interrupted copy leaves zeros, which decode as blocks.
        is_whole = not _runs_out_of_data(data, first_scan)
    except av.error.PatchWelcomeError:  # a kind of JPEG that it cannot judge
        is_whole = True
    except av.FFmpegError:
        is_whole = False
    if not is_whole:
        raise ValueError("part of the picture is lost")


def _runs_out_of_data(data: bytes, first_scan: int) -> bool:
    """FFmpeg lets the last block go short, as it does when damage has swallowed one and shifted all that follow.

    A whole picture never reads past the end of its data, so it stays the same whatever is put there.
    """
    filled = data[:first_scan] + _END_OF_JPEG_DATA.sub(_FILLER, data[first_scan:])
    with suppress(ValueError):
        return len({zlib.crc32(simplejpeg.decode_jpeg(each, strict=False)) for each in (data, filled)}) > 1
    return False


def _decode_large(image: ImageFile) -> Pixels:
    """Let Pillow decode into our own memory, four bytes a pixel, and pack that to three in place."""
    width, height = image.size
    stored = image.size
    if image.format == "TIFF" and image.getexif().get(Base.Orientation) in (5, 6, 7, 8):
        stored = height, width
    mode = "RGBX" if image.mode == "RGB" and not image.has_transparency_data else image.mode
    if mode not in ("RGBX", "RGBA", "CMYK") or image.format not in ("JPEG", "PNG", "TIFF", "BMP"):
        if image.format == "TIFF":  # Pillow applies its own size limit if it has to find the memory.
            image.im = Image.new(image.mode, stored, None).im
        return to_rgb(image)
    memory = np.zeros(height * width * 4, np.uint8)
    image.im = Image.frombuffer(mode, stored, memory).im
    # Each strip is copied out before it is written back, and lands no later in memory than it came from.
    return to_rgb(image, out=memory[: height * width * 3].reshape(height, width, 3))


def _decode_deep_colour(file: IO[bytes], page: int) -> Pixels:
    """Colour of 12 bits or fewer stored in 16, which is black in its high bytes."""
    import cv2

    file.seek(0)
    _, pages = cv2.imdecodemulti(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED, range=(page, page + 1))
    if not pages:
        raise ValueError("its 16-bit colour cannot be decoded")
    rgb = np.asarray(pages[0], np.uint16)[..., 2::-1]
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
