"""Photos with their hits, misses and false alarms drawn over them in SVG."""

import base64
from collections.abc import Mapping, Sequence

import numpy as np

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.geometry import intersection
from greenfly.core.sample import Sample
from greenfly.evaluate.evaluation import Evaluation
from greenfly.evaluate.markup import key, text
from greenfly.evaluate.scores import JudgedPhoto
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo
from greenfly.images.reduced import reduced

WORST_PHOTOS = 6

_COLOURS = {"hit": "#4de8ff", "miss": "#ff2bd6", "false alarm": "#ff7a00"}
_SIDE = 800
_OBJECTS_ACROSS = 20
"""A view that is this many objects wide shows each one well."""


def worst_photos(evaluation: Evaluation) -> str:
    outcomes = [photo.outcomes() for photo in evaluation.photos]
    mistakes = np.array([len(misses) + len(false_alarms) for _, misses, false_alarms in outcomes])
    worst = [index for index in np.argsort(-mistakes, kind="stable")[:WORST_PHOTOS] if mistakes[index]]
    if not worst:
        return "<p>No photo has a miss or a false alarm.</p>"
    switch = '<label class="switch"><input type="checkbox" checked> Show boxes</label>'
    return switch + key(_COLOURS) + "".join(_figure(evaluation.samples[index], outcomes[index]) for index in worst)


def models_side_by_side(title: str, sample: Sample, photos: Mapping[str, JudgedPhoto], beside: str) -> str:
    """One photo as each model counted it, where its insects are most crowded. The HTML `beside` comes first."""
    pixels = read_photo(sample.photo).pixels
    window = _close_up(sample, sample.boxes) if len(sample.boxes) else None
    window = np.array([0, 0, sample.width, sample.height], np.float64) if window is None else window
    figures = (
        f'<figure><div class="views">{_view(pixels, window, photo.outcomes())}</div><figcaption><b>{text(name)}</b>'
        f"{len(photo.counted):,} of {len(photo.truth):,} in all</figcaption></figure>"
        for name, photo in photos.items()
    )
    return (
        f'<h3>{text(title)}</h3><div class="scene"><div>{beside}</div><div><div class="models">{"".join(figures)}</div>'
        f"{key(_COLOURS)}<small>{text(sample.photo.name)}</small></div></div>"
    )


def _figure(sample: Sample, outcomes: Sequence[Boxes]) -> str:
    hits, misses, false_alarms = map(len, outcomes)
    pixels = read_photo(sample.photo).pixels
    whole = np.array([0, 0, sample.width, sample.height], np.float64)
    window = _close_up(sample, Boxes.join(outcomes[1:]))
    if window is None:
        views = _view(pixels, whole, outcomes)
    else:
        frame = f'<path class="window" d="{_outline(window[None])}"/>'
        views = _view(pixels, whole, outcomes, frame) + _view(pixels, window, outcomes)
    return (
        f'<figure><figcaption><b title="{text(sample.photo)}">{text(sample.photo.name)}</b> '
        f"{hits + misses:,} true, {hits + false_alarms:,} counted · hits {hits:,} · misses {misses:,} · "
        f'false alarms {false_alarms:,}</figcaption><div class="views">{views}</div></figure>'
    )


def _close_up(sample: Sample, mistakes: Boxes) -> Floats | None:
    """The square that holds the most mistakes, if they are too small to be seen in the whole photo."""
    size = np.array([sample.width, sample.height])
    side = min(max(round(_OBJECTS_ACROSS * float(np.median(mistakes.lengths))), 64), size.min())
    if 1.5 * side > size.max():
        return None
    centres = mistakes.centres
    tried = centres[:: len(centres) // 200 + 1]
    near = np.abs(tried[:, None] - centres).max(axis=2) <= side / 2
    crowd = centres[near[near.sum(axis=1).argmax()]]
    corner = np.rint((crowd.min(axis=0) + crowd.max(axis=0) - side) / 2).clip(0, size - side)
    return np.concatenate([corner, corner + side])


def _view(pixels: Pixels, window: Floats, outcomes: Sequence[Boxes], extra: str = "") -> str:
    left, top, right, bottom = window.astype(int)
    width, height = right - left, bottom - top
    part = reduced(pixels[top:bottom, left:right], _SIDE)
    jpeg = base64.b64encode(encode_jpeg(part, 80)).decode()
    outlines = [_outline(boxes.corners[intersection(boxes.corners, window) > 0]) for boxes in outcomes]
    rims = f'<path class="rim" d="{"".join(outlines)}"/>'
    paths = (f'<path stroke="{colour}" d="{line}"/>' for colour, line in zip(_COLOURS.values(), outlines, strict=True))
    return (
        f'<svg viewBox="{left} {top} {width} {height}" width="{width}" height="{height}" '
        f'style="flex:{width / height:.4f} 1 0;max-width:{36 * width / height:.1f}rem">'
        f'<image x="{left}" y="{top}" width="{width}" height="{height}" preserveAspectRatio="none" '
        f'href="data:image/jpeg;base64,{jpeg}"/><g class="boxes">{rims}{"".join(paths)}</g>{extra}</svg>'
    )


def _outline(corners: Floats) -> str:
    return "".join(f"M{x1:.1f} {y1:.1f}H{x2:.1f}V{y2:.1f}H{x1:.1f}Z" for x1, y1, x2, y2 in corners.tolist())
