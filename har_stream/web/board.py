"""What the view shows of each device. Recognition writes it and the server reads it, under a brief lock."""

import threading
import time
from collections import deque
from itertools import islice, pairwise

import msgspec
import numpy as np

from har_stream.constants import HOP_S, RATE_HZ
from har_stream.pipeline.device import Device
from har_stream.records import Prediction, Run

KEPT_SAMPLES = 3600 * RATE_HZ
MAX_KEPT_DEVICES = 8
"""Samples are kept for the first devices, and then for those looked at last."""
MAX_BOUTS = 200
TIMELINE_S = 600.0
MAX_LISTED_DEVICES = 60
CHART_SAMPLES = 10 * RATE_HZ
SILENCE_S = 3.0

Bout = tuple[str | None, float]
"""An activity, or None for a gap, and its duration in seconds."""


class Status(msgspec.Struct, frozen=True, gc=False):
    rate_hz: float | None
    dropped: int
    gaps: int
    problem: str | None
    scores: dict[str, float]
    upright: bool
    model: str
    lessons: int
    teaching: str | None
    lesson_left_s: float


class Notice(msgspec.Struct, frozen=True):
    number: int = 0
    text: str = ""
    ok: bool = True


class DevicePage(msgspec.Struct, frozen=True):
    name: str
    status: Status
    notice: Notice
    silent: bool
    activity: str | None
    confidence: float
    timeline: list[Bout]
    totals_s: dict[str, float]
    row_count: int
    rows: list[list[float]]
    rows_restart: bool
    """True if `rows` do not continue those that the viewer has seen."""


class _History:
    """A ring of a device's latest samples. The system gives it memory only as it fills."""

    def __init__(self) -> None:
        self._time_s = np.empty(KEPT_SAMPLES)
        self._samples = np.empty((KEPT_SAMPLES, 6), np.float32)
        self.count = 0

    def add(self, run: Run) -> None:
        steps = np.arange(len(run.samples))[-KEPT_SAMPLES:]
        places = (self.count + steps) % KEPT_SAMPLES
        self._time_s[places], self._samples[places] = run.start_s + steps / RATE_HZ, run.samples[steps]
        self.count += len(run.samples)

    def latest(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        places = np.arange(max(self.count - most, 0), self.count) % KEPT_SAMPLES
        return self._time_s[places], self._samples[places]


class _Track:
    def __init__(self, status: Status) -> None:
        self.status = status
        self.notice = Notice()
        self.heard_s = time.monotonic()
        self.latest: Prediction | None = None
        self.bouts: deque[Bout] = deque(maxlen=MAX_BOUTS)
        self.totals_s: dict[str, float] = {}

    def add(self, prediction: Prediction) -> None:
        if self.latest and abs(missed_s := prediction.start_s - self.latest.start_s - HOP_S) > HOP_S / 2:
            self.bouts.append((None, max(missed_s, HOP_S)))
        activity = prediction.activity
        earlier_s = self.bouts.pop()[1] if self.bouts and self.bouts[-1][0] == activity else 0.0
        self.bouts.append((activity, earlier_s + HOP_S))
        self.totals_s[activity] = self.totals_s.get(activity, 0.0) + HOP_S
        self.latest = prediction

    @property
    def silent(self) -> bool:
        return time.monotonic() - self.heard_s > SILENCE_S

    def timeline(self) -> list[Bout]:
        """The bouts of the last TIMELINE_S."""
        shown, left_s = [], TIMELINE_S
        for activity, duration_s in reversed(self.bouts):
            if left_s > 0:
                shown.append((activity, min(duration_s, left_s)))
                left_s -= duration_s
        return shown[::-1]


class Board:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tracks: dict[str, _Track] = {}
        self._histories: dict[str, _History] = {}

    def show(self, device: Device, runs: list[Run], predictions: list[Prediction]) -> None:
        status = _status(device)
        with self._lock:
            track = self._tracks.get(device.name)
            if track is None:
                track = self._tracks[device.name] = _Track(status)
                if len(self._histories) < MAX_KEPT_DEVICES:
                    self._histories[device.name] = _History()
            track.status = status
            if runs:
                track.heard_s = time.monotonic()
            for prediction in predictions:
                track.add(prediction)
            if history := self._histories.get(device.name):
                for run in runs:
                    history.add(run)

    def tell(self, name: str, text: str, ok: bool = True) -> None:
        with self._lock:
            if track := self._tracks.get(name):
                track.notice = Notice(track.notice.number + 1, text, ok)

    def forget(self, name: str) -> None:
        with self._lock:
            self._tracks.pop(name, None)
            self._histories.pop(name, None)

    def problem(self, name: str) -> str | None:
        with self._lock:
            return self._tracks[name].status.problem if name in self._tracks else None

    def listing(self, find: str) -> tuple[list[tuple[str, str | None]], int]:
        """The first devices whose names hold `find`, with their activities, and the count of all devices."""
        with self._lock:
            tracks = list(self._tracks.items())
        found = islice((pair for pair in tracks if find.lower() in pair[0].lower()), MAX_LISTED_DEVICES)
        return [(name, t.latest.activity if t.latest and not t.silent else None) for name, t in found], len(
            tracks
        )

    def chosen(self, name: str | None) -> str | None:
        """That device if it is here, or else the first that is sending, or else the first."""
        with self._lock:
            if name in self._tracks:
                return name
            sending = (name for name, track in self._tracks.items() if not track.silent)
            return next(sending, next(iter(self._tracks), None))

    def page(self, name: str, seen: tuple[str, int] | None) -> DevicePage | None:
        """`seen` is the device and `row_count` of the viewer's last page."""
        with self._lock:
            if (track := self._tracks.get(name)) is None:
                return None
            history = self._histories[name] = (
                self._histories.pop(name) if name in self._histories else _History()
            )
            if len(self._histories) > MAX_KEPT_DEVICES:
                del self._histories[next(iter(self._histories))]
            unseen = history.count - seen[1] if seen and seen[0] == name else -1
            restart = not 0 <= unseen <= CHART_SAMPLES
            _, rows = history.latest(CHART_SAMPLES if restart else unseen)
            return DevicePage(
                name,
                track.status,
                track.notice,
                track.silent,
                track.latest.activity if track.latest else None,
                track.latest.confidence if track.latest else 0.0,
                track.timeline(),
                dict(track.totals_s),
                history.count,
                rows.astype(float).round(3).tolist(),
                restart,
            )

    def recording(self, name: str) -> list[Run]:
        """The kept samples, in runs of at most ten seconds."""
        with self._lock:
            if name not in self._histories:
                return []
            time_s, samples = self._histories[name].latest(KEPT_SAMPLES)
        after_gap = np.abs(np.diff(time_s, prepend=-np.inf) * RATE_HZ - 1) > 0.5
        starts = sorted({*np.flatnonzero(after_gap).tolist(), *range(0, len(time_s), CHART_SAMPLES)})
        return [Run(time_s[a], samples[a:b], after_gap[a]) for a, b in pairwise([*starts, len(time_s)])]


def _status(device: Device) -> Status:
    health, recognizer = device.health(), device.recognizer
    return Status(
        health.rate_hz,
        health.dropped,
        health.gaps,
        health.problem,
        recognizer.scores,
        recognizer.upright is not None,
        recognizer.model.name,
        len(device.lessons),
        device.teaching,
        device.lesson_left_s,
    )
