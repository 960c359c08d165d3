"""Time "Find more like these" over HTTP on loopback, from the press to the saved result.

.venv/bin/python benchmarks/find_more.py ../shared/data/sorghum/train
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median

import httpx2
from app import joined_photo
from harness import served

ROUNDS = 5


def time_photo(client: httpx2.Client, name: str, data: bytes) -> None:
    """Each round removes one more box and relabels two, so that no lesson is taught twice."""
    photo = client.post("/api/photos", files={"photo": (name, data)}, data={"place": name}).raise_for_status().json()
    path, found = f"/api/photos/{photo['id']}", len(photo["boxes"])

    def save(changes: dict) -> None:
        revision = client.put(f"{path}/review", json=changes | {"revision": photo["revision"]}).json()["revision"]
        photo.update(changes, revision=revision)

    def seconds(action) -> float:
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    preparing, taken = seconds(lambda: client.post(f"{path}/prepare").raise_for_status()), []
    for _ in range(ROUNDS):
        *rest, first, second, _ = photo["boxes"]
        save({"boxes": [[*first[:4], "nymph"], [*second[:4], "nymph"], *rest]})
        taken.append(seconds(lambda: save(client.post(f"{path}/more").raise_for_status().json()["changes"])))
    keeping = seconds(lambda: client.post(f"{path}/keep").raise_for_status())
    print(
        f"{name}, {found} boxes: {median(taken):.2f} s a press, {taken[0]:.2f} s the first, "
        f"{max(taken):.2f} s at worst; {preparing:.2f} s to prepare while the user marks; {keeping:.2f} s to keep"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of at least 35 photos of 640 px, joined into one of 12 MP")
    parser.add_argument("others", type=Path, nargs="*", help="more photos to time, each with 20 insects or more")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, served(Path(scratch)) as (_, client, _):
        time_photo(client, "12 MP", joined_photo(arguments.photos))
        for path in arguments.others:
            time_photo(client, path.name, path.read_bytes())


if __name__ == "__main__":
    main()
