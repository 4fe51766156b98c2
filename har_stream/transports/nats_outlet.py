"""Publishing answers on NATS so that a worker which reads the log again repeats none."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api, errors

from har_stream.transports.nats_log import LogFault
from har_stream.transports.nats_setup import LOG_STREAM, OUT_STREAM, TIMEOUT_S, Layout


class Answer(NamedTuple):
    subject: str
    payload: bytes
    position: int
    """That of the logged message which it follows from."""


class Outlet:
    """An answer's id is made of its position, so the output stream drops a repeat.

    Subscribers would still get it, and the stream forgets ids. So an answer to a message that an earlier
    worker may have read is also compared with the last one stored on its subject. A subject has one answer
    under way at a time, which makes sure that all before the last one are stored too.
    """

    def __init__(self, client: Client, layout: Layout) -> None:
        self._client, self._jetstream = client, layout.jetstream
        self._inbox = client.new_inbox()
        self._read_before = 0
        self._last_stored: dict[str, tuple[int, int]] = {}
        self._under_way: set[str] = set()
        self._unconfirmed = 0
        self._refusal: bytes | None = None
        self._confirmed = asyncio.Event()

    async def open(self) -> None:
        """Call this once the partitions are claimed."""
        self._read_before = (await self._jetstream.stream_info(LOG_STREAM)).state.last_seq
        await self._client.subscribe(self._inbox, cb=self._on_confirmation)

    async def publish(self, answers: Sequence[Answer]) -> None:
        """All answers on one subject to one position must come in one call."""
        doubtful = {subject for subject, _, position in answers if position <= self._read_before}
        await asyncio.gather(*map(self._look_up, doubtful - self._last_stored.keys()))
        await self.settle()
        earlier: Counter[tuple[str, int]] = Counter()
        for subject, payload, position in answers:
            index = earlier[subject, position]
            earlier[subject, position] = index + 1
            if subject in doubtful and (position, index) <= self._last_stored[subject]:
                continue
            if subject in self._under_way:
                await self.settle()
            self._under_way.add(subject)
            self._unconfirmed += 1
            headers = {api.Header.MSG_ID.value: f"{position}-{index}-{subject.rpartition('.')[2]}"}
            await self._client.publish(subject, payload, self._inbox, headers)

    async def settle(self) -> None:
        """Wait until the stream has stored everything."""
        if self._unconfirmed:
            self._confirmed.clear()
            await asyncio.wait_for(self._confirmed.wait(), TIMEOUT_S)
        if self._refusal is not None:
            raise LogFault(f"an answer was not stored: {self._refusal!r}")
        self._under_way.clear()

    async def _look_up(self, subject: str) -> None:
        try:
            last = await self._jetstream.get_last_msg(OUT_STREAM, subject)
            position, index, _ = (last.headers or {})[api.Header.MSG_ID].split("-")
            self._last_stored[subject] = int(position), int(index)
        except (errors.NotFoundError, KeyError, ValueError):  # None is stored, or the last is not a worker's.
            self._last_stored[subject] = 0, 0

    async def _on_confirmation(self, message: Msg) -> None:
        if not message.data or b'"error"' in message.data:
            self._refusal = message.data
        self._unconfirmed -= 1
        if not self._unconfirmed:
            self._confirmed.set()
