"""One device's messages to readings: in order, each once, in g and with the Android sign."""

from collections import deque
from typing import Literal

import msgspec
import numpy as np

from har_stream.constants import GRAVITY_M_S2, MAX_SAMPLE_VALUE, WINDOW_S
from har_stream.errors import InputError
from har_stream.formats.messages import MAX_MESSAGE_BYTES, LoggerBatch, Message, parse_message
from har_stream.formats.units import check_gravity
from har_stream.pipeline.device import MAX_LATE_S, Readings
from har_stream.records import Doubles
from har_stream.signal.resample_kernels import GAP_S

Platform = Literal["android", "ios", "standardised"]

REMEMBERED_MESSAGES = 32
"""How far back a repeat is known by its content. MQTT clients resend up to 20 messages after reconnecting."""
MAX_HELD_MESSAGES = 256
_MAX_EARLY_S = 10.0
_PROBE_S = 1.9
_MAX_PROBE_SAMPLES = 2000
_G_OR_M_S2 = 4.0
"""A worn device's mean acceleration is below this in g, and above it in m/s²."""


class _Phone(msgspec.Struct, array_like=True):
    """What one Sensor Logger recording has shown of the phone."""

    session: str = ""
    android: bool = False
    has_gravity: bool = False
    uncalibrated_sum: float = 0.0
    uncalibrated_count: int = 0


class _GravityProbe(msgspec.Struct, array_like=True):
    """Checks that our JSON is in g, before its first window is complete and again until it is."""

    start_s: float = 0.0
    acc: bytearray = bytearray()
    problem: str | None = None

    def passes(self, readings: Readings) -> bool:
        """False while it is too early to tell. Raises InputError for as long as the latest check failed."""
        if not self.acc:
            self.start_s = readings.time_s.item(0)
        self.acc += readings.values[:, :3].tobytes()
        acc = np.frombuffer(bytes(self.acc)).reshape(-1, 3)
        if abs(readings.time_s.item(-1) - self.start_s) > _PROBE_S or len(acc) > _MAX_PROBE_SAMPLES:
            self.acc = bytearray()
            try:
                check_gravity(acc.clip(-MAX_SAMPLE_VALUE, MAX_SAMPLE_VALUE))
            except InputError as error:
                self.problem = str(error)
            else:
                return True
        if self.problem:
            raise InputError(self.problem)
        return False


class ReaderState(msgspec.Struct, frozen=True, array_like=True):
    clock_s: float | None
    checksums: list[int]
    held: list[bytes]
    phone: _Phone
    probe: _GravityProbe | None
    repeats: int
    strays: int


class MessageReader:
    """A message that jumps in time is held until the next show whether it is early, stray or a new start.

    That delays no prediction: after a real gap or restart, none is due until a whole window has come.
    `platform` is used only for Sensor Logger messages that do not show their own sign.
    """

    def __init__(self, platform: Platform | None = None) -> None:
        self._platform = platform
        self._clock_s: float | None = None
        self._checksums: deque[int] = deque(maxlen=REMEMBERED_MESSAGES)
        self._held: list[Message] = []
        self._phone = _Phone()
        self._probe: _GravityProbe | None = _GravityProbe()
        self.repeats = 0
        """Messages dropped because they had come before."""
        self.strays = 0
        """Messages dropped because their time fitted neither the messages before nor those after."""

    def read(self, message: Message) -> list[Readings]:
        """The readings that are now due. InputError if the device has to be set up otherwise."""
        content = message.content
        if content is None:
            return []
        if isinstance(content, Readings) and content.sensor != "both":
            return [content]  # Each sensor runs ahead of the other in turn; the resampler pairs them.
        readings = []
        for due in self._in_order(message):
            if isinstance(due.content, LoggerBatch):
                readings += self._from_sensor_logger(due.content)
            elif due.content:
                if self._probe and self._probe.passes(due.content):
                    self._probe = None
                readings.append(due.content)
        return readings

    def state(self) -> ReaderState:
        held = [message.payload for message in self._held]
        return ReaderState(
            self._clock_s, list(self._checksums), held, self._phone, self._probe, self.repeats, self.strays
        )

    def restore(self, state: ReaderState) -> None:
        self._clock_s, self._phone, self._probe = state.clock_s, state.phone, state.probe
        self._checksums.extend(state.checksums)
        self._held = [parse_message(payload) for payload in state.held]
        self.repeats, self.strays = state.repeats, state.strays

    def _in_order(self, message: Message) -> list[Message]:
        checksum = message.checksum
        clock_s = message.first_s if self._clock_s is None else self._clock_s
        if (self._held or message.last_s <= clock_s) and checksum in self._checksums:
            self.repeats += 1
            return []
        self._checksums.append(checksum)
        if not -MAX_LATE_S <= message.first_s - clock_s <= GAP_S:
            return self._hold(message, clock_s)
        due = [message]
        if message.last_s > clock_s:
            clock_s = message.last_s
            waiting, self._held = self._held, []
            for early in waiting:
                if not -MAX_LATE_S <= early.first_s - clock_s <= _MAX_EARLY_S:
                    self.strays += 1
                elif early.first_s - clock_s > GAP_S:
                    self._held.append(early)
                else:
                    due.append(early)
                    clock_s = max(clock_s, early.last_s)
        self._clock_s = clock_s
        return due

    def _hold(self, message: Message, clock_s: float) -> list[Message]:
        held = self._held = sorted([*self._held, message], key=lambda each: each.first_s)
        if (
            held[-1].last_s - held[0].first_s < WINDOW_S - GAP_S
            and len(held) < MAX_HELD_MESSAGES
            and sum(len(each.payload) for each in held) < MAX_MESSAGE_BYTES
        ):
            return []
        self._held, self._clock_s = [], held[-1].last_s
        if held[-1].last_s < clock_s:  # The device restarted, and may send the same samples again.
            self._checksums = deque((each.checksum for each in held), REMEMBERED_MESSAGES)
            self._probe = _GravityProbe()
        return held

    def _from_sensor_logger(self, batch: LoggerBatch) -> list[Readings]:
        if batch.session != self._phone.session:
            self._phone = _Phone(batch.session)
        self._phone.android |= batch.android
        readings = []
        if acceleration := self._acceleration(batch.streams):
            self._phone.has_gravity = True
            readings.append(acceleration)
        elif "accelerometer" in batch.streams and not self._phone.has_gravity:
            raise InputError(
                "Sensor Logger sends acceleration without gravity. Switch on its uncalibrated data."
            )
        gyro = batch.streams.get("gyroscope", batch.streams.get("gyroscopeuncalibrated"))
        if gyro is not None:
            readings.append(Readings(gyro[:, 0], gyro[:, 1:], "gyro"))
        return readings

    def _acceleration(self, streams: dict[str, Doubles]) -> Readings | None:
        phone = self._phone
        if (rows := streams.get("totalacceleration")) is not None:
            return Readings(rows[:, 0], rows[:, 1:] / GRAVITY_M_S2, "acc")
        if (rows := streams.get("accelerometeruncalibrated")) is not None:
            # Only an iPhone that does not standardise sends g, and only it has the opposite sign.
            phone.uncalibrated_sum += float(np.abs(rows[:, 1:]).clip(max=MAX_SAMPLE_VALUE).sum())
            phone.uncalibrated_count += len(rows)
            in_g = not phone.android and phone.uncalibrated_sum < _G_OR_M_S2 * phone.uncalibrated_count
            return Readings(rows[:, 0], rows[:, 1:] / (-1 if in_g else GRAVITY_M_S2), "acc")
        rows, gravity = streams.get("accelerometer"), streams.get("gravity")
        if rows is None or gravity is None:
            return None
        if not (phone.android or self._platform):
            raise InputError(
                "Sensor Logger does not say whether this is an iPhone, whose acceleration has the opposite "
                "sign. Switch on its uncalibrated data, or pass --platform."
            )
        sign = -1 if self._platform == "ios" and not phone.android else 1
        pull = np.column_stack([np.interp(rows[:, 0], gravity[:, 0], axis) for axis in gravity[:, 1:].T])
        return Readings(rows[:, 0], (rows[:, 1:] + pull) * (sign / GRAVITY_M_S2), "acc")
