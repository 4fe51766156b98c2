"""The geometry of a replay report's charts. Each is drawn in a WIDTH by HEIGHT box, stretched to fit."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from har_stream.records import Span
from har_stream.report.bouts import Bout, clock_text
from har_stream.report.trace import BINS, Trace

WIDTH = 10_000
HEIGHT = 1000
_TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)


class TimeAxis(NamedTuple):
    start_s: float
    end_s: float
    origin_s: float
    """The time that is shown as 0:00."""

    def share(self, time_s: float) -> float:
        return (time_s - self.start_s) / (self.end_s - self.start_s)

    def ticks(self) -> list[tuple[float, str]]:
        """Up to ten round times: each one's share of the width, and its text."""
        least_s = (self.end_s - self.start_s) / 9
        step_s = next((step for step in _TICK_STEPS_S if step >= least_s), 86400 * math.ceil(least_s / 86400))
        first, last = ((time_s - self.origin_s) / step_s for time_s in (self.start_s, self.end_s))
        shown_s = [tick * step_s for tick in range(math.ceil(first), math.floor(last) + 1)]
        return [(self.share(self.origin_s + tick_s), clock_text(tick_s)[:-2]) for tick_s in shown_s]


class SignalChart(NamedTuple):
    title: str
    limit: float
    """The value at the top; the bottom is its negative."""
    paths: list[str]
    """SVG paths for x, y and z."""


def signal_charts(trace: Trace, axis: TimeAxis) -> list[SignalChart]:
    """Each channel as the band between its lowest and highest values, broken at gaps."""
    x = np.minimum(WIDTH * axis.share(axis.start_s + trace.bin_s) * (np.arange(BINS) + 0.5), WIDTH).round()
    filled = np.flatnonzero(~np.isnan(trace.low[:, 0]))
    edges = [0, *(np.flatnonzero(np.diff(filled) > 1) + 1).tolist(), len(filled)]
    stretches = [filled[first:end] for first, end in pairwise(edges)]
    charts = []
    for title, first in (("Acceleration, g", 0), ("Angular rate, rad/s", 3)):
        low, high = trace.low[:, first : first + 3], trace.high[:, first : first + 3]
        limit = max(math.ceil(float(np.nanmax(np.abs([low, high])))), 1)
        top, bottom = (np.round(HEIGHT / 2 * (1 - values / limit)) for values in (high, low))
        paths = [
            "".join(_band(x[bins], top[bins, channel], bottom[bins, channel]) for bins in stretches)
            for channel in range(3)
        ]
        charts.append(SignalChart(title, limit, paths))
    return charts


def _band(x: np.ndarray, top: np.ndarray, bottom: np.ndarray) -> str:
    points = np.concatenate([np.column_stack([x, top]), np.column_stack([x, bottom])[::-1]]).astype(int)
    return f"M{' '.join(map(str, points.ravel().tolist()))}Z"


def bar_paths(stretches: Iterable[Bout | Span], axis: TimeAxis) -> dict[str, str]:
    """By activity, an SVG path with a bar for each stretch. Bars that would touch are joined."""
    bars: dict[str, list[list[int]]] = {}
    for stretch in stretches:
        left, right = (round(WIDTH * axis.share(time_s)) for time_s in (stretch.start_s, stretch.end_s))
        own = bars.setdefault(stretch.activity, [])
        if not own or left > own[-1][1]:
            own.append([left, right])
        own[-1][1] = max(right, left + 1)
    return {
        name: "".join(f"M{left} 0H{right}V{HEIGHT}H{left}Z" for left, right in own)
        for name, own in bars.items()
    }
