"""Real NATS servers on loopback, started from the sample settings."""

import asyncio
import json
from collections import defaultdict
from contextlib import ExitStack, contextmanager

import nats

from har_stream.transports.nats_log import FAULTS
from tests.daemon.rig import Client, Daemon, Server
from tests.support import ROOT, free_port, program, wait_until

PASSWORD = "made-up-password"


class Node(Server):
    def __init__(self, folder, name, settings, **environment):
        self.nats_port, self.port = free_port(), free_port()
        super().__init__(
            [program("nats-server"), "-c", ROOT / "configs" / "nats" / settings],
            folder / f"{name}.log",
            NATS_NAME=name,
            NATS_LISTEN=f"127.0.0.1:{self.nats_port}",
            NATS_MQTT_LISTEN=f"127.0.0.1:{self.port}",
            NATS_STORE=f'"{folder / name}"',
            NATS_WORKER_PASSWORD=PASSWORD,
            NATS_DEVICE_PASSWORD=PASSWORD,
            **environment,
        )
        self.name = name
        self.url = f"nats://worker@127.0.0.1:{self.nats_port}"

    def client(self, *topics):
        return Client(self.port, *topics or ["har/nothing"], login=("device", PASSWORD))

    def ask(self, question):
        """The result of `await question(jetstream)`, as soon as the servers can give one."""

        async def attempt():
            try:
                async with await nats.connect(self.url.replace("@", f":{PASSWORD}@")) as client:
                    return [await question(client.jetstream(timeout=3))]
            except FAULTS:
                return None

        return wait_until(lambda: asyncio.run(attempt()))[0]

    def stream(self, name):
        """All that a stream holds, as (subject, payload) in order."""

        async def read(jetstream):
            count = (await jetstream.stream_info(name)).state.messages
            subscription = await jetstream.subscribe("", stream=name, ordered_consumer=True)
            messages = [await subscription.next_msg(3) for _ in range(count)]
            return [(message.subject, message.data) for message in messages]

        return self.ask(read)

    def output(self):
        by_topic = defaultdict(list)
        for subject, payload in self.stream("HAR_OUT"):
            by_topic[subject.removeprefix("har.").replace(".", "/")].append(json.loads(payload))
        return by_topic


@contextmanager
def cluster(folder, size):
    if size == 1:
        nodes = [Node(folder, "har", "one-node.conf")]
    else:
        ports = [free_port() for _ in range(size)]
        routes = json.dumps([f"nats://route:{PASSWORD}@127.0.0.1:{port}" for port in ports])
        shared = {"NATS_ROUTES": routes, "NATS_ROUTE_PASSWORD": PASSWORD}
        nodes = [
            Node(folder, f"n{port}", "three-nodes.conf", NATS_ROUTE_LISTEN=f"127.0.0.1:{port}", **shared)
            for port in ports
        ]
    with ExitStack() as stack:
        yield [stack.enter_context(node) for node in nodes]


def worker(log, nodes, shard="0/1", *flags):
    urls = ",".join(node.url for node in nodes)
    return Daemon(log, "--nats", urls, "--shard", shard, *flags, HAR_STREAM_PASSWORD=PASSWORD)
