"""The daemon's counts, for Prometheus and for the log."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from har_stream.errors import TransportError

_LOG_PERIOD_S = 10.0
_MAX_LINES_PER_PERIOD = 20

_log = logging.getLogger(__name__)


class Tally:
    def __init__(self) -> None:
        self.messages = 0
        self.predictions = 0
        self.gaps = 0
        self.dropped: Counter[str] = Counter()
        self.devices = 0
        self.connected = False
        self._lines = 0
        self._logged: Counter[str] = Counter()
        self._period_end = 0.0

    def say(self, line: str) -> None:
        """Log news of a device, unless a large fleet or a faulty device would flood the log."""
        self._lines += 1
        if self._lines <= _MAX_LINES_PER_PERIOD:
            _log.info("%s", line if line.isprintable() else ascii(line))

    def summarize(self, *, now: bool = False) -> None:
        """Log, every few seconds, what has been dropped since the last time."""
        if not now and time.monotonic() < self._period_end:
            return
        if self._lines > _MAX_LINES_PER_PERIOD:
            _log.info("%d more lines about devices were left out.", self._lines - _MAX_LINES_PER_PERIOD)
        if news := self.dropped - self._logged:
            _log.warning(
                "Dropped %s.", ", ".join(f"{n} {what.replace('_', ' ')}" for what, n in news.items())
            )
        self._lines, self._logged = 0, self.dropped.copy()
        self._period_end = time.monotonic() + _LOG_PERIOD_S

    def collect(self) -> Iterator[Any]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        yield GaugeMetricFamily("har_connected", "1 while the broker is reached.", self.connected)
        yield GaugeMetricFamily("har_devices", "Devices in memory.", self.devices)
        yield CounterMetricFamily("har_messages", "Messages received.", self.messages)
        yield CounterMetricFamily("har_predictions", "Windows answered.", self.predictions)
        yield CounterMetricFamily("har_gaps", "Breaks in a device's windows.", self.gaps)
        dropped = CounterMetricFamily("har_dropped", "Messages and samples not used.", labels=["what"])
        for what, count in dict(self.dropped).items():
            dropped.add_metric([what], count)
        yield dropped


@contextmanager
def serving_metrics(tally: Any, port: int) -> Iterator[None]:
    from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

    registry = CollectorRegistry()
    registry.register(tally)
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(port, "127.0.0.1", registry)
    except OSError as error:
        raise TransportError(f"Cannot serve metrics on port {port}: {error.strerror}.") from error
    _log.info("Metrics: http://127.0.0.1:%d/metrics", server.server_port)
    with server:
        try:
            yield
        finally:
            server.shutdown()
