"""Time clustering, patches, maps and Ray on large inputs.

.venv/bin/python benchmarks/field.py ../shared/data/sorghum/train [clusters patches map ray]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import shapely
from harness import run_parts
from PIL import Image
from pyogrio.raw import read

from greenfly.core.boxes import Boxes
from greenfly.core.clusters import clusters_of
from greenfly.core.geometry import union_area
from greenfly.images.draw import encode_jpeg
from greenfly.images.read import read_photo


def timed(*arguments: object) -> tuple[float, float]:
    """A command's seconds, with start-up, and its peak memory in MB."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, "-m", "greenfly", *map(str, arguments)], **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"greenfly {arguments} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1e3


def large_photos(source: Path, folder: Path, count: int) -> None:
    """3,648 x 2,736, each joined from 30 real photos in another order."""
    tiles, rng = [read_photo(path).pixels for path in sorted(source.glob("*.jpg"))], np.random.default_rng(0)
    folder.mkdir(parents=True)
    for number in range(count):
        rows = rng.choice(len(tiles), (5, 6), replace=False)
        pixels = np.vstack([np.hstack([tiles[index] for index in row]) for row in rows])[:2736, :3648]
        (folder / f"{number}.jpg").write_bytes(encode_jpeg(pixels))


def clusters(_: Path, __: Path) -> None:
    rng = np.random.default_rng(0)
    for side in (2_000, 4_000, 10_000, 20_000):
        starts = rng.uniform(0, side, (50_000, 2))
        aphids, began = Boxes.of(np.hstack([starts, starts + rng.uniform(6, 12, starts.shape)])), time.perf_counter()
        union_area(clusters_of(aphids).corners)
        print(f"50,000 aphids on {side:,} px square: clusters and cover in {time.perf_counter() - began:.2f} s")


def patches(source: Path, scratch: Path) -> None:
    rng = np.random.default_rng(0)
    for count in (20, 100):
        root = scratch / f"set-{count}"
        large_photos(source, root / "photos", count)
        (root / "masks").mkdir()
        for number in range(count):  # The paper's photos have eleven clusters each.
            mask = np.zeros((2736, 3648), np.uint8)
            for x, y, side in rng.integers((0, 0, 30), (3600, 2700, 150), (11, 3)):
                mask[y : y + side, x : x + side] = 1
            Image.fromarray(mask).save(root / f"masks/{number}.png", compress_level=1)
        seconds, memory = timed("data", "patches", root, "--out", scratch / f"patches-{count}")
        print(f"Patches from {count} photos: {count / seconds:.1f} a second, in {memory:.0f} MB")


def spray_map(_: Path, scratch: Path) -> None:
    """A square kilometre with twelve hot spots, whose edges fade, and a counter that misses one cluster in five."""
    rng, metres = np.random.default_rng(0), np.array([68_678, 111_267])
    spots, reaches = rng.uniform(50, 950, (12, 2)), rng.uniform(15, 70, 12)

    def depth(places: np.ndarray) -> np.ndarray:
        return np.max(
            [1 - np.linalg.norm(places - spot, axis=1) / r for spot, r in zip(spots, reaches, strict=True)], 0
        )

    for count in (40_000, 1_000_000):
        places = rng.uniform(0, 1000, (count, 2))
        is_found = rng.random(count) < 0.8 * np.clip(0.5 + depth(places), 0, 1) * (depth(places) > 0)
        with (scratch / "records.jsonl").open("w") as file:
            for number, ((lon, lat), found) in enumerate(
                zip((places / metres + (4, 52)).tolist(), is_found, strict=True)
            ):
                where = {"photo": f"{number}.jpg", "position": {"lat": lat, "lon": lon}, "model": "m", "quality": "ok"}
                seen = (
                    {"level": "moderate", "clusters": [{"box": [0, 0, 9, 9], "aphids": 6}]}
                    if found
                    else {"level": "none"}
                )
                print(json.dumps(where | seen), file=file)
        out = scratch / f"map-{count}"
        seconds, memory = timed("map", scratch / "records.jsonl", "--out", out, "--rate", 150, "--unscouted-rate", 0)
        cells = np.mgrid[2.5:1000:5, 2.5:1000:5].reshape(2, -1).T
        infested = cells[depth(cells) > 0] / metres + (4, 52)
        held = shapely.intersects_xy(
            shapely.union_all(shapely.from_wkb(read(out / "zones.shp", where="RATE > 0")[2])), *infested.T
        ).mean()
        areas = json.loads((out / "summary.json").read_text())["hectares"]
        print(f"A map of {count:,} records: {seconds:.1f} s, {memory:.0f} MB")
        print(f"  It holds {held:.1%} of the infested cells. Hectares: {areas}")


def ray(source: Path, scratch: Path) -> None:
    large_photos(source, scratch / "ten", 10)
    (scratch / "many").mkdir()
    for number in range(600):
        (scratch / f"many/{number}.jpg").write_bytes((scratch / f"ten/{number % 10}.jpg").read_bytes())
    here, there = (
        timed("count", scratch / "many", "--out", scratch / name, "--no-overlays", "--parquet", *more)[0]
        for name, more in (("here", ()), ("there", ("--ray",)))
    )
    same = (scratch / "here/detections.csv").read_bytes() == (scratch / "there/detections.csv").read_bytes()
    sizes = {file.name: file.stat().st_size // 600 for file in (scratch / "there").glob("[cd]*")}
    print(f"600 photos: {here:.0f} s here, {there:.0f} s on Ray ({here / there:.0%}); same rows: {same}")
    print(f"  Bytes a photo: {sizes}")


def main() -> None:
    parts = {"clusters": clusters, "patches": patches, "map": spray_map, "ray": ray}
    run_parts(__doc__, "a folder of at least 30 photos of 640 px", parts)


if __name__ == "__main__":
    main()
