import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from greenfly.report.plots import counts_plot, curves_plot, series_plot

CURVE = np.linspace(1, 0, 11)


def texts(svg, tag="text"):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(f".//{{*}}{tag}")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [r"$\nosuch{$ and $x^2$", "_hidden", '<b style="a: b">&', "蚜虫"])
def test_a_name_stays_text(name):
    assert texts(series_plot("Seconds", name, CURVE, {name: CURVE})).count(name) == 2


def test_a_dot_names_its_photo():
    svg = counts_plot({"old": [("a\n.jpg", 0, 0), ("b.jpg", 90, 7)], "new": [("<c>.jpg", 3, 4)]})
    assert texts(svg, "title") == [
        r"a\n.jpg: 0 true, 0 counted",
        "b.jpg: 90 true, 7 counted",
        "<c>.jpg: 3 true, 4 counted",
    ]


def test_there_is_no_inline_css_for_the_apps_policy_to_block():
    svg = curves_plot("Recall", "Precision", {"aphid": CURVE}, {"here": (0.5, 0.5)})
    assert "<style" not in svg
    assert " style=" not in svg
    assert 'stroke="#1b7a4b"' in svg


def test_threads_and_a_users_settings_change_no_plot_and_are_left_alone():
    def draw(_=None):
        return curves_plot("Recall", "Precision", {"aphid": CURVE})

    expected = draw()
    with matplotlib.rc_context({"text.usetex": True}), ThreadPoolExecutor(3) as pool:
        assert set(pool.map(draw, range(3))) == {expected}
        assert matplotlib.rcParams["text.usetex"]


def test_a_trend_without_a_report_loads_no_drawing_library_and_none_loads_pyplot(tmp_path):
    (tmp_path / "sheet.csv").write_text("date,place,count\n2026-06-01,A,1\n2026-06-03,A,4")

    def loaded(*options):
        command = [sys.executable, "-X", "importtime", "-m", "greenfly", "trend", "sheet.csv", *options]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}

    watched = {"jinja2", "matplotlib", "matplotlib.pyplot"}
    assert not loaded() & watched
    assert loaded("--out", "out") & watched == {"jinja2", "matplotlib"}
