"""Saving one device's samples with labels from a plan or from key presses."""

import logging
import math
import os
from collections import Counter, deque
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

from har_stream.constants import RATE_HZ
from har_stream.errors import InputError
from har_stream.formats.rows import HEADER, RowWriter
from har_stream.models.base import check_activity_name
from har_stream.pipeline.device import Device
from har_stream.records import Prediction, Run

GET_READY_S = 5.0
GUIDED_S = 30.0
MAX_STEP_S = 366 * 24 * 3600

log = logging.getLogger(__name__)


class Step(NamedTuple):
    label: str
    """Empty for unlabelled samples."""
    seconds: float = math.inf
    prompt: str = ""


def checked_label(name: str) -> str:
    label = check_activity_name(name)
    if label[0] in "=+-@":
        raise InputError(f"A label cannot start with {label[0]}: a spreadsheet would take it for a formula.")
    return label


def guided_steps(guide: str) -> list[Step]:
    """The steps of "walking:30,sitting". An unlabelled pause before each leaves time to change over."""
    steps = []
    for item in filter(str.strip, guide.split(",")):
        name, _, length = item.partition(":")
        try:
            seconds = float(length.strip().removesuffix("s") or GUIDED_S)
        except ValueError as error:
            raise InputError(f"--guide takes ACTIVITY:SECONDS, such as walking:30, not {item!r}.") from error
        label = checked_label(name)
        steps += [Step("", GET_READY_S, f"Get ready for {label}"), Step(label, seconds, f"Now: {label}")]
    return steps


class Recorder:
    """Steps are timed by the samples, so each gets its full length whatever the connection does.

    Samples reach the operating system as they come. The file is removed again if none came.
    """

    def __init__(self, path: Path, steps: list[Step], on_done: Callable[[], None]) -> None:
        if not steps or any(not (s.seconds == math.inf or 1 <= s.seconds <= MAX_STEP_S) for s in steps):
            raise InputError("Record for at least one second, and at most a year.")
        self._path = path
        self._on_done = on_done
        self._device: str | None = None
        self._steps = deque(steps)
        self._step_samples = 0
        self._writer = RowWriter()
        self._samples_by_label: Counter[str] = Counter()

    def __enter__(self) -> Self:
        try:
            self._file = self._path.open("xb")
        except FileExistsError as error:
            raise InputError(
                f"{self._path} exists, and is never overwritten. Choose another name."
            ) from error
        self._file.write(HEADER.encode())
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._file.flush()
            os.fsync(self._file.fileno())
        if counts := self._samples_by_label:
            parts = (f"{label or 'unlabelled'} {count / RATE_HZ:.0f} s" for label, count in counts.items())
            log.info("Saved %s: %s.", self._path, ", ".join(parts))
        else:
            self._path.unlink()

    def prompt(self) -> str:
        if not self._steps:
            return "Done"
        step, elapsed_s = self._steps[0], self._step_samples / RATE_HZ
        words = step.prompt or f"Recording {step.label or 'with no label'}"
        if step.seconds == math.inf:
            return f"{words}, {elapsed_s:.0f} s"
        return f"{words}, {math.ceil(step.seconds - elapsed_s)} s left"

    def relabel(self, label: str) -> None:
        """Give the rest of the present step another label."""
        if self._steps:
            self._steps[0] = Step(label, self._steps[0].seconds - self._step_samples / RATE_HZ)
            self._step_samples = 0

    def take(self, device: Device, runs: list[Run], _: list[Prediction]) -> None:
        """Save the runs, if they are from the first device that sent any."""
        if runs and self._device in (None, device.name):
            self._device = device.name
            for run in runs:
                self._write(run)
            self._file.flush()
        if not self._steps:
            self._on_done()

    def _write(self, run: Run) -> None:
        while len(run.samples) and self._steps:
            step = self._steps[0]
            left = round(min(step.seconds, MAX_STEP_S) * RATE_HZ) - self._step_samples
            part, rest = run.samples[:left], run.samples[left:]
            self._file.write(self._writer.text(run._replace(samples=part), step.label).encode())
            self._samples_by_label[step.label] += len(part)
            self._step_samples += len(part)
            if len(part) == left:
                self._steps.popleft()
                self._step_samples = 0
            run = Run(run.start_s + len(part) / RATE_HZ, rest, after_gap=False)
