"""A forward filter over the evidence of successive windows.

Its prior says only what a body can do, and is the same for any data: activities last; those done on one's
feet follow one another freely; a posture is entered and left by its transitions, where the model has them;
nobody sits or lies exactly as they stand.
No change is impossible, so the filter recovers from any start. `unknown` is one more state.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from har_stream.constants import HOP_SAMPLES, RATE_HZ, STILL, TRANSITIONS, UNKNOWN
from har_stream.jit import kernel
from har_stream.records import Doubles, Floats, Ints
from har_stream.signal.frame import GRAVITY_G, MOTION_G, REST_G, TILT_RAD

# Odds of each kind of step from one window to the next.
_STAY, _POSSIBLE, _IMPOSSIBLE = 0.9, 0.03, 1e-4
_BEGIN_TRANSITION, _STAY_IN_TRANSITION, _FINISH_TRANSITION = 0.08, 0.6, 1.5
# A window's evidence is its neighbours' votes, sharpened by its own scores. Overlapping windows repeat
# evidence, so the filter grows too sure; the calibration power takes that back.
_SCORE_WEIGHT, _VOTE_WEIGHT, _CALIBRATION = 6.0, 0.25, 0.8
_STRANGE = 20.0
"""The strangeness at which `unknown` is as likely as the best activity."""
_MIN_GRAVITY_G = 0.4
# Training with an uncertain upright makes `standing` claim more tilt than new people's standing has, which
# sitting and lying get back. Within two degrees of upright they lose far more.
_LEANING_LOG_ODDS, _PLUMB_RAD, _PLUMB_LOG_ODDS = 1.0, 0.035, 12.0


class Rules(NamedTuple):
    answers: tuple[str, ...]
    """The activities, then `unknown`, then `still`."""
    changes: Doubles
    """The chance of each state (row) leading to each state (column) a hop later."""
    leaning: Doubles
    """1 for each activity that a plumb upright body is not in."""
    needs_upright: Ints
    """1 for each state that is called `still` while upright is not known."""


def rules_for(activities: Sequence[str], resting: Sequence[str]) -> Rules:
    states = (*activities, UNKNOWN)
    transitions = {name: ends for name, ends in TRANSITIONS.items() if name in activities}
    off_feet = {posture for ends in transitions.values() for posture in ends} - {"standing"}

    def chance(before: str, after: str) -> float:
        if before == after:
            return _STAY_IN_TRANSITION if before in transitions else _STAY
        leaves, enters = (
            transitions.get(before, (before, before))[1],
            transitions.get(after, (after, after))[0],
        )
        if leaves == enters:
            return _BEGIN_TRANSITION if after in transitions else _FINISH_TRANSITION
        if before in transitions and after in transitions and transitions[before][0] == enters:
            return _POSSIBLE  # they begin alike
        return _IMPOSSIBLE if off_feet & {leaves, enters} else _POSSIBLE

    changes = np.array([[chance(before, after) for after in states] for before in states])
    return Rules(
        (*states, STILL),
        changes / changes.sum(axis=1, keepdims=True),
        np.array([activity in ("sitting", "lying") for activity in activities], float),
        np.array([state in resting or state in transitions for state in states], np.int64),
    )


@kernel
def smooth(
    scores: Floats,
    votes: Doubles,
    strangeness: Floats,
    glimpses: Floats,
    uprights: Floats,
    changes: Doubles,
    leaning: Doubles,
    needs_upright: Ints,
    belief: Doubles,
    origin_s: float,
    window: int,
) -> Doubles:
    """Advance `belief` over consecutive windows, from number `window` of a run begun at `origin_s`.

    Returns a row for each: start, end, answer and confidence. `belief` has two rows, one column wider than
    the states: the filter's, all zero to begin afresh, and the calibrated chances of the latest answers.
    """
    states, classes = len(changes), scores.shape[1]
    results, chances = np.empty((len(scores), 4)), np.empty(states)
    for w in range(len(scores)):
        top, plumb = -math.inf, max(0.0, 1 - glimpses[w, TILT_RAD] / _PLUMB_RAD)
        for state in range(classes):
            chances[state] = _SCORE_WEIGHT * scores[w, state] + _VOTE_WEIGHT * math.log(
                votes[w, state] + 0.01
            )
            chances[state] += (_LEANING_LOG_ODDS - _PLUMB_LOG_ODDS * plumb) * leaning[state]
            top = max(top, chances[state])
        odd = strangeness[w] if glimpses[w, MOTION_G] > REST_G else 0.0
        odd = odd if glimpses[w, GRAVITY_G] > _MIN_GRAVITY_G else math.inf
        chances[classes] = top + min(max(5 * math.log(odd / _STRANGE + 1e-9), -12.0), 12.0)

        summed = 0.0
        for state in range(states):
            prior = 1e-12
            for before in range(states):
                prior += belief[0, before] * changes[before, state]
            chances[state] = prior * math.exp(chances[state] - top)
            summed += chances[state]
        known = uprights[w, 0] != 0 or uprights[w, 1] != 0 or uprights[w, 2] != 0
        for answer in range(states + 1):
            belief[1, answer] = 0
        calibrated = 0.0
        for state in range(states):
            belief[0, state] = chances[state] / summed
            share = belief[0, state] ** _CALIBRATION
            belief[1, states if needs_upright[state] and not known else state] += share
            calibrated += share
        best = 0
        for answer in range(states + 1):
            belief[1, answer] /= calibrated
            best = answer if belief[1, answer] > belief[1, best] else best

        for edge in range(2):
            time_s = origin_s + (window + w + 2 * edge) * HOP_SAMPLES / RATE_HZ
            results[w, edge] = np.rint(time_s * 1e6) / 1e6
        results[w, 2], results[w, 3] = best, np.rint(belief[1, best] * 1e4) / 1e4
    return results
