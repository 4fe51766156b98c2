"""A model: a shared base, and the lessons taught on top of it."""

from typing import NamedTuple

import numpy as np

from har_stream.errors import InputError
from har_stream.learning.envelope import strangeness
from har_stream.learning.metric import neighbours_among
from har_stream.learning.search import Metric, score, vote
from har_stream.models.base import MAX_ACTIVITIES, Base
from har_stream.models.lesson import Lesson, check_lessons
from har_stream.models.smoothing import Rules, rules_for
from har_stream.records import Doubles, Floats

_BALLOT_SHARPNESS = 4.0


class Evidence(NamedTuple):
    """What a model makes of windows, each taken alone."""

    scores: Floats
    votes: Doubles
    strangeness: Floats


class Model:
    """Immutable, so any number of recognizers and threads can share one. Teaching makes a new model."""

    def __init__(self, base: Base, lessons: tuple[Lesson, ...] = (), name: str | None = None) -> None:
        self.base, self.lessons, self.frame = base, lessons, base.about.frame
        self.name: str = name or base.shipped_as or "custom"
        self.activities = tuple(
            dict.fromkeys([*base.about.activities, *(lesson.activity for lesson in lessons)])
        )
        check_lessons(lessons, self.frame)
        if len(self.activities) > MAX_ACTIVITIES:
            raise InputError(f"That makes {len(self.activities)} activities; a model holds {MAX_ACTIVITIES}.")

        self._correction: Metric | None = None
        self._envelopes, resting = base.envelopes, base.about.resting
        scores, labels = base.example_scores, base.example_labels
        if lessons:
            from har_stream.models.teaching import fit_layer  # loads SciPy, which recognition does without

            self._correction, envelopes, taught_resting, scores, labels = fit_layer(
                base, lessons, self.activities
            )
            self._envelopes, resting = np.vstack([base.envelopes, envelopes]), resting + taught_resting
        self._neighbours = neighbours_among(scores, labels, None, _BALLOT_SHARPNESS)
        self.rules: Rules = rules_for(self.activities, resting)

    def weigh(self, rows: Floats) -> Evidence:
        """Classify feature rows, which are standardised in place."""
        rows -= self.base.centre
        rows *= self.base.scale
        scores = score(rows, *self.base.metric)
        if self._correction is not None:
            base_scores, scores = scores, score(rows, *self._correction)
            scores[:, : base_scores.shape[1]] += base_scores
        return Evidence(scores, vote(scores, *self._neighbours), strangeness(rows, self._envelopes))

    def taught(self, *lessons: Lesson) -> "Model":
        return Model(self.base, self.lessons + lessons, self.name)

    def undone(self, count: int = 1) -> "Model":
        """This model without its last `count` lessons."""
        if not 0 < count <= len(self.lessons):
            raise InputError(f"Cannot undo {count} of the {len(self.lessons)} lessons that this model has.")
        return Model(self.base, self.lessons[:-count], self.name)

    def describe(self) -> dict[str, str]:
        about = self.base.about
        facts = {
            "Model": self.name,
            "Activities": ", ".join(self.activities),
            "Placement": about.placement,
            "Frame": "the wearer's: any orientation"
            if self.frame == "wearer"
            else "device axes: a fixed mount",
            "Origin": about.origin,
            "Terms": about.terms,
            "Settings": ", ".join(f"{name} {value:g}" for name, value in about.settings.items()),
        }
        if self.lessons:
            facts["Base"] = self.base.shipped_as or "held in this file"
            facts["Lessons"] = ", ".join(
                f"{each.activity} ({each.duration_s:.0f} s)" for each in self.lessons
            )
        return facts
