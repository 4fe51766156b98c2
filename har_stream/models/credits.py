"""Where a model's data came from, and the terms that follow it."""

from collections.abc import Sequence
from typing import NamedTuple

from har_stream.models.takes import Take


class Credit(NamedTuple):
    placement: str
    origin: str
    terms: str


_DATA_SETS = {
    "HAPT": Credit(
        "waist, belt or hip",
        "HAPT (UCI data set 341), recorded and labelled by Reyes-Ortiz, Oneto, Samà, Parra and Anguita: "
        "Transition-Aware Human Activity Recognition Using Smartphones, Neurocomputing, 2015",
        "HAPT asks for citation and prohibits commercial use.",
    ),
    "MotionSense": Credit(
        "front trouser pocket",
        "MotionSense, recorded and labelled by Malekzadeh, Clegg, Cavallaro and Haddadi, IoTDI 2019",
        "MotionSense is under the MIT licence.",
    ),
}
_OWN = Credit("as in the recordings", "own recordings", "Those of the recordings.")


def credit_for(takes: Sequence[Take]) -> Credit:
    credits = dict.fromkeys(_DATA_SETS.get(take.source, _OWN) for take in takes)
    placements, origins, terms = zip(*credits, strict=True)
    people = len({take.person for take in takes})
    return Credit("; ".join(placements), f"{'; '.join(origins)}. People: {people}.", " ".join(terms))


def trained_on(origin: str, takes: Sequence[Take]) -> bool:
    """Whether a model of this `origin` learnt from a public data set that any of `takes` belongs to."""
    return any(take.source in _DATA_SETS and _DATA_SETS[take.source].origin in origin for take in takes)
