"""The ways to score: the paper's windows, and the stream that a user has, plain or made harder."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from har_stream.constants import BASIC_ACTIVITIES, HOP_S, HOP_SAMPLES, RATE_HZ, WINDOW_SAMPLES
from har_stream.evaluation.scores import Changes, Outcome, follow_changes
from har_stream.learning.incremental import RKKNNClassifier
from har_stream.models.model import Model
from har_stream.models.takes import Take, activities_in, with_first_upright
from har_stream.pipeline.recognizer import Recognizer
from har_stream.records import Floats, Run, Span
from har_stream.signal.augment import Mount
from har_stream.signal.rows import TIMING, Observer, describe

_SHUFFLED_GAP_S = 10


class Windows(NamedTuple):
    rows: Floats
    activities: np.ndarray
    people: np.ndarray


def segment_windows(takes: Sequence[Take]) -> Iterator[tuple[str, str, Floats]]:
    """Person, activity, and the filtered windows at hop 64 from the start of each labelled segment."""
    for take in takes:
        for run in take.runs:
            # Filter the whole run, and take back the filtered samples from its windows' first halves.
            padded = np.pad(run.samples, ((0, WINDOW_SAMPLES), (0, 0)))
            filtered = np.hstack(list(Observer("device").cut(padded)[:, :, :HOP_SAMPLES]))
            for activity, part in take.segments(run):
                starts = np.arange(part.start, part.stop - WINDOW_SAMPLES + 1, HOP_SAMPLES)
                windows = filtered[:, starts[:, None] + np.arange(WINDOW_SAMPLES)].transpose(1, 0, 2)
                yield take.person, activity, np.ascontiguousarray(windows)


def labelled_windows(takes: Sequence[Take]) -> Windows:
    """HAPT's 561 features of the segments' windows, in device axes."""
    rows, activities, people = [np.empty((0, TIMING), np.float32)], [], []
    for person, activity, windows in segment_windows(takes):
        rows.append(describe(windows).rows[:, :TIMING])
        activities += [activity] * len(windows)
        people += [person] * len(windows)
    return Windows(np.vstack(rows), np.array(activities), np.array(people))


def score_windows(windows: Windows, held_out: Sequence[str], seed: int) -> list[Outcome]:
    """Train the default classifier on the other people's windows, and classify each held-out one alone."""
    tested = np.isin(windows.people, held_out)
    classifier = RKKNNClassifier(seed=seed)
    classifier.learn_many(windows.rows[~tested], windows.activities[~tested])
    shares = classifier.predict_proba_many(windows.rows[tested])
    answers = np.array(classifier.classes)[shares.argmax(axis=1)] if classifier.classes else []
    columns = (windows.people[tested], windows.activities[tested], answers, shares.max(axis=1, initial=0))
    return [Outcome(*outcome) for outcome in zip(*columns, strict=False)]


def remounted(take: Take, random: np.random.Generator) -> Take:
    mount = Mount.at_random(random)
    runs = [run._replace(samples=mount.read(run.samples)) for run in take.runs]
    return take._replace(runs=runs, upright=take.upright and mount.direction(take.upright))


def shuffled(take: Take, random: np.random.Generator) -> Take:
    """The basic activities' segments, remounted, in random order and 10 s apart: no script to lean on."""
    segments = [
        (activity, run.samples[part])
        for run in take.runs
        for activity, part in take.segments(run)
        if activity in BASIC_ACTIVITIES
    ]
    runs, spans, start_s = [], [], 0.0
    for place in random.permutation(len(segments)):
        activity, samples = segments[place]
        runs.append(Run(start_s, samples, True))
        spans.append(Span(start_s, start_s + len(samples) / RATE_HZ, activity))
        start_s = spans[-1].end_s + _SHUFFLED_GAP_S
    return remounted(take._replace(runs=runs, spans=spans), random)


STREAMS: dict[str, Callable[[Take, np.random.Generator], Take]] = {
    "stream": lambda take, _: take,
    "remounted": remounted,
    "shuffled": shuffled,
}


def score_stream(model: Model, take: Take, *, as_live: bool = False) -> tuple[list[Outcome], Changes]:
    """Push the whole take, and score every window whose middle sample has a label."""
    upright = take.upright if as_live else with_first_upright([take])[0].upright
    recognizer = Recognizer(model, upright=upright)
    predictions = [prediction for run in take.runs for prediction in recognizer.push_run(run)]
    activities = activities_in([take])
    labels = take.labels_at(np.array([prediction.start_s + HOP_S for prediction in predictions]), activities)
    outcomes = [
        Outcome(take.person, activities[label], prediction.activity, prediction.confidence)
        for label, prediction in zip(labels.tolist(), predictions, strict=True)
        if label >= 0
    ]
    return outcomes, follow_changes(predictions, take.spans)
