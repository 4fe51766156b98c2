"""What a wearer teaches: samples of one activity."""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from har_stream.constants import POSTURES, RATE_HZ, TRANSITIONS, WINDOW_S, WINDOW_SAMPLES
from har_stream.errors import InputError
from har_stream.models.base import check_activity_name
from har_stream.records import Direction, Floats, Run
from har_stream.signal.rows import Frame, as_samples
from har_stream.signal.upright import first_upright, unit_direction

MAX_LESSONS = 1000
MAX_TAUGHT_S = 4 * 3600
NO_UPRIGHT = (
    "is told by the tilt from upright, and upright is not known. Walk for 10 s first with the device in "
    "place, or say which way is up (--upright, or the stand command)."
)


class Lesson(NamedTuple):
    """Samples, not features: a lesson holds for any base model and any later way of computing features."""

    activity: str
    samples: Floats
    upright: Direction | None

    @property
    def duration_s(self) -> float:
        return len(self.samples) / RATE_HZ


def make_lesson(activity: str, samples: ArrayLike, upright: Direction | None) -> Lesson:
    """A checked lesson with its own copy of the samples. Walking and standing show upright themselves."""
    activity, kept = check_activity_name(activity), as_samples(samples).copy()
    if len(kept) < WINDOW_SAMPLES:
        raise InputError(
            f"The lesson lasts {len(kept) / RATE_HZ:g} s; it needs {WINDOW_S} s, and 30 s is better."
        )
    if upright is None:
        standing = activity == "standing"
        upright = (
            unit_direction(kept[:, :3].mean(axis=0)) if standing else first_upright([Run(0, kept, True)])
        )
    return Lesson(activity, kept, upright)


def needs_upright(activity: str, frame: Frame) -> bool:
    return frame == "wearer" and (activity in POSTURES or activity in TRANSITIONS)


def check_lessons(lessons: Sequence[Lesson], frame: Frame) -> None:
    taught_s = sum(lesson.duration_s for lesson in lessons)
    if len(lessons) > MAX_LESSONS or taught_s > MAX_TAUGHT_S:
        raise InputError(
            f"That makes {len(lessons)} lessons of {taught_s:.0f} s in all; a model holds "
            f"{MAX_LESSONS} lessons and {MAX_TAUGHT_S} s. Undo some, or train a new model."
        )
    for lesson in lessons:
        if lesson.upright is None and needs_upright(lesson.activity, frame):
            raise InputError(f"The activity {lesson.activity} {NO_UPRIGHT}")
