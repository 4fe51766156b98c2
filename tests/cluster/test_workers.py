"""Whatever fails, the output stream equals one process's answers to the messages that the log accepted."""

import asyncio
import json
import threading
from collections import defaultdict, deque
from contextlib import contextmanager

import pytest

from har_stream.daemon import over_nats
from har_stream.daemon.fleet import Fleet
from har_stream.daemon.outbox import Outbox
from har_stream.daemon.records import Incoming, Settings
from har_stream.daemon.tally import Tally
from har_stream.errors import TransportError
from har_stream.models.storage import load_model
from har_stream.transports.endpoint import Endpoint
from tests.cluster.rig import PASSWORD, cluster, worker
from tests.daemon.rig import Server, answers, expected, payloads, rowing, seconds
from tests.support import free_port, program, wait_until

DEVICES = [f"d{number}" for number in range(10)]
TEACH = b'{"command": "teach", "activity": "rowing", "seconds": 8}'


def settings():
    return Settings({"waist": load_model("waist")})


def script(first, last):
    """Those seconds of every device. The first learns to row from second 22 to 30."""
    streams = {device: payloads(seconds(number, number + 50)) for number, device in enumerate(DEVICES)}
    streams["d0"] = payloads(seconds(0, 20), rowing(20, 50))
    for second in range(first, last):
        if second == 22:
            yield "har/d0/command", TEACH
        yield from ((f"har/{device}/imu", stream[second]) for device, stream in streams.items())


def send(node, first, last):
    """Through NATS itself, until the log has accepted each message. A message may get there twice."""
    unsent = deque(script(first, last))

    async def publish(jetstream):
        while unsent:
            await jetstream.publish(unsent[0][0].replace("/", "."), unsent[0][1])
            unsent.popleft()

    node.ask(publish)


def comparable(by_topic):
    """Confidence may differ in its last digit with the size of a batch."""
    return {
        topic: [{key: value for key, value in body.items() if key != "confidence"} for body in bodies]
        for topic, bodies in by_topic.items()
        if not topic.endswith("/status")
    }


def single_process(node):
    log = [(*subject.split(".")[-2:], payload) for subject, payload in node.stream("HAR_LOG") if payload]
    fleet = Fleet(settings(), Outbox(settings(), Tally()), {}.get)
    messages = fleet.step([Incoming(device, payload, kind == "command") for kind, device, payload in log])
    wait_until(lambda: messages.extend(fleet.step([])) or not fleet.busy)
    by_topic = defaultdict(list)
    for message in messages:
        by_topic[message.topic.removeprefix("har/")].append(json.loads(message.payload))
    return comparable(by_topic)


def await_answers(node):
    wanted = single_process(node)
    count = sum(map(len, wanted.values()))
    wait_until(lambda: node.ask(lambda js: js.stream_info("HAR_OUT")).state.messages >= count, 120)
    return wanted


def assert_exact(node):
    wanted = await_answers(node)
    assert comparable(node.output()) == wanted
    assert wanted["d0/activity"][-1]["activity"] == "rowing"
    assert answers(wanted["d1/activity"]) == expected(seconds(1, 51))


def consumers(node):
    every = node.ask(lambda jetstream: jetstream.consumers_info("HAR_LOG"))
    return [each for each in every if each.config.durable_name]


class ThreadWorker(threading.Thread):
    """Quicker to start than a process."""

    def __init__(self, nodes, index=0, count=1, password=PASSWORD):
        super().__init__()
        self.tally, self.stop, self.error = Tally(), threading.Event(), None
        self.endpoints = [Endpoint("nats", "127.0.0.1", node.nats_port, "worker", password) for node in nodes]
        self.worker = over_nats.Worker(
            index, count, settings(), Outbox(settings(), self.tally), deque(), self.stop
        )

    def run(self):
        try:
            asyncio.run(self.worker.run(self.endpoints))
        except TransportError as error:
            self.error = str(error)


@contextmanager
def working(*workers):
    for each in workers:
        each.start()
    try:
        wait_until(lambda: all(each.tally.connected or each.error for each in workers), 120)
        yield workers
    finally:
        for each in workers:
            each.stop.set()
        for each in workers:
            each.join()


@pytest.fixture
def node(tmp_path, monkeypatch):
    monkeypatch.setattr(over_nats, "CHECKPOINT_INTERVAL_S", 0.5)
    with cluster(tmp_path, 1) as [node]:
        yield node


def test_mqtt_devices_and_subscribers_use_the_usual_topics(node):
    with (
        working(ThreadWorker([node])) as [only],
        node.client("har/+/activity", "har/+/reply", "har/+/status") as client,
    ):
        with node.client() as faulty:
            for name in (b"*", b"a\tb", b"a\r\n", b"\xff"):
                faulty.paho._send_publish(9999, b"har/%s/imu" % name, payloads(seconds(0, 1))[0], qos=1)
            faulty.send("har/junk/imu", b"\xff")
        client.send("har/d1/imu", b" " * 3_000_000, *[b" " * 1_500_000] * 3)
        for topic, payload in script(0, 50):
            client.send(topic, payload)
        assert answers(client.got("har/d1/activity", 38)) == expected(seconds(1, 51))
        assert [reply["result"] for reply in client.got("har/d0/reply", 2)] == ["started", "done"]
        assert "cannot be read" in client.got("har/junk/status", 1)[0]["problem"]
        wait_until(lambda: only.tally.dropped["refused_messages"] >= 8)
        wait_until(lambda: not any(each.num_ack_pending for each in consumers(node)))


def test_a_worker_killed_between_checkpoints_loses_and_repeats_nothing(node, tmp_path):
    with worker(tmp_path / "log", [node]) as process, node.client("har/+/activity") as subscriber:
        send(node, 0, 25)
        wait_until(
            lambda: any(each.delivered.consumer_seq and not each.num_ack_pending for each in consumers(node))
        )
        send(node, 25, 40)
        await_answers(node)
        send(node, 40, 45)
        process.kill()
        assert any(each.num_ack_pending for each in consumers(node))
        send(node, 45, 50)
        process.start()
        await_answers(node)
        assert process.stop() == 0
        for number, device in enumerate(DEVICES[1:], 1):
            assert answers(subscriber.got(f"har/{device}/activity", 38)) == expected(
                seconds(number, number + 50)
            )
    assert_exact(node)
    assert len(consumers(node)) == 12


def test_two_workers_become_three_in_the_middle_of_a_lesson(node):
    with working(*(ThreadWorker([node], index, 2) for index in range(2))) as two:
        send(node, 0, 25)
        await_answers(node)
    assert not any(each.num_ack_pending for each in consumers(node))
    send(node, 25, 35)
    with working(*(ThreadWorker([node], index, 3) for index in range(3))) as three:
        send(node, 35, 50)
        await_answers(node)
    assert_exact(node)
    assert all(each.tally.predictions for each in (*two, *three))


def test_of_two_workers_on_one_shard_the_earlier_yields(node):
    with working(ThreadWorker([node])) as [earlier]:
        send(node, 0, 20)
        sender = threading.Thread(target=send, args=(node, 20, 45))
        sender.start()
        with working(ThreadWorker([node])) as [later]:
            sender.join()
            assert "taken over" in wait_until(lambda: earlier.error)
            send(node, 45, 50)
            await_answers(node)
    assert later.error is None
    assert_exact(node)


def test_losing_one_of_three_servers_loses_and_repeats_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(over_nats, "CHECKPOINT_INTERVAL_S", 2.0)
    with cluster(tmp_path, 3) as nodes, working(ThreadWorker(nodes)):
        send(nodes[0], 0, 20)
        leader = nodes[0].ask(lambda jetstream: jetstream.stream_info("HAR_OUT")).cluster.leader
        victim, survivor, _ = sorted(nodes, key=lambda node: node.name != leader)
        send(survivor, 20, 26)
        victim.kill()
        send(survivor, 26, 50)
        assert_exact(survivor)


def test_a_wrong_password_ends_the_worker(node):
    with working(ThreadWorker([node], password="wrong")) as [refused]:
        assert "refused the login" in refused.error


def test_a_server_without_the_mapping_ends_the_worker(tmp_path):
    port = free_port()
    (tmp_path / "plain.conf").write_text(f"listen: 127.0.0.1:{port}\nmax_payload: 8MB")
    server = Server([program("nats-server"), "-c", tmp_path / "plain.conf"], tmp_path / "log")
    server.port = server.nats_port = port
    with server, working(ThreadWorker([server])) as [refused]:
        assert "does not map devices" in refused.error
