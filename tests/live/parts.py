"""Made-up motion, a pseudo-terminal that plays a board, and the program left running."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from har_stream.live.options import SourceOptions
from har_stream.live.session import Session
from har_stream.models.storage import load_model
from har_stream.web.phone import PhoneView
from tests.support import DEMO_RECORDING, PROGRAM, wait_until


def gait(seconds, rate_hz=50):
    """Rows of time, acceleration in g and angular rate in rad/s, roughly as in walking."""
    time_s = np.arange(round(seconds * rate_hz)) / rate_hz
    waves = np.sin(2 * np.pi * np.outer(time_s, [1.8, 0.9, 1.8, 0.9, 1.8, 0.9]) + np.arange(6))
    return np.column_stack([time_s, waves * [0.25, 0.15, 0.12, 0.6, 0.4, 0.3] + [0.98, -0.1, 0.15, 0, 0, 0]])


def printed(rows, pattern=None):
    pattern = pattern or ",".join(["{:.4f}"] * rows.shape[1]) + "\r\n"
    return "".join(pattern.format(*row) for row in rows).encode()


def demo_lines():
    """The demo recording as a board would print it: seven plain numbers a line."""
    lines = [line for line in DEMO_RECORDING.read_bytes().splitlines() if line[:1].isdigit()]
    return [b",".join(line.split(b",")[:7]) + b"\r\n" for line in lines]


class Board:
    """Its port is a link, so that it can be plugged in again under the same name."""

    def __init__(self, port):
        self.port = port
        self.plug_in()

    def plug_in(self):
        tty = pytest.importorskip("tty")
        self._pipe, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        self.port.symlink_to(os.ttyname(self._far_end))

    def unplug(self):
        if self.port.is_symlink():
            self.port.unlink()
            os.close(self._pipe)
            os.close(self._far_end)

    def send(self, data):
        with open(self._pipe, "wb", closefd=False) as pipe:
            pipe.write(data)


class Running:
    """har-stream in the background, with its own data folder and no terminal unless one is given."""

    def __init__(self, folder, *arguments, stdin=subprocess.DEVNULL):
        self._out, self._err = folder / "stdout", folder / "stderr"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [*PROGRAM, *map(str, arguments)],
                stdin=stdin,
                stdout=out,
                stderr=err,
                env=os.environ | {"XDG_DATA_HOME": str(folder), "PYTHONUTF8": "1"},
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def log(self):
        return self._err.read_text("utf-8")

    def logged(self, pattern, times=1):
        """Wait for the log to match, and return the latest match."""

        def found():
            ended = self.process.poll() is not None
            matches = re.findall(pattern, self.log)
            assert len(matches) >= times or not ended, self.log
            return matches[times - 1 :]

        return wait_until(found, timeout_s=240)[-1]

    def predictions(self):
        return [json.loads(line) for line in self._out.read_text().split("\n")[:-1]]


@contextmanager
def phone_session(folder, monkeypatch, **options):
    """What `live phone` runs, in this process and on loopback."""
    monkeypatch.setattr("platformdirs.user_data_path", lambda _: folder)
    session, predictions, samples = Session(load_model("pocket"), strict=False), [], []

    def note(_, runs, fresh):
        predictions.extend(fresh)
        samples.extend(row for run in runs for row in run.samples)

    with PhoneView(
        session.press, session.deliver, SourceOptions(host="127.0.0.1", port=0, **options)
    ) as view:
        session.listeners += [view.show, note]
        session.on_notice = view.tell
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(session.run)
            try:
                yield SimpleNamespace(view=view, session=session, predictions=predictions, samples=samples)
            finally:
                session.post(session.stop)
                running.result()


def demo_samples():
    return np.loadtxt(demo_lines(), delimiter=",")[:, 1:]


def rowing(seconds):
    """Made-up samples unlike any activity that a shipped model knows."""
    return gait(2 * seconds, 25)[:, 1:] * [1, 3, 3, 0.2, 5, 5]
