"""Train the bundled model: `python recipes/bundled.py DATA WORK`, then copy WORK/aphids.greenfly to the assets.

The first stage sees leaves alone, so its model also serves to measure learning a new insect from nothing. The second
adds sticky boards. The third adds water, clutter, cast skins, leaf spots, and unlabelled photos as the second counts
them thoroughly. A stage that is done is skipped, and a killed one goes on.
"""

import argparse
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import clutter
import colony
from boards import Paster, Stock, cutouts_of
from photo_sets import CREDITS, PhotoSet, read_set
from self_labels import model_labelled
from spots import as_bare, look_alikes
from water import Water

from greenfly.core.card import Credit
from greenfly.core.model_file import read_model
from greenfly.core.sample import Sample
from greenfly.data.crops import Source
from greenfly.data.paste import Cutout
from greenfly.train.fit import Status
from greenfly.train.job import Job
from greenfly.train.recipe import Recipe
from greenfly.train.run import train

STEPS = {"leaves": 3_500, "boards": 40_000, "aphids": 56_000}
MEMORY = 6e9
KNOWN_FAILURES = (
    "On a kind of photo that it never met, expect far worse than its scores. Trained without closeups, for an eighth "
    "of the steps, the same recipe has AP50 0.15 and a count error of 87% on their test photos.",
    "No real aphid on a sticky board was labelled. It learned from pasted ones, so on boards trust the total of "
    "aphid and insect, not the split between them.",
    "It learned water pans from rendered water alone. It undercounts them, beyond its range, and calls any small, "
    "slender insect in one an aphid.",
    "Aphids that lie on top of each other in dense colonies are undercounted.",
    "It has seen few cast skins and no labelled mummy. Under about 15 px, they and pale specks can count as aphids.",
    "Most of its small aphids were pale sorghum aphids. Check overlays for other species under about 15 px.",
    "On leaves, other insects were hardly labelled, so they are often missed or called aphids.",
)


@dataclass
class Stages:
    data: Path
    work: Path
    sets: dict[str, PhotoSet]

    @cached_property
    def colony_half(self) -> tuple[Sample, Sample]:
        return colony.left_half(self.data, self.work)

    @cached_property
    def cutouts(self) -> dict[str, list[Cutout]]:
        most = {"closeups": 12, "sorghum": 4, "traps": 6}
        found = {name: cutouts_of(self.sets[name].learned.samples, most[name]) for name in most if name in self.sets}
        aphids, skins = (cutouts_of([sample], 50) for sample in self.colony_half)
        return {"closeups": aphids, "colony": aphids, "skins": skins} | found

    def paster(self, chance: float, **stocks: tuple[float, float, float]) -> Paster:
        """Each stock has its share, and the shortest and longest length at which it is pasted."""
        return Paster([Stock(self.cutouts[name], own[0], own[1:]) for name, own in stocks.items()], chance)

    def sources(self, **settings: dict[str, object]) -> list[Source]:
        named = {name.replace("_", "-"): own for name, own in settings.items()}
        return [Source(self.sets[name].learned.samples, **own) for name, own in named.items() if name in self.sets]

    def job(self, name: str, start: str | None, sources: list[Source], recipe: Recipe) -> Job:
        used = {key: part for key, part in self.sets.items() if part.learned.samples in [s.samples for s in sources]}
        return Job(
            out=self.work / f"{name}.greenfly",
            labels=("aphid", "insect") if start else ("aphid",),
            sources=sources,
            validation={f"{key}, validation": part.held_out for key, part in used.items() if part.held_out.samples},
            minutes=0,
            steps=STEPS[name],
            start=read_model(self.work / f"{start}.greenfly") if start else None,
            recipe=replace(recipe, memory=MEMORY),
            any_camera=bool(start),
            seed=list(STEPS).index(name),
            credits=tuple(part.credit for part in used.values()),
            known_failures=KNOWN_FAILURES if start else (),
        )

    def leaf_sources(self, onto_leaves: Paster) -> list[Source]:
        return self.sources(
            sorghum={"share": 0.3, "bare": 0.2, "resized": 0.3},
            closeups={"share": 0.31, "bare": 0.33, "resized": 0.12, "shortest": 10, "hue": 18},
            clean_leaves={"share": 0.12, "bare": 1, "hue": 8, "edit": onto_leaves},
        )

    def leaves(self) -> Job:
        sources = self.leaf_sources(self.paster(0.25, closeups=(1, 16, 56)))
        return self.job("leaves", None, sources, Recipe(late_from=0.92))

    def boards(self) -> Job:
        onto_boards = self.paster(0.3, closeups=(0.5, 12, 56), sorghum=(0.15, 7, 26), traps=(0.35, 9, 50))
        sources = self.leaf_sources(self.paster(0.25, closeups=(0.8, 16, 56), traps=(0.2, 14, 50))) + self.sources(
            traps={"share": 0.255, "bare": 0.3, "resized": 0.2, "edit": onto_boards},
            whiteflies={"share": 0.015, "bare": 0.5},
        )
        return self.job("boards", "leaves", sources, Recipe(late_from=0.9))

    def aphids(self) -> Job:
        teacher = read_model(self.work / "boards.greenfly")
        unlabelled = model_labelled(self.data / "sorghum/unlabelled", teacher, self.work / "boards.labels.json")
        spotted = look_alikes(self.sets["clean-leaves"].learned.samples, teacher)
        self.cutouts["spots"] = cutouts_of(spotted, 12)
        look_like = {"skins": (0.15, 14, 56), "spots": (0.25, 16, 56)}
        onto_leaves = self.paster(
            0.35, closeups=(0.38, 16, 56), colony=(0.12, 12, 56), traps=(0.1, 14, 50), **look_like
        )
        onto_closeups = self.paster(0.15, closeups=(0.4, 16, 56), colony=(0.2, 16, 56), **look_like)
        onto_boards = self.paster(
            0.5, closeups=(0.38, 12, 56), colony=(0.05, 10, 50), sorghum=(0.37, 7, 24), traps=(0.2, 9, 50)
        )
        on_pages = {"halved": 0.06, "spliced": 0.12}
        any_size = {"resized": 0.15, "shortest": 10, "halved": 0.12}
        sources = self.sources(
            sorghum={"share": 0.13, "bare": 0.2, "resized": 0.25, **on_pages},
            closeups={"share": 0.26, "bare": 0.28, "hue": 20, "edit": onto_closeups, **any_size},
            clean_leaves={"share": 0.09, "bare": 1, "hue": 8, "edit": onto_leaves, "spliced": 0.12},
            traps={"share": 0.2, "bare": 0.3, "resized": 0.2, "edit": onto_boards, "halved": 0.03, "spliced": 0.08},
            whiteflies={"share": 0.01, "bare": 0.5},
        )
        half = self.colony_half[0]
        things = clutter.Clutter(self.paster(0.2, closeups=(1, 20, 56)))
        sources += [
            Source(unlabelled, share=0.2, bare=0.12, resized=0.1, hunted=False, **on_pages),
            Source(spotted, share=0.06, bare=0, resized=0.1, shortest=14, hue=12, edit=as_bare, hunted=False),
            Source([clutter.left_holder(self.data, self.work)], share=0.02, bare=1, resized=0.05, spliced=0.1),
            Source([half], share=0.015, bare=0.35, resized=0.35, shortest=8, hue=12),
            # These two replace the whole crop, so any photo serves as their canvas.
            Source([half], share=0.04, bare=1, edit=things, hunted=False),
            Source([half], share=0.07, bare=1, edit=Water(self.cutouts["traps"]), hunted=False, **on_pages),
        ]
        job = self.job("aphids", "boards", sources, Recipe(rate=2e-3, late_from=0.94, pauses=40))
        guessed = Credit("sorghum, unlabelled (model-labelled)", len(unlabelled), *CREDITS["sorghum"])
        return replace(job, credits=(*job.credits, guessed, colony.CREDIT, clutter.CREDIT))


def show(status: Status) -> None:
    if status.steps % 500 == 0:
        print(time.strftime("%H:%M:%S"), status, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds sorghum/train, closeups/train and the others")
    parser.add_argument("work", type=Path, help="a folder for checkpoints and models")
    parser.add_argument("--without", choices=["closeups"], help="leave out a set, to score on it as a stranger's")
    parser.add_argument("--until", choices=STEPS, default="aphids", help="the last stage to run")
    parser.add_argument("--share", type=float, default=1, help="run each stage for this share of its steps")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    sets = {name: read_set(arguments.data, name) for name in CREDITS if name != arguments.without}
    stages = Stages(arguments.data, arguments.work, sets)
    for name in list(STEPS)[: list(STEPS).index(arguments.until) + 1]:
        if not (arguments.work / f"{name}.greenfly").exists():
            job = replace(getattr(stages, name)(), steps=round(STEPS[name] * arguments.share))
            train(job, time.monotonic(), show, lambda trained: print(trained.model.card.scores, flush=True))


if __name__ == "__main__":
    main()
