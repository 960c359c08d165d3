"""For speed.py: the peers, run by their own Python as `speed_peers.py CACHE TASK ...`. Prints one JSON answer.

Their weights are random. That leaves a network's speed as it is, and spares SAHI the merging of any boxes.

The tuned peers get every advantage: two classes in place of 80, INT8 throughout, the graph cut before box decoding
and NMS, byte input with the scaling inside the graph, the fastest JPEG decoding in a thread beside the network, and
the best of several OpenVINO settings on this machine.
"""

import json
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import numpy as np
import simplejpeg
from speed_timing import seconds_a_photo

TILE, STEP = 640, 512  # 20% overlap
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
SETTINGS = {
    "default streams": {},
    "default streams, no bf16": {"INFERENCE_PRECISION_HINT": "f32"},
    "a stream a core": {"NUM_STREAMS": str(CORES)},
    "a stream a core, no bf16": {"NUM_STREAMS": str(CORES), "INFERENCE_PRECISION_HINT": "f32"},
}


def decode(photo: Path) -> np.ndarray:
    return simplejpeg.decode_jpeg(photo.read_bytes(), fastdct=True, fastupsample=True)


def tiles(pixels: np.ndarray) -> Iterator[np.ndarray]:
    """Batches of one, (1, TILE, TILE, 3). The last tile of a row or column ends at the photo's edge."""
    rows, columns = ([*range(0, side - TILE, STEP), side - TILE] for side in pixels.shape[:2])
    for y in rows:
        for x in columns:
            yield np.ascontiguousarray(pixels[None, y : y + TILE, x : x + TILE])


def export(peer: str, photo: Path, target: Path) -> None:
    import nncf
    import openvino as ov
    import torch
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(0)
    samples = [tile.transpose(0, 3, 1, 2).astype(np.float32) / 255 for tile in list(tiles(decode(photo)))[::10]]
    network = DetectionModel(f"{peer}.yaml", nc=2, verbose=False)
    # With untrained batch norms the signal dies out, and arithmetic on denormal numbers would slow the peer down.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network.train()(torch.from_numpy(np.concatenate(samples)))
    network.eval().fuse(verbose=False)
    head = network.model[-1]
    branches = head.one2one if head.end2end else head.one2many
    head.forward = lambda levels: tuple(
        branch[index](level) for branch in branches.values() for index, level in enumerate(levels)
    )
    graph = ov.convert_model(network, example_input=torch.from_numpy(samples[0]), input=[1, 3, TILE, TILE])
    graph = nncf.quantize(
        graph, nncf.Dataset(samples), preset=nncf.QuantizationPreset.PERFORMANCE, subset_size=len(samples)
    )
    steps = ov.preprocess.PrePostProcessor(graph)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(ov.Type.f32).scale(255.0)
    ov.save_model(steps.build(), target, compress_to_fp16=False)


def graph_path(cache: Path, peer: str) -> Path:
    return cache / f"{peer}-ultralytics{version('ultralytics')}-openvino{version('openvino')}.xml"


def tiled_runner(graph: Path, setting: str) -> Callable[[list[Path]], None]:
    import openvino as ov

    compiled = ov.Core().compile_model(graph, "CPU", {"PERFORMANCE_HINT": "THROUGHPUT", **SETTINGS[setting]})
    # Spare requests, so that no stream waits while the next tile is cut.
    queue = ov.AsyncInferQueue(compiled, 2 * compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS"))

    def run(photos: list[Path]) -> None:
        with ThreadPoolExecutor(1) as decoder:
            for pixels in decoder.map(decode, photos):
                for tile in tiles(pixels):
                    queue.start_async(tile)
        queue.wait_all()

    return run


def tune(cache: Path, peer: str, photo: str) -> str:
    """Export the peer unless it is cached, and name its fastest setting."""
    graph = graph_path(cache, peer)
    if not graph.exists():
        export(peer, Path(photo), graph)
    return min(SETTINGS, key=lambda setting: seconds_a_photo(tiled_runner(graph, setting), [Path(photo)] * 2))


def tuned(cache: Path, peer: str, setting: str, folder: str) -> float:
    return seconds_a_photo(tiled_runner(graph_path(cache, peer), setting), sorted(Path(folder).iterdir()))


def sahi(cache: Path, folder: str) -> float:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction
    from ultralytics import YOLO

    model = AutoDetectionModel.from_pretrained("ultralytics", model=YOLO("yolo11n.yaml"), device="cpu")
    return seconds_a_photo(
        lambda photos: [get_sliced_prediction(str(photo), model) for photo in photos], sorted(Path(folder).iterdir())
    )


def versions(cache: Path) -> str:
    return ", ".join(f"{name} {version(name)}" for name in ("ultralytics", "sahi", "torch", "openvino"))


if __name__ == "__main__":
    cache, task, *words = sys.argv[1:]
    Path(cache).mkdir(parents=True, exist_ok=True)
    # Before any peer is imported: no usage reports, no installing at run time, no settings in the home folder.
    os.environ.update(
        OPENVINO_TELEMETRY_OPTOUT="1", YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=cache
    )
    tasks = {"tune": tune, "tuned": tuned, "sahi": sahi, "versions": versions}
    print(json.dumps(tasks[task](Path(cache), *words)))
