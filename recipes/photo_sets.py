"""The public photo sets that the bundled model learns from, with their labels as training needs them."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from greenfly.core.boxes import Boxes
from greenfly.core.model import Credit
from greenfly.core.sample import Dataset, Sample
from greenfly.data.read import read_dataset
from greenfly.images.read import read_photo

_AGRICULTURE = "github.com/ai-agriculture-circuits-and-systems"
CREDITS = {
    "sorghum": ("github.com/Sudanb/aphid_detection", "none stated"),
    "closeups": ("github.com/amira791/Insect_Pest_Detection", "web photos, none stated"),
    "colonies": (
        "Roboflow sample-n5l88/pest-detection-and-counter, through github.com/spoodzxs2345/pest-detection",
        "CC BY 4.0 as stated; web photos",
    ),
    "traps": ("SPoHF project, github.com/SPOHF/insect-detection-yellow-traps", "CC BY 4.0"),
    "camera-traps": ("Sticky Pi, github.com/sticky-pi/sticky-pi-ml", "none stated"),
    "greenhouse-cards": ("Nieuwenhuizen et al., through github.com/island-coder/YellowFlyTrap", "reported CC0"),
    "card-whiteflies": ("github.com/TK-CamBaz/Object-detection-using-YOLOv8", "MIT"),
    "whiteflies": ("github.com/chbranco99/SmartFarming", "none stated"),
    "clean-leaves": (f"Mendeley Data tf9dtfz9m6, through {_AGRICULTURE}/chilli_leaf_classification", "CC BY 4.0"),
    "other-leaves": (
        f"iBean, Mendeley Data 3f83gxmv57 and zfcv9fmrgv, and DeepWeeds, through {_AGRICULTURE}; "
        "Plant Pathology 2020, through github.com/VinayBN8997/PestDetection_using_CNN_DIP",
        "CC BY 4.0; Plant Pathology: none stated",
    ),
    "look-alikes": (
        "github.com/nmaketh/mlops_pest_classifier; github.com/jcristancho2/Whitefly_detector",
        "web photos, none stated",
    ),
    "things": (
        "github.com/google/dreambooth; github.com/marcusklasson/GroceryStoreDataset",
        "CC BY 4.0, part Unsplash; MIT",
    ),
}
BOARDS = ("traps", "camera-traps", "greenhouse-cards", "card-whiteflies")
INCOMPLETE = {"colonies", "card-whiteflies"}
"""Sets whose boxes are loose, and leave many insects unmarked."""
_EVERY_INSECT_MARKED = ("traps", "camera-traps", "things")
# Neighbouring frames look alike, so the photos are held out in runs of this many, one run in seven.
_RUN_LENGTHS = {"sorghum": 4, "traps": 4, "clean-leaves": 3}
_HELD_OUT_EVERY = {"colonies": 4, "look-alikes": 5, "things": 5}
_TOO_FEW_TO_HOLD_OUT = ("whiteflies", "greenhouse-cards")


@dataclass(frozen=True)
class PhotoSet:
    learned: Dataset
    held_out: Dataset
    credit: Credit


def read_set(data: Path, name: str) -> PhotoSet:
    whole = read_dataset(data / name / "train", for_training=True)
    samples = [_relabelled(sample, name) for sample in whole.samples if name != "colonies" or _is_intact(sample)]
    run, every = _RUN_LENGTHS.get(name, 1), _HELD_OUT_EVERY.get(name, 7)
    held = [index // run % every == 2 and name not in _TOO_FEW_TO_HOLD_OUT for index in range(len(samples))]
    learned, held_out = (
        tuple(sample for sample, is_held in zip(samples, held, strict=True) if is_held == side)
        for side in (False, True)
    )
    if name in BOARDS:
        # Some of their insects may well be aphids, so they have no say in that label's threshold.
        held_out = tuple(replace(sample, unsought=sample.unsought | {"aphid"}) for sample in held_out)
    whole = replace(whole, labels=("insect",) if name in (*BOARDS, "whiteflies") else ("aphid",))
    credit = Credit(name, len(learned), *CREDITS[name])
    return PhotoSet(replace(whole, samples=learned), replace(whole, samples=held_out), credit)


def _relabelled(sample: Sample, name: str) -> Sample:
    boxes = sample.boxes
    if name in (*BOARDS, "whiteflies"):
        boxes = Boxes.of(_around_whiteflies(sample) if name == "card-whiteflies" else boxes.corners, "insect")
    return replace(sample, boxes=boxes, unsought=frozenset() if name in _EVERY_INSECT_MARKED else frozenset({"insect"}))


def _around_whiteflies(sample: Sample) -> np.ndarray:
    """Their boxes are several times the insect, which is the palest speck near the middle. Yellow holds no blue."""
    blue = read_photo(sample.photo).pixels[..., 2].astype(np.float32)
    paleness = cv2.GaussianBlur(blue, (0, 0), 2) - cv2.GaussianBlur(blue, (0, 0), 8)
    corners = []
    for centre, length in zip(sample.boxes.centres, sample.boxes.lengths, strict=True):
        side = int(length / 2) | 1
        near = cv2.getRectSubPix(paleness, (side, side), centre.tolist())
        speck = centre - side // 2 + cv2.minMaxLoc(near)[3] + 0.5
        reach = np.clip(length / 6, 5, 7)
        corners.append([*(speck - reach), *(speck + reach)])
    return np.array(corners)


def _is_intact(sample: Sample) -> bool:
    """The grey photos of `colonies` have their boxes painted black or white."""
    return bool(np.ptp(read_photo(sample.photo).pixels[::8, ::8], axis=2).mean() > 3)
