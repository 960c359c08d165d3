"""Whole data sets: layouts, test photos, rotation, metadata, and writing them back."""

import json
import re
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pycocotools.coco import COCO

from greenfly.core.boxes import Boxes
from greenfly.core.sample import Sample
from greenfly.data.read import read_dataset
from greenfly.data.write import convert_dataset, write_dataset
from greenfly.errors import GreenflyError
from greenfly.images.draw import encode_jpeg
from greenfly.images.find import find_photos
from greenfly.images.sample import render_leaf

FORMATS = ["voc", "coco", "yolo"]
LINE = "0 0.5 0.5 0.2 0.2"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_photo(path, orientation=1):
    """Stored as 80 x 40, with a white patch at 8, 8, 24, 16."""
    image, exif = Image.new("L", (80, 40)), Image.Exif()
    image.paste(255, (8, 8, 24, 16))
    exif[0x0112] = orientation
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path, exif=exif, quality=95)


def make(*photos, **texts):
    for photo in photos:
        save_photo(Path("set", photo))
    for name, text in texts.items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_text(text, "utf-8")


def coco(*names):
    images = [{"id": key, "file_name": name} for key, name in enumerate(names)]
    return json.dumps({"images": images, "annotations": [], "categories": [{"id": 1, "name": "aphid"}]})


def voc(width, height, box=(8, 8, 24, 16)):
    corners = "".join(f"<{tag}>{v}</{tag}>" for tag, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
    size = f"<size><width>{width}</width><height>{height}</height></size>"
    return f"<annotation>{size}<object><name>aphid</name><bndbox>{corners}</bndbox></object></annotation>"


def names(path="set", **options):
    return [sample.photo.as_posix().removeprefix("set/") for sample in read_dataset(path, **options).samples]


def test_empty_means_clean_and_missing_means_unlabelled():
    make("a.jpg", "b.JPG", "c.jpg", **{"a.txt": "", "b.xml": "<annotation/>", "d.txt": LINE, "._a.xml": "?"})
    dataset = read_dataset("set")
    assert [(sample.photo.name, len(sample.boxes)) for sample in dataset.samples] == [("a.jpg", 0), ("b.JPG", 0)]
    assert {(f.file.name, f.kind) for f in dataset.faults} == {("c.jpg", "unlabelled"), ("d.txt", "missing photo")}


def test_a_broken_file_costs_only_its_own_photo():
    make("a.jpg", "b.jpg", **{"a.txt": "", "b.txt": "0 x", "c.jpg": "not a photo", "c.txt": ""})
    assert names() == ["a.jpg"]
    assert [f.file.name for f in read_dataset("set").faults if f.kind == "unreadable"] == ["b.txt", "c.jpg"]


def test_sets_merge_by_class_name():
    lists = {"one/classes.txt": "aphid\nmummy", "two/data.yaml": "names: [mummy, aphid]"}
    make("one/a.jpg", "two/images/a.jpg", **lists, **{"one/a.txt": LINE, "two/labels/a.txt": LINE})
    assert [sample.boxes.labels.tolist() for sample in read_dataset("set").samples] == [["aphid"], ["mummy"]]


def test_a_namesake_in_another_folder_does_not_stand_in():
    make("train/b.jpg", "valid/a.jpg", **{"train/a.txt": LINE, "train/b.txt": LINE})
    assert names() == ["train/b.jpg"]


@pytest.mark.parametrize("part", ["images/val", "labels/val", "labels/val/a.txt"])
def test_one_part_finds_its_other_half(part):
    texts = {"labels/train/a.txt": "", "labels/val/a.txt": LINE, "data.yaml": "names: [thrips]"}
    make("images/train/a.jpg", "images/val/a.jpg", **texts)
    dataset = read_dataset(Path("set", part))
    assert (names(Path("set", part)), dataset.labels, dataset.faults) == (["images/val/a.jpg"], ("thrips",), ())


def test_the_layout_of_coco_itself():
    files = {f"annotations/instances_{part}.json": coco("a.jpg") for part in ("train2017", "val2017")}
    make("train2017/a.jpg", "val2017/a.jpg", **files)
    assert names() == ["train2017/a.jpg", "val2017/a.jpg"]
    assert names("set/annotations/instances_val2017.json") == ["val2017/a.jpg"]


@pytest.mark.parametrize(
    ("kept", "held", "texts"),
    [
        ("a.jpg", "Test/b.jpg", {"a.txt": "", "Test/b.txt": ""}),
        ("images/train/a.jpg", "images/test/a.jpg", {"labels/train/a.txt": "", "labels/test/a.txt": ""}),
        ("train/a.jpg", "test/a.jpg", {"all.json": coco("train/a.jpg", "test/a.jpg")}),
        ("JPEGImages/a.jpg", "JPEGImages/b.jpg", {"all.json": coco("a.jpg", "b.jpg"), "ImageSets/Main/test.txt": "b"}),
        ("a.jpg", "late/images/b.jpg", {"a.txt": "", "late/labels/b.txt": "", "data.yaml": "test: ../late/images"}),
        ("images/a.jpg", "images/b.jpg", {"train.json": coco("a.jpg"), "instances_test.json": coco("b.jpg")}),
    ],
)
def test_test_photos_stay_out_of_training_even_after_conversion(cli, kept, held, texts):
    make(kept, held, **texts)
    assert (names(for_training=True), len(names())) == ([kept], 2)
    assert cli("data", "convert", "set", "--to", "yolo", "--out", "new").status == 0
    assert (len(names("new", for_training=True)), len(names("new"))) == (1, 2)


@pytest.mark.parametrize("path", ["set/TEST", "set/TEST/images", "set/TEST/images/a.txt"])
def test_a_test_folder_is_refused_for_training(cli, path):
    make("TEST/images/a.jpg", **{"TEST/images/a.txt": ""})
    with pytest.raises(GreenflyError, match="kept for scoring"):
        read_dataset(path, for_training=True)
    cli("data", "convert", path, "--to", "voc", "--out", "new")
    assert names("new") == ["new/test/a.jpg"]


@pytest.mark.parametrize("orientation", range(2, 9))
def test_labels_on_stored_pixels_land_on_the_object(orientation):
    make(**{"a.xml": voc(80, 40)})
    save_photo("set/a.jpg", orientation)
    with Image.open("set/a.jpg") as image:
        patch = ImageOps.exif_transpose(image).point(lambda value: value > 128).getbbox()
    if orientation < 5:
        with pytest.raises(GreenflyError, match=r"cannot tell.*--frame"):
            read_dataset("set")
    dataset = read_dataset("set", frame="stored" if orientation < 5 else None)
    assert dataset.samples[0].boxes.corners.tolist() == [list(patch)]
    assert [fault.kind for fault in dataset.faults] == ["unrotated"]


def test_a_size_that_the_boxes_contradict_settles_nothing():
    make(**{"a.xml": voc(80, 40, (8, 50, 24, 70))})
    save_photo("set/a.jpg", 6)
    with pytest.raises(GreenflyError, match="cannot tell"):
        read_dataset("set")
    assert read_dataset("set", frame="upright").samples[0].boxes.corners.tolist() == [[8, 50, 24, 70]]


def test_a_real_rotated_trap(shared):
    (sample,) = read_dataset(shared / "data/camera/rotated-trap.xml").samples
    assert (sample.width, sample.height, len(sample.boxes)) == (3456, 5184, 8)
    assert sample.boxes.corners[0].tolist() == [3456 - 1153, 262, 3456 - 1014, 407]


def test_metadata_as_a_spreadsheet_saves_it():
    table = "\ufeffTrial 4;;\r\n;;\r\n File ;Light;Board\r\nx\\A.JPG;sun; 007\r\ny/a;shade;\r\nb.jpg;sun;1\r\n;;\r\n"
    make("x/a.jpg", "y/a.jpg", **{"x/a.txt": "", "y/a.txt": "", "metadata.csv": table})
    dataset = read_dataset("set")
    expected = [{"light": "sun", "board": "007", "folder": "x"}, {"light": "shade", "folder": "y"}]
    assert [sample.metadata for sample in dataset.samples] == expected
    assert [fault.kind for fault in dataset.faults] == ["missing photo"]
    assert read_dataset("set/y").samples[0].metadata == {"light": "shade", "folder": "."}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_pasted_spaces_and_excels_encodings_make_no_other_value(encoding):
    make("a 1.jpg", "b .jpg", **{"a 1.txt": "", "b .txt": ""})
    Path("set/metadata.csv").write_text("photo,board\na\xa01.jpg,Süd\xa01\nb .jpg,Süd  1\n", encoding)
    dataset = read_dataset("set")
    assert ([sample.metadata["board"] for sample in dataset.samples], dataset.faults) == (["Süd 1", "Süd 1"], ())


@pytest.mark.parametrize(
    ("table", "cause"),
    [("name,light", "no column"), ("photo,n\na.jpg,1", "several photos"), ("photo,n\nx/a,1\nx/a,2", "line 3")],
)
def test_unclear_metadata_is_refused(table, cause):
    make("x/a.jpg", "y/a.jpg", **{"x/a.txt": "", "facts.csv": table})
    with pytest.raises(GreenflyError, match=cause):
        read_dataset("set", metadata=Path("set/facts.csv"))


LABELS = ("a<b & c", "no", "蚜虫")
box = st.tuples(st.sampled_from(LABELS), *[st.integers(0, 150)] * 2, *[st.integers(1, 150)] * 2)
box = box.filter(lambda each: each[1] + each[3] > 8)  # boxes within the first pixel are refused as fractions
photo = st.tuples(
    st.sampled_from(["a.jpg", "A.png", "a-2.jpg", "a_mask.png", "classes.jpg", "test.jpg", "=1+1.jpg", "läuse 1.JPG"]),
    st.integers(1, 8),
    st.lists(box, max_size=4, unique=True),
    st.dictionaries(st.sampled_from(["light", "board"]), st.sampled_from(["-3", "a;b", 'x, "y"', "007"])),
)


@pytest.mark.parametrize("label_format", FORMATS)
@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(photos=st.lists(photo, min_size=1, max_size=4))
def test_what_is_written_reads_back_equal(tmp_path, label_format, photos):
    folder, samples = Path(mkdtemp(dir=tmp_path)), []
    for number, (name, orientation, boxes, metadata) in enumerate(photos):
        save_photo(path := folder / str(number) / name, orientation)
        corners = [np.array([x, y, x + width, y + height]) / 8 for _, x, y, width, height in boxes]
        size = (40, 80) if orientation >= 5 else (80, 40)
        samples.append(Sample(path, *size, Boxes.of(corners, [box[0] for box in boxes]), metadata))
    written = write_dataset(samples, LABELS, folder / "out", label_format)
    dataset = read_dataset(folder / "out")
    assert (dataset.labels, dataset.faults, len(dataset.samples)) == (LABELS, (), len(samples))
    copies = {sample.photo: sample for sample in dataset.samples}
    for sample, path in zip(samples, written, strict=True):
        assert path.read_bytes() == sample.photo.read_bytes()
        assert copies[path].metadata == {**sample.metadata, "folder": "."}
        assert copies[path].boxes.labels.tolist() == sample.boxes.labels.tolist()
        np.testing.assert_allclose(copies[path].boxes.corners, sample.boxes.corners, atol=1e-3)


def test_pycocotools_reads_our_coco(cli):
    make("a.jpg", **{"a.xml": voc(80, 40)})
    cli("data", "convert", "set", "--to", "coco", "--out", "new")
    written = COCO("new/annotations.json")
    (entry,) = written.loadAnns(written.getAnnIds(imgIds=1, catIds=written.getCatIds(catNms=["aphid"])))
    assert (entry["bbox"], entry["area"]) == ([8, 8, 16, 8], 128)


def test_writing_is_all_or_nothing_and_never_overwrites(tmp_path):
    make("a.jpg", "b.jpg", **{"a.txt": "", "b.txt": ""})
    samples = read_dataset("set").samples
    with pytest.raises(GreenflyError, match="never overwritten"):
        write_dataset(samples, ["aphid"], Path("set"), "voc")
    Path("set/b.jpg").unlink()
    with pytest.raises(GreenflyError, match=r"b\.jpg"):
        write_dataset(samples, ["aphid"], Path("new"), "voc")
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


def test_count_writes_labels_to_correct(cli):
    Path("leaf.jpg").write_bytes(encode_jpeg(render_leaf(width=320, height=256, aphids=6, length=28, seed=1)[0]))
    record = json.loads(cli("count", ".", "--out", "out", "--labels", "yolo", "--json", "--no-overlays").stdout)
    with pytest.raises(GreenflyError, match="--accept-predictions"):
        read_dataset("out")
    (sample,) = read_dataset("out/predicted-labels", accept_predictions=True).samples
    expected = np.reshape([found["box"] for found in record["detections"]], (-1, 4))
    np.testing.assert_allclose(sample.boxes.corners, expected, atol=0.06)
    assert list(find_photos(["."])) == [Path("leaf.jpg")]
    cli("count", "leaf.jpg", "--out", "out")
    assert Path("out/earlier-runs/001/predicted-labels/leaf.txt").exists()
    assert cli("count", ".", "--labels", "voc").status == 2


def test_only_an_edit_or_an_approval_makes_predictions_true():
    make("a.jpg")
    boxes = Boxes.of([[0, 0.4, 9.9, 8.7], [20.5, 10.5, 30.2, 20.9]], "aphid")
    write_dataset([Sample(Path("set/a.jpg"), 80, 40, boxes)], ["aphid"], Path("out"), "voc", predicted=True)
    file = Path("out/a.xml")
    as_labelimg_saves = re.sub(r"(?<=min>)0<", "1<", re.sub(r"\.\d+<", "<", file.read_text()))
    file.write_text(as_labelimg_saves)
    with pytest.raises(GreenflyError, match="unchanged"):
        read_dataset("out")
    for old, new in [(">30<", ">33<"), (">aphid<", ">mummy<"), ("<annotation>", '<annotation verified="yes">')]:
        file.write_text(as_labelimg_saves.replace(old, new, 1))
        assert names("out") == ["out/a.jpg"]


@pytest.mark.parametrize(
    ("meta", "first", "second"),
    [("", 'subset="Train"', 'subset="Test"'), ("<task><subset>test</subset></task>", 'subset="Train"', "")],
)
def test_a_cvat_test_subset_is_held_out_of_a_flat_folder(meta, first, second):
    images = f'<image name="a.jpg" {first}/><image name="b.jpg" {second}/>'
    make("a.jpg", "b.jpg", **{"annotations.xml": f"<annotations><meta>{meta}</meta>{images}</annotations>"})
    assert (names(), names(for_training=True)) == (["a.jpg", "b.jpg"], ["a.jpg"])
    convert_dataset(read_dataset("set"), Path("set"), Path("out"), "voc")
    assert names("out") == ["out/test/b.jpg", "out/train/a.jpg"]


@pytest.mark.parametrize("label_format", FORMATS)
def test_merged_sets_keep_what_was_not_sought(label_format):
    texts = {"A/classes.txt": "aphid", "A/a.txt": "", "B/classes.txt": "whitefly", "B/b.txt": LINE}
    texts |= {"B/c.xml": voc(80, 40), "d.xml": "<annotation/>"}
    make("A/a.jpg", "B/b.jpg", "B/c.jpg", "d.jpg", **texts)
    merged = read_dataset("set")
    write_dataset(merged.samples, merged.labels, Path("out"), label_format)
    for dataset in (merged, read_dataset("out")):
        assert [sample.unsought for sample in dataset.samples] == [{"whitefly"}, {"aphid"}, set(), set()]
