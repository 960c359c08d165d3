"""PNG masks, binary or with a class number or colour a pixel. Each connected patch is one object."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from greenfly.data.class_names import BACKGROUND, ClassNames, Colour
from greenfly.data.formats.base import Corners, LabelFile, RawLabels
from greenfly.data.layout import LABELMAP, SIDECAR, Layout, folders_below, stem_key
from greenfly.errors import GreenflyError
from greenfly.images.formats import open_image
from greenfly.images.pyramid import read_reduced
from greenfly.images.read import MAX_PIXELS
from greenfly.io.documents import MALFORMED

_MAX_UNNAMED_CLASSES = 16
_MASK_FOLDER = re.compile(r"(?i)(.*[ _-])?(masks?|labels?|annotations?|gt|seg)([ _-].*)?|.*masks|segmentation.*")
_MASK_ENDING = re.compile(r"(?i)[ _.-](mask|label|gt|seg)$")
_CLASS_MASKS, _OBJECT_MASKS = "SegmentationClass", "SegmentationObject"
_NAME_COLOURS = f"Name each colour in a {LABELMAP}, in lines like `aphid:250,50,83::`."
_VOID = 255  # what VOC's palette masks put on outlines
_WHITE = (255, 255, 255)
_JPEG_MASK = "this mask is saved as JPEG, which smears its values"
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


def read(file: LabelFile) -> list[RawLabels]:
    """Nothing for a mask of objects, which is read with its mask of classes."""
    path, classes = file.path, file.classes(legends=True)
    if _twin(path, _OBJECT_MASKS, _CLASS_MASKS):
        return []
    if _OBJECT_MASKS in path.parts:
        raise ValueError(f"it tells objects apart, but no mask in {_CLASS_MASKS} gives their classes")
    mask = read_pixels(path)
    objects = _read_objects(path, mask)
    looked_for = [name for name in classes.looked_for if name not in BACKGROUND]
    raw = RawLabels(path, _photo_stem(path), size=(mask.values.shape[1], mask.values.shape[0]), looked_for=looked_for)
    named = _named_by_colour(mask, classes, path) or _named_by_number(mask, classes, raw)
    raw.mask_labels = {value: name for value, name in named.items() if name not in BACKGROUND}
    for value, name in raw.mask_labels.items():
        raw.boxes += [(name, corners) for corners in _boxes(mask.values == value, objects)]
    return [raw]


def find_masks(layout: Layout) -> set[Path]:
    """The PNG files that are named after another picture, and that their name, folder or lack of colour gives away."""
    ours = {file.parent for file in layout.settings if file.name == SIDECAR}
    pngs = [file for file in layout.pictures if file.suffix.lower() == ".png" and file.parent not in ours]
    if not pngs:
        return set()
    hinted = {png for png in pngs if _is_hinted(png, layout)}
    stems = {stem_key(picture.name) for picture in layout.pictures if picture not in hinted}
    masks = {png for png in hinted if stem_key(_photo_stem(png)) in stems}
    if masks or any(file.suffix.lower() == ".json" or stem_key(file.stem) in stems for file in layout.label_files):
        return masks
    stems = {stem_key(picture.name) for picture in layout.pictures if picture.suffix.lower() != ".png"}
    return {png for png in pngs if stem_key(png.name) in stems and _is_colourless(png)}


def refuse_jpeg_masks(layout: Layout) -> None:
    """JPEG smears a mask's values, which would give rings of false objects. Such a file would pass for a photo."""
    hinted = {file for file in layout.pictures if _is_hinted(file, layout)}
    stems = {stem_key(picture.name) for picture in layout.pictures if picture not in hinted}
    labelled = {stem_key(file.name) for file in hinted if file.suffix.lower() == ".png"}
    labelled |= {stem_key(file.stem) for file in layout.label_files}
    stems -= labelled
    for file in sorted(hinted):
        is_orphan = stem_key(_photo_stem(file)) in stems
        if file.suffix.lower() in (".jpg", ".jpeg") and is_orphan and _looks_like_a_mask(file):
            raise GreenflyError(f"{file}: {_JPEG_MASK}. Export the masks again, as PNG.")


def read_pixels(mask: Path) -> MaskPixels:
    with mask.open("rb") as file:
        image = open_image(file)
        if image is None or image.width * image.height > MAX_PIXELS:
            raise ValueError(f"it is not a picture of at most {MAX_PIXELS // 10**6} megapixels")
        if image.format == "JPEG":
            raise GreenflyError(f"{mask}: despite its name, {_JPEG_MASK}. Export the masks again, as PNG.")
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
    return MaskPixels(pixels, {value: _WHITE if value in _BINARY else (value,) * 3 for value in greys})


def _is_hinted(picture: Path, layout: Layout) -> bool:
    folders = folders_below(layout.root, picture)
    return bool(_MASK_ENDING.search(picture.stem)) or any(map(_MASK_FOLDER.fullmatch, folders))


def _looks_like_a_mask(file: Path) -> bool:
    """Mostly black, as a photo or an overlay is not."""
    return bool(np.median(read_reduced(file, 64).max(axis=2)) < 8)


def _twin(file: Path, own_folder: str, other_folder: str) -> Path | None:
    twin = Path(*(other_folder if part == own_folder else part for part in file.parts))
    return twin if twin != file and twin.is_file() else None


def _read_objects(file: Path, mask: MaskPixels) -> NDArray[np.integer] | None:
    if (twin := _twin(file, _CLASS_MASKS, _OBJECT_MASKS)) is None:
        return None
    objects = read_pixels(twin).values
    if objects.shape != mask.values.shape:
        raise GreenflyError(f"{twin}: its size is not that of {file}. Export both again.")
    return objects


def _named_by_colour(mask: MaskPixels, classes: ClassNames, file: Path) -> dict[int, str]:
    """Nothing for a mask whose values are class numbers."""
    known = classes.legend.by_colour if classes.legend else {}
    if not known:
        return {}
    named = {}
    for value, colour in mask.colours.items():
        if names := known.get(colour):
            if len(names) > 1:
                raise GreenflyError(f"{classes.file}: {' and '.join(sorted(names))} share a colour. Give each its own.")
            (named[value],) = names
        elif value and not _is_void(mask, value):
            if mask.is_painted:
                raise GreenflyError(f"{file}: {classes.file} does not name its colour {_spelled(colour)}. Add it.")
            return {}
    return named


def _named_by_number(mask: MaskPixels, classes: ClassNames, raw: RawLabels) -> dict[int, str]:
    present = [value for value in mask.colours if value and not _is_void(mask, value)]
    if mask.is_painted and not mask.is_binary:
        raise GreenflyError(f"{raw.file}: it has several colours, which do not name classes. {_NAME_COLOURS}")
    if classes.file is None and len(present) > _MAX_UNNAMED_CLASSES:
        raise GreenflyError(
            f"{raw.file}: it holds {len(present)} values, so it has soft edges or a number for each object. "
            "Save masks with one value a class."
        )
    first_class = 1 if classes.legend or classes.names.get(0) in BACKGROUND else 0
    named = {}
    for value in present:
        is_numbered = not mask.is_binary or (classes.legend and not mask.is_painted and value in classes.names)
        named[value] = raw.class_name(first_class + (value - 1 if is_numbered else 0), classes)
        _check_colour(classes, named[value], mask.colours[value], raw.file)
    return named


def _is_void(mask: MaskPixels, value: int) -> bool:
    return value == _VOID and mask.has_palette and not mask.is_binary


def _check_colour(classes: ClassNames, name: str, colour: Colour, file: Path) -> None:
    """Masks with one colour each look binary one by one, though each colour may be another class."""
    if len(set(colour)) > 1 or colour == _WHITE:
        first, first_file = classes.colours_met.setdefault(name, (colour, file))
        if first != colour:
            raise GreenflyError(
                f"{file}: its colour {_spelled(colour)} and the {_spelled(first)} of {first_file} "
                f"would both be read as `{name}`. {_NAME_COLOURS}"
            )


def _spelled(colour: Colour) -> str:
    return ",".join(map(str, colour))


def _boxes(region: NDArray[np.bool_], objects: NDArray[np.integer] | None) -> Iterator[Corners]:
    import cv2  # slow to import, and only masks need it

    if objects is not None:
        ys, xs = np.nonzero(region & (objects != 0))
        owners = objects[ys, xs]
        for owner in np.unique(owners):
            own_xs, own_ys = xs[owners == owner], ys[owners == owner]
            yield int(own_xs.min()), int(own_ys.min()), int(own_xs.max()) + 1, int(own_ys.max()) + 1
        region = region & (objects == 0)
    patches = cv2.connectedComponentsWithStats(region.astype(np.uint8), connectivity=8)[2]
    for left, top, width, height, _ in patches[1:].tolist():
        yield left, top, left + width, top + height


def _photo_stem(mask: Path) -> str:
    return _MASK_ENDING.sub("", mask.stem)


def _is_colourless(png: Path) -> bool:
    try:
        with png.open("rb") as file:
            image = open_image(file)
            return image is not None and not image.mode.startswith("RGB")
    except MALFORMED:
        return False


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
