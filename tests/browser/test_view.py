from itertools import groupby

import numpy as np
import pytest

from har_stream.formats.delivery import Delivery
from har_stream.models.storage import load_model
from har_stream.pipeline.device import Readings
from tests.daemon.rig import Client, Mosquitto
from tests.live.parts import Running, demo_samples, gait, rowing
from tests.support import wait_until

expect = pytest.importorskip("playwright.sync_api").expect


def send(live, samples, start_s=0.0, device="belt"):
    live.session.deliver(
        Delivery(device, [Readings(start_s + np.arange(len(samples)) / 50, samples)], model="waist")
    )


def test_an_activity_is_taught_and_undone_by_the_buttons(live, new_page, tmp_path):
    send(live, gait(10)[:, 1:])
    send(live, rowing(10), start_s=10)
    page = new_page(live.view.url)
    page.get_by_role("button", name="Teach this activity").click()
    page.get_by_label("Name").fill("rowing")
    page.get_by_label("Length").select_option("10")
    page.get_by_role("button", name="Begin").click()
    expect(page.locator("#now .task")).to_contain_text("Start rowing in")
    expect(page.locator("#now .task")).to_have_text("Keep going: rowing, 10 s left")

    send(live, rowing(10), start_s=20)
    expect(page.locator("#notice")).to_contain_text("Learnt rowing")
    send(live, rowing(10), start_s=30)
    expect(page.locator("#activity")).to_have_text("rowing")
    (saved,) = tmp_path.glob("taught/*")
    assert "rowing" in load_model(saved).activities

    page.get_by_role("button", name="Undo lesson").click()
    expect(page.locator("#notice")).to_contain_text("Forgot")
    send(live, rowing(10), start_s=40)
    expect(page.locator("#activity")).not_to_have_text("rowing")
    assert not saved.exists()


def test_standing_now_turns_still_into_a_posture(live, new_page):
    rest = np.random.default_rng(0).normal([0, 0, 1, 0, 0, 0], 0.004, (500, 6))
    send(live, rest)
    page = new_page(live.view.url)
    expect(page.locator("#activity")).to_have_text("still")
    page.get_by_role("button", name="I am standing now").click()
    expect(page.locator("#health")).to_contain_text("UprightKnown")
    send(live, rest, start_s=10)
    expect(page.locator("#activity")).to_have_text("standing")


def test_the_view_shows_a_recording_saves_it_and_says_when_it_stops(live, new_page):
    page = new_page(live.view.url)
    expect(page.locator("#qr")).not_to_have_js_property("naturalWidth", 0)
    samples = demo_samples()
    send(live, samples)
    activities = [each.activity.replace("_", " ") for each in wait_until(lambda: live.predictions)]
    expect(page.locator("#timeline b")).to_have_text(["", *(activity for activity, _ in groupby(activities))])
    expect(page.locator("#totals li")).to_have_count(len(set(activities)))
    expect(page.locator("#scores span").first).to_have_text(activities[-1])

    with page.expect_download() as download:
        page.get_by_text("Save the recording").click()
    saved = np.loadtxt(download.value.path(), delimiter=",", skiprows=1, usecols=range(7))
    np.testing.assert_allclose(saved, np.column_stack([np.arange(len(samples)) / 50, samples]), atol=1e-6)
    expect(page.locator("#problem")).to_contain_text("Data has stopped")


def test_devices_are_found_and_chosen_and_their_names_stay_text(live, new_page):
    name = "<img src=x onerror=alert(1)>&device=belt"
    send(live, gait(5)[:, 1:])
    send(live, gait(4)[:, 1:], device=name)
    wait_until(lambda: len(live.samples) == 450)
    page = new_page(live.view.url)
    page.get_by_label("Find a device").fill("IMG")
    expect(page.locator("#devices button")).to_have_count(1)
    page.locator("#devices button").click()
    expect(page.locator("#device-name")).to_have_text(name)
    assert page.locator("img[src=x]").count() == 0
    assert page.request.get(page.locator("#save").get_attribute("href")).text().count("\n") == 201


def test_the_daemons_view_shows_its_devices_and_takes_their_buttons(new_page, tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        Client(broker.port) as client,
        Running(tmp_path, "serve", "--broker", broker.url, "--state", tmp_path / "state", "--view") as daemon,
    ):
        daemon.logged("Ready")
        page = new_page(daemon.logged(r"Live view: (\S+)"))
        for device in ("belt", "pocket"):
            client.send(f"har/{device}/imu", {"samples": gait(4).tolist()})
        page.locator("#devices").get_by_text("pocket").click()
        expect(page.locator("#device-name")).to_have_text("pocket")
        page.get_by_role("button", name="I am standing now").click()
        expect(page.locator("#notice")).to_contain_text("Upright is set")
