"""The trained part of a model, which any number of wearers share."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from har_stream.constants import STILL, UNKNOWN
from har_stream.errors import InputError
from har_stream.learning.search import Metric, score
from har_stream.records import Floats, Ints, activity_spelling
from har_stream.signal.rows import Frame

MAX_ACTIVITIES = 64
MAX_NAME_CHARACTERS = 64


def check_activity_name(name: str) -> str:
    """`name` as models keep it: lower case, with `_` for spaces."""
    cleaned = activity_spelling(name)
    if not cleaned or len(cleaned) > MAX_NAME_CHARACTERS or not cleaned.isprintable():
        raise InputError(
            f"An activity's name needs 1 to {MAX_NAME_CHARACTERS} printable characters, not {name[:80]!r}."
        )
    if cleaned in (STILL, UNKNOWN):
        raise InputError(
            f"{cleaned!r} is the answer when no activity can be named; choose another name for this one."
        )
    return cleaned


class About(msgspec.Struct, frozen=True):
    """What a base model is."""

    frame: Frame
    activities: tuple[str, ...]
    resting: tuple[str, ...]
    """The activities that are told apart by tilt, and so cannot be named until upright is known."""
    placement: str
    origin: str
    terms: str
    settings: dict[str, float]


@dataclass(frozen=True, eq=False)
class Base:
    about: About
    centre: Floats
    scale: Floats
    """Rows are standardised as (row - centre) * scale before anything below sees them."""
    metric: Metric
    envelopes: Floats
    examples: np.ndarray
    """Standardised rows in float16: the neighbours that vote, and what lessons must not disturb."""
    example_labels: Ints
    shipped_as: str | None = None

    @cached_property
    def example_scores(self) -> Floats:
        return score(self.examples.astype(np.float32), *self.metric)
