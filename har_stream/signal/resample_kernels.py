"""The resampler's two loops. Both work on rows of (time_s, values...) in float64."""

import numpy as np

from har_stream.constants import MAX_SAMPLE_VALUE, RATE_HZ
from har_stream.jit import kernel, part
from har_stream.records import Doubles, Floats

MIN_RATE_HZ = 10.0
"""Below this the answers are too often wrong: see docs/recordings.md."""
SLOW_STEP_S = 1.1 / MIN_RATE_HZ
GAP_S = 0.25
"""A longer step between samples is a gap; a shorter one is bridged."""
MAX_TIME_S = 1e11
STEP_S = 1 / RATE_HZ
ON_GRID_S = 1e-4
REACH_S = 4 * STEP_S
"""How far the low-pass filter looks to each side of a grid point."""

KEPT, LATE, INVALID, STEPS, STEPS_S, RECENT_STEP_S, LAST_STEP_S = range(7)
"""Positions in a sensor's tally."""
TALLY_SIZE = 7

_MAX_FILTER_STEP_S = 1.2 * STEP_S
_TAPS_PER_S = 2048 / REACH_S
_OFFSETS_S = np.arange(2050) / _TAPS_PER_S
_LANCZOS = np.sinc(_OFFSETS_S / STEP_S) * np.sinc(_OFFSETS_S / REACH_S)


@kernel
def admit(rows: Doubles, read: int, kept: int, tally: Doubles, max_late_s: float) -> tuple[int, int, bool]:
    """Move the usable rows from `read` on up behind the `kept` ones, and count the rest.

    Stops after a row that starts a new stretch: one that follows a gap, a clock reset or too slow a rate.
    Returns the new `read` and `kept`, and whether it stopped for that reason.
    """
    while read < len(rows):
        row = read
        read += 1
        valid = abs(rows[row, 0]) < MAX_TIME_S
        for column in range(1, rows.shape[1]):
            valid &= abs(rows[row, column]) <= MAX_SAMPLE_VALUE
        if not valid:
            tally[INVALID] += 1
            continue
        step_s = rows[row, 0] - rows[kept - 1, 0] if kept else np.nan
        if -max_late_s <= step_s <= 0:
            tally[LATE] += 1
            continue
        if row != kept:
            for column in range(rows.shape[1]):
                rows[kept, column] = rows[row, column]
        kept += 1
        tally[KEPT] += 1
        if step_s < 0:
            return read, kept, True
        if step_s > 0:
            if step_s <= GAP_S or tally[LAST_STEP_S] > GAP_S:  # One gap alone says nothing of the rate.
                share = 0.125 if tally[RECENT_STEP_S] else 1.0
                tally[RECENT_STEP_S] += share * (step_s - tally[RECENT_STEP_S])
            tally[LAST_STEP_S] = step_s
            if step_s > GAP_S or tally[RECENT_STEP_S] > SLOW_STEP_S:
                return read, kept, True
            tally[STEPS] += 1
            tally[STEPS_S] += step_s
    return read, kept, False


@part
def _in_range(value: float) -> float:
    """Interpolation overshoots, and must not leave the range that the recognizer takes."""
    return min(max(value, -MAX_SAMPLE_VALUE), MAX_SAMPLE_VALUE)


@kernel
def interpolate(rows: Doubles, ended: bool, origin_s: float, first: int, out: Floats, column: int) -> int:
    """Fill `out`, from `column` on, with the values at grid points `first`, `first + 1`, ...

    A sample on the grid is copied, unless the input is faster than the grid. Input at about the grid's rate
    or above goes through a Lanczos low-pass filter at 25 Hz; sparser input is joined by a cubic spline.
    Returns how many points were filled: the rest need samples that have not come, unless `rows` has `ended`.
    """
    last = len(rows) - 1
    channels = rows.shape[1] - 1
    at = low = high = 0
    for point in range(len(out)):
        time_s = origin_s + (first + point) * STEP_S
        while at < last and rows[at + 1, 0] <= time_s + ON_GRID_S:
            at += 1
        before, after, beyond = max(at - 1, 0), min(at + 1, last), min(at + 2, last)
        sparse = at == 0 or rows[at, 0] - rows[before, 0] > STEP_S - 2 * ON_GRID_S
        if (sparse and time_s - rows[at, 0] <= ON_GRID_S) or (ended and at == last):
            for channel in range(channels):
                out[point, column + channel] = rows[at, 1 + channel]
            continue
        if not ended and (at + 2 > last or rows[last, 0] < time_s + REACH_S):
            return point

        while rows[low + 1, 0] <= time_s - REACH_S:
            low += 1
        while high < last and rows[high, 0] < time_s + REACH_S:
            high += 1
        dense = rows[low, 0] <= time_s - REACH_S and rows[high, 0] >= time_s + REACH_S
        for row in range(low, high):
            dense &= rows[row + 1, 0] - rows[row, 0] <= _MAX_FILTER_STEP_S
        if dense:
            for axis in range(0, channels, 3):
                total = x = y = z = 0.0
                for row in range(low + 1, high):
                    weight = _LANCZOS[int(abs(rows[row, 0] - time_s) * _TAPS_PER_S + 0.5)]
                    weight *= rows[row + 1, 0] - rows[row - 1, 0]
                    total += weight
                    x += weight * rows[row, axis + 1]
                    y += weight * rows[row, axis + 2]
                    z += weight * rows[row, axis + 3]
                out[point, column + axis] = _in_range(x / total)
                out[point, column + axis + 1] = _in_range(y / total)
                out[point, column + axis + 2] = _in_range(z / total)
            continue

        step_s = rows[after, 0] - rows[at, 0]
        u = max(time_s - rows[at, 0], 0.0) / step_s
        across = u * u * (3 - 2 * u)
        leaving = u * (1 - u) * (1 - u) * step_s / (rows[after, 0] - rows[before, 0])
        arriving = u * u * (u - 1) * step_s / (rows[beyond, 0] - rows[at, 0])
        for channel in range(1, channels + 1):
            out[point, column + channel - 1] = _in_range(
                rows[at, channel]
                + across * (rows[after, channel] - rows[at, channel])
                + leaving * (rows[after, channel] - rows[before, channel])
                + arriving * (rows[beyond, channel] - rows[at, channel])
            )
    return len(out)
