"""What the bundled model learns from: each set of photos, its share of the crops, and how those are varied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import colony_video
import numpy as np
from boards import AnyBoard, Paster, Stock, cutouts_of
from outlines import matted_whiteflies, outlined
from paste import Cutout
from pasted_colonies import pasted_scenes
from photo_sets import PhotoSet
from water import Water

from greenfly.core.boxes import Pixels
from greenfly.core.sample import Sample
from greenfly.data.crops import Source
from greenfly.images.draw import encode_jpeg
from greenfly.images.sample import render_leaf

_SCENES = 2_500
_ON_PAGES = {"halved": 0.05, "spliced": 0.06}


@dataclass
class Material:
    """The photo sets, and what is cut from them or rendered once."""

    data: Path
    work: Path
    sets: dict[str, PhotoSet]

    def learned(self, name: str) -> Sequence[Sample]:
        return self.sets[name].learned.samples

    @cached_property
    def video_frame(self) -> tuple[Sample, Sample]:
        return colony_video.left_half(self.data, self.work)

    @cached_property
    def outlines(self) -> tuple[Pixels, Pixels]:
        """Of aphids, and of whiteflies."""
        aphids = outlined([*self.learned("closeups"), self.video_frame[0]], self.work / "aphids.npy", 34, 9)
        return aphids, matted_whiteflies(self.learned("greenhouse-cards"))

    @cached_property
    def cutouts(self) -> dict[str, list[Cutout]]:
        most = {"closeups": 12, "sorghum": 4, "traps": 6}
        found = {name: cutouts_of(self.learned(name), number) for name, number in most.items()}
        return found | {"skins": cutouts_of(self.video_frame[1:], 50)}

    @cached_property
    def rendered_leaves(self) -> list[Sample]:
        """So that the sample picture, and those that people make to try a rig's software, are counted."""
        samples = []
        for seed in range(10_000, 10_040):
            shortest = int(np.random.default_rng(seed).integers(10, 36))
            pixels, boxes = render_leaf(640, 480, aphids=seed % 8 * 6, length=(shortest, 1.5 * shortest), seed=seed)
            (photo := self.work / f"rendered-{seed}.jpg").write_bytes(encode_jpeg(pixels))
            samples.append(Sample(photo, 640, 480, boxes))
        return samples

    def scenes(self, seed: int) -> list[Sample]:
        leaves = [sample for sample in self.learned("other-leaves") if not sample.photo.name.startswith("weeds")]
        folder = self.work / f"scenes-{seed}"
        return pasted_scenes([*leaves, *self.learned("clean-leaves")], *self.outlines, folder, _SCENES, seed)

    def paster(self, chance: float, **stocks: tuple[float, float, float]) -> Paster:
        """Each stock has its share, and the shortest and longest length at which it is pasted."""
        return Paster([Stock(self.cutouts[name], own[0], own[1:]) for name, own in stocks.items()], chance)


def sources_of(material: Material, labelled: dict[str, Sequence[Sample]], seed: int) -> dict[str, Source]:
    """`labelled` holds model-labelled photos. They join the sets, or take the place of the set of that name."""
    photos = {name: material.learned(name) for name in material.sets} | labelled
    photos["pasted"] = material.scenes(seed)
    photos |= {"rendered": material.rendered_leaves, "video": material.video_frame[:1]}
    photos["water"] = photos["video"]  # It replaces the whole crop, so any photo serves as its canvas.
    onto_leaves = material.paster(0.12, closeups=(0.5, 16, 56), traps=(0.25, 14, 50), skins=(0.25, 14, 56))
    onto_boards = material.paster(0.3, closeups=(0.45, 12, 56), sorghum=(0.3, 7, 24), traps=(0.25, 9, 50))
    water = AnyBoard(Water(material.cutouts["traps"]), chance=0.2)
    pale = AnyBoard(chance=0.2, may_be_white=False)
    clean = Source((), bare=1, resized=0.3, hue=10, soft=0.3, spliced=0.05)
    kinds = {
        "sorghum": Source((), 0.12, bare=0.2, resized=0.25, soft=0.05, **_ON_PAGES),
        "sorghum, unlabelled": Source((), 0.1, bare=0.12, resized=0.25, mined=False, **_ON_PAGES),
        "closeups": Source((), 0.16, resized=0.3, shortest=9, hue=25, soft=0.3, halved=0.08),
        "colonies": Source((), 0.09, bare=0.2, resized=0.2, shortest=9, hue=20, soft=0.05, mined=False),
        "pasted": Source((), 0.17, bare=0.2, resized=0.05, shortest=9, hue=8, mined=False, halved=0.03),
        "video": Source((), 0.008, bare=0.35, resized=0.35, shortest=8, hue=12, soft=0.3),
        "rendered": Source((), 0.007, mined=False),
        "clean-leaves": replace(clean, share=0.065, edit=onto_leaves),
        "other-leaves": replace(clean, share=0.1, edit=onto_leaves),
        "look-alikes": replace(clean, share=0.025),
        "things": replace(clean, share=0.02),
        "whiteflies": Source((), 0.01, bare=0.3),
        "traps": Source(
            (), 0.16, bare=0.3, resized=0.2, soft=0.1, edit=AnyBoard(onto_boards), halved=0.03, spliced=0.05
        ),
        "camera-traps": Source((), 0.012, bare=0.3, resized=0.4, shortest=14, edit=AnyBoard(onto_boards, 0.3)),
        "greenhouse-cards": Source((), 0.022, bare=0.25, resized=0.4, shortest=8, soft=0.2, edit=pale, halved=0.08),
        "card-whiteflies": Source((), 0.035, bare=0.25, resized=0.1, shortest=10, edit=pale, halved=0.04),
        "water": Source((), 0.03, bare=1, edit=water, mined=False, **_ON_PAGES),
        "pans": Source((), 0.025, bare=0.25, resized=0.4, shortest=7, edit=AnyBoard(chance=0.2), mined=False),
    }
    return {name: replace(kind, samples=photos[name]) for name, kind in kinds.items() if name in photos}


def for_verifier(sources: dict[str, Source]) -> dict[str, Source]:
    """It needs more of what is no aphid, and less of what the small network has mastered."""
    gains = {"sorghum, unlabelled": 0.4, "sorghum": 0.8, "traps": 0.7, "water": 0.5, "clean-leaves": 1.3}
    gains |= {"other-leaves": 1.6, "look-alikes": 2.2, "things": 1.2}
    return {name: replace(source, share=source.share * gains.get(name, 1)) for name, source in sources.items()}
