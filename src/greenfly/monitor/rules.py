"""Decision rules: treat, wait or sample more.

A new threshold is a table in rules.toml, with its source. A new kind of condition is a field of `Rule` and a check in
`decide`.
"""

import math
import tomllib
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from greenfly.core.ranges import spread
from greenfly.errors import GreenflyError, validation_cause
from greenfly.io.documents import MALFORMED, cause_of, read_text
from greenfly.monitor.means import Growth
from greenfly.monitor.records import PLURALS, UNTREATED, Break, Event, Kind, Record, Series, noun
from greenfly.monitor.sampling import POTATO, SamplingPlan, Taylor, Verdict, clumping, fit_taylor

MARGIN = 1 / 3
"""The plan tells this share below the threshold from this share above it."""
COUNTER_BIAS, FALSE_APHIDS = 0.15, 0.3
"""What a model may be off by in every unit alike, which no number of units would average away."""
FEWEST_UNITS = 10
SPRAY_DAYS = 21
"""For this long after a spray, dead aphids may still be on the leaves."""
_BUNDLED = Path(__file__).with_suffix(".toml")


class Rule(BaseModel, strict=True, frozen=True, extra="forbid"):
    """Either a `mean` of aphids a unit, or a `share` of units with more than `over` aphids."""

    name: str = ""
    """Of its table, as written."""
    unit: Literal["leaf", "plant", "stem"]
    """A board only warns."""
    source: str
    mean: float | None = Field(default=None, ge=0.01, le=1e6, allow_inf_nan=False)
    share: float | None = Field(default=None, gt=0, lt=1)
    over: float = Field(default=0, ge=0, le=1e6)
    crop: str = ""
    species: str = ""
    region: str = ""
    stage: str = ""
    note: str = ""
    must_rise: bool = False
    least_infested: float = Field(default=0, ge=0, le=1)
    """The share of units that must hold an aphid as well."""

    @field_validator("unit", mode="before")
    @classmethod
    def _in_any_case(cls, unit: object) -> object:
        return unit.strip().lower() if isinstance(unit, str) else unit

    @model_validator(mode="after")
    def _has_one_threshold(self) -> Self:
        if (self.mean is None) == (self.share is None):
            raise ValueError("it needs either `mean` or `share`")
        return self

    @property
    def wording(self) -> str:
        if self.share is None:
            return f"{self.mean:g} aphids a {self.unit}"
        aphids = f"over {self.over:g} aphids" if self.over else "aphids"
        return f"{self.share:.0%} of {PLURALS[self.unit]} with {aphids}"


class Decision(NamedTuple):
    action: Literal["treat", "check first", "sample more", "count again", "set a threshold", "wait"]
    """From the most urgent to the least."""
    reason: str
    """In full, with its figures."""
    source: str = ""

    @property
    def advice(self) -> str:
        """What was found, in one plain sentence."""
        return self.reason.split(". ")[0].removesuffix(".") + "."

    @property
    def next_step(self) -> str:
        """What to do next, in one plain sentence."""
        return self.reason.partition(". ")[2] or "Count again in a week."


def read_rules(own: Path | None = None) -> dict[str, Rule]:
    """Ours, and those in the user's file, which win over ours of the same name."""
    rules = {}
    for file in filter(None, (_BUNDLED, own)):
        try:
            for name, entry in tomllib.loads(read_text(file)).items():
                rules[name.lower()] = Rule.model_validate(entry).model_copy(update={"name": name})
        except MALFORMED as error:
            cause = f"[{name}]: {validation_cause(error)}" if isinstance(error, ValidationError) else cause_of(error)
            raise GreenflyError(f"{file}: its rules cannot be read ({cause}). See docs/decisions.md.") from error
    return rules


def rule_named(name: str, rules: dict[str, Rule]) -> Rule:
    if name.lower() in rules:
        return rules[name.lower()]
    lack = "No threshold for pepper could be confirmed" if "pepper" in name.lower() else f"There is no rule {name!r}"
    raise GreenflyError(
        f"{lack}. Ask your adviser for one and give it with --threshold, or choose from: {', '.join(rules)}."
    )


def own_rule(threshold: float, unit: Kind) -> Rule:
    try:
        return Rule.model_validate({"unit": unit, "source": "Your own threshold", "mean": threshold})
    except ValidationError as error:
        raise GreenflyError(f"The threshold cannot be used: {validation_cause(error)}.") from None


def decide(
    series: Series, rule: Rule | None, growth: Growth | None, events: Sequence[Event], breaks: Sequence[Break]
) -> Decision:
    """On the last visit."""
    if series.kind == "board":
        return Decision("sample more", "A board only warns. Count aphids on leaves or plants to decide.")
    if not series.kind:
        return Decision("sample more", "A photo is not a leaf. Say which counts are of whole leaves or plants.")
    if rule is None:
        return Decision(
            "set a threshold", "Choose the rule for your crop, or give your own. Pepper has no sourced one."
        )
    if obstacle := _obstacle(series, rule, breaks):
        return Decision("sample more", obstacle, rule.source)
    units = series.visits[-1].units
    plan = plan_for(rule, units, fit_taylor([visit.mean for visit in series.visits if not visit.is_picked]))
    if plan is None:
        reason = f"{rule.wording} is too near the model's own error. Check the photos by eye."
        return Decision("check first", reason, rule.source)
    verdict, seen = sequential_verdict(plan, rule, units), _seen(rule, units)
    if verdict is None and len(units) >= max(plan.most_units, FEWEST_UNITS):
        reason = f"{seen} is within the model's error of {rule.wording}. Check the counts near {rule.over:g} by eye."
        return Decision("check first", reason, rule.source)
    if verdict is None:
        return Decision("sample more", f"{seen}. {_how_to_go_on(plan, rule, len(units))}", rule.source)
    if verdict == "low":
        return Decision("wait", f"{seen} is below the threshold of {rule.wording}.", rule.source)
    over = f"{seen} reaches the threshold of {rule.wording}"
    if fmean(bool(unit.count) for unit in units) < rule.least_infested:
        return Decision("wait", f"{over}, but under {rule.least_infested:.0%} are infested.", rule.source)
    if rule.must_rise and (growth is None or growth.rate <= 0):
        reason = f"{over}, but the rule also needs a rise. Count again in a few days."
        return Decision("sample more" if growth is None else "wait", reason, rule.source)
    if _may_be_dead(series, events, breaks):
        reason = f"{over}, but after a spray or under biocontrol some may be mummies or dead. Check, and log that."
        return Decision("check first", reason, rule.source)
    return Decision("treat", f"{over}, if they were taken without looking for aphids.", rule.source)


def plan_for(rule: Rule, units: Sequence[Record], own_law: Taylor | None = None) -> SamplingPlan | None:
    """None where the counter's error would fill the whole margin."""
    if rule.share:
        reach = MARGIN * min(rule.share, 1 - rule.share)
        return SamplingPlan.for_shares(rule.share - reach, rule.share + reach)._replace(threshold=rule.share)
    unchecked, threshold = fmean(bool(unit.model) for unit in units), rule.mean or 0
    low = threshold * (1 - MARGIN) * (1 + COUNTER_BIAS * unchecked) + FALSE_APHIDS * unchecked
    high = threshold * (1 + MARGIN) * (1 - COUNTER_BIAS * unchecked)
    if high - low < threshold * MARGIN / 2:
        return None
    # A few units seldom show how clumped aphids are, so the wider of the published law and the user's own holds.
    variance = max(law.variance(threshold) for law in (POTATO, own_law or POTATO))
    mean, error = fmean(unit.count or 0 for unit in units), fmean(unit.error**2 for unit in units)
    counting = error * (spread(threshold) / spread(mean)) ** 2  # as a count's range grows
    return SamplingPlan.for_counts(low, high, clumping(threshold, variance + counting))._replace(threshold=threshold)


def sequential_verdict(plan: SamplingPlan, rule: Rule, units: Sequence[Record]) -> Verdict | None:
    count = len(units)
    if count < FEWEST_UNITS:
        return None
    # A tally must hold with the model's counts taken as too high, and as too low.
    leanings = (-COUNTER_BIAS, COUNTER_BIAS) if rule.share else (0,)
    verdicts = {plan.verdict(_total(rule, units, leaning), count) for leaning in leanings}
    return verdicts.pop() if len(verdicts) == 1 else None


def _total(rule: Rule, units: Sequence[Record], leaning: float = 0) -> float:
    if rule.mean:
        return sum(unit.count or 0 for unit in units)
    # A model finds a false aphid on some clean leaves, so by its count one alone is not enough.
    over_by_model = max(rule.over * (1 + leaning), 1)
    return sum((unit.count or 0) > (over_by_model if unit.model else rule.over) for unit in units)


def _obstacle(series: Series, rule: Rule, breaks: Sequence[Break]) -> str:
    if rule.unit != series.kind:
        return f"The rule is for whole {PLURALS[rule.unit]}, and these counts are of {PLURALS[series.kind]}."
    if not series.visits or series.visits[-1].day < series.last_day:
        return f"No count of {series.last_day} can be used. Take those photos again, or check them by eye."
    visit = series.visits[-1]
    if later := [each for each in breaks if each.is_treatment and each.day >= visit.day]:
        return f"Nothing has been counted since the {later[-1].cause} on {later[-1].day}."
    if visit.is_picked:
        return f"These {PLURALS[rule.unit]} were picked for their aphids. Take some without looking first."
    if len(visit.models) > 1:
        return "Two models counted the last visit. Count its photos again with one."
    return ""


def _seen(rule: Rule, units: Sequence[Record]) -> str:
    total, count = _total(rule, units), len(units)
    if rule.mean:
        return f"A mean of {total / count:,.1f} on {count:,} {noun(rule.unit, count)}"
    return f"A tally of {total:,.0f} in {count:,} {noun(rule.unit, count)}"


def _how_to_go_on(plan: SamplingPlan, rule: Rule, count: int) -> str:
    goal = max(min(count + 5, plan.most_units), FEWEST_UNITS)
    low, high = plan.lines(goal)
    few = min(math.floor(low), math.ceil(high) - 1)  # Where the lines meet, a total on them is high.
    waiting = f", and wait at {few:,} or fewer" if few >= 0 else ""
    return (
        f"That cannot yet be told from the threshold of {rule.wording}. Take {goal - count} more: of all {goal}, treat "
        f"at a {'total' if rule.mean else 'tally'} of {math.ceil(high):,} or more{waiting}. "
        f"At most {max(plan.most_units, goal):,} are needed."
    )


def _may_be_dead(series: Series, events: Sequence[Event], breaks: Sequence[Break]) -> bool:
    day = series.visits[-1].day
    if any(event.action == "mummy check" and event.day >= day for event in events):
        return False
    treatments = (each for each in breaks if each.is_treatment)
    is_treated = any(name.casefold() not in UNTREATED for name in series.visits[-1].treatments)
    return is_treated or any(each.cause == "biocontrol" or (day - each.day).days <= SPRAY_DAYS for each in treatments)
