"""The public photo sets that the bundled model learns from."""

from dataclasses import dataclass, replace
from pathlib import Path

from greenfly.core.boxes import Boxes
from greenfly.core.card import Credit
from greenfly.core.sample import Dataset
from greenfly.data.read import read_dataset

CREDITS = {
    "sorghum": ("github.com/Sudanb/aphid_detection", "none stated"),
    "closeups": ("github.com/amira791/Insect_Pest_Detection", "web photos, none stated"),
    "traps": ("SPoHF project, github.com/SPOHF/insect-detection-yellow-traps", "CC BY 4.0"),
    "clean-leaves": (
        "Mendeley Data tf9dtfz9m6, through github.com/ai-agriculture-circuits-and-systems/chilli_leaf_classification",
        "CC BY 4.0",
    ),
    "whiteflies": ("github.com/chbranco99/SmartFarming", "none stated"),
}
# Neighbouring frames look alike, so the photos are held out in runs of this many, one run in seven.
RUN_LENGTHS = {"sorghum": 4, "closeups": 1, "traps": 4, "clean-leaves": 3}


@dataclass(frozen=True)
class PhotoSet:
    learned: Dataset
    held_out: Dataset
    credit: Credit


def read_set(data: Path, name: str) -> PhotoSet:
    whole = read_dataset(data / name / "train", for_training=True)
    if name != "traps":
        # Only on the boards was every insect marked.
        whole = replace(whole, samples=tuple(replace(s, unsought=frozenset({"insect"})) for s in whole.samples))
    if name == "whiteflies":
        # Too few, and too loosely labelled, to validate on. They teach that a whitefly is not an aphid.
        samples = tuple(replace(sample, boxes=Boxes.of(sample.boxes.corners, "insect")) for sample in whole.samples)
        learned, held_out = replace(whole, samples=samples), replace(whole, samples=())
    else:
        held = [index // RUN_LENGTHS[name] % 7 == 2 for index in range(len(whole.samples))]
        learned, held_out = (
            replace(whole, samples=tuple(s for s, is_held in zip(whole.samples, held, strict=True) if is_held == side))
            for side in (False, True)
        )
    if name == "traps":
        # Some of their insects may well be aphids, so they have no say in that label's threshold.
        held_out = replace(held_out, samples=tuple(replace(s, unsought=frozenset({"aphid"})) for s in held_out.samples))
    return PhotoSet(learned, held_out, Credit(name, len(learned.samples), *CREDITS[name]))
