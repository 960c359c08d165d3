"""Read a photo, wherever it comes from, as upright 8-bit sRGB, with its time and place. Safe in many threads."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.ImageFile import ImageFile

from greenfly.core.boxes import Pixels
from greenfly.core.result import Position
from greenfly.errors import GreenflyError
from greenfly.images.colour import to_srgb
from greenfly.images.formats import FORMAT_NAMES, decode, has_deep_colour, open_image, to_rgb

PhotoSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]

MAX_PIXELS = 500_000_000

_MOMENT = re.compile(r"(\d{4})[:/-](\d\d)[:/-](\d\d)[ T](\d\d):(\d\d):(\d\d)")
_OFFSET = re.compile(r"[+-](0\d|1[0-4]):[0-5]\d")
_OF_CAMERAS = (Base.ExposureTime, Base.FNumber, Base.FocalLength, Base.ISOSpeedRatings)
_MADE_WITH = ((Base.Make, Base.Model), (Base.Software,))
_SCANNER = re.compile(r"scan|epson|perfection|\blide\b|plustek|microtek", re.IGNORECASE)
_SCANNING_PROGRAM = re.compile(r"vuescan|silverfast|epson scan|scangear|\bx?sane\b|naps2", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Photo:
    """Upright, C-contiguous pixels. `name` is the path as given, or None for a picture that came from memory."""

    pixels: Pixels
    name: str | None
    taken: str | None
    position: Position | None


@dataclass(frozen=True)
class Header:
    """The upright size, and the EXIF orientation (1 to 8) of the stored pixels."""

    width: int
    height: int
    orientation: int


def read_photo(source: PhotoSource) -> Photo:
    """Read a path, the bytes of a file, a PIL image or an RGB array. A contiguous array is used without a copy."""
    if isinstance(source, np.ndarray):
        return Photo(_checked_array(source), None, None, None)
    if isinstance(source, Image.Image):
        return _read_image(source)
    if isinstance(source, bytes | bytearray | memoryview):
        with _explained("The photo's bytes"):
            return _read_file(io.BytesIO(source), None)
    if isinstance(source, str | os.PathLike):
        name = os.fsdecode(source)
        with _explained(name), Path(name).open("rb") as file:
            return _read_file(file, name)
    raise GreenflyError(
        f"A {type(source).__name__} is not a photo. Pass one path, the bytes of a file, a PIL image or an RGB array."
    )


def read_upload(data: bytes, name: str, max_pixels: int) -> Photo:
    """A file's bytes under the user's name for it, with a limit of its own."""
    with _explained(name):
        return _read_file(io.BytesIO(data), name, max_pixels)


def read_header(path: str | os.PathLike[str]) -> Header:
    """A photo's size and orientation, without decoding it."""
    with _explained(os.fsdecode(path)), Path(path).open("rb") as file:
        image = _open(file)
        width, height = (image.height, image.width) if _pending_turn(image) >= 5 else image.size
        return Header(width, height, _orientation(image))


def scanner_dpi(file: IO[bytes]) -> float | None:
    """The resolution of a scan. Cameras and editors state one too, such as 72, 300 or 350, which measures nothing."""
    with suppress(Exception):  # Reading the photo says what is wrong with it.
        image = _open(file)
        tags, exposure = Image.Image.getexif(image), _tags(image, IFD.Exif)
        across, down = map(float, image.info["dpi"])
        maker, software = (" ".join(_text(tags.get(tag, "")) for tag in own).strip() for own in _MADE_WITH)
        is_scanner = bool(_SCANNER.search(maker) or _SCANNING_PROGRAM.search(software))
        is_camera = any(tag in exposure for tag in _OF_CAMERAS) or (bool(maker) and not is_scanner)
        if not is_camera and abs(across - down) < 0.5 and (150 if is_scanner else 400) <= round(across) <= 20_000:
            return round(across)  # A PNG holds whole dots a metre.
    return None


def turn_upright(pixels: Pixels, orientation: int) -> Pixels:
    """Undo an EXIF orientation."""
    if orientation == 1:
        return pixels
    import cv2  # Slow to import, but it turns a photo many times faster than NumPy.

    if orientation >= 5:
        pixels = np.asarray(cv2.transpose(pixels), np.uint8)
    if orientation != 5:
        cv2.flip(pixels, {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}[orientation], dst=pixels)
    return pixels


def _read_file(file: IO[bytes], name: str | None, max_pixels: int | None = None) -> Photo:
    image = _open(file, max_pixels)
    turn, taken, position = _pending_turn(image), _taken(image), _position(image)
    return Photo(turn_upright(decode(image, file), turn), name, taken, position)


def _read_image(image: Image.Image) -> Photo:
    with _explained(os.fsdecode(getattr(image, "filename", "") or "The PIL image")):
        _check_size(*image.size)
        # Only the file has the low bytes of 16-bit colour, and shows whether a HEIC is whole or a page is a preview.
        if (
            isinstance(image, ImageFile)
            and image.fp
            and not image.tell()
            and (has_deep_colour(image) or image.format == "HEIF" or (image.format == "TIFF" and image.tile))
        ):
            image.fp.seek(0)
            return _read_file(image.fp, None)
        image.load()  # A PNG's EXIF may follow its pixels.
        turn, taken, position = _pending_turn(image), _taken(image), _position(image)
        return Photo(turn_upright(to_srgb(to_rgb(image), image), turn), None, taken, position)


def _checked_array(array: NDArray[Any]) -> Pixels:
    if array.dtype != np.uint8:
        raise GreenflyError(f"The array holds {array.dtype}, not uint8. Scale it to 0-255 and use .astype('uint8').")
    if array.ndim != 3 or array.shape[2] != 3:
        raise GreenflyError(
            f"The array's shape is {array.shape}, not (height, width, 3). "
            "Put the RGB channels last; for grey or RGBA, pass PIL.Image.fromarray(array)."
        )
    with _explained("The array"):
        _check_size(array.shape[1], array.shape[0])
    return np.ascontiguousarray(array)


def _open(file: IO[bytes], max_pixels: int | None = None) -> ImageFile:
    image = open_image(file)
    if image is None:
        cause = "it is not a photo in a known format" if file.tell() else "it is empty"
        raise GreenflyError(f"{cause}. Copy it from the camera again, or save it as {FORMAT_NAMES}.")
    _check_size(*image.size, max_pixels)
    return image


def _check_size(width: int, height: int, limit: int | None = None) -> None:
    limit = limit or MAX_PIXELS
    if not width or not height:
        raise GreenflyError(f"it has no pixels ({width} x {height}). Was it cropped to nothing?")
    if width * height > limit:
        raise GreenflyError(
            f"it is {width:,} x {height:,} pixels, over the limit of {limit // 10**6} megapixels. "
            "Cut it into parts, or scan it at a lower resolution."
        )


def _pending_turn(image: Image.Image) -> int:
    """The orientation that is left for us to undo: Pillow turns a TIFF itself."""
    return 1 if image.format == "TIFF" else _orientation(image)


@contextmanager
def _explained(subject: str) -> Iterator[None]:
    """Turn any failure to read into an error that names the photo."""
    try:
        yield
    except GreenflyError as error:
        raise GreenflyError(f"{subject}: {error}") from None
    except FileNotFoundError:
        raise GreenflyError(f"{subject}: there is no such file. Check the path.") from None
    except IsADirectoryError:
        raise GreenflyError(f"{subject}: it is a folder, not a photo. Name a photo in it.") from None
    except PermissionError:
        raise GreenflyError(f"{subject}: reading it is not permitted. Check its permissions.") from None
    except MemoryError:
        raise GreenflyError(f"{subject}: it does not fit in this computer's memory. Cut it into parts.") from None
    except ImportError:
        raise  # A broken install is not the photo's fault.
    except Exception as error:  # The decoders raise a dozen kinds of error for damaged files.
        cause = " ".join(str(error).split())
        raise GreenflyError(
            f"{subject}: it is damaged or cut short ({cause}). Copy it from the camera again."
        ) from error


def _orientation(image: Image.Image) -> int:
    """1 to 8, where 1 is upright."""
    value = _tags(image).get(Base.Orientation, 1)
    return int(value) if value in range(1, 9) else 1


def _taken(image: Image.Image) -> str | None:
    """ISO 8601, with an offset only where the photo gives one. The plain DateTime tag is the last edit, so unused."""
    tags = _tags(image, IFD.Exif)
    for moment_tag, offset_tag in (
        (Base.DateTimeOriginal, Base.OffsetTimeOriginal),
        (Base.DateTimeDigitized, Base.OffsetTimeDigitized),
    ):
        if parts := _MOMENT.match(_text(tags.get(moment_tag))):
            with suppress(ValueError):  # A camera whose clock was never set writes zeros.
                moment = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*parts.groups()))
                offset = _OFFSET.fullmatch(_text(tags.get(offset_tag)))
                return moment.isoformat() + (offset[0] if offset else "")
    return None


def _position(image: Image.Image) -> Position | None:
    """None without a fix, which phones write as a void status, as 0/0 or as 0 N, 0 E."""
    tags = _tags(image, IFD.GPSInfo)
    if _text(tags.get(GPS.GPSStatus)) == "V":
        return None
    try:
        lat = {"N": 1, "S": -1}[_text(tags[GPS.GPSLatitudeRef])[:1].upper()] * _degrees(tags[GPS.GPSLatitude])
        lon = {"E": 1, "W": -1}[_text(tags[GPS.GPSLongitudeRef])[:1].upper()] * _degrees(tags[GPS.GPSLongitude])
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return None
    # Pillow reads 0/0 as NaN, which fails both comparisons.
    return Position(lat, lon) if abs(lat) <= 90 and abs(lon) <= 180 and (lat or lon) else None


def _degrees(parts: tuple[float, ...] | float) -> float:
    """From degrees, minutes and seconds, rounded to a millimetre."""
    listed = parts if isinstance(parts, tuple) else (parts,)
    return round(sum(abs(float(part)) / 60**place for place, part in enumerate(listed)), 8)


def _text(value: object) -> str:
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).strip("\0 ")


def _tags(image: Image.Image, directory: IFD | None = None) -> Mapping[int, Any]:
    """Cameras and editors write broken EXIF; whatever is broken counts as absent."""
    with suppress(Exception):  # Pillow's parser has no one error for a broken block.
        # The base class's method, because that of PNG decodes the whole picture in search of EXIF.
        exif = Image.Image.getexif(image)
        return exif.get_ifd(directory) if directory else {Base.Orientation: exif.get(Base.Orientation)}
    return {}
