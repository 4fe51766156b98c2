"""Turning answers and labels into scores."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from har_stream.constants import BASIC_ACTIVITIES, HOP_S, STILL, TRANSITIONS, UNKNOWN
from har_stream.records import Prediction, Span

_CALIBRATION_BINS = 15
_ABUTTING_S = 0.1


class Outcome(NamedTuple):
    """One labelled window."""

    person: str
    truth: str
    answer: str
    confidence: float


class Changes(NamedTuple):
    """How the answers of one recording follow its changes of activity."""

    delays_s: list[float]
    false_changes: int
    steady_s: float


class ClassScore(msgspec.Struct, frozen=True):
    activity: str
    precision: float
    recall: float
    f1: float
    windows: int


class PersonScore(msgspec.Struct, frozen=True):
    person: str
    accuracy: float
    windows: int


class Evaluation(msgspec.Struct, frozen=True):
    """Shares are from 0 to 1. What cannot be measured on the data is None."""

    protocol: str
    windows: int
    accuracy: float
    macro_f1: float
    basic_accuracy: float | None
    still_share: float
    unknown_share: float
    calibration_error: float
    median_delay_s: float | None
    false_changes_per_minute: float | None
    activities: list[str]
    answers: list[str]
    confusion: list[list[int]]
    per_class: list[ClassScore]
    per_person: list[PersonScore]


def follow_changes(predictions: Sequence[Prediction], spans: Sequence[Span]) -> Changes:
    """Delays and false changes.

    A change is one label directly following another. Its delay lasts until the end of the first window that
    names the new activity; infinite if none does. A false change is any change of answer between windows
    that lie wholly inside one activity other than a transition, but for the first arrival at that activity.
    """
    starts_s, ends_s = np.array([(p.start_s, p.end_s) for p in predictions]).reshape(-1, 2).T
    answers = np.array([p.activity for p in predictions], object)
    delays_s, false_changes, steady_s = [], 0, 0.0
    for before, span in zip([None, *spans], spans, strict=False):
        if before and before.activity != span.activity and abs(span.start_s - before.end_s) < _ABUTTING_S:
            seen = slice(np.searchsorted(ends_s, span.start_s), np.searchsorted(starts_s, span.end_s))
            named_s = ends_s[seen][answers[seen] == span.activity]
            delays_s.append(float(named_s[0] - span.start_s) if len(named_s) else np.inf)
        inside = answers[
            np.searchsorted(starts_s, span.start_s) : np.searchsorted(ends_s, span.end_s, "right")
        ]
        if span.activity not in TRANSITIONS and len(inside):
            arrives = inside[0] != span.activity and span.activity in inside
            false_changes += int((inside[1:] != inside[:-1]).sum()) - arrives
            steady_s += (len(inside) - 1) * HOP_S
    return Changes(delays_s, false_changes, steady_s)


def summarise(protocol: str, outcomes: Sequence[Outcome], changes: Sequence[Changes] = ()) -> Evaluation:
    people, truths, given, confidences = (np.array(column) for column in zip(*outcomes, strict=True))
    right = truths == given
    order = {name: place for place, name in enumerate((*BASIC_ACTIVITIES, *TRANSITIONS))}
    activities = sorted(set(truths.tolist()), key=lambda name: (order.get(name, len(order)), name))
    answers = activities + sorted(set(given.tolist()) - set(activities))
    confusion = [
        [int((given[truths == truth] == answer).sum()) for answer in answers] for truth in activities
    ]

    per_class = []
    for place, activity in enumerate(activities):
        hits, windows, named = (
            confusion[place][place],
            sum(confusion[place]),
            sum(row[place] for row in confusion),
        )
        per_class.append(
            ClassScore(activity, hits / max(named, 1), hits / windows, 2 * hits / (windows + named), windows)
        )

    bins = np.minimum((confidences * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    basic = np.isin(truths, BASIC_ACTIVITIES)
    delays_s = [delay_s for each in changes for delay_s in each.delays_s]
    steady_s = sum(each.steady_s for each in changes)
    return Evaluation(
        protocol=protocol,
        windows=len(right),
        accuracy=float(right.mean()),
        macro_f1=float(np.mean([score.f1 for score in per_class])),
        basic_accuracy=float(right[basic].mean()) if basic.any() else None,
        still_share=float((given == STILL).mean()),
        unknown_share=float((given == UNKNOWN).mean()),
        calibration_error=float(np.abs(np.bincount(bins, right - confidences)).sum() / len(right)),
        median_delay_s=float(np.median(delays_s)) if delays_s else None,
        false_changes_per_minute=60 * sum(each.false_changes for each in changes) / steady_s
        if steady_s
        else None,
        activities=activities,
        answers=answers,
        confusion=confusion,
        per_class=per_class,
        per_person=[
            PersonScore(person, float(right[people == person].mean()), int((people == person).sum()))
            for person in dict.fromkeys(people.tolist())
        ],
    )
