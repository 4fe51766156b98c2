"""Timestamped samples at any rate to runs on the 50 Hz grid. Files and live sources share this code."""

from collections import deque
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from har_stream.constants import RATE_HZ
from har_stream.errors import InputError
from har_stream.records import Doubles, Run
from har_stream.signal import resample_kernels as kernels
from har_stream.signal.resample_kernels import MIN_RATE_HZ, ON_GRID_S, REACH_S, SLOW_STEP_S, STEP_S

MAX_WAITING_SAMPLES = 2048
"""How many of one sensor's samples, besides its latest push, wait for the other's. The oldest are dropped."""
MISSING_AFTER_S = 3.0


def check_rate(rate_hz: float, sensor: str) -> None:
    """Refuse a measured rate that is too low to recognise activities from."""
    if rate_hz * SLOW_STEP_S < 1:
        raise InputError(
            f"The {sensor} gives {rate_hz:.3g} samples a second, and at least {MIN_RATE_HZ:g} are needed. "
            f"Set its rate to {RATE_HZ} Hz (a period of {1000 // RATE_HZ} ms) or more."
        )


class _Stretch(NamedTuple):
    """Samples with no gap between them."""

    resets: int
    """How often the sensor's clock was reset before it."""
    rows: Doubles
    """Shape (n, 1 + channels): the time, then the values."""


class _Sensor:
    """The samples of one clock that are still needed. Only the last stretch can grow."""

    def __init__(self, name: str, channels: int) -> None:
        self.name = name
        self.channels = channels
        self.stretches: deque[_Stretch] = deque()
        self.tally = np.zeros(kernels.TALLY_SIZE)

    @property
    def rate_hz(self) -> float | None:
        steps, steps_s, recent_s = self.tally[kernels.STEPS : kernels.RECENT_STEP_S + 1].tolist()
        if recent_s > SLOW_STEP_S:
            return 1 / recent_s
        return steps / steps_s if steps else None

    def add(self, time_s: ArrayLike, values: ArrayLike, max_late_s: float) -> None:
        resets, tail = self.stretches.pop() if self.stretches else (0, np.empty((0, 1 + self.channels)))
        start = 0
        read = kept = len(tail)
        rows = np.empty((kept + np.size(time_s), 1 + self.channels))
        rows[:kept] = tail
        rows[kept:, 0] = time_s
        rows[kept:, 1:] = values
        while True:
            read, kept, broke = kernels.admit(rows, read, kept, self.tally, max_late_s)
            if not broke:
                break
            self.stretches.append(_Stretch(resets, rows[start : kept - 1].copy()))
            start = kept - 1
            resets += bool(rows[start, 0] < rows[start - 1, 0])
        if kept:
            self.stretches.append(_Stretch(resets, rows[start:kept]))

    def forget_before(self, time_s: float) -> None:
        resets, rows = self.stretches[0]
        if (spent := int(rows[:, 0].searchsorted(time_s - REACH_S)) - 3) > 0:
            self.stretches[0] = _Stretch(resets, rows[spent:].copy())

    def shed(self) -> int:
        """Drop the oldest samples beyond the bound, and return how many."""
        excess = dropped = max(sum(len(rows) for _, rows in self.stretches) - MAX_WAITING_SAMPLES, 0)
        while excess > 0:
            resets, rows = self.stretches.popleft()
            if len(rows) > excess:
                self.stretches.appendleft(_Stretch(resets, rows[excess:]))
            excess -= len(rows)
        return dropped


class _State(msgspec.Struct, array_like=True):
    version: Literal[1]
    origin_s: float | None
    points: int
    runs: int
    unmatched: int
    tallies: list[list[float]]
    stretches: list[list[tuple[int, bytes]]]


class Resampler:
    """Puts acceleration and angular rate, each by its own timestamps, on one 50 Hz grid.

    How the input is split into pushes never changes the output. Samples that are already on a 50 Hz grid come
    out unchanged and at once; others are low-pass filtered or interpolated, and come out 80 ms later. A step
    of over 0.25 s, a clock reset, or a spell below the lowest usable rate ends a run. A step back in time of
    up to `max_late_s` is a repeated or late sample, which is dropped; a longer one is a clock reset.

    A source uses either `push`, or `push_acc` and `push_gyro`.
    """

    def __init__(self, max_late_s: float = 5.0) -> None:
        self._max_late_s = float(max_late_s)
        self._both = _Sensor("device", 6)
        self._acc = _Sensor("accelerometer", 3)
        self._gyro = _Sensor("gyroscope", 3)
        self._all = (self._both, self._acc, self._gyro)
        self._active: tuple[_Sensor, ...] = (self._both,)
        self._origin_s: float | None = None
        self._points = 0
        self._runs = 0
        self.unmatched = 0
        """Samples dropped because the other sensor's never came."""

    def push(self, time_s: ArrayLike, samples: ArrayLike) -> list[Run]:
        """Take times, shape (n,), and samples, shape (n, 6), in g and rad/s."""
        runs = self._switch((self._both,)) if len(self._active) != 1 else []
        self._both.add(time_s, samples, self._max_late_s)
        return runs + self._drain(ended=False)

    def push_acc(self, time_s: ArrayLike, xyz: ArrayLike) -> list[Run]:
        """Take times, shape (n,), and accelerations, shape (n, 3), in g."""
        return self._push_one(self._acc, self._gyro, time_s, xyz)

    def push_gyro(self, time_s: ArrayLike, xyz: ArrayLike) -> list[Run]:
        """Take times, shape (n,), and angular rates, shape (n, 3), in rad/s."""
        return self._push_one(self._gyro, self._acc, time_s, xyz)

    def flush(self) -> list[Run]:
        """Give the samples that wait for later ones. Whatever is pushed next starts a new run."""
        runs = self._drain(ended=True)
        for sensor in self._active:
            sensor.stretches.clear()
        self._origin_s = None
        return runs

    @property
    def acc_rate_hz(self) -> float | None:
        """The mean rate outside gaps, or the latest rate while that is too low. None until measured."""
        return self._active[0].rate_hz

    @property
    def gyro_rate_hz(self) -> float | None:
        return self._active[-1].rate_hz

    @property
    def late(self) -> int:
        """Samples dropped because their time was repeated or had passed."""
        return int(sum(sensor.tally[kernels.LATE] for sensor in self._all))

    @property
    def invalid(self) -> int:
        """Samples dropped because a value was not finite, or beyond what any sensor reads."""
        return int(sum(sensor.tally[kernels.INVALID] for sensor in self._all))

    @property
    def dropped(self) -> int:
        return self.late + self.invalid + self.unmatched

    @property
    def gaps(self) -> int:
        return max(self._runs - 1, 0)

    def check(self) -> None:
        """Raise InputError if, at present, a sensor is too slow or one sends without the other."""
        for sensor in self._active:
            if sensor.tally[kernels.KEPT] > 3 and (rate_hz := sensor.rate_hz):
                check_rate(rate_hz, sensor.name)
        for sensor, other in ((self._acc, self._gyro), (self._gyro, self._acc)):
            waiting_s = sum(rows[-1, 0] - rows[0, 0] for _, rows in sensor.stretches)
            if waiting_s > MISSING_AFTER_S or sum(len(r) for _, r in sensor.stretches) > MAX_WAITING_SAMPLES:
                raise InputError(
                    f"The {sensor.name} has sent {waiting_s:.0f} s of samples with none from the "
                    f"{other.name} for the same time. Switch the {other.name} on; both must use one clock."
                )

    def state(self) -> bytes:
        tallies = [sensor.tally.tolist() for sensor in self._all]
        stretches = [[(resets, rows.tobytes()) for resets, rows in sensor.stretches] for sensor in self._all]
        state = _State(1, self._origin_s, self._points, self._runs, self.unmatched, tallies, stretches)
        return msgspec.msgpack.encode(state)

    def restore(self, state: bytes) -> None:
        """Continue from what `state()` gave."""
        try:
            saved = msgspec.msgpack.decode(state, type=_State)
            tallies = np.array(saved.tallies).reshape(len(self._all), kernels.TALLY_SIZE)
            stretches = [
                deque(
                    _Stretch(resets, np.frombuffer(rows).reshape(-1, 1 + sensor.channels).copy())
                    for resets, rows in waiting
                    if rows
                )
                for sensor, waiting in zip(self._all, saved.stretches, strict=True)
            ]
        except (msgspec.DecodeError, ValueError) as error:
            raise InputError(f"This is not a resampler's state of this version: {error}") from error
        for sensor, tally, waiting in zip(self._all, tallies, stretches, strict=True):
            sensor.tally, sensor.stretches = tally, waiting
        self._active = (self._acc, self._gyro) if any(stretches[1:]) else (self._both,)
        self._origin_s, self._points = saved.origin_s, saved.points
        self._runs, self.unmatched = saved.runs, saved.unmatched

    def _switch(self, sensors: tuple[_Sensor, ...]) -> list[Run]:
        runs = self.flush()
        self._active = sensors
        return runs

    def _push_one(self, sensor: _Sensor, other: _Sensor, time_s: ArrayLike, xyz: ArrayLike) -> list[Run]:
        runs = self._switch((self._acc, self._gyro)) if len(self._active) != 2 else []
        if dropped := sensor.shed():
            self.unmatched += dropped
            self._origin_s = None
            for each in (sensor, other):  # Only one clock was reset: stop waiting for the other to follow.
                each.stretches = deque(_Stretch(0, rows) for _, rows in each.stretches)
        sensor.add(time_s, xyz, self._max_late_s)
        return runs + self._drain(ended=False)

    def _drain(self, *, ended: bool) -> list[Run]:
        """Resample wherever the sensors' oldest stretches overlap, until one has to wait for more samples."""
        runs: list[Run] = []
        acc, gyro = self._active[0], self._active[-1]
        while acc.stretches and gyro.stretches:
            (acc_resets, acc_rows), (gyro_resets, gyro_rows) = acc.stretches[0], gyro.stretches[0]
            acc_end, gyro_end = (acc_resets, acc_rows.item(-1, 0)), (gyro_resets, gyro_rows.item(-1, 0))
            if acc_resets == gyro_resets:
                start_s = max(acc_rows.item(0, 0), gyro_rows.item(0, 0))
                if not self._emit(start_s, min(acc_end, gyro_end)[1], ended, runs):
                    break
            first_to_end = acc if acc_end <= gyro_end else gyro
            if not ended and len(first_to_end.stretches) == 1:
                break
            first_to_end.stretches.popleft()
            self._origin_s = None
        return runs

    def _emit(self, start_s: float, end_s: float, ended: bool, runs: list[Run]) -> bool:
        """Add the grid points up to `end_s` to `runs`; False if some of them have to wait."""
        if self._origin_s is None:
            if end_s - start_s < STEP_S - ON_GRID_S:
                return True
            self._origin_s, self._points = start_s, 0
        origin_s, first = self._origin_s, self._points
        wanted = ready = int((end_s - origin_s + ON_GRID_S) * RATE_HZ) + 1 - first
        if wanted <= 0:
            return True
        samples = np.empty((wanted, 6), np.float32)
        for index, sensor in enumerate(self._active):
            complete = ended or len(sensor.stretches) > 1
            rows = sensor.stretches[0].rows
            ready = kernels.interpolate(rows, complete, origin_s, first, samples[:ready], 3 * index)
        if ready:
            runs.append(Run(origin_s + first / RATE_HZ, samples[:ready], first == 0))
            self._runs += first == 0
            self._points += ready
            for sensor in self._active:
                sensor.forget_before(origin_s + self._points / RATE_HZ)
        return ready == wanted
