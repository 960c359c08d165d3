"""Read labelled photos, in whatever format and layout they come."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from greenfly.core.sample import Dataset, Fault, Mask, Sample
from greenfly.data.formats.class_names import ClassLists
from greenfly.data.formats.fit import fit_boxes
from greenfly.data.formats.frames import choose_frame, frame_size
from greenfly.data.formats.held_out import find_test_photos, is_test_data, lies_in_test
from greenfly.data.formats.layout import Layout, folders_below, is_within, survey
from greenfly.data.formats.masks import find_masks, refuse_jpeg_masks
from greenfly.data.formats.match import PhotoIndex
from greenfly.data.formats.raw import Frame, RawLabels
from greenfly.data.formats.recognise import FORMAT_NAMES, read_label_file
from greenfly.data.formats.sidecar import Sidecars, same_boxes
from greenfly.data.metadata import FOLDER, read_metadata
from greenfly.errors import GreenflyError
from greenfly.images.read import read_header
from greenfly.io.documents import MALFORMED, cause_of

_UNCHECKED = "a model made its labels and they are unchanged. Correct them, or give --accept-predictions."


def read_dataset(
    path: str | os.PathLike[str],
    *,
    body_size: float | None = None,
    metadata: Path | None = None,
    frame: Frame | None = None,
    accept_predictions: bool = False,
    for_training: bool = False,
) -> Dataset:
    """Read a folder of labelled photos, or one label file. Samples are sorted by path, and labels by name.

    `body_size` is the side of the box round a clicked point, in pixels. `metadata` replaces the set's metadata.csv.
    `frame` settles which way up a rotated photo was labelled, where its label file cannot tell.
    `for_training` leaves the test photos out.
    """
    given = Path(path)
    layout = survey(given)
    if for_training and is_test_data(given):
        raise GreenflyError(f"{given}: these are test photos, which are kept for scoring. Name the training folder.")
    refuse_jpeg_masks(layout)
    masks = find_masks(layout)
    photos = [picture for picture in layout.pictures if picture not in masks]
    index = PhotoIndex(layout.root, photos)
    held_out = find_test_photos(layout, index) if for_training else set()
    files = [layout.wanted] if layout.wanted.is_file() else [*layout.label_files, *sorted(masks)]
    files = [file for file in files if file != metadata and not (for_training and lies_in_test(layout.root, file))]

    faults = layout.faults
    labelled = _match(_read_files(files, layout, index, faults), layout, index, faults)
    faults += _unlabelled(photos, layout, labelled.keys() | held_out)
    facts = read_metadata(layout, index, metadata, faults)
    sidecars = Sidecars(layout.settings)
    samples: list[Sample] = []
    sought: list[set[str] | None] = []
    labels: set[str] = set()
    for photo in sorted(labelled.keys() - held_out):
        raws = labelled[photo]
        known = {**facts.get(photo, {}), FOLDER: "/".join(folders_below(layout.root, photo)) or "."}
        default = frame or ("upright" if photo.parent in sidecars.upright_folders else None)
        if (sample := _sample(photo, raws, known, body_size, default, faults)) is None:
            continue
        predicted = sidecars.is_unchanged_prediction(sample) if raws[0].predicted is None else raws[0].predicted
        if predicted and not accept_predictions:
            faults.append(Fault(photo, "unchecked prediction", _UNCHECKED))
        else:
            samples.append(sample)
            named = (set(raws[0].looked_for) - sidecars.unsought(photo)).union(sample.boxes.labels.tolist())
            labels |= named
            sought.append(named if raws[0].looked_for else None)
    if not samples:
        raise _nothing_labelled(given, faults, held_out)
    # Without a class list nothing tells what was passed over, so every label counts as sought.
    samples = [
        replace(sample, unsought=frozenset(labels - own)) if own is not None and own != labels else sample
        for sample, own in zip(samples, sought, strict=True)
    ]
    return Dataset(layout.root, tuple(sorted(labels)), tuple(samples), tuple(faults))


def _read_files(files: Iterable[Path], layout: Layout, index: PhotoIndex, faults: list[Fault]) -> Iterator[RawLabels]:
    class_lists = ClassLists(layout)
    for file in files:
        try:
            yield from read_label_file(file, class_lists, index)
        except MALFORMED as error:
            if is_within(file, layout.wanted) or file.stem in index:
                faults.append(Fault(file, "unreadable", f"{cause_of(error)}. Nothing in this file is used."))


def _match(
    raws: Iterable[RawLabels], layout: Layout, index: PhotoIndex, faults: list[Fault]
) -> dict[Path, list[RawLabels]]:
    labelled: dict[Path, list[RawLabels]] = {}
    for raw in raws:
        # People rename a label file with its photo, and leave the name inside it as it was.
        photo = index.find(raw.file, raw.file.stem, hint=raw.photo) if raw.named_after_photo else None
        if photo is None and raw.photo:
            photo = index.find(raw.file, raw.photo)
        is_wanted = is_within(raw.file, layout.wanted)
        if photo is None and is_wanted:
            name = raw.file.stem if raw.named_after_photo else raw.photo
            faults.append(Fault(raw.file, "missing photo", f"there is no photo called `{name}`."))
        elif photo is not None and (is_wanted or is_within(photo, layout.wanted)):
            labelled.setdefault(photo, []).append(raw)
    return labelled


def _unlabelled(photos: Iterable[Path], layout: Layout, accounted_for: set[Path]) -> list[Fault]:
    return [
        Fault(photo, "unlabelled", "it has no labels, and is left out. If it is clean, give it an empty .txt file.")
        for photo in photos
        if photo not in accounted_for and is_within(photo, layout.wanted)
    ]


def _sample(
    photo: Path,
    raws: list[RawLabels],
    metadata: dict[str, str],
    body_size: float | None,
    frame: Frame | None,
    faults: list[Fault],
) -> Sample | None:
    """None for a photo that cannot be read."""
    try:
        header = read_header(photo)
    except GreenflyError as error:
        faults.append(Fault(photo, "unreadable", str(error).removeprefix(f"{photo}: ")))
        return None
    first, *others = raws
    boxes = fit_boxes(first, photo, header, body_size, frame)
    faults += first.faults
    for other in others:
        # Masks come last and yield to boxes, which keep touching insects apart.
        yields = other.file.suffix.lower() == ".png" != first.file.suffix.lower()
        if not yields and not same_boxes(boxes, fit_boxes(other, photo, header, body_size, frame)):
            raise GreenflyError(f"{photo}: {first.file} and {other.file} label it differently. Remove the wrong one.")
        faults.append(Fault(other.file, "duplicated", f"{photo.name} takes its labels from {first.file}."))
    mask = None
    for raw in raws:
        if raw.mask_labels is not None and raw.size in (frame_size(header, "upright"), frame_size(header, "stored")):
            is_stored = choose_frame(raw, photo, header, frame) == "stored"
            mask = Mask(raw.file, raw.mask_labels, header.orientation if is_stored else 1)
    return Sample(photo, header.width, header.height, boxes, metadata, mask=mask)


def _nothing_labelled(given: Path, faults: list[Fault], held_out: set[Path]) -> GreenflyError:
    causes = ("unchecked prediction", "unreadable", "missing photo")
    if fault := next((fault for kind in causes for fault in faults if fault.kind == kind), None):
        advice = " Name the folder that holds both photos and labels." if fault.kind == "missing photo" else ""
        return GreenflyError(f"{given}: no labelled photo can be used. {fault.file}: {fault.message}{advice}")
    if held_out:
        return GreenflyError(f"{given}: it has labels only for test photos, which are kept for scoring. Label others.")
    return GreenflyError(f"{given}: no labels found. Is this the right place? greenfly reads {FORMAT_NAMES}.")
