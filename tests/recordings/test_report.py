import re

import numpy as np
import pytest
from typer.testing import CliRunner

from har_stream.cli import app
from har_stream.evaluation.scores import Outcome, summarise
from har_stream.records import Prediction, Run
from har_stream.report.bouts import Bout, Bouts, clock_text
from har_stream.report.pages import write_evaluation_report
from har_stream.report.trace import BINS, Trace
from tests.browser.conftest import browser  # noqa: F401
from tests.support import DEMO_RECORDING


def test_bouts_meet_between_windows_and_end_at_gaps():
    windows = [(0, "a", 1.0), (1.28, "a", 0.5), (2.56, "b", 0.8), (20, "b", 0.6)]
    bouts = Bouts()
    found = [
        bout for at_s, *answer in windows for bout in bouts.add([Prediction("", at_s, at_s + 2.56, *answer)])
    ]
    expected = [Bout(0, 3.2, "a", 0.75), Bout(3.2, 5.12, "b", 0.8), Bout(20, 22.56, "b", 0.6)]
    assert [tuple(bout) for bout in found + bouts.finish()] == [
        pytest.approx(tuple(bout)) for bout in expected
    ]
    assert [(total.activity, round(total.duration_s, 2), total.bouts) for total in bouts.totals()] == [
        ("b", 4.48, 2),
        ("a", 3.2, 1),
    ]


@pytest.mark.parametrize(("seconds", "text"), [(59.96, "1:00.0"), (-0.3, "-0:00.3"), (90061, "25:01:01.0")])
def test_clock_text(seconds, text):
    assert clock_text(seconds) == text


def test_a_trace_keeps_every_peak_and_gap_in_a_fixed_size():
    samples = np.zeros((100_000, 6), np.float32)
    samples[12_345, 2] = 7
    trace = Trace()
    for start_s in (100, 4100):
        trace.add(Run(start_s, samples, True))
    assert trace.high.shape == (BINS, 6)
    peaks_s = trace.bin_s * np.flatnonzero(trace.high[:, 2] == 7)
    assert peaks_s == pytest.approx([246.9, 4246.9], abs=trace.bin_s)
    assert np.isnan(trace.high[round(3000 / trace.bin_s)]).all()


def test_the_evaluation_report_has_the_confusion_matrix_and_each_person(tmp_path):
    outcomes = [("<ann>", "walking", "walking")] * 7 + [
        ("bob", "walking", "unknown"),
        ("bob", "lying", "lying"),
    ]
    write_evaluation_report(
        tmp_path / "r.html", summarise("stream", [Outcome(*each, 1) for each in outcomes])
    )
    page = (tmp_path / "r.html").read_text("utf-8")
    cells = re.findall(r'class="(right|wrong)"\s+style="[^"]*">(\d+)', page)
    assert cells == [("right", "7"), ("wrong", "1"), ("right", "1")]
    assert re.search(r"&lt;ann&gt;.*<td>100\.0%.*bob.*<td>50\.0%", page, re.DOTALL)


@pytest.fixture
def replay_report(tmp_path):
    path = tmp_path / "report.html"
    CliRunner().invoke(app, ["replay", str(DEMO_RECORDING), "--report", str(path)], catch_exceptions=False)
    return path


def test_the_replay_report_is_whole_and_self_contained(replay_report):
    page = replay_report.read_text("utf-8")
    assert re.findall("<h2>(.*)</h2>", page) == ["Timeline", "Time per activity", "Data quality", "Bouts"]
    assert not re.search(r"<script|<link|src=|href=|url\(|\bnan\b", page)


@pytest.mark.parametrize("width", [390, 1280])
def test_the_replay_report_draws_in_a_browser(browser, replay_report, width):  # noqa: F811
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    page.goto(replay_report.as_uri())
    chart, drawn = (page.locator(part).first.bounding_box() for part in (".signal", ".signal path.x"))
    assert drawn["width"] == pytest.approx(chart["width"], rel=0.02)
    assert page.locator('.lane[aria-label="walking"] path').bounding_box()["width"] > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
