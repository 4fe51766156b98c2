"""An aiohttp server on its own thread, with the checks and bounds that every route shares."""

import asyncio
import logging
import secrets
import ssl
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar, cast

from aiohttp import web
from aiohttp.http import HttpProcessingError

from har_stream.errors import TransportError

MAX_CONNECTIONS = 64
MAX_REQUESTS_PER_S = 200
MAX_MESSAGE_BYTES = 2 << 20
STATIC = Path(__file__).with_name("static")

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".html": "text/html"}
"""Windows may register .js as plain text, which browsers refuse to run."""

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Result = TypeVar("Result")


def _is_our_fault(record: logging.LogRecord) -> bool:
    """A lost connection or a malformed request is no news to the user."""
    return not (record.exc_info and isinstance(record.exc_info[1], ConnectionError | HttpProcessingError))


_protocol_log = logging.getLogger(f"{__name__}.protocol")
_protocol_log.addFilter(_is_our_fault)


def new_token() -> str:
    return secrets.token_hex(12)


def static_file(name: str) -> Handler:
    body, content_type = (STATIC / name).read_bytes(), _TYPES[Path(name).suffix]

    async def send(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    return send


class Server:
    """Add routes, then `start` and `listen`. All handlers run on the server's thread."""

    def __init__(self) -> None:
        self._app = web.Application(client_max_size=MAX_MESSAGE_BYTES)
        self._app.on_response_prepare.append(self._add_headers)
        self._app.add_routes(
            web.get(f"/static/{file.name}", static_file(file.name)) for file in STATIC.iterdir()
        )
        self._runner = web.AppRunner(
            self._app, access_log=None, logger=_protocol_log, shutdown_timeout=0.5, auto_decompress=False
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="web", daemon=True)
        self._listeners: list[asyncio.Server] = []
        self._has_shown_token: dict[asyncio.Transport, bool] = {}
        self._second, self._requests = 0, 0

    def route(self, method: str, path: str, handler: Handler, token: str) -> None:
        """Serve `path` to requests that carry `token` and do not come from another site's page."""

        async def guarded(request: web.Request) -> web.StreamResponse:
            if not secrets.compare_digest(
                request.query.get("token", "").encode(errors="replace"), token.encode()
            ):
                raise web.HTTPForbidden(
                    text="This address is wrong or from an earlier run. Use the one that har-stream printed."
                )
            own_origin = f"{request.scheme}://{request.host}"
            if request.headers.get("Origin", own_origin) != own_origin:
                raise web.HTTPForbidden(text="Requests from other sites are refused.")
            if request.transport in self._has_shown_token:
                self._has_shown_token[request.transport] = True
            self.count_request()
            return await handler(request)

        self._app.router.add_route(method, path, guarded)

    def count_request(self) -> None:
        """Count one request or WebSocket message, and refuse it if it is over the limit."""
        second = int(time.monotonic())
        self._requests = self._requests + 1 if second == self._second else 1
        self._second = second
        if self._requests > MAX_REQUESTS_PER_S:
            raise web.HTTPTooManyRequests(text=f"The limit is {MAX_REQUESTS_PER_S} requests a second.")

    def start(self) -> None:
        self._thread.start()
        self._run(self._runner.setup())

    def listen(self, host: str, port: int, tls: ssl.SSLContext | None = None) -> int:
        """Accept connections, and return the port: a free one if `port` is 0."""
        try:
            listener = self._run(self._loop.create_server(lambda: _Door(self._admit), host, port, ssl=tls))
        except (OSError, OverflowError, UnicodeError) as error:
            raise TransportError(f"Cannot listen on {host}, port {port}: {error}.") from error
        self._listeners.append(listener)
        return int(listener.sockets[0].getsockname()[1])

    def stop(self) -> None:
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _close(self) -> None:
        for listener in self._listeners:
            listener.close()
        for transport in self._has_shown_token:
            transport.abort()
        await self._runner.cleanup()

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _admit(self, transport: asyncio.Transport) -> None:
        """When full, close the oldest connection with no token, so that strangers lock nobody out."""
        connections = {
            known: shown for known, shown in self._has_shown_token.items() if not known.is_closing()
        }
        connections[transport] = False
        self._has_shown_token = connections
        handler = cast(web.Server, self._runner.server)()
        transport.set_protocol(handler)
        handler.connection_made(transport)
        if len(connections) > MAX_CONNECTIONS:
            next(known for known, shown in connections.items() if not shown).abort()

    @staticmethod
    async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)


class _Door(asyncio.Protocol):
    """Hands each new connection to `admit`: aiohttp has no limit on connections."""

    def __init__(self, admit: Callable[[asyncio.Transport], None]) -> None:
        self._admit = admit

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._admit(cast(asyncio.Transport, transport))
