"""The live view: a page on loopback that shows devices and hands back its buttons' commands."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Annotated, Literal, Self

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web

from har_stream.errors import InputError
from har_stream.formats.rows import HEADER, RowWriter
from har_stream.pipeline.device import Command
from har_stream.report.colours import colour
from har_stream.web.board import Board, DevicePage
from har_stream.web.server import MAX_MESSAGE_BYTES, Server, new_token, static_file

LOOPBACK = "127.0.0.1"
_REMEMBERED_PAGES = 256
_FAREWELL_S = 0.4
"""Long enough for each open page to ask once more, and learn that the run has ended."""

Name = Annotated[str, msgspec.Meta(max_length=256)]

log = logging.getLogger(__name__)


class Press(msgspec.Struct, frozen=True):
    device: Name
    command: Command


class Phone(msgspec.Struct, frozen=True):
    id: Name
    placement: Literal["pocket", "waist"]
    message: msgspec.Raw


class Request(msgspec.Struct, frozen=True):
    """What a page sends, five times a second. It repeats a request, with its number, until it is answered."""

    page: Name
    number: int
    device: Name | None = None
    find: Name = ""
    seen: tuple[Name, int] | None = None
    press: Press | None = None
    phone: Phone | None = None


class Pairing(msgspec.Struct, frozen=True):
    push_url: str
    asks_placement: bool


class Reply(msgspec.Struct, frozen=True):
    device: DevicePage | None
    devices: list[tuple[str, str | None]]
    device_count: int
    prompt: str
    pairing: Pairing | None
    ended: bool
    colours: dict[str, str]


class LiveView(Board):
    """Serves while it is entered. Pages pull what they show, so a slow one delays nobody else.

    `on_command` is called on the server's thread, and should only enqueue.
    """

    def __init__(self, on_command: Callable[[str, Command], None], port: int = 0) -> None:
        super().__init__()
        self.url = ""
        self.prompt: Callable[[], str] = str
        """Gives an instruction for the wearer, shown on every page."""
        self._on_command = on_command
        self._port = port
        self._pairing: Pairing | None = None
        self._answered: dict[str, int] = {}
        self._ended = False
        self._token = new_token()
        self._server = Server()
        self._server.route("GET", "/", static_file("index.html"), self._token)
        self._server.route("GET", "/exchange", self._exchange_by_socket, self._token)
        self._server.route("POST", "/exchange", self._exchange_by_post, self._token)
        self._server.route("GET", "/recording.csv", self._send_recording, self._token)

    def __enter__(self) -> Self:
        self._server.start()
        try:
            self._listen()
        except BaseException:
            self._server.stop()
            raise
        log.info("Live view: %s", self.url)
        return self

    def __exit__(self, *_: object) -> None:
        self._ended = True
        time.sleep(_FAREWELL_S if self._answered else 0)
        self._server.stop()

    def _listen(self) -> None:
        self.url = f"http://{LOOPBACK}:{self._server.listen(LOOPBACK, self._port)}/?token={self._token}"

    def _act(self, request: Request) -> None:
        if request.press:
            self._on_command(request.press.device, request.press.command)

    def _shown(self, request: Request) -> str | None:
        return self.chosen(request.device)

    def _answer(self, body: bytes | str) -> str:
        try:
            request = msgspec.json.decode(body, type=Request)
            if self._answered.get(request.page) != request.number:
                self._act(request)
        except (msgspec.DecodeError, InputError, UnicodeError, RecursionError) as error:
            raise web.HTTPBadRequest(text=str(error)) from error
        self._answered.pop(request.page, None)
        self._answered[request.page] = request.number
        if len(self._answered) > _REMEMBERED_PAGES:
            del self._answered[next(iter(self._answered))]
        name = self._shown(request)
        device = self.page(name, request.seen) if name else None
        devices, count = self.listing(request.find)
        activities = [activity for _, activity in devices if activity]
        activities += [*device.status.scores, *device.totals_s] if device else []
        colours = {activity: colour(activity) for activity in activities}
        reply = Reply(device, devices, count, self.prompt(), self._pairing, self._ended, colours)
        return msgspec.json.encode(reply).decode()

    async def _exchange_by_post(self, request: web.Request) -> web.Response:
        return web.json_response(text=self._answer(await request.read()))

    async def _exchange_by_socket(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(max_msg_size=MAX_MESSAGE_BYTES, heartbeat=20, compress=False)
        await socket.prepare(request)
        try:
            async for message in socket:
                if message.type != WSMsgType.TEXT:
                    break
                self._server.count_request()
                await socket.send_str(self._answer(message.data))
        except web.HTTPException as refusal:
            await socket.close(code=WSCloseCode.POLICY_VIOLATION, message=refusal.reason.encode())
        return socket

    async def _send_recording(self, request: web.Request) -> web.StreamResponse:
        runs = self.recording(request.query.get("device", ""))
        if not runs:
            raise web.HTTPNotFound(text="No samples of this device are kept yet.")
        disposition = time.strftime('attachment; filename="recording-%Y%m%d-%H%M%S.csv"')
        response = web.StreamResponse(
            headers={"Content-Type": "text/csv", "Content-Disposition": disposition}
        )
        await response.prepare(request)
        await response.write(HEADER.encode())
        writer = RowWriter()
        for run in runs:
            await response.write(writer.text(run).encode())
            await asyncio.sleep(0.001)  # Lets other pages and recognition run.
        return response
