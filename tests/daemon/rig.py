"""Real brokers, daemons and clients on loopback, for the tests and the benchmarks."""

import getpass
import json
import os
import socket
import subprocess
import threading
from collections import defaultdict
from functools import cache

import numpy as np
import paho.mqtt.client as paho

from har_stream.formats.recording import open_recordings
from har_stream.pipeline.recognizer import Recognizer
from har_stream.records import Run
from har_stream.transports.play import sample_messages
from tests.support import DEMO_RECORDING, PROGRAM, ROOT, free_port, program, wait_until


@cache
def demo_samples():
    [recording] = open_recordings(DEMO_RECORDING)
    return np.concatenate([run.samples for run in recording.runs()])


def seconds(first, last, start_s=None):
    """Those seconds of the demo recording, which starts with walking."""
    return Run(float(first if start_s is None else start_s), demo_samples()[50 * first : 50 * last], True)


def rowing(first, last):
    """A made-up motion that no shipped model knows."""
    time_s = np.arange(50 * first, 50 * last)[:, None] / 50
    swing = np.sin(2 * np.pi * 0.7 * time_s + np.arange(6)) * [0.8, 0.3, 0.6, 3.0, 0.5, 2.0]
    noise = np.random.default_rng(first).normal(0, 0.02, swing.shape)
    return Run(float(first), (swing + noise + [0, 0.6, 0.8, 0, 0, 0]).astype(np.float32), True)


def payloads(*runs, size=50):
    return list(sample_messages(runs, size))


def expected(*runs, model="waist"):
    recognizer = Recognizer(model)
    return [(round(p.start_s, 3), p.activity) for run in runs for p in recognizer.push_run(run)]


def answers(predictions):
    return [(round(p["start_s"], 3), p["activity"]) for p in predictions]


class Process:
    """A program whose output goes to a file. It can be killed and started again."""

    def __init__(self, command, log, **environment):
        self.command = [str(word) for word in command]
        self.log = log
        self.environment = os.environ | environment

    def launch(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=self.environment)
        return self

    def wait(self):
        def ready():
            assert self.process.poll() is None, self.log.read_text()
            return self.ready()

        wait_until(ready, 300)
        return self

    def start(self):
        return self.launch().wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()


class Server(Process):
    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Mosquitto(Server):
    def __init__(self, folder, *settings):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        lines = [
            f"user {getpass.getuser()}",
            f"listener {self.port} 127.0.0.1",
            "allow_anonymous true",
            f"persistence_location {folder}/",
            *settings,
        ]
        (folder / "mosquitto.conf").write_text("\n".join(lines))
        super().__init__([program("mosquitto"), "-c", folder / "mosquitto.conf"], folder / "mosquitto.log")


def fleet_settings():
    """The limits in the sample Mosquitto settings."""
    lines = (ROOT / "configs" / "mosquitto.conf").read_text().splitlines()
    return [line for line in lines if line.startswith(("max_", "set_"))]


class Daemon(Process):
    def __init__(self, log, *flags, **environment):
        super().__init__([*PROGRAM, "serve", *flags], log, **environment)

    def ready(self):
        return "Ready" in self.log.read_text()


class Client:
    """A plain paho client that keeps what it hears, by topic."""

    def __init__(self, port, *topics, login=None, ca_file=None, name=""):
        self.heard = defaultdict(list)
        self.subscribed = threading.Event()
        client = self.paho = paho.Client(paho.CallbackAPIVersion.VERSION2, name, clean_session=not name)
        client.on_connect = lambda *_: client.subscribe([(topic, 1) for topic in topics or ["har/status"]])
        client.on_subscribe = lambda *_: self.subscribed.set()
        client.on_message = lambda _, __, message: self.heard[message.topic].append(message.payload)
        client.reconnect_delay_set(0.1, 0.5)
        if login:
            client.username_pw_set(*login)
        if ca_file:
            client.tls_set(str(ca_file))
        client.connect("127.0.0.1", port)
        client.loop_start()
        wait_until(self.subscribed.is_set)

    def send(self, topic, *messages, qos=1, retain=False):
        """Returns when the broker has them."""
        for message in messages:
            payload = json.dumps(message) if isinstance(message, dict) else message
            sent = self.paho.publish(topic, payload, qos, retain)
        sent.wait_for_publish(60)

    def got(self, topic, count=0):
        wait_until(lambda: len(self.heard[topic]) >= count)
        return [json.loads(payload) for payload in list(self.heard[topic])]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.paho.disconnect()
        self.paho.loop_stop()
