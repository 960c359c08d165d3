"""From raw labels to sound boxes on the upright photo."""

from pathlib import Path

from greenfly.core.boxes import Boxes
from greenfly.data.formats.frames import choose_frame, frame_size, turn_box_upright
from greenfly.data.formats.raw import Corners, Frame, RawLabels
from greenfly.errors import GreenflyError
from greenfly.images.read import Header

_ROUNDING = 0.05  # pixels; a box that overhangs by less is clipped without a word
_CORNER_SHARE = 0.03


def fit_boxes(raw: RawLabels, photo: Path, header: Header, body_size: float | None, default: Frame | None) -> Boxes:
    """Whatever has to be changed is reported on `raw`."""
    frame = choose_frame(raw, photo, header, default)
    width, height = frame_size(header, frame)
    boxes = raw.boxes
    if raw.in_fractions:
        boxes = [(name, (x1 * width, y1 * height, x2 * width, y2 * height)) for name, (x1, y1, x2, y2) in boxes]
    if raw.points:
        boxes = boxes + _boxes_round_points(raw, body_size, width, height)
    _check_units(raw, photo, [corners for _, corners in boxes], width, height)
    boxes = _sound_boxes(raw, boxes, width, height)
    if frame == "stored":
        raw.report("unrotated", "the labels were drawn on the unrotated pixels, and are moved onto the upright photo.")
        boxes = [(name, turn_box_upright(corners, header)) for name, corners in boxes]
    return Boxes.of([corners for _, corners in boxes], [name for name, _ in boxes])


def _boxes_round_points(raw: RawLabels, body_size: float | None, width: int, height: int) -> list[tuple[str, Corners]]:
    if body_size is None:
        raise GreenflyError(f"{raw.file}: it holds points, not boxes. Give an insect's length with --body-size PIXELS.")
    if len(raw.points) >= 3 and all(max(x / width, y / height) < _CORNER_SHARE for _, x, y in raw.points):
        raise GreenflyError(
            f"{raw.file}: its points crowd into the photo's corner, so they are probably not in pixels. "
            "In ImageJ, remove the scale (Analyze > Set Scale) and measure again."
        )
    half = body_size / 2
    boxes = []
    for name, x, y in raw.points:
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


def _clipped(corners: Corners, width: int, height: int) -> Corners:
    x1, y1, x2, y2 = corners
    return max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)


def _described(name: str, corners: Corners) -> str:
    return f"the {name} box at {', '.join(f'{round(value, 1):g}' for value in corners)}"
