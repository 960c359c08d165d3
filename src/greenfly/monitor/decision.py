"""What to do at a place, by its last visit and its rule."""

import math
from collections.abc import Sequence
from datetime import date, timedelta
from statistics import fmean
from typing import Literal, NamedTuple, get_args

from greenfly.core.ranges import spread
from greenfly.io.dates import long_day
from greenfly.monitor.means import Growth, Share
from greenfly.monitor.records import OPEN_DAYS, PLURALS, UNTREATED, Break, Event, Record, Series, Visit, noun
from greenfly.monitor.rules import Rule
from greenfly.monitor.sampling import POTATO, Crop, SamplingPlan, Taylor, Verdict, fit_taylor

Answer = Literal["treat", "check first", "sample more", "count again", "set a threshold", "wait"]
ACTIONS = get_args(Answer)
"""From the most urgent to the least."""

MARGIN = 1 / 3
"""The plan tells this share below the threshold from this share above it."""
COUNTER_BIAS, FALSE_APHIDS = 0.18, 0.3
"""What a model may be off by in every unit alike, which no number of units would average away."""
FEWEST_UNITS, MOST_UNITS = 10, 100
FEWEST_TO_TREAT = 3
"""Fewer than `FEWEST_UNITS` decide only if they already hold what would settle it for that many."""
FRESH_DAYS, SOON_DAYS, USUAL_DAYS = 10, 3, 7
SPRAY_DAYS = 21
"""For this long after a spray, dead aphids may still be on the leaves."""
_BATCH = 5
_TO_SPARE = 1.2  # The next units may lie nearer the threshold than those so far.


class Decision(NamedTuple):
    action: Answer
    advice: str
    """What was found, in one plain sentence."""
    next_step: str
    """What to do next, in one plain sentence."""
    details: str = ""
    source: str = ""

    @property
    def reason(self) -> str:
        return " ".join(filter(None, (self.advice, self.next_step, self.details)))


class Situation(NamedTuple):
    series: Series
    growth: Growth | None
    events: Sequence[Event]
    breaks: Sequence[Break]
    today: date


class Evidence(NamedTuple):
    """Some units, against a rule."""

    rule: Rule
    units: Sequence[Record]
    plan: SamplingPlan
    totals: tuple[float, float]
    """The least and the most that they come to. The two differ where a tally rests on a model's counts."""

    @classmethod
    def of(cls, rule: Rule, units: Sequence[Record], own_law: Taylor | None = None) -> "Evidence":
        if rule.share:
            reach = MARGIN * min(rule.share, 1 - rule.share)
            under, over = (Crop(share, share * (1 - share)) for share in (rule.share - reach, rule.share + reach))
            # A model finds a false aphid on some clean units, so one find alone may be none.
            limits = max(rule.over * (1 + COUNTER_BIAS), 1), rule.over * (1 - COUNTER_BIAS)
            least, most = (
                sum((unit.count or 0) > (limit if unit.model else rule.over) for unit in units) for limit in limits
            )
            return cls(rule, units, SamplingPlan(under, rule.share, over), (least, most))
        threshold, total = rule.mean or 0, math.fsum([unit.count or 0 for unit in units])
        unchecked = fmean([bool(unit.model) for unit in units])
        noise = fmean([unit.error**2 for unit in units]) / spread(total / len(units)) ** 2
        low = threshold * (1 - MARGIN) * (1 + COUNTER_BIAS * unchecked) + FALSE_APHIDS * unchecked
        high = threshold * (1 + MARGIN) * (1 - COUNTER_BIAS * unchecked)
        # A few units seldom show how clumped aphids are, so the wider of the published law and the user's own holds.
        under, over = (
            Crop(mean, max(mean, POTATO.variance(mean), (own_law or POTATO).variance(mean)) + noise * spread(mean) ** 2)
            for mean in (low, high)
        )
        return cls(rule, units, SamplingPlan(under, threshold, over), (total, total))

    @property
    def verdict(self) -> Verdict | None:
        count = len(self.units)
        least, most = (self.plan.verdict(total, max(count, FEWEST_UNITS)) for total in self.totals)
        return least if least == most and count >= (FEWEST_TO_TREAT if least == "high" else FEWEST_UNITS) else None

    @property
    def most_units(self) -> int:
        """A rare pest needs enough units to hold a few at the threshold."""
        return max(MOST_UNITS, math.ceil(FEWEST_UNITS / self.plan.threshold))

    @property
    def units_needed(self) -> int | None:
        """In all, if the next are like these. None if that is more than a scout can take."""
        count = len(self.units)
        for goal in range(max(count + _BATCH, FEWEST_UNITS), self.most_units + _BATCH, _BATCH):
            verdicts = {self.plan.verdict(total / count * goal, goal) for total in self.totals}
            if verdicts in ({"low"}, {"high"}):
                spare = _BATCH * math.floor((goal - count) * (_TO_SPARE - 1) / _BATCH + 0.5)
                return min(goal + spare, self.most_units)
        return None

    @property
    def seen(self) -> str:
        count, over = len(self.units), self.rule.over
        if self.rule.mean:
            return f"A mean of {self.totals[0] / count:,.1f} on {count:,} {noun(self.rule.unit, count)}"
        tally = sum((unit.count or 0) > over for unit in self.units)
        return f"A tally of {tally:,} in {count:,} {noun(self.rule.unit, count)}"


def is_undecided(visit: Visit, rule: Rule | None) -> bool:
    if rule is None or rule.unit != visit.units[0].kind:
        return False
    return len(visit.units) < MOST_UNITS and Evidence.of(rule, visit.units).verdict is None


def decide(now: Situation, rule: Rule | None) -> Decision:
    series = now.series
    if series.last_day is None:
        return Decision("check first", "No count has a date that can be right.", "Correct the dates.")
    if series.kind in ("", "board"):
        return _lapsed(now, _warning(now))
    if rule is None:
        step = "Choose the rule for your crop, or give your own threshold."
        return Decision("set a threshold", "There is no threshold to judge by.", step, "Pepper has no sourced one.")
    return (_obstacle(now, rule) or _lapsed(now, _judged(now, rule)))._replace(source=rule.source)


def _warning(now: Situation) -> Decision:
    course = f", and the aphids here are {now.growth.direction}" if now.growth else ""
    if now.series.kind:
        return Decision("sample more", f"A board only warns{course}.", "Count aphids on leaves or plants to decide.")
    return Decision("sample more", f"A photo is not a leaf{course}.", "Say which counts are of whole leaves or plants.")


def _obstacle(now: Situation, rule: Rule) -> Decision | None:
    series, plural = now.series, PLURALS[now.series.kind]
    if rule.unit != series.kind:
        advice = f"The threshold is for whole {PLURALS[rule.unit]}, and these counts are of {plural}."
        return Decision("set a threshold", advice, f"Count {PLURALS[rule.unit]}, or give a threshold for {plural}.")
    if series.last_day and (not series.visits or series.visits[-1].day < series.last_day):
        advice = f"No count of {long_day(series.last_day)} can be used."
        return _lapsed(now, Decision("sample more", advice, "Take those photos again, or check them by eye."))
    visit = series.visits[-1]
    if sprays := [each for each in now.breaks if each.is_treatment and each.restarts and each.day >= visit.day]:
        due = sprays[-1].day + timedelta(SOON_DAYS)
        step = (
            "Count again now." if due <= now.today else f"Count again on {long_day(due)}, when it has had time to work."
        )
        return Decision("count again", f"Nothing has been counted since the spray of {long_day(sprays[-1].day)}.", step)
    if visit.is_picked:
        advice = f"These {plural} were picked for their aphids."
        return _lapsed(now, Decision("sample more", advice, "Take some without looking first."))
    if len(visit.models) > 1:
        step = "Count its photos again with one."
        return _lapsed(now, Decision("sample more", "Two models counted the last visit.", step))
    return None


def _lapsed(now: Situation, then: Decision) -> Decision:
    """The decision, unless it is too old to act on."""
    if now.series.last_day is None or (age := (now.today - now.series.last_day).days) <= FRESH_DAYS:
        return then
    details = f"On {long_day(now.series.last_day)} the answer was {then.action}. {then.advice}"
    return Decision(
        "count again", f"The last count is {age:,} days old, too old to act on.", "Count again now.", details
    )


def _judged(now: Situation, rule: Rule) -> Decision:
    visits = now.series.visits
    evidence = Evidence.of(rule, visits[-1].units, fit_taylor([visit.mean for visit in visits if not visit.is_picked]))
    if evidence.verdict == "high":
        return _over(now, evidence)
    if evidence.verdict == "low":
        return _doubt(now.series, evidence) or _under(now, evidence)
    return _undecided(now, evidence)


def _over(now: Situation, evidence: Evidence) -> Decision:
    rule, growth, soon = evidence.rule, now.growth, f"Count again in {SOON_DAYS} days."
    over = f"{evidence.seen} reaches the threshold of {rule.wording}"
    infested = Share.of([(bool(unit.count), 1) for unit in evidence.units]) if rule.least_infested else None
    if infested and infested.share < rule.least_infested:
        is_clear = infested.interval and infested.interval[1] < rule.least_infested
        advice = f"{over}, but under {rule.least_infested:.0%} are infested."
        return Decision("wait" if is_clear else "count again", advice, soon)
    if rule.must_rise and (growth is None or growth.rate <= 0):
        is_clear = bool(growth and growth.direction == "falling")
        return Decision("wait" if is_clear else "count again", f"{over}, but the rule also needs a rise.", soon)
    if _may_be_dead(now):
        advice = f"{over}, but after a spray or under biocontrol some may be mummies or dead."
        return Decision("check first", advice, "Look for mummies and dead aphids, and log a mummy check.")
    step = f"Treat now, and count again {SOON_DAYS} to {USUAL_DAYS} days later."
    return Decision("treat", f"{over}.", step, "That holds if they were taken without looking for aphids.")


def _doubt(series: Series, evidence: Evidence) -> Decision | None:
    """A `wait` must not rest on what was left out."""
    visit, count, plural = series.visits[-1], len(evidence.units), PLURALS[series.kind]
    as_if_over = evidence.totals[1] + visit.missing * evidence.plan.over.mean
    if visit.missing >= count or evidence.plan.verdict(as_if_over, count + visit.missing) != "low":
        advice = f"{evidence.seen} is low, but {visit.missing:,} more could not be counted."
        return Decision(
            "check first", advice, f"Count those {plural} by eye, or delete their photos and take them again."
        )
    aside = [record for record in series.set_aside if record.day >= visit.first_day and record.count is not None]
    if aside and Evidence.of(evidence.rule, [*evidence.units, *aside]).verdict != "low":
        advice = f"{evidence.seen} is low, but not with the {len(aside):,} left out for an odd date or tag."
        return Decision("check first", advice, "Correct their dates or tags.")
    return None


def _under(now: Situation, evidence: Evidence) -> Decision:
    rule, growth, visit = evidence.rule, now.growth, now.series.visits[-1]
    advice, days = f"{evidence.seen} is below the threshold of {rule.wording}", USUAL_DAYS
    if growth and growth.direction == "rising":
        is_released = any(each.cause == "biocontrol" and growth.since <= each.day < visit.day for each in now.breaks)
        advice += ", but rising" + (" in spite of the releases" if is_released else "")
        if left := rule.mean and growth.days_until(rule.mean, visit.mean.value):
            days = min(max(math.floor(left), SOON_DAYS), USUAL_DAYS)
            if (now.today - visit.day).days > max(left, SOON_DAYS):
                return Decision("count again", f"{advice}, and may be over it by now.", "Count again now.")
    due = visit.day + timedelta(days)
    return Decision("wait", f"{advice}.", f"Count again by {long_day(due)}." if due > now.today else "Count again now.")


def _undecided(now: Situation, evidence: Evidence) -> Decision:
    rule, units, (least, most) = evidence.rule, evidence.units, evidence.totals
    count, is_unchecked = len(units), any(unit.model for unit in units)
    by_eye = [unit._replace(model="", error=0) for unit in units]
    goal, near = evidence.units_needed, f"{evidence.seen} does not yet settle whether it is over {rule.wording}."
    is_stuck = is_unchecked and count >= FEWEST_UNITS and goal is None
    if is_stuck and (count >= evidence.most_units or Evidence.of(rule, by_eye).verdict):
        advice = f"{evidence.seen} is within the model's own error of {rule.wording}."
        return Decision("check first", advice, "Check the photos by eye, which decides sooner than taking more.")
    if count >= evidence.most_units:
        return Decision("count again", near, f"Count again in {SOON_DAYS} days.")
    if now.today > (closes := now.series.visits[-1].first_day + timedelta(OPEN_DAYS)):
        advice = f"{evidence.seen} could not be told from the threshold of {rule.wording}."
        return Decision(
            "count again", advice, f"Count about {goal or evidence.most_units:,} {PLURALS[rule.unit]} anew."
        )
    if count < FEWEST_UNITS:
        goal, near = goal or FEWEST_UNITS, f"{evidence.seen} is too small a sample to decide on."
    more = (goal or evidence.most_units) - count
    step = f"Take {'about' if goal else 'up to'} {more:,} more {noun(rule.unit, more)} by {long_day(closes)}"
    step += ", or check the photos by eye, which decides sooner." if is_unchecked and count >= FEWEST_UNITS else "."
    (low, high), total = evidence.plan.lines(count + more), "total" if rule.mean else "tally"
    so_far = f"{least:,.0f}" if least == most else f"{least:,.0f} to {most:,.0f}"
    treating = f"treat at {high:,} or more" if high > least else "that is enough to treat"
    waiting = f", and wait at {low:,} or fewer" if low >= most else ""
    return Decision(
        "sample more", near, step, f"The {total} is {so_far}. Of all {count + more:,}, {treating}{waiting}."
    )


def _may_be_dead(now: Situation) -> bool:
    visit = now.series.visits[-1]
    if any(event.action == "mummy check" and event.day >= visit.first_day for event in now.events):
        return False
    earlier = (each for each in now.breaks if each.is_treatment and each.day < visit.day)
    is_treated = any(name.casefold() not in UNTREATED for name in visit.treatments)
    return is_treated or any(
        each.cause == "biocontrol" or (visit.day - each.day).days <= SPRAY_DAYS for each in earlier
    )
