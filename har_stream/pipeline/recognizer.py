"""The recognizer: 50 Hz samples in, predictions out."""

import os
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from har_stream.constants import HOP_S, HOP_SAMPLES, RATE_HZ
from har_stream.errors import InputError
from har_stream.models.lesson import Lesson, make_lesson
from har_stream.models.model import Evidence, Model
from har_stream.models.smoothing import smooth
from har_stream.models.storage import load_model, save_model
from har_stream.records import Direction, Event, Floats, Prediction, Run
from har_stream.signal.rows import BLOCK_SAMPLES, Frame, Observer, as_samples, describe
from har_stream.signal.upright import parse_upright, unit_direction
from har_stream.signal.windows import windows_in

_STATE_VERSION = 1
_BATCH_WINDOWS = BLOCK_SAMPLES // HOP_SAMPLES


class _State(msgspec.Struct, array_like=True):
    version: int
    frame: Frame
    seen: int
    origin_s: float
    bout: tuple[str, float, float] | None
    answers: tuple[str, ...]
    arrays: tuple[bytes, bytes, bytes, bytes]


class Recognizer:
    """Names the activity of one wearer from their samples, however these are chunked.

    `model` is "waist", "pocket", a model file or a `Model`. `device` is copied into each prediction.
    `upright` is the device direction that points up when the wearer stands ("x", "-y", three numbers).
    Without it, upright is learnt from a few seconds of walking; until then a resting device is `still`.

    >>> recognizer = Recognizer("waist")
    >>> at_rest = [[0, 0, 1, 0, 0, 0]] * 128
    >>> [(p.start_s, p.end_s, p.activity) for p in recognizer.push(at_rest)]
    [(0.0, 2.56, 'still')]
    >>> recognizer.stand_now()
    >>> recognizer.push(at_rest)[-1].activity
    'standing'
    """

    __slots__ = ("_belief", "_bout", "_model", "_observer", "_origin_s", "device")

    def __init__(
        self,
        model: str | os.PathLike[str] | Model = "waist",
        *,
        device: str = "",
        upright: str | ArrayLike | None = None,
    ) -> None:
        self.device = device
        self._model = model if isinstance(model, Model) else load_model(model)
        self._observer = Observer(self._model.frame)
        self._belief = np.zeros((2, len(self._model.rules.answers)))
        self._origin_s = 0.0
        self._bout: tuple[str, float, float] | None = None
        """The current activity, its start, and the start of its latest window."""
        self.upright = upright

    def push(self, samples: ArrayLike) -> list[Prediction]:
        """Take samples (n, 6): acceleration xyz in g, gravity included, then angular rate xyz in rad/s.

        Returns a prediction for each window that they complete: one every 64 samples, from the 128th on.
        """
        samples, predictions = as_samples(samples), []
        for start in range(0, len(samples), BLOCK_SAMPLES):
            windows = self._observer.cut(samples[start : start + BLOCK_SAMPLES])
            if len(windows):
                rows, glimpses, uprights = describe(windows)
                self._observer.add_posture(rows, glimpses, uprights)
                predictions += self._answer(self._model.weigh(rows), glimpses, uprights)
        return predictions

    def restart(self, start_s: float) -> None:
        """Note a gap: the next sample is at `start_s`. The partial window is dropped; upright is kept."""
        self._observer.seen, self._origin_s = 0, float(start_s)

    def push_run(self, run: Run) -> list[Prediction]:
        if run.after_gap:
            self.restart(run.start_s)
        return self.push(run.samples)

    def _answer(self, evidence: Evidence, glimpses: Floats, uprights: Floats) -> list[Prediction]:
        window = windows_in(self._observer.seen) - len(glimpses)
        if after_gap := window == 0:
            self._belief[0] = 0
        answers, changes, leaning, needs_upright = self._model.rules
        prior = changes, leaning, needs_upright
        results = smooth(*evidence, glimpses, uprights, *prior, self._belief, self._origin_s, window)
        predictions, device = [], self.device
        current, since_s, latest_s = self._bout or (None, 0.0, 0.0)
        for start_s, end_s, answer, confidence in results.tolist():
            activity, event = answers[int(answer)], None
            if activity != current or after_gap:
                # A prediction stands for the hop around its window's middle.
                begin_s, lasted_s = round(start_s + HOP_S / 2, 6), round(latest_s + 1.5 * HOP_S - since_s, 3)
                event = Event(device, activity, begin_s, *((current, since_s, lasted_s) if current else ()))
                current, since_s, after_gap = activity, begin_s, False
            latest_s = start_s
            predictions.append(Prediction(device, start_s, end_s, activity, confidence, event))
        self._bout = (activity, since_s, latest_s)
        return predictions

    @property
    def scores(self) -> dict[str, float]:
        """The chance of each answer for the latest window."""
        return dict(zip(self._model.rules.answers, self._belief[1].tolist(), strict=True))

    @property
    def upright(self) -> Direction | None:
        return self._observer.upright

    @upright.setter
    def upright(self, given: str | ArrayLike | None) -> None:
        self._observer.upright = None if given is None else parse_upright(given)

    def stand_now(self) -> None:
        """Take upright from the last second of samples, during which the wearer stood."""
        if not self._observer.seen:
            raise InputError("No samples have come yet, so there is nothing to take upright from.")
        self._observer.upright = unit_direction(self._observer.latest_gravity())

    @property
    def model(self) -> Model:
        """Setting it keeps upright and, unless the frame differs, the partial window."""
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        answers, self._model = self._model.rules.answers, model
        self._adopt(self._observer, self._belief, answers)

    def lesson(self, activity: str, samples: ArrayLike) -> Lesson:
        """A lesson for `Model.taught`, from samples taken with the device worn as it is now."""
        return make_lesson(activity, samples, self.upright)

    def teach(self, activity: str, samples: ArrayLike) -> None:
        """Learn that `samples` show `activity`, new or known. No other recognizer is affected."""
        lesson = self.lesson(activity, samples)
        self.model = self._model.taught(lesson)
        if self.upright is None:
            self.upright = lesson.upright

    def undo(self) -> None:
        """Forget the last lesson."""
        self.model = self._model.undone()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, lessons included, to a file that `Recognizer(path)` opens."""
        save_model(self._model, path)

    def state(self) -> bytes:
        """All but the model. A recognizer that restores it goes on exactly as this one would."""
        filters, partial, posture, belief = (
            array.tobytes() for array in (*self._observer.arrays, self._belief)
        )
        head = (_STATE_VERSION, self._observer.frame, self._observer.seen, self._origin_s, self._bout)
        return msgspec.msgpack.encode(
            _State(*head, self._model.rules.answers, (filters, partial, posture, belief))
        )

    def restore(self, state: bytes) -> None:
        """Go on from `state`. Where that was saved with another model, as after setting `model`."""
        try:
            saved = msgspec.msgpack.decode(state, type=_State)
            if saved.version != _STATE_VERSION or saved.seen < 0:
                raise ValueError(f"version {saved.version}")
            observer, belief = Observer(saved.frame), np.zeros((2, len(saved.answers)))
            for array, content in zip((*observer.arrays, belief), saved.arrays, strict=True):
                array[:] = np.frombuffer(content, array.dtype).reshape(array.shape)
        except (msgspec.MsgspecError, ValueError) as error:
            raise InputError(
                f"This is not a recognizer state of version {_STATE_VERSION} ({error})."
            ) from error
        observer.seen, self._origin_s, self._bout = saved.seen, saved.origin_s, saved.bout
        self._adopt(observer, belief, saved.answers)

    def _adopt(self, observer: Observer, belief: np.ndarray, answers: tuple[str, ...]) -> None:
        """Keep as much of a stream's state as fits the model."""
        if observer.frame != self._model.frame:
            self._origin_s += observer.seen / RATE_HZ
            observer = Observer(self._model.frame, observer.upright)
        fits = answers == self._model.rules.answers
        self._observer, self._belief = (
            observer,
            belief if fits else np.zeros((2, len(self._model.rules.answers))),
        )


def push_together(pushes: Sequence[tuple[Recognizer, Run]]) -> list[list[Prediction]]:
    """`push_run` for many recognizers, in order, with their windows described and classified in batches."""
    results: list[list[Prediction]] = [[] for _ in pushes]
    waiting: defaultdict[Model, dict[Recognizer, tuple[int, Floats]]] = defaultdict(dict)

    def finish(model: Model) -> None:
        batch = waiting.pop(model)
        rows, glimpses, uprights = describe(np.concatenate([windows for _, windows in batch.values()]))
        shares, end = [], 0
        for recognizer, (place, windows) in batch.items():
            own = slice(end, end := end + len(windows))
            shares.append((recognizer, place, own, glimpses[own], uprights[own]))
            recognizer._observer.add_posture(rows[own], *shares[-1][3:])
        scores, votes, strangeness = model.weigh(rows)
        for recognizer, place, own, *seen in shares:
            results[place] = recognizer._answer(Evidence(scores[own], votes[own], strangeness[own]), *seen)

    for place, (recognizer, run) in enumerate(pushes):
        model = recognizer._model
        batch = waiting.get(model, ())
        if recognizer in batch or len(batch) >= _BATCH_WINDOWS:
            finish(model)
        if len(run.samples) > BLOCK_SAMPLES:
            results[place] = recognizer.push_run(run)
            continue
        if run.after_gap:
            recognizer.restart(run.start_s)
        if len(windows := recognizer._observer.cut(run.samples)):
            waiting[model][recognizer] = place, windows
    for model in list(waiting):
        finish(model)
    return results
