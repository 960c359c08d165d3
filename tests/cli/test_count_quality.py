import json

import numpy as np

from greenfly.images.draw import encode_jpeg


def test_a_bad_photo_is_missing_data_and_never_a_zero(cli, add_photos, read_csv, tmp_path):
    add_photos("in/good.jpg")
    (tmp_path / "in/night.jpg").write_bytes(encode_jpeg(np.full((300, 300, 3), 6, np.uint8)))
    table = cli("count", "in", "--out", "out").stdout.splitlines()
    assert table[2].split() == ["in/night.jpg", "-", "-", "too", "dark"]
    assert table[-1].startswith("total, 1 photo ")
    assert table[-1].endswith("without 1 too poor to count")

    good, night = read_csv("out/counts.csv")
    assert (night["quality"], night["aphid"], night["aphid_high"]) == ("too dark", "", "")
    record = json.loads(cli("count", "in/good.jpg", "--json").stdout)
    assert (good["quality"], int(good["aphid"])) == ("ok", record["counts"]["aphid"])
    for key, ends in record["range"].items():
        assert [int(good[f"{key}_low"]), int(good[f"{key}_high"])] == ends
