"""Counting each insect once, over photos that overlap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from greenfly.core.boxes import Floats
from greenfly.core.result import Result
from greenfly.detect.counter import Counter
from greenfly.errors import GreenflyError
from greenfly.field.scene import Scene
from greenfly.field.video import reduced_grey
from greenfly.images.keypoints import Keypoints, align, at_full_size
from greenfly.images.read import read_photo

MOST_PHOTOS = 60
_WORKING_SIDE = 1280


class _Look(NamedTuple):
    result: Result
    keypoints: Keypoints
    scale: float


def distinct_counts(counter: Counter, results: Sequence[Result]) -> dict[str, int]:
    """For photos that were read and counted. Raises GreenflyError unless every one is usable and can be placed."""
    if poor := next((result for result in results if result.quality != "ok"), None):
        raise GreenflyError(
            f"{poor.photo}: it is {poor.quality}, so there is no total. Leave it out, or take it again."
        )
    scene = Scene(counter.thresholds)
    looks = [_look(counter, str(result.photo), scene.floor) for result in results]
    poses = _poses(looks)
    if apart := [str(look.result.photo) for index, look in enumerate(looks) if index not in poses]:
        raise GreenflyError(
            f"{', '.join(apart)}: cannot be aligned with {results[0].photo}, so there is no total. "
            "Take each photo so that a third of it is in another, from the same side."
        )
    for index, pose in poses.items():
        result = looks[index].result
        scene.look(result.detections, pose, (result.width, result.height))
    return scene.total


def _look(counter: Counter, path: str, floor: float) -> _Look:
    photo = read_photo(path)
    grey = reduced_grey(photo.pixels, _WORKING_SIDE)
    return _Look(counter.count(photo, floor), Keypoints.sift(grey), grey.shape[1] / photo.pixels.shape[1])


def _poses(looks: Sequence[_Look]) -> dict[int, Floats]:
    """Outwards from the first photo, always by the firmest link to one that is placed."""
    poses: dict[int, Floats] = {0: np.eye(3)}
    links: dict[int, tuple[int, Floats]] = {}
    newest = 0
    while True:
        for index, look in enumerate(looks):
            found = None if index in poses else align(look.keypoints, looks[newest].keypoints)
            if found and found[1] > links.get(index, (0,))[0]:
                links[index] = found[1], poses[newest] @ at_full_size(found[0], look.scale, looks[newest].scale)
        if not links:
            return poses
        newest = max(links, key=lambda index: links[index][0])
        poses[newest] = links.pop(newest)[1]
