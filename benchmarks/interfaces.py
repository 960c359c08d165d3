"""Time counting through each interface on small and large inputs, and every other command on ten times its input.

.venv/bin/python benchmarks/interfaces.py ../shared/data [counting] [commands]
"""

import time
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from harness import run_parts, served
from PIL import Image
from speed import GREENFLY, run
from speed_photos import linked_folder

import greenfly
from greenfly.data.read import read_dataset
from greenfly.data.write import write_dataset
from greenfly.images.read import read_photo


def joined(parts: list[np.ndarray], width: int, height: int) -> Image.Image:
    side, rng = len(parts[0]), np.random.default_rng(0)
    rows = rng.integers(len(parts), size=(height // side + 1, width // side + 1))
    return Image.fromarray(np.vstack([np.hstack([parts[index] for index in row]) for row in rows])[:height, :width])


def photo_files(data: Path, scratch: Path) -> dict[str, Path]:
    samples = read_dataset(data / "sorghum/train").samples
    field = [read_photo(sample.photo).pixels for sample in samples]
    fullest = max(samples, key=lambda sample: len(sample.boxes))
    x, y = np.median(fullest.boxes.centres, axis=0).clip(160, 480).astype(int)
    colony = read_photo(fullest.photo).pixels[y - 160 : y + 160, x - 160 : x + 160]
    pictures = {
        "640 px JPEG": Image.fromarray(field[0]),
        "12 MP JPEG": joined(field, 4000, 3000),
        "12 MP JPEG, all colony": joined([colony], 4000, 3000),
        "12 MP TIFF": joined(field, 4000, 3000),
        "50 MP JPEG": joined(field, 8192, 6144),
        "50 MP TIFF": joined(field, 8192, 6144),
    }
    files = {name: scratch / f"{number}.{'tif' if 'TIFF' in name else 'jpg'}" for number, name in enumerate(pictures)}
    for name, picture in pictures.items():
        picture.save(files[name], **({"compression": "tiff_lzw"} if "TIFF" in name else {"quality": 90}))
    return files | {"12 MP HEIC": data / "camera/phone.HEIC", "18 MP JPEG, a board": data / "camera/rotated-trap.jpg"}


def best_seconds(action: Callable[[], object], times: int) -> float:
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        action()
        taken.append(time.perf_counter() - began)
    return min(taken)


def counting(data: Path, scratch: Path) -> None:
    print("| Seconds | Aphids | Decoding | Python | HTTP | `count` | `count --out` |\n|---|--:|--:|--:|--:|--:|--:|")
    counter, files = greenfly.load(), photo_files(data, scratch)
    with served(scratch / "store") as (_, client, _):
        for name, path in files.items():
            ways = (
                (lambda path=path: read_photo(path), 2),
                (lambda path=path: counter.count(path), 5),
                (lambda path=path: client.post("/api/count", files={"photo": path.read_bytes()}).raise_for_status(), 5),
                (lambda path=path: run(*GREENFLY, "count", path), 2),
                (lambda path=path: run(*GREENFLY, "count", path, "--out", scratch / "out"), 2),
            )
            cells = " | ".join(f"{best_seconds(*way):.3f}" for way in ways)
            print(f"| {name} | {counter.count(path).counts['aphid']:,} | {cells} |", flush=True)
    thorough = greenfly.load(thorough=True)
    for name in ("640 px JPEG", "12 MP JPEG"):
        print(f"{name}, thorough, from Python: {best_seconds(lambda name=name: thorough.count(files[name]), 2):.2f} s")


def commands(data: Path, scratch: Path) -> None:
    dataset, rows = read_dataset(data / "sorghum/train"), {}
    photos = [sample.photo for sample in dataset.samples]
    for size in (14, 140):
        own = scratch / str(size)
        write_dataset(dataset.samples[:size], dataset.labels, labelled := own / "labelled", "voc")
        days = (f"{date(2026, 1, 1) + timedelta(n % 50)},plot {n % 37},{n % 23}" for n in range(size * 500))
        (sheet := own / "sheet.csv").write_text("\n".join(["date,place,count", *days]))
        with linked_folder(sorted(labelled.rglob("*.jpg")), size * 10) as many:
            lines = {
                "`count`, N x 10 photos": ("count", many),
                "`count --out --no-overlays`, N x 10 photos": ("count", many, "--out", own / "a", "--no-overlays"),
                "`count --out`, N x 10 photos": ("count", many, "--out", own / "b"),
                "`evaluate --out`": ("evaluate", labelled, "--include-learned", "--out", own / "report.html"),
                "`data check`": ("data", "check", labelled),
                "`data convert`": ("data", "convert", labelled, "--to", "coco", "--out", own / "coco"),
                "`data split`": ("data", "split", labelled, "--out", own / "split"),
                "`data augment`": ("data", "augment", labelled, "--out", own / "more"),
                "`trend --out`, N x 500 rows": ("trend", sheet, "--kind", "leaf", "--out", own / "trend"),
                "`train --steps 20`": ("train", labelled, "--steps", 20, "--start", "imagenet", "--out", own / "m"),
            }
            for name, words in lines.items():
                rows.setdefault(name, []).append(run(*GREENFLY, *words).seconds)
    print(f"\n| Seconds, for N photos of {Image.open(photos[0]).width} px | N = 14 | N = 140 |\n|---|--:|--:|")
    for name, (few, many) in rows.items():
        print(f"| {name} | {few:.2f} | {many:.2f} |")
    for words in (("--help",), ("info",), ("export", "--out", scratch / "model.onnx")):
        print(f"`{words[0]}`: {run(*GREENFLY, *words).seconds:.2f} s")
    began = time.perf_counter()
    with served(scratch / "new") as (_, client, _):
        client.get("/api/places").raise_for_status()
        print(f"`serve`, to its first answer: {time.perf_counter() - began:.2f} s")


def main() -> None:
    run_parts(__doc__, "the folder that holds sorghum/train and camera", {"counting": counting, "commands": commands})


if __name__ == "__main__":
    main()
