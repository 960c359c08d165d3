"""Tell a label file's format by what it holds."""

from pathlib import Path

from greenfly.data.formats.class_names import ClassLists
from greenfly.data.formats.coco import read_coco
from greenfly.data.formats.cvat import read_cvat
from greenfly.data.formats.labelme import read_labelme
from greenfly.data.formats.masks import read_mask
from greenfly.data.formats.match import PhotoIndex
from greenfly.data.formats.points import read_points
from greenfly.data.formats.raw import RawLabels
from greenfly.data.formats.voc import read_voc
from greenfly.data.formats.yolo import read_yolo
from greenfly.io.documents import read_json, read_xml

FORMAT_NAMES = "Pascal VOC, COCO, YOLO, LabelMe, CVAT XML, PNG masks and tables of points"


def read_label_file(file: Path, class_lists: ClassLists, photos: PhotoIndex) -> list[RawLabels]:
    """Nothing for a file that holds something else, such as notes or settings."""
    match file.suffix.lower():
        case ".xml":
            root = read_xml(file)
            if root.tag == "annotation":
                return [read_voc(file, root, class_lists.for_folder(file.parent, legends=True))]
            return read_cvat(file, root) if root.tag == "annotations" else []
        case ".json":
            content = read_json(file)
            keys = content.keys() if isinstance(content, dict) else set()
            if "shapes" in keys:
                return [read_labelme(file, content)]
            return read_coco(file, content) if {"images", "annotations"} <= keys else []
        case ".png":
            return read_mask(file, class_lists.for_folder(file.parent, legends=True))
        case ".txt":
            try:
                raw = read_yolo(file, class_lists.for_folder(file.parent))
            except ValueError:
                if file.stem in photos:
                    raise
                return []
            return [raw] if raw.boxes or file.stem in photos else []
    return read_points(file, class_lists.for_folder(file.parent))
