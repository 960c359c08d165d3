"""Reading labelled photos in any format and layout, as sound boxes on the upright photo.

Some tools turn a photo by its EXIF orientation before they show it, and some do not: labels are in one of two frames.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from greenfly.core.boxes import Boxes
from greenfly.core.sample import Dataset, Fault, Mask, Sample
from greenfly.data import LabelFrame
from greenfly.data.class_names import ClassLists
from greenfly.data.formats import FORMATS, LABEL_SUFFIXES, read_label_file
from greenfly.data.formats.base import Corners, LabelFile, RawLabels
from greenfly.data.formats.masks import find_masks, refuse_jpeg_masks
from greenfly.data.held_out import find_test_photos, is_test_data, lies_in_test
from greenfly.data.layout import Layout, PhotoIndex, folders_below, is_within, survey
from greenfly.data.metadata import FOLDER, Sidecars, read_metadata, same_boxes
from greenfly.errors import GreenflyError
from greenfly.images.read import Header, read_header
from greenfly.io.documents import MALFORMED, cause_of

_UNCHECKED = "a model made its labels and they are unchanged. Correct them, or give --accept-predictions."
_ROUNDING = 0.05  # pixels; a box that overhangs by less is clipped without a word
_CORNER_SHARE = 0.03
_OVERHANG = 1.02


def read_dataset(
    path: str | os.PathLike[str],
    *,
    body_size: float | None = None,
    metadata: Path | None = None,
    frame: LabelFrame | None = None,
    accept_predictions: bool = False,
    for_training: bool = False,
    marks: bool = False,
) -> Dataset:
    """Read a folder of labelled photos, or one label file. Samples are sorted by path, and labels by name.

    `body_size` is the side of the box round a clicked point, in pixels. `metadata` replaces the set's metadata.csv.
    `frame` settles which way up a rotated photo was labelled, where its label file cannot tell.
    `for_training` leaves the test photos out.
    `marks` is for photos in which only a few things are marked: a point becomes a box of no size, photos without a mark
    are passed over, and a mark outside its photo is refused.
    """
    given = Path(path)
    layout = survey(given, LABEL_SUFFIXES)
    if for_training and is_test_data(given):
        raise GreenflyError(f"{given}: these are test photos, which are kept for scoring. Name the training folder.")
    refuse_jpeg_masks(layout)
    masks = find_masks(layout)
    photos = [picture for picture in layout.pictures if picture not in masks]
    index = PhotoIndex(layout.root, photos)
    held_out = find_test_photos(layout, index) if for_training else set()
    files = [layout.wanted] if layout.wanted.is_file() else [*layout.label_files, *sorted(masks)]
    files = [file for file in files if file != metadata and not (for_training and lies_in_test(layout.root, file))]

    faults = layout.faults
    labelled = _match(_read_files(files, layout, index, faults), layout, index, faults)
    if marks:
        labelled = {photo: some for photo, raws in labelled.items() if (some := _with_marks(raws, faults))}
    else:
        faults += _unlabelled(photos, layout, labelled.keys() | held_out)
    facts = read_metadata(layout, index, metadata, faults)
    sidecars = Sidecars(layout.settings)
    samples: list[Sample] = []
    sought: list[set[str] | None] = []
    labels: set[str] = set()
    for photo in sorted(labelled.keys() - held_out):
        raws = labelled[photo]
        known = {**facts.get(photo, {}), FOLDER: "/".join(folders_below(layout.root, photo)) or "."}
        default = frame or ("upright" if photo.parent in sidecars.upright_folders else None)
        if (sample := _sample(photo, raws, known, body_size, default, marks, faults)) is None:
            continue
        predicted = sidecars.is_unchanged_prediction(sample) if raws[0].predicted is None else raws[0].predicted
        if predicted and not accept_predictions:
            faults.append(Fault(photo, "unchecked prediction", _UNCHECKED))
        else:
            samples.append(sample)
            named = (set(raws[0].looked_for) - sidecars.unsought(photo)).union(sample.boxes.labels.tolist())
            labels |= named
            sought.append(named if raws[0].looked_for else None)
    if not samples:
        raise _nothing_labelled(given, faults, held_out, marks)
    # Without a class list nothing tells what was passed over, so every label counts as sought.
    samples = [
        replace(sample, unsought=frozenset(labels - own)) if own is not None and own != labels else sample
        for sample, own in zip(samples, sought, strict=True)
    ]
    return Dataset(layout.root, tuple(sorted(labels)), tuple(samples), tuple(faults))


def _read_files(files: Iterable[Path], layout: Layout, index: PhotoIndex, faults: list[Fault]) -> Iterator[RawLabels]:
    class_lists = ClassLists(layout)
    for file in files:
        try:
            yield from read_label_file(LabelFile(file, file.stem in index, class_lists))
        except MALFORMED as error:
            if is_within(file, layout.wanted) or file.stem in index:
                faults.append(Fault(file, "unreadable", f"{cause_of(error)}. Nothing in this file is used."))


def _match(
    raws: Iterable[RawLabels], layout: Layout, index: PhotoIndex, faults: list[Fault]
) -> dict[Path, list[RawLabels]]:
    labelled: dict[Path, list[RawLabels]] = {}
    for raw in raws:
        # People rename a label file with its photo, and leave the name inside it as it was.
        photo = index.find(raw.file, raw.file.stem, hint=raw.photo) if raw.named_after_photo else None
        if photo is None and raw.photo:
            photo = index.find(raw.file, raw.photo)
        is_wanted = is_within(raw.file, layout.wanted)
        if photo is None and is_wanted:
            name = raw.file.stem if raw.named_after_photo else raw.photo
            faults.append(Fault(raw.file, "missing photo", f"there is no photo called `{name}`."))
        elif photo is not None and (is_wanted or is_within(photo, layout.wanted)):
            labelled.setdefault(photo, []).append(raw)
    return labelled


def _with_marks(raws: list[RawLabels], faults: list[Fault]) -> list[RawLabels]:
    faults += [fault for raw in raws if not (raw.boxes or raw.points) for fault in raw.faults]
    return [raw for raw in raws if raw.boxes or raw.points]


def _unlabelled(photos: Iterable[Path], layout: Layout, accounted_for: set[Path]) -> list[Fault]:
    return [
        Fault(photo, "unlabelled", "it has no labels, and is left out. If it is clean, give it an empty .txt file.")
        for photo in photos
        if photo not in accounted_for and is_within(photo, layout.wanted)
    ]


def _sample(
    photo: Path,
    raws: list[RawLabels],
    metadata: dict[str, str],
    body_size: float | None,
    frame: LabelFrame | None,
    marks: bool,
    faults: list[Fault],
) -> Sample | None:
    """None for a photo that cannot be read."""
    try:
        header = read_header(photo)
    except GreenflyError as error:
        faults.append(Fault(photo, "unreadable", str(error).removeprefix(f"{photo}: ")))
        return None
    first, *others = raws
    boxes = _fit_boxes(first, photo, header, body_size, frame, marks)
    faults += first.faults
    for other in others:
        # Masks come last and yield to boxes, which keep touching insects apart.
        yields = other.file.suffix.lower() == ".png" != first.file.suffix.lower()
        if not yields and not _alike(boxes, _fit_boxes(other, photo, header, body_size, frame, marks), marks):
            raise GreenflyError(f"{photo}: {first.file} and {other.file} label it differently. Remove the wrong one.")
        faults.append(Fault(other.file, "duplicated", f"{photo.name} takes its labels from {first.file}."))
    mask = None
    for raw in raws:
        if raw.mask_labels is not None and raw.size in (_frame_size(header, "upright"), _frame_size(header, "stored")):
            is_stored = _choose_frame(raw, photo, header, frame) == "stored"
            mask = Mask(raw.file, raw.mask_labels, header.orientation if is_stored else 1)
    return Sample(photo, header.width, header.height, boxes, metadata, mask=mask)


def _alike(first: Boxes, second: Boxes, marks: bool) -> bool:
    # `same_boxes` forgives the loss of a very thin box, and every point is one.
    room = (-10, -10, 10, 10) if marks else 0
    return same_boxes(first.with_corners(first.corners + room), second.with_corners(second.corners + room))


def _nothing_labelled(given: Path, faults: list[Fault], held_out: set[Path], marks: bool) -> GreenflyError:
    causes = ("unchecked prediction", "unreadable", "missing photo")
    if fault := next((fault for kind in causes for fault in faults if fault.kind == kind), None):
        advice = " Name the folder that holds both photos and labels." if fault.kind == "missing photo" else ""
        return GreenflyError(f"{given}: no labelled photo can be used. {fault.file}: {fault.message}{advice}")
    if held_out:
        return GreenflyError(f"{given}: it has labels only for test photos, which are kept for scoring. Label others.")
    found, titles = "marks" if marks else "labels", ", ".join(each.title for each in FORMATS.values())
    return GreenflyError(f"{given}: no {found} found. Is this the right place? greenfly reads {titles}.")


def _fit_boxes(
    raw: RawLabels, photo: Path, header: Header, body_size: float | None, default: LabelFrame | None, marks: bool
) -> Boxes:
    """Whatever has to be changed is reported on `raw`."""
    frame = _choose_frame(raw, photo, header, default)
    width, height = _frame_size(header, frame)
    boxes = raw.boxes
    if raw.in_fractions:
        boxes = [(name, (x1 * width, y1 * height, x2 * width, y2 * height)) for name, (x1, y1, x2, y2) in boxes]
    if raw.points:
        boxes = boxes + _boxes_round_points(raw, 0 if marks else body_size, width, height)
    if marks:
        boxes = _sound_marks(raw, photo, boxes, width, height)
    _check_units(raw, photo, [corners for _, corners in boxes], width, height)
    if not marks:
        boxes = _sound_boxes(raw, boxes, width, height)
    if frame == "stored":
        raw.report("unrotated", "the labels were drawn on the unrotated pixels, and are moved onto the upright photo.")
        boxes = [(name, _turn_box_upright(corners, header)) for name, corners in boxes]
    return Boxes.of([corners for _, corners in boxes], [name for name, _ in boxes])


def _boxes_round_points(raw: RawLabels, body_size: float | None, width: int, height: int) -> list[tuple[str, Corners]]:
    if body_size is None:
        raise GreenflyError(f"{raw.file}: it holds points, not boxes. Give an insect's length with --body-size PIXELS.")
    points = [(name, x * width, y * height) for name, x, y in raw.points] if raw.in_fractions else raw.points
    is_crowded = len(points) >= 3 and all(max(x / width, y / height) < _CORNER_SHARE for _, x, y in points)
    if is_crowded and not raw.in_fractions:
        raise GreenflyError(
            f"{raw.file}: its points crowd into the photo's corner, so they are probably not in pixels. "
            "In ImageJ, remove the scale (Analyze > Set Scale) and measure again."
        )
    half = body_size / 2
    boxes = []
    for name, x, y in points:
        corners = x - half, y - half, x + half, y + half
        # A click near the edge is no fault, though its box overhangs.
        boxes.append((name, _clipped(corners, width, height) if 0 <= x <= width and 0 <= y <= height else corners))
    return boxes


def _check_units(raw: RawLabels, photo: Path, boxes: list[Corners], width: int, height: int) -> None:
    outside = sum(x1 > width or y1 > height or x2 < 0 or y2 < 0 for x1, y1, x2, y2 in boxes)
    in_pixels = raw.in_fractions and any(x2 > 2 * width or y2 > 2 * height for _, _, x2, y2 in boxes)
    if in_pixels or outside > max(len(boxes) / 2, 1):
        expected = "fractions of its width and height" if raw.in_fractions else "its pixels"
        raise GreenflyError(
            f"{raw.file}: its labels lie far outside {photo} ({width}x{height}). "
            f"Export them again for this photo, in {expected}."
        )
    if boxes and min(width, height) > 2 and all(0 < x2 <= 1 and 0 < y2 <= 1 for _, _, x2, y2 in boxes):
        raise GreenflyError(f"{raw.file}: every box lies within the first pixel of {photo}. Export them in pixels.")


def _sound_boxes(
    raw: RawLabels, boxes: list[tuple[str, Corners]], width: int, height: int
) -> list[tuple[str, Corners]]:
    kept: dict[tuple[str, Corners], None] = {}
    for name, corners in boxes:
        x1, y1, x2, y2 = inside = corners
        if x1 < 0 or y1 < 0 or x2 > width or y2 > height:
            inside = _clipped(corners, width, height)
        if x1 >= x2 or y1 >= y2:
            raw.report("empty box", f"{_described(name, corners)} has no area, and is left out.")
        elif inside[0] >= inside[2] or inside[1] >= inside[3]:
            raw.report("out of bounds", f"{_described(name, corners)} lies outside the photo, and is left out.")
        elif (name, inside) in kept:
            raw.report("duplicated", f"{_described(name, corners)} is listed again; one is kept.")
        else:
            kept[name, inside] = None
            if inside is not corners and max(-x1, -y1, x2 - width, y2 - height) > _ROUNDING:
                raw.report("out of bounds", f"{_described(name, corners)} crosses the photo's edge, and is clipped.")
    return list(kept)


def _sound_marks(
    raw: RawLabels, photo: Path, boxes: list[tuple[str, Corners]], width: int, height: int
) -> list[tuple[str, Corners]]:
    """Each of a few marks matters, so none is left out. A box without area is a click."""
    kept: dict[tuple[str, Corners], None] = {}
    for name, (x1, y1, x2, y2) in boxes:
        x, y = (x1 + x2) / 2, (y1 + y2) / 2
        if not (0 <= x <= width and 0 <= y <= height):
            raise GreenflyError(
                f"{raw.file}: the {name} mark at {round(x, 1):g}, {round(y, 1):g} lies outside {photo} "
                f"({width}x{height}). Move or remove the mark, or use the photo that was marked."
            )
        kept[name, _clipped((x1, y1, x2, y2), width, height) if x1 < x2 and y1 < y2 else (x, y, x, y)] = None
    return list(kept)


def _clipped(corners: Corners, width: int, height: int) -> Corners:
    x1, y1, x2, y2 = corners
    return max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)


def _described(name: str, corners: Corners) -> str:
    return f"the {name} box at {', '.join(f'{round(value, 1):g}' for value in corners)}"


def _frame_size(header: Header, frame: LabelFrame) -> tuple[int, int]:
    on_its_side = frame == "stored" and header.orientation >= 5
    return (header.height, header.width) if on_its_side else (header.width, header.height)


def _choose_frame(raw: RawLabels, photo: Path, header: Header, default: LabelFrame | None) -> LabelFrame:
    """The frame that the stated size and the labels' reach leave possible; if they cannot tell, the known one."""
    frames: list[LabelFrame] = ["upright"] if header.orientation == 1 else ["upright", "stored"]
    by_size = [frame for frame in frames if raw.size in (None, _frame_size(header, frame))]
    if raw.size and not by_size:
        change = "rotated" if raw.size == (header.height, header.width) else "resized"
        raise GreenflyError(
            f"{raw.file}: it gives the size {raw.size[0]:g}x{raw.size[1]:g}, but {photo} is "
            f"{header.width}x{header.height}. Was the photo {change} after labelling? Use the one that was labelled."
        )
    if len(frames) == 1 or not (raw.boxes or raw.points):
        return "upright"
    by_reach = [frame for frame in frames if raw.in_fractions or _fits(raw, *_frame_size(header, frame))] or frames
    possible = [frame for frame in by_size if frame in by_reach]
    if chosen := possible[0] if len(possible) == 1 else raw.frame or default:
        return chosen
    raise GreenflyError(
        f"{raw.file}: {photo} is stored rotated (EXIF orientation {header.orientation}), and this file cannot tell "
        "which way up it was labelled. Give --frame upright if your tool showed it the right way up, "
        "or else --frame stored."
    )


def _turn_box_upright(corners: Corners, header: Header) -> Corners:
    """Move a box from the stored pixels onto the upright photo."""
    x1, y1, x2, y2 = corners
    if header.orientation >= 5:
        x1, y1, x2, y2 = y1, x1, y2, x2
    if header.orientation in (2, 3, 6, 7):
        x1, x2 = header.width - x2, header.width - x1
    if header.orientation in (3, 4, 7, 8):
        y1, y2 = header.height - y2, header.height - y1
    return x1, y1, x2, y2


def _fits(raw: RawLabels, width: int, height: int) -> bool:
    reach = [corners[2:] for _, corners in raw.boxes] + [point[1:] for point in raw.points]
    return all(x <= width * _OVERHANG and y <= height * _OVERHANG for x, y in reach)
