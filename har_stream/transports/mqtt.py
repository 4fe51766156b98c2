"""A connection to an MQTT broker that mends itself, driven from the caller's thread."""

import logging
import random
import select
import socket
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from har_stream.errors import TransportError
from har_stream.transports.endpoint import PASSWORD_VARIABLE, Endpoint, parse_endpoint
from har_stream.transports.topics import check_device_id, sample_topics

MAX_UNSENT = 50_000
"""Messages that wait for the broker's acknowledgement. Further ones are refused."""
MAX_RETRY_S = 3.0
_MAX_BATCH = 512
_GATHER_S = 0.025
_NAP_S = 0.003
_FEW_MESSAGES = 10
"""Half of what Mosquitto sends by default before it waits for our acknowledgements."""
_BLOCK_BYTES = 1 << 18
_KEEPALIVE_S = 10
_PATIENCE_S = 5.0

_log = logging.getLogger(__name__)


class Received(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    delayed: bool
    """True if the broker kept it while we were away."""


class _BlockClient(paho.Client):
    """paho makes four system calls to read a packet and one to write it. This moves blocks of packets."""

    def start_blocks(self) -> None:
        self.unread = memoryview(b"")
        self.unwritten = bytearray()

    def _sock_recv(self, bufsize: int) -> Any:
        block = self.unread or memoryview(super()._sock_recv(_BLOCK_BYTES))
        self.unread = block[bufsize:]
        return block[:bufsize]

    def _sock_send(self, buf: bytes | bytearray) -> int:
        self.unwritten += buf
        return len(buf)

    def write_block(self) -> None:
        self.loop_write()
        if self.unwritten:
            with suppress(OSError):  # Full, or broken, which the next read finds.
                del self.unwritten[: super()._sock_send(self.unwritten)]

    def _sock_close(self) -> None:
        if self.socket() and self.unwritten:  # paho closes as soon as it has written DISCONNECT.
            with suppress(OSError):
                super()._sock_send(self.unwritten)
        super()._sock_close()
        self.start_blocks()


class Link:
    """Subscribes and publishes at QoS 1. Nothing moves outside `poll`.

    With a `client_id`, the broker keeps our messages while we are away, and we wait for a broker that is not
    up yet. `status_topic` reads `online` while we are connected, and `offline` otherwise.
    """

    def __init__(
        self, endpoint: Endpoint, topics: Sequence[str] = (), *, client_id: str = "", status_topic: str = ""
    ) -> None:
        self._endpoint = endpoint
        self._topics = topics
        self._status_topic = status_topic
        self._patient = bool(client_id)
        self._accepted_once = False
        self._subscribed = False
        self._failure: str | None = None
        self._retry_s = 0.0
        self._retry_at = 0.0
        self._batch: list[Received] = []
        self.unsent = 0
        """Messages that the broker has not acknowledged."""

        client = self._client = _BlockClient(CallbackAPIVersion.VERSION2, client_id, not client_id)
        client.start_blocks()
        client.max_inflight_messages = 0
        client.max_queued_messages = MAX_UNSENT
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_publish = self._on_publish
        client.on_socket_register_write = lambda *_: None  # Otherwise paho writes at every publish.
        client.username_pw_set(endpoint.username, endpoint.password)
        if endpoint.tls:
            client.tls_set_context(endpoint.tls)
        if status_topic:
            client.will_set(status_topic, "offline", qos=1, retain=True)
        client.connect_async(endpoint.host, endpoint.port, _KEEPALIVE_S)

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> bool:
        """Queue a message, also while the broker is away. False if the queue is full."""
        if self._client.publish(topic, payload, 1, retain).rc == paho.MQTT_ERR_QUEUE_SIZE:
            return False
        self.unsent += 1
        return True

    def poll(self, timeout_s: float) -> list[Received]:
        """Send what is queued, and return the messages that come within 25 ms of the first.

        Raises TransportError if the first connection is refused.
        """
        client = self._client
        if not client.socket():
            time.sleep(min(timeout_s, max(self._retry_at - time.monotonic(), 0)))
            if time.monotonic() >= self._retry_at:
                self._connect()
            return []
        self._exchange(timeout_s)
        deadline = time.monotonic() + _GATHER_S
        count = 0
        while 0 < len(self._batch) < _MAX_BATCH and time.monotonic() < deadline:
            if len(self._batch) - count < _FEW_MESSAGES:  # Waking for each one costs more than handling it.
                client.write_block()
                time.sleep(_NAP_S)
            count = len(self._batch)
            self._exchange(0)
        client.loop_misc()
        client.write_block()
        if not client.socket():
            self._failed("the connection was closed")
        batch, self._batch = self._batch, []
        return batch

    def close(self) -> None:
        """Give the broker a few seconds to take what is queued. It keeps what it sends us meanwhile."""
        client = self._client
        client.manual_ack_set(True)
        if self._status_topic:
            self.publish(self._status_topic, b"offline", retain=True)
        deadline = time.monotonic() + _PATIENCE_S
        while self.connected and self.unsent and time.monotonic() < deadline:
            self._exchange(0.1)
            self._batch.clear()
        client.disconnect()
        client.loop_write()

    def _exchange(self, timeout_s: float) -> None:
        client = self._client
        client.write_block()
        if not (stream := client.socket()):
            return
        waiting = client.unread or (isinstance(stream, ssl.SSLSocket) and stream.pending())
        if waiting or select.select([stream], [stream] if client.unwritten else [], [], timeout_s)[0]:
            client.loop_read()
            while client.unread and len(self._batch) < _MAX_BATCH:
                client.loop_read()

    def _connect(self) -> None:
        self._subscribed = False
        try:
            self._client.reconnect()
        except ssl.SSLError as error:
            self._failed(f"TLS failed: {error}. For a private CA, pass --ca-file", lasting=True)
        except OSError as error:
            self._failed(error.strerror or str(error))
        else:
            stream: Any = self._client.socket()
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _failed(self, reason: str, *, lasting: bool = False) -> None:
        if not self._accepted_once and (lasting or not self._patient):
            raise TransportError(f"Cannot connect to {self._endpoint}: {reason}.")
        if reason != self._failure:
            _log.warning("No connection to %s: %s. Retrying.", self._endpoint, reason)
        self._failure = reason
        self._retry_s = min(2 * self._retry_s + 0.1, MAX_RETRY_S)
        self._retry_at = time.monotonic() + self._retry_s * random.uniform(0.5, 1)

    def _on_connect(self, client: paho.Client, _data: None, _flags: Any, code: ReasonCode, _: Any) -> None:
        if code.is_failure:
            hint = f"the broker answered '{code}'. Check the user name, and {PASSWORD_VARIABLE} or its file"
            self._failed(hint, lasting=code != "Server unavailable")
            return
        self._accepted_once, self._failure, self._retry_s = True, None, 0.0
        if self._topics:
            client.subscribe([(topic, 1) for topic in self._topics])

    def _on_subscribe(self, _client: Any, _data: None, _mid: int, codes: list[ReasonCode], _: Any) -> None:
        self._subscribed = True
        _log.info("Ready on %s", self._endpoint)
        if refused := [topic for topic, code in zip(self._topics, codes, strict=False) if code.is_failure]:
            _log.warning("The broker does not let this user read %s.", ", ".join(refused))
        if self._status_topic:
            self.publish(self._status_topic, b"online", retain=True)

    def _on_message(self, _client: Any, _data: None, message: paho.MQTTMessage) -> None:
        with suppress(UnicodeDecodeError):
            payload = bytes(message.payload)
            self._batch.append(Received(message.topic, payload, message.retain, not self._subscribed))

    def _on_publish(self, *_: Any) -> None:
        self.unsent -= 1


def device_messages(url: str, device: str) -> Iterator[bytes]:
    """The payloads that one device publishes from now on."""
    with closing(Link(parse_endpoint(url), sample_topics(check_device_id(device)))) as link:
        while True:
            yield from (message.payload for message in link.poll(1.0) if not message.retained)
