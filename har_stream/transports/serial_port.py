"""Blocks of bytes from a serial port or standard input."""

import errno
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import serial
from serial.tools.list_ports import comports
from serial.tools.list_ports_common import ListPortInfo

from har_stream.errors import TransportError

GATHER_S = 0.08
"""Lines are left to gather this long, so that the pipeline runs a dozen times a second, not once a line."""
RETRY_S = 0.5
_FULL_BLOCK_BYTES = 1024
"""After a block this large, more is read at once: a port's buffer holds as little as 4 kB."""

log = logging.getLogger(__name__)


class Block(NamedTuple):
    data: bytes
    arrival_s: float
    """On the monotonic clock."""
    waited_s: float
    """How long the source was silent before it."""
    fresh: bool = False
    """True for the first block of a connection: it continues no earlier line."""


def describe_ports() -> list[str]:
    return [f"{port.device}  {port.description}".removesuffix("  n/a") for port in sorted(comports())]


def read_standard_input() -> Iterator[Block]:
    while True:
        asked_s = time.monotonic()
        data = os.read(sys.stdin.fileno(), 1 << 18)
        yield _block(data or b"\n", asked_s)
        if not data:
            return
        _gather(data)


class SerialPort:
    """A port that is opened at once, so that a mistake is reported, and reopened whenever it vanishes."""

    def __init__(self, path: str, baud: int) -> None:
        self._path, self._baud = path, baud
        self._closed = threading.Event()
        if Path(path).is_file():
            raise TransportError(f"{path} is a file, not a port. Use `har-stream replay`, or pipe it to `-`.")
        real_path = os.path.realpath(path)
        self._usb_identity = next((_identity(port) for port in comports() if port.device == real_path), None)
        try:
            self._port = self._open(path)
        except (OSError, ValueError) as error:
            ports = ", ".join(port.device for port in comports()) or "none"
            raise TransportError(
                f"Cannot open {path} as a serial port: {_explain(error)}. Ports found: {ports}."
            ) from error

    def blocks(self) -> Iterator[Block]:
        """Everything that the board sends, until `close`."""
        while not self._closed.is_set():
            try:
                with self._port:
                    yield from self._read()
            except OSError:
                log.warning("Lost %s. Waiting for it to come back.", self._path)
                self._reopen()

    def close(self) -> None:
        """The port itself is closed by the thread that reads it, within a second."""
        self._closed.set()

    def _open(self, path: str) -> serial.Serial:
        return serial.Serial(path, self._baud, timeout=1, exclusive=True)

    def _read(self) -> Iterator[Block]:
        time.sleep(GATHER_S)
        # Bytes that are here already may start in mid-line, and the rest of a line can pass for a whole one.
        mid_line, fresh = self._port.in_waiting > 0, True
        log.info("Reading %s at %d baud.", self._port.port, self._baud)
        asked_s = time.monotonic()
        while not self._closed.is_set():
            data = self._port.read(1)
            data += self._port.read(self._port.in_waiting)
            if mid_line:
                _, line_end, data = data.replace(b"\r", b"\n").partition(b"\n")
                mid_line = not line_end
            if data:
                yield _block(data, asked_s, fresh)
                _gather(data)
                asked_s, fresh = time.monotonic(), False

    def _reopen(self) -> None:
        while not self._closed.wait(RETRY_S):
            renamed = (port.device for port in comports() if _identity(port) == self._usb_identity)
            try:
                self._port = self._open(next(renamed, self._path) if self._usb_identity else self._path)
                return
            except (OSError, ValueError):
                continue


def _identity(port: ListPortInfo) -> tuple[object, ...] | None:
    """What a USB board keeps when it is plugged in again under another name."""
    return None if port.vid is None else (port.vid, port.pid, port.serial_number or port.location)


def _block(data: bytes, asked_s: float, fresh: bool = False) -> Block:
    now_s = time.monotonic()
    return Block(data, now_s, now_s - asked_s, fresh)


def _gather(last_block: bytes) -> None:
    if len(last_block) < _FULL_BLOCK_BYTES:
        time.sleep(GATHER_S)


def _explain(error: Exception) -> str:
    code = getattr(error, "errno", None)
    if code in (errno.EAGAIN, errno.EBUSY):
        return "another program is using it; close any serial monitor"
    if code == errno.EACCES:
        return "permission denied; on Linux, join the group that owns it, usually dialout"
    return os.strerror(code) if code else str(error)
