import json
import re
import socket
import subprocess
import threading
import urllib.request
from collections import deque
from contextlib import closing, contextmanager

import pytest
from typer.testing import CliRunner

from har_stream.cli import app
from har_stream.daemon.outbox import Outbox
from har_stream.daemon.over_mqtt import serve_mqtt
from har_stream.daemon.records import Settings
from har_stream.daemon.state import StateFolder
from har_stream.daemon.tally import Tally
from har_stream.errors import HarStreamError, InputError, TransportError
from har_stream.models.storage import load_model
from har_stream.transports.endpoint import parse_endpoint
from har_stream.transports.mqtt import Link
from har_stream.transports.play import play
from tests.daemon.phones import sensor_logger, sensor_spot
from tests.daemon.rig import Client, Daemon, Mosquitto, answers, expected, payloads, rowing, seconds
from tests.support import DEMO_RECORDING, ROOT, free_port, program, wait_until

PASSWORD = "made-up-password"


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path, "persistence true") as broker:
        yield broker


@pytest.fixture
def closed_port():
    """Ours for the length of the test, with nothing listening."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def serving(url, folder, **login):
    """The daemon on a thread, which is quicker to start than a process."""
    settings, tally, stop = Settings({"waist": load_model("waist")}), Tally(), threading.Event()
    with closing(StateFolder(folder / "state")) as state:
        arguments = parse_endpoint(url, **login), state, settings, Outbox(settings, tally), deque(), stop
        thread = threading.Thread(target=serve_mqtt, args=arguments)
        thread.start()
        try:
            yield tally
        finally:
            stop.set()
            thread.join()


def await_status(client, status):
    wait_until(lambda: client.heard["har/status"][-1:] == [status])


def connect(endpoint):
    with closing(Link(endpoint, client_id="test")) as link:
        wait_until(lambda: link.poll(0.1) or link.connected)


def test_mqtt_gives_the_predictions_of_replay_as_live(broker, tmp_path):
    replayed = CliRunner().invoke(app, ["replay", str(DEMO_RECORDING), "--as-live", "--output", "jsonl"])
    wanted = [json.loads(line) for line in replayed.stdout.splitlines()]
    with serving(broker.url, tmp_path), Client(broker.port, "har/#") as client:
        await_status(client, b"online")
        arguments = ["replay", str(DEMO_RECORDING), "--to", broker.url, "--speed", "1000", "--devices", "2"]
        assert CliRunner().invoke(app, arguments).exit_code == 0
        for number in (1, 2):
            got = client.got(f"har/synthetic_demo-{number}/activity", len(wanted))
            assert answers(got) == answers(wanted)
            assert [p["confidence"] for p in got] == pytest.approx(
                [p["confidence"] for p in wanted], abs=2e-3
            )
    assert len({activity for _, activity in answers(wanted)}) >= 4


def test_the_apps_default_topics_work_and_retained_samples_are_ignored(broker, tmp_path):
    samples = seconds(0, 3).samples
    with Client(broker.port, "har/#") as client:
        client.send("har/old/imu", *payloads(seconds(0, 6), size=300), retain=True)
        with serving(broker.url, tmp_path) as tally:
            await_status(client, b"online")
            streams = ["ios:accelerometeruncalibrated", "gyroscope"]
            client.send("sensor-logger", sensor_logger(samples, 0, streams), qos=0)
            client.send("android/sensor", *sensor_spot(samples), qos=0)
            client.send("har/named/imu/gyroscope", *sensor_spot(samples), qos=0)
            for device in ("phone", "sensorspot", "named"):
                assert client.got(f"har/{device}/activity", 1)[0]["activity"] == expected(seconds(0, 3))[0][1]
        assert (tally.dropped["retained_messages"], client.heard["har/old/activity"]) == (1, [])


@pytest.mark.parametrize("keeps_sessions", [True, False])
def test_a_broker_restart_resets_no_window(tmp_path, keeps_sessions):
    messages, wanted = payloads(seconds(0, 20)), expected(seconds(0, 20))
    broker = Mosquitto(tmp_path, f"persistence {str(keeps_sessions).lower()}")

    def exchange(part, due):
        with broker, Client(broker.port, "har/#") as client:
            await_status(client, b"online")
            wait_until(lambda: tally.connected)
            client.send("har/a/imu", *part)
            wait_until(lambda: {*answers(client.got("har/a/activity"))} >= {*due})
            broker.stop()
        wait_until(lambda: not tally.connected)

    with serving(broker.url, tmp_path) as tally:
        exchange(messages[:10], wanted[:6])
        exchange(messages[10:], wanted[6:])
    assert (tally.predictions, tally.gaps) == (len(wanted), 0)


def test_a_killed_daemon_leaves_its_will_and_keeps_lessons_and_reports_the_gap(broker, tmp_path):
    flags = "--broker", broker.url, "--state", tmp_path / "state", "--metrics-port", "0", "--view"
    flags += "--config", ROOT / "configs" / "daemon.toml"
    with Daemon(tmp_path / "log", *flags) as daemon, Client(broker.port, "har/#") as client:
        client.send("har/a/imu", *payloads(seconds(0, 10)))
        client.send("har/a/command", {"command": "teach", "activity": "rowing", "seconds": 10})
        client.send("har/a/imu", *payloads(rowing(10, 20)))
        assert client.got("har/a/reply", 2)[-1]["result"] == "done"
        daemon.kill()
        await_status(client, b"offline")
        client.send("har/a/command", {"command": "stand"})
        client.send("har/a/imu", *payloads(rowing(20, 30)))
        daemon.start()
        assert client.got("har/a/activity", 20)[-1]["activity"] == "rowing"
        assert "away" in client.got("har/a/reply", 3)[-1]["message"]
        assert client.got("har/a/gap")[-1]["end_s"] == 20
        metrics, view = re.findall(r"http://\S+", daemon.log.read_text())
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        assert re.search(r"har_predictions_total [1-9]", fetch(metrics).read().decode())
        assert fetch(view).status == 200
        await_status(client, b"online")
        assert daemon.stop() == 0
        await_status(client, b"offline")


def test_the_embedded_broker_serves_those_with_the_password(tmp_path, monkeypatch):
    pytest.importorskip("amqtt")
    port = free_port()
    monkeypatch.setenv("HAR_STREAM_PASSWORD", PASSWORD)
    with (
        Daemon(tmp_path / "log", "--listen", f"ann@127.0.0.1:{port}", "--state", tmp_path) as daemon,
        Client(port, "har/+/activity", login=("ann", PASSWORD)) as client,
    ):
        play(f"mqtt://ann@127.0.0.1:{port}", [("a", lambda: [seconds(0, 20)])], speed=0)
        assert answers(client.got("har/a/activity", 14)) == expected(seconds(0, 20))
        monkeypatch.setenv("HAR_STREAM_PASSWORD", "wrong")
        with pytest.raises(TransportError, match="Not authorized"):
            connect(parse_endpoint(f"ann@127.0.0.1:{port}"))
        assert daemon.stop() == 0
    assert PASSWORD not in daemon.log.read_text()


def test_the_embedded_broker_needs_a_password_beyond_loopback(closed_port):
    broker = pytest.importorskip("har_stream.transports.broker")
    everywhere = parse_endpoint(f"0.0.0.0:{closed_port}")
    with pytest.raises(InputError, match="needs a login"), broker.embedded_broker(everywhere):
        pass


def test_the_sample_mosquitto_settings_work_and_tls_and_passwords_are_checked(tmp_path):
    certificate, key, users, password = (
        tmp_path / name for name in ("server.pem", "server.key", "passwords", "pw")
    )
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
    users.touch()
    for user in ("har", "a"):
        subprocess.run([program("mosquitto_passwd"), "-b", users, user, PASSWORD], check=True)
    sample = (ROOT / "configs" / "mosquitto.conf").read_text()
    sample = re.sub(r"(?m)^(listener|persistence_location).*", "", sample)
    sample = sample.replace("/etc/mosquitto/mosquitto.acl", str(ROOT / "configs" / "mosquitto.acl"))
    password.write_text(f"\ufeff{PASSWORD}\r\n", encoding="utf-8", newline="")
    with Mosquitto(tmp_path, re.sub("/etc/mosquitto(/certs)?", str(tmp_path), sample)) as broker:
        url, login = (
            f"mqtts://har@127.0.0.1:{broker.port}",
            {"password_file": password, "ca_file": certificate},
        )
        with (
            serving(url, tmp_path, **login),
            Client(broker.port, "har/status", login=("har", PASSWORD), ca_file=certificate) as watcher,
            Client(broker.port, "har/a/#", login=("a", PASSWORD), ca_file=certificate) as device,
        ):
            await_status(watcher, b"online")
            device.send("har/a/imu", *payloads(seconds(0, 60), size=1000))
            assert answers(device.got("har/a/activity", 45)) == expected(seconds(0, 60))
        for address, change, words in [
            (url, {"ca_file": None}, "certificate verify failed"),
            (url.replace("127.0.0.1", "localhost"), {}, "certificate verify failed"),
            (url, {"password_file": None}, "Not authorized"),
        ]:
            with pytest.raises(TransportError, match=words):
                connect(parse_endpoint(address, **login | change))


def test_an_oversized_message_is_refused_and_breaks_nothing(broker, tmp_path):
    messages = payloads(seconds(0, 10))
    with (
        serving(broker.url, tmp_path),
        Client(broker.port, "har/status", "har/a/status", "har/a/activity") as client,
    ):
        await_status(client, b"online")
        client.send("har/a/imu", *messages[:5], b" " * 5_000_000, *messages[5:])
        assert answers(client.got("har/a/activity", 6)) == expected(seconds(0, 10))
        assert any("over the limit" in str(status["problem"]) for status in client.got("har/a/status"))


@pytest.mark.parametrize("block_bytes", [1, 3, 130])
def test_packets_are_read_however_the_stream_is_cut(broker, monkeypatch, block_bytes):
    monkeypatch.setattr("har_stream.transports.mqtt_client._BLOCK_BYTES", block_bytes)
    sent, got = [bytes([size % 256]) * size for size in (0, 1, 121, 122, 123, 124, 130 * block_bytes, 5)], []
    with closing(Link(parse_endpoint(broker.url), ["é"], status_topic="é")) as link:
        wait_until(lambda: link.poll(0.1))
        for payload in sent:
            link.publish("é", payload)
        while len(got) < len(sent) or link.unsent:
            got += link.poll(0.1)
            assert link.connected
    assert [(message.topic, message.payload) for message in got] == [("é", payload) for payload in sent]


def test_messages_queued_while_the_broker_is_away_are_sent_later(broker):
    with closing(Link(parse_endpoint(broker.url), client_id="test")) as link:
        wait_until(lambda: link.poll(0.1) or link.connected)
        broker.kill()
        link.publish("kept", b"1", retain=True)
        wait_until(lambda: link.poll(0.1) or not link.connected)
        broker.start()
        wait_until(lambda: link.poll(0.1) or not link.unsent)
    with Client(broker.port, "kept") as client:
        assert client.got("kept", 1) == [1]


def test_the_queue_for_an_absent_broker_is_bounded(monkeypatch, closed_port):
    monkeypatch.setattr("har_stream.transports.mqtt.MAX_UNSENT", 3)
    with closing(Link(parse_endpoint(f"127.0.0.1:{closed_port}"), client_id="test")) as link:
        link.poll(0)
        assert [link.publish("har/a/activity", b"{}") for _ in range(4)] == [True, True, True, False]


def test_playing_to_an_absent_broker_is_one_error(closed_port):
    with pytest.raises(TransportError, match="refused"):
        play(f"mqtt://127.0.0.1:{closed_port}", [("a", lambda: [seconds(0, 1)])])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (f"--broker mqtt://ann:{PASSWORD}@127.0.0.1", "HAR_STREAM_PASSWORD"),
        (f"--broker mqtt://ann:{PASSWORD}/x@127.0.0.1", "host and port"),
        ("--broker http://127.0.0.1", "mqtt://HOST:1883"),
        ("--broker 127.0.0.1 --ca-file ca.pem", "mqtts://"),
        ("--broker 127.0.0.1 --shard 0/2", "needs --nats"),
        ("--broker 127.0.0.1 --model waist --model waist", "same name"),
    ],
)
def test_bad_flags_are_one_error(flags, words, closed_port):
    flags = flags.replace("127.0.0.1", f"127.0.0.1:{closed_port}")
    error = CliRunner().invoke(app, ["serve", *flags.split()]).exception
    assert isinstance(error, HarStreamError)
    assert words in str(error)
    assert PASSWORD not in str(error)
