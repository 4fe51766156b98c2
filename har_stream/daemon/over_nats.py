"""The daemon as one of several workers on NATS JetStream.

A worker recovers from every fault as from a crash: it drops what it holds, and reads the log again from the
checkpoints. That gives the same answers under the same ids, and the outlet drops the repeats.
"""

import asyncio
import logging
import random
import ssl
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from threading import Event
from typing import NamedTuple

from nats.aio.client import Client

from har_stream.daemon.fleet import MAX_WAITING_BYTES, Fleet
from har_stream.daemon.outbox import Outbox
from har_stream.daemon.records import Incoming, Settings
from har_stream.errors import InputError, TransportError
from har_stream.transports.endpoint import Endpoint
from har_stream.transports.nats_log import FAULTS, Checkpoints, LogFault, Mark, Partition
from har_stream.transports.nats_outlet import Answer, Outlet
from har_stream.transports.nats_setup import Layout, connect, prepare
from har_stream.transports.topics import MAX_DEVICE_ID_LENGTH

CHECKPOINT_INTERVAL_S = 10.0
_GATHER_S = 0.03
_READ_S = 0.003
_CHECKPOINTS_PER_STEP = 64
_MAX_RETRY_S = 2.0

_log = logging.getLogger(__name__)


class Worker:
    """Owns the partitions whose number leaves `index` when divided by `count`."""

    def __init__(
        self,
        index: int,
        count: int,
        settings: Settings,
        outbox: Outbox,
        pressed: deque[Incoming],
        stop: Event,
    ) -> None:
        self._index, self._count = index, count
        self._settings, self._outbox, self._pressed, self._stop = settings, outbox, pressed, stop
        self._id = time.time_ns()
        self._claimed: set[int] = set()

    async def run(self, endpoints: Sequence[Endpoint]) -> None:
        tally, retry_s, last_reason = self._outbox.tally, 0.0, None
        while not self._stop.is_set():
            try:
                client = await connect(endpoints)
                try:
                    await self._work(client)
                finally:
                    with suppress(*FAULTS):
                        await client.close()
            except ssl.SSLError as error:
                raise TransportError(f"TLS failed: {error}. For a private CA, pass --ca-file.") from error
            except FAULTS as error:
                reason = str(error) or "no answer"
                if tally.connected or reason != last_reason:
                    _log.warning("NATS is not available (%s). Retrying.", reason)
                retry_s = 0.1 if tally.connected else min(2 * retry_s + 0.1, _MAX_RETRY_S)
                tally.connected, last_reason = False, reason
                await asyncio.sleep(retry_s * random.uniform(0.5, 1))

    async def _work(self, client: Client) -> None:
        layout = await prepare(client)
        if self._count > layout.partitions:
            raise InputError(
                f"The server has {layout.partitions} partitions, too few for {self._count} workers."
            )
        arrived = asyncio.Event()
        numbers = range(self._index, layout.partitions, self._count)
        partitions = [Partition(client, layout, number, arrived) for number in numbers]
        await asyncio.gather(*(partition.claim(self._id, self._claimed) for partition in partitions))
        with closing(_Shift(client, layout, partitions, self._settings, self._outbox)) as shift:
            await shift.outlet.open()
            self._outbox.tally.connected = True
            _log.info("Ready on partitions %s of %d", ", ".join(map(str, numbers)), layout.partitions)
            while not self._stop.is_set():
                if client.is_closed:
                    raise LogFault("the connection was closed")
                while self._pressed:
                    button = self._pressed.popleft()
                    await client.publish(f"har.{button.device}.command", button.payload)
                await shift.advance(arrived)
            await shift.finish()


class _Round(NamedTuple):
    """The devices of a partition that are still to be stored before `mark` is acknowledged."""

    partition: Partition
    mark: Mark | None
    names: list[str]


class _Shift:
    """What a worker holds between two faults."""

    def __init__(
        self,
        client: Client,
        layout: Layout,
        partitions: list[Partition],
        settings: Settings,
        outbox: Outbox,
    ) -> None:
        self._client, self._checkpoints = client, Checkpoints(layout)
        self.outlet = Outlet(client, layout)
        self._devices: dict[Partition, set[str]] = {partition: set() for partition in partitions}
        self._turns = deque(partitions)
        self._loaded: dict[str, bytes | None] = {}
        self._fleet = Fleet(settings, outbox, self._loaded.get)
        self._round: _Round | None = None
        self._stepped_at = self._round_at = time.monotonic()

    async def advance(self, arrived: asyncio.Event) -> None:
        """Go on with the checkpoints, a partition at a time, and handle what has come."""
        if self._round or time.monotonic() >= self._round_at:
            self._round = await self._checkpoint(self._round or self._begin_round())
        if not (self._fleet.busy or self._round):
            with suppress(TimeoutError):
                await asyncio.wait_for(arrived.wait(), 0.1)
        await asyncio.sleep(max(self._stepped_at + _GATHER_S - time.monotonic(), _READ_S))
        arrived.clear()
        await self._step(await self._gather())

    async def finish(self) -> None:
        while self._fleet.busy:
            await asyncio.sleep(_GATHER_S)
            await self._step([])
        for _ in self._devices:
            self._round = self._begin_round()
            while self._round:
                self._round = await self._checkpoint(self._round)

    def close(self) -> None:
        self._fleet.close()

    async def _gather(self) -> list[Incoming]:
        batch, names = [], set()
        for partition, devices in self._devices.items():
            for name, kind, payload, position in partition.take():
                if payload:
                    batch.append(Incoming(name, payload, kind == "command", position=position))
                    if name not in self._fleet.members and len(name) <= MAX_DEVICE_ID_LENGTH:
                        names.add(name)
                        devices.add(name)
            if self._fleet.waiting_bytes < MAX_WAITING_BYTES / 4:  # Otherwise the log holds the rest for us.
                await partition.ask()
        stored = await asyncio.gather(*map(self._checkpoints.read, names))
        self._loaded.clear()
        self._loaded.update(zip(names, stored, strict=True))
        return batch

    async def _step(self, batch: list[Incoming]) -> None:
        before, self._stepped_at = self._stepped_at, time.monotonic()
        answers = []
        for message in self._fleet.step(batch, self._stepped_at - before):
            subject = message.topic.replace("/", ".")
            if message.position:
                answers.append(Answer(subject, message.payload, message.position))
            else:
                await self._client.publish(subject, message.payload)
        await self.outlet.publish(answers)

    def _begin_round(self) -> _Round:
        self._round_at = time.monotonic() + CHECKPOINT_INTERVAL_S / len(self._turns)
        self._turns.rotate()
        partition = self._turns[0]
        devices = self._devices[partition]
        for name in devices - self._fleet.members.keys():
            devices.remove(name)
            self._checkpoints.forget(name)
        return _Round(partition, partition.taken, list(devices))

    async def _checkpoint(self, round_: _Round) -> _Round | None:
        """Store a few of the round's devices, and return the rest. Storing all at once would delay answers.

        The answers are stored first, then the devices, and only then is the log acknowledged.
        """
        partition, mark, names = round_
        now, later = names[:_CHECKPOINTS_PER_STEP], names[_CHECKPOINTS_PER_STEP:]
        await self.outlet.settle()
        unsaved = self._fleet.unsaved(now)
        await asyncio.gather(*(self._checkpoints.write(member.name, member.stored()) for member in unsaved))
        for member in unsaved:
            member.mark_saved()
        if any(member.waiting is not None for member in filter(None, map(self._fleet.members.get, now))):
            mark = None  # That device has messages which no checkpoint covers yet.
        if later:
            return _Round(partition, mark, later)
        if mark:
            await partition.commit(mark)
        return None
