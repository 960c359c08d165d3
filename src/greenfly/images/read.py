"""Read a photo, wherever it comes from, as upright 8-bit RGB. Safe to call from many threads."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ImageFile import ImageFile

from greenfly.core.boxes import Pixels
from greenfly.core.result import Position
from greenfly.errors import GreenflyError
from greenfly.images.decode import decode, has_deep_colour, to_rgb, turn_upright
from greenfly.images.exif import read_orientation, read_position, read_taken
from greenfly.images.formats import FORMAT_NAMES, open_image

PhotoSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]

MAX_PIXELS = 500_000_000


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
        return Header(width, height, read_orientation(image))


def _read_file(file: IO[bytes], name: str | None, max_pixels: int | None = None) -> Photo:
    image = _open(file, max_pixels)
    turn, taken, position = _pending_turn(image), read_taken(image), read_position(image)
    return Photo(turn_upright(decode(image, file), turn), name, taken, position)


def _read_image(image: Image.Image) -> Photo:
    with _explained(os.fsdecode(getattr(image, "filename", "") or "The PIL image")):
        _check_size(*image.size)
        # Only the file has the low bytes of 16-bit colour, and shows whether a HEIC is whole.
        if (
            isinstance(image, ImageFile)
            and image.fp
            and not image.tell()
            and (has_deep_colour(image) or image.format == "HEIF")
        ):
            image.fp.seek(0)
            return _read_file(image.fp, None)
        image.load()  # A PNG's EXIF may follow its pixels.
        turn, taken, position = _pending_turn(image), read_taken(image), read_position(image)
        return Photo(turn_upright(to_rgb(image), turn), None, taken, position)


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
        cause = "it is not a photo in a known format" if file.read(1) else "it is empty"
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
    return 1 if image.format == "TIFF" else read_orientation(image)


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
