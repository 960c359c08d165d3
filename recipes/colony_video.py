"""The left half of the colony video's first frame: the only picture in which cast skins are marked."""

import json
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from greenfly.core.boxes import Boxes, Floats, Pixels
from greenfly.core.model import Credit
from greenfly.core.sample import Sample

CREDIT = Credit(
    "colony, half a video frame (model-labelled)",
    1,
    "github.com/kuieless/RAMF-Aphid-Honeydew-Excretion-Behavior-Recognition",
    "none stated",
)
HALF = 1280
"""What lies to the right is for scoring only."""


def first_frame(data: Path) -> tuple[Pixels, Floats, Floats]:
    """The whole frame, and the points of its aphids and of its cast skins."""
    with av.open(data / "video/colony.mp4") as video:
        pixels = next(video.decode(video=0)).to_ndarray(format="rgb24")
    points = json.loads((data / "video/first-frame.json").read_text())
    return pixels, np.array(points["aphid"]), np.array(points["cast_skin"])


def left_half(data: Path, work: Path) -> tuple[Sample, Sample]:
    """The picture with boxes on its aphids, and with boxes that have no label on its skins."""
    pixels, *points = first_frame(data)
    pixels, (aphids, skins) = pixels[:, :HALF], (own[own[:, 0] < HALF] for own in points)
    Image.fromarray(pixels).save(photo := work / "colony.png")
    corners = _bodies(pixels, np.concatenate([aphids, skins]))
    sample = Sample(photo, HALF, len(pixels), Boxes.of(corners[: len(aphids)], "aphid"), unsought=frozenset({"insect"}))
    return sample, replace(sample, boxes=Boxes.of(corners[len(aphids) :], ""))


def _bodies(pixels: Pixels, points: Floats) -> Floats:
    """The box of what is not leaf around each point. Bodies that touch are parted at their waist."""
    pale = (pixels[..., 0] > 0.8 * pixels[..., 1]) & (pixels[..., 0] > 85)
    depth = cv2.distanceTransform(cv2.medianBlur(pale.astype(np.uint8), 9), cv2.DIST_L2, 5)
    owners = np.zeros(pale.shape, np.uint8)
    for number, point in enumerate(points.tolist(), 1):
        cv2.circle(owners, point, 10, (number,), -1)
    for least in np.linspace(60, 14, 110):
        owners = np.where((owners == 0) & (depth > least), cv2.dilate(owners, np.ones((3, 3))), owners)
    frames = np.array([cv2.boundingRect((owners == number + 1).astype(np.uint8)) for number in range(len(points))])
    return np.hstack([frames[:, :2] - 14, frames[:, :2] + frames[:, 2:] + 14]).clip(0, pixels.shape[1::-1] * 2)
