"""The live view opened to the local network, where it also takes samples from phones."""

import logging
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO

import ifaddr
import platformdirs
import segno
from aiohttp import web

from har_stream.errors import InputError, TransportError
from har_stream.formats.delivery import Delivery
from har_stream.formats.message_reader import MessageReader
from har_stream.formats.messages import LoggerBatch, Message, parse_message
from har_stream.live.options import SourceOptions
from har_stream.pipeline.device import Command
from har_stream.web.addresses import phone_addresses
from har_stream.web.certificate import own_certificate, tls_context
from har_stream.web.server import new_token, static_file
from har_stream.web.view import LOOPBACK, LiveView, Pairing, Request

EVERYWHERE = "0.0.0.0"
USUAL_PORT = 8443
MAX_PHONES = 8
_SHOWN_BY_SENSOR_LOGGER = 499
_MESSAGES_BEFORE_BLAME = 4
"""Sensor Logger shows one error per recording, which must not be a leftover from the recording before."""

log = logging.getLogger(__name__)


@dataclass
class _Sender:
    name: str
    reader: MessageReader
    session: str = ""
    messages: int = 0


class PhoneView(LiveView):
    """Listens on two ports: HTTPS for the phone's page, and HTTP for this computer's browser and for Sensor
    Logger, which cannot accept a self-signed certificate. Pushes have a token of their own.
    """

    def __init__(
        self,
        on_command: Callable[[str, Command], None],
        deliver: Callable[[Delivery], None],
        options: SourceOptions,
    ) -> None:
        super().__init__(on_command)
        self.phone_url = self.push_url = ""
        self.other_addresses: list[str] = []
        self._deliver = deliver
        self._options = options
        self._senders: dict[tuple[str, str | None], _Sender] = {}
        self._push_token = new_token()
        self._server.route("GET", "/phone", static_file("index.html"), self._token)
        self._server.route("GET", "/qr.svg", self._send_code, self._token)
        self._server.route("POST", "/push", self._take_push, self._push_token)

    def code(self) -> segno.QRCode:
        return segno.make_qr(self.phone_url, error="l")

    def _listen(self) -> None:
        options = self._options
        host = address = options.host or EVERYWHERE
        if host == EVERYWHERE:
            address, *self.other_addresses = phone_addresses(ifaddr.get_adapters()) or [LOOPBACK]
        certificate = options.certificate or own_certificate(platformdirs.user_data_path("har-stream"))
        secure_port = self._bind(host, 0, tls_context(certificate, options.key))
        # With a certificate that phones trust, nothing need cross the network in the clear.
        plain_host = LOOPBACK if options.certificate else host
        plain_port = self._bind(plain_host, 1, None)
        secure = _origin("https", address, secure_port)
        push = secure if options.certificate else _origin("http", address, plain_port)
        local = _origin("http", LOOPBACK if plain_host == EVERYWHERE else plain_host, plain_port)
        self.url = f"{local}/?token={self._token}"
        self.phone_url = f"{secure}/phone?token={self._token}"
        self.push_url = f"{push}/push?token={self._push_token}"
        self._pairing = Pairing(self.push_url, asks_placement=not options.model)

    def _bind(self, host: str, offset: int, tls: ssl.SSLContext | None) -> int:
        if (port := self._options.port) is not None:
            return self._server.listen(host, port and port + offset, tls)
        try:
            return self._server.listen(host, USUAL_PORT + offset, tls)
        except TransportError:
            return self._server.listen(host, 0, tls)

    def _act(self, request: Request) -> None:
        if phone := request.phone:
            placement = None if self._options.model else phone.placement
            self._take(self._sender("page", phone.id), parse_message(bytes(phone.message)), placement)
        super()._act(request)

    def _shown(self, request: Request) -> str | None:
        return self._sender("page", request.phone.id).name if request.phone else super()._shown(request)

    def _sender(self, kind: str, identity: str | None) -> _Sender:
        if (kind, identity) not in self._senders:
            if (number := len(self._senders) + 1) > MAX_PHONES:
                raise InputError(
                    f"{MAX_PHONES} phones have joined, which is the limit. Start har-stream again."
                )
            name = "phone" if number == 1 else f"phone-{number}"
            self._senders[kind, identity] = _Sender(name, MessageReader(self._options.platform))
            log.info("%s has joined.", name)
        return self._senders[kind, identity]

    def _take(self, sender: _Sender, message: Message, placement: str | None = None) -> str | None:
        delivery = Delivery.of_message(sender.name, sender.reader, message)
        self._deliver(delivery._replace(model=placement))
        return delivery.problem

    async def _take_push(self, request: web.Request) -> web.Response:
        try:
            message = parse_message(await request.read())
            problem = self._take_pushed(message) if message.content else None
        except InputError as error:
            problem = str(error)
        return web.Response(status=_SHOWN_BY_SENSOR_LOGGER if problem else 200, text=problem or "OK")

    def _take_pushed(self, message: Message) -> str | None:
        sender = self._sender("push", message.device_id)
        if isinstance(message.content, LoggerBatch) and message.content.session != sender.session:
            sender.session, sender.messages = message.content.session, 0
        sender.messages += 1
        known = self.problem(sender.name) if sender.messages > _MESSAGES_BEFORE_BLAME else None
        return self._take(sender, message) or known

    async def _send_code(self, _: web.Request) -> web.Response:
        picture = BytesIO()
        self.code().save(picture, kind="svg", light="white", omitsize=True)
        return web.Response(body=picture.getvalue(), content_type="image/svg+xml")


def _origin(scheme: str, host: str, port: int) -> str:
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
