"""What a live source hands to recognition."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from har_stream.errors import InputError
from har_stream.formats.message_reader import MessageReader
from har_stream.formats.messages import Message
from har_stream.pipeline.device import Readings


class Delivery(NamedTuple):
    device: str
    readings: Sequence[Readings] = ()
    skipped: int = 0
    """Lines or messages of this device that could not be used, so far."""
    problem: str | None = None
    """What has to be set up otherwise."""
    hint: str | None = None
    """What to say if no samples follow."""
    model: str | None = None
    """The shipped model that the wearer chose."""

    @classmethod
    def of_message(cls, device: str, reader: MessageReader, message: Message) -> Self:
        try:
            return cls(device, reader.read(message), reader.strays)
        except InputError as error:
            return cls(device, skipped=reader.strays, problem=str(error))
