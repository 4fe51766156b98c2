import json
import threading
from collections import defaultdict

import msgspec
import numpy as np
import pytest

from har_stream.daemon import fleet as fleet_module
from har_stream.daemon.fleet import Fleet
from har_stream.daemon.outbox import Outbox
from har_stream.daemon.records import Incoming, Settings
from har_stream.daemon.state import StateFolder
from har_stream.daemon.tally import Tally
from har_stream.errors import InputError
from har_stream.models.storage import SHIPPED, load_model
from tests.daemon.phones import sensor_logger, sensor_spot
from tests.daemon.rig import answers, expected, payloads, rowing, seconds
from tests.support import wait_until

TEACH = {"command": "teach", "activity": "rowing", "seconds": 10}


class Bench:
    """A fleet whose store is a dict, and whose clock is moved by hand."""

    def __init__(self, stored=None, keep=None, **settings):
        self.stored = {} if stored is None else stored
        self.tally = Tally()
        settings = Settings({name: load_model(name) for name in SHIPPED}, **settings)
        self.fleet = Fleet(
            settings, Outbox(settings, self.tally), self.stored.get, keep or self.stored.update
        )
        self.heard = defaultdict(list)

    def step(self, batch=(), elapsed_s=0.0):
        for message in self.fleet.step(list(batch), elapsed_s):
            self.heard[message.topic.removeprefix("har/")].append(json.loads(message.payload))

    def settle(self):
        wait_until(lambda: self.step() or not self.fleet.busy)

    def send(self, device, messages):
        self.step(Incoming(device, message) for message in messages)
        self.settle()

    def command(self, device, command, **flags):
        self.step([Incoming(device, json.dumps(command).encode(), is_command=True, **flags)])
        self.settle()
        return self.heard[f"{device}/reply"][-1]

    def teach_rowing(self, device):
        self.send(device, payloads(seconds(0, 10)))
        assert self.command(device, TEACH)["result"] == "started"
        self.send(device, payloads(rowing(10, 30)))

    def latest(self, device):
        return self.heard[f"{device}/activity"][-1]["activity"]


def test_interleaved_devices_and_junk_get_the_answers_of_one_alone():
    bench, runs = Bench(), {"a": seconds(0, 40), "b": seconds(20, 60), "..": seconds(5, 45)}
    for messages in zip(*map(payloads, runs.values()), strict=True):
        junk = [Incoming("a", b"{"), Incoming("junk", b"\xff"), Incoming("b", b"[]", is_command=True)]
        bench.step([*map(Incoming, runs, messages), *junk])
    for device, run in runs.items():
        assert answers(bench.heard[f"{device}/activity"]) == expected(run)
    assert bench.fleet.members.keys() == runs.keys()
    bench.step(elapsed_s=10)
    assert bench.tally.dropped["refused_messages"] == 120


def test_events_mark_changes_and_gaps_mark_missing_windows():
    bench = Bench()
    bench.send("a", payloads(seconds(0, 10), seconds(14, 60)))
    predictions = bench.heard["a/activity"]
    assert bench.heard["a/event"] == [each["event"] for each in predictions if "event" in each]
    assert [(gap["start_s"], gap["end_s"]) for gap in bench.heard["a/gap"]] == [(None, 0), (7.68, 14)]


def test_phones_on_a_shared_topic_are_told_apart_and_location_goes_nowhere():
    bench, samples = Bench(), seconds(0, 8).samples
    for at in range(0, 400, 50):
        for device in ("one", "two", "../#"):
            bench.send(
                None, [sensor_logger(samples[at : at + 50], at, ["totalacceleration", "gyroscope"], device)]
            )
    assert {topic.split("/")[0] for topic in bench.heard} == {"one", "two"}
    assert len(bench.heard["one/activity"]) == len(bench.heard["two/activity"]) == 5
    assert "12.3456" not in str(bench.heard)


@pytest.mark.parametrize(
    ("flags", "advice"),
    [({"step_s": 0.2}, "gives 5 samples a second"), ({"sensors": ["accelerometer"]}, "gyroscope")],
)
def test_a_slow_or_incomplete_device_is_told(flags, advice):
    bench = Bench()
    bench.send("a", sensor_spot(seconds(0, 4).samples, **flags))
    assert advice in bench.heard["a/status"][-1]["problem"]
    assert not bench.heard["a/activity"]


def test_a_silent_device_is_reported_stored_and_freed_and_keeps_its_upright():
    bench = Bench()
    bench.send("a", payloads(seconds(0, 15)))
    bench.step(elapsed_s=29)
    assert bench.heard["a/status"][-1]["state"] == "online"
    bench.step(elapsed_s=1)
    assert bench.heard["a/status"][-1]["state"] == "offline"
    [member] = bench.fleet.unsaved(["a"])
    bench.stored["a"], upright = member.stored(), member.device.recognizer.upright
    member.mark_saved()
    bench.step(elapsed_s=1)
    assert not bench.fleet.members
    bench.send("a", payloads(seconds(0, 1)))
    assert bench.fleet.members["a"].device.recognizer.upright == pytest.approx(upright)


def test_devices_beyond_the_limit_are_told():
    bench = Bench(max_devices=1)
    bench.send("a", payloads(seconds(0, 3)))
    bench.send("b", payloads(seconds(0, 3)))
    assert "--max-devices" in bench.heard["b/status"][-1]["problem"]
    assert (len(bench.heard["a/activity"]), len(bench.heard["b/activity"])) == (1, 0)


def test_a_lesson_is_for_one_device_is_stored_and_can_be_undone():
    bench = Bench()
    bench.teach_rowing("a")
    bench.send("b", payloads(seconds(0, 10), rowing(10, 30)))
    assert [reply["result"] for reply in bench.heard["a/reply"]] == ["started", "done"]
    assert bench.latest("a") == "rowing" != bench.latest("b")
    assert bench.command("a", {"command": "model", "model": "pocket"})["result"] == "done"

    later = Bench(bench.stored)
    later.send("a", payloads(rowing(0, 10)))
    assert (later.latest("a"), later.heard["a/status"][-1]["model"]) == ("rowing", "pocket")
    assert later.command("a", {"command": "undo", "id": 7})["result"] == "done"
    assert later.command("a", {"command": "undo", "id": 7})["result"] == "repeated"
    later.send("a", payloads(rowing(10, 20)))
    assert later.latest("a") != "rowing"


def test_standing_now_turns_still_into_a_posture():
    bench = Bench()
    resting = np.float32([0, 1, 0, 0, 0, 0]) + np.random.default_rng(0).normal(0, 0.004, (1000, 6))
    messages = payloads(seconds(0, 20)._replace(samples=resting.astype(np.float32)))
    bench.send("a", messages[:8])
    assert bench.latest("a") == "still"
    assert bench.command("a", {"command": "stand"})["result"] == "done"
    bench.send("a", messages[8:])
    assert bench.latest("a") == "standing"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ({"command": "dance"}, "cannot be read"),
        ({"command": "teach", "activity": "rowing", "secs": 5}, "secs"),
        ({"command": "teach", "activity": "rowing", "seconds": 1e9}, "A lesson takes"),
        ({"command": "model", "model": "/etc/passwd"}, "waist, pocket"),
        ({"command": "teach", "activity": "sitting"}, "upright is not known"),
        ({"command": "undo"}, "no lesson"),
        ({"command": "cancel"}, "No lesson"),
    ],
)
def test_a_bad_command_is_refused_in_words(command, words):
    reply = Bench().command("a", command)
    assert reply["result"] == "refused"
    assert words in reply["message"]


def test_a_lesson_is_never_taken_from_a_later_time():
    bench = Bench()
    assert bench.command("a", TEACH, delayed=True)["result"] == "refused"
    bench.command("a", TEACH)
    bench.step(elapsed_s=30)
    bench.command("a", TEACH)
    bench.send("a", payloads(rowing(0, 4), rowing(100, 120)))
    results = [reply["result"] for reply in bench.heard["a/reply"]]
    assert results == ["refused", "started", "refused", "started", "refused"]


def test_a_slow_command_holds_up_its_own_device_alone_within_a_bound(monkeypatch):
    messages, disk = payloads(seconds(0, 20)), threading.Event()
    monkeypatch.setattr(fleet_module, "MAX_WAITING_BYTES", sum(len(each) + 200 for each in messages[3:10]))
    bench = Bench(keep=lambda states: disk.wait(60))
    bench.send("a", messages[:3])
    bench.step([Incoming("a", b'{"command": "model", "model": "waist"}', is_command=True)])
    bench.step(Incoming(device, message) for message in messages[3:] for device in "ab")
    assert (len(bench.heard["a/activity"]), len(bench.heard["b/activity"]), bench.heard["a/reply"]) == (
        1,
        12,
        [],
    )
    disk.set()
    bench.settle()
    assert answers(bench.heard["a/activity"]) == expected(seconds(0, 10))
    assert bench.heard["a/status"][-1]["dropped"] == {"overflowing_messages": 10}


def test_a_command_that_cannot_be_stored_is_not_reported_done(tmp_path):
    folder = StateFolder(tmp_path)
    folder.close()
    assert (
        Bench(keep=folder.keep).command("a", {"command": "model", "model": "pocket"})["result"] == "refused"
    )


@pytest.mark.parametrize(
    "change", [{"version": 2}, {"lessons": [{"activity": "rowing", "upright": None, "samples": b""}]}]
)
def test_unreadable_stored_state_is_reported_and_left_alone(change):
    stored = msgspec.msgpack.encode({"version": 1, "model": None, "upright": None, "lessons": []} | change)
    bench = Bench({"a": stored})
    bench.send("a", payloads(seconds(0, 15)))
    assert "stored" in bench.heard["a/status"][-1]["problem"]
    assert bench.command("a", {"command": "model", "model": "pocket"})["result"] == "refused"
    assert (bench.stored, bench.fleet.unsaved(["a"]), bench.heard["a/activity"]) == ({"a": stored}, [], [])


def test_a_checkpoint_after_any_message_changes_no_answer():
    messages = payloads(seconds(0, 8), rowing(9, 26))
    messages[4:6] = messages[5], messages[4], messages[2]
    log = [Incoming("a", message) for message in messages]
    log.insert(11, Incoming("a", json.dumps(TEACH | {"seconds": 6}).encode(), is_command=True))
    log = [msgspec.structs.replace(each, position=number) for number, each in enumerate(log, 1)]
    whole, stored, heard = Bench(), {}, defaultdict(list)
    whole.step(log)
    whole.settle()
    for count in range(1, len(log) + 1):
        part = Bench(stored)
        part.heard = heard
        part.step(log[:count])
        part.settle()
        stored["a"] = part.fleet.members["a"].stored()
    assert whole.latest("a") == "rowing"
    assert answers(heard["a/activity"]) == answers(whole.heard["a/activity"])
    confidences = [[each["confidence"] for each in source["a/activity"]] for source in (heard, whole.heard)]
    assert confidences[0] == pytest.approx(confidences[1], abs=2e-4)
    for topic in ("a/event", "a/gap", "a/reply"):
        assert heard[topic] == whole.heard[topic]


def test_home_assistant_is_told_every_activity_that_it_may_see():
    bench = Bench(home_assistant=True)
    bench.teach_rowing("Ann's phone")
    [configs] = [
        heard for topic, heard in bench.heard.items() if topic.startswith("homeassistant/sensor/har_Ann_s_")
    ]
    assert ["rowing" in config["options"] for config in configs] == [False, True]
    assert {each["activity"] for each in bench.heard["Ann's phone/activity"]} <= {*configs[-1]["options"]}
    assert configs[-1]["state_topic"] == "har/Ann's phone/activity"


def test_a_state_folder_serves_one_daemon_and_takes_ids_as_data(tmp_path):
    first = StateFolder(tmp_path)
    first.keep({"../'; DROP": b"state"})
    with pytest.raises(InputError, match="Another daemon"):
        StateFolder(tmp_path)
    first.close()
    second = StateFolder(tmp_path)
    assert (second.load("../'; DROP"), second.load("b"), second.client_id) == (
        b"state",
        None,
        first.client_id,
    )
    second.close()
