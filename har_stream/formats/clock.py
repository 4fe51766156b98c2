"""From a table's time column, or a stated rate, to seconds that only move forward."""

from typing import NamedTuple

import numpy as np

from har_stream.errors import InputError
from har_stream.formats.layout import Table
from har_stream.formats.options import MAX_RATE_HZ
from har_stream.formats.quality import EPOCH_S
from har_stream.formats.units import TIME_UNITS, infer_time_unit, typical_step
from har_stream.records import Doubles

Pauses = tuple[tuple[float, float], ...]
"""Pairs of seconds: from the first on, the second is added to a time column that leaves pauses out."""

JOIN_GAP_S = 10.0
"""The gap put where a clock was reset, and between the trials of one person."""
_MAX_DISORDER_S = 5.0
_OUTLIER_S = 1.0
_BURST_SHARE = 0.2
"""Rows closer than this share of the mean step belong to one burst."""


class Clock(NamedTuple):
    position: int | None
    """The time column; None if rows are counted instead."""
    scale_s: float
    """Seconds per unit of that column, or per row."""
    description: str
    burst_row_s: float | None = None
    """The mean step between rows, if they were stamped in bursts as they arrived."""

    def spread(self, time_s: Doubles) -> Doubles:
        """Ordered times, with the rows of each burst spaced evenly up to the next."""
        if self.burst_row_s is None or not len(time_s):
            return time_s
        firsts = np.flatnonzero(np.diff(time_s, prepend=-np.inf) > _BURST_SHARE * self.burst_row_s)
        counts = np.diff(firsts, append=len(time_s))
        steps_s = np.diff(time_s[firsts], append=np.inf) / counts
        steps_s[steps_s > 3 * self.burst_row_s] = self.burst_row_s
        within = np.arange(len(time_s)) - np.repeat(firsts, counts)
        return np.repeat(time_s[firsts], counts) + within * np.repeat(steps_s, counts)


def choose_clocks(heads: list[tuple[Table, dict[int, Doubles]]], unit: str | None) -> list[Clock]:
    """A clock for each table, given its first values by column. The tables must share its origin.

    Times since 1970 come first. A column that a spreadsheet has rounded gives way to the next.
    """
    if unit is not None and unit not in TIME_UNITS:
        raise InputError(f"The time unit {unit!r} is not one of {', '.join(TIME_UNITS)}.")
    offers = [_usable_clocks(table, head, unit) for table, head in heads]
    for kind in sorted({kind for offer in offers for kind in offer}):
        if all(kind in offer for offer in offers):
            return [offer[kind] for offer in offers]
    raise InputError("Its files do not share a clock: some count from 1970 and some do not.")


def _usable_clocks(table: Table, head: dict[int, Doubles], unit: str | None) -> dict[int, Clock]:
    """Clocks by kind: 0 for numbers since 1970, 1 for dates in text, 2 for any other."""
    clocks: dict[int, Clock] = {}
    problems = []
    for at, column in table.columns.items():
        if column.quantity != "time":
            continue
        name, is_text = table.names[at], at in table.text_times
        times = head[at][np.isfinite(head[at])]
        step = typical_step(times)
        found = "s" if is_text else unit or column.unit or infer_time_unit(times)
        step_s = step * TIME_UNITS[found or "s"]
        advancing = float(np.mean(np.diff(times) > 0)) if step else 0.0
        if not len(times):
            problems.append(f"{name!r} holds no plain numbers or times")
        elif not step or np.median(np.diff(times)) < 0:
            problems.append(f"{name!r} does not increase")
        elif found is None:
            problems.append(f"{name!r} rises by {step:g} a row, in a unit that cannot be told (--time-unit)")
        elif advancing < 0.4 and step_s > 0.4:
            problems.append(f"{name!r} is too coarse, with {1 / advancing:.0f} rows to each {step_s:.3g} s")
        elif not 0.5 / MAX_RATE_HZ < step_s < 2:
            problems.append(
                f"{name!r} gives {1 / step_s:.3g} rows a second if it is in {found} (--time-unit)"
            )
        else:
            scale_s = TIME_UNITS[found]
            kind = int(is_text) if np.median(times) * scale_s > EPOCH_S else 2
            description = f"{name!r}, {'as text' if is_text else f'in {found}'}"
            clock = Clock(at, scale_s, description)
            if np.mean(np.diff(times) < _BURST_SHARE * step * advancing) > 0.6:
                clock = Clock(
                    at, scale_s, f"{description}, stamped in bursts and evened out", step_s * advancing
                )
            clocks.setdefault(kind, clock)
    if not clocks:
        raise InputError(
            f"The sample rate is not known: {problems[0] if problems else 'there is no time column'}. "
            "Pass the rows per second with --rate, such as --rate 104."
        )
    return clocks


class Timeline:
    """Puts one table's rows in order of time, block by block.

    After a clock reset, time goes on from where it was, a gap later. The tables of a recording share
    `offsets_s`, the shift after each reset, so that they stay aligned.
    """

    def __init__(self, clock: Clock, pauses: Pauses, offsets_s: list[float]) -> None:
        self._clock = clock
        self._pauses = np.array([(-np.inf, 0.0), *pauses]).T
        self._offsets_s = offsets_s
        self._rows = 0
        self._resets = 0
        self._first_s = self._last_s = np.nan

    def place(self, block: Doubles) -> Doubles:
        """The block with seconds in its first row, in order, without rows whose time is missing or absurd."""
        if self._clock.position is None:
            counted = np.arange(self._rows, self._rows + block.shape[1]) * self._clock.scale_s
            self._rows += block.shape[1]
            return np.vstack([counted + self._offsets_s[0], block])
        block[0] *= self._clock.scale_s
        if len(self._pauses[0]) > 1:
            block[0] += self._pauses[1][self._pauses[0].searchsorted(block[0], "right") - 1]
        if np.diff(block[0], prepend=self._last_s).min() >= 0:  # False for NaN, so for the first block too.
            self._last_s = block[0, -1]
            block[0] += self._offsets_s[self._resets]
        else:
            block = self._repair(block)
        block[0] = self._clock.spread(block[0])
        return block

    def _repair(self, block: Doubles) -> Doubles:
        block = block.compress(np.isfinite(block[0]), axis=1)
        if block.shape[1] > 2:
            around_s = np.pad(block[0], 1, "reflect")
            before_s, after_s = around_s[:-2], around_s[2:]
            stray = (abs(block[0] - before_s) > _OUTLIER_S) & (abs(after_s - before_s) < _OUTLIER_S / 2)
            block = block.compress(~stray, axis=1)
        time_s = block[0]
        if not len(time_s):
            return block
        if np.isnan(self._first_s):
            self._first_s = self._last_s = time_s[0]
        steps_s = np.diff(time_s, prepend=self._last_s)
        restarted = (steps_s < -_OUTLIER_S) & (time_s < self._first_s + _OUTLIER_S / 2)
        resets = (steps_s < -_MAX_DISORDER_S) | restarted
        known = self._resets
        for step_s in steps_s[resets].tolist():
            self._resets += 1
            if self._resets == len(self._offsets_s):
                self._offsets_s.append(self._offsets_s[-1] - step_s + JOIN_GAP_S)
        self._last_s = time_s[-1]
        time_s += np.array(self._offsets_s[known : self._resets + 1])[np.cumsum(resets)]
        return block.take(np.argsort(time_s, kind="stable"), axis=1)
