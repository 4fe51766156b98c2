"""The immutable records that pass between the layers. Intervals are half-open; times are the source's."""

import unicodedata
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int64]
Direction = tuple[float, float, float]


class Run(NamedTuple):
    """Consecutive samples on the 50 Hz grid."""

    start_s: float
    samples: Floats
    """Shape (n, 6): acceleration xyz in g, then angular rate xyz in rad/s."""
    after_gap: bool
    """True for a source's first samples and the first after a gap; False where they continue the last run."""


class Span(NamedTuple):
    """A stretch of time spent in one activity."""

    start_s: float
    end_s: float
    activity: str


class Event(msgspec.Struct, frozen=True, gc=False):
    """A change of activity, with the start and duration of the activity that it ends."""

    device: str
    activity: str
    start_s: float
    previous: str | None = None
    previous_start_s: float | None = None
    previous_duration_s: float | None = None


class Prediction(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """The activity at the middle of one window."""

    device: str
    start_s: float
    end_s: float
    activity: str
    confidence: float
    event: Event | None = None
    """Set on the first prediction, on the first after a gap, and wherever the activity changes."""


def activity_spelling(name: str) -> str:
    """One spelling for "Walking upstairs" and "walking_upstairs"."""
    return "_".join(unicodedata.normalize("NFKC", name).lower().split())
