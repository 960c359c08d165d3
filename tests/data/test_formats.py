"""Each reader against files laid out as its tool writes them."""

import json

import numpy as np
import pytest
import yaml
from PIL import Image

from greenfly.core.boxes import Boxes
from greenfly.core.sample import Sample
from greenfly.data.read import read_dataset
from greenfly.data.write import write_dataset
from greenfly.errors import GreenflyError

BOX = ("aphid", 20, 10, 60, 40)
LABELIMG = """<annotation>
\t<folder>leaves</folder>
\t<filename>leaf.jpg</filename>
\t<path>C:\\Users\\me\\leaves\\leaf.jpg</path>
\t<source><database>Unknown</database></source>
\t<size><width>200</width><height>100</height><depth>3</depth></size>
\t<segmented>0</segmented>
\t<object>
\t\t<name>aphid</name><pose>Unspecified</pose><truncated>0</truncated><difficult>0</difficult>
\t\t<bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>40</ymax></bndbox>
\t</object>
</annotation>"""


@pytest.fixture
def read(tmp_path):
    """Put files beside a 200 x 100 leaf.jpg, and give its boxes."""
    Image.new("RGB", (200, 100)).save(tmp_path / "leaf.jpg")

    def run(files, **options):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            if isinstance(content, Image.Image):
                content.save(tmp_path / name)
            else:
                (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        run.dataset = read_dataset(tmp_path, **options)
        (sample,) = run.dataset.samples
        run.faults = [fault.kind for fault in run.dataset.faults]
        found = zip(sample.boxes.labels.tolist(), sample.boxes.corners.round(3).tolist(), strict=True)
        return [(label, *corners) for label, corners in found]

    return run


def coco(*annotations, categories=({"id": 0, "name": "aphid"},)):
    images = [{"id": 0, "file_name": "leaf.jpg", "width": 200, "height": 100}]
    entries = [{"image_id": 0, "category_id": 0, **entry} for entry in annotations]
    return {"_annotations.coco.json": json.dumps({"images": images, "annotations": entries, "categories": categories})}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_voc(read, encoding):
    assert read({"leaf.xml": LABELIMG.encode(encoding)}) == [BOX]
    assert read.faults == []


def test_careless_voc(read):
    second = "<object><name>Aphid </name><bndbox><xmin>9.5</xmin><ymin>1</ymin><xmax>2</xmax><ymax>3</ymax></bndbox>"
    text = LABELIMG.replace(">200<", ">0<").replace(">leaf.jpg<", ">filename<")
    text = text.replace("</annotation>", f"{second}</object></annotation>")
    assert read({"leaf.xml": text}) == [BOX, ("aphid", 2, 1, 9.5, 3)]
    assert read.dataset.labels == ("aphid",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entities_are_never_expanded(read, encoding):
    text = '<!DOCTYPE annotation [<!ENTITY a "aphid">]>' + LABELIMG.replace(">aphid<", ">&a;<")
    with pytest.raises(GreenflyError, match="never expanded"):
        read({"leaf.xml": text.encode(encoding)})


def test_coco_merges_categories_of_one_name_and_drops_the_parent(read):
    categories = [
        {"id": 7, "name": "pests", "supercategory": "none"},
        {"id": 0, "name": "aphid", "supercategory": "pests"},
        {"id": 1, "name": "Aphid", "supercategory": "pests"},
    ]
    polygon = {"category_id": 1, "bbox": [], "segmentation": [[1, 2, 9, 3, 5, 8]]}
    assert read(coco({"bbox": [20, 10, 40, 30]}, polygon, categories=categories)) == [BOX, ("aphid", 1, 2, 9, 8)]
    assert read.dataset.labels == ("aphid",)


@pytest.mark.parametrize(
    "line",
    ["1 0.2 0.25 0.2 0.3", "1 0.1 0.2 0.2 0.1 0.3 0.3 0.2 0.4", "1 0.1 0.1 0.3 0.2 0.2 0.4"],
    ids=["box", "oriented", "polygon"],
)
@pytest.mark.parametrize(
    "names",
    [{"classes.txt": "no\r\nAphid\r\n"}, {"data.yaml": "names: [no, aphid]"}, {"a.yml": "names: {1: aphid, 0: no}"}],
)
def test_yolo(read, line, names):
    assert read({"labels/leaf.txt": line, "notes.txt": "Day 1", **names}) == [BOX]
    assert (read.dataset.labels, read.faults) == (("aphid", "no"), [])


def test_yolo_without_names_says_what_it_assumes(read):
    assert read({"leaf.txt": "0 0.2 0.25 0.2 0.3\n2 0.2 0.25 0.2 0.3"}) == [BOX, ("class 2", *BOX[1:])]
    assert read.faults == ["unnamed"]


def test_yolo_keypoints_are_not_vertices(read):
    assert read({"leaf.txt": "0 .2 .25 .2 .3 .9 .9", "data.yaml": "names: [aphid]\nkpt_shape: [1, 2]"}) == [BOX]


def test_yaml_runs_nothing(read, tmp_path):
    text = f"names: [aphid]\ndownload: !!python/object/apply:os.mkdir ['{tmp_path / 'made'}']"
    assert read({"leaf.txt": "", "data.yaml": text}) == []
    assert not (tmp_path / "made").exists()


def test_labelme(read):
    shapes = [
        ("rectangle", [[60, 40], [20, 10]], None),
        ("circle", [[50, 50], [53, 54]], None),
        ("point", [[100, 50]], None),
        ("mask", [[3, 4], [5, 6]], None),
        ("line", [[0, 0], [9, 9]], None),
        ("polygon", [[1, 1], [2, 1], [2, 2]], 1),
        ("polygon", [[7, 7], [8, 7], [8, 9]], 1),
    ]
    entries = [{"label": "aphid", "shape_type": kind, "points": xy, "group_id": group} for kind, xy, group in shapes]
    content = {"shapes": entries, "imagePath": "..\\leaf.jpg", "imageWidth": 200, "imageHeight": 100}
    corners = [box[1:] for box in read({"json/renamed.json": json.dumps(content)}, body_size=8)]
    assert corners == [BOX[1:], (45, 45, 55, 55), (3, 4, 6, 7), (1, 1, 8, 9), (96, 46, 104, 54)]
    assert read.faults == ["not a box"]


def test_cvat(read):
    text = """<annotations><version>1.1</version>
      <meta><task><labels><label><name>mummy</name></label></labels></task></meta>
      <image id="0" name="leaf.jpg" width="200" height="100">
        <box label="aphid" occluded="0" xtl="25.00" ytl="5.00" xbr="55.00" ybr="45.00" rotation="90.00"/>
        <ellipse label="aphid" cx="50" cy="50" rx="10" ry="4" rotation="90"/>
        <polygon label="aphid" points="1.0,2.0;9.0,3.0;5.0,8.0"/>
        <mask label="aphid" rle="0, 6" left="3" top="4" width="2" height="3"/>
        <points label="aphid" points="100,50;199,50"/>
        <tag label="blurred"/>
      </image></annotations>"""
    corners = [box[1:] for box in read({"annotations.xml": text}, body_size=8)]
    assert corners == [BOX[1:], (46, 40, 54, 60), (1, 2, 9, 8), (3, 4, 5, 7), (96, 46, 104, 54), (195, 46, 200, 54)]
    assert (read.dataset.labels, read.faults) == (("aphid", "mummy"), [])


@pytest.mark.parametrize("name", ["masks/leaf.png", "leaf_mask.png"])
@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_binary_masks(read, name, mode):
    values = np.zeros((100, 200), np.uint8)
    values[10:40, 20:60] = 255
    assert read({name: Image.fromarray(values).convert(mode)}) == [BOX]


@pytest.mark.parametrize("names", ["aphid\nmummy", "_background_\naphid\nmummy"])
def test_index_masks_in_a_folder_of_any_name(read, names):
    values = np.zeros((100, 200), np.uint8)
    values[9:41, 19:61], values[10:40, 20:60], values[70:75, 5:9] = 255, 1, 2
    mask = Image.fromarray(values).convert("P")
    assert read({"truth/leaf.png": mask, "classes.txt": names}) == [BOX, ("mummy", 5, 70, 9, 75)]


@pytest.mark.parametrize(
    "files",
    [
        {"leaf.csv": " ,Area,Mean,X,Y\n1,0,90,40.5,25\n"},
        {"leaf.csv": "Day 1\n\nX;Y\n;\n40,5;25\n"},
        {"Results.csv": " ,Label,X,Y,Counter,Count\n1,leaf.jpg:0001-0025,40.5,25,0,1\n"},
        {"leaf.csv": "class,x,y\n\uff41\uff50\uff48\uff49\uff44,40.5,25\n"},
        {"leaf.tsv": "Type\tSlice\tX\tY\tValue\n1\t1\t40.5\t25\t90\n"},
        {
            "points.csv": "survey id,image,class,x,y\n,leaf.jpg,Aphid,40.5,25.0",
            "counts.csv": "survey id,image,Aphid,x,y\n,leaf.jpg,1,4.2,51.9\n",
        },
    ],
)
def test_points(read, files):
    assert read(files, body_size=10) == [("aphid", 35.5, 20, 45.5, 30)]
    with pytest.raises(GreenflyError, match="--body-size"):
        read(files)


@pytest.mark.parametrize(
    "files",
    [
        {"leaf.xml": LABELIMG.replace("<xmin>20", "<xmin>1,020")},
        {"leaf.xml": LABELIMG.replace("<xmin>20", "<xmin>1,020").replace(">10<", ">10,5<").replace(">60<", ">60.5<")},
        coco({"bbox": ["1,020", 10, 40, 30]}),
        {"leaf.csv": 'x,y\n"1,020",25\n'},
    ],
)
def test_a_comma_before_three_digits_is_refused(read, files):
    with pytest.raises(GreenflyError, match=r"1,020 could be 1\.02 or 1020\. Write numbers with a decimal point"):
        read(files, body_size=10)


@pytest.mark.parametrize(("y", "x"), [("25,5", 11.02), ("25.5", 11_020)])
def test_another_number_settles_a_comma(tmp_path, y, x):
    Image.new("RGB", (12_000, 40)).save(tmp_path / "leaf.png")
    (tmp_path / "leaf.csv").write_text(f"x;y\n11,020;{y}\n")
    (sample,) = read_dataset(tmp_path, body_size=10).samples
    assert sample.boxes.centres.tolist() == [pytest.approx([x, 25.5])]


def test_a_fraction_has_no_thousands(read):
    assert read({"leaf.txt": "0 0,5 0,5 1,000 1,000"}) == [("aphid", 0, 0, 200, 100)]


def test_faulty_boxes_are_mended_and_reported(read):
    good = [f"0 {0.01 + index * 0.004} 0.5 0.01 0.1" for index in range(200)]
    lines = [*good, "0 0.953 0.5 0.1 0.1", good[0], "0 0.5 0.5 0 0.1"]
    boxes = read({"leaf.txt": "\n".join(lines), "classes.txt": "aphid"})
    assert (len(boxes), boxes[-1]) == (201, ("aphid", 180.6, 45, 200, 55))
    assert read.faults == ["out of bounds", "duplicated", "empty box"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"leaf.xml": LABELIMG.replace(">200<", ">400<")}, "400x100.*200x100.*resized"),
        ({"leaf.xml": LABELIMG.replace(">20<", ">nan<")}, "'nan' is not a number"),
        ({"leaf.xml": LABELIMG[:-20]}, "leaf.xml"),
        ({"leaf.xml": LABELIMG, "leaf.txt": ""}, "label it differently"),
        ({"leaf.txt": "0 40 25 40 30"}, "fractions"),
        ({"leaf.txt": "\n0 0.5 0.5"}, "line 2"),
        ({"leaf.txt": "1 .5 .5 .1 .1", "classes.txt": "aphid"}, "class 1"),
        ({"leaf.txt": "0 .5 .5 .1 .1 0.93"}, "--accept-predictions"),
        ({"leaf.txt": "", "classes.txt": "a\nb", "data.yaml": "names: [b, a]"}, "numbers the classes"),
        ({"leaf.json": "[" * 100_000}, "nested too deeply"),
        (coco({"bbox": [0.1, 0.1, 0.2, 0.2]}), "in pixels"),
        (coco({"bbox": [1, 1, 5, 5], "category_id": 4}), "category 4"),
        ({"leaf.csv": "X,Y\n0.5,0.2\n1.1,0.9\n2.0,0.4"}, "Set Scale"),
        ({"masks/leaf.png": Image.linear_gradient("L").resize((200, 100))}, "soft edges"),
        ({}, "no labels found"),
    ],
)
def test_labels_that_would_mislead_are_refused(read, files, cause):
    with pytest.raises(GreenflyError, match=cause):
        read(files, body_size=8)


def test_marks_are_points_or_boxes_under_their_own_names(read, tmp_path):
    for name in ("listed.jpg", "unlisted.jpg"):
        Image.new("RGB", (200, 100)).save(tmp_path / name)
    text = """<annotations><image name="listed.jpg"/><image name="leaf.jpg">
        <box label="Mummy" xtl="20" ytl="10" xbr="60" ybr="40"/><points label="background" points="100,50;200,0"/>
      </image></annotations>"""
    expected = [("mummy", *BOX[1:]), ("background", 100, 50, 100, 50), ("background", 200, 0, 200, 0)]
    assert read({"annotations.xml": text}, marks=True) == expected
    assert (read.dataset.labels, read.faults) == (("background", "mummy"), [])


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"leaf.csv": "class,x,y\nskin,201,5"}, r"leaf.csv: the skin mark at 201, 5 lies outside .*leaf.jpg.*Move"),
        (coco({"bbox": [190, 10, 40, 30]}), "aphid mark at 210, 25 lies outside"),
        ({"leaf.csv": "x,y\n50,50", "leaf.tsv": "x\ty\n90\t50"}, "label it differently"),
        ({"leaf.txt": ""}, "no marks found"),
    ],
)
def test_no_mark_is_lost_in_silence(read, files, cause):
    with pytest.raises(GreenflyError, match=cause):
        read(files, marks=True)


def turned(corners, degrees, about):
    """The box around corners turned clockwise on the screen, by complex numbers."""
    x1, y1, x2, y2 = corners
    spots = np.array([complex(x, y) for x in (x1, x2) for y in (y1, y2)]) - complex(*about)
    spots = spots * np.exp(1j * np.radians(degrees)) + complex(*about)
    return pytest.approx((spots.real.min(), spots.imag.min(), spots.real.max(), spots.imag.max()), abs=0.002)


@pytest.mark.parametrize("degrees", [0, 30, 90, 200, 315.5])
@pytest.mark.parametrize("tool", ["coco", "voc", "rolabelimg", "cvat"])
def test_a_turned_box_is_the_same_in_every_export(read, tool, degrees):
    corners = "<bndbox><xmin>70</xmin><ymin>40</ymin><xmax>130</xmax><ymax>60</ymax></bndbox>"
    rotation = f"<attributes><attribute><name>rotation</name><value>{degrees}</value></attribute></attributes>"
    centred = f"<robndbox><cx>100</cx><cy>50</cy><w>60</w><h>20</h><angle>{np.radians(degrees)}</angle></robndbox>"
    box = f'<box label="aphid" xtl="70" ytl="40" xbr="130" ybr="60" rotation="{degrees}"/>'
    files = {
        "coco": coco({"bbox": [70, 40, 60, 20], "segmentation": [], "attributes": {"rotation": degrees}}),
        "voc": {"leaf.xml": f"<annotation><object><name>aphid</name>{corners}{rotation}</object></annotation>"},
        "rolabelimg": {"leaf.xml": f"<annotation><object><name>aphid</name>{centred}</object></annotation>"},
        "cvat": {"all.xml": f'<annotations><image name="leaf.jpg">{box}</image></annotations>'},
    }
    ((_, *found),) = read(files[tool])
    assert found == turned((70, 40, 130, 60), degrees, (100, 50))


def test_the_box_of_an_outline_is_not_turned_again(read):
    entry = {"bbox": [20, 10, 40, 30], "segmentation": {"counts": [5, 3]}, "attributes": {"rotation": 90}}
    assert read(coco(entry)) == [BOX]


GOOD_SHAPE = {"label": "aphid", "shape_type": "rectangle", "points": [[20, 10], [60, 40]]}


@pytest.mark.parametrize(
    "files",
    [
        *(
            coco(empty, {"bbox": [20, 10, 40, 30]})
            for empty in ({}, {"bbox": [], "segmentation": []}, {"bbox": [None] * 4}, {"segmentation": [[]]})
        ),
        {"leaf.xml": LABELIMG.replace("<object>", "<object><name>aphid</name><bndbox/></object><object>")},
        {"leaf.json": json.dumps({"shapes": [{**GOOD_SHAPE, "shape_type": "circle", "points": []}, GOOD_SHAPE]})},
        {
            "all.xml": '<annotations><image name="leaf.jpg"><polygon label="aphid" points=""/>'
            '<polygon label="aphid" points="20,10;60,40;30,30"/></image></annotations>'
        },
    ],
)
def test_one_shape_without_coordinates_costs_only_itself(read, files):
    assert (read(files), read.faults) == ([BOX], ["empty box"])


@pytest.mark.parametrize(
    ("start", "column"),
    [
        ("id_etude,image", "categorie"),
        ("ID del estudio, imagen", " clase"),
        ("kutatási-azonosító,kép", "osztály"),
        ("mã id khảo sát, ảnh", " nhóm"),
        ("调查编号, 图像", " 类别"),
    ],
)
def test_dotdotgoose_in_other_languages(read, start, column):
    files = {
        "points.csv": f"{start},{column}, x, y\nMay,leaf.jpg,Mummy,40.0,25.0",
        "counts.csv": f"{start},Mummy,x,y\nMay,leaf.jpg,1,4.2,51.9\n",
    }
    assert (read(files, body_size=10), read.faults) == ([("mummy", 35, 20, 45, 30)], [])


@pytest.mark.parametrize(
    ("text", "faults"),
    [
        ("x,y,Species,observer\n40,25,mummy,me", []),
        ("x,y,type\n40,25,mummy", []),
        ("picture,class,x,y\nleaf.jpg,mummy,40,25", []),
        (" ,Label,X,Y\n1,leaf.jpg:mummy-1,40,25", []),
        ("x,y,class,stage\n40,25,mummy,adult", ["unused column"]),
    ],
)
def test_a_column_of_labels_is_used(read, text, faults):
    assert (read({"leaf.csv": text}, body_size=10), read.faults) == ([("mummy", 35, 20, 45, 30)], faults)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x,y,Art\n40,25,Mumie", "`art` may hold labels. Call the column of labels `class`"),
        ("x,y,class_id\n40,25,2", "`class_id` may hold labels"),
        ("x,y,class\n40,25,", "line 2: a label has no name"),
        ("调查编号, 图像, 类别,x,y\n,leaf.jpg,mummy,40,25".encode("gbk"), "save the table as UTF-8"),
    ],
)
def test_a_column_that_may_hold_labels_is_not_ignored(read, content, cause):
    with pytest.raises(GreenflyError, match=cause):
        read({"leaf.csv": content}, body_size=10)


def cell_counter(slice_number=1):
    marker = "<Marker><MarkerX>{}</MarkerX><MarkerY>25</MarkerY><MarkerZ>{}</MarkerZ></Marker>"
    return f"""<?xml version="1.0" encoding="UTF-8"?>\r\n<CellCounter_Marker_File>
      <Image_Properties><Image_Filename>leaf.jpg</Image_Filename><X_Calibration>0.02</X_Calibration></Image_Properties>
      <Marker_Data><Current_Type>0</Current_Type>
        <Marker_Type><Type>1</Type><Name>Type\u00a01</Name>{marker.format(40, 1)}</Marker_Type>
        <Marker_Type><Type>2</Type><Name>Mummy</Name>{marker.format(60, 1)}</Marker_Type>
        <Marker_Type><Type>3</Type>{marker.format(80, slice_number)}</Marker_Type>
        <Marker_Type><Type>4</Type><Name>Type 4</Name></Marker_Type>
      </Marker_Data></CellCounter_Marker_File>"""


def test_cell_counter_markers(read):
    found = read({"CellCounter_leaf.xml": cell_counter(), "classes.txt": "nymph\nadult\nwinged"}, body_size=10)
    assert found == [("nymph", 35, 20, 45, 30), ("mummy", 55, 20, 65, 30), ("winged", 75, 20, 85, 30)]
    with pytest.raises(GreenflyError, match="slices of a stack"):
        read({"CellCounter_leaf.xml": cell_counter(2)}, body_size=10)


SIZE = {"original_width": 200, "original_height": 100}
RECTANGLE = {"x": 10, "y": 10, "width": 20, "height": 30, "rotation": 0}


def result(kind, value, **more):
    return {"type": kind, "value": value, "image_rotation": 0, **SIZE, **more}


def task(*annotations, photo="/data/upload/3/0f6142fb-leaf.jpg"):
    return {"id": photo, "data": {"image": photo, "plot": "A1"}, "annotations": annotations, "predictions": []}


def test_label_studio_shapes(read):
    ellipse = {"x": 25, "y": 50, "radiusX": 5, "radiusY": 4, "rotation": 90, "ellipselabels": ["mummy"]}
    results = [
        result("rectangle", RECTANGLE, id="a"),
        result("labels", {**RECTANGLE, "labels": ["Aphid"]}, id="a"),
        result("choices", {**RECTANGLE, "choices": ["blurred"]}, id="a"),
        result("keypointlabels", {"x": 11, "y": 11, "width": 1, "keypointlabels": ["head"]}, id="b", parentID="a"),
        result("ellipselabels", ellipse),
        result("polygonlabels", {"points": [[1, 2], [9, 3], [5, 8]], "polygonlabels": ["skin"]}),
        result("keypointlabels", {"x": 50, "y": 50, "width": 0.4, "keypointlabels": ["winged"]}),
        {"type": "choices", "value": {"choices": ["sunny"]}},
    ]
    found = read({"project-3.json": json.dumps([task({"result": results})])}, body_size=8)
    assert found == [BOX, ("mummy", 46, 40, 54, 60), ("skin", 2, 2, 18, 8), ("winged", 96, 46, 104, 54)]
    assert read.faults == []


@pytest.mark.parametrize("degrees", [0, 30, 90, 200, 315.5])
@pytest.mark.parametrize("is_min", [False, True])
def test_label_studio_turns_about_the_first_corner(read, degrees, is_min):
    value = {"x": 50, "y": 50, "width": 15, "height": 10, "rotation": degrees, "rectanglelabels": ["aphid"]}
    brief = {"image": "/data/local-files/?d=plot%201/leaf.jpg", "id": 1, "boxes": [{**value, **SIZE}]}
    content = brief if is_min else task({"result": [result("rectanglelabels", value)]})
    ((_, *found),) = read({"export.json": json.dumps([content])})
    assert found == turned((100, 50, 130, 60), degrees, (100, 50))


def test_label_studio_tells_skipped_from_clean(tmp_path):
    for name in ("leaf 7 (2)", "clean", "skipped", "unopened"):
        Image.new("RGB", (200, 100)).save(tmp_path / f"{name}.jpg")
    drawn = [result("rectanglelabels", {**RECTANGLE, "rectanglelabels": ["aphid"]})]
    versions = [
        {"result": drawn, "updated_at": "2024-05-02"},
        {"result": [], "updated_at": "2024-05-01"},
        {"result": [], "updated_at": "2024-05-03", "was_cancelled": True},
    ]
    tasks = [
        task(*versions, photo="/data/upload/3/0f6142fb-leaf_7_2.jpg"),
        task({"result": []}, photo="s3://bucket/clean.jpg"),
        task({"result": drawn, "was_cancelled": True}, photo="skipped.jpg"),
        {**task(photo="unopened.jpg"), "predictions": [{"result": drawn}]},
    ]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    dataset = read_dataset(tmp_path)
    assert {each.photo.stem: len(each.boxes) for each in dataset.samples} == {"clean": 0, "leaf 7 (2)": 1}
    assert sorted(fault.kind for fault in dataset.faults) == ["duplicated", "unlabelled", "unlabelled"]


def test_label_studio_brushes_are_not_read_as_a_clean_photo(read):
    strokes = result("brushlabels", {"format": "rle", "rle": [0, 1], "brushlabels": ["aphid"]})
    with pytest.raises(GreenflyError, match="brush strokes"):
        read({"export.json": json.dumps([task({"result": [strokes]})])})


def test_an_uploaded_name_finds_its_photo_in_other_formats(read):
    assert read({"labels/0f6142fb-leaf.txt": "0 0.2 0.25 0.2 0.3"}) == [BOX]


@pytest.mark.parametrize("folders", ["." * 10, "aaaaabbbbb", [*"." * 8, "val", "test"], ["train"] * 9 + ["test"]])
def test_yolo_export_has_a_val_apart_from_train_and_test(tmp_path, folders):
    rng, samples = np.random.default_rng(0), []
    for number in range(10):
        Image.fromarray(rng.integers(0, 256, (32, 32, 3), np.uint8)).save(photo := tmp_path / f"{number}.png")
        samples.append(Sample(photo, 32, 32, Boxes.of([[number, 2, number + 8, 12]], "aphid")))
    written = write_dataset(samples, ["aphid"], out := tmp_path / "out", "yolo", folders=folders)

    def listed(entry):
        if isinstance(entry, str):
            return [out / line for line in (out / entry).read_text().splitlines()]
        return [photo for folder in entry for photo in (out / folder).rglob("*.png")]

    description = yaml.safe_load((out / "data.yaml").read_text())
    train, val, test = (listed(description.get(part, [])) for part in ("train", "val", "test"))
    assert (len(val), len(test), sorted(train + val + test)) == (1, "test" in folders, sorted(written))
    again = read_dataset(out)
    assert (len(again.samples), again.faults) == (10, ())
