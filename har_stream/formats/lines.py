"""A board's stream of text, in blocks of any size, to readings."""

import numpy as np

from har_stream.errors import InputError
from har_stream.formats import units
from har_stream.formats.lines_layout import Layout, RowFinder
from har_stream.formats.lines_units import NO_RATE, LineCounter, UnitJudge
from har_stream.formats.options import ReadOptions
from har_stream.pipeline.device import Readings
from har_stream.records import Doubles
from har_stream.signal.resample import check_rate

MAX_LINE_BYTES = 4096
"""Longer lines are skipped."""
PAUSE_S = 1.0
"""Without timestamps, an unusual silence of this length is a gap."""


class LineDecoder:
    """Never raises on what it is fed: lines that it cannot use are counted, and `problem` says why."""

    def __init__(self, stated: ReadOptions) -> None:
        _check(stated)
        self._stated = stated
        self._finder = RowFinder(stated.columns)
        self._counter = LineCounter(stated.rate_hz)
        self._judge: UnitJudge | None = None
        self._dropped_earlier = 0
        self._unfinished = b""
        self._arrival_s: float | None = None
        self._waited_s = 0.0
        self._unit_problem: str | None = None
        self.last_line = ""

    @property
    def problem(self) -> str | None:
        return self._finder.problem or self._unit_problem

    @property
    def skipped(self) -> int:
        return self._finder.skipped + self._dropped_earlier + (self._judge.dropped if self._judge else 0)

    @property
    def holds_rows(self) -> bool:
        """Whether samples wait for their rate or units to be judged."""
        return self._counter.waiting or bool(self._judge and self._judge.waiting)

    def feed(self, data: bytes, arrival_s: float = 0.0, waited_s: float = 0.0) -> list[Readings]:
        """Take a block that arrived after `waited_s` of silence. A line counts only once its end is in."""
        if self._arrival_s is not None and waited_s > max(PAUSE_S, 3 * self._waited_s):
            self._counter.pause(arrival_s - self._arrival_s)
        self._arrival_s, self._waited_s = arrival_s, waited_s
        whole, _, unfinished = (self._unfinished + data).replace(b"\r", b"\n").rpartition(b"\n")
        self._unfinished = unfinished[: MAX_LINE_BYTES + 1]
        text = whole.decode("utf-8-sig", "replace").replace('"', "").replace("\u2212", "-")
        lines = [line for line in text.split("\n") if 0 < len(line) <= MAX_LINE_BYTES]
        self.last_line = lines[-1] if lines else self.last_line
        readings = []
        for layout, rows in self._finder.find(lines):
            try:
                if rows and len(table := self._convert(layout, np.array(rows), arrival_s)):
                    readings.append(Readings(table[:, 0], table[:, 1:]))
                    self._unit_problem = None
            except InputError as error:
                self._unit_problem = str(error)
        return readings

    def reconnect(self) -> None:
        """What comes next continues no line, comes after a gap, and may be in other units."""
        self._unfinished = b""
        self._counter.pause(PAUSE_S)
        self._dismiss_judge()
        self._finder.forget_header()

    def end(self) -> None:
        """Note it as a problem if the stream ended before its rate or units were known."""
        if self._counter.waiting:
            self._unit_problem = NO_RATE
        elif self._judge and self._judge.waiting and not self._unit_problem:
            self._unit_problem = (
                "The lines ended before their units could be told. Pass --acc-unit and --gyro-unit."
            )

    def _dismiss_judge(self) -> None:
        self._dropped_earlier += self._judge.dropped if self._judge else 0
        self._judge = None

    def _convert(self, layout: Layout, rows: Doubles, arrival_s: float) -> Doubles:
        if self._judge is None or self._judge.layout != layout:
            self._dismiss_judge()
            self._judge = UnitJudge(layout, self._stated)
        if self._judge.counted:
            rows = self._counter.stamp(rows[:, -6:], arrival_s)
        return self._judge.convert(rows)


def _check(stated: ReadOptions) -> None:
    units.acc_scale(stated.acc_unit or "g")
    units.gyro_scale(stated.gyro_unit or "rad/s")
    if (stated.time_unit or "s") not in units.TIME_UNITS:
        raise InputError(f"The time unit {stated.time_unit!r} is not one of {', '.join(units.TIME_UNITS)}.")
    if stated.rate_hz is not None:
        check_rate(stated.rate_hz, "device")
