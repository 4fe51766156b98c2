import json
import shutil

import numpy as np
import pytest

from har_stream import InputError, Recognizer
from har_stream.evaluation.scores import Outcome, follow_changes, summarise
from har_stream.models.storage import load_model
from har_stream.records import Prediction, Span
from har_stream.signal.augment import Mount
from tests.core.parts import activities, demo_samples, doing, invoke, shaking, write_recording
from tests.support import DEMO_RECORDING, ROOT, data_set, run


def evaluated(*arguments):
    return [json.loads(line) for line in invoke("evaluate", *arguments, "--output", "json").splitlines()]


def test_the_demo_shows_four_activities_and_says_that_it_is_synthetic():
    result = run("demo", "--output", "jsonl")
    assert {json.loads(line)["activity"] for line in result.stdout.splitlines()} >= {
        "walking",
        "standing",
        "sitting",
        "lying",
    }
    assert "synthetic" in result.stderr


def test_a_new_model_from_one_file_per_activity_works_any_way_round(tmp_path):
    names = ("sitting", "walking", "lying")
    files = [write_recording(tmp_path / f"{name}.csv", (name, doing(name))) for name in names]
    assert "own recordings" in invoke("train", *files, "-o", tmp_path / "a.npz")
    answers = activities(
        Recognizer(tmp_path / "a.npz").push(Mount.at_random(np.random.default_rng(1)).read(demo_samples()))
    )
    assert [answers[window] for window in (8, 30, 42)] == ["walking", "sitting", "lying"]
    invoke("train", *files, "-o", tmp_path / "b.npz")
    assert (
        load_model(tmp_path / "a.npz").base.metric.weights
        == load_model(tmp_path / "b.npz").base.metric.weights
    ).all()


def test_activities_at_rest_can_be_learnt_where_nobody_walks(tmp_path):
    path = write_recording(tmp_path / "desk.csv", ("idle", doing("sitting")), ("shaking", shaking(12)))
    invoke("train", path, "-o", tmp_path / "desk.npz")
    assert set(activities(Recognizer(tmp_path / "desk.npz").push(doing("sitting")))) == {"idle"}


def test_device_axes_need_no_upright_and_can_be_taught(tmp_path):
    path = write_recording(tmp_path / "fixed.csv", *((name, doing(name)) for name in ("sitting", "lying")))
    with pytest.raises(InputError, match="upright is not known"):
        invoke("train", path, "-o", tmp_path / "fixed.npz")
    invoke("train", path, "--frame", "device", "-o", tmp_path / "fixed.npz")
    recognizer = Recognizer(tmp_path / "fixed.npz")
    assert recognizer.push(doing("lying"))[-1].activity == "lying"
    recognizer.teach("shaking", shaking(10))
    assert recognizer.push(shaking(10, seed=1))[-1].activity == "shaking"


def test_teaching_and_undoing(tmp_path):
    lesson, mine = write_recording(tmp_path / "lesson.csv", ("", shaking(10))), tmp_path / "mine.npz"
    with pytest.raises(InputError, match="no labels"):
        invoke("train", lesson, "--base", "waist", "-o", mine)
    invoke("train", lesson, "--label", "Shaking", "--base", "waist", "-o", mine)
    invoke("train", DEMO_RECORDING, "--base", mine, "-o", mine)
    assert Recognizer(mine).push(shaking(10, seed=1))[-1].activity == "shaking"
    invoke("train", "--base", mine, "--undo", len(load_model(mine).lessons) - 1, "-o", mine)
    assert [lesson.activity for lesson in load_model(mine).lessons] == ["shaking"]


def test_train_never_writes_over_a_recording(tmp_path):
    path = shutil.copy(DEMO_RECORDING, tmp_path)
    result = run("train", path, "-o", path)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert (tmp_path / DEMO_RECORDING.name).read_bytes() == DEMO_RECORDING.read_bytes()


def test_a_held_out_persons_labels_are_never_learnt(tmp_path):
    for person, name in (("a", "shaking"), ("b", "shaking"), ("c", "secret")):
        write_recording(tmp_path / f"{person}.csv", ("walking", doing("walking")), (name, shaking(20)))
    for evaluation in evaluated(tmp_path, "--report", tmp_path / "report.html"):
        scores = {each["person"]: each["accuracy"] for each in evaluation["per_person"]}
        assert len(scores) == 3
        assert scores["c"] < 0.55
    assert "secret" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="The people are a, b, c"):
        evaluated(tmp_path, "--test-people", "d")
    with pytest.raises(InputError, match="Nobody is left"):
        evaluated(tmp_path, "--person-per-argument")


def test_a_cold_start_counts_still_as_wrong(tmp_path):
    path = write_recording(tmp_path / "late.csv", ("lying", doing("lying")), ("walking", doing("walking")))
    [ahead], [cold] = (evaluated(path, "--model", "waist", *flags) for flags in ([], ["--as-live"]))
    assert ahead["still_share"] == 0 < 0.25 < cold["still_share"]
    assert cold["accuracy"] == pytest.approx(1 - cold["still_share"])
    assert cold["accuracy"] < ahead["accuracy"]
    assert "Precision" in invoke("evaluate", path, "--model", "waist")


def test_scores_by_hand():
    outcomes = [
        Outcome("p", *each) for each in [("a", "a", 1), ("a", "a", 1), ("a", "b", 0.5), ("b", "still", 0.5)]
    ]
    answers = ["a", "a", "a", "a", "a", "a", "b", "b", "c", "b"]
    predictions = [Prediction("", i, i + 2, answer, 1) for i, answer in enumerate(answers)]
    changes = follow_changes(predictions, [Span(0, 5, "a"), Span(5, 11, "b")])
    assert changes[:2] == ([3], 2)
    evaluation = summarise("stream", outcomes, [changes])
    assert (evaluation.accuracy, evaluation.macro_f1, evaluation.calibration_error) == (0.5, 0.4, 0.25)
    assert (evaluation.answers, evaluation.confusion) == (["a", "b", "still"], [[2, 1, 0], [0, 0, 1]])


def test_hapt_test_people():
    flags = [f"--protocol={name}" for name in ("stream", "remounted", "windows")]
    stream, remounted, windows = evaluated(data_set("hapt.zip"), *flags)
    assert windows["windows"] == 3162
    # One seed, so a little under the floors that the mean of five keeps.
    assert min(windows["accuracy"], stream["accuracy"]) > 0.955
    assert remounted["accuracy"] > 0.95
    assert stream["median_delay_s"] <= 2.6
    assert stream["false_changes_per_minute"] <= 0.5
    assert stream["calibration_error"] <= 0.03
    assert stream["unknown_share"] <= 0.005


def test_waist_on_another_sensor():
    [usc] = evaluated(data_set("usc_had.zip"), "--model", "waist")
    unseen = np.sum(
        [usc["confusion"][usc["activities"].index(name)] for name in ("running", "jumping")], axis=0
    )
    assert usc["basic_accuracy"] >= 0.88
    assert unseen[usc["answers"].index("unknown")] / unseen.sum() >= 0.8


def test_settings_come_from_a_file_and_a_flag_wins(tmp_path):
    (path := tmp_path / "settings.toml").write_text(
        '\ufeff[demo]\noutput = "csv"\n[replay]\nas-live = true\n', "utf-8"
    )
    assert invoke("demo", "--config", path).startswith("device,")
    assert invoke("demo", "--config", path, "--output", "jsonl").startswith("{")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[demo]\nsped = 1", "`sped`"),
        ("[replay]\nmodle = 1", "`modle`"),
        ("[dmo]", "`dmo`"),
        ("speed = 1", "`speed`"),
        ("[demo", "settings.toml"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, words):
    (path := tmp_path / "settings.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        invoke("demo", "--config", path)


@pytest.mark.parametrize("path", sorted((ROOT / "configs").glob("*.toml")), ids=lambda path: path.name)
def test_the_sample_settings_hold_known_keys(path):
    assert "walking" in invoke("demo", "--config", path)
