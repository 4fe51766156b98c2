"""What serial lines cost, and how much CPU `live` takes at rest and while a board streams.

Run: python -m benchmarks.serial_lines   (Linux or macOS; a pseudo-terminal plays the board)
"""

import os
import subprocess
import sys
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import serial

from har_stream.constants import GRAVITY_M_S2
from har_stream.formats.lines import LineDecoder
from har_stream.formats.options import ReadOptions

DEMO = Path(__file__).parent.parent / "recordings" / "synthetic_demo.csv"
LIVE = [sys.executable, "-m", "har_stream", "live"]
DELIMITED = "{:.4f},{:.4f},{:.4f},{:.4f},{:.4f},{:.4f},{:.4f}\r\n"
LABELLED = "AccelX:{1:.2f},AccelY:{2:.2f},AccelZ:{3:.2f}, GyroX:{4:.2f},GyroY:{5:.2f},GyroZ:{6:.2f}\r\n"
WATCH_S = 20


def _lines(pattern: str, seconds: float, rate_hz: float = 50, acc_per_g: float = 1) -> list[bytes]:
    demo = np.loadtxt(DEMO, delimiter=",", skiprows=2, usecols=range(1, 7)) * ([acc_per_g] * 3 + [1] * 3)
    time_s = np.arange(round(seconds * rate_hz)) / rate_hz
    samples = demo[(time_s * 50).round().astype(int) % len(demo)]
    return [pattern.format(*row).encode() for row in np.column_stack([time_s, samples]).tolist()]


@contextmanager
def _board() -> Iterator[tuple[int, str]]:
    near, far = os.openpty()
    tty.setraw(far)
    yield near, os.ttyname(far)
    os.close(near)
    os.close(far)


def _us_per_line(work: Callable[[], object], lines: int) -> float:
    start_s = time.process_time()
    work()
    return (time.process_time() - start_s) / lines * 1e6


def _decoding_us(lines: list[bytes], per_block: int, stated: ReadOptions) -> float:
    blocks = [b"".join(lines[at : at + per_block]) for at in range(0, len(lines), per_block)]
    decoder = LineDecoder(stated)
    return _us_per_line(lambda: [decoder.feed(block) for block in blocks], len(lines))


def _readline_us(lines: list[bytes]) -> float:
    """The usual way: pyserial's readline, then split and float."""
    with _board() as (near, name), serial.Serial(name, timeout=1) as port:

        def read() -> None:
            for line in lines:
                os.write(near, line)
                [float(field) for field in port.readline().split(b",")]

        return _us_per_line(read, len(lines))


def _standard_input_lines_per_s(lines: list[bytes]) -> float:
    before = os.times()
    subprocess.run([*LIVE, "-", "--output", "jsonl"], input=b"".join(lines), capture_output=True, check=True)
    after = os.times()
    return len(lines) / (sum(after[2:4]) - sum(before[2:4]))


def _cpu_percent(source: list[str], ready: str, near: int = -1, rate_hz: float = 0) -> float:
    """Of one core, once the program has logged `ready`, while `near` gets a line at a time."""
    lines = _lines(DELIMITED, WATCH_S, rate_hz) if rate_hz else []
    with psutil.Popen([*LIVE, *source], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as live:
        try:
            next(line for line in live.stderr if ready.encode() in line)
            start_s, start_cpu_s = time.monotonic(), sum(live.cpu_times()[:2])
            for index, line in enumerate(lines):
                time.sleep(max(start_s + index / rate_hz - time.monotonic(), 0))
                os.write(near, line)
            time.sleep(max(start_s + WATCH_S - time.monotonic(), 0))
            return 100 * (sum(live.cpu_times()[:2]) - start_cpu_s) / WATCH_S
        finally:
            live.terminate()


def measure() -> dict[str, float]:
    delimited, labelled = _lines(DELIMITED, 600), _lines(LABELLED, 600, acc_per_g=GRAVITY_M_S2)
    figures = {
        "pyserial readline and float, µs a line": _readline_us(delimited[:5000]),
        "delimited lines in blocks of 5, µs a line": _decoding_us(delimited, 5, ReadOptions()),
        "delimited lines in blocks of 1000, µs a line": _decoding_us(delimited, 1000, ReadOptions()),
        "labelled lines in blocks of 1000, µs a line": _decoding_us(labelled, 1000, ReadOptions(rate_hz=50)),
        "`live -` on 6 hours, whole process, lines a CPU second": _standard_input_lines_per_s(
            _lines(DELIMITED, 6 * 3600)
        ),
        "`live phone`, idle, % of a core": _cpu_percent(["phone", "--host", "127.0.0.1"], "push address"),
    }
    for rate_hz in (0, 50, 400):
        with _board() as (near, name):
            label = f"`live PORT`, {f'{rate_hz} Hz' if rate_hz else 'idle'}, % of a core"
            figures[label] = _cpu_percent([name], "Reading", near, rate_hz)
    return figures


if __name__ == "__main__":
    for label, figure in measure().items():
        print(f"{label:<58}{figure:>12,.2f}")
