"""One live device, whatever carries its samples: resampling, health, commands and lessons. No I/O."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from har_stream.constants import RATE_HZ
from har_stream.errors import InputError
from har_stream.models.base import check_activity_name
from har_stream.models.lesson import NO_UPRIGHT, Lesson, needs_upright
from har_stream.models.model import Model
from har_stream.models.storage import SHIPPED, load_model
from har_stream.pipeline.recognizer import Recognizer
from har_stream.records import Direction, Doubles, Run
from har_stream.signal.resample import Resampler

MAX_LATE_S = 5.0
"""A sample further behind than this means that the device's clock was reset."""
MIN_LESSON_S = 5.0
MAX_LESSON_S = 120.0
_MAX_LESSON_PAUSE_S = 5.0
_SAMPLE_BYTES = 6 * 4


class Readings(NamedTuple):
    """Timestamped samples in g and rad/s, reading +1 g along the axis that points up."""

    time_s: Doubles
    values: Doubles
    """Shape (n, 6) from both sensors, or (n, 3) from one."""
    sensor: Literal["both", "acc", "gyro"] = "both"


class Command(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    command: Literal["stand", "teach", "cancel", "undo", "model"]
    activity: str = ""
    seconds: float = 30.0
    model: str = ""
    id: str | int | None = None


class Outcome(NamedTuple):
    words: str
    build: Callable[[], Model] | None = None
    """Makes the device's next model, if the command changes it. It is slow, and any thread may call it."""


class Health(NamedTuple):
    rate_hz: float | None
    samples: int
    dropped: int
    gaps: int
    problem: str | None


class _Teaching(msgspec.Struct, array_like=True):
    activity: str
    wanted_bytes: int
    samples: bytearray
    end_s: float | None = None
    broken: bool = False


class DeviceState(msgspec.Struct, frozen=True, array_like=True):
    resampler: bytes
    recognizer: bytes
    teaching: _Teaching | None
    samples: int


class Device:
    """Give readings to `receive`, and the runs that it returns to `recognizer`."""

    def __init__(
        self, name: str, model: str | Path | Model = "waist", upright: Direction | str | None = None
    ):
        self.name = name
        self.recognizer = Recognizer(model, device=name, upright=upright)
        self.chosen: str | None = None
        """The model that a command chose, if any."""
        self.base = self.recognizer.model
        """The model without this device's lessons."""
        self._resampler = Resampler(MAX_LATE_S)
        self._teaching: _Teaching | None = None
        self._samples = 0

    def receive(self, readings: Readings) -> list[Run]:
        time_s, values, sensor = readings
        if sensor == "both":
            runs = self._resampler.push(time_s, values)
        elif sensor == "acc":
            runs = self._resampler.push_acc(time_s, values)
        else:
            runs = self._resampler.push_gyro(time_s, values)
        return self._noted(runs)

    def flush(self) -> list[Run]:
        """The samples that the resampler still holds, at the end of a source."""
        return self._noted(self._resampler.flush())

    def _noted(self, runs: list[Run]) -> list[Run]:
        for run in runs:
            self._samples += len(run.samples)
            if self._teaching:
                _collect(self._teaching, run)
        return runs

    def health(self) -> Health:
        resampler, problem = self._resampler, None
        try:
            resampler.check()
        except InputError as error:
            problem = str(error)
        return Health(resampler.acc_rate_hz, self._samples, resampler.dropped, resampler.gaps, problem)

    @property
    def lessons(self) -> tuple[Lesson, ...]:
        """What this device has been taught."""
        return self.recognizer.model.lessons[len(self.base.lessons) :]

    @property
    def teaching(self) -> str | None:
        """The activity whose lesson is being collected."""
        return self._teaching.activity if self._teaching else None

    @property
    def lesson_left_s(self) -> float:
        teaching = self._teaching
        return (teaching.wanted_bytes - len(teaching.samples)) / _SAMPLE_BYTES / RATE_HZ if teaching else 0.0

    @property
    def lesson_ended(self) -> bool:
        return self._teaching is not None and (self._teaching.broken or not self.lesson_left_s)

    def choose(self, name: str, base: Model) -> Model:
        """Change to another model, with this device's lessons."""
        lessons = self.lessons
        self.recognizer.model = base.taught(*lessons) if lessons else base
        self.chosen, self.base = name, base
        return self.recognizer.model

    def apply(self, command: Command, models: Mapping[str, Model] | None = None) -> Outcome:
        """Carry out a command, or raise InputError. `models` are those on offer; by default, the shipped."""
        match command.command:
            case "stand":
                self.recognizer.stand_now()
                return Outcome("Upright is set.")
            case "teach":
                return self._start_lesson(check_activity_name(command.activity), command.seconds)
            case "cancel":
                if not (activity := self.teaching):
                    raise InputError("No lesson is under way.")
                self._teaching = None
                return Outcome(f"The lesson in {activity} is cancelled.")
            case "undo":
                if not self.lessons:
                    raise InputError("There is no lesson to undo.")
                return Outcome(
                    f"Forgot the lesson in {self.lessons[-1].activity}.", self.recognizer.model.undone
                )
            case "model":
                if (name := command.model) not in (models or SHIPPED):
                    raise InputError(
                        f"No such model is on offer. Choose one of {', '.join(models or SHIPPED)}."
                    )
                base = models[name] if models else load_model(name)
                return Outcome(f"The model is {name}.", lambda: self.choose(name, base))

    def finished_lesson(self) -> Outcome | None:
        """The lesson, once, when it is complete. Call it after the recognizer has had the latest runs."""
        teaching = self._teaching
        if not teaching or not self.lesson_ended:
            return None
        self._teaching = None
        if teaching.broken:
            raise InputError(
                f"The samples broke off during the lesson in {teaching.activity}. Teach it again."
            )
        samples = np.frombuffer(teaching.samples, np.float32).reshape(-1, 6)
        lesson, model = self.recognizer.lesson(teaching.activity, samples), self.recognizer.model
        if self.recognizer.upright is None:
            self.recognizer.upright = lesson.upright
        words = f"Learnt {teaching.activity} from {len(samples) / RATE_HZ:g} s."
        return Outcome(words, lambda: model.taught(lesson))

    def state(self) -> DeviceState:
        """All but the model. It shares mutable parts with the device, so encode it at once."""
        resampler, recognizer = self._resampler.state(), self.recognizer.state()
        return DeviceState(resampler, recognizer, self._teaching, self._samples)

    def restore(self, state: DeviceState) -> None:
        self._resampler.restore(state.resampler)
        self.recognizer.restore(state.recognizer)
        self._teaching, self._samples = state.teaching, state.samples

    def _start_lesson(self, activity: str, seconds: float) -> Outcome:
        if self._teaching:
            raise InputError(f"A lesson in {self.teaching} is under way. Wait for it, or cancel it.")
        if not MIN_LESSON_S <= seconds <= MAX_LESSON_S:
            raise InputError(f"A lesson takes {MIN_LESSON_S:g} to {MAX_LESSON_S:g} s, not {seconds:g}.")
        tilt_unknown = self.recognizer.upright is None and activity != "standing"
        if tilt_unknown and needs_upright(activity, self.base.frame):
            raise InputError(f"The activity {activity} {NO_UPRIGHT}")
        self._teaching = _Teaching(activity, round(seconds * RATE_HZ) * _SAMPLE_BYTES, bytearray())
        return Outcome(f"Learning {activity} from the next {seconds:g} s.")


def _collect(teaching: _Teaching, run: Run) -> None:
    if missing_bytes := teaching.wanted_bytes - len(teaching.samples):
        teaching.broken |= (
            teaching.end_s is not None and abs(run.start_s - teaching.end_s) > _MAX_LESSON_PAUSE_S
        )
        teaching.samples += run.samples[: missing_bytes // _SAMPLE_BYTES].tobytes()
        teaching.end_s = run.start_s + len(run.samples) / RATE_HZ
