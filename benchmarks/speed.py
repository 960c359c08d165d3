"""Time greenfly beside its peers, from file to counts, and print Markdown tables. Linux or macOS.

The peers are AGPL, so they live in an environment of their own:

    python3 -m venv .venv-peers
    .venv-peers/bin/pip install -c requirements.lock ultralytics==8.4.190 sahi==0.12.8 openvino nncf simplejpeg
    .venv/bin/python benchmarks/speed.py ../shared/data --peer-python .venv-peers/bin/python

Every contender runs in a process of its own. They take turns, and each keeps its best round.
"""

import argparse
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from speed_photos import Photos, linked_folder, make_photos

HERE = Path(__file__).resolve().parent
GREENFLY = (sys.executable, "-m", "greenfly")
COMMAND = "greenfly count, start-up included"
TUNED_PEERS = {"yolo26n": "YOLO26n", "yolo11n": "YOLO11n"}
# The peers are slow and are timed warm, so a few photos give their rate.
TUNED_PEER_PHOTOS, SAHI_PHOTOS = 8, 3

Contender = Callable[[list[Path]], float]
"""Takes distinct photos and gives seconds a photo."""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    output: str


def run(*command: object, keep_output: bool = False) -> Run:
    start = time.perf_counter()
    stdout = subprocess.PIPE if keep_output else subprocess.DEVNULL
    with tempfile.TemporaryFile("w+") as errors:
        with subprocess.Popen([str(word) for word in command], stdout=stdout, stderr=errors, text=True) as process:
            output = process.stdout.read() if process.stdout else ""
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read()}")
    return Run(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, output)


def ask(*command: object) -> object:
    """Run a helper script, whose last line is its answer in JSON."""
    return json.loads(run(*command, keep_output=True).output.splitlines()[-1])


def count_folder(photos: list[Path], number: int, *options: object, out: bool = False) -> Run:
    with linked_folder(photos, number) as folder:
        return run(*GREENFLY, "count", folder, *options, *(["--out", folder / "out"] if out else []))


def time_helper(command: tuple[object, ...], number: int, photos: list[Path]) -> float:
    with linked_folder(photos, number) as folder:
        return float(ask(*command, folder))


def own_contenders(number: int, model: list[object]) -> dict[str, Contender]:
    helper = (sys.executable, HERE / "speed_own.py", *model)
    return {
        COMMAND: lambda photos: count_folder(photos, number, *model).seconds / number,
        "greenfly count --out, with overlays": lambda photos: (
            count_folder(photos, number, *model, out=True).seconds / number
        ),
        "greenfly from Python, warm": partial(time_helper, (*helper, "count"), number),
        "greenfly from Python, warm, fast": partial(time_helper, (*helper, "fast"), number),
        "greenfly count --fast, start-up included": lambda photos: (
            count_folder(photos, number, *model, "--fast").seconds / number
        ),
        "JPEG decoding alone, one thread": partial(time_helper, (*helper, "decode"), number),
    }


def peer_contenders(helper: tuple[object, ...], number: int, calibration: Path) -> dict[str, Contender]:
    contenders = {}
    for peer, title in TUNED_PEERS.items():
        print(f"Exporting and tuning {title}", file=sys.stderr)
        setting = ask(*helper, "tune", peer, calibration)
        name = f"{title}, OpenVINO INT8 ({setting}), decoding and network alone"
        contenders[name] = partial(time_helper, (*helper, "tuned", peer, setting), min(number, TUNED_PEER_PHOTOS))
    contenders["Ultralytics YOLO11n with SAHI, defaults"] = partial(
        time_helper, (*helper, "sahi"), min(number, SAHI_PHOTOS)
    )
    return contenders


def show_race(contenders: dict[str, Contender], photos: Photos, rounds: int) -> None:
    times = {name: ([], []) for name in contenders}
    for round_ in range(1, rounds + 1):
        for name, contender in contenders.items():
            print(f"Round {round_} of {rounds}: {name}", file=sys.stderr)
            for column, kind in zip(times[name], (photos.sparse, photos.dense), strict=True):
                column.append(contender(kind))
    best = {name: (min(sparse), min(dense)) for name, (sparse, dense) in times.items()}
    print(
        f"| Seconds a 10 MP photo | Sparse ({photos.sparse_aphids} aphids) | Dense ({photos.dense_aphids} aphids) "
        "| Times the command's, sparse | Dense |\n|---|--:|--:|--:|--:|"
    )
    for name, (sparse, dense) in best.items():
        ratios = f"{sparse / best[COMMAND][0]:.2f} | {dense / best[COMMAND][1]:.2f}"
        print(f"| {name} | {sparse:.3f} | {dense:.3f} | {ratios} |")


def show_start_up(photo: Path, model: list[object], repeats: int) -> None:
    print(f"\n| A new process, median of {repeats} | Seconds |\n|---|--:|")
    for name, words in {
        "One 640 px photo": ["count", photo, *model],
        "With `--fast`": ["count", photo, *model, "--fast"],
        "`greenfly --help`": ["--help"],
    }.items():
        print(f"| {name} | {statistics.median(run(*GREENFLY, *words).seconds for _ in range(repeats)):.2f} |")


def show_memory(photos: list[Path], model: list[object], numbers: list[int]) -> None:
    print("\n| Peak memory, dense 10 MP photos | `count`, MB | `count --out`, MB |\n|---|--:|--:|")
    for number in numbers:
        plain, with_out = (count_folder(photos, number, *model, out=out).peak_mb for out in (False, True))
        print(f"| {number:,} photos | {plain:.0f} | {with_out:.0f} |", flush=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    named = re.search(r"^model name\s*: (.+)$", text, re.MULTILINE)
    features = [flag for flag in ("avx2", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp") if flag in text.split()]
    return ", ".join([named[1] if named else platform.machine(), f"{cores()} logical cores", *features])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds sorghum/test and colonies/test")
    parser.add_argument("--peer-python", type=Path, help="the Python that has the peers; without it they are left out")
    parser.add_argument("--model", type=Path, help="a model to time in place of the bundled one")
    parser.add_argument("--photos", type=int, default=100, help="photos in each folder (default: %(default)s)")
    parser.add_argument("--rounds", type=int, default=2, help="default: %(default)s")
    parser.add_argument("--long", action="store_true", help="also measure memory over 2,000 photos (10 GB of overlays)")
    parser.add_argument("--cache", type=Path, default=HERE.parent / ".peers_cache", help="keeps the exported peers")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    model = ["--model", arguments.model] if arguments.model else []
    software = [f"Python {platform.python_version()}", f"OpenVINO {version('openvino')}"]
    with tempfile.TemporaryDirectory() as scratch:
        photos = make_photos(arguments.data, Path(scratch))
        contenders = own_contenders(arguments.photos, model)
        if arguments.peer_python:
            helper = (arguments.peer_python, HERE / "speed_peers.py", arguments.cache)
            contenders |= peer_contenders(helper, arguments.photos, photos.dense[0])
            software.append(f"peers on {ask(*helper, 'versions')}")
        print(f"{hardware()}; {platform.system()}, {', '.join(software)}.")
        print(f"Folders of {arguments.photos} photos, best of {arguments.rounds} rounds.\n")
        show_race(contenders, photos, arguments.rounds)
        hard = time_helper((sys.executable, HERE / "speed_own.py", *model, "count"), 2 * len(photos.hard), photos.hard)
        print(f"\nA hard photo of 12 MP takes {hard:.2f} s from Python, warm.")
        show_start_up(photos.small, model, repeats=2 * arguments.rounds + 1)
        show_memory(photos.dense, model, [min(arguments.photos, 20), *([2000] if arguments.long else [])])


if __name__ == "__main__":
    main()
