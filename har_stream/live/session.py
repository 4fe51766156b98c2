"""The loop that recognises. Sources, buttons and keys have their own threads, and hand it their work."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import numpy as np

from har_stream.constants import RATE_HZ, WINDOW_S, WINDOW_SAMPLES
from har_stream.errors import HarStreamError, InputError
from har_stream.formats.delivery import Delivery
from har_stream.live.lessons import LessonKeeper
from har_stream.models.model import Model
from har_stream.models.storage import load_model
from har_stream.pipeline.device import Command, Device, Health, Outcome, Readings
from har_stream.records import Direction, Prediction, Run
from har_stream.web.board import SILENCE_S

MAX_WAITING_TASKS = 64
"""Past this, whoever hands in more has to wait. Nothing is dropped."""
REVIEW_S = 1.0
_REVIEWS_BEFORE_GIVING_UP = 2

Listener = Callable[["Wearable", list[Run], list[Prediction]], None]

log = logging.getLogger(__name__)


class Wearable(Device):
    """A device whose health includes what its source reports."""

    def __init__(self, first: Delivery, model: Model, upright: Direction | None) -> None:
        super().__init__(first.device, load_model(first.model) if first.model else model, upright)
        self.delivery = first
        self.heard_s = time.monotonic()
        self.latest: Prediction | None = None
        self.problem_reviews = 0
        self.was_concern = False

    def health(self) -> Health:
        health = super().health()
        dropped, problem = health.dropped + self.delivery.skipped, self.delivery.problem or health.problem
        return health._replace(dropped=dropped, problem=problem)

    def concern(self) -> str | None:
        """Why there are no answers at present."""
        if problem := self.health().problem:
            return problem
        if time.monotonic() - self.heard_s > SILENCE_S:
            return self.delivery.hint or "No data is arriving."
        return None


class Session:
    """Listeners are called after each delivery, and once a second. Any thread may post, deliver or press.

    With `strict`, a device that is set up wrongly from the start ends the session with an InputError.
    """

    def __init__(self, model: Model, upright: Direction | None = None, *, strict: bool = True) -> None:
        self.listeners: list[Listener] = []
        self.on_notice: Callable[[str, str, bool], None] | None = None
        self._model, self._upright, self._strict = model, upright, strict
        self._devices: dict[str, Wearable] = {}
        self._lessons = LessonKeeper()
        self._tasks: queue.Queue[Callable[[], None]] = queue.Queue(MAX_WAITING_TASKS)
        self._running = True
        _load_kernels(model)

    def post(self, task: Callable[[], None]) -> None:
        """Have the session's thread call `task`."""
        while self._running:
            with suppress(queue.Full):
                return self._tasks.put(task, timeout=REVIEW_S)

    def deliver(self, delivery: Delivery) -> None:
        self.post(partial(self._receive, delivery))

    def press(self, device: str, command: Command) -> None:
        self.post(partial(self._obey, device, command))

    def follow(self, deliveries: Iterable[Delivery]) -> None:
        """Read a source on a thread of its own. Its end, or its failure, ends the session."""

        def read() -> None:
            try:
                for delivery in deliveries:
                    self.deliver(delivery)
                    if not self._running:
                        return
                self.post(self._end)
            except Exception as error:
                self.post(partial(_raise, error))

        threading.Thread(target=read, name="source", daemon=True).start()

    def stop(self) -> None:
        self._running = False

    def run(self) -> None:
        """Work until `stop`, or until the source ends."""
        review_s = time.monotonic() + REVIEW_S
        try:
            while self._running:
                with suppress(queue.Empty):
                    self._tasks.get(timeout=max(review_s - time.monotonic(), 0))()
                if time.monotonic() >= review_s:
                    review_s = time.monotonic() + REVIEW_S
                    for device in self._devices.values():
                        self._review(device)
        finally:
            self.stop()

    def _receive(self, delivery: Delivery) -> None:
        device = self._devices.get(delivery.device)
        if device is None:
            device = self._devices[delivery.device] = Wearable(delivery, self._model, self._upright)
        elif delivery.model and delivery.model != device.delivery.model:
            self._obey(device.name, Command("model", model=delivery.model))
        device.delivery = delivery
        if delivery.readings:
            device.heard_s = time.monotonic()
        self._recognise(device, [run for readings in delivery.readings for run in device.receive(readings)])

    def _recognise(self, device: Wearable, runs: list[Run]) -> None:
        predictions = [prediction for run in runs for prediction in device.recognizer.push_run(run)]
        device.latest = predictions[-1] if predictions else device.latest
        self._carry_out(device, device.finished_lesson)
        for listener in self.listeners:
            listener(device, runs, predictions)

    def _obey(self, name: str, command: Command) -> None:
        if device := self._devices.get(name):
            self._carry_out(device, partial(device.apply, command))
            self._recognise(device, [])

    def _carry_out(self, device: Wearable, step: Callable[[], Outcome | None]) -> None:
        try:
            if (outcome := step()) is None:
                return
            words, ok = outcome.words, True
            if outcome.build:
                device.recognizer.model = outcome.build()
                words += self._lessons.keep(device)
        except (HarStreamError, OSError) as error:
            words, ok = str(error), False
        log.info("%s: %s", device.name, words)
        if self.on_notice:
            self.on_notice(device.name, words, ok)

    def _review(self, device: Wearable) -> None:
        concern = device.concern()
        if self._strict and not device.latest and (problem := device.health().problem):
            device.problem_reviews += 1
            if device.problem_reviews > _REVIEWS_BEFORE_GIVING_UP:
                raise InputError(f"{device.name}: {problem}")
        else:
            device.problem_reviews = 0
            if concern and not device.was_concern:
                log.warning("%s: %s", device.name, concern)
            device.was_concern = bool(concern)
        self._recognise(device, [])

    def _end(self) -> None:
        for device in self._devices.values():
            self._recognise(device, device.flush())
            health = device.health()
            if not device.latest and (health.problem or not health.samples):
                raise InputError(health.problem or device.delivery.hint or "The input holds no samples.")
            if health.problem:
                log.warning("%s: %s", device.name, health.problem)
            if not device.latest:
                log.warning("The input ended before a first window of %g s.", WINDOW_S)
            if health.dropped or health.gaps:
                log.warning("Dropped: %d. Gaps: %d.", health.dropped, health.gaps)
        self.stop()


def _raise(error: Exception) -> None:
    raise error


def _load_kernels(model: Model) -> None:
    """Loading, or on the first run compiling, must not happen while samples wait."""
    device = Device("", model)
    samples = np.tile([0.0, 0.0, 1.0, 0.0, 0.0, 0.0], (WINDOW_SAMPLES, 1))
    for run in device.receive(Readings(np.arange(WINDOW_SAMPLES) / RATE_HZ, samples)):
        device.recognizer.push_run(run)
