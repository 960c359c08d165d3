"""PNG masks, binary or with a class number a pixel. Each connected patch is one object."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from greenfly.core.errors import GreenflyError
from greenfly.data.formats.class_names import ClassNames
from greenfly.data.formats.layout import SIDECAR, Layout, folders_below
from greenfly.data.formats.match import stem_key
from greenfly.data.formats.parse import MALFORMED
from greenfly.data.formats.raw import RawLabels
from greenfly.images.formats import open_image
from greenfly.images.read import MAX_PIXELS

MAX_UNNAMED_CLASSES = 16
_MASK_FOLDER = re.compile(r"(?i)(.*[ _-])?(masks?|labels?|annotations?|gt|seg)([ _-].*)?|.*masks|segmentation.*")
_MASK_ENDING = re.compile(r"(?i)[ _.-](mask|label|gt|seg)$")
_BACKGROUND = ("background", "_background_", "__background__")
_VOID = 255  # what VOC's palette masks put on outlines


def find_masks(layout: Layout) -> set[Path]:
    """The PNG files that are named after another picture, and that their name, folder or lack of colour gives away."""
    ours = {file.parent for file in layout.settings if file.name == SIDECAR}
    pngs = [file for file in layout.pictures if file.suffix.lower() == ".png" and file.parent not in ours]
    if not pngs:
        return set()
    hinted = {
        png
        for png in pngs
        if _MASK_ENDING.search(png.stem) or any(map(_MASK_FOLDER.fullmatch, folders_below(layout.root, png)))
    }
    stems = {stem_key(picture.name) for picture in layout.pictures if picture not in hinted}
    masks = {png for png in hinted if stem_key(_photo_stem(png)) in stems}
    if masks or any(file.suffix.lower() == ".json" or stem_key(file.stem) in stems for file in layout.label_files):
        return masks
    stems = {stem_key(picture.name) for picture in layout.pictures if picture.suffix.lower() != ".png"}
    return {png for png in pngs if stem_key(png.name) in stems and _is_colourless(png)}


def read_mask(file: Path, classes: ClassNames) -> RawLabels:
    import cv2  # slow to import, and only masks need it

    values, has_palette = _read_values(file)
    looked_for = [name for name in classes.looked_for if name not in _BACKGROUND]
    raw = RawLabels(file, _photo_stem(file), size=(values.shape[1], values.shape[0]), looked_for=looked_for)
    present = [int(value) for value in np.unique(values) if value]
    if classes.file is None and len(present) > MAX_UNNAMED_CLASSES:
        raise GreenflyError(
            f"{file}: it holds {len(present)} values, so it has soft edges or a number for each object. "
            "Save masks with one value a class."
        )
    first_class = 1 if classes.names.get(0) in _BACKGROUND else 0
    for value in present:
        is_binary = present == [value] and value in (255, 65535)
        if value == _VOID and has_palette and not is_binary:
            continue
        name = classes.name(first_class + (0 if is_binary else value - 1), raw)
        patches = cv2.connectedComponentsWithStats((values == value).astype(np.uint8), connectivity=8)[2]
        for left, top, width, height, _ in patches[1:].tolist():
            raw.add_outline(name, (left, left + width), (top, top + height))
    return raw


def _photo_stem(mask: Path) -> str:
    return _MASK_ENDING.sub("", mask.stem)


def _is_colourless(png: Path) -> bool:
    try:
        with png.open("rb") as file:
            image = open_image(file)
            return image is not None and not image.mode.startswith("RGB")
    except MALFORMED:
        return False


def _read_values(mask: Path) -> tuple[NDArray[np.integer], bool]:
    with mask.open("rb") as file:
        image: Image.Image | None = open_image(file)
        if image is None or image.width * image.height > MAX_PIXELS:
            raise ValueError(f"it is not a picture of at most {MAX_PIXELS // 10**6} megapixels")
        values = np.asarray(image.convert("L") if image.mode == "1" else image)
    if values.ndim == 3:
        values = _without_channels(mask, values)
    return values, image.mode == "P"


def _without_channels(mask: Path, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Grey saved as colour keeps its values; one colour on a black or clear ground is binary."""
    if pixels.shape[2] in (2, 4):
        colours, alpha = pixels[..., :-1], pixels[..., -1:]
        pixels = np.where(alpha > 0, colours, 0) if colours.any() or alpha.all() else alpha
    if (pixels == pixels[..., :1]).all():
        return pixels[..., 0]
    painted = pixels.any(axis=2)
    colours = pixels[painted]
    if (colours != colours[0]).any():
        raise GreenflyError(f"{mask}: it has several colours, which do not name classes. Save it as an indexed PNG.")
    return np.asarray(painted * 255, np.uint8)
