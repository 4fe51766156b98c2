"""A fleet of simulated devices, and the delay of their answers.

It speaks MQTT on bare sockets, since a client library would cost as much as the daemon under test.
"""

import re
import select
import socket
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from har_stream.constants import HOP_SAMPLES, RATE_HZ, WINDOW_SAMPLES
from har_stream.formats.recording import open_recordings
from har_stream.records import Floats, Run
from har_stream.transports.mqtt_client import packed, packet
from har_stream.transports.play import sample_messages

MAX_P99_S = 0.25
JOINING_S, SETTLING_S, MEASURED_S = 3, 3, 6
_GROUPS = 32
_TRIALS = 5
_TICK_S = 0.002
_ANSWER = re.compile(rb'"device": ?"d(\d+)", ?"start_s": ?[\d.]+, ?"end_s": ?([\d.]+)')


class Trial(NamedTuple):
    devices: int
    p99_s: float
    """Infinite if an answer is missing."""
    cpu_per_message_s: float
    rss_bytes: int

    @property
    def held(self) -> bool:
        return self.p99_s < MAX_P99_S


def real_samples(data: Path) -> list[Floats]:
    """Some of HAPT's recordings, to five decimals as a device would print them."""
    recordings = open_recordings(data / "hapt.zip")[:_GROUPS]
    return [np.concatenate([run.samples for run in each.runs()]).round(5) for each in recordings]


def _connect(port: int, login: Sequence[str], topic: str = "") -> socket.socket:
    stream = socket.create_connection(("127.0.0.1", port), timeout=30)
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    flags = b"\x04\xc2\0\0" if login else b"\x04\x02\0\0"
    stream.sendall(packet(0x10, packed("MQTT") + flags + b"".join(map(packed, ["", *login]))))
    assert stream.recv(4) == b"\x20\x02\0\0"
    if topic:
        stream.sendall(packet(0x82, b"\0\1" + packed(topic) + b"\0"))
        assert stream.recv(5)[-1] == 0
    stream.setblocking(False)
    return stream


def run_trial(
    port: int,
    pids: Sequence[int],
    recordings: Sequence[Floats],
    devices: int,
    *,
    size: int = RATE_HZ,
    login: Sequence[str] = (),
    answered: bool = True,
) -> Trial:
    """Each device sends messages of `size` samples at QoS 1, in real time and out of step with the others."""
    period_s = size / RATE_HZ
    rounds = round((JOINING_S + SETTLING_S + MEASURED_S) / period_s)
    first_measured = round((JOINING_S + SETTLING_S) / period_s)
    joins = [round(group * JOINING_S / period_s) // _GROUPS for group in range(_GROUPS)]
    leads = [group * HOP_SAMPLES // _GROUPS for group in range(_GROUPS)]  # Staggers the windows.
    payloads, windows = [], []
    for group, (join, lead) in enumerate(zip(joins, leads, strict=True)):
        samples = recordings[group % len(recordings)][group * 300 :][: lead + (rounds - join) * size]
        head = sample_messages([Run(0.0, samples[: lead + size], True)], lead + size)
        tail = sample_messages([Run((lead + size) / RATE_HZ, samples[lead + size :], False)], size)
        payloads.append([b""] * join + [*head, *tail])
        windows.append((len(samples) - WINDOW_SAMPLES) // HOP_SAMPLES + 1)
    wanted = sum(windows[device % _GROUPS] for device in range(devices)) if answered else 0
    topics = [packed(f"har/d{device}/imu") for device in range(devices)]
    processes = [psutil.Process(pid) for pid in pids]

    def cpu_s() -> float:
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    heard: list[tuple[float, bytes]] = []
    with _connect(port, login) as sender, _connect(port, login, "har/+/activity") as listener:
        unsent, sent, count, start, cpu_before_s = bytearray(), 0, 0, time.monotonic(), None
        while (now_s := time.monotonic() - start) < rounds * period_s + 2 * MAX_P99_S:
            if cpu_before_s is None and now_s >= first_measured * period_s:
                cpu_before_s = cpu_s()
            while sent < min(now_s / period_s, rounds) * devices and len(unsent) < 1 << 20:
                turn, device = divmod(sent, devices)
                sent += 1
                if payload := payloads[device % _GROUPS][turn]:
                    count = count % 65535 + 1
                    unsent += packet(0x32, topics[device] + count.to_bytes(2) + payload)
            time.sleep(_TICK_S)
            readable, writable, _ = select.select([sender, listener], [sender] if unsent else [], [], 0)
            if writable:
                del unsent[: sender.send(unsent)]
            if sender in readable:
                sender.recv(1 << 20)
            if listener in readable:
                heard.append((time.monotonic() - start, listener.recv(1 << 22)))
    cost_s = (cpu_s() - (cpu_before_s or 0)) / ((rounds - first_measured) * devices)

    block_ends = np.cumsum([len(block) for _, block in heard])
    answers = list(_ANSWER.finditer(b"".join(block for _, block in heard)))
    delays_s = []
    for answer, block in zip(answers, block_ends.searchsorted([each.end() for each in answers]), strict=True):
        device, last_sample = int(answer[1]), round(float(answer[2]) * RATE_HZ) - 1
        turn = joins[device % _GROUPS] + (last_sample - leads[device % _GROUPS]) // size
        if turn >= first_measured:
            delays_s.append(heard[block][0] - (turn + device / devices) * period_s)
    p99_s = float(np.percentile(delays_s, 99)) if delays_s and len(answers) == wanted else np.inf
    return Trial(devices, p99_s, cost_s, sum(process.memory_info().rss for process in processes))


def capacity(trial: Callable[[int], Trial], devices: int) -> Trial:
    """The largest fleet that was held, in a search that starts from the CPU cost at `devices`."""
    best, too_many = Trial(0, np.inf, np.inf, 0), np.inf
    for _ in range(_TRIALS):
        result = trial(devices)
        p99_ms, cost_us = result.p99_s * 1e3, result.cpu_per_message_s * 1e6
        print(f"  {devices} devices: p99 {p99_ms:.0f} ms, {cost_us:.0f} µs a message", flush=True)
        if result.held:
            best = result
        else:
            too_many = devices
        estimate = max(0.95 / best.cpu_per_message_s, 1.08 * best.devices)
        devices = round(estimate if 0 < estimate < 0.97 * too_many else (best.devices + too_many) / 2)
    return best
