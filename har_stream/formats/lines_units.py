"""Giving a board's rows a clock and units, where its lines state neither."""

import logging
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from har_stream.errors import InputError
from har_stream.formats import units
from har_stream.formats.lines_layout import Layout
from har_stream.formats.options import ReadOptions
from har_stream.records import Doubles

MAX_HELD_ROWS = 10_000
"""How many rows may wait while their rate or units are judged."""

_FIRST_COUNT_S, _LATER_COUNT_S = 2.0, 10.0
_JUDGE_ACC_S, _JUDGE_GYRO_S, _GIVE_UP_S = 0.5, 2.0, 8.0
_JUDGE_TIME_ROWS = 10
_RESTING_GYRO = 0.5
"""Below this, in either unit, the device hardly turns, and the unit can be left open."""
_FASTEST_RAD_S = 40.0
_TOO_FAST_ROWS = 5

NO_RATE = "The lines have no timestamps, and do not arrive at their own pace. Pass their rate with --rate."
_NO_CLOCK = (
    "The first column does not advance like a time in s, ms or us. "
    "Pass --time-unit if it is a time, --rate if it counts samples, or --columns if it is neither."
)
_NO_GYRO_UNIT = (
    "The gyroscope's unit cannot be told from its values. "
    "Pass --gyro-unit with rad/s, deg/s or the counts per deg/s, such as 131."
)

log = logging.getLogger(__name__)


class LineCounter:
    """Spaces rows evenly. USB delivers lines in bursts, so arrival times give the rate but no row's time."""

    def __init__(self, rate_hz: float | None) -> None:
        self._measures = rate_hz is None
        self._rate_hz = rate_hz
        self._held = np.empty((0, 6))
        self._next_s = 0.0
        self._count_start_s: float | None = None
        self._count = 0

    @property
    def waiting(self) -> bool:
        return len(self._held) > 0

    def pause(self, duration_s: float) -> None:
        self._next_s += duration_s if self._next_s else 0  # The first row is at zero.
        self._count_start_s = None
        self._held = self._held[:0]

    def stamp(self, values: Doubles, arrival_s: float) -> Doubles:
        """Rows of shape (n, 7), time first, for `values`, shape (n, 6). None come until the rate is known."""
        if self._measures and len(values):
            self._measure(len(values), arrival_s)
        values = np.concatenate([self._held, values])
        if self._rate_hz is None:
            self._held = values[-MAX_HELD_ROWS:]
            return np.empty((0, 7))
        self._held = values[:0]
        time_s = self._next_s + np.arange(len(values)) / self._rate_hz
        self._next_s += len(values) / self._rate_hz
        return np.column_stack([time_s, values])

    def _measure(self, rows: int, arrival_s: float) -> None:
        if self._count_start_s is not None:  # The first block is not counted: it may be a backlog.
            self._count += rows
            elapsed_s = arrival_s - self._count_start_s
            if elapsed_s < (_FIRST_COUNT_S if self._rate_hz is None else _LATER_COUNT_S):
                return
            if self._rate_hz is None and self._count > MAX_HELD_ROWS:
                self._count_start_s = None
                raise InputError(NO_RATE)
            self._rate_hz = self._count / elapsed_s
        self._count_start_s, self._count = arrival_s, 0


class _Basics(NamedTuple):
    time_unit: str
    acc_unit: str
    rate_hz: float


class UnitJudge:
    """Converts rows to s, g and rad/s. Rows are held until physics tells the units that nobody stated.

    Rows whose time is in s and whose acceleration is in g are a recording's, so they are in rad/s.
    """

    def __init__(self, layout: Layout, stated: ReadOptions) -> None:
        self.layout = layout
        self.counted = not layout.timed or stated.rate_hz is not None
        self._time_unit = "s" if self.counted else stated.time_unit or layout.time_unit
        self._acc_unit = stated.acc_unit or layout.acc_unit
        self._gyro_unit = stated.gyro_unit or layout.gyro_unit
        self._gyro_stated = self._gyro_unit is not None
        self._held = np.empty((0, 7))
        self._basics: _Basics | None = None
        self._too_fast = self._zero_rows = 0
        self._announced: str | None = ""
        self.dropped = 0

    @property
    def waiting(self) -> bool:
        return len(self._held) > 0

    def convert(self, rows: Doubles) -> Doubles:
        """Rows of shape (n, 7) in, the rows that are now due out. InputError if a unit cannot be told."""
        finite = np.isfinite(rows).all(axis=1)
        self.dropped += len(rows) - int(np.count_nonzero(finite))
        rows = self._held = np.concatenate([self._held, rows[finite]])
        try:
            basics = self._basics = self._basics or self._settle(rows)
            self._zero_rows = 0 if rows[:, 1:4].any() else self._zero_rows + len(rows)
            if basics and self._zero_rows > basics.rate_hz:
                raise InputError("The acceleration is zero on all axes. Check the sensor's wires and power.")
            gyro_unit = self._judge_gyro(rows, basics) if basics else None
            if gyro_unit is None and len(rows) > MAX_HELD_ROWS:
                raise InputError(_NO_CLOCK)
        except InputError:
            self.dropped += len(rows)
            self._held = rows[:0]
            raise
        if not (basics and gyro_unit):
            return rows[:0]
        self._held = rows[:0]
        if self._announced != self._gyro_unit:
            self._announced = self._gyro_unit
            self._announce(basics)
        return rows * _scales(basics, gyro_unit)

    def _settle(self, rows: Doubles) -> _Basics | None:
        """The clock and the acceleration's unit, told or checked. None while more rows may help."""
        if len(rows) < (2 if self._time_unit else _JUDGE_TIME_ROWS):
            return None
        times, acc = rows[:, 0], rows[:, 1:4]
        time_unit, step = self._time_unit or units.infer_time_unit(times), units.typical_step(times)
        if not (time_unit and step and np.mean(np.diff(times) >= 0) > 0.85):
            raise InputError(_NO_CLOCK)
        rate_hz = 1 / (step * units.TIME_UNITS[time_unit])
        if len(rows) < _JUDGE_ACC_S * rate_hz:
            return None
        try:
            if not (acc_unit := self._acc_unit or units.infer_acc_unit(acc, rate_hz)):
                raise InputError(_no_acc_unit(acc, rate_hz))
            units.check_gravity(acc * units.acc_scale(acc_unit), rate_hz)
        except InputError:
            if len(rows) > _JUDGE_GYRO_S * rate_hz:
                raise
            return None
        if not (self._gyro_unit or self.counted) and (time_unit, acc_unit) == ("s", "g"):
            self._gyro_unit = "rad/s"
        return _Basics(time_unit, acc_unit, rate_hz)

    def _judge_gyro(self, rows: Doubles, basics: _Basics) -> str | None:
        """The gyroscope's unit for these rows. None while more rows may help."""
        turning = np.abs(rows[:, 4:]).max(axis=1)
        if self._gyro_unit:
            # A spell of values too large for rad/s overrules a judgement; one garbled line does not.
            too_fast = int(np.count_nonzero(turning > _FASTEST_RAD_S))
            self._too_fast = self._too_fast + too_fast if 10 * too_fast > len(rows) else 0
            if self._too_fast >= _TOO_FAST_ROWS and not self._gyro_stated:
                self._gyro_unit = "deg/s"
            return self._gyro_unit
        if (turning < _RESTING_GYRO).all():
            return "rad/s"
        if len(rows) < _JUDGE_GYRO_S * basics.rate_hz:
            return None
        acc_g = rows[:, 1:4] * units.acc_scale(basics.acc_unit)
        self._gyro_unit = units.infer_gyro_unit(acc_g, rows[:, 4:], basics.rate_hz)
        if self._gyro_unit or np.median(turning) < _RESTING_GYRO:
            return self._gyro_unit or "rad/s"
        if len(rows) > _GIVE_UP_S * basics.rate_hz:
            raise InputError(_NO_GYRO_UNIT)
        return None

    def _announce(self, basics: _Basics) -> None:
        log.info(
            "Time from %s; acceleration in %s; angular rate in %s.",
            f"counting lines at {basics.rate_hz:.0f} Hz"
            if self.counted
            else f"timestamps in {basics.time_unit}",
            _spelled(basics.acc_unit, "g"),
            _spelled(self._gyro_unit, "deg/s"),
        )


@lru_cache(maxsize=4)
def _scales(basics: _Basics, gyro_unit: str) -> Doubles:
    acc_scale, gyro_scale = units.acc_scale(basics.acc_unit), units.gyro_scale(gyro_unit)
    return np.repeat([units.TIME_UNITS[basics.time_unit], acc_scale, gyro_scale], [1, 3, 3])


def _no_acc_unit(acc: Doubles, rate_hz: float) -> str:
    return (
        f"The acceleration's steady part is {units.steady_level(acc, rate_hz):.4g}, which is not gravity "
        "in g or m/s2. It must include gravity. For raw counts, pass the counts per g and per deg/s, such as "
        "--acc-unit 16384 --gyro-unit 131."
    )


def _spelled(unit: str | None, counted: str) -> str:
    if unit is None:
        return "a unit that will show once the device turns"
    return f"{unit} counts per {counted}" if unit[0].isdigit() else unit
