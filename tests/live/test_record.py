import csv
import itertools
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

from har_stream.errors import InputError
from har_stream.live.recorder import Recorder, Step, guided_steps
from har_stream.records import Run
from tests.daemon.rig import Client, Mosquitto
from tests.live.parts import Board, Running, gait, printed, rowing
from tests.support import run, wait_until

PHONE = SimpleNamespace(name="phone")


def rows_of(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))[1:]


def bouts(path):
    return [(label, len(list(rows))) for label, rows in itertools.groupby(row[7] for row in rows_of(path))]


def walk(start_s, seconds, after_gap=True):
    return Run(start_s, gait(seconds)[:, 1:].astype(np.float32), after_gap)


def test_a_guided_recording_teaches_a_model_that_live_then_uses(tmp_path):
    rows = gait(60)
    rows[:, 1:] = np.where(rows[:, :1] < 15, rows[:, 1:], rowing(60))
    lines, lesson, model = printed(rows).decode(), tmp_path / "lesson.csv", tmp_path / "mine.npz"

    recorded = run("record", "-", "-o", lesson, "--guide", "walking:10, rowing:20", input=lines)
    assert "rowing 20 s" in recorded.stderr
    assert bouts(lesson) == [("", 250), ("walking", 500), ("", 250), ("rowing", 1000)]
    np.testing.assert_allclose(np.array([row[:7] for row in rows_of(lesson)], float), rows[:2000], atol=1e-4)

    assert run("train", lesson, "--base", "waist", "-o", model).returncode == 0
    live = run("live", "-", "--model", model, "--output", "csv", input=lines)
    assert ",rowing," in live.stdout.splitlines()[-1]


def test_keys_set_labels_and_a_kill_loses_nothing_that_had_arrived(board, tmp_path):
    path, rows, keyboard = tmp_path / "keys.csv", gait(600), Board(tmp_path / "keyboard")
    blocks = (printed(rows[at : at + 50]) for at in range(0, len(rows), 50))
    sent = []

    def send_and_see(label):
        board.send(next(blocks))
        sent.append(50)
        wait_until(lambda: path.read_bytes().count(b"\n") > sum(sent))
        return rows_of(path)[-1][7] == label

    arguments = ("record", board.port, "-o", path, "--keys", "walking,rowing", "--label", "walking")
    with keyboard.port.open() as terminal, Running(tmp_path, *arguments, stdin=terminal) as record:
        record.logged("Reading")
        assert send_and_see("walking")
        for key, label in ((b"x2", "rowing"), (b"0", "")):
            keyboard.send(key)
            wait_until(lambda: send_and_see(label))  # noqa: B023
    keyboard.unplug()
    assert [label for label, _ in bouts(path)] == ["walking", "rowing", ""]
    assert len(rows_of(path)) == sum(sent)


def test_a_device_is_recorded_from_a_broker(tmp_path):
    path = tmp_path / "belt.csv"
    seconds = iter(np.split(gait(6000), 6000))
    with (
        Mosquitto(tmp_path) as broker,
        Client(broker.port) as client,
        Running(tmp_path, "record", f"{broker.url}/belt", "-o", path, "--seconds", 3) as record,
    ):

        def send_until_done():
            client.send("har/belt/imu", {"samples": next(seconds).tolist()})
            return record.process.poll() is not None

        wait_until(send_until_done)
    assert bouts(path) == [("", 150)]


def test_a_file_is_never_overwritten(tmp_path):
    path = tmp_path / "precious.csv"
    path.write_text("precious")
    result = run("record", "-", "-o", path, stdin=subprocess.DEVNULL)
    assert result.returncode == 1
    assert "never overwritten" in result.stderr
    assert path.read_text() == "precious"


def test_no_file_is_left_when_no_samples_came(tmp_path):
    with Recorder(tmp_path / "empty.csv", [Step("")], print):
        pass
    assert list(tmp_path.iterdir()) == []


def test_gaps_and_clock_resets_are_steps_forward_and_other_devices_stay_out(tmp_path):
    path = tmp_path / "gaps.csv"
    with Recorder(path, [Step('a "b", c')], print) as recorder:
        recorder.take(PHONE, [walk(100, 1), walk(101, 1, after_gap=False), walk(110, 1), walk(0, 1)], [])
        recorder.take(SimpleNamespace(name="phone-2"), [walk(5, 1)], [])
    assert [float(row[0]) for row in rows_of(path)[::50]] == [100, 101, 110, 112]
    assert bouts(path) == [('a "b", c', 200)]


def test_the_prompt_counts_down_by_samples(tmp_path):
    done = []
    with Recorder(tmp_path / "guided.csv", guided_steps("walking"), lambda: done.append(True)) as recorder:
        prompts = [recorder.prompt()]
        for seconds in (7, 28):
            assert not done
            recorder.take(PHONE, [walk(0, seconds)], [])
            prompts.append(recorder.prompt())
    assert prompts == ["Get ready for walking, 5 s left", "Now: walking, 28 s left", "Done"]
    assert done


@pytest.mark.parametrize("guide", ["walking:soon", "walking:0", "walking:nan", ":30", ",", "=1+1"])
def test_a_wrong_guide_is_refused(guide, tmp_path):
    with pytest.raises(InputError):
        Recorder(tmp_path / "never.csv", guided_steps(guide), print)
