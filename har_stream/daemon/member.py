"""One device of the fleet: its stream, its counts, and its stored form."""

import logging
import math
from collections import Counter, deque
from contextlib import suppress

import msgspec
import numpy as np

from har_stream.daemon.records import Incoming, Progress, Saved, SavedLesson, Settings, Status
from har_stream.errors import InputError
from har_stream.formats.message_reader import MessageReader
from har_stream.models.lesson import Lesson, make_lesson
from har_stream.pipeline.device import Command, Device, Outcome

MAX_TAUGHT_S = 1800
"""Of one device's lessons together, so that its stored form stays near 2 MB."""
_REMEMBERED_COMMANDS = 8
_UPRIGHT_SAVED_WITHIN = 0.05
"""About 3 degrees. Walking refines upright all the time, and each step is not worth a write."""

_log = logging.getLogger(__name__)


class Member:
    def __init__(self, name: str, settings: Settings, now_s: float) -> None:
        self.name = name
        self._settings = settings
        self.device = Device(name, next(iter(settings.models.values())))
        self.reader = MessageReader(settings.platform)
        self.position = 0
        """That of the last message taken from the transport's log."""
        self.next_window_s: float | None = None
        self.recent_commands: list[Command] = []
        self.lesson_command: Command | None = None
        self.joined_s = self.heard_s = now_s
        self.waiting: deque[Incoming] | None = None
        """While another thread works on this device, the messages that have come for it."""
        self.waiting_bytes = 0
        self.sending = False
        """Whether it has sent more than commands, and has not fallen silent since."""
        self.refusal: str | None = None
        """Why its latest message was refused, until the next check."""
        self.fault: str | None = None
        """Why its stored form cannot be used. Its messages are refused, so that the form is not replaced."""
        self.dropped: Counter[str] = Counter()
        self.status: Status | None = None
        """The last one published."""
        self.mark_saved()

    def takes(self, position: int) -> bool:
        """False for a message of the log that the stored state already covers."""
        if self.fault:
            raise InputError(self.fault)
        if position and position <= self.position:
            return False
        self.position = position
        return True

    def apply(self, command: Command) -> Outcome:
        taught_s = sum(lesson.duration_s for lesson in self.device.lessons)
        if command.command == "teach" and taught_s >= MAX_TAUGHT_S:
            raise InputError(f"This device has its limit of {MAX_TAUGHT_S} s of lessons. Undo one first.")
        outcome = self.device.apply(command, self._settings.models)
        self.recent_commands = [*self.recent_commands, command][-_REMEMBERED_COMMANDS:]
        if command.command in ("teach", "cancel"):
            self.lesson_command = command if self.device.teaching else None
        return outcome

    def abandon_lesson(self) -> Command | None:
        """Cancel the lesson under way, and return the command that started it."""
        if command := self.lesson_command:
            self.apply(Command("cancel"))
            self._saved_position = -1
        return command

    def current_status(self, *, online: bool) -> Status:
        health = self.device.health()
        counts = {
            **self.dropped,
            "repeated_messages": self.reader.repeats,
            "stray_messages": self.reader.strays,
            "samples": health.dropped,
        }
        return Status(
            self.name,
            "online" if online else "offline",
            self.refusal or health.problem,
            {reason: count for reason, count in counts.items() if count},
            self.device.chosen or next(iter(self._settings.models)),
            [lesson.activity for lesson in self.device.lessons],
            None if health.rate_hz is None else round(health.rate_hz),
        )

    @property
    def unsaved(self) -> bool:
        recognizer = self.device.recognizer
        if self.fault:
            return False
        if self.position != self._saved_position or recognizer.model is not self._saved_model:
            return True
        upright, saved = recognizer.upright, self._saved_upright
        return upright is not None and (saved is None or math.dist(upright, saved) > _UPRIGHT_SAVED_WITHIN)

    def mark_saved(self) -> None:
        recognizer = self.device.recognizer
        self._saved_position = self.position
        self._saved_model, self._saved_upright = recognizer.model, recognizer.upright

    def stored(self) -> bytes:
        """With a log, all that is needed to go on from `position`. Without, what outlasts a gap."""
        device, progress = self.device, None
        if self.position:
            commands = self.recent_commands, self.lesson_command
            progress = Progress(
                self.position, self.next_window_s, *commands, self.reader.state(), device.state()
            )
        lessons = [
            SavedLesson(each.activity, each.upright, each.samples.astype("<f4").tobytes())
            for each in device.lessons
        ]
        return msgspec.msgpack.encode(Saved(1, device.chosen, device.recognizer.upright, lessons, progress))

    def restore(self, saved: Saved) -> None:
        """Go on from a stored form. This is slow if it has lessons, which are learnt again."""
        recognizer, models = self.device.recognizer, self._settings.models
        if saved.model and saved.model in models:
            self.device.choose(saved.model, models[saved.model])
        elif saved.model:
            _log.warning("%s chose the model %s, which is no longer on offer.", self.name, saved.model)
        if saved.lessons:
            recognizer.model = recognizer.model.taught(*map(_lesson, saved.lessons))
        recognizer.upright = saved.upright
        if saved.progress:
            self._resume(saved.progress)
        self.mark_saved()

    def _resume(self, progress: Progress) -> None:
        self.position, self.next_window_s = progress.position, progress.next_window_s
        self.recent_commands = progress.recent_commands
        self.reader.restore(progress.reader)
        with suppress(InputError):  # Another release wrote it: the stream goes on after a gap.
            self.device.restore(progress.device)
            self.lesson_command = progress.lesson_command


def _lesson(saved: SavedLesson) -> Lesson:
    return make_lesson(saved.activity, np.frombuffer(saved.samples, "<f4").reshape(-1, 6), saved.upright)
