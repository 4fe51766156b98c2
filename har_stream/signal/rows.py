"""From a stream of samples to one row of features for each window. Training and recognition share this."""

import re
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from har_stream.constants import HOP_SAMPLES, MAX_SAMPLE_VALUE, RATE_HZ, WINDOW_SAMPLES
from har_stream.errors import InputError
from har_stream.jit import kernel
from har_stream.lanes import WIDTH, absolute, if_less, load, log, padded, store
from har_stream.records import Direction, Floats
from har_stream.signal import posture
from har_stream.signal.feature_layout import FEATURE_NAMES
from har_stream.signal.features import extract_features
from har_stream.signal.frame import GLIMPSE_COLUMNS, SHAPE_FEATURES, SLICES, TIMING_FEATURES, turn_to_wearer
from har_stream.signal.windows import MEMORY_SHAPE, cut_windows, filled_after, first_bad_row, windows_in

Frame = Literal["wearer", "device"]

TIMING = len(FEATURE_NAMES)
SHAPE = TIMING + TIMING_FEATURES
POSTURE = SHAPE + SHAPE_FEATURES
ROW_WIDTH: dict[Frame, int] = {"device": padded(TIMING), "wearer": padded(POSTURE + posture.POSTURE_FEATURES)}
BLOCK_SAMPLES = 64 * HOP_SAMPLES
"""Long input is taken this much at a time, which bounds memory and keeps the work in cache."""


def hapt_columns(pattern: str) -> list[int]:
    return [column for column, name in enumerate(FEATURE_NAMES) if re.search(pattern, name)]


# Strengths span three decades between rest and a run, so the wearer's frame takes their logarithm, above a
# floor that hides how noisy the sensor is.
_LOG_FLOORS = np.zeros(ROW_WIDTH["wearer"], np.float32)
_LOG_FLOORS[hapt_columns(r"-(std|mad|max|min|sma|iqr)\b|^f.*-mean\b|Mag-mean\b")] = 0.001
_LOG_FLOORS[hapt_columns("nergy")] = 0.001**2
_LOG_FLOORS[TIMING : TIMING + 2 * SLICES] = 0.02


@kernel
def _take_logarithms(rows: Floats, floors: Floats) -> None:
    for row in range(len(rows)):
        for column in range(0, len(floors), WIDTH):
            at = row * len(floors) + column
            x, floor = load(rows, at), load(floors, column)
            store(rows, at, if_less(0, floor, log(absolute(x) + floor), x))


def as_samples(given: ArrayLike) -> Floats:
    """`given` as the (n, 6) array that the kernels take."""
    expected = "Expected shape (n, 6): acceleration xyz in g, then angular rate xyz in rad/s."
    try:
        samples = np.ascontiguousarray(given, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"The samples are not a table of numbers. {expected}") from error
    if samples.ndim != 2 or samples.shape[1] != 6:
        if samples.shape not in ((0,), (6,)):
            raise InputError(f"The samples have shape {samples.shape}. {expected}")
        samples = samples.reshape(-1, 6)
    if (row := first_bad_row(samples)) >= 0:
        raise InputError(
            f"Sample {row} is {samples[row].tolist()}; every value must be a number within "
            f"±{MAX_SAMPLE_VALUE:g}. None of these samples was used."
        )
    return samples


class Described(NamedTuple):
    """Windows as the classifier sees them."""

    rows: Floats
    glimpses: Floats
    uprights: Floats
    """The upright direction that each row was made with; zero where it was not known."""


def glimpse(windows: Floats) -> tuple[Described, Floats]:
    """The cheap part of `describe`, which is enough to follow upright; and the turned windows."""
    described = _blank(len(windows), "wearer")
    turned = np.empty((len(windows), 9, WINDOW_SAMPLES), np.float32)
    turn_to_wearer(windows, turned, described.glimpses, described.rows, TIMING)
    return described, turned


def describe(windows: Floats) -> Described:
    """All that depends on a window alone. The windows may come from many streams of one frame."""
    if windows.shape[1] == 6:
        described, turned = glimpse(windows)
        extract_features(turned, described.rows)
        _take_logarithms(described.rows, _LOG_FLOORS)
    else:
        described = _blank(len(windows), "device")
        extract_features(windows, described.rows)
        # A fixed mount needs no upright, and its rows are judged whether it moves or not.
        described.glimpses[:] = described.uprights[:] = 1
    return described


def _blank(count: int, frame: Frame) -> Described:
    return Described(
        np.zeros((count, ROW_WIDTH[frame]), np.float32),
        np.zeros((count, GLIMPSE_COLUMNS), np.float32),
        np.zeros((count, 3), np.float32),
    )


class Observer:
    """What one stream's rows depend on besides the window: filters, the partial window and upright."""

    __slots__ = ("filters", "frame", "partial", "posture", "seen")

    def __init__(self, frame: Frame = "wearer", upright: Direction | None = None) -> None:
        self.frame = frame
        self.seen = 0
        """Samples since the last gap."""
        self.filters = np.zeros(MEMORY_SHAPE)
        self.partial = np.zeros((6 if frame == "wearer" else 9, WINDOW_SAMPLES), np.float32)
        self.posture = np.zeros(posture.MEMORY_SIZE)
        self.upright = upright

    @property
    def upright(self) -> Direction | None:
        x, y, z = self.posture[posture.UPRIGHT : posture.UPRIGHT + 3].tolist()
        return (x, y, z) if self.posture[posture.WEIGHT] else None

    @upright.setter
    def upright(self, direction: Direction | None) -> None:
        self.posture[posture.UPRIGHT : posture.UPRIGHT + 3] = direction or 0
        self.posture[posture.WEIGHT] = posture.MIN_STREAK if direction else 0

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.filters, self.partial, self.posture

    def latest_gravity(self) -> Floats:
        """Gravity over the last second or, in a younger run, over all of it."""
        end, first = filled_after(self.seen), 0 if self.frame == "wearer" else 3
        return self.partial[first : first + 3, max(0, end - RATE_HZ) : end].mean(axis=1)

    def cut(self, samples: Floats) -> Floats:
        """The filtered windows that `samples` (n, 6) complete."""
        count = windows_in(self.seen + len(samples)) - windows_in(self.seen)
        windows = np.empty((count, len(self.partial), WINDOW_SAMPLES), np.float32)
        cut_windows(samples, self.seen, self.filters, self.partial, windows)
        self.seen += len(samples)
        return windows

    def add_posture(self, rows: Floats, glimpses: Floats, uprights: Floats) -> None:
        """Complete the description of the windows that were last cut."""
        if self.frame == "wearer":
            fresh = windows_in(self.seen) == len(rows)
            posture.follow_posture(glimpses, fresh, self.posture, uprights, rows, POSTURE)

    def observe(self, samples: Floats) -> Described:
        described = describe(self.cut(samples))
        self.add_posture(*described)
        return described
