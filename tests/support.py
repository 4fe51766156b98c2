"""What tests of every layer share."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DEMO_RECORDING = ROOT / "recordings" / "synthetic_demo.csv"
PROGRAM = [sys.executable, "-m", "har_stream"]


def data_set(name):
    """The path of a public data set in the folder that HAR_STREAM_DATA names."""
    path = Path(os.environ.get("HAR_STREAM_DATA", "data")) / name
    if not path.exists():
        pytest.skip(f"needs {name} in the folder that HAR_STREAM_DATA names")
    return path


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if path is None:
        pytest.skip(f"needs the program {name}")
    return path


def run(*arguments, **options):
    """Run har-stream as a user does."""
    command = [*PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s"
        time.sleep(0.02)
    return result
