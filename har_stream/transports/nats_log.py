"""NATS JetStream as a partitioned log of device messages, and a store of checkpoints.

Nothing here recovers. Whatever goes wrong raises one of `FAULTS`, and the caller starts again from the store.
"""

import asyncio
import secrets
import time
from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec
import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api, errors

from har_stream.errors import TransportError
from har_stream.transports.nats_setup import LOG_STREAM, MAX_LOGGED_BYTES, TIMEOUT_S, Layout

_PULL_S = 1.0
_PULL = msgspec.json.encode(
    {"batch": 100_000, "max_bytes": MAX_LOGGED_BYTES + (1 << 17), "expires": int(_PULL_S * 1e9)}
)
_REQUEST_ENDED = api.StatusCode.REQUEST_TIMEOUT, api.StatusCode.CONFLICT
_ABANDONED_S = 3600.0
_PLACEMENT_ATTEMPTS = 10
_PLACEMENT_S = 1.0


class LogFault(Exception):
    """Messages may have been missed, or not stored."""


FAULTS = (LogFault, nats.errors.Error, OSError, TimeoutError)


class Logged(NamedTuple):
    device: str
    kind: str
    payload: bytes
    position: int


class Mark(NamedTuple):
    position: int
    reply: str


class _Claim(msgspec.Struct, frozen=True):
    version: Literal[1]
    worker: int
    consumer: str
    position: int
    """Checkpoints cover every message of the partition up to this one."""


class Partition:
    """One partition's durable consumer. Each claim makes a new one, so no two workers ever share messages."""

    def __init__(self, client: Client, layout: Layout, number: int, arrived: asyncio.Event) -> None:
        self._client, self._layout, self._arrived = client, layout, arrived
        self.number = number
        self._key = f"partition.{layout.partitions}.{number}"
        self._inbox = client.new_inbox()
        self._received: list[Msg] = []
        self._delivered = 0
        self._requests = 0
        self._unanswered = 0
        self._ask_at = 0.0
        self.taken: Mark | None = None
        """The last message that `take` gave."""

    async def claim(self, worker: int, claimed: set[int]) -> None:
        """Take the partition over, and add it to `claimed`. If it is there, yield to a later `worker`."""
        await self._client.subscribe(f"{self._inbox}.*", cb=self._on_message, pending_bytes_limit=0)
        for _ in range(_PLACEMENT_ATTEMPTS):
            config = await self._write_claim(worker, again=self.number in claimed)
            claimed.add(self.number)
            with suppress(TimeoutError):  # A cluster may place the consumer on a server that is down.
                await self._layout.jetstream.add_consumer(LOG_STREAM, config, timeout=_PLACEMENT_S)
                return
        raise LogFault(f"no server takes partition {self.number}")

    async def _write_claim(self, worker: int, *, again: bool) -> api.ConsumerConfig:
        store, jetstream = self._layout.store, self._layout.jetstream
        old, self._revision = _Claim(1, 0, "", 0), 0
        with suppress(errors.KeyNotFoundError):
            entry = await store.get(self._key)
            old, self._revision = msgspec.json.decode(entry.value or b"", type=_Claim), entry.revision or 0
        if again and old.worker > worker:
            raise TransportError(
                f"Another worker has taken over partition {self.number}. Run each shard once."
            )
        if old.position and old.position > (await jetstream.stream_info(LOG_STREAM)).state.last_seq:
            raise TransportError(f"The checkpoints are ahead of the stream {LOG_STREAM}. Was it deleted?")
        self._claim = _Claim(1, worker, f"har-{self.number}-{secrets.token_hex(4)}", old.position)
        await self._store_claim()
        if old.consumer:  # Its server may be down, so the answer is not waited for.
            subject = f"{api.DEFAULT_PREFIX}.CONSUMER.DELETE.{LOG_STREAM}.{old.consumer}"
            await self._client.publish(subject, reply=self._client.new_inbox())
        return api.ConsumerConfig(
            durable_name=self._claim.consumer,
            filter_subject=f"har-log.{self._layout.partitions}.{self.number}.>",
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=old.position + 1,
            ack_policy=api.AckPolicy.ALL,
            ack_wait=_ABANDONED_S,
            inactive_threshold=_ABANDONED_S,
            max_ack_pending=100_000,
            num_replicas=1,  # The claim holds its position, and is replicated.
        )

    async def _on_message(self, message: Msg) -> None:
        self._received.append(message)
        self._unanswered = 0
        self._arrived.set()

    async def ask(self) -> None:
        """Keep one request for messages open. nats-py's `fetch` would cost a task for each message.

        The server says when a request expires or runs out of bytes, but not when it is met exactly.
        """
        if time.monotonic() < self._ask_at:
            return
        if self._unanswered * _PULL_S >= TIMEOUT_S:
            raise LogFault(f"partition {self.number} does not answer")
        self._requests += 1
        self._unanswered += 1
        self._ask_at = time.monotonic() + 1.2 * _PULL_S
        subject = f"{api.DEFAULT_PREFIX}.CONSUMER.MSG.NEXT.{LOG_STREAM}.{self._claim.consumer}"
        await self._client.publish(subject, _PULL, f"{self._inbox}.{self._requests}")

    def take(self) -> list[Logged]:
        messages, self._received = self._received, []
        logged = []
        for message in messages:
            if not message.reply:
                if (status := (message.headers or {}).get(api.Header.STATUS)) not in _REQUEST_ENDED:
                    raise LogFault(f"partition {self.number} answered with status {status}")
                if message.subject.endswith(f".{self._requests}"):
                    self._ask_at = 0.0
                continue
            # $JS.ACK[.domain.account].stream.consumer.deliveries.position.count...; `metadata` is slow.
            tokens = message.reply.split(".")
            position, count = map(int, tokens[5:7] if len(tokens) == 9 else tokens[7:9])
            self._delivered += 1
            if count != self._delivered:
                raise LogFault(f"partition {self.number} skipped a message")
            self.taken = Mark(position, message.reply)
            *_, kind, device = message.subject.split(".", 4)
            logged.append(Logged(device, kind, message.data, position))
        return logged

    async def commit(self, mark: Mark) -> None:
        """Acknowledge all up to `mark`. Call it only when checkpoints cover that."""
        if mark.position > self._claim.position:
            self._claim = msgspec.structs.replace(self._claim, position=mark.position)
            await self._store_claim()
            await self._client.publish(mark.reply)

    async def _store_claim(self) -> None:
        claim = msgspec.json.encode(self._claim)
        self._revision = await self._layout.store.update(self._key, claim, self._revision)


class Checkpoints:
    """Devices' stored forms. A write fails unless it replaces what this worker last read or wrote."""

    def __init__(self, layout: Layout) -> None:
        self._store = layout.store
        self._revisions: dict[str, int] = {}

    async def read(self, device: str) -> bytes | None:
        try:
            entry = await self._store.get(_device_key(device))
        except errors.KeyNotFoundError:
            return None
        self._revisions[device] = entry.revision or 0
        return entry.value

    async def write(self, device: str, stored: bytes) -> None:
        revision = self._revisions.get(device, 0)
        self._revisions[device] = await self._store.update(_device_key(device), stored, revision)

    def forget(self, device: str) -> None:
        self._revisions.pop(device, None)


def _device_key(device: str) -> str:
    return f"device.{device.encode().hex()}"
