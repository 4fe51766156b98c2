"""Joining a source, a session, the terminal and the view."""

import logging
import signal
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import PurePath
from typing import TYPE_CHECKING
from urllib.parse import unquote

from har_stream.errors import InputError
from har_stream.formats.delivery import Delivery
from har_stream.formats.lines import LineDecoder
from har_stream.formats.message_reader import MessageReader
from har_stream.live.options import SourceOptions
from har_stream.live.session import Session
from har_stream.live.sources import from_lines, from_messages
from har_stream.live.terminal import StatusPanel, invite
from har_stream.models.storage import load_model
from har_stream.signal.upright import parse_upright
from har_stream.transports.serial_port import SerialPort, read_standard_input

if TYPE_CHECKING:
    from har_stream.web.view import LiveView

PHONE = "phone"

log = logging.getLogger(__name__)


def new_session(source: str, options: SourceOptions) -> Session:
    model = load_model(options.model or ("pocket" if source == PHONE else "waist"))
    return Session(model, parse_upright(options.upright) if options.upright else None, strict=source != PHONE)


def run(
    session: Session,
    source: str | Iterable[Delivery],
    options: SourceOptions,
    *,
    prompt: Callable[[], str] = str,
    keys_help: str = "",
) -> None:
    """Recognise until the source ends, the session is stopped, or Ctrl-C or SIGTERM comes."""
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        stack.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
        )
        deliveries = None if source == PHONE else _open(source, options, stack)
        if view := _open_view(session, source, options, stack):
            view.prompt = prompt
            session.listeners.append(view.show)
            session.on_notice = view.tell
        session.listeners.append(stack.enter_context(StatusPanel(prompt, keys_help)).show)
        if deliveries:
            session.follow(deliveries)
        session.run()


def _open(source: str | Iterable[Delivery], options: SourceOptions, stack: ExitStack) -> Iterable[Delivery]:
    if not isinstance(source, str):
        return source
    if "://" in source:
        from har_stream.transports.mqtt import device_messages

        broker, _, device = source.rpartition("/")
        if "://" not in broker:
            raise InputError("Name the device after the broker: mqtt://HOST:PORT/DEVICE.")
        device = unquote(device)
        return from_messages(device, device_messages(broker, device), MessageReader(options.platform))
    decoder = LineDecoder(options.reading)
    if source == "-":
        return from_lines("stdin", read_standard_input(), decoder)
    port = stack.enter_context(closing(SerialPort(source, options.baud)))
    return from_lines(PurePath(source).name, port.blocks(), decoder)


def _open_view(
    session: Session, source: object, options: SourceOptions, stack: ExitStack
) -> "LiveView | None":
    """aiohttp is imported only when it is needed: it takes a fifth of a second."""
    if source == PHONE:
        from har_stream.web.phone import PhoneView

        view = stack.enter_context(PhoneView(session.press, session.deliver, options))
        invite(view, self_signed=options.certificate is None)
        return view
    if options.view:
        from har_stream.web.view import LiveView

        return stack.enter_context(LiveView(session.press, options.port or 0))
    return None
