"""`greenfly data`: check, convert, split, augment and patches."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from greenfly.cli.console import progress_bar, show_note, show_table
from greenfly.cli.options import (
    AcceptPredictions,
    BodySize,
    Data,
    Frame,
    GridMask,
    Link,
    Metadata,
    Mosaic,
    above,
    read_data,
    within,
)
from greenfly.data import LabelFormat
from greenfly.io.text import plain_text

_BAR = 40


def check(
    data: Data,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for contact sheets with the boxes drawn.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON record in place of the tables.")] = False,
    body_size: BodySize = None,
    metadata: Metadata = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Count what labelled photos hold, and list their faults by file."""
    from greenfly.data.check import check_dataset, write_contact_sheets
    from greenfly.io.files import new_folder

    dataset = read_data(data, body_size, metadata, frame, accept_predictions, show_faults=False)
    checked = check_dataset(dataset)
    if as_json:
        print(json.dumps(checked.to_record()))
    else:
        _show(checked.to_record())
    if out is None:
        show_note("To see the boxes on the photos, add --out DIR.")
    else:
        with new_folder(out) as staging:
            write_contact_sheets(checked.samples, dataset.labels, staging)
        show_note(f"The contact sheets are in {out}")


def _show(record: dict[str, Any]) -> None:

    totals = {
        name.replace("_", " "): record[name] for name in ("photos", "clean_photos", "boxes", "most_boxes_in_a_photo")
    }
    for heading, numbers in (
        (["Data set", "Number"], totals),
        (["Label", "Boxes"], record["boxes_by_label"]),
        (["Folder", "Photos"], record["photos_by_folder"]),
    ):
        show_table([heading, *([name, f"{number:,}"] for name, number in numbers.items())])
    if sizes := record["sizes"]:
        most = max(size["boxes"] for size in sizes)
        bars = [("#" * -(-_BAR * size["boxes"] // most)).ljust(_BAR) for size in sizes]
        rows = (
            [f"{size['low']} to {size['high']} px", f"{size['boxes']:,}", bar]
            for size, bar in zip(sizes, bars, strict=True)
        )
        show_table([["Long side", "Boxes", ""], *rows])
    print(f"Faults: {len(record['faults']):,}")
    for fault in record["faults"]:
        print(plain_text("{file}: {kind}: {message}".format_map(fault)))


def convert(
    data: Data,
    to: Annotated[LabelFormat, typer.Option(case_sensitive=False, help="The format to write.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the photos and their labels.")],
    body_size: BodySize = None,
    metadata: Metadata = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Write labelled photos again in another format."""
    from greenfly.data.write import convert_dataset

    dataset = read_data(data, body_size, metadata, frame, accept_predictions)
    convert_dataset(dataset, data, out, to)
    boxes = sum(len(sample.boxes) for sample in dataset.samples)
    show_note(f"Wrote {out} (photos: {len(dataset.samples):,}; boxes: {boxes:,})")


def split(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the parts.")],
    ratios: Annotated[
        str | None, typer.Option(metavar="A:B:C", help="Shares of train, val and test. By default 8:1:1.")
    ] = None,
    folds: Annotated[
        int | None, typer.Option(metavar="K", min=2, max=1000, help="Write K folds in place of ratios.")
    ] = None,
    stratify: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Spread each value of a metadata column, or `folder`, evenly.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Keep each value of a metadata column, or `folder`, together.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same split.")] = 0,
    to: Annotated[LabelFormat, typer.Option(case_sensitive=False, help="The format to write.")] = "coco",
    body_size: BodySize = None,
    metadata: Metadata = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Split labelled photos into train, val and test, or into folds.

    Near-duplicates and groups stay together. Photos that DATA already keeps for its test are left out.
    """
    if ratios is not None and folds is not None:
        raise typer.BadParameter("give --ratios or --folds, not both.")
    shares = [1.0] * folds if folds else _parse_ratios("8:1:1" if ratios is None else ratios)

    from greenfly.data.expand import originals
    from greenfly.data.split import PARTS, split_samples
    from greenfly.data.write import write_folds, write_parts
    from greenfly.io.files import new_folder

    dataset = read_data(data, body_size, metadata, frame, accept_predictions, for_training=True)
    photos = originals(dataset.samples)
    if added := len(dataset.samples) - len(photos):
        show_note(f"{added:,} pictures from `greenfly data augment` are left out. Expand the new training part again.")
    with new_folder(out) as staging:
        dealt = split_samples(photos, shares, seed=seed, stratify=stratify, group=group)
        if folds is None:
            parts = {name: part for name, share, part in zip(PARTS, shares, dealt, strict=False) if share}
            write_parts(dataset, parts, staging, to)
        else:
            parts = {f"fold-{number}": part for number, part in enumerate(dealt, 1)}
            write_folds(dataset, parts, staging, to)
    rows = ([name, f"{len(part):,}", f"{sum(len(each.boxes) for each in part):,}"] for name, part in parts.items())
    show_table([["Part", "Photos", "Boxes"], *rows])
    show_note(f"The parts are in {out}")


def _parse_ratios(text: str) -> list[float]:
    try:
        ratios = [float(word) for word in text.split(":")]
    except ValueError:
        ratios = []
    if len(ratios) not in (2, 3):
        raise typer.BadParameter("write train:val:test, like 8:1:1, or train:val.", param_hint="--ratios")
    return ratios


def augment(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the expanded set.")],
    times: Annotated[
        float, typer.Option(metavar="N", callback=above(1, 20), help="How many times as large the training part gets.")
    ] = 1.5,
    mosaic: Mosaic = False,
    gridmask: GridMask = False,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same pictures.")] = 0,
    body_size: BodySize = None,
    metadata: Metadata = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Expand the training photos by Mosaic and GridMask, with VOC labels. By default both are used.

    Validation photos are copied as they are, and test photos are left out.
    """
    from greenfly.data.augment import Augmentation
    from greenfly.data.expand import expand_dataset

    dataset = read_data(data, body_size, metadata, frame, accept_predictions, for_training=True)
    written = expand_dataset(dataset, out, Augmentation(mosaic or not gridmask, gridmask or not mosaic), times, seed)
    show_note(f"Wrote {out} ({'; '.join(f'{kind}: {count:,}' for kind, count in written.items())})")


def patches(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the folds of patches.")],
    size: Annotated[int, typer.Option(metavar="PIXELS", min=32, max=8192, help="A patch's side.")] = 400,
    overlap: Annotated[
        float, typer.Option(metavar="SHARE", callback=within(0, 0.9), help="How much of a patch the next one shows.")
    ] = 0.5,
    merge: Annotated[
        float, typer.Option(metavar="PIXELS", callback=within(0, 8192), help="Merge boxes this close. 0 turns it off.")
    ] = 10,
    min_area: Annotated[
        float,
        typer.Option(
            metavar="SHARE", callback=within(0, 1), help="Remove clusters under this share of a patch. 0 turns it off."
        ),
    ] = 0.01,
    folds: Annotated[int, typer.Option(metavar="K", min=1, max=1000, help="The number of folds.")] = 10,
    link: Link = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Photos with one value here share a fold.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="The same seed gives the same folds.")] = 0,
    body_size: BodySize = None,
    metadata: Metadata = None,
    frame: Frame = None,
    accept_predictions: AcceptPredictions = False,
) -> None:
    """Cut photos with aphid clusters into folds of patches with VOC labels, as the cluster paper does."""
    from greenfly.data.cluster_labels import Variant, region_source
    from greenfly.data.patches import Cutting, make_folds, statistics_tables, write_patches
    from greenfly.errors import GreenflyError
    from greenfly.io.files import new_folder
    from greenfly.io.tables import write_csv

    with new_folder(out) as staging:
        dataset = read_data(data, body_size, metadata, frame, accept_predictions, for_training=True)
        source = region_source(dataset, link)
        dealt = make_folds(dataset, source, folds, group, seed)
        facts = []
        with progress_bar("Cutting", sum(map(len, dealt.photos))) as advance:
            variant = Variant(merge, min_area * size**2)
            for photo in write_patches(dealt, source, Cutting(size, overlap), variant, staging):
                facts.append(photo.facts)
                advance()
        if not any(photo.patches for photo in facts):
            raise GreenflyError(f"{data}: every cluster is under {variant.least_area:g} pixels. Lower --min-area.")
        tables = dict(statistics_tables(facts))
        tables["near-duplicates"] = [["Removed"], *([str(sample.photo)] for sample in dealt.duplicates)]
        for name, table in tables.items():
            write_csv(staging / "statistics" / f"{name}.csv", table)
    for table in list(tables.values())[:-1]:
        show_table(table)
    for note in (f"Clusters: {source.description}.", *dealt.notes(), f"The patches are in {out}"):
        show_note(note)
