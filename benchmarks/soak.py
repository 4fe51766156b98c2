"""The daemon's promises, through Mosquitto, on real recordings sent faster than real time.

python -m benchmarks.soak [DATA_FOLDER]
"""

import random
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from benchmarks.fleet import ONE_THREAD, data_folder
from benchmarks.fleet_load import real_samples
from har_stream.constants import RATE_HZ
from har_stream.records import Floats, Run
from har_stream.transports.endpoint import parse_endpoint
from har_stream.transports.mqtt import Link
from tests.daemon.rig import Client, Daemon, Mosquitto, answers, expected, fleet_settings, payloads
from tests.support import wait_until

DEVICES = 200
SECONDS = 120
DAY_DEVICES = 4


def send(link: Link, topic: str, payload: bytes) -> None:
    link.publish(topic, payload)
    while link.unsent >= 20:
        link.poll(0.1)


def play_fleet(
    broker: Mosquitto, recordings: Sequence[Floats], faulty_share: float, each_second: Callable[[int], None]
) -> None:
    """Print how the answers that a lasting subscriber got compare with those of the recognizer alone."""
    runs = [Run(0.0, samples[: SECONDS * RATE_HZ], True) for samples in recordings]
    streams, truths = [payloads(run) for run in runs], [expected(run) for run in runs]
    chance = random.Random(0)
    with (
        Client(broker.port, "har/+/activity", "har/+/gap", name="listener") as listener,
        closing(Link(parse_endpoint(broker.url), client_id="devices")) as link,
    ):
        for second in range(SECONDS):
            for device in range(DEVICES):
                topic, stream = f"har/d{device}/imu", streams[device % len(streams)]
                send(link, topic, stream[second])
                if chance.random() < faulty_share:
                    send(link, topic, stream[chance.randint(max(second - 20, 0), second)])
                if chance.random() < faulty_share:
                    send(
                        link,
                        topic,
                        chance.choice([stream[second][:-9], chance.randbytes(99), b'{"samples": 1}']),
                    )
            each_second(second)
        tally: Counter[str] = Counter()
        for device in range(DEVICES):
            truth, topic = truths[device % len(truths)], f"har/d{device}/activity"
            wait_until(
                lambda t=topic: link.poll(0) or any(p["end_s"] > SECONDS - 1.3 for p in listener.got(t))
            )
            got = answers(listener.got(topic))
            tally["windows"] += len(truth)
            tally["answered as expected"] += len({*got} & {*truth})
            tally["repeated"] += len(got) - len({*got})
            tally["gaps reported"] += len(listener.got(f"har/d{device}/gap")) - 1
            ends_s = [gap["end_s"] for gap in listener.got(f"har/d{device}/gap")]
            starts_s = sorted({start_s for start_s, _ in got})
            breaks = [
                after
                for before, after in zip([-1.28, *starts_s], starts_s, strict=False)
                if abs(after - before - 1.28) > 1e-3
            ]
            tally["missing"] += len(truth) - len(starts_s)
            tally["breaks outside a reported gap"] += sum(
                not np.isclose(ends_s, each).any() for each in breaks
            )
    print("  " + ", ".join(f"{number} {what}" for what, number in tally.items()))


def faults(broker: Mosquitto, daemon: Daemon) -> Callable[[int], None]:
    def each_second(second: int) -> None:
        if second in (20, 60):
            broker.stop()
            broker.start()
        if second in (40, 80, 100):
            daemon.kill()
            daemon.start()

    return each_second


def play_day(broker: Mosquitto, daemon: Daemon, recordings: Sequence[Floats]) -> None:
    hour = np.concatenate(recordings)[: 3600 * RATE_HZ]
    process = psutil.Process(daemon.process.pid)
    with closing(Link(parse_endpoint(broker.url), ["har/d0/activity"], client_id="day")) as link:
        for number in range(24):
            for payload in payloads(Run(3600.0 * number, hour, False)):
                for device in range(DAY_DEVICES):
                    send(link, f"har/d{device}/imu", payload)
            for _ in count():
                if not link.poll(0.3):
                    break
            if number in (0, 5, 11, 17, 23):
                print(f"  after hour {number + 1}: {process.memory_info().rss / 1e6:.1f} MB")


def main() -> None:
    recordings = real_samples(data_folder())
    scenarios: dict[str, Callable[[Mosquitto, Daemon], None]] = {
        f"{DEVICES} devices, 5% repeated and 5% malformed extra messages": lambda broker, _: play_fleet(
            broker, recordings, 0.05, lambda _: None
        ),
        f"{DEVICES} devices, two broker restarts and three daemon kills": lambda broker, daemon: play_fleet(
            broker, recordings, 0.0, faults(broker, daemon)
        ),
        f"{DAY_DEVICES} devices, 24 hours each": lambda broker, daemon: play_day(broker, daemon, recordings),
    }
    for title, scenario in scenarios.items():
        print(title)
        with (
            tempfile.TemporaryDirectory() as scratch,
            Mosquitto(Path(scratch), "persistence true", *fleet_settings()) as broker,
            Daemon(Path(scratch) / "log", "--broker", broker.url, "--state", scratch, **ONE_THREAD) as daemon,
        ):
            scenario(broker, daemon)


if __name__ == "__main__":
    main()
