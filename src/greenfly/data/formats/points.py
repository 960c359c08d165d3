"""Clicked points in a table: ImageJ's Results, its Cell Counter's, or DotDotGoose's export of points."""

import re
from collections.abc import Collection

from greenfly.data.class_names import ClassNames, label_name
from greenfly.data.formats.base import LabelFile, RawLabels
from greenfly.images.find import PHOTO_SUFFIXES
from greenfly.io.numbers import parse_number
from greenfly.io.tables import read_table

_PHOTO_COLUMNS = ("image", "photo", "file", "filename")
# ImageJ's Label is the window's title, perhaps followed by a colon and the selection's name.
_IMAGEJ_TITLE = re.compile(rf"(.+?({'|'.join(map(re.escape, PHOTO_SUFFIXES))}))(:.*)?", re.IGNORECASE)


def read(file: LabelFile) -> list[RawLabels]:
    if (table := read_table(file.path, _is_header)) is None:
        return []
    photo_column = next((column for column in _PHOTO_COLUMNS if column in table.columns), None)
    photos: dict[str, RawLabels] = {}
    for line, row in table.rows.items():
        title = _IMAGEJ_TITLE.fullmatch(row.get("label", ""))
        photo = row[photo_column] if photo_column else title[1] if title else ""
        if photo not in photos:
            photos[photo] = RawLabels(file.path, photo, named_after_photo=not photo)
        try:
            if photo_column and not photo:
                raise ValueError("it names no photo")
            if row["x"] or row["y"]:
                name = _class_of(row, photos[photo], file.classes(), label_is_class=not title)
                photos[photo].points.append((name, file.number(row["x"]), file.number(row["y"])))
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
    return list(photos.values()) if photos or photo_column else [RawLabels(file.path)]


def _is_header(columns: Collection[str]) -> bool:
    # In DotDotGoose's export of counts, x and y tell where on earth the photo was taken.
    return "x" in columns and "y" in columns and ("class" in columns or "survey id" not in columns)


def _class_of(row: dict[str, str], raw: RawLabels, classes: ClassNames, label_is_class: bool) -> str:
    if "class" in row:
        return label_name(row["class"])
    if "counter" in row:
        return raw.class_name(int(parse_number(row["counter"])), classes)
    if "type" in row:  # the Cell Counter starts from 1
        return raw.class_name(int(parse_number(row["type"])) - 1, classes)
    return label_name(row["label"]) if label_is_class and row.get("label") else raw.class_name(0, classes)
