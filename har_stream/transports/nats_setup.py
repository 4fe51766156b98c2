"""Connecting to NATS, and finding or making the streams and the store."""

import random
import re
import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

import nats.errors
from nats.aio.client import Client
from nats.js import JetStreamContext, api, errors
from nats.js.kv import KeyValue
from nats.protocol import parser

from har_stream.errors import TransportError
from har_stream.transports.endpoint import PASSWORD_VARIABLE, Endpoint

LOG_STREAM = "HAR_LOG"
OUT_STREAM = "HAR_OUT"
BUCKET = "har"
TIMEOUT_S = 3.0
MIN_PAYLOAD_BYTES = 8_000_000
"""A checkpoint holds a device's lessons."""
MAX_LOGGED_BYTES = 2 << 20
"""The log refuses a larger message, so that a worker can bound how many bytes it asks for."""

_DAY_S = 24 * 3600.0
_NOT_A_CLUSTER = 10074
_ANSWERS = ["har.*.activity", "har.*.event", "har.*.gap", "har.*.reply"]
_STREAMS = (
    api.StreamConfig(
        LOG_STREAM, subjects=["har-log.>"], max_age=_DAY_S, max_bytes=8 << 30, max_msg_size=MAX_LOGGED_BYTES
    ),
    api.StreamConfig(OUT_STREAM, subjects=_ANSWERS, max_age=_DAY_S, max_bytes=1 << 30),
)
_SEE_CONFIGS = "Start the server with the settings in configs/nats."


class Layout(NamedTuple):
    jetstream: JetStreamContext
    store: KeyValue
    partitions: int


# The server logs an MQTT topic that holds a tab, a line end or bytes that are not UTF-8. nats-py would stop
# at that message on every reading. These two changes let it through, to be refused for its device id.
parser.MSG_RE, parser.HMSG_RE = (
    re.compile(line.pattern.replace(rb"[^\s]+", rb"[^ ]+", 1)) for line in (parser.MSG_RE, parser.HMSG_RE)
)


class _LenientClient(Client):
    def _build_message(self, sid: int, subject: bytes, *rest: Any, **named: Any) -> Any:
        if not subject.isascii():
            subject = subject.decode(errors="replace").replace("\ufffd", "*").encode()
        return super()._build_message(sid, subject, *rest, **named)


async def connect(endpoints: Sequence[Endpoint]) -> Client:
    """Connect to one of the servers. The client does not reconnect, since it could miss messages by that."""
    endpoint = random.choice(endpoints)
    client = _LenientClient()
    try:
        await client.connect(
            str(endpoint),
            user=endpoint.username,
            password=endpoint.password,
            tls=endpoint.tls,
            name="har-stream",
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            error_cb=_ignore,
        )
    except nats.errors.Error as error:
        if "authorization" in str(error).lower():
            raise TransportError(
                f"{endpoint} refused the login. Check the user name, and {PASSWORD_VARIABLE} or its file."
            ) from error
        raise
    return client


async def _ignore(error: Exception) -> None:
    """The call that an error spoils raises it too, or times out."""


async def prepare(client: Client) -> Layout:
    """Streams that exist are left as they are, so that their limits can be changed."""
    if client.max_payload < MIN_PAYLOAD_BYTES:
        raise TransportError(f"The server's max_payload is under 8 MB. {_SEE_CONFIGS}")
    partitions = await _count_partitions(client)
    jetstream = client.jetstream(timeout=TIMEOUT_S)
    for config in _STREAMS:
        try:
            replicas = (await jetstream.stream_info(str(config.name))).config.num_replicas
        except errors.NotFoundError:
            replicas = await _add_stream(jetstream, config)
    try:
        store = await jetstream.key_value(BUCKET)
    except errors.BucketNotFoundError:
        store = await jetstream.create_key_value(bucket=BUCKET, replicas=replicas)
    return Layout(jetstream, store, partitions)


async def _count_partitions(client: Client) -> int:
    """See where the server's mapping sends an empty command: har-log.<partitions>.<partition>.command.<id>"""
    probe = secrets.token_hex(8)
    subscription = await client.subscribe(f"har-log.*.*.command.{probe}", max_msgs=1)
    await client.publish(f"har.{probe}.command")
    await client.flush()
    try:
        return int((await subscription.next_msg(TIMEOUT_S)).subject.split(".")[1])
    except (TimeoutError, ValueError):
        raise TransportError(f"The server does not map devices to partitions. {_SEE_CONFIGS}") from None


async def _add_stream(jetstream: JetStreamContext, config: api.StreamConfig) -> int:
    """Returns the number of copies: three in a cluster, and otherwise one."""
    try:
        await jetstream.add_stream(config, num_replicas=3)
    except errors.APIError as error:
        if error.err_code != _NOT_A_CLUSTER:
            raise
        await jetstream.add_stream(config, num_replicas=1)
        return 1
    return 3
