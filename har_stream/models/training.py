"""Training a base model from labelled takes."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from har_stream.constants import HOP_S, POSTURES, RATE_HZ, TRANSITIONS, WINDOW_S
from har_stream.errors import InputError
from har_stream.learning.envelope import fit_envelopes
from har_stream.learning.metric import Fit, fit_classes
from har_stream.models.base import MAX_ACTIVITIES, About, Base, check_activity_name
from har_stream.models.credits import credit_for
from har_stream.models.examples import (
    Examples,
    as_recorded,
    first_of_each,
    join,
    judged_columns,
    resting_activities,
    variations,
)
from har_stream.models.lesson import NO_UPRIGHT, needs_upright
from har_stream.models.model import Model
from har_stream.models.takes import Take, activities_in, with_any_upright
from har_stream.records import Floats, Ints
from har_stream.signal.rows import POSTURE, SHAPE, TIMING, Frame, Observer, hapt_columns

_PIECE_SAMPLES = 600 * RATE_HZ
_BACKWARDS = np.array([1, 1, 1, -1, -1, -1], np.float32)

Folds = Sequence[Sequence[str]]
"""The people held out in each round."""
Tick = Callable[[], object]
"""Called after each step of long work."""


class Training(NamedTuple):
    """Chosen by cross-validation over HAPT's training people."""

    frame: Frame = "wearer"
    seed: int = 0
    variations: int = 6
    reversals: int = 3
    rows_per_class: int = 4000
    landmarks_per_class: int = 128
    fit: Fit = Fit(width=0.15, ridge=0.002, dimensions=48)


def checked_activities(takes: Sequence[Take]) -> list[str]:
    activities = activities_in(takes)
    for activity in activities:
        check_activity_name(activity)
    if not 2 <= len(activities) <= MAX_ACTIVITIES:
        raise InputError(
            f"Found {len(activities)} labelled activities; a new model needs 2 to {MAX_ACTIVITIES}. "
            "Labels come from a label column, --label or --labels. To add one to a model, use --base."
        )
    return activities


def held_out_models(takes: Sequence[Take], folds: Folds, training: Training, tick: Tick) -> Iterator[Model]:
    """For each fold, a model of the other people. Each take's examples are gathered once."""
    activities = checked_activities(takes)
    needed = with_any_upright(take for take in takes if any(take.person not in fold for fold in folds))
    gathered = []
    for take in needed:
        gathered.append(gather(take, activities, training))
        tick()
    for fold in folds:
        kept = [place for place, take in enumerate(needed) if take.person not in fold]
        yield Model(fit_base([gathered[i] for i in kept], activities, [needed[i] for i in kept], training))


def gather(take: Take, activities: Sequence[str], training: Training) -> Examples:
    """A take's examples, with their variations. Their labels index `activities`."""
    for span in take.spans:
        if take.upright is None and needs_upright(span.activity, training.frame):
            raise InputError(f"{take.name}: {span.activity} {NO_UPRIGHT}")
    random = np.random.default_rng(
        [training.seed, *f"{take.person}/{len(take.runs)}/{take.spans[:1]}".encode(errors="replace")]
    )
    # Plenty of real windows need fewer varied ones.
    labelled_windows = sum(span.end_s - span.start_s for span in take.spans) / HOP_S
    enough = training.rows_per_class * len(activities)
    wanted = int(np.ceil(enough / max(labelled_windows, 1)))
    copies = min(training.variations, wanted)
    observer, parts = Observer(training.frame, take.upright), []
    reverse = _reversed_labels(activities)
    for run in take.runs:
        labels = take.sample_labels(run, activities)
        for start in range(0, len(labels), _PIECE_SAMPLES):
            piece = slice(start, start + _PIECE_SAMPLES)
            upright = observer.upright
            parts.append(as_recorded(observer, run.samples[piece], labels[piece]))
            if len(parts[-1].labels):
                samples, backwards = run.samples[piece], reverse[labels[piece][::-1]]
                parts += islice(
                    variations(samples, labels[piece], training.frame, upright, random),
                    copies,
                )
                if (backwards >= 0).any():
                    samples = samples[::-1] * _BACKWARDS
                    varied = variations(samples, backwards, training.frame, upright, random)
                    parts += islice(varied, min(copies, training.reversals))
            if sum(len(part.labels) for part in parts) > 2 * enough:
                parts = [join(parts).shuffled(random, training.rows_per_class)]
    return join(parts).shuffled(random, training.rows_per_class)


def _reversed_labels(activities: Sequence[str]) -> Ints:
    """What each label is when time runs backwards, and last, what no label (-1) is.

    A data set's people all change posture in one order, which the tilt's history would learn. Played
    backwards, the postures and transitions come in the opposite order. Nothing else can be reversed.
    """
    names = {ends: name for name, ends in TRANSITIONS.items()}
    opposites = {name: names[ends[::-1]] for ends, name in names.items()}
    if opposites.keys() & set(activities):
        opposites |= {posture: posture for posture in POSTURES}
    places = {name: place for place, name in enumerate(activities)}
    return np.array([places.get(opposites.get(name, ""), -1) for name in [*activities, ""]])


def fit_base(
    gathered: Sequence[Examples], activities: Sequence[str], takes: Sequence[Take], training: Training
) -> Base:
    """A base model from the examples gathered from `takes`. It knows the activities that have examples."""
    examples = join(gathered).shuffled(np.random.default_rng(training.seed), training.rows_per_class)
    present, labels = np.unique(examples.labels, return_inverse=True)
    if len(present) < 2:
        raise InputError(
            f"Only {len(present)} of the labelled activities lasts long enough to learn from. At least 2 are "
            f"needed, each with {WINDOW_S} s or more without a gap."
        )
    centre = examples.rows.mean(axis=0)
    scale = _scale(examples.rows, training.frame)
    rows = (examples.rows - centre) * scale
    landmarks = first_of_each(labels, training.landmarks_per_class)
    settings = {**training._asdict(), **training.fit._asdict(), "windows": len(rows)}
    about = About(
        training.frame,
        tuple(activities[label] for label in present),
        resting_activities(examples, activities),
        *credit_for(takes),
        {name: value for name, value in settings.items() if isinstance(value, int | float)},
    )
    metric = fit_classes(rows, labels, landmarks, training.fit)
    envelopes = fit_envelopes(rows, labels, judged_columns(scale))
    return Base(
        about, centre, scale, metric, envelopes, rows[landmarks].astype(np.float16), labels[landmarks]
    )


def _scale(rows: Floats, frame: Frame) -> Floats:
    spread = rows.std(axis=0) if frame == "wearer" else np.ptp(rows, axis=0) / 6
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    if frame == "wearer":
        scale = np.minimum(scale, 1 / 0.03)  # a feature that a small data set hardly varies must not dominate
        # The frame removes the means, so these hold rounding errors. The few added features weigh more.
        scale[hapt_columns(r"^t(BodyAcc|GravityAcc|BodyGyro)-mean|angle")] = 0
        scale[TIMING:SHAPE] *= 2
        scale[SHAPE:POSTURE] *= 2
        scale[POSTURE:] *= 3
    return scale
