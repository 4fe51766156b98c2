"""Each kind of source as a stream of deliveries."""

from collections.abc import Iterable, Iterator

from har_stream.errors import InputError
from har_stream.formats.delivery import Delivery
from har_stream.formats.lines import LineDecoder
from har_stream.formats.message_reader import MessageReader
from har_stream.formats.messages import parse_message
from har_stream.transports.serial_port import Block

_QUOTED_CHARACTERS = 60


def from_lines(device: str, blocks: Iterable[Block], decoder: LineDecoder) -> Iterator[Delivery]:
    yield Delivery(device)
    for block in blocks:
        if block.fresh:
            decoder.reconnect()
        readings = decoder.feed(block.data, block.arrival_s, block.waited_s)
        hint = None if readings else _hint(decoder)
        yield Delivery(device, readings, decoder.skipped, decoder.problem, hint)
    decoder.end()
    yield Delivery(device, (), decoder.skipped, decoder.problem, _hint(decoder))


def _hint(decoder: LineDecoder) -> str | None:
    line = decoder.last_line[:_QUOTED_CHARACTERS]
    if decoder.holds_rows:
        return "Measuring the rate and the units."
    if "\ufffd" in line or not line.replace("\t", " ").isprintable():
        return "What arrives is not UTF-8 text. From a board, check that --baud matches the sketch."
    return f"No samples among the lines. The last was {line!r}." if line else None


def from_messages(device: str, payloads: Iterable[bytes], reader: MessageReader) -> Iterator[Delivery]:
    yield Delivery(device)
    for payload in payloads:
        try:
            yield Delivery.of_message(device, reader, parse_message(payload))
        except InputError as error:
            yield Delivery(device, skipped=reader.strays, problem=str(error))
