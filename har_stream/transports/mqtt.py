"""A connection to an MQTT broker that mends itself, driven from the caller's thread."""

import logging
import random
import select
import socket
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from paho.mqtt.reasoncodes import ReasonCode

from har_stream.errors import TransportError
from har_stream.transports.endpoint import PASSWORD_VARIABLE, Endpoint, parse_endpoint
from har_stream.transports.mqtt_client import BlockClient, Received
from har_stream.transports.topics import check_device_id, sample_topics

MAX_UNSENT = 50_000
"""Messages that wait for the broker's acknowledgement. Further ones are refused."""
MAX_RETRY_S = 3.0
_MAX_BATCH = 512
_GATHER_S = 0.025
_NAP_S = 0.003
_FEW_MESSAGES = 10
"""Half of what Mosquitto sends by default before it waits for our acknowledgements."""
_KEEPALIVE_S = 10
_PATIENCE_S = 5.0

_log = logging.getLogger(__name__)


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
        self._failure: str | None = None
        self._retry_s = 0.0
        self._retry_at = 0.0

        client = self._client = BlockClient(client_id)
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.username_pw_set(endpoint.username, endpoint.password)
        if endpoint.tls:
            client.tls_set_context(endpoint.tls)
        if status_topic:
            client.will_set(status_topic, "offline", qos=1, retain=True)
        client.connect_async(endpoint.host, endpoint.port, _KEEPALIVE_S)

    @property
    def connected(self) -> bool:
        return self._client.is_connected()

    @property
    def unsent(self) -> int:
        """Messages that the broker has not acknowledged."""
        return len(self._client.unacknowledged)

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> bool:
        """Queue a message, also while the broker is away. False if the queue is full."""
        if room := self.unsent < MAX_UNSENT:
            self._client.send_message(topic, payload, retain)
        return room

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
        while 0 < len(client.received) < _MAX_BATCH and time.monotonic() < deadline:
            if len(client.received) - count < _FEW_MESSAGES:  # Waking for each costs more than handling it.
                client.write_block()
                time.sleep(_NAP_S)
            count = len(client.received)
            self._exchange(0)
        client.loop_misc()
        client.write_block()
        if not client.socket():
            self._failed("the connection was closed")
        batch, client.received = client.received, []
        return batch

    def close(self) -> None:
        """Give the broker a few seconds to take what is queued. It keeps what it sends us meanwhile."""
        client = self._client
        client.receiving = False
        if self._status_topic:
            self.publish(self._status_topic, b"offline", retain=True)
        deadline = time.monotonic() + _PATIENCE_S
        while self.connected and self.unsent and time.monotonic() < deadline:
            self._exchange(0.1)
        client.disconnect()

    def _exchange(self, timeout_s: float) -> None:
        client = self._client
        client.write_block()
        stream = client.socket()
        if stream and select.select([stream], [stream] if client.unwritten else [], [], timeout_s)[0]:
            client.read_block()

    def _connect(self) -> None:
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

    def _on_connect(self, client: Any, _data: None, _flags: Any, code: ReasonCode, _: Any) -> None:
        if code.is_failure:
            hint = f"the broker answered '{code}'. Check the user name, and {PASSWORD_VARIABLE} or its file"
            self._failed(hint, lasting=code != "Server unavailable")
            return
        self._accepted_once, self._failure, self._retry_s = True, None, 0.0
        client.resend()
        if self._topics:
            client.subscribe([(topic, 1) for topic in self._topics])

    def _on_subscribe(self, _client: Any, _data: None, _mid: int, codes: list[ReasonCode], _: Any) -> None:
        self._client.subscribed = True
        _log.info("Ready on %s", self._endpoint)
        if refused := [topic for topic, code in zip(self._topics, codes, strict=False) if code.is_failure]:
            _log.warning("The broker does not let this user read %s.", ", ".join(refused))
        if self._status_topic:
            self.publish(self._status_topic, b"online", retain=True)


def device_messages(url: str, device: str) -> Iterator[bytes]:
    """The payloads that one device publishes from now on."""
    with closing(Link(parse_endpoint(url), sample_topics(check_device_id(device)))) as link:
        while True:
            yield from (message.payload for message in link.poll(1.0) if not message.retained)
