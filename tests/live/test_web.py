"""The server's guards and Sensor Logger's push, without a browser."""

import asyncio
import json
import socket
import ssl
from contextlib import ExitStack, closing, suppress
from datetime import timedelta
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlsplit

import aiohttp
import numpy as np
import pytest
from ifaddr import IP, Adapter

from har_stream.errors import InputError, TransportError
from har_stream.formats.delivery import Delivery
from har_stream.pipeline.device import Device, Readings
from har_stream.records import Run
from har_stream.web import board, certificate, server
from har_stream.web.addresses import phone_addresses
from har_stream.web.phone import MAX_PHONES
from har_stream.web.view import LiveView
from tests.live.parts import gait, phone_session
from tests.support import wait_until

ASK = {"page": "p", "number": 0}


@pytest.fixture
def live(tmp_path, monkeypatch):
    with phone_session(tmp_path, monkeypatch) as running:
        yield running


def fetch(url, body=None, path=None, token=None, tls=None, **headers):
    parts = urlsplit(url)
    assert parts.hostname == "127.0.0.1"
    target = f"{path or parts.path}?{parts.query if token is None else f'token={token}'}"
    link = HTTPSConnection(parts.netloc, context=tls) if tls else HTTPConnection(parts.netloc)
    with closing(link):
        content = json.dumps(body) if isinstance(body, dict) else body
        link.request("GET" if body is None else "POST", target, content, headers)
        response = link.getresponse()
        return response.status, response.read().decode()


def pushed(rows, streams, session="s", device="d"):
    """Sensor Logger's body. `streams` gives each name its first column in `rows` and a factor."""
    payload = [
        {
            "name": name,
            "time": 1_750_000_000_000_000_000 + round(row[0] * 1e9),
            "values": dict(zip("xyz", row[first : first + 3] * factor, strict=True)),
        }
        for name, (first, factor) in streams.items()
        for row in rows
    ]
    return {"messageId": 0, "sessionId": session, "deviceId": device, "payload": payload}


ANDROID = {"totalacceleration": (1, 9.80665), "gyroscope": (4, 1)}
IPHONE = {"accelerometeruncalibrated": (1, -1), "gyroscope": (4, 1)}


def test_every_route_but_the_static_files_needs_its_own_token(live):
    view = live.view
    page_token, push_token = (url.partition("token=")[2] for url in (view.url, view.push_url))
    routes = [("/", None), ("/phone", None), ("/qr.svg", None), ("/recording.csv", None), ("/exchange", None)]
    for path, body in [*routes, ("/exchange", ASK)]:
        for token in ("", "%C3%A9", page_token[:-1], push_token):
            assert fetch(view.url, body, path, token)[0] == 403
    assert fetch(view.push_url, pushed(gait(1), ANDROID), token=page_token)[0] == 403
    assert fetch(view.url, ASK, "/exchange")[0] == 200
    assert fetch(view.url, path="/static/main.js", token="")[0] == 200


@pytest.mark.parametrize("origin", ["http://other.example", "null", "http://127.0.0.1:1"])
def test_another_sites_page_is_refused_even_with_the_token(live, origin):
    assert fetch(live.view.url, ASK, "/exchange", Origin=origin)[0] == 403


@pytest.mark.parametrize(
    "body", [b"", b"\xff", b"[]", b'{"x":' + b"[" * 100_000, ASK | {"page": "p" * 999}], ids=len
)
def test_a_malformed_request_is_refused(live, body):
    assert fetch(live.view.url, body, "/exchange")[0] == 400


def test_a_broken_connection_or_request_leaves_no_traceback(tmp_path, monkeypatch, caplog):
    with phone_session(tmp_path, monkeypatch) as live:
        parts = urlsplit(live.view.push_url)
        cut_short = f"POST /push?{parts.query} HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{{"
        for request in (cut_short, "no request\r\n\r\n"):
            with socket.create_connection(("127.0.0.1", parts.port), 60) as link:
                link.sendall(request.encode())
                assert fetch(live.view.url)[0] == 200
    assert "Traceback" not in caplog.text


def test_a_repeated_request_acts_once():
    pressed = []
    with LiveView(lambda *press: pressed.append(press)) as view:
        for number in (0, 0, 1):
            press = {"device": "belt", "command": {"command": "undo"}}
            fetch(view.url, ASK | {"number": number, "press": press}, "/exchange")
    assert [(device, command.command) for device, command in pressed] == [("belt", "undo")] * 2


@pytest.mark.parametrize("too_large", [True, False], ids=["size", "rate"])
def test_a_websocket_past_a_limit_is_closed(live, monkeypatch, too_large):
    monkeypatch.setattr(server, "MAX_REQUESTS_PER_S", 3)
    text = json.dumps(ASK) + " " * (server.MAX_MESSAGE_BYTES * too_large)

    async def count_replies():
        replies = 0
        async with (
            aiohttp.ClientSession() as client,
            client.ws_connect(live.view.url.replace("/?", "/exchange?")) as link,
        ):
            with suppress(ConnectionError):
                for _ in range(1 if too_large else 50):
                    await link.send_str(text)
            async for message in link:
                replies += message.type == aiohttp.WSMsgType.TEXT
        return replies

    assert asyncio.run(asyncio.wait_for(count_replies(), 60)) <= (0 if too_large else 10)


def test_connections_are_bounded_and_strangers_cannot_lock_users_out(live):
    address = ("127.0.0.1", urlsplit(live.view.url).port)
    with ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(address, 60)) for _ in range(server.MAX_CONNECTIONS)
        ]
        assert fetch(live.view.url)[0] == 200
        assert idle[0].recv(1) == b""


def test_a_viewer_that_reads_nothing_does_not_delay_recognition(live):
    rows, parts = gait(3600), urlsplit(live.view.url)
    live.session.deliver(Delivery("belt", [Readings(rows[:-500, 0], rows[:-500, 1:])]))
    before = wait_until(lambda: len(live.predictions))
    with socket.create_connection(("127.0.0.1", parts.port), 60) as stuck:
        stuck.sendall(f"GET /recording.csv?device=belt&{parts.query} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
        assert stuck.recv(12) == b"HTTP/1.1 200"
        live.session.deliver(Delivery("belt", [Readings(rows[-500:, 0], rows[-500:, 1:])]))
        wait_until(lambda: len(live.predictions) > before)
        assert fetch(live.view.url, ASK, "/exchange")[0] == 200


@pytest.mark.parametrize("streams", [ANDROID, IPHONE], ids=["android", "ios"])
def test_sensor_loggers_push_is_recognised_even_out_of_order(live, streams):
    assert fetch(live.view.push_url, {"payload": [{"name": "test"}]}) == (200, "OK")
    seconds = np.split(gait(8), 8)
    for second in (0, 1, 3, 2, 4, 5, 6, 7):
        assert fetch(live.view.push_url, pushed(seconds[second], streams)) == (200, "OK")
    wait_until(lambda: len(live.predictions) == 5)
    np.testing.assert_allclose(live.samples[:380], gait(8)[:380, 1:], atol=1e-3)


@pytest.mark.parametrize(
    ("streams", "rate_hz", "words"),
    [
        ({"accelerometer": (4, 1), "gyroscope": (4, 1)}, 50, "without gravity"),
        ({"totalacceleration": (1, 9.8)}, 50, "gyroscope"),
        (ANDROID, 5, "5 samples a second"),
    ],
)
def test_a_set_up_error_is_sent_back_for_the_app_to_show(live, streams, rate_hz, words):
    seconds = iter(np.split(gait(3000, rate_hz), 3000))

    def error():
        status, text = fetch(live.view.push_url, pushed(next(seconds), streams))
        return status == 499 and text

    assert words in wait_until(error)
    assert fetch(live.view.push_url, pushed(next(seconds), ANDROID, session="next")) == (200, "OK")


def test_phones_are_kept_apart_up_to_the_limit(live):
    for number in range(MAX_PHONES + 1):
        status, _ = fetch(live.view.push_url, pushed(gait(3), ANDROID, device=str(number)))
        assert status == (200 if number < MAX_PHONES else 499)
    wait_until(lambda: len({prediction.device for prediction in live.predictions}) == MAX_PHONES)


def test_the_certificate_is_private_kept_and_renewed(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(certificate, "VALID_FOR", timedelta(hours=30))
        expiring = certificate.own_certificate(tmp_path).read_bytes()
    path = certificate.own_certificate(tmp_path)
    renewed = path.read_bytes()
    assert expiring != renewed == certificate.own_certificate(tmp_path).read_bytes()
    assert path.stat().st_mode & 0o077 == 0


def test_with_the_users_certificate_pushes_are_encrypted_too(tmp_path, monkeypatch):
    path = certificate.own_certificate(tmp_path / "mine")
    trusting = ssl.create_default_context(cafile=path)
    trusting.check_hostname = False
    with phone_session(tmp_path, monkeypatch, certificate=path) as live:
        assert fetch(live.view.push_url, pushed(gait(1), ANDROID), tls=trusting) == (200, "OK")
    with pytest.raises(InputError, match="PEM"):
        certificate.tls_context(tmp_path / "absent.pem")


def test_a_port_that_is_taken_is_an_error():
    with LiveView(print) as first, pytest.raises(TransportError), LiveView(print, urlsplit(first.url).port):
        pass


def test_the_home_network_comes_before_virtual_interfaces():
    interfaces = {"lo": "127.0.0.1", "docker0": "172.17.0.1", "eth1": "169.254.3.4", "wlan0": "10.0.0.7"}
    adapters = [Adapter(name, name, [IP(address, 24, name)]) for name, address in interfaces.items()]
    assert phone_addresses(adapters) == ["10.0.0.7", "172.17.0.1"]


def test_only_the_latest_samples_of_the_devices_looked_at_are_kept(monkeypatch):
    monkeypatch.setattr(board, "KEPT_SAMPLES", 600)
    shown, samples = board.Board(), gait(10)[:, 1:].astype(np.float32)
    devices = [Device(str(number)) for number in range(board.MAX_KEPT_DEVICES + 1)]
    for device in devices:
        shown.show(device, [Run(0, samples, True), Run(20, samples, True)], [])
    runs = shown.recording("0")
    assert [(run.start_s, len(run.samples), run.after_gap) for run in runs[:2]] == [
        (8, 100, True),
        (20, 400, True),
    ]
    assert shown.recording(devices[-1].name) == []

    shown.page(devices[-1].name, None)
    shown.show(devices[-1], [Run(30, samples, False)], [])
    assert shown.recording("0") == [] != shown.recording(devices[-1].name)
