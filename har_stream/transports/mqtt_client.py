"""paho's MQTT 3.1.1 client, with a fast path for the two packets that come by the thousand.

paho connects, logs in, subscribes and keeps the connection alive. For each message it would also make several
system calls and objects, which cost as much as recognition. So PUBLISH and PUBACK are framed here, in blocks.
"""

import io
from contextlib import suppress
from typing import NamedTuple

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

MAX_PACKET_BYTES = 2 << 20
"""A longer packet is cut here. The rest is read, but never held."""
_BLOCK_BYTES = 1 << 18
_DUPLICATE, _QOS, _QOS_1, _RETAIN = 0b1000, 0b0110, 0b0010, 0b0001
_PUBACK = bytes([paho.PUBACK, 2])
_PINGRESP = bytes([paho.PINGRESP, 0])


class Received(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    delayed: bool
    """True if the broker kept it while we were away."""


def packet(kind: int, body: bytes) -> bytes:
    head, length = [kind], len(body)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + body


def packed(text: str) -> bytes:
    encoded = text.encode()
    return len(encoded).to_bytes(2) + encoded


class BlockClient(paho.Client):
    """Nothing is read or written outside `read_block` and `write_block`. Subscribe at QoS 0 or 1."""

    def __init__(self, client_id: str) -> None:
        self.received: list[Received] = []
        self.unacknowledged: dict[bytes, bytes] = {}
        self.subscribed = False
        self.receiving = True
        """Without it, messages are neither taken nor acknowledged, so the broker sends them again."""
        self.unwritten = bytearray()
        self._unread, self._skip_bytes = b"", 0
        self._for_paho = io.BytesIO()
        super().__init__(CallbackAPIVersion.VERSION2, client_id, clean_session=not client_id)

    def send_message(self, topic: str, payload: bytes, retain: bool) -> None:
        """Publish at QoS 1. The caller keeps `unacknowledged` below MQTT's 65,535 packet ids."""
        packet_id = self._mid_generate().to_bytes(2)
        message = packet(paho.PUBLISH | _QOS_1 | retain, packed(topic) + packet_id + payload)
        self.unacknowledged[packet_id] = message
        if self.is_connected():
            self.unwritten += message

    def resend(self) -> None:
        for message in self.unacknowledged.values():
            self.unwritten += bytes([message[0] | _DUPLICATE]) + message[1:]

    def write_block(self) -> None:
        if self.unwritten:
            with suppress(OSError):  # Full, or broken, which the next read finds.
                del self.unwritten[: super()._sock_send(self.unwritten)]

    def read_block(self) -> None:
        data, ended = self._unread, False
        wanted = len(data) + _BLOCK_BYTES
        try:
            while not ended and len(data) < wanted:  # TLS gives one record at a time.
                block = super()._sock_recv(_BLOCK_BYTES)
                data, ended = data + block, not block
        except BlockingIOError:
            pass
        except OSError:
            ended = True
        at = self._take_packets(data, self._skip_bytes)
        self._unread, self._skip_bytes = data[at:], max(at - len(data), 0)
        if ended or self.is_connected():
            self._hand_to_paho(b"" if ended else _PINGRESP)  # Any data shows that the broker is alive.

    def _take_packets(self, data: bytes, at: int) -> int:
        """Returns where the first packet that is not complete starts."""
        while at + 1 < len(data):
            kind, start, length = data[at], at + 1, 0
            for shift, byte in zip((0, 7, 14, 21), data[start : start + 4], strict=False):
                start += 1
                length |= (byte & 127) << shift
                if byte < 128:
                    break
            else:
                break
            end = start + min(length, MAX_PACKET_BYTES)
            if end > len(data):
                break
            if kind & 0xF0 == paho.PUBLISH:
                self._take_message(kind, data, start, end)
            elif kind == paho.PUBACK:
                self.unacknowledged.pop(data[start : start + 2], None)
            else:
                self._hand_to_paho(data[at:end])
            at = start + length
        return at

    def _take_message(self, flags: int, data: bytes, start: int, end: int) -> None:
        if self.receiving:
            at = start + 2 + int.from_bytes(data[start : start + 2])
            topic = data[start + 2 : at].decode(errors="surrogateescape")
            if flags & _QOS:
                self.unwritten += _PUBACK + data[at : at + 2]
                at += 2
            self.received.append(Received(topic, data[at:end], bool(flags & _RETAIN), not self.subscribed))

    def _hand_to_paho(self, content: bytes) -> None:
        self._for_paho = io.BytesIO(content)
        self.loop_read()
        self.loop_write()

    # The rest replaces paho's own use of the socket.

    def _sock_recv(self, bufsize: int) -> bytes:
        return self._for_paho.read(bufsize)

    def _sock_send(self, buf: bytes | bytearray) -> int:
        self.unwritten += buf
        return len(buf)

    def _sock_close(self) -> None:
        self.write_block()  # paho closes as soon as it has written DISCONNECT.
        super()._sock_close()

    def reconnect(self) -> paho.MQTTErrorCode:
        self.unwritten.clear()
        self._unread, self._skip_bytes, self.subscribed = b"", 0, False
        return super().reconnect()
