import re

import numpy as np
import pytest

from har_stream import Recognizer
from har_stream.formats.recording import open_recordings
from tests.browser.phones import ANDROID, IOS, motion_events, move, start, unlock
from tests.live.parts import Running, gait
from tests.support import data_set, wait_until

expect = pytest.importorskip("playwright.sync_api").expect

ASKS_ON_A_TAP = """DeviceMotionEvent.requestPermission =
  async () => (navigator.userActivation.isActive ? "granted" : "denied")"""
NO_WEBSOCKET = "window.WebSocket = class extends WebSocket { constructor(url) { super(url); this.close(); } }"


BOTH_CONVENTIONS = pytest.mark.parametrize("phone", [ANDROID, IOS], ids=["android", "ios"])


def carry(live, new_page, phone, samples):
    """Play `samples` through the page as motion events, and return the page."""
    page = new_page(live.view.phone_url, ASKS_ON_A_TAP if phone is IOS else None, **phone)
    start(page)
    events = motion_events(samples, ios=phone is IOS)
    for first in range(0, len(events), 6000):
        move(page, batch := events[first : first + 6000])
        wait_until(lambda: len(live.samples) > batch[-1, 0] / 20 - 10)
    return page


@BOTH_CONVENTIONS
def test_a_real_recording_gives_the_answers_of_replay(live, new_page, phone):
    recording = next(each for each in open_recordings(data_set("hapt.zip")) if each.person == "2")
    samples = np.vstack([run.samples for run in recording.runs()])
    expected = [prediction.activity for prediction in Recognizer("waist").push(samples)]
    carry(live, new_page, phone, samples)
    same = sum(got.activity == wanted for got, wanted in zip(live.predictions, expected, strict=False))
    print(f"{same} of {len(expected)} answers are the same")
    assert same >= 0.95 * len(expected)


@BOTH_CONVENTIONS
def test_motion_events_arrive_by_websocket_in_our_units_and_the_answer_shows(live, new_page, phone):
    samples = gait(6)[:, 1:]
    page = carry(live, new_page, phone, samples)
    np.testing.assert_allclose(live.samples[5:280], samples[5:280], atol=0.01)
    expect(page.locator("#guard .activity")).to_have_text(live.predictions[-1].activity.replace("_", " "))
    assert not page.evaluate("performance.getEntriesByType('resource').some(e => e.initiatorType == 'fetch')")


def test_the_axes_match_those_of_the_browsers_own_sensors(live, new_page):
    page = new_page(live.view.phone_url, **ANDROID)
    devtools = page.context.new_cdp_session(page)
    readings = {"accelerometer": (2, -4, 8.7), "linear-acceleration": (0, 0, 0), "gyroscope": (0.5, -1, 2)}
    for sensor, xyz in readings.items():
        devtools.send("Emulation.setSensorOverrideEnabled", {"type": sensor, "enabled": True})
        reading = {"xyz": dict(zip("xyz", xyz, strict=True))}
        devtools.send("Emulation.setSensorOverrideReadings", {"type": sensor, "reading": reading})
    start(page)
    wait_until(lambda: len(live.samples) > 10)
    np.testing.assert_allclose(live.samples[10], [0.204, -0.408, 0.887, 0.5, -1, 2], atol=0.01)


def test_samples_go_by_post_where_websockets_fail_and_wait_out_a_lost_connection(live, new_page):
    page = new_page(live.view.phone_url, NO_WEBSOCKET, **IOS)
    start(page)
    events = motion_events(gait(20)[:, 1:], ios=True)
    move(page, events[:600])
    wait_until(lambda: live.predictions)

    page.context.set_offline(True)
    move(page, events[600:])
    expect(page.locator("#guard-problem")).to_contain_text("does not answer")
    page.context.set_offline(False)
    wait_until(lambda: len(live.samples) > 990)
    np.testing.assert_allclose(np.diff([prediction.start_s for prediction in live.predictions]), 1.28)


def test_the_guard_ignores_taps_and_lifts_when_slid(live, new_page):
    page = new_page(live.view.phone_url, **ANDROID)
    start(page)
    for target in ("#knob", "#slider", "#guard"):
        page.tap(target)
    expect(page.locator("#guard")).to_be_visible()
    unlock(page)
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Start")).to_be_visible()


def test_the_screen_is_kept_awake_again_after_the_page_was_hidden(live, new_page):
    counting = "window.locks = 0; navigator.wakeLock.request = async () => ++locks && { release() {} }"
    page = new_page(live.view.phone_url, counting, **ANDROID)
    start(page)
    assert page.evaluate("document.dispatchEvent(new Event('visibilitychange')), locks") == 2


def test_the_page_says_why_there_is_no_data(live, new_page):
    refusing = new_page(
        live.view.phone_url, "DeviceMotionEvent.requestPermission = async () => 'denied'", **IOS
    )
    refusing.get_by_role("button", name="Start").click()
    expect(refusing.locator("#notice")).to_contain_text("refused")

    page = new_page(live.view.phone_url, **ANDROID)
    start(page)
    expect(page.locator("#guard-problem")).to_contain_text("No motion data")
    page.evaluate(
        "init => dispatchEvent(new DeviceMotionEvent('devicemotion', init))",
        {"accelerationIncludingGravity": {"x": 0, "y": 0, "z": 9.8}},
    )
    expect(page.locator("#guard-problem")).to_contain_text("no gyroscope")


def test_a_wrong_token_is_refused(live, new_page):
    page = new_page(re.sub("token=.*", "token=0123", live.view.phone_url))
    expect(page.locator("body")).to_contain_text("This address is wrong")


def test_record_phone_prompts_on_the_phone_and_saves_labelled_samples(new_page, tmp_path):
    path = tmp_path / "lesson.csv"
    with Running(tmp_path, "record", "phone", "--port", 0, "-o", path, "--guide", "walking:10") as record:
        port_and_path = record.logged(r"https://[\d.]+(:\d+/phone\S+)")
        assert "█" in record.log
        page = new_page(f"https://127.0.0.1{port_and_path}", **ANDROID)
        start(page, "Pocket")
        events = motion_events(gait(16)[:, 1:])
        move(page, events[:450])
        expect(page.locator("#guard .task")).to_have_text("Now: walking, 8 s left")
        move(page, events[450:])
        assert record.process.wait(60) == 0
        expect(page.locator("#problem")).to_contain_text(re.compile("has stopped|does not answer"))
    assert path.read_text().count(",walking\n") == 500
    assert "Traceback" not in record.log
