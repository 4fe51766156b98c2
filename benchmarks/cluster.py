"""How many devices one and two workers hold on NATS, and what a device costs the workers and the server.

One worker has a core, and the server and the simulated devices share another. Two share both with them.
"""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

import psutil

from benchmarks.common import arguments
from benchmarks.fleet import ONE_THREAD, on_core
from benchmarks.fleet_load import Trial, capacity, real_samples, run_trial
from har_stream.records import Floats
from tests.cluster.rig import PASSWORD, cluster, worker


def trial(recordings: Sequence[Floats], workers: int, devices: int) -> Trial:
    place = on_core if workers == 1 else nullcontext
    with tempfile.TemporaryDirectory() as scratch, place(1), ExitStack() as stack:
        [node] = stack.enter_context(cluster(Path(scratch), 1))
        pids = []
        for index in range(workers):
            process = worker(Path(scratch) / f"log{index}", [node], f"{index}/{workers}")
            process.environment |= ONE_THREAD
            with place(0):
                pids.append(stack.enter_context(process).process.pid)
        result = run_trial(node.port, pids, recordings, devices, login=("device", PASSWORD))
        log, store = (
            node.ask(lambda js, name=name: js.stream_info(name)).state for name in ("HAR_LOG", "KV_har")
        )
        server_s = sum(psutil.Process(node.process.pid).cpu_times()[:2]) / log.messages
        print(
            f"  server: {server_s * 1e6:.0f} µs and {log.bytes / log.messages:.0f} bytes of log a message, "
            f"{store.bytes / store.messages:.0f} bytes a checkpoint; workers: {result.rss_bytes / 1e6:.0f} MB"
        )
        return result


if __name__ == "__main__":
    given = arguments(__doc__, ["1", "2"])
    samples = real_samples(given.data)
    for count in map(int, given.only):
        print(f"Workers: {count}")
        best = capacity(lambda devices, count=count: trial(samples, count, devices), 9000)
        print(f"Devices held: {best.devices}, at {best.cpu_per_message_s * 1e6:.0f} µs of a worker a message")
