"""A PNG mask as one number a pixel."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from greenfly.data.formats.legend import Colour
from greenfly.errors import GreenflyError
from greenfly.images.formats import open_image
from greenfly.images.read import MAX_PIXELS

WHITE = (255, 255, 255)
JPEG_MASK = "this mask is saved as JPEG, which smears its values"
_BINARY = (255, 65535)


@dataclass(frozen=True, eq=False)
class MaskPixels:
    """0 is black, clear or the first index. In a mask that `is_painted`, the other values only tell colours apart."""

    values: NDArray[np.integer]
    colours: dict[int, Colour]
    """How each value that occurs looks."""
    has_palette: bool = False
    is_painted: bool = False

    @property
    def is_binary(self) -> bool:
        present = self.colours.keys() - {0}
        return len(present) == 1 and (self.is_painted or present <= set(_BINARY))


def read_pixels(mask: Path) -> MaskPixels:
    with mask.open("rb") as file:
        image = open_image(file)
        if image is None or image.width * image.height > MAX_PIXELS:
            raise ValueError(f"it is not a picture of at most {MAX_PIXELS // 10**6} megapixels")
        if image.format == "JPEG":
            raise GreenflyError(f"{mask}: despite its name, {JPEG_MASK}. Export the masks again, as PNG.")
        pixels = np.asarray(image.convert("L") if image.mode == "1" else image)
    if image.mode == "P":
        palette = image.getpalette() or []
        colours = {value: tuple(palette[3 * value : 3 * value + 3]) for value in _present(pixels)}
        return MaskPixels(pixels, colours, has_palette=True)
    if pixels.ndim == 3:
        pixels = _without_alpha(pixels)
        if (pixels != pixels[..., :1]).any():
            return _painted(pixels)
        pixels = pixels[..., 0]  # grey saved as colour keeps its values
    greys = _present(pixels)
    return MaskPixels(pixels, {value: WHITE if value in _BINARY else (value,) * 3 for value in greys})


def _present(values: NDArray[np.integer]) -> list[int]:
    """Masks are made of long runs, so the starts of those are far fewer to sort."""
    flat = values.ravel()
    present: list[int] = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist()
    return present


def _without_alpha(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if pixels.shape[2] not in (2, 4):
        return pixels
    colours, alpha = pixels[..., :-1], pixels[..., -1:]
    return np.where(alpha > 0, colours, 0) if colours.any() or alpha.all() else alpha


def _painted(pixels: NDArray[np.uint8]) -> MaskPixels:
    values = pixels[..., 0].astype(np.int32) << 16 | pixels[..., 1].astype(np.int32) << 8 | pixels[..., 2]
    return MaskPixels(values, {value: tuple(value.to_bytes(3)) for value in _present(values)}, is_painted=True)
