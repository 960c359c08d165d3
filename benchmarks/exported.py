"""Count real photos with the exported graph in ONNX Runtime, and as `count --fast` does. Large ones are cut to a tile.

.venv/bin/python benchmarks/exported.py ../shared/data
"""

import sys
from pathlib import Path

import numpy as np
import onnxruntime

import greenfly
from greenfly.deploy.counting_graph import counting_graph
from greenfly.images.read import read_photo

PHOTOS = {"sorghum": 50, "closeups": 50, "colonies": 20, "traps": 20, "card-whiteflies": 20, "whiteflies": 10}


def main() -> None:
    counter, pairs = greenfly.load(fast=True), []
    session = onnxruntime.InferenceSession(counting_graph(counter.model, counter.model.graph))
    side = counter.model.plan.tile
    for name, count in PHOTOS.items():
        paths = sorted(Path(sys.argv[1], name, "train").rglob("*.jpg"))
        for path in paths[:: len(paths) // count][:count]:
            pixels = read_photo(path).pixels
            top, left = (max(length - side, 0) // 2 for length in pixels.shape[:2])
            pixels = np.ascontiguousarray(pixels[top : top + side, left : left + side])
            pairs.append((len(counter.count(pixels).counted), len(session.run(None, {"pixels": pixels})[0])))
        ours, theirs = np.sum(pairs[-count:], axis=0)
        print(f"{name}: {theirs:,} for {ours:,} ({theirs / ours - 1:+.1%})")
    ours, theirs = np.transpose(pairs)
    errors = np.abs(theirs - ours)
    print(
        f"All: {theirs.sum():,} for {ours.sum():,}. Of {len(pairs)} photos, {np.sum(errors <= 0.02 * ours)} within 2%"
    )
    print(f"  {np.sum(errors <= np.maximum(0.02 * ours, 1))} within 2% or one insect; at worst {errors.max()} off")


if __name__ == "__main__":
    main()
