"""The photos that a data set keeps for its test."""

import re
from collections.abc import Iterator
from pathlib import Path

from greenfly.data.class_names import read_description
from greenfly.data.formats.cvat import photos_in_subset
from greenfly.data.layout import (
    TEST_LIST,
    YAML_SUFFIXES,
    Layout,
    PhotoIndex,
    folders_below,
    is_role,
    is_within,
    place_of,
)
from greenfly.io.documents import MALFORMED, read_json, read_text, read_xml, reading

TEST = "test"
_COCO_TEST = re.compile(r"(instances_)?test(-dev)?(\d{4})?\.json", re.IGNORECASE)


def is_test_folder(folder: Path) -> bool:
    """True for test/, images/test/ and test/images/, also behind a link."""
    return any(
        name.lower() == TEST for path in (folder.absolute(), folder.resolve()) for name in place_of(path.parts)[-1:]
    )


def is_test_data(path: Path) -> bool:
    """Whether a folder or a label file holds nothing but test data."""
    return is_test_folder(path if path.is_dir() else path.parent) or bool(_COCO_TEST.fullmatch(path.name))


def lies_in_test(root: Path, file: Path) -> bool:
    return TEST in map(str.lower, folders_below(root, file)) or bool(_COCO_TEST.fullmatch(file.name))


def find_test_photos(layout: Layout, index: PhotoIndex) -> set[Path]:
    """Those in a test folder, or listed as test in a test.txt, instances_test.json, data.yaml or CVAT file."""
    found = {photo for photo in layout.pictures if lies_in_test(layout.root, photo)}
    lists = [file for file in layout.settings if file.name.lower() == TEST_LIST]
    lists += [file for file in layout.label_files if _COCO_TEST.fullmatch(file.name)]
    for path in _described_tests(layout):
        if path.is_dir():
            found.update(photo for photo in layout.pictures if is_within(photo, path))
        else:
            lists.append(path)
    for file in lists:
        found.update(photo for name in _listed_names(file) if (photo := index.find(file, name)))
    for file in layout.label_files:
        if file.suffix.lower() == ".xml" and file.stem not in index:  # spares parsing every VOC file twice
            found.update(photo for name in _cvat_tests(file) if (photo := index.find(file, name)))
    return found


def _cvat_tests(file: Path) -> list[str]:
    try:
        return photos_in_subset(read_xml(file), TEST)
    except MALFORMED:  # reading its labels reports it
        return []


def _described_tests(layout: Layout) -> Iterator[Path]:
    for file in layout.settings:
        if file.suffix.lower() in YAML_SUFFIXES:
            entries = read_description(file).get(TEST, [])
            folder = max(layout.folder_ruled_by(file), layout.root, key=lambda path: len(path.parts))
            for entry in entries if isinstance(entries, list) else [entries]:
                if isinstance(entry, str) and (path := _longest_tail(folder, entry)):
                    yield path


def _longest_tail(folder: Path, entry: str) -> Path | None:
    """Such paths often start on another computer, or with a `..` too many."""
    parts = [part for part in re.split(r"[\\/]", entry) if part not in ("", ".", "..")]
    tails = (parts[cut:] for cut in range(len(parts)) if not (cut and all(map(is_role, parts[cut:]))))
    return next((path for tail in tails if (path := folder.joinpath(*tail)).exists()), None)


def _listed_names(file: Path) -> list[str]:
    with reading(file, "Correct this list of test photos."):
        if file.suffix.lower() == ".json":
            return [str(image["file_name"]) for image in read_json(file)["images"]]
        return [line.strip() for line in read_text(file).splitlines()]
