"""Each architecture must fit a handful of real crops, and its exported file must find what torch finds.

    .venv/bin/python benchmarks/overfit.py ../shared/data/sorghum/train [ARCHITECTURE...]

The YOLO networks learn the aphids of four crops, and the cluster paper's four the clusters of four 400 px patches.
A GPU takes about a minute for each; two cores take up to half an hour for the largest.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import greenfly.train  # noqa: F401  (it sets torch up)

# isort: split
import torch

from greenfly.core.boxes import Boxes
from greenfly.data.cluster_labels import Variant, hull_regions
from greenfly.data.crops import Crop
from greenfly.data.patches import Cutting, cut_patches
from greenfly.data.read import read_dataset
from greenfly.detect.multiscale import detect
from greenfly.detect.runtime import Device
from greenfly.detect.tiles import Network
from greenfly.evaluate.precision import UNMATCHED, Overlaps, average_precision
from greenfly.images.pyramid import Pyramid
from greenfly.images.read import read_photo
from greenfly.nn.architectures import ARCHITECTURES, build_detector
from greenfly.train.config import quick_recipe
from greenfly.train.export import counting_graph
from greenfly.train.trainer import Trainer, train_steps

CROPS = 4
SURE = 0.4


def aphid_crop(sample) -> Crop:
    """256 px at twice the size, around the first aphid."""
    left, top = (2 * sample.boxes.centres[0] - 128).clip(0, 2 * min(sample.width, sample.height) - 256).astype(int)
    boxes = sample.boxes.with_corners(2 * sample.boxes.corners - (left, top, left, top))
    pixels = Pyramid(read_photo(sample.photo).pixels).at(2)[top : top + 256, left : left + 256].copy()
    return Crop(pixels, boxes[((boxes.centres > 0) & (boxes.centres < 256)).all(axis=1)], frozenset(), 1)


def cluster_crop(sample) -> Crop:
    patches = cut_patches(hull_regions(sample.boxes, 2), sample.width, sample.height, Cutting())
    patch = max(patches, key=lambda patch: patch.labels.areas.sum())
    return Crop(patch.cut(read_photo(sample.photo).pixels, 400), Variant(10, 400).boxes(patch.labels), frozenset(), 1)


def fit_and_compare(name: str, crops: list[Crop], steps: int) -> str:
    torch.manual_seed(0)
    began, labels = time.monotonic(), crops[0].boxes.labels[:1].tolist()
    trainer = Trainer(
        build_detector(name, 1, pretrained=True), replace(quick_recipe(name), learning_rate=5e-4, warm_up=0.1)
    )
    the_same_crops = SimpleNamespace(batch=lambda *_: crops)
    for _ in train_steps(trainer, the_same_crops, labels, (step / steps for step in range(steps))):
        pass
    detector = trainer.ema.cpu()
    plan = replace(detector.head.plan, levels=1)
    networks = (
        lambda tile: [output.numpy() for output in detector(torch.from_numpy(tile)[None])],
        Device().load_for_tiles(counting_graph(detector, [crop.pixels for crop in crops])),
    )
    found = [
        [detect(Pyramid(crop.pixels), Network(net, plan.strides, labels), plan, 0.02) for crop in crops]
        for net in networks
    ]
    scores = [average_precision(own, [crop.boxes for crop in crops]) for own in found]
    sure = [finds[finds.scores >= SURE] for finds in found[0]]
    again = int((Overlaps.of(found[1], sure).match(0.75) != UNMATCHED).sum())
    cells = [name, len(Boxes.join(crop.boxes for crop in crops)), *(f"{score:.3f}" for score in scores)]
    return " | ".join(map(str, [*cells, f"{again} of {sum(map(len, sure))}", f"{time.monotonic() - began:.0f}"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("architectures", nargs="*", default=list(ARCHITECTURES)[1:])
    parser.add_argument("--steps", type=int, default=600)
    arguments = parser.parse_args()
    samples = read_dataset(arguments.data, for_training=True).samples
    fullest = sorted(samples, key=lambda sample: -len(sample.boxes))[:CROPS]
    print("| Architecture | Boxes | AP50, torch | AP50, export | Torch's finds in the export | Seconds |")
    print("|---|--:|--:|--:|--:|--:|")
    for name in arguments.architectures:
        crops = list(map(aphid_crop if name.startswith("yolo") else cluster_crop, fullest))
        print(f"| {fit_and_compare(name, crops, arguments.steps)} |", flush=True)


if __name__ == "__main__":
    main()
