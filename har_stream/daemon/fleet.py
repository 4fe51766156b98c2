"""Many devices: messages in, messages out. A transport calls `step`, and does all the waiting."""

import heapq
import logging
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from har_stream.constants import RATE_HZ, WINDOW_SAMPLES
from har_stream.daemon.member import Member
from har_stream.daemon.outbox import Outbox
from har_stream.daemon.records import Incoming, Outgoing, Reply, Result, Settings, decode_saved
from har_stream.errors import HarStreamError, InputError
from har_stream.formats.messages import Message, parse_command, parse_message
from har_stream.pipeline.device import Command, Device, Outcome, Readings
from har_stream.pipeline.recognizer import push_together
from har_stream.records import Run
from har_stream.transports.topics import SENSOR_LOGGER_TOPIC, check_device_id

MAX_WAITING_BYTES = 4 << 20
"""Of one device's messages, while its model is being built."""
MAX_FLEET_WAITING_BYTES = 128 << 20
_MESSAGE_OVERHEAD_BYTES = 200
_MAX_CHECK_INTERVAL_S = 10.0
_MAX_CHECKS_PER_STEP = 200

_log = logging.getLogger(__name__)


class _Job(NamedTuple):
    member: Member
    future: Future[None]
    command: Command | None
    """None while the device's stored lessons are learnt again."""
    words: str


class Fleet:
    """Builds a device's model on another thread while that device's messages wait, and only its own.

    So a device's answers depend on nothing but the order of its messages. `load` gives a device's stored
    form. `keep` stores it durably before a command is reported done; it is not needed where a log holds the
    command.
    """

    def __init__(
        self,
        settings: Settings,
        outbox: Outbox,
        load: Callable[[str], bytes | None],
        keep: Callable[[Mapping[str, bytes]], None] | None = None,
    ) -> None:
        self._settings, self._outbox, self._load, self._keep = settings, outbox, load, keep
        self._tally = outbox.tally
        self.members: dict[str, Member] = {}
        self.waiting_bytes = 0
        self._now_s = 0.0
        self._checks: list[tuple[float, str]] = []
        self._worker = ThreadPoolExecutor(1, "models")
        self._jobs: deque[_Job] = deque()
        self._runs: list[tuple[Member, Run, int]] = []

    @property
    def busy(self) -> bool:
        """Whether the next `step` should come soon, even if no message does."""
        return bool(self._jobs or (self._checks and self._checks[0][0] <= self._now_s))

    def step(self, batch: list[Incoming], elapsed_s: float = 0.0) -> list[Outgoing]:
        """`elapsed_s` is the time since the last step in which devices could have been heard."""
        self._now_s += elapsed_s
        while self._jobs and self._jobs[0].future.done():
            self._finish(self._jobs.popleft())
        for incoming in batch:
            self._take(incoming)
        self._recognize()
        for _ in range(_MAX_CHECKS_PER_STEP):
            if not self._checks or self._checks[0][0] > self._now_s:
                break
            self._check(self.members[heapq.heappop(self._checks)[1]])
        self._tally.messages += len(batch)
        self._tally.devices = len(self.members)
        self._tally.summarize()
        return self._outbox.take()

    def unsaved(self, names: Iterable[str]) -> list[Member]:
        """Those of the devices that can and should be stored now. None is freed until it is marked saved."""
        members = filter(None, map(self.members.get, names))
        return [member for member in members if member.waiting is None and member.unsaved]

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _take(self, incoming: Incoming) -> None:
        name, message = incoming.device, None
        parse = parse_command if incoming.is_command else parse_message
        try:
            if name is None or name not in self.members:  # Junk must not take a device's place.
                message = parse(incoming.payload)
                if name is None:
                    name = (isinstance(message, Message) and message.device_id) or SENSOR_LOGGER_TOPIC
            member = self.members.get(name) or self._admit(check_device_id(name))
            member.heard_s = self._now_s
            if member.waiting is not None:
                self._postpone(member, member.waiting, incoming)
            elif member.takes(incoming.position):
                message = message or parse(incoming.payload)
                if isinstance(message, Command):
                    self._obey(member, message, incoming.delayed)
                else:
                    self._receive(member, message)
        except Exception as error:
            self._refuse(SENSOR_LOGGER_TOPIC if name is None else name, incoming, _in_words(error))

    def _admit(self, name: str) -> Member:
        if len(self.members) >= self._settings.max_devices:
            raise InputError(f"The daemon holds {len(self.members)} devices, which is its --max-devices.")
        member = Member(name, self._settings, self._now_s)
        if stored := self._load(name):
            if (saved := decode_saved(stored)).lessons:
                self._start(member, partial(member.restore, saved))
            else:
                member.restore(saved)
        self.members[name] = member
        heapq.heappush(self._checks, (self._now_s, name))
        return member

    def _postpone(self, member: Member, waiting: deque[Incoming], incoming: Incoming) -> None:
        size = len(incoming.payload) + _MESSAGE_OVERHEAD_BYTES
        if size > min(MAX_WAITING_BYTES - member.waiting_bytes, MAX_FLEET_WAITING_BYTES - self.waiting_bytes):
            member.dropped["overflowing_messages"] += 1
            return
        waiting.append(msgspec.structs.replace(incoming, device=member.name))
        member.waiting_bytes += size
        self.waiting_bytes += size

    def _refuse(self, name: str, incoming: Incoming, reason: str) -> None:
        if (member := self.members.get(name)) and not incoming.is_command:
            member.dropped["refused_messages"] += 1
            is_news, member.refusal, member.sending = not member.refusal, reason, True
            if is_news:
                self._outbox.status(member)
            return
        self._tally.dropped["refused_messages"] += 1
        try:
            check_device_id(name)
        except InputError as error:
            self._tally.say(f"A message was refused. {error}")
        else:
            if incoming.is_command:
                self._outbox.reply(Reply(name, None, None, "refused", reason), incoming.position)
            else:
                self._outbox.stranger(name, reason)

    def _receive(self, member: Member, message: Message) -> None:
        device, member.sending = member.device, True
        for readings in member.reader.read(message):
            for run in device.receive(readings):
                self._runs.append((member, run, member.position))
        if (command := member.lesson_command) and device.lesson_ended:
            member.lesson_command = None
            self._carry_out(member, command, device.finished_lesson)

    def _recognize(self) -> None:
        if runs := self._runs:
            self._runs = []
            results = push_together([(member.device.recognizer, run) for member, run, _ in runs])
            for (member, run, position), predictions in zip(runs, results, strict=True):
                self._outbox.answers(member, run, predictions, position)

    def _obey(self, member: Member, command: Command, delayed: bool) -> None:
        if command.id is not None and command in member.recent_commands:
            self._reply(
                member, command, "repeated", "This command came before, and is not carried out again."
            )
        elif delayed and command.command in ("stand", "teach"):
            self._reply(
                member, command, "refused", "This command came while the daemon was away. Send it again."
            )
        else:
            self._carry_out(member, command, partial(member.apply, command))

    def _carry_out(self, member: Member, command: Command, action: Callable[[], Outcome | None]) -> None:
        self._recognize()
        try:
            outcome = action()
        except InputError as error:
            self._reply(member, command, "refused", str(error))
            return
        assert outcome
        if member.lesson_command is command:
            self._reply(member, command, "started", outcome.words)
        else:
            self._start(member, partial(self._build, member, outcome), command, outcome.words)

    def _build(self, member: Member, outcome: Outcome) -> None:
        if outcome.build:
            member.device.recognizer.model = outcome.build()
        if self._keep:
            self._keep({member.name: member.stored()})
            member.mark_saved()

    def _start(
        self, member: Member, work: Callable[[], None], command: Command | None = None, words: str = ""
    ) -> None:
        member.waiting = deque()
        self._jobs.append(_Job(member, self._worker.submit(work), command, words))

    def _finish(self, job: _Job) -> None:
        member, error = job.member, job.future.exception()
        waiting, member.waiting = member.waiting or (), None
        self.waiting_bytes -= member.waiting_bytes
        member.waiting_bytes = 0
        if job.command:
            result: Result = "refused" if error else "done"
            self._reply(member, job.command, result, _in_words(error) if error else job.words)
        elif error:
            member.fault = f"This device's stored lessons cannot be used: {_in_words(error)}"
        for incoming in waiting:
            self._take(incoming)
        if member.sending:
            self._outbox.status(member)

    def _reply(self, member: Member, command: Command, result: Result, words: str) -> None:
        self._outbox.reply(Reply(member.name, command.command, command.id, result, words), member.position)

    def _check(self, member: Member) -> None:
        """Report on a device, often at first, and free it once it is silent and stored."""
        silent_in_s = member.heard_s + self._settings.offline_after_s - self._now_s
        if member.waiting is None:
            if member.sending:
                self._outbox.status(member, online=silent_in_s > 0)
            member.refusal = None
            if silent_in_s <= 0:
                member.sending = False
                if command := member.abandon_lesson():
                    words = "The device fell silent during the lesson. Teach it again."
                    self._outbox.reply(Reply(member.name, "teach", command.id, "refused", words), 0)
                if not member.unsaved:
                    del self.members[member.name]
                    return
        interval_s = max(min(self._now_s - member.joined_s, _MAX_CHECK_INTERVAL_S, silent_in_s), 1.0)
        heapq.heappush(self._checks, (self._now_s + interval_s, member.name))


def warm_up(settings: Settings) -> None:
    """Load the kernels now, so that the first device does not hold up the others."""
    device = Device("", next(iter(settings.models.values())))
    for run in device.receive(Readings(np.arange(WINDOW_SAMPLES) / RATE_HZ, np.ones((WINDOW_SAMPLES, 6)))):
        push_together([(device.recognizer, run)])


def _in_words(error: BaseException) -> str:
    if isinstance(error, HarStreamError):
        return str(error)
    _log.error("A fault in har-stream:", exc_info=error)
    return "This met a fault in har-stream; the daemon's log has the details."
