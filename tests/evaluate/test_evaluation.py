"""The figures of an evaluation, its trial of a model, and its report."""

import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from greenfly.core.boxes import Boxes
from greenfly.core.sample import Dataset, Sample
from greenfly.errors import GreenflyError
from greenfly.evaluate.evaluation import CountErrors, evaluate
from greenfly.evaluate.evaluation_report import report_html
from greenfly.evaluate.trial import Coverage, run_trial

THRESHOLDS = {"aphid": 0.5, "insect": 0.5}


def row(places, labels="aphid", scores=1.0):
    return Boxes.of([(x, 0, x + 10, 10) for x in places], labels, scores)


def sample(boxes, photo="leaf.jpg", **metadata):
    return Sample(Path(photo), 600, 400, boxes, metadata)


def counter_of(count, learned_from=()):
    model = SimpleNamespace(learned_from=frozenset(learned_from))
    return SimpleNamespace(
        count=count, count_all=iter, labels=tuple(THRESHOLDS), model=model, model_id="abc", thresholds=THRESHOLDS
    )


def always(detections, ranges=None):
    return lambda *_: SimpleNamespace(quality="ok", detections=detections, range=ranges)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_each_operating_point():
    found = row([0, 100, 20, 40, 120], scores=[0.9, 0.8, 0.4, 0.3, 0.1])
    scores = evaluate([sample(row([0, 20, 40, 60]))], ["aphid"], [found], THRESHOLDS).scores
    points = scores.at_count_threshold, scores.at_best_f1, scores.at_curve_end
    assert [(at.precision, at.recall) for at in points] == [(0.5, 0.25), (0.75, 0.75), (0.6, 0.75)]
    assert scores.ap50.interval is scores.counts.mae.interval is None  # one photo tells nothing of the next


def test_count_errors_and_their_intervals():
    errors = CountErrors.of(np.array([0, 12, 17, 27]), np.array([0, 10, 20, 30]))
    estimates = errors.mae, errors.count_error, errors.bias, errors.r2, errors.exact
    assert [each.value for each in estimates] == pytest.approx([2, 8 / 60, -4 / 60, 1 - 22 / 500, 0.25])
    assert all(each.interval[0] < each.value < each.interval[1] for each in estimates)


def test_the_interval_is_as_wide_as_theory_says():
    errors = np.random.default_rng(0).integers(0, 20, 400)
    low, high = CountErrors.of(errors + 5, np.full(400, 5)).mae.interval
    assert high - low == pytest.approx(2 * 1.96 * errors.std() / 20, rel=0.15)


def test_only_the_labels_of_the_data_are_scored_unless_pooled():
    arguments = [sample(row([0, 20]))], ["aphid"], [row([0, 20], ["aphid", "insect"])], THRESHOLDS
    expected = {"photos": 1, "ap50": 0.505, "count_error": 0.5, "bias": -0.5, "mae": 1, "exact": 0}
    assert evaluate(*arguments).headline() == expected
    assert evaluate(*arguments, any_label=True).headline()["ap50"] == 1


def test_labels_that_the_model_lacks_are_refused():
    with pytest.raises(GreenflyError, match=r"thrips.*aphid, insect.*--any-label"):
        evaluate([sample(row([0], "thrips"))], ["thrips"], [row([0])], THRESHOLDS)


def test_figures_by_label_and_by_column():
    samples = [sample(row([0]), light="sun"), sample(row([0], "insect"), light="shade"), sample(row([]))]
    evaluation = evaluate(samples, ["aphid", "insect"], [row([0]), row([]), row([])], THRESHOLDS, by=["light"])
    assert {name: each.ap50.value for name, each in evaluation.by_label.items()} == {"aphid": 1, "insect": 0}
    by_light = evaluation.by_column["light"]
    assert {name: each.ap50.value for name, each in by_light.items()} == {"sun": 1, "shade": 0, "": None}


def test_clean_photos_give_false_alarms_and_no_nan():
    evaluation = evaluate([sample(row([]))] * 2, [], [row([0, 20, 40]), row([])], THRESHOLDS)
    record = json.loads(json.dumps(evaluation.to_record(), allow_nan=False))
    assert (record["false_alarms_per_photo"], record["ap50"]["value"]) == (1.5, None)
    assert evaluation.headline() == {"photos": 2, "mae": 1.5, "exact": 0.5}


def test_a_trial_checks_ranges_and_takes_no_bad_photo_for_a_zero():
    def count(photo, _):
        if photo.name == "broken":
            raise GreenflyError("broken: it is empty.")
        quality = "too dark" if photo.name == "night" else "ok"
        return SimpleNamespace(quality=quality, detections=row([0]), range={"aphid": (0, 2), "insect": (0, 0)})

    counter = counter_of(count)
    truth = {"held": [0, 20], "missed": [0, 20, 40], "night": [0], "broken": [0]}
    samples = tuple(sample(row(places), name) for name, places in truth.items())
    trial = run_trial(counter, Dataset(Path(), ("aphid", "mummy"), samples))
    assert trial.range_coverage == {"aphid": Coverage(held=1, photos=2)}
    assert (trial.bad_quality, trial.unscored_labels) == ({"night": "too dark"}, ("mummy",))
    assert trial.evaluation.scores.objects == 5
    assert all(word in " ".join(trial.remarks()) for word in ("1 of 2", "mummy", "night", "broken"))


def test_finds_and_ranges_are_judged_only_where_their_label_was_sought():
    labels = ("aphid", "insect", "thrips")
    samples = tuple(
        replace(sample(row([place], label)), unsought=frozenset(labels) - {label})
        for place, label in zip((0, 20, 40), labels, strict=True)
    )
    found = row([0, 20], ["aphid", "insect"])
    trial = run_trial(counter_of(always(found, {"aphid": (1, 1), "insect": (1, 1)})), Dataset(Path(), labels, samples))
    assert trial.range_coverage == {"aphid": Coverage(1, 1), "insect": Coverage(1, 1)}
    assert trial.unsought_left_out == 1
    for evaluation in (trial.evaluation, evaluate(samples, labels, [found] * 3, THRESHOLDS)):
        assert evaluation.headline() == {"photos": 2, "ap50": 1, "count_error": 0, "bias": 0, "mae": 0, "exact": 1}
        assert [each.photos for each in evaluation.by_label.values()] == [1, 1]


def test_a_label_may_lack_a_range():
    counter = counter_of(always(row([0]), {"aphid": (0, 2), "insect": None}))
    trial = run_trial(counter, Dataset(Path(), ("aphid", "insect"), (sample(row([0])),)))
    assert trial.to_record()["range_coverage"] == {"aphid": {"held": 1, "photos": 1}, "insect": None}
    assert "This model gives no range for insect." in trial.remarks()


def test_photos_that_the_model_learned_from_are_scored_only_on_request(tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).write_text(name)
    old, new = sample(row([0]), tmp_path / "old"), sample(row([0, 20]), tmp_path / "new")
    counter, dataset = counter_of(always(row([0])), [old.digest]), Dataset(Path(), ("aphid",), (old, new))
    for include, expected, remark in ((False, [2, 1, 0], "learned from them: 1 "), (True, [3, 0, 1], "flatter")):
        trial = run_trial(counter, dataset, include_learned=include)
        assert [trial.to_record()[key] for key in ("objects", "learned_left_out", "learned_scored")] == expected
        assert remark in " ".join(trial.remarks())
    with pytest.raises(GreenflyError, match="--include-learned"):
        run_trial(counter, replace(dataset, samples=(old,)))


def test_a_photo_that_has_gone_is_listed_and_the_others_are_scored(tmp_path):
    def count(photo, floor):
        if not photo.exists():
            raise GreenflyError(f"{photo}: there is no such file.")
        return always(row([0]))()

    (tmp_path / "here").write_text("here")
    samples = tuple(sample(row([0]), tmp_path / name) for name in ("gone", "here"))
    trial = run_trial(counter_of(count, ["another"]), Dataset(Path(), ("aphid",), samples))
    assert (len(trial.unreadable), trial.evaluation.scores.photos) == (1, 1)


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path):
    name = '<em>"A&B"'
    Image.new("RGB", (600, 400), "green").save(photo := tmp_path / f"{name}.jpg")
    samples = [sample(row([0, 20], name), photo, light=name)]
    evaluation = evaluate(samples, [name], [row([0, 60], name)], {name: 0.5}, by=["light"])
    page = Page(report_html(evaluation, title=name, paragraphs=[name], comparison={f"new {name}": evaluation}))
    assert not {"em", "script", "link"} & set(page.tags)
    assert [link[:11] for link in page.links] == ["data:image/"] * 2  # the photo, and a close-up
    assert f"new {name}" in page.text
    assert "hits 1 · misses 1 · false alarms 1" in page.text


def test_a_report_of_clean_photos():
    page = Page(report_html(evaluate([sample(row([]))], [], [row([])], THRESHOLDS)))
    assert "No photo has a miss or a false alarm" in page.text
    assert "Average precision" not in page.text
