"""Where a broker is, and how to log in to it."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from har_stream.errors import InputError

USERNAME_VARIABLE = "HAR_STREAM_USERNAME"
PASSWORD_VARIABLE = "HAR_STREAM_PASSWORD"
_SCHEMES = {"mqtt": {"mqtt": 1883, "mqtts": 8883}, "nats": {"nats": 4222, "tls": 4222}}


@dataclass(frozen=True)
class Endpoint:
    scheme: str
    host: str
    port: int
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"


def parse_endpoint(
    url: str, protocol: str = "mqtt", *, password_file: Path | None = None, ca_file: Path | None = None
) -> Endpoint:
    """Read `[scheme://][user@]host[:port]`. Errors never quote it, since it may hold a password."""
    ports = _SCHEMES[protocol]
    plain, secure = ports
    expected = (
        f"Expected an address such as {plain}://HOST:{ports[plain]} or {secure}://USER@HOST:{ports[secure]}."
    )
    try:
        parts = urlsplit(url.strip() if "://" in url else f"{plain}://{url.strip()}")
        port = parts.port or ports.get(parts.scheme)
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError:
        raise InputError(f"The address has no usable host and port. {expected}") from None
    if parts.scheme not in ports or not host or not port or parts.path.strip("/"):
        raise InputError(expected)
    if parts.password is not None:
        raise InputError(f"Others can see a password in an address. Put it in {PASSWORD_VARIABLE} instead.")
    if ca_file and parts.scheme != secure:
        raise InputError(f"A CA file is for TLS, but {plain}:// is not encrypted. Use {secure}://.")
    username = unquote(parts.username or "") or os.environ.get(USERNAME_VARIABLE) or None
    password = _password(password_file)
    if password and not username:
        raise InputError(f"A password needs a user name: write USER@HOST, or set {USERNAME_VARIABLE}.")
    tls = _verifying_context(ca_file) if parts.scheme == secure else None
    return Endpoint(parts.scheme, host, port, username, password, tls)


def _password(path: Path | None) -> str | None:
    if path is None:
        return os.environ.get(PASSWORD_VARIABLE) or None
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        password = file.readline(4096).rstrip("\n")
    if not password:
        raise InputError(f"The first line of {path} is empty; expected the password.")
    return password


def _verifying_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InputError(f"{ca_file} is not a readable PEM certificate: {error}") from error
