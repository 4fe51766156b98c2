"""An MQTT broker inside the daemon, for a first try and for a few devices."""

import asyncio
import hmac
import ipaddress
import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from amqtt.broker import Broker
from amqtt.errors import BrokerError
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session

from har_stream.errors import InputError, TransportError
from har_stream.transports.endpoint import PASSWORD_VARIABLE, Endpoint

MAX_CONNECTIONS = 500

_log = logging.getLogger(__name__)


class Login(BaseAuthPlugin):
    """Admits the one user, or everyone if there is no password."""

    @dataclass
    class Config:
        username: str = ""
        password: str = field(default="", repr=False)

    async def authenticate(self, *, session: Session) -> bool:
        password = self._get_config_option("password")
        return not password or (
            hmac.compare_digest((session.password or "").encode(), password.encode())
            and session.username == self._get_config_option("username")
        )


@contextmanager
def embedded_broker(listen: Endpoint) -> Iterator[Endpoint]:
    """Run a broker on a thread of its own, and give the address at which this process reaches it."""
    if listen.tls:
        raise InputError("The embedded broker has no TLS. Run Mosquitto, and pass --broker mqtts://HOST.")
    try:
        address = ipaddress.ip_address(socket.gethostbyname(listen.host))
    except OSError as error:
        raise InputError(f"Cannot listen on {listen}: expected an IPv4 address of this machine.") from error
    if not (address.is_loopback or listen.password):
        raise InputError(
            f"Listening on {listen.host} lets others read and send data, so it needs a login: "
            f"pass --listen USER@{listen.host}:{listen.port} and set {PASSWORD_VARIABLE}."
        )
    login = {"username": listen.username or "", "password": listen.password or ""}
    config = {
        "listeners": {"default": {"bind": f"{address}:{listen.port}", "max_connections": MAX_CONNECTIONS}},
        "session_expiry_interval": 600,
        "plugins": {f"{__name__}.Login": login},
    }
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)  # It logs a traceback for every client's mistake.
    logging.getLogger("transitions").setLevel(logging.ERROR)
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="broker", daemon=True).start()
    try:
        broker = asyncio.run_coroutine_threadsafe(_start(config), loop).result()
    except BrokerError as error:
        reason = os.strerror(getattr(error.__cause__, "errno", 0))
        raise TransportError(
            f"Cannot listen on {listen}: {reason}. If a broker runs there, pass --broker {listen}; "
            "or choose another port with --listen."
        ) from error
    _log.info("Embedded broker listening on %s", listen)
    try:
        yield replace(listen, host="127.0.0.1" if address.is_unspecified else str(address))
    finally:
        asyncio.run_coroutine_threadsafe(asyncio.wait_for(broker.shutdown(), 3), loop).exception()
        loop.call_soon_threadsafe(loop.stop)


async def _start(config: dict[str, object]) -> Broker:
    broker = Broker(config)
    await broker.start()
    return broker
