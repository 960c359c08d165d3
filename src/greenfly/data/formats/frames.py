"""Labels on rotated photos. Some tools turn a photo by its EXIF orientation before they show it, and some do not."""

from pathlib import Path

from greenfly.data.formats.raw import Corners, Frame, RawLabels
from greenfly.errors import GreenflyError
from greenfly.images.read import Header

_OVERHANG = 1.02


def frame_size(header: Header, frame: Frame) -> tuple[int, int]:
    on_its_side = frame == "stored" and header.orientation >= 5
    return (header.height, header.width) if on_its_side else (header.width, header.height)


def choose_frame(raw: RawLabels, photo: Path, header: Header, default: Frame | None) -> Frame:
    """The frame that the stated size and the labels' reach leave possible; if they cannot tell, the known one."""
    frames: list[Frame] = ["upright"] if header.orientation == 1 else ["upright", "stored"]
    by_size = [frame for frame in frames if raw.size in (None, frame_size(header, frame))]
    if raw.size and not by_size:
        change = "rotated" if raw.size == (header.height, header.width) else "resized"
        raise GreenflyError(
            f"{raw.file}: it gives the size {raw.size[0]:g}x{raw.size[1]:g}, but {photo} is "
            f"{header.width}x{header.height}. Was the photo {change} after labelling? Use the one that was labelled."
        )
    if len(frames) == 1 or not (raw.boxes or raw.points):
        return "upright"
    by_reach = [frame for frame in frames if raw.in_fractions or _fits(raw, *frame_size(header, frame))] or frames
    possible = [frame for frame in by_size if frame in by_reach]
    if chosen := possible[0] if len(possible) == 1 else raw.frame or default:
        return chosen
    raise GreenflyError(
        f"{raw.file}: {photo} is stored rotated (EXIF orientation {header.orientation}), and this file cannot tell "
        "which way up it was labelled. Give --frame upright if your tool showed it the right way up, "
        "or else --frame stored."
    )


def turn_box_upright(corners: Corners, header: Header) -> Corners:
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
