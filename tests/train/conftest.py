import importlib.util
from dataclasses import replace

import pytest

from greenfly.core.boxes import Boxes
from greenfly.core.sample import Sample
from greenfly.data.formats.write import write_dataset
from greenfly.images.draw import encode_jpeg
from greenfly.images.sample import render_leaf

collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["test_*.py"]


@pytest.fixture(scope="session")
def leaves(tmp_path_factory):
    """Rendered leaves, with their aphids' boxes."""
    folder, samples = tmp_path_factory.mktemp("leaves"), []
    for seed in range(40):
        pixels, boxes = render_leaf(width=256, height=192, aphids=3 + seed % 5, length=(20, 30), seed=seed)
        (folder / f"{seed:02}.jpg").write_bytes(encode_jpeg(pixels))
        samples.append(Sample(folder / f"{seed:02}.jpg", 256, 192, boxes))
    return samples


@pytest.fixture
def add_set(tmp_path, leaves):
    def add(name, photos=slice(6), label="aphid", boxes=slice(None)):
        samples = [replace(leaf, boxes=Boxes.of(leaf.boxes.corners[boxes], label)) for leaf in leaves[photos]]
        write_dataset(samples, [label], tmp_path / name, "voc")
        return tmp_path / name

    return add
