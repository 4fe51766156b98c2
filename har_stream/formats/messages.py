"""Parsing one message: a command, or samples in our JSON, Sensor Logger's or SensorSpot's.

Errors never quote samples, since Sensor Logger's may hold the wearer's location.
"""

import struct
import zlib
from codecs import BOM_UTF8
from collections import defaultdict
from itertools import starmap
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from har_stream.constants import GRAVITY_M_S2
from har_stream.errors import InputError
from har_stream.pipeline.device import Command, Readings
from har_stream.records import Doubles

MAX_MESSAGE_BYTES = 1 << 20
MAX_COMMAND_BYTES = 1024

_MAX_VALUE = 40.0
"""Beyond the widest common ranges, which are 32 g and 2,000 deg/s (35 rad/s)."""
_Row = tuple[float, float, float, float, float, float, float]
_ROW = struct.Struct("7d")
_EXPECTED = 'Expected {"samples": [[time_s, ax, ay, az, gx, gy, gz], ...]}, Sensor Logger or SensorSpot'
_LOGGER_STREAMS = {
    "accelerometer",
    "accelerometeruncalibrated",
    "gravity",
    "gyroscope",
    "gyroscopeuncalibrated",
    "totalacceleration",
}
_SPOT_SENSORS: dict[str, tuple[Literal["acc", "gyro"], float]] = {
    "android.sensor.accelerometer": ("acc", 1 / GRAVITY_M_S2),
    "android.sensor.gyroscope": ("gyro", 1.0),
}


class LoggerBatch(NamedTuple):
    """Sensor Logger's motion streams as sent. Their units and sign depend on the phone."""

    streams: dict[str, Doubles]
    """By stream name, rows of (time_s, x, y, z) in order of time."""
    session: str
    android: bool
    """True where the message shows that it comes from Android."""


class Message(NamedTuple):
    payload: bytes
    content: Readings | LoggerBatch | None
    """None for a message with no motion in it, such as Sensor Logger's test."""
    first_s: float = 0.0
    last_s: float = 0.0
    device_id: str | None = None

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.payload)


class _Entry(msgspec.Struct, gc=False):
    name: str
    time: float = 0.0
    values: msgspec.Raw = msgspec.Raw(b"{}")
    accuracy: msgspec.Raw = msgspec.Raw()


class _Vector(msgspec.Struct, gc=False):
    x: float
    y: float
    z: float
    accuracy: msgspec.Raw = msgspec.Raw()


class _Body(msgspec.Struct, gc=False, rename="camel"):
    """The fields of all three formats, so that a payload is parsed once."""

    samples: list[_Row] | None = None
    payload: list[_Entry] | None = None
    session_id: str = ""
    device_id: str | None = None
    type: str = ""
    timestamp: float | None = None
    values: list[float] | None = None


_decode_body = msgspec.json.Decoder(_Body).decode
_decode_vectors = msgspec.json.Decoder(list[_Vector]).decode


def parse_command(payload: bytes) -> Command:
    expected = 'Expected JSON such as {"command": "teach", "activity": "rowing", "seconds": 30}'
    if len(payload) > MAX_COMMAND_BYTES:
        raise InputError(f"A command is over the limit of {MAX_COMMAND_BYTES} bytes.")
    try:
        return msgspec.json.decode(payload.removeprefix(BOM_UTF8), type=Command, strict=False)
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError(f"A command cannot be read: {error}. {expected}.") from error


def parse_message(payload: bytes) -> Message:
    if len(payload) > MAX_MESSAGE_BYTES:
        raise InputError(f"A message is over the limit of {MAX_MESSAGE_BYTES} bytes. Send smaller batches.")
    try:
        body = _decode_body(payload.removeprefix(BOM_UTF8))
        if body.payload is not None:
            return _from_sensor_logger(payload, body.payload, body)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"A message cannot be read: {error}. {_EXPECTED}.") from error
    if samples := body.samples:
        return Message(payload, _from_rows(samples), samples[0][0], samples[-1][0])
    if body.samples is not None:
        return Message(payload, None)
    if body.type.startswith("android.sensor.") and body.timestamp is not None and body.values is not None:
        return _from_sensor_spot(payload, body.type, body.timestamp / 1e9, body.values)
    raise InputError(f"A message has no samples. {_EXPECTED}.")


def _from_rows(samples: list[_Row]) -> Readings:
    packed = bytearray().join(starmap(_ROW.pack, samples))  # Three times as fast as np.array(samples).
    rows: Doubles = np.ndarray((len(samples), 7), float, packed)
    values = rows[:, 1:]
    if values.max() > _MAX_VALUE and (np.abs(values) > _MAX_VALUE).any(axis=1).mean() > 0.1:
        raise InputError(
            f"A message has values up to {values.max():.4g}, which no wearer gives in g or rad/s. "
            "Convert deg/s or raw counts on the device."
        )
    return Readings(rows[:, 0], values)


def _from_sensor_spot(payload: bytes, kind: str, time_s: float, values: list[float]) -> Message:
    if kind not in _SPOT_SENSORS:
        return Message(payload, None)
    if len(values) != 3:
        raise InputError(f"A message from {kind} has {len(values)} values; expected x, y and z.")
    sensor, scale = _SPOT_SENSORS[kind]
    return Message(payload, Readings(np.array([time_s]), np.array([values]) * scale, sensor), time_s, time_s)


def _from_sensor_logger(payload: bytes, entries: list[_Entry], body: _Body) -> Message:
    by_name = defaultdict(list)
    for entry in entries:
        if entry.name in _LOGGER_STREAMS:
            by_name[entry.name].append(entry)
    if not by_name:
        return Message(payload, None, device_id=body.device_id)
    streams = {}
    android = "totalacceleration" in by_name
    for name, stream in by_name.items():
        vectors = _decode_vectors(b"[" + b",".join([entry.values for entry in stream]) + b"]")
        android |= bool(stream[0].accuracy or vectors[0].accuracy)
        rows = np.array([(e.time / 1e9, v.x, v.y, v.z) for e, v in zip(stream, vectors, strict=True)])
        streams[name] = rows[rows[:, 0].argsort(kind="stable")]
    first_s = min(rows.item(0, 0) for rows in streams.values())
    last_s = max(rows.item(-1, 0) for rows in streams.values())
    return Message(payload, LoggerBatch(streams, body.session_id, android), first_s, last_s, body.device_id)
