"""`har-stream serve`."""

import gc
import logging
import re
import signal
from collections import deque
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from har_stream.errors import InputError

if TYPE_CHECKING:
    from har_stream.models.model import Model

_log = logging.getLogger(__name__)
_CONNECTION, _CLUSTER = "Connection", "Cluster"


def serve(
    broker: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="mqtt://HOST:PORT, or mqtts://USER@HOST for TLS. Without it, an embedded broker starts.",
            rich_help_panel=_CONNECTION,
        ),
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="USER@HOST:PORT",
            help="Where the embedded broker listens. Beyond loopback it needs a password.",
            show_default="127.0.0.1:1883",
            rich_help_panel=_CONNECTION,
        ),
    ] = None,
    password_file: Annotated[
        Path | None,
        typer.Option(help="Holds the password; or set HAR_STREAM_PASSWORD.", rich_help_panel=_CONNECTION),
    ] = None,
    ca_file: Annotated[
        Path | None,
        typer.Option(help="Trust this CA certificate in place of the system's.", rich_help_panel=_CONNECTION),
    ] = None,
    nats: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Work on NATS JetStream: nats://HOST:PORT,...", rich_help_panel=_CLUSTER
        ),
    ] = None,
    shard: Annotated[
        str | None,
        typer.Option(
            metavar="I/N",
            help="Be worker I of N, counting from 0.",
            show_default="0/1",
            rich_help_panel=_CLUSTER,
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|FILE",
            help="waist, pocket or a model file. Repeat it to offer more; the first is the default.",
            show_default="waist",
        ),
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(help="The folder for lessons and upright.", show_default="in the user's state folder"),
    ] = None,
    platform: Annotated[
        Literal["android", "ios", "standardised"] | None,
        typer.Option(help="The sign of Sensor Logger messages that do not show their own."),
    ] = None,
    max_devices: Annotated[int, typer.Option(min=1, help="Refuse devices beyond this many.")] = 20_000,
    offline_after_s: Annotated[
        int, typer.Option(min=1, help="Report a device offline, and free it, after this much silence.")
    ] = 30,
    home_assistant: Annotated[
        bool, typer.Option("--home-assistant", help="Announce each device as a Home Assistant sensor.")
    ] = False,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve Prometheus metrics on this loopback port.")
    ] = None,
    view: Annotated[bool, typer.Option("--view", help="Show the devices in the browser.")] = False,
) -> None:
    """Recognise the activities of many devices, over MQTT or NATS."""
    if nats and (broker or listen or state or home_assistant):
        raise InputError("--nats does not go with --broker, --listen, --state or --home-assistant.")
    if (broker and listen) or (shard and not nats):
        raise InputError("--listen does not go with --broker, and --shard needs --nats.")
    if nats and not find_spec("nats"):
        raise InputError("--nats needs the `cluster` extra: install har-stream[cluster].")
    if not (nats or broker or find_spec("amqtt")):
        raise InputError(
            "Pass --broker mqtt://HOST:PORT, or install har-stream[broker] for an embedded broker."
        )

    import asyncio

    import msgspec
    import platformdirs

    from har_stream.daemon.fleet import warm_up
    from har_stream.daemon.outbox import Outbox
    from har_stream.daemon.records import Incoming, Settings
    from har_stream.daemon.tally import Tally, serving_metrics
    from har_stream.pipeline.device import Command
    from har_stream.transports.endpoint import parse_endpoint

    urls = nats.split(",") if nats else [broker or listen or "127.0.0.1"]
    protocol = "nats" if nats else "mqtt"
    endpoints = [parse_endpoint(url, protocol, password_file=password_file, ca_file=ca_file) for url in urls]
    index, count = _parse_shard(shard or "0/1")
    settings = Settings(_models(model or []), platform, max_devices, offline_after_s, home_assistant)
    tally = Tally()
    pressed: deque[Incoming] = deque(maxlen=100)

    def press(device: str, command: Command) -> None:
        pressed.append(Incoming(device, msgspec.json.encode(command), is_command=True))

    warm_up(settings)
    gc.freeze()  # A full collection would pause every device while it walks the libraries' objects.
    gc.set_threshold(20_000)
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with ExitStack() as stack:
        stack.callback(tally.summarize, now=True)
        if metrics_port is not None:
            stack.enter_context(serving_metrics(tally, metrics_port))
        live_view = None
        if view:
            from har_stream.web.view import LiveView

            live_view = stack.enter_context(LiveView(press))
        outbox = Outbox(settings, tally, live_view)
        if nats:
            from har_stream.daemon.over_nats import Worker

            asyncio.run(Worker(index, count, settings, outbox, pressed, stop).run(endpoints))
            return

        from har_stream.daemon.over_mqtt import serve_mqtt
        from har_stream.daemon.state import StateFolder

        [endpoint] = endpoints
        broker_name = re.sub(r"[^\w.-]", "_", f"{endpoint.host}_{endpoint.port}") if broker else "embedded"
        state = state or platformdirs.user_state_path("har-stream", appauthor=False) / broker_name
        folder = stack.enter_context(closing(StateFolder(state)))
        _log.info("Lessons and upright are kept in %s", state)
        if not broker:
            from har_stream.transports.broker import embedded_broker

            endpoint = stack.enter_context(embedded_broker(endpoint))
        serve_mqtt(endpoint, folder, settings, outbox, pressed, stop)


def _parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,5})/(\d{1,5})", text.strip())
    if not match or int(match[1]) >= int(match[2]):
        raise InputError("--shard is I/N with I below N: three workers are 0/3, 1/3 and 2/3.")
    return int(match[1]), int(match[2])


def _models(given: list[str]) -> "dict[str, Model]":
    """By the name that a command uses: a file's name without its ending."""
    from har_stream.models.storage import SHIPPED, load_model

    models = {Path(source).stem: load_model(source) for source in given}
    if len(models) < len(given):
        raise InputError("Two models have the same name. Rename one of the files.")
    return models | {name: load_model(name) for name in SHIPPED if name not in models}
