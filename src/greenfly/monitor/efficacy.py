"""How well a treatment worked, against an untreated control."""

import math
from collections.abc import Iterator, Sequence
from datetime import date
from statistics import fmean
from typing import Any, NamedTuple

from greenfly.core.student import t_value
from greenfly.monitor.means import Interval, Mean
from greenfly.monitor.records import Kind
from greenfly.monitor.trials import Plot, Round, Sample, Trial, some_of

Pair = tuple[Round, Round]
"""The plots of a treatment and of the control."""


def abbott(treated_mortality: float, control_mortality: float) -> float | None:
    """Corrected mortality. None where it is undefined."""
    return (treated_mortality - control_mortality) / (1 - control_mortality) if control_mortality < 1 else None


def henderson_tilton(treated: tuple[float, float], control: tuple[float, float]) -> float | None:
    """From the counts before and after. None where it is undefined."""
    return abbott(1 - treated[1] / treated[0], 1 - control[1] / control[0]) if treated[0] and control[0] else None


class Efficacy(NamedTuple):
    value: float | None
    interval: Interval | None

    @classmethod
    def of(cls, value: float | None, means: Sequence[Mean]) -> "Efficacy":
        """`means` are the samples behind it, as treated and control after, then treated and control before."""
        if value is None or min(mean.units for mean in means) < 2:
            return cls(value, None)
        variance = sum(mean.log_variance for mean in means)
        freedom = variance**2 / sum(mean.log_variance**2 / (mean.units - 1) for mean in means)  # Welch's
        # With two plots an arm, rounding 1.9 down to 1 would treble t.
        whole, part = divmod(freedom, 1)
        factor = math.exp(((1 - part) * t_value(whole) + part * t_value(whole + 1)) * math.sqrt(variance))
        if means[0].value:
            return cls(value, (1 - (1 - value) * factor, 1 - (1 - value) / factor))
        # None were left: no more than were likely to be missed, against the rest at their least.
        treated, control, *starts = means
        most = treated.interval[1] / control.value if treated.interval else math.inf
        most *= starts[1].value / starts[0].value if starts else 1
        return cls(value, (1 - most * math.exp(math.sqrt(variance - treated.log_variance)), 1.0))


class TreatmentEffect(NamedTuple):
    """One treatment against the control, in one round."""

    trial: str
    treatment: str
    control: str
    kind: Kind
    before: date | None
    after: date
    treated_means: tuple[float | None, float]
    """Before and after, of the plots that were counted both times."""
    control_means: tuple[float | None, float]
    abbott: Efficacy
    henderson_tilton: Efficacy
    note: str

    @property
    def formula(self) -> str:
        return "Henderson-Tilton" if self.before else "Abbott"

    @property
    def efficacy(self) -> Efficacy:
        return self.henderson_tilton if self.before else self.abbott

    def to_record(self) -> dict[str, Any]:
        days = {"before": self.before and self.before.isoformat(), "after": self.after.isoformat()}
        figures = {name: getattr(self, name)._asdict() for name in ("efficacy", "abbott", "henderson_tilton")}
        return self._asdict() | days | figures | {"formula": self.formula}


class ArmMean(NamedTuple):
    treatment: str
    day: date
    plots: int
    units: int
    mean: Mean

    def to_record(self) -> dict[str, Any]:
        facts = {"treatment": self.treatment, "date": self.day.isoformat(), "plots": self.plots, "units": self.units}
        return facts | {"mean": self.mean.value, "interval": self.mean.interval}


class Outcome(NamedTuple):
    trial: Trial
    means: list[ArmMean]
    effects: list[TreatmentEffect]
    notes: list[str]

    def to_record(self) -> dict[str, Any]:
        trial = self.trial
        return {
            "name": trial.name,
            "kind": trial.kind or "photo",
            "control": trial.control or None,
            "treated": trial.treated and trial.treated.isoformat(),
            "treatments": trial.treatments,
            "plots": [plot._asdict() for plot in trial.plots],
            "means": [each.to_record() for each in self.means],
            "notes": self.notes,
        }


def outcome_of(trial: Trial) -> Outcome:
    rounds = [_by_treatment(each) for each in trial.rounds]
    means = [
        ArmMean(name, _start(arm), len(arm), sum(len(own.counts) for own in arm.values()), _mean(arm, len(arm) > 1))
        for name in trial.treatments
        for arms in rounds
        if (arm := arms.get(name))
    ]
    effects, notes = list[TreatmentEffect](), list(trial.notes)
    if not trial.control:
        notes.insert(0, f"Which is the control: {some_of(trial.treatments)}? Choose it to get the efficacy.")
        return Outcome(trial, means, effects, notes)
    for name in trial.treatments[1:]:
        effects += _effects(trial, name, rounds, notes)
    return Outcome(trial, means, effects, list(dict.fromkeys(notes)))


def _effects(trial: Trial, name: str, rounds: Sequence[dict[str, Round]], notes: list[str]) -> list[TreatmentEffect]:
    """It adds to `notes` what was assumed or left out."""
    counted = [(arms[name], arms.get(trial.control, {})) for arms in rounds if name in arms]
    if alone := [_start(treated) for treated, control in counted if not control]:
        notes.append(f"The control was not counted with {name} on: {some_of(alone)}.")
    pairs = [pair for pair in counted if pair[1]]
    if trial.treated:
        earlier = [pair for pair in pairs if _start(pair[0]) <= trial.treated]
    elif earlier := pairs[:1] if pairs[1:] else []:
        notes.append("With no date of treatment, the first count is taken to come before it.")
    if not (later := pairs[len(earlier) :]):
        notes.append(f"{name} and the control have not both been counted since the treatment.")
    effects = []
    for after in later:
        effect, own = _compared(trial, name, earlier[-1] if earlier else None, after)
        effects.append(effect._replace(note=" ".join(own)))
        notes += own
    return effects


def _compared(trial: Trial, name: str, before: Pair | None, after: Pair) -> tuple[TreatmentEffect, list[str]]:
    day = _start(after[0])
    if before and all(start.keys() & end.keys() for start, end in zip(before, after, strict=True)):
        before, after = _only(before, after), _only(after, before)
    else:
        before = None
    over_plots = min(map(len, after)) > 1
    ends = [_mean(arm, over_plots) for arm in after]
    simple = Efficacy.of(henderson_tilton((1, ends[0].value), (1, ends[1].value)), ends)  # Abbott's: equal starts.
    starts = [_mean(arm, over_plots).value if before else None for arm in before or after]
    corrected = _corrected(before, after, over_plots) if before else Efficacy(None, None)
    means = (starts[0], ends[0].value), (starts[1], ends[1].value)
    effect = TreatmentEffect(
        trial.name, name, trial.control, trial.kind, before and _start(before[0]), day, *means, simple, corrected, ""
    )
    return effect, list(_notes(trial, effect, before, after))


def _corrected(before: Pair, after: Pair, over_plots: bool) -> Efficacy:
    """Henderson and Tilton's, with the control's growth taken over as many days as the treatment's."""
    starts, ends = ([_mean(arm, over_plots) for arm in pair] for pair in (before, after))
    if not (starts[0].value and starts[1].value):
        return Efficacy(None, None)
    treated, control = (end.value / start.value for start, end in zip(starts, ends, strict=True))
    power = _span(before[0], after[0]) / _span(before[1], after[1])
    value = henderson_tilton((1, treated), (1, control**power))
    means = list(map(_change, before, after)) if over_plots else ends + starts
    means[1::2] = [each._replace(variance=each.variance * power**2) for each in means[1::2]]
    return Efficacy.of(value, means)


def _change(before: Round, after: Round) -> Mean:
    """After over before. Each plot is held against its own start, so plots that always differ add no doubt."""
    start, end = _mean(before, True), _mean(after, True)
    ratio, plots = end.value / start.value, len(after)
    # By the jackknife, since a few unequal plots hug their own ratio.
    pairs = [(fmean(before[plot].counts), fmean(after[plot].counts)) for plot in after]
    shifts = [(b - ratio * a) / max(plots * start.value - a, start.step) for a, b in pairs]
    scatter = math.fsum(shift**2 for shift in shifts) * (plots - 1) / plots
    chance = (end.value * end.step + ratio**2 * start.value * start.step) / start.value**2
    return Mean(ratio, max(scatter, chance), plots, end.step / start.value)


def _notes(trial: Trial, effect: TreatmentEffect, before: Pair | None, after: Pair) -> Iterator[str]:
    arms = (effect.treatment, effect.control)
    if missed := [plot for plot in trial.plots if plot.treatment in arms and plot not in after[0] | after[1]]:
        yield f"Left out of {effect.after}, for lack of a count{' then or before' * bool(before)}: {some_of(missed)}."
    if not before:
        yield "With no count before the treatment, the plots are taken to have started alike."
        if gap := abs(_middle(after[0]) - _middle(after[1])):
            yield f"On {effect.after} the control was not counted on the same day. The gap, in days: {gap:.2g}."
    elif _span(before[0], after[0]) != _span(before[1], after[1]):
        yield f"The control was counted on other days, so its growth is scaled to those of {effect.treatment}."
    if effect.efficacy.value is None:
        yield f"On {effect.after} there is no efficacy, as it would rest on a mean of 0."
    if min(map(len, after)) < 2:
        yield "One plot each: the interval does not hold the difference between plots."
    if len({model for arm in (*after, *(before or ())) for own in arm.values() for model in own.models}) > 1:
        yield "Counted by different models."


def _by_treatment(counted: Round) -> dict[str, Round]:
    arms: dict[str, dict[Plot, Sample]] = {}
    for plot, sample in counted.items():
        arms.setdefault(plot.treatment, {})[plot] = sample
    return arms


def _only(pair: Pair, other: Pair) -> Pair:
    """Without the plots that `other` lacks."""
    treated, control = ({plot: a[plot] for plot in a if plot in b} for a, b in zip(pair, other, strict=True))
    return treated, control


def _start(arm: Round) -> date:
    return min(sample.day for sample in arm.values())


def _middle(arm: Round) -> float:
    return fmean(sample.day.toordinal() for sample in arm.values())


def _span(before: Round, after: Round) -> float:
    return round(_middle(after) - _middle(before), 6)


def _mean(arm: Round, over_plots: bool) -> Mean:
    samples = [sample.counts for sample in arm.values()]
    if over_plots:
        return Mean.of(list(map(fmean, samples)), fmean(map(len, samples)))
    return Mean.of([count for counts in samples for count in counts])
