"""Time counting on an NVIDIA GPU, beside Ultralytics in FP16. It needs the `cuda` extra, and ultralytics.

    python benchmarks/gpu.py ../shared/data/sorghum/train

The peer has random weights and so finds nothing, which spares it the work of merging boxes.
"""

import argparse
import itertools
import time
from pathlib import Path
from statistics import median

import numpy as np
import simplejpeg
import torch
from ultralytics import YOLO

import greenfly
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo

TILE, STEP = 640, 512


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of at least 24 photos of 640 px")
    tiles = [read_photo(path).pixels for path in sorted(parser.parse_args().photos.glob("*.jpg"))[:24]]
    photo = encode_jpeg(np.vstack([np.hstack(tiles[row::4]) for row in range(4)]))
    on_gpu, on_cpu, peer = greenfly.load(device="cuda"), greenfly.load(), YOLO("yolo26n.yaml")

    def with_peer() -> int:
        pixels = torch.from_numpy(simplejpeg.decode_jpeg(photo)).cuda().permute(2, 0, 1).half() / 255
        starts = ([*range(0, side - TILE, STEP), side - TILE] for side in pixels.shape[1:])
        batch = torch.stack([pixels[:, y : y + TILE, x : x + TILE] for y, x in itertools.product(*starts)])
        return len(peer.predictor.model(batch)[0].cpu())

    def with_peer_as_installed() -> int:
        pixels = simplejpeg.decode_jpeg(photo, colorspace="BGR")
        starts = ([*range(0, side - TILE, STEP), side - TILE] for side in pixels.shape[:2])
        batch = [pixels[y : y + TILE, x : x + TILE] for y, x in itertools.product(*starts)]
        return len(peer.predict(batch, half=True, device=0, verbose=False))

    ways = {
        "greenfly, CUDA": lambda: on_gpu.count(photo).counts,
        "greenfly, processor": lambda: on_cpu.count(photo).counts,
        "YOLO26n in FP16, predict on a batch of tiles": with_peer_as_installed,
        "YOLO26n in FP16, its network alone, tiles cut on the GPU": with_peer,
        "Decoding alone": lambda: simplejpeg.decode_jpeg(photo).shape,
    }
    print(torch.cuda.get_device_name())
    for name, way in ways.items():
        seconds = []
        for _ in range(15):
            began = time.perf_counter()
            with torch.inference_mode():
                answer = way()
            seconds.append(time.perf_counter() - began)
        print(f"{name}: {1000 * median(seconds[5:]):.0f} ms ({answer})", flush=True)


if __name__ == "__main__":
    main()
