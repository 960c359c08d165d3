"""Published and hand-worked values, and what the intervals and stop lines promise, in simulation."""

import math
from datetime import date, datetime, timedelta

import numpy as np
import pytest
from scipy import stats

from greenfly.core.student import t_value
from greenfly.monitor.climate import climate_days
from greenfly.monitor.efficacy import Efficacy, abbott, henderson_tilton
from greenfly.monitor.means import Growth, Mean, Point, aphid_days, fit_growth
from greenfly.monitor.sampling import POTATO, Crop, fit_taylor

JUNE = date(2026, 6, 1)


def points(counts_by_day):
    return [Point(JUNE + timedelta(day), Mean.of(np.atleast_1d(own).tolist())) for day, own in counts_by_day.items()]


def clumping(mean, variance):
    return mean**2 / (variance - mean)


def clumped(rng, mean, size, k=None):
    k = k or clumping(mean, POTATO.variance(mean))
    return rng.negative_binomial(k, k / (k + mean), size)


def test_taylors_law_on_potato():
    assert [POTATO.sample_size(mean, 0.25) for mean in (1, 5, 10)] == [98, 48, 35]
    assert [round(clumping(mean, POTATO.variance(mean)), 3) for mean in (1, 5, 10)] == [0.196, 0.362, 0.484]
    assert [POTATO.stop_total(units, 0.25) for units in (20, 50, 100)] == pytest.approx([680, 222, 95], abs=0.6)


def test_taylors_law_is_found_again_in_counts():
    rng = np.random.default_rng(0)
    law = fit_taylor([Mean.of(clumped(rng, mean, 4000).tolist()) for mean in (1, 2, 4, 8, 16, 32, 64)])
    assert law == pytest.approx(POTATO, rel=0.1)
    assert fit_taylor([Mean.of([1, 2, 3, 4, 9])] * 9) is None


@pytest.mark.parametrize("units", [10, 30, 100])
def test_the_stop_lines_lie_where_the_exact_distributions_put_them(units):
    for mean in (3, 10, 50):
        k, crop = clumping(mean, POTATO.variance(mean)), Crop(mean, POTATO.variance(mean))
        exact = stats.nbinom.ppf(stats.norm.cdf([-2.2, 2.2]), units * k, k / (k + mean))
        assert [crop.limit(units, -2.2), crop.limit(units, 2.2)] == pytest.approx(exact, rel=0.02, abs=1.5)
    exact = stats.binom.ppf(stats.norm.cdf([-2.2, 2.2]), units, 0.3)
    assert [Crop(0.3, 0.21).limit(units, each) for each in (-2.2, 2.2)] == pytest.approx(exact, abs=0.6)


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


def test_degree_days_by_hand():
    hourly = {datetime(2026, 6, 1) + timedelta(hours=hour): 2.0 if hour % 24 < 12 else 24.0 for hour in range(48)}
    assert [day.degree_days for day in climate_days({"temperature": hourly})] == pytest.approx([10, 10])
    after_a_gap = hourly | {datetime(2026, 6, 9): 28.0}
    days = climate_days({"temperature": after_a_gap, "co2": {datetime(2026, 6, 5): 400.0}})
    assert [(day.degree_days, day.co2) for day in days[2:]] == [(None, 400), (pytest.approx(1), None)]
    daily = {datetime(2026, 6, day): 14.0 for day in (1, 2, 3)}
    assert sum(day.degree_days for day in climate_days({"temperature": daily}, base=3)) == 33


def test_two_leaves_give_an_interval_that_a_leaf_could_hold():
    low, high = Mean.of([0, 1]).interval
    assert low < 0.5 < high < 100
