"""From a person's marks on one photo to examples: the candidate that each mark means, and how it looks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from greenfly.core.boxes import Boxes, Floats
from greenfly.core.geometry import overlaps
from greenfly.detect.candidates import POSES, SAME_THING, Described, Search, are_among
from greenfly.detect.counter import Counter
from greenfly.detect.spots import LONGEST, SHORTEST, spot_at, square_boxes
from greenfly.detect.view import PhotoView
from greenfly.errors import GreenflyError

_LEAST_MERIT, _PLAIN_SCORE = 0.02, 0.3
_LOOSEST_BOX = 6  # People draw boxes up to this many times as long as the insect.


class Marked(NamedTuple):
    """A photo in which a few things are marked. A box of no size is a point."""

    name: str
    view: PhotoView
    marks: Boxes


class Examples(NamedTuple):
    """A row for each pose."""

    marks: NDArray[np.str_]
    described: Described
    proposed: Floats
    spots: Floats
    unmarked: Described


def examples_in(counter: Counter, marked: Marked, windows: int) -> Examples:
    """`windows` are spent on each kind of unmarked candidate, unless the view has them all already."""
    view, proposals = marked.view, counter.proposals(marked.view)
    _check_inside(marked)
    meant, spots = zip(*(_meant(view, proposals, each) for each in _sized(marked.marks, proposals)), strict=True)
    things, spots_found = Boxes.join(meant), np.array(spots)
    kept = _without_repeats(marked, things)
    marks, things, spots_found = marked.marks.labels[kept], things[kept], spots_found[kept]
    others = counter.candidates(view, Search.for_examples(marks, things.scores, spots_found), windows)
    unmarked = others.only(~are_among(others.found, things))
    rows = np.arange(len(things)).repeat(POSES)
    return Examples(marks[rows], counter.in_poses(view, things), things.scores[rows], spots_found[rows], unmarked)


def _sized(marks: Boxes, proposals: Boxes) -> Floats:
    """A point on a missed aphid means something no larger than the photo's other aphids, and not the leaf under it."""
    corners = marks.corners.copy()
    for label in set(marks.labels.tolist()):
        lengths = proposals.lengths[(proposals.labels == label) & (proposals.scores >= _PLAIN_SCORE)]
        if len(lengths) >= 3:
            corners[(marks.labels == label) & (marks.lengths == 0)] += (
                np.quantile(lengths, 0.8) * np.array([-1, -1, 1, 1]) / 2
            )
    return corners


def _meant(view: PhotoView, proposals: Boxes, corners: Floats) -> tuple[Boxes, list[float]]:
    """The proposal at a mark, or else the spot there; and that spot's length and contrast."""
    point, drawn = (corners[:2] + corners[2:]) / 2, float((corners[2:] - corners[:2]).max())
    lengths = np.maximum(proposals.lengths, 1)
    merits = np.sqrt(proposals.scores)
    merits *= _bell(np.linalg.norm(proposals.centres - point, axis=1) / (drawn or lengths + 4), 0.2)
    if drawn:
        merits *= _bell(np.log(lengths / drawn), np.where(lengths > drawn, 0.4, 1.2))
    best = proposals[np.argsort(-merits)[:1]] if merits.max(initial=0) > _LEAST_MERIT else None
    shortest, longest = max(drawn / _LOOSEST_BOX, SHORTEST), max(drawn or LONGEST, SHORTEST)
    centre, spot = spot_at(view.lit, point, shortest, longest)
    thing = best or square_boxes(centre[None], spot.length).clipped(view.lit.width, view.lit.height)
    return thing, [spot.length, *spot.contrast]


def _bell(values: Floats, spread: Floats | float) -> Floats:
    return np.asarray(np.exp(-0.5 * np.square(values / spread)))


def _check_inside(marked: Marked) -> None:
    size = marked.view.pyramid.width, marked.view.pyramid.height
    for label, (x, y) in zip(marked.marks.labels, marked.marks.centres, strict=True):
        if not (0 <= x <= size[0] and 0 <= y <= size[1]):
            raise GreenflyError(
                f"{marked.name}: the {label} mark at {x:.0f}, {y:.0f} lies outside the photo, which measures "
                f"{size[0]} x {size[1]}. Move or remove it."
            )


def _without_repeats(marked: Marked, things: Boxes) -> NDArray[np.bool_]:
    """Which marks are the first on their thing."""
    one, other, overlap = overlaps(things.corners, things.corners)
    same = (one < other) & (overlap > SAME_THING)
    labels, centres = marked.marks.labels, marked.marks.centres
    for first, second in zip(one[same], other[same], strict=True):
        if labels[first] != labels[second]:
            x, y = centres[second]
            raise GreenflyError(
                f"{marked.name}: the same thing, at {x:.0f}, {y:.0f}, is marked both {labels[first]} and "
                f"{labels[second]}. Remove the wrong mark."
            )
    return np.isin(np.arange(len(things)), other[same], invert=True)
