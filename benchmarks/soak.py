"""The daemon's promises, through Mosquitto, on real recordings sent faster than real time."""

import json
import random
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import arguments
from benchmarks.fleet import ONE_THREAD
from benchmarks.fleet_load import real_samples
from har_stream.constants import HOP_S, RATE_HZ
from har_stream.records import Floats, Run
from har_stream.transports.endpoint import parse_endpoint
from har_stream.transports.mqtt import Link
from tests.daemon.rig import Client, Daemon, Mosquitto, answers, expected, fleet_settings, payloads
from tests.support import wait_until

DEVICES, SECONDS, SPEED = 200, 120, 10
BROKER_RESTARTS_S, DAEMON_KILLS_S = (20, 60), (40, 80, 100)
DAY_DEVICES = 4


@contextmanager
def running(*topics: str) -> Iterator[tuple[Mosquitto, Daemon, Link]]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Mosquitto(Path(scratch), "persistence true", *fleet_settings()) as broker,
        Daemon(Path(scratch) / "log", "--broker", broker.url, "--state", scratch, **ONE_THREAD) as daemon,
        closing(Link(parse_endpoint(broker.url), topics, client_id="devices")) as link,
    ):
        yield broker, daemon, link


def send(link: Link, topic: str, payload: bytes) -> None:
    link.publish(topic, payload)
    while link.unsent >= 20:
        link.poll(0.1)


def compare(listener: Client, device: str, truth: list[tuple[float, str]]) -> dict[str, int]:
    """After a gap the windows start afresh, so a break in their starts is what shows a missing one."""
    topic = f"har/{device}/activity"
    wait_until(lambda: any(each["end_s"] > SECONDS - HOP_S for each in listener.got(topic)))
    got, gaps = answers(listener.got(topic)), listener.got(f"har/{device}/gap")
    starts_s = [-HOP_S, *sorted({start_s for start_s, _ in got})]
    breaks = [
        (last_s + HOP_S, next_s) for last_s, next_s in pairwise(starts_s) if next_s - last_s > HOP_S + 1e-3
    ]
    reported = [(gap["start_s"] or 0, gap["end_s"]) for gap in gaps]
    return {
        "windows": len(truth),
        "missing": len(truth) - len(starts_s) + 1,
        "repeated": len(got) - len(starts_s) + 1,
        "breaks": len(breaks),
        "breaks outside a reported gap": sum(
            not any(low - 1e-3 <= start_s and end_s <= high + 1e-3 for low, high in reported)
            for start_s, end_s in breaks
        ),
        "devices with exactly the recognizer's answers": got == truth,
    }


def play_fleet(recordings: Sequence[Floats], *, faulty_share: float = 0.0, failures: bool = False) -> None:
    runs = [Run(0.0, samples[: SECONDS * RATE_HZ], True) for samples in recordings]
    streams, truths = [payloads(run) for run in runs], [expected(run) for run in runs]
    chance = random.Random(0)
    with (
        running() as (broker, daemon, link),
        Client(broker.port, "har/+/activity", "har/+/gap", name="listener") as listener,
    ):
        for second in range(SECONDS):
            time.sleep(1 / SPEED)
            for device in range(DEVICES):
                topic, stream = f"har/d{device}/imu", streams[device % len(streams)]
                send(link, topic, stream[second])
                if chance.random() < faulty_share:
                    send(link, topic, stream[chance.randint(max(second - 20, 0), second)])
                if chance.random() < faulty_share:
                    send(link, topic, chance.choice([stream[second][:-9], chance.randbytes(99), b"{}"]))
            if failures and second in BROKER_RESTARTS_S:
                broker.stop()
                broker.start()
            if failures and second in DAEMON_KILLS_S:
                daemon.kill()
                daemon.start()
        wait_until(lambda: link.poll(0.1) or not link.unsent)
        totals: Counter[str] = Counter()
        for device in range(DEVICES):
            totals.update(compare(listener, f"d{device}", truths[device % len(truths)]))
    print("  " + ", ".join(f"{number} {what}" for what, number in totals.items()))


def play_day(recordings: Sequence[Floats]) -> None:
    hour = np.concatenate(recordings)[: 3600 * RATE_HZ]
    with running() as (broker, daemon, link), Client(broker.port, "har/d0/activity") as listener:
        heard = listener.heard["har/d0/activity"]
        for number in range(24):
            for second, payload in enumerate(payloads(Run(3600.0 * number, hour, False)), 3600 * number):
                for device in range(DAY_DEVICES):
                    send(link, f"har/d{device}/imu", payload)
                if second % 50 == 0:  # Keep no further ahead of the daemon than a real fleet would be.
                    wait_until(
                        lambda s=second: s < 200 or (heard and json.loads(heard[-1])["end_s"] > s - 200)
                    )
            if number in (0, 5, 11, 17, 23):
                rss_mb = psutil.Process(daemon.process.pid).memory_info().rss / 1e6
                print(f"  after hour {number + 1}: {rss_mb:.1f} MB", flush=True)


if __name__ == "__main__":
    samples = real_samples(arguments(__doc__).data)
    print(f"{DEVICES} devices, with 5% repeated and 5% malformed extra messages")
    play_fleet(samples, faulty_share=0.05)
    print(f"{DEVICES} devices, {len(BROKER_RESTARTS_S)} broker restarts, {len(DAEMON_KILLS_S)} daemon kills")
    play_fleet(samples, failures=True)
    print(f"{DAY_DEVICES} devices, 24 hours each")
    play_day(samples)
