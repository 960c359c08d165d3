"""Trials as tables, for the terminal and `greenfly trend --out`."""

from collections.abc import Iterator, Sequence

from greenfly.monitor.efficacy import Outcome, TreatmentEffect
from greenfly.report.document import ReportRow, Section, Statistic


def trial_sections(outcomes: Sequence[Outcome]) -> Iterator[Section]:
    notes = [f"{outcome.trial.name}: {note}" for outcome in outcomes for note in outcome.notes]
    if effects := [_effect(effect) for outcome in outcomes for effect in outcome.effects]:
        yield Section("efficacy", "Efficacy", notes, effects)
    means: list[ReportRow] = [
        {
            "Trial": outcome.trial.name,
            "Per": outcome.trial.kind or "photo",
            "Treatment": each.treatment,
            "Date": each.day.isoformat(),
            "Plots": each.plots,
            "Units": each.units,
            "Mean": Statistic.of(each.mean, ",.1f"),
        }
        for outcome in outcomes
        for each in outcome.means
    ]
    if means:
        yield Section("trial-means", "Each treatment's means", [] if effects else notes, means)


def _effect(effect: TreatmentEffect) -> ReportRow:
    return {
        "Trial": effect.trial,
        "Treatment": effect.treatment,
        "Against": effect.control,
        "Date": effect.after.isoformat(),
        "Efficacy": Statistic.of(effect.efficacy, ".0%"),
        "Treated before": Statistic(effect.treated_means[0], ",.1f"),
        "Treated after": Statistic(effect.treated_means[1], ",.1f"),
        "Control before": Statistic(effect.control_means[0], ",.1f"),
        "Control after": Statistic(effect.control_means[1], ",.1f"),
        "Formula": effect.formula,
    }
