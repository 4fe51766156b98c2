"""Labelled recordings held in memory, for training, teaching and evaluation."""

import logging
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from har_stream.constants import RATE_HZ, WINDOW_S, WINDOW_SAMPLES
from har_stream.errors import InputError
from har_stream.models.lesson import Lesson, make_lesson
from har_stream.records import Direction, Doubles, Floats, Ints, Run, Span
from har_stream.signal.rows import BLOCK_SAMPLES, Observer
from har_stream.signal.upright import first_upright, unit_direction

log = logging.getLogger(__name__)


class Take(NamedTuple):
    name: str
    person: str
    source: str
    runs: list[Run]
    """Each run lasts from one gap to the next."""
    spans: list[Span]
    upright: Direction | None = None
    """The upright direction at the start, where it is known."""

    def labels_at(self, times_s: Doubles, activities: Sequence[str]) -> Ints:
        """For each of the rising `times_s`, the place in `activities` of its label, or -1."""
        labels, places = np.full(len(times_s), -1), {name: place for place, name in enumerate(activities)}
        edges = np.searchsorted(times_s + 0.5 / RATE_HZ, [span[:2] for span in self.spans])
        for span, (first, end) in zip(self.spans, edges.tolist(), strict=True):
            labels[first:end] = places.get(span.activity, -1)
        return labels

    def sample_labels(self, run: Run, activities: Sequence[str]) -> Ints:
        return self.labels_at(run.start_s + np.arange(len(run.samples)) / RATE_HZ, activities)

    def segments(self, run: Run) -> list[tuple[str, slice]]:
        """The labelled stretches of `run`, as activity and samples."""
        count = len(run.samples)
        edges = np.rint((np.array([span[:2] for span in self.spans]) - run.start_s) * RATE_HZ).clip(0, count)
        pairs = zip(self.spans, edges.astype(int).tolist(), strict=True)
        return [(span.activity, slice(first, end)) for span, (first, end) in pairs if first < end]


def whole_runs(pieces: Iterable[Run]) -> list[Run]:
    """Join each run to those that continue it."""
    groups: list[tuple[float, list[Floats]]] = []
    for piece in pieces:
        if piece.after_gap or not groups:
            groups.append((piece.start_s, []))
        groups[-1][1].append(piece.samples)
    return [Run(start_s, np.concatenate(samples), True) for start_s, samples in groups]


def activities_in(takes: Iterable[Take]) -> list[str]:
    return sorted({span.activity for take in takes for span in take.spans})


def with_first_upright(takes: Iterable[Take]) -> list[Take]:
    """Give each take the upright of its first walking, unless it has one."""
    return [take._replace(upright=take.upright or first_upright(take.runs)) for take in takes]


def with_any_upright(takes: Iterable[Take]) -> list[Take]:
    """For learning, where labels may be used: without walking, take upright from labelled standing.

    People often record one file per activity, so a take with neither borrows from the last one before it that
    has upright, or else from the first after it; the same person's takes come first.
    """
    own = [take._replace(upright=take.upright or _standing(take)) for take in with_first_upright(takes)]
    completed = []
    for place, take in enumerate(own):
        lenders = [] if take.upright else [each for each in (*own[place::-1], *own[place:]) if each.upright]
        if lenders:
            lender = min(lenders, key=lambda each: each.person != take.person)
            log.info("%r has no walking or standing, so it takes upright from %r.", take.name, lender.name)
            take = take._replace(upright=lender.upright)
        completed.append(take)
    return completed


def lessons_in(takes: Iterable[Take]) -> list[Lesson]:
    """A lesson for each labelled stretch that fills a window, with upright as it was by then."""
    lessons, too_short = [], set()
    for take in takes:
        observer = Observer("wearer", take.upright)
        for run in take.runs:
            observer.seen = 0
            for activity, part in take.segments(run):
                for start in range(observer.seen, part.stop, BLOCK_SAMPLES):
                    observer.observe(run.samples[start : min(start + BLOCK_SAMPLES, part.stop)])
                if part.stop - part.start >= WINDOW_SAMPLES:
                    lessons.append(make_lesson(activity, run.samples[part], observer.upright))
                else:
                    too_short.add(activity)
    if too_short:
        log.warning("Left out stretches shorter than %s s of %s.", WINDOW_S, sorted(too_short))
    if not lessons:
        raise InputError(
            f"No labelled stretch lasts {WINDOW_S} s without a gap, so there is nothing to teach."
        )
    return lessons


def _standing(take: Take) -> Direction | None:
    for run in take.runs:
        for activity, samples in take.segments(run):
            if activity == "standing":
                return unit_direction(run.samples[samples, :3].mean(axis=0))
    return None
