"""Lessons, and the small layer that they put over a base model.

The layer is a second RK-KNN metric, fitted to what the base gets wrong: on a lesson's windows its target is
the base's error, and on the base's own examples it is zero. The lesson thereby counts in full, however
few its windows, and the rest stays as it was. The layer learns its own projection, since the base's keeps
only what its own classes needed.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from har_stream.learning.envelope import fit_envelopes
from har_stream.learning.metric import Fit, fit_metric
from har_stream.learning.search import Metric, score
from har_stream.models.base import Base
from har_stream.models.examples import (
    Examples,
    as_recorded,
    first_of_each,
    join,
    judged_columns,
    resting_activities,
    variations,
)
from har_stream.models.lesson import Lesson
from har_stream.records import Floats, Ints
from har_stream.signal.rows import Observer
from har_stream.signal.windows import windows_in

_FIT = Fit(width=1.0, ridge=0.05, dimensions=24, focus=0.5)
_ROWS_PER_ACTIVITY = 240
_LANDMARKS = 192
_NEIGHBOURS_PER_ACTIVITY = 48


class Layer(NamedTuple):
    metric: Metric
    envelopes: Floats
    resting: tuple[str, ...]
    neighbour_scores: Floats
    neighbour_labels: Ints


def widened(scores: Floats, classes: int) -> Floats:
    """A base's scores, with zero for each taught activity."""
    wide = np.zeros((len(scores), classes), np.float32)
    wide[:, : scores.shape[1]] = scores
    return wide


def fit_layer(base: Base, lessons: Sequence[Lesson], activities: Sequence[str]) -> Layer:
    """The same base and lessons always give the same layer, so only the lessons need storing."""
    random = np.random.default_rng(0)
    taught = _examples(base, lessons, activities, random)
    taught_rows = (taught.rows - base.centre) * base.scale
    base_scores = widened(score(taught_rows, *base.metric), len(activities))
    errors = np.eye(len(activities), dtype=np.float32)[taught.labels] - base_scores

    rows = np.vstack([taught_rows, base.examples.astype(np.float32)])
    targets = np.vstack([errors, np.zeros((len(base.examples), len(activities)), np.float32)])
    counts = np.bincount(taught.labels)
    weights = np.r_[_ROWS_PER_ACTIVITY / counts[taught.labels], np.ones(len(base.examples))].astype(
        np.float32
    )
    landmarks = np.r_[
        first_of_each(taught.labels, max(16, _LANDMARKS // int(np.count_nonzero(counts)))),
        len(errors) + first_of_each(base.example_labels, _LANDMARKS // len(base.about.activities)),
    ]
    metric = fit_metric(rows, targets, weights, landmarks, _FIT)

    voters = first_of_each(taught.labels, _NEIGHBOURS_PER_ACTIVITY)
    scores = np.vstack([base_scores, widened(base.example_scores, len(activities))]) + score(rows, *metric)
    return Layer(
        metric,
        fit_envelopes(taught_rows, taught.labels, judged_columns(base.scale)),
        resting_activities(taught, activities),
        np.vstack([scores[voters], scores[len(errors) :]]),
        np.r_[taught.labels[voters], base.example_labels],
    )


def _examples(
    base: Base, lessons: Sequence[Lesson], activities: Sequence[str], random: np.random.Generator
) -> Examples:
    parts, windows = [], Counter[str]()
    for lesson in lessons:
        windows[lesson.activity] += windows_in(len(lesson.samples))
    for lesson in lessons:
        labels = np.full(len(lesson.samples), activities.index(lesson.activity))
        parts.append(as_recorded(Observer(base.about.frame, lesson.upright), lesson.samples, labels))
        varied = variations(lesson.samples, labels, base.about.frame, lesson.upright, random)
        parts += islice(varied, min(_ROWS_PER_ACTIVITY // windows[lesson.activity], 40))
    return join(parts).shuffled(random, 4 * _ROWS_PER_ACTIVITY)
