"""Clicked points in a table: ImageJ's Results, its Cell Counter's, DotDotGoose's export, or a person's own."""

import re
from collections.abc import Collection

from greenfly.data.class_names import ClassNames, label_name
from greenfly.data.formats.base import LabelFile, RawLabels
from greenfly.images.find import PHOTO_SUFFIXES
from greenfly.io.numbers import parse_number, parse_optional_number
from greenfly.io.tables import Table, read_table

# DotDotGoose writes its header in English, French, Spanish, Hungarian, Vietnamese or Chinese.
_SURVEY = ("survey id", "id_etude", "id del estudio", "kutatási-azonosító", "mã id khảo sát", "调查编号")
_IMAGE = ("image", "imagen", "kép", "ảnh", "图像")
_CLASS = ("class", "categorie", "clase", "osztály", "nhóm", "类别")

_PHOTO_COLUMNS = (*_IMAGE, "photo", "file", "filename")
_FIRST_NUMBER = {"counter": 0, "type": 1}  # ImageJ's multi-point tool, and its Cell Counter
_LABEL_COLUMNS = (*_CLASS, *_FIRST_NUMBER, "label", "category", "species", "kind")
_HINTS_AT_LABELS = re.compile(r"class|categ|label|species|kind|type|stage|taxon|morph")
# ImageJ's Label is the window's title, perhaps followed by a colon and the selection's name.
_IMAGEJ_TITLE = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, PHOTO_SUFFIXES))}))(?::(.*))?", re.IGNORECASE)


def read(file: LabelFile) -> list[RawLabels]:
    if (table := read_table(file.path, _is_header)) is None:
        return []
    photo_column, label_column, unused = _choose_columns(table)
    photos: dict[str, RawLabels] = {}
    for line, row in table.rows.items():
        title = _IMAGEJ_TITLE.fullmatch(row.get("label", ""))
        photo = row[photo_column] if photo_column else title[1] if title else ""
        if photo not in photos:
            photos[photo] = RawLabels(file.path, photo, named_after_photo=not photo)
            if unused:
                photos[photo].report("unused column", f"the labels come from `{label_column}`, not `{unused[0]}`.")
        try:
            if photo_column and not photo:
                raise ValueError("it names no photo")
            if row["x"] or row["y"]:
                selection = title[2] or "" if title else ""
                name = _class_of(row, label_column, selection, photos[photo], file.classes())
                photos[photo].points.append((name, file.number(row["x"]), file.number(row["y"])))
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
    return list(photos.values()) if photos or photo_column else [RawLabels(file.path)]


def _is_header(columns: Collection[str]) -> bool:
    # In DotDotGoose's export of counts, x and y tell where on earth the photo was taken.
    is_counts = any(name in columns for name in _SURVEY) and not any(name in columns for name in _CLASS)
    return "x" in columns and "y" in columns and not is_counts


def _choose_columns(table: Table) -> tuple[str | None, str | None, list[str]]:
    """Those of the photos and of the labels, and any others that look like labels. None is passed over in silence."""
    cells = {name: {row[name] for row in table.rows.values()} - {""} for name in table.columns if name}
    filled = [name for name, texts in cells.items() if texts and name not in ("x", "y")]
    titles = [name for name in filled if all(map(_IMAGEJ_TITLE.fullmatch, cells[name]))]
    photo = next((name for name in _PHOTO_COLUMNS if name in cells), None)
    rest = [name for name in filled if name not in titles and name != photo]
    label = next((name for name in _LABEL_COLUMNS if name in rest or (name in _CLASS and name in cells)), None)
    hinted = [name for name in rest if name != label and _HINTS_AT_LABELS.search(name)]
    unknown = [name for name in titles if name not in ("label", photo)]
    if label:
        return photo or next(iter(unknown), None), label, hinted
    if unclear := hinted + [name for name in rest if not all(map(_is_number, cells[name]))]:
        garbled = "" if unclear[-1].isascii() else ". If that name looks garbled, save the table as UTF-8"
        raise ValueError(
            f"`{unclear[0] if hinted else unclear[-1]}` may hold labels. Call the column of labels `class`, "
            f"or add one of that name{garbled}"
        )
    if unknown and not photo:
        raise ValueError(f"`{unknown[0]}` holds names of photos. If x and y are pixels in them, call it `photo`")
    return photo, None, []


def _is_number(text: str) -> bool:
    try:
        parse_optional_number(text)
    except ValueError:
        return False
    return True


def _class_of(row: dict[str, str], column: str | None, selection: str, raw: RawLabels, classes: ClassNames) -> str:
    if column in _FIRST_NUMBER and _is_number(row[column]):
        return raw.class_name(int(parse_number(row[column])) - _FIRST_NUMBER[column], classes)
    if column and not _IMAGEJ_TITLE.fullmatch(row[column]) and (row[column] or column != "label"):
        return label_name(row[column])
    # The ROI Manager names a selection by its position, like 0025-0040, and numbers namesakes: mummy-1.
    name = selection.rstrip("0123456789-_ ")
    return label_name(name) if name else raw.class_name(0, classes)
