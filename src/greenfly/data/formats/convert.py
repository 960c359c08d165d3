"""Write a data set again in another format, in the same splits."""

from pathlib import Path

from greenfly.core.sample import Dataset
from greenfly.data.formats.held_out import TEST, find_test_photos, is_test_data, is_test_folder
from greenfly.data.formats.layout import survey
from greenfly.data.formats.masks import find_masks
from greenfly.data.formats.match import PhotoIndex
from greenfly.data.formats.write import LabelFormat, write_dataset


def convert_dataset(dataset: Dataset, source: Path, out: Path, label_format: LabelFormat) -> None:
    """Photos keep their folders, less such as `images`. Test photos, however `source` marks them, go to a test/."""
    layout = survey(source)
    masks = find_masks(layout)
    index = PhotoIndex(layout.root, (picture for picture in layout.pictures if picture not in masks))
    held_out, all_held_out = find_test_photos(layout, index), is_test_data(source)
    folders = []
    for sample in dataset.samples:
        place = index.place(sample.photo)
        if all_held_out or sample.photo in held_out:
            if TEST not in map(str.lower, place) and not is_test_folder(out):
                place = (TEST, *place)
        elif held_out and not place:  # other trainers search subfolders, and would find test/ below these
            place = ("train",)
        folders.append(Path(*place))
    write_dataset(dataset.samples, dataset.labels, out, label_format, folders=folders)
