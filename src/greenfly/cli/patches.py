"""`greenfly data patches`."""

from pathlib import Path
from typing import Annotated

import typer

from greenfly.cli.bounds import within
from greenfly.cli.console import progress_bar, show_note
from greenfly.cli.data_options import AcceptPredictions, BodySize, Data, Frame, Link, Metadata, read_data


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
    from greenfly.cli.console import show_table
    from greenfly.data.clusters.folds import make_folds
    from greenfly.data.clusters.labels import Variant
    from greenfly.data.clusters.patches import Cutting
    from greenfly.data.clusters.regions import region_source
    from greenfly.data.clusters.statistics import statistics_tables
    from greenfly.data.clusters.write import write_patches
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
