"""A recording played in the live view as if it were a device."""

import itertools
import time
from collections.abc import Iterator

import numpy as np

from har_stream.constants import RATE_HZ
from har_stream.formats.delivery import Delivery
from har_stream.live.options import SourceOptions
from har_stream.live.running import run
from har_stream.live.session import Session
from har_stream.models.model import Model
from har_stream.pipeline.device import Readings
from har_stream.records import Floats

_BLOCK_SAMPLES = 10


def show_recording(name: str, samples: Floats, model: Model) -> None:
    """Play `samples`, shape (n, 6) at 50 Hz, round and round in real time, until Ctrl-C."""
    run(Session(model), _looped(name, samples), SourceOptions(view=True))


def _looped(name: str, samples: Floats) -> Iterator[Delivery]:
    start_s = time.monotonic()
    for first in itertools.count(0, _BLOCK_SAMPLES):
        steps = first + np.arange(_BLOCK_SAMPLES)
        time.sleep(max(start_s + first / RATE_HZ - time.monotonic(), 0))
        yield Delivery(name, [Readings(steps / RATE_HZ, samples[steps % len(samples)].astype(float))])
