import hashlib
import json
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import greenfly
from greenfly.core.model import BUNDLED_MODEL, read_model, write_model
from greenfly.detect.runtime import Device
from greenfly.images.sample import SAMPLE_APHIDS, SAMPLE_PATH


def edited_copy(path, edit=lambda description: None, **members):
    with zipfile.ZipFile(BUNDLED_MODEL) as source, zipfile.ZipFile(path, "w") as copy:
        description = json.loads(source.read("model.json"))
        edit(description)
        copy.writestr("model.json", json.dumps(description))
        copy.writestr("graph.onnx", members.get("graph", source.read("graph.onnx")))
        copy.writestr("weights.safetensors", source.read("weights.safetensors"))
    return path


def test_a_model_is_written_back_whole_and_then_byte_for_byte(tmp_path):
    write_model(read_model(), tmp_path / "copy")
    write_model(read_model(tmp_path / "copy"), tmp_path / "again")
    assert replace(read_model(tmp_path / "copy"), path=None) == replace(read_model(), path=None)
    assert (tmp_path / "again").read_bytes() == (tmp_path / "copy").read_bytes()


@pytest.mark.parametrize("version", [1, 2])
def test_earlier_formats_open_and_count(tmp_path, version):
    def as_released(description):
        later = ("any_camera", "exact_tile", "joins_seams") if version == 1 else ("any_camera",)
        plan = {name: value for name, value in description["plan"].items() if name not in later} | {"agreement": 2.0}
        if version == 2:
            plan |= {"second_look": True, "company": 1.5, "skips_empty_levels": True, "brightens_to": 140}
        description.update(description.pop("modes")["fast"], format=version, plan=plan)

    counter = greenfly.load(edited_copy(tmp_path / "model", as_released))
    assert counter.model.plan == replace(read_model().plan, any_camera=version == 2)
    result = counter.count(SAMPLE_PATH)
    assert (result.quality, result.counts["aphid"]) == ("ok", pytest.approx(SAMPLE_APHIDS, rel=0.1))
    assert counter.count(np.full((300, 300, 3), 4, np.uint8)).quality == "too dark"


def test_the_id_is_the_hash_of_the_file(tmp_path):
    assert read_model().id == hashlib.sha256(BUNDLED_MODEL.read_bytes()).hexdigest()[:12]
    changed = replace(read_model(), thresholds={"aphid": 0.99, "insect": 0.99})
    write_model(changed, tmp_path / "changed")
    assert changed.id == hashlib.sha256((tmp_path / "changed").read_bytes()).hexdigest()[:12]


def test_the_bundled_model_is_small_and_credits_its_data():
    card = read_model().card
    assert BUNDLED_MODEL.stat().st_size <= 40e6
    assert card.labels == ("aphid", "insect")
    assert {credit.name for credit in card.data} >= {
        "sorghum",
        "closeups",
        "traps",
        "clean-leaves",
        "whiteflies",
        "DINOv2-small",
    }
    assert all(credit.credit and credit.terms for credit in card.data)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda whole: b"",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:200_000] + bytes(64) + whole[200_064:],
        lambda whole: pickle.dumps({"model": [1, 2]}),
    ],
    ids=["empty", "truncated", "overwritten", "pickle"],
)
def test_a_damaged_or_foreign_file_is_named(tmp_path, spoil):
    (tmp_path / "best.pt").write_bytes(spoil(BUNDLED_MODEL.read_bytes()))
    with pytest.raises(greenfly.GreenflyError, match=r"best\.pt: this is not a greenfly model"):
        greenfly.load(tmp_path / "best.pt")


@pytest.mark.parametrize(
    "edit",
    [
        lambda description: description.pop("plan"),
        lambda description: description["plan"].update(tile=0),
        lambda description: description["plan"].update(tile="large"),
        lambda description: description["plan"].update(strides=[2]),
        lambda description: description["thresholds"].update(aphid=0),
        lambda description: description.update(range_widths={"aphid": 1}),
        lambda description: description.update(card=[]),
        lambda description: (
            description["card"].update(labels=["aphid"]),
            description.update(thresholds={"aphid": 0.5}, range_widths=None),
        ),
    ],
)
def test_a_description_that_does_not_hold_is_refused(tmp_path, edit):
    with pytest.raises(greenfly.GreenflyError, match="damaged"):
        greenfly.load(edited_copy(tmp_path / "model", edit))


def test_a_graph_that_is_no_graph_is_refused(tmp_path):
    with pytest.raises(greenfly.GreenflyError, match="graph cannot be read"):
        greenfly.load(edited_copy(tmp_path / "model", graph=b"nonsense"))


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    with pytest.raises(greenfly.GreenflyError, match="Upgrade greenfly"):
        read_model(edited_copy(tmp_path / "model", lambda description: description.update(format=5)))


def test_a_missing_model_is_named(tmp_path):
    with pytest.raises(greenfly.GreenflyError, match=r"gone\.greenfly: cannot open"):
        read_model(tmp_path / "gone.greenfly")


def test_info_prints_the_card(cli):
    card = json.loads(cli("info", "--json").stdout)
    assert (card["architecture"], card["labels"]) == ("greenfly", ["aphid", "insect"])
    assert card["scores"]
    text = cli("info").stdout
    for fact in (f"{card['parameters']:,} parameters", "CC BY 4.0", "none stated", card["known_failures"][0]):
        assert fact in text


def test_highlights_reach_the_network():
    network, dull = Device().load_for_tiles(read_model().graph), np.full((64, 64, 3), 250, np.uint8)
    before = network(dull)[0].copy()
    dull[28:36, 30:34] = 255
    assert not np.array_equal(network(dull)[0], before)
