"""What passes between the fleet and its transport."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec

from har_stream.errors import InputError
from har_stream.formats.message_reader import Platform, ReaderState
from har_stream.models.model import Model
from har_stream.pipeline.device import Command, DeviceState
from har_stream.records import Direction

Result = Literal["started", "done", "refused", "repeated"]


class Settings(NamedTuple):
    models: Mapping[str, Model]
    """The models on offer, by name. The first is the default."""
    platform: Platform | None = None
    max_devices: int = 20_000
    offline_after_s: float = 30.0
    home_assistant: bool = False


class Incoming(msgspec.Struct, frozen=True, gc=False):
    device: str | None
    """None on a topic that phones share, where the payload names the device."""
    payload: bytes
    is_command: bool = False
    delayed: bool = False
    """True if it may have waited for long in the broker."""
    position: int = 0
    """Its place in a log that can be read again, if the transport has one."""


class Outgoing(msgspec.Struct, frozen=True, gc=False):
    topic: str
    payload: bytes
    position: int = 0
    """That of the message it follows from; 0 if reading the log again would not give it again."""
    retain: bool = False


class Progress(msgspec.Struct, frozen=True, array_like=True):
    """How far a device's stream has come."""

    position: int
    next_window_s: float | None
    recent_commands: list[Command]
    lesson_command: Command | None
    reader: ReaderState
    device: DeviceState


class SavedLesson(msgspec.Struct, frozen=True):
    activity: str
    upright: Direction | None
    samples: bytes
    """Rows of six little-endian float32."""


class Saved(msgspec.Struct, frozen=True):
    """A device as it is stored."""

    version: Literal[1]
    model: str | None
    upright: Direction | None
    lessons: list[SavedLesson]
    progress: Progress | None = None


def decode_saved(stored: bytes) -> Saved:
    try:
        return msgspec.msgpack.decode(stored, type=Saved)
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError(
            f"This device's stored state is damaged, or from a later release: {error}."
        ) from error


class Gap(msgspec.Struct, frozen=True, gc=False):
    """No window that starts in [start_s, end_s) was answered."""

    device: str
    start_s: float | None
    """None where the daemon does not know: since whichever prediction came last."""
    end_s: float


class Reply(msgspec.Struct, frozen=True, gc=False):
    device: str
    command: str | None
    id: str | int | None
    result: Result
    message: str


class Status(msgspec.Struct, frozen=True, omit_defaults=True):
    device: str
    state: Literal["online", "offline"]
    problem: str | None
    dropped: dict[str, int] = {}
    model: str | None = None
    lessons: list[str] = []
    rate_hz: int | None = None
