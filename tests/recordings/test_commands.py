import csv
import io
import json
import re
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

from har_stream import Recognizer
from har_stream.cli import app
from har_stream.commands import _replaying
from har_stream.errors import InputError
from har_stream.formats.recording import open_recordings
from har_stream.records import Run
from tests.recordings import exports
from tests.recordings.reading import SAMPLES, TIME_S, read
from tests.support import DEMO_RECORDING, ROOT, data_set, run


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def answers(path, *flags):
    return [
        json.loads(line) for line in invoke("replay", path, "--output", "jsonl", *flags).stdout.splitlines()
    ]


def test_the_table_has_the_timeline_time_per_activity_and_what_was_understood():
    timeline, totals, quality = invoke("replay", DEMO_RECORDING).stdout.split("\n\n")
    bouts = [line.split() for line in timeline.splitlines()[2:]]
    assert [bout[0] for bout in bouts] == ["0:00.0"] + [bout[1] for bout in bouts[:-1]]
    assert {"walking", "standing", "sitting", "lying"} <= {bout[-1] for bout in bouts}
    assert sum(map(float, re.findall(r"([\d.]+)%", totals))) == pytest.approx(100, abs=0.5)
    assert re.search(r"Format +har-stream CSV", quality)


def test_as_live_gives_the_recognizers_own_answers_in_both_formats_for_programs():
    expected = Recognizer().push(read(DEMO_RECORDING)[1])
    result = invoke("replay", DEMO_RECORDING, "--as-live", "--output", "csv")
    assert "0 skipped" in result.stderr
    for rows in (answers(DEMO_RECORDING, "--as-live"), list(csv.DictReader(io.StringIO(result.stdout)))):
        assert [row["activity"] for row in rows] == [each.activity for each in expected]
        assert [float(row["end_s"]) for row in rows] == pytest.approx([each.end_s for each in expected])
        assert {row["device"] for row in rows} == {DEMO_RECORDING.stem}


def test_upright_comes_from_late_walking_unless_as_live_or_given(tmp_path):
    time_s, samples, recording = read(DEMO_RECORDING)
    standing, walking = (
        samples[(time_s >= span.start_s) & (time_s < span.end_s)]
        for activity in ("standing", "walking")
        for span in [next(span for span in recording.spans if span.activity == activity)]
    )
    samples = np.vstack([standing, walking])
    path = exports.ours(tmp_path, np.arange(len(samples)) / 50, samples)
    assert answers(path)[2]["activity"] in ("standing", "sitting")
    assert answers(path, "--as-live")[2]["activity"] == "still"
    sideways = "xyz"[np.abs(standing[:, :3].mean(axis=0)).argmin()]
    assert answers(path, "--upright", sideways)[2]["activity"] == "lying"


def test_no_window_spans_a_gap(tmp_path):
    rows = answers(exports.ours(tmp_path, np.where(TIME_S < 5, TIME_S, TIME_S + 0.5), SAMPLES))
    assert [row["start_s"] for row in rows] == pytest.approx([0, 1.28, 5.5, 6.78])


def test_pacing_keeps_the_samples_and_waits_for_their_length(monkeypatch):
    now_s = [100.0]
    monkeypatch.setattr(_replaying, "monotonic", lambda: now_s[0])
    monkeypatch.setattr(_replaying, "sleep", lambda wait_s: now_s.append(now_s.pop() + wait_s))
    pieces = list(_replaying.paced([Run(0, SAMPLES[:500], True), Run(900, SAMPLES[500:], True)], 4))
    np.testing.assert_array_equal(np.vstack([piece.samples for piece in pieces]), SAMPLES)
    assert [piece.start_s for piece in pieces if piece.after_gap] == [0, 900]
    assert now_s[0] == pytest.approx(105)


def test_speed_does_not_change_the_answers():
    paced, at_once = answers(DEMO_RECORDING, "--speed", 2000), answers(DEMO_RECORDING)
    assert [row["activity"] for row in paced] == [row["activity"] for row in at_once]


def test_one_refused_recording_does_not_stop_the_others(tmp_path):
    exports.ours(tmp_path, TIME_S, SAMPLES)
    exports.save(tmp_path / "\x1b[2Jslow.csv", exports.table(exports.HEADER, [TIME_S[::20], SAMPLES[::20]]))
    result = run("replay", tmp_path, "--output", "jsonl")
    assert result.returncode == 1
    assert len(result.stdout.splitlines()) == 6
    assert "1 of 2 recordings were refused.\n?[2Jslow: The accelerometer gives 5 samples" in result.stderr
    assert "Traceback" not in result.stderr


def test_names_stay_text_and_locations_stay_out(tmp_path):
    path = exports.physics_toolbox(tmp_path, TIME_S, SAMPLES).rename(tmp_path / "=1+1,<i>\x1b[31m.csv")
    outputs = [invoke("replay", path, "--report", tmp_path / "r.html").output, invoke("inspect", path).output]
    outputs += [invoke("replay", path, "--output", "csv").stdout, (tmp_path / "r.html").read_text("utf-8")]
    assert not any(re.search(r"45\.67|12\.34|Latitude", output) for output in outputs)
    assert "\x1b" not in "".join(outputs[:3])
    assert outputs[2].splitlines()[1].startswith('"\'=1+1,<i>?[31m",')
    assert "=1+1,&lt;i&gt;" in outputs[3]


def test_the_example_settings_read_raw_counts(tmp_path):
    counts = np.hstack([SAMPLES[:, :3] * 16384, np.degrees(SAMPLES[:, 3:]) * 131])
    path = exports.save(tmp_path / "log.csv", exports.table("", [counts], "%d"))
    result = invoke("replay", path, "--config", ROOT / "configs" / "replay.toml")
    assert len(result.stdout.splitlines()) == 1 + 6
    assert "16384 counts per g (as given)" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--speed", "-1"], "--speed is -1"),
        (["--rate", "nan"], "--rate is nan"),
        (["--acc-unit", "feet"], "'feet' is not g, m/s2"),
        (["--columns", "a,b"], "--columns has 2 entries"),
        (["--devices", "2"], "need --to"),
        (["--report", "no/such/folder/r.html"], "there is no folder"),
        (["--report", "walk.csv"], "would replace"),
    ],
)
def test_wrong_flags_are_refused(flags, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        invoke("replay", exports.ours(tmp_path, TIME_S, SAMPLES), *flags)


def test_inspect_describes_a_recording_or_a_model(tmp_path):
    path = exports.sensor_logger(tmp_path, TIME_S, SAMPLES, platform="ios", streams="Gravity")
    shown = invoke("inspect", path, "--label", "rowing").stdout
    for expected in ("Sensor Logger", "iOS sign, undone", "accelerometer 100.0 Hz", "rowing 0:10.0"):
        assert expected in shown
    assert "commercial" in invoke("inspect", "waist").stdout


def test_the_real_exports_are_read_or_refused_for_a_true_reason(tmp_path):
    shutil.unpack_archive(data_set("app_exports.zip"), tmp_path)
    refusals = {}
    for folder in (path.parent for path in tmp_path.rglob("SOURCE.txt")):
        try:
            assert open_recordings(folder)[0].quality.rows_skipped == 0
        except InputError as error:
            refusals[folder.name] = re.search("rate is not known|4.99 samples|no gravity", str(error))[0]
    assert refusals == {
        "lsm6ds3-four-activities": "rate is not known",
        "custom-walking-5hz-zip": "4.99 samples",
        "linear-only-pocket-walk": "no gravity",
        "android-pocket-no-gravity-zip": "no gravity",
    }
