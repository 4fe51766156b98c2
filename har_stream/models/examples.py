"""Labelled rows to learn from: a stretch of samples as it was, and as it might have been."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from har_stream.constants import HOP_SAMPLES
from har_stream.records import Direction, Floats, Ints
from har_stream.signal.augment import Mount, vary
from har_stream.signal.frame import MOTION_G, REST_G, RHYTHM
from har_stream.signal.rows import POSTURE, Described, Frame, Observer, describe

# How far off upright is made to be, along each axis, and how often the device has slipped altogether.
_RESTING_ERROR_RAD, _WALKING_ERROR_RAD, _SLIP_RAD, _SLIPPED_SHARE = 0.12, 0.17, 0.6, 0.15
_ERROR_WINDOWS = 20


class Examples(NamedTuple):
    rows: Floats
    labels: Ints
    tilted_rest: np.ndarray
    """Whether the window was at rest with upright known, so that its tilt is what describes it."""

    def select(self, chosen: np.ndarray) -> "Examples":
        return Examples(*(column[chosen] for column in self))

    def shuffled(self, random: np.random.Generator, per_class: int) -> "Examples":
        """A uniform sample of each class, in random order."""
        order = random.permutation(len(self.labels))
        return self.select(order[first_of_each(self.labels[order], per_class)])


def join(parts: Sequence[Examples]) -> Examples:
    return Examples(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def first_of_each(labels: Ints, count: int) -> Ints:
    """The indexes of the first `count` rows of each class."""
    return np.concatenate(
        [np.flatnonzero(labels == label)[:count] for label in np.unique(labels)] or [labels]
    )


def as_recorded(observer: Observer, samples: Floats, labels: Ints) -> Examples:
    """The labelled windows of a run's `samples`. `labels` has one class number a sample; -1 is none."""
    observer.seen = 0
    return _labelled(observer.observe(samples), labels)


def variations(
    samples: Floats,
    labels: Ints,
    frame: Frame,
    upright: Direction | None,
    random: np.random.Generator,
) -> Iterator[Examples]:
    """Endless physical variations of a run. In device axes, the mount stays as it is."""
    while True:
        varied, origins = vary(samples, random)
        observer = Observer(frame)
        if frame == "wearer":
            mount = Mount.at_random(random, mirrored=random.random() < 0.5)
            varied, observer.upright = mount.read(varied), upright and mount.direction(upright)
        described = describe(observer.cut(varied))
        described.uprights[:] = _upright_errors(described.glimpses, random, known=upright is not None)
        observer.add_posture(*described)
        yield _labelled(described, labels[origins])


def _upright_errors(glimpses: Floats, random: np.random.Generator, *, known: bool) -> np.ndarray:
    """Upright is never exact. A gait must be named even when it is far off, as after the device is moved."""
    count = len(glimpses)
    slips = random.random((count // _ERROR_WINDOWS + 1, 1)) < _SLIPPED_SHARE
    held = random.normal(size=(len(slips), 3)) * np.where(slips, _SLIP_RAD, _RESTING_ERROR_RAD)
    rhythmic = (glimpses[:, RHYTHM] > 0.5) & (glimpses[:, MOTION_G] > 0.15)
    fresh = random.normal(size=(count, 3))
    errors = np.where(
        rhythmic[:, None], fresh * _WALKING_ERROR_RAD, held.repeat(_ERROR_WINDOWS, axis=0)[:count]
    )
    lost = random.random(count) < (0.05 * rhythmic if known else 0.7)
    return np.where(lost[:, None], fresh, errors)


def _labelled(described: Described, labels: Ints) -> Examples:
    middles = labels[HOP_SAMPLES::HOP_SAMPLES][: len(described.rows)]
    tilted_rest = (described.glimpses[:, MOTION_G] < REST_G) & described.uprights.any(axis=1)
    return Examples(described.rows, middles, tilted_rest).select(middles >= 0)


def resting_activities(examples: Examples, activities: Sequence[str]) -> tuple[str, ...]:
    """Those of `activities`, indexed by label, whose examples are mostly told by their tilt."""
    present = np.unique(examples.labels)
    return tuple(
        activities[label] for label in present if examples.tilted_rest[examples.labels == label].mean() > 0.5
    )


def judged_columns(scale: Floats) -> np.ndarray:
    """The columns by which motion is strange or not. Not the tilt, which is off until upright is relearnt."""
    return (scale > 0) & (np.arange(len(scale)) < POSTURE)
