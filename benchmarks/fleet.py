"""How many devices `serve` holds through Mosquitto, beside a paho subscriber that runs the baseline stack.

`costs` gives memory, and CPU time beside a bare paho subscriber.
The subscriber under test has one core. Mosquitto and the simulated devices share the other.
"""

import os
import socket
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import paho.mqtt.client as paho
import psutil

from benchmarks.baseline import Baseline, training_set
from benchmarks.common import arguments
from benchmarks.fleet_load import Trial, capacity, real_samples, run_trial
from har_stream.constants import HOP_S, RATE_HZ, WINDOW_S
from har_stream.records import Floats
from tests.daemon.rig import Daemon, Mosquitto, fleet_settings

ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Capacity(NamedTuple):
    ours: Trial
    baseline: Trial


@contextmanager
def on_core(index: int) -> Iterator[None]:
    """Processes started in here stay on that core."""
    this = psutil.Process()
    before = this.cpu_affinity()
    this.cpu_affinity([index % (os.cpu_count() or 1)])
    try:
        yield
    finally:
        this.cpu_affinity(before)


def trial(subject: str | Path, recordings: Sequence[Floats], devices: int, size: int = RATE_HZ) -> Trial:
    """`subject` is `serve`, the baseline's training set, or `bare` for a subscriber that only receives."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        on_core(1),
        Mosquitto(Path(scratch), *fleet_settings()) as broker,
    ):
        flags = "--broker", broker.url, "--state", scratch, "--max-devices", 100_000
        process = Daemon(Path(scratch) / "log", *flags, **ONE_THREAD)
        if subject != "serve":
            code = f"from benchmarks.fleet import *; subscribe({broker.port}, {str(subject)!r})"
            process.command = [sys.executable, "-c", code]
        with on_core(0), process, on_core(1):
            pids = [process.process.pid]
            return run_trial(broker.port, pids, recordings, devices, size=size, answered=subject != "bare")


def subscribe(port: int, subject: str) -> None:
    """What a user would write without har-stream."""
    baseline = None if subject == "bare" else Baseline(Path(subject))
    devices: dict[str, list[Any]] = {}

    def on_message(client: paho.Client, _: None, message: paho.MQTTMessage) -> None:
        if not baseline:
            return
        name = message.topic.split("/")[1]
        state = devices.get(name) or devices.setdefault(name, [baseline.stream(), 0.0])
        for activity in state[0].push(
            np.array(msgspec.json.decode(message.payload)["samples"], np.float32)[:, 1:]
        ):
            answer = {
                "device": name,
                "start_s": state[1],
                "end_s": state[1] + WINDOW_S,
                "activity": str(activity),
            }
            client.publish(f"har/{name}/activity", msgspec.json.encode(answer), qos=1)
            state[1] += HOP_S

    client = paho.Client(paho.CallbackAPIVersion.VERSION2)
    client.max_inflight_messages = 0
    client.on_message = on_message
    client.on_socket_open = lambda _, __, stream: stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.on_subscribe = lambda *_: print("Ready", flush=True)
    client.connect("127.0.0.1", port)
    client.subscribe("har/+/imu", qos=1)
    client.loop_forever()


def compare(data: Path) -> Capacity:
    """The largest fleets held at a message a second each: every window answered, and p99 under 250 ms."""
    recordings = real_samples(data)
    print("serve")
    ours = capacity(lambda devices: trial("serve", recordings, devices), 10_000)
    print("paho with the baseline stack")
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(training := Path(scratch) / "training.npz", **training_set(data))
        return Capacity(ours, capacity(lambda devices: trial(training, recordings, devices), 700))


def costs(data: Path) -> None:
    recordings = real_samples(data)
    few, many = (trial("serve", recordings, devices) for devices in (100, 2000))
    each_kb = (many.rss_bytes - few.rss_bytes) / (many.devices - few.devices) / 1e3
    print(f"Memory: {many.rss_bytes / 1e6:.0f} MB with {many.devices} devices, {each_kb:.1f} kB a device")
    for size, devices in ((RATE_HZ, 8000), (1, 200)):
        for subject in ("serve", "bare"):
            cost_s = trial(subject, recordings, devices, size).cpu_per_message_s
            print(f"{subject}, {devices} devices, {size} samples a message: {cost_s * 1e6:.0f} µs a message")


if __name__ == "__main__":
    given = arguments(__doc__, ["capacity", "costs"])
    if "capacity" in given.only:
        ours, baseline = (each.devices for each in compare(given.data))
        print(f"Devices held: {ours} against {baseline}, {ours / baseline:.1f}x")
    if "costs" in given.only:
        costs(given.data)
