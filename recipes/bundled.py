"""Train the bundled model: `python recipes/bundled.py DATA WORK`, then copy WORK/aphids.greenfly to the assets.

There are three stages. The first sees leaves alone, so its model also serves to measure learning a new insect from
nothing. The second adds sticky boards, and the third water pans. A stage that is done is skipped, and a killed one
goes on.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

from boards import Paster, Stock, cutouts_of
from photo_sets import CREDITS, PhotoSet, read_set
from water import Water, see_through

from greenfly.core.model_file import read_model
from greenfly.data.crops import Source
from greenfly.train.fit import Status
from greenfly.train.job import Job
from greenfly.train.recipe import Recipe
from greenfly.train.run import train

LEAF_STEPS, BOARD_STEPS, PAN_STEPS = 3_500, 40_000, 7_000
MEMORY = 4e9
KNOWN_FAILURES = (
    "No real aphid on a sticky board was labelled. It learned from pasted ones, so on boards trust the total of "
    "aphid and insect, not the split between them.",
    "It learned water pans from rendered water. It misses many insects in real ones, beyond what its range allows "
    "for, and calls their winged aphids `insect`.",
    "Aphids that lie on top of each other in dense colonies are undercounted.",
    "Cast skins, mummies and pale specks of an aphid's size can be counted as aphids.",
    "Most of its small aphids were pale sorghum aphids. Check overlays for other species under about 15 px.",
    "On leaves, other insects were hardly labelled, so they are often missed or called aphids.",
)


def leaf_sources(sets: dict[str, PhotoSet], onto_leaves: Paster) -> list[Source]:
    return [
        Source(sets["sorghum"].learned.samples, share=0.3, bare=0.2, resized=0.3),
        Source(sets["closeups"].learned.samples, share=0.31, bare=0.33, resized=0.12, shortest=10, hue=18),
        Source(sets["clean-leaves"].learned.samples, share=0.12, bare=1, hue=8, edit=onto_leaves),
    ]


def first_stage(sets: dict[str, PhotoSet], work: Path) -> Job:
    names = ("sorghum", "closeups", "clean-leaves")
    onto_leaves = Paster([Stock(cutouts_of(sets["closeups"].learned.samples, 12), 1, (16, 56))], chance=0.25)
    return Job(
        out=work / "leaves.greenfly",
        labels=("aphid",),
        sources=leaf_sources(sets, onto_leaves),
        validation={f"{name}, validation": sets[name].held_out for name in names},
        minutes=0,
        steps=LEAF_STEPS,
        recipe=Recipe(memory=MEMORY, late_from=0.92),
        credits=tuple(sets[name].credit for name in names),
    )


def second_stage(sets: dict[str, PhotoSet], work: Path, specks: float = 0.15) -> Job:
    """`specks` is the share of tiny aphids among what is pasted onto boards."""
    large = cutouts_of(sets["closeups"].learned.samples, 12)
    small = cutouts_of(sets["sorghum"].learned.samples, 4)
    others = cutouts_of(sets["traps"].learned.samples, 6)
    onto_leaves = Paster([Stock(large, 0.8, (16, 56)), Stock(others, 0.2, (14, 50))], chance=0.25)
    stocks = [Stock(large, 0.65 - specks, (12, 56)), Stock(small, specks, (7, 26)), Stock(others, 0.35, (9, 50))]
    onto_boards = Paster(stocks, chance=0.3)
    return Job(
        out=work / "boards.greenfly",
        labels=("aphid", "insect"),
        sources=[
            *leaf_sources(sets, onto_leaves),
            Source(sets["traps"].learned.samples, share=0.255, bare=0.3, resized=0.2, edit=onto_boards),
            Source(sets["whiteflies"].learned.samples, share=0.015, bare=0.5),
        ],
        validation={f"{name}, validation": part.held_out for name, part in sets.items() if part.held_out.samples},
        minutes=0,
        steps=BOARD_STEPS,
        start=read_model(work / "leaves.greenfly"),
        recipe=Recipe(memory=MEMORY, late_from=0.9),
        any_camera=True,
        seed=1,
        credits=tuple(part.credit for part in sets.values()),
        known_failures=KNOWN_FAILURES,
    )


def third_stage(sets: dict[str, PhotoSet], work: Path) -> Job:
    job, boards = second_stage(sets, work, specks=0.3), sets["traps"].learned.samples
    # Water replaces the whole crop, so one photo serves as its canvas.
    pans = Source(boards[:1], share=0.1, bare=1, edit=Water(see_through(cutouts_of(boards, 12))))
    return replace(
        job,
        out=work / "aphids.greenfly",
        sources=[*job.sources, pans],
        steps=PAN_STEPS,
        start=read_model(job.out),
        recipe=Recipe(rate=1e-3, memory=MEMORY, late_from=0.5),
        seed=2,
    )


def show(status: Status) -> None:
    if status.steps % 250 == 0:
        print(time.strftime("%H:%M:%S"), status, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds sorghum/train, closeups/train and the others")
    parser.add_argument("work", type=Path, help="a folder for checkpoints and models")
    arguments = parser.parse_args()
    sets = {name: read_set(arguments.data, name) for name in CREDITS}
    for stage in (first_stage, second_stage, third_stage):
        job = stage(sets, arguments.work)
        if not job.out.exists():
            train(job, time.monotonic(), show, lambda trained: print(trained.model.card.scores, flush=True))


if __name__ == "__main__":
    main()
