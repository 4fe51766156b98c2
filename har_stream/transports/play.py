"""Playing recordings to an MQTT broker, as devices would send them."""

import itertools
import logging
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from har_stream.constants import RATE_HZ
from har_stream.errors import InputError, TransportError
from har_stream.records import Run
from har_stream.transports.endpoint import parse_endpoint
from har_stream.transports.mqtt import Link
from har_stream.transports.topics import device_topic

MAX_DEVICES = 100_000
_MAX_UNSENT = 20
"""As other MQTT clients, so that the daemon knows every message that we resend after reconnecting."""
_GIVE_UP_S = 60.0

_log = logging.getLogger(__name__)


def sample_messages(runs: Iterable[Run], size: int = RATE_HZ, session: str = "") -> Iterator[bytes]:
    """Our JSON, `size` samples to a message. A new `session` tells a second playing from a repeat."""
    extra = {"session": session} if session else {}
    for run in runs:
        for first in range(0, len(run.samples), size):
            values = run.samples[first : first + size].astype(str).astype(float)  # The fewest exact digits.
            time_s = (run.start_s + np.arange(first, first + len(values)) / RATE_HZ).round(6)
            yield msgspec.json.encode({"samples": np.column_stack([time_s, values]).tolist(), **extra})


def play(
    url: str,
    recordings: Sequence[tuple[str, Callable[[], Iterable[Run]]]],
    *,
    devices: int | None = None,
    speed: float = 1.0,
    ca_file: Path | None = None,
) -> int:
    """Send each device's samples a second at a time, and return the number of messages.

    The devices take the recordings in turn. Gaps are not waited for, and at `speed` 0 nothing is.
    """
    count = len(recordings) if devices is None else devices
    if not 0 < count <= MAX_DEVICES:
        raise InputError(f"Cannot play {count} devices; expected 1 to {MAX_DEVICES}.")
    endpoint = parse_endpoint(url, ca_file=ca_file)
    names = [re.sub(r"[^\w-]+", "_", Path(name).stem)[:100] or "device" for name, _ in recordings[:count]]
    if len(set(names)) < count:
        names = [f"{name}-{number + 1}" for number, name in zip(range(count), itertools.cycle(names))]
    topics = [device_topic(name, "imu") for name in names]
    session = secrets.token_hex(4)
    sources = [sample_messages(runs(), session=session) for _, runs in recordings[:count]]
    sent = 0
    with closing(Link(endpoint)) as link:
        _wait(link, lambda: link.connected)
        _log.info("Publishing to %s%s", topics[0], f" and {count - 1} more" if count > 1 else "")
        start = None
        for second, payloads in enumerate(itertools.zip_longest(*sources)):
            start = start or time.monotonic()
            for number, (topic, payload) in enumerate(zip(topics, itertools.cycle(payloads))):
                if payload is None:
                    continue
                while speed and (early_s := start + (second + number / count) / speed - time.monotonic()) > 0:
                    link.poll(min(early_s, 1.0))
                _wait(link, lambda: link.unsent < _MAX_UNSENT)
                sent += link.publish(topic, payload)
        _wait(link, lambda: not link.unsent)
    return sent


def _wait(link: Link, ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _GIVE_UP_S
    while not ready():
        if time.monotonic() > deadline:
            raise TransportError(f"The broker has not answered for {_GIVE_UP_S:.0f} s.")
        link.poll(0.1)
