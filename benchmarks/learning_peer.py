"""For learning.py: the peer's run and the plot, by the peers' own Python, as `learning_peer.py train|plot WORK`.

At its defaults YOLO11n would shrink these insects to 10 px and take about one optimiser step a minute. So it gets
halved photos, cut into small tiles that hold insects, a step for every batch, every core, and no time spent on
validation or export.
"""

import copy
import itertools
import json
import os
import sys
import time
from pathlib import Path

import cv2
import numpy as np

TILE, SCALE, WHOLE = 256, 0.5, 1024
SNAPSHOTS = (0.1, 0.25, 0.5)  # shares of the run, besides its end


def write_tiles(photos: dict[str, list], folder: Path) -> Path:
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for number, (photo, boxes) in enumerate(photos.items()):
        pixels = cv2.resize(cv2.imread(photo), None, fx=SCALE, fy=SCALE, interpolation=cv2.INTER_AREA)
        for y, x in itertools.product(*(range(0, side - TILE + 1, TILE) for side in pixels.shape[:2])):
            corners = (np.reshape(boxes, (-1, 4)) * SCALE - (x, y, x, y)) / TILE
            centres = (corners[:, :2] + corners[:, 2:]) / 2
            corners = corners[((centres > 0) & (centres < 1)).all(axis=1)].clip(0, 1)
            if len(corners):
                name = f"{number}-{y}-{x}"
                cv2.imwrite(str(folder / "images" / f"{name}.png"), pixels[y : y + TILE, x : x + TILE])
                rows = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]])
                np.savetxt(folder / "labels" / f"{name}.txt", rows, fmt="0 %.5f %.5f %.5f %.5f")
    settings = folder / "data.yaml"
    settings.write_text(json.dumps({"path": str(folder), "train": "images", "val": "images", "names": ["insect"]}))
    return settings


def train(work: Path) -> None:
    import torch
    from ultralytics import YOLO

    task = json.loads((work / "task.json").read_text())
    settings = write_tiles(task["train"], work / "tiles")
    snapshots, began, last = [], [], []

    def start(trainer) -> None:
        torch.set_num_threads(os.cpu_count())
        trainer.validate = lambda: ({}, 0.0)
        trainer.final_eval = lambda: None
        began.append(time.monotonic())

    def after_batch(trainer) -> None:
        minutes = (time.monotonic() - began[0]) / 60
        last[:] = [(minutes, trainer.ema.ema)]
        if len(snapshots) < len(SNAPSHOTS) and minutes >= SNAPSHOTS[len(snapshots)] * task["minutes"]:
            snapshots.append((minutes, copy.deepcopy(trainer.ema.ema)))

    model = YOLO("yolo11n.yaml")
    model.add_callback("on_train_start", start)
    model.add_callback("on_train_batch_end", after_batch)
    options = {"imgsz": TILE, "batch": 16, "nbs": 16, "cache": "ram", "val": False, "plots": False, "pretrained": False}
    model.train(data=settings, time=task["minutes"] / 60, project=work, name="peer", exist_ok=True, **options)

    answers = []
    for minutes, network in (*snapshots, *last):
        finder = YOLO("yolo11n.yaml")
        finder.model = network.float()
        finds = []
        for photo in task["test"]:
            boxes = finder.predict(photo, imgsz=WHOLE, conf=0.001, iou=0.5, max_det=3000, verbose=False)[0].boxes
            finds.append((boxes.xyxy.tolist(), boxes.conf.tolist()))
        answers.append((minutes, finds))
    (work / "peer.json").write_text(json.dumps(answers))


def plot(work: Path) -> None:
    from matplotlib import pyplot

    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(6.4, 3.6), layout="constrained")
    for name, curve in json.loads((work / "curves.json").read_text()).items():
        axes.plot(*zip(*curve, strict=True), marker="o", label=name)
    axes.set(xlabel="Minutes of training", ylabel="AP50 on the test photos", xlim=(0, None), ylim=(0, 1))
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", ncols=2)
    figure.savefig(work / "learning.svg", metadata={"Date": None})


if __name__ == "__main__":
    name, folder = sys.argv[1:]
    # Before the peer is imported: no usage reports, no installing at run time, no settings in the home folder.
    os.environ.update(
        YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=folder, OMP_NUM_THREADS=str(os.cpu_count())
    )
    {"train": train, "plot": plot}[name](Path(folder))
