"""Published and hand-worked values, and what the intervals and stop lines promise, in simulation."""

import math
from datetime import date, datetime, timedelta

import numpy as np
import pytest
from scipy import stats

from greenfly.core.ranges import spread
from greenfly.core.student import t_value
from greenfly.monitor.climate import climate_days
from greenfly.monitor.efficacy import Efficacy, abbott, henderson_tilton
from greenfly.monitor.means import Growth, Mean, Point, aphid_days, fit_growth
from greenfly.monitor.records import Record
from greenfly.monitor.rules import COUNTER_BIAS, FEWEST_UNITS, MARGIN, plan_for, read_rules, sequential_verdict
from greenfly.monitor.sampling import ERROR_RATE, POTATO, SamplingPlan, clumping, fit_taylor

JUNE = date(2026, 6, 1)


def points(counts_by_day):
    return [Point(JUNE + timedelta(day), Mean.of(np.atleast_1d(own).tolist())) for day, own in counts_by_day.items()]


def clumped(rng, mean, size, k=None):
    k = k or clumping(mean, POTATO.variance(mean))
    return rng.negative_binomial(k, k / (k + mean), size)


def test_taylors_law_on_potato():
    assert [POTATO.sample_size(mean, 0.25) for mean in (1, 5, 10)] == [98, 48, 35]
    assert [round(clumping(mean, POTATO.variance(mean)), 3) for mean in (1, 5, 10)] == [0.196, 0.362, 0.484]
    assert [POTATO.stop_total(units, 0.25) for units in (20, 50, 100)] == pytest.approx([680, 222, 95], abs=0.6)
    assert clumping(4, 4) == math.inf


def test_taylors_law_is_found_again_in_counts():
    rng = np.random.default_rng(0)
    law = fit_taylor([Mean.of(clumped(rng, mean, 4000).tolist()) for mean in (1, 2, 4, 8, 16, 32, 64)])
    assert law == pytest.approx(POTATO, rel=0.1)
    assert fit_taylor([Mean.of([1, 2, 3, 4, 9])] * 9) is None


def test_the_published_sequential_example():
    plan = SamplingPlan.for_counts(2, 4, k=4.6)
    assert (plan.slope, plan.reach) == pytest.approx((2.8418, 5.1283), abs=1e-4)
    totals = np.cumsum([2, 5, 6, 2, 7])
    assert [plan.verdict(total, units) for units, total in enumerate(totals, 1)] == [None] * 4 + ["high"]


def test_poisson_and_binomial_plans_by_hand():
    assert SamplingPlan.for_counts(2, 4, math.inf)[:2] == pytest.approx((2 / math.log(2), math.log(9) / math.log(2)))
    assert SamplingPlan.for_shares(0.25, 0.75)[:2] == pytest.approx((0.5, 1))


def test_growth_values():
    assert aphid_days(points({0: 10, 3: 30, 7: 50})) == 220
    growth = fit_growth(points({0: 50, 14: 500}))
    assert (round(growth.rate, 3), round(growth.doubling_days, 1)) == (0.164, 4.2)
    assert [round(Growth(r, (0, 1), JUNE).doubling_days, n) for r, n in ((0.332, 2), (0.2157, 1), (0.3212, 1))] == [
        2.09,
        3.2,
        2.2,
    ]
    assert fit_growth(points({0: 5, 7: 10, 14: 20})).days_until(80, 20) == pytest.approx(14)
    falling = fit_growth(points({0: 500, 7: 0}))
    assert (falling.direction, falling.doubling_days, falling.days_until(80, 20)) == ("falling", None, None)
    assert fit_growth(points({0: 0, 7: 0})) is fit_growth(points({0: 9})) is None


def test_efficacy_values():
    assert round(abbott(0.80, 0.10), 3) == 0.778
    assert round(henderson_tilton((100, 20), (80, 120)), 3) == 0.867
    assert henderson_tilton((10, 40), (10, 20)) == -1
    assert abbott(0.5, 1) is henderson_tilton((0, 5), (9, 9)) is henderson_tilton((9, 5), (9, 0)) is None


def test_t_is_students():
    assert [t_value(n) for n in range(1, 200)] == pytest.approx(stats.t.ppf(0.975, range(1, 200)), rel=2e-3)


def test_intervals_hold_the_truth_about_as_often_as_they_say():
    rng, held = np.random.default_rng(0), []
    for _ in range(600):
        samples = [Mean.of(clumped(rng, mean, 20, k=1).tolist()) for mean in (4, 24, 20, 16)]
        after, control_after, before, control_before = (sample.value for sample in samples)
        efficacy = Efficacy.of(henderson_tilton((before, after), (control_before, control_after)), samples)
        growth = fit_growth(points({day: clumped(rng, 5 * math.exp(0.1 * day), 20, k=1) for day in (0, 4, 7, 14)}))
        pairs = (samples[0].interval, 4), (efficacy.interval, 1 - 0.2 / 1.5), (growth.interval, 0.1)
        held.append([low <= truth <= high for (low, high), truth in pairs])
    assert np.mean(held, axis=0) == pytest.approx([0.95] * 3, abs=0.03)


@pytest.mark.parametrize("bias", [None, -COUNTER_BIAS, COUNTER_BIAS], ids=["by eye", "too few", "too many"])
@pytest.mark.parametrize("name", ["sorghum", "potato", "sorghum-tally"])
def test_a_scout_who_follows_the_plan_errs_no_more_than_stated(name, bias):
    """At both ends of the margin. The model's errors are as large as the bundled model's ranges say."""
    rule, rng, runs = read_rules()[name], np.random.default_rng(0), 300
    threshold = rule.mean or rule.share
    for truth, wrong in ((threshold * (1 - MARGIN), "high"), (threshold * (1 + MARGIN), "low")):
        means = np.geomspace(5, 200, 500)
        ks = np.array([clumping(mean, POTATO.variance(mean)) for mean in means])
        mean = truth if rule.mean else np.interp(truth, stats.nbinom.sf(rule.over, ks, ks / (ks + means)), means)
        errors = 0
        for _ in range(runs):
            counts, units, verdict = clumped(rng, mean, 4000), [], None
            noise = np.array([0.5 * spread(count) for count in range(counts.max() + 1)])[counts] * (bias is not None)
            seen = (counts * (1 + (bias or 0)) + rng.normal(0, noise * np.minimum(counts / 8, 1))).round().clip(0)
            while verdict is None and not (units and len(units) >= plan_for(rule, units).most_units):
                more = slice(len(units), max(round(1.2 * len(units)), len(units) + 5, FEWEST_UNITS))
                model = "" if bias is None else "a model"
                units += [
                    Record(JUNE, "", n, model=model, error=e) for n, e in zip(seen[more], noise[more], strict=True)
                ]
                verdict = sequential_verdict(plan_for(rule, units), rule, units)
            errors += verdict == wrong
        assert errors / runs <= ERROR_RATE + 0.02


def test_degree_days_by_hand():
    hourly = {datetime(2026, 6, 1) + timedelta(hours=hour): 2.0 if hour % 24 < 12 else 24.0 for hour in range(48)}
    assert [day.degree_days for day in climate_days({"temperature": hourly})] == pytest.approx([10, 10])
    after_a_gap = hourly | {datetime(2026, 6, 9): 28.0}
    days = climate_days({"temperature": after_a_gap, "co2": {datetime(2026, 6, 5): 400.0}})
    assert [(day.degree_days, day.co2) for day in days[2:]] == [(None, 400), (pytest.approx(1), None)]
    daily = {datetime(2026, 6, day): 14.0 for day in (1, 2, 3)}
    assert sum(day.degree_days for day in climate_days({"temperature": daily}, base=3)) == 33
