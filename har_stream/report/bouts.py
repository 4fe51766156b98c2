"""Predictions gathered into bouts: unbroken stretches of one activity."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from har_stream.constants import HOP_S, WINDOW_S
from har_stream.records import Prediction

_EDGE_S = (WINDOW_S - HOP_S) / 2


class Bout(NamedTuple):
    start_s: float
    end_s: float
    activity: str
    confidence: float
    """The mean over its windows."""


class Total(NamedTuple):
    activity: str
    duration_s: float
    share: float
    bouts: int


class Bouts:
    """A prediction stands for the middle of its window, and for the window's edge too beside a gap."""

    def __init__(self) -> None:
        self._last: Prediction | None = None
        self._start_s = self._confidence = 0.0
        self._windows = 0
        self._durations_s: dict[str, float] = {}
        self._counts: Counter[str] = Counter()

    def add(self, predictions: Iterable[Prediction]) -> list[Bout]:
        """Take one device's next predictions, and return the bouts that they end."""
        ended = []
        for prediction in predictions:
            last = self._last
            if last is None or abs(prediction.start_s - last.start_s - HOP_S) > 1e-3:
                ended += self.finish()
                self._start_s = prediction.start_s
            elif prediction.activity != last.activity:
                ended.append(self._end(last.activity, last.end_s - _EDGE_S))
            self._last = prediction
            self._confidence += prediction.confidence
            self._windows += 1
        return ended

    def finish(self) -> list[Bout]:
        """End the bout that is going on, if any."""
        last, self._last = self._last, None
        return [self._end(last.activity, last.end_s)] if last else []

    def totals(self) -> list[Total]:
        """The time in each activity over the ended bouts, longest first."""
        whole_s = sum(self._durations_s.values())
        return [
            Total(activity, duration_s, duration_s / whole_s, self._counts[activity])
            for activity, duration_s in sorted(self._durations_s.items(), key=lambda item: -round(item[1], 3))
        ]

    def _end(self, activity: str, end_s: float) -> Bout:
        bout = Bout(self._start_s, end_s, activity, self._confidence / self._windows)
        self._durations_s[activity] = self._durations_s.get(activity, 0.0) + end_s - self._start_s
        self._counts[activity] += 1
        self._start_s, self._confidence, self._windows = end_s, 0.0, 0
        return bout


def clock_text(seconds: float) -> str:
    """A time or duration to a tenth of a second.

    >>> clock_text(75.04), clock_text(3725)
    ('1:15.0', '1:02:05.0')
    """
    minutes, tenths = divmod(round(abs(seconds) * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{'-' if seconds <= -0.05 else ''}{hours}:{tenths // 10:02}.{tenths % 10}"
