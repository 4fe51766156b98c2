"""The status that stays at the foot of the terminal, and the invitation to a phone."""

import logging
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from io import StringIO
from typing import TYPE_CHECKING, Self

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.text import Text

from har_stream.constants import STILL
from har_stream.live.session import REVIEW_S, Wearable
from har_stream.records import Prediction, Run

if TYPE_CHECKING:
    from har_stream.web.phone import PhoneView

log = logging.getLogger(__name__)


class StatusPanel:
    """Drawn on standard error if that is a terminal, and only when its text changes."""

    def __init__(self, prompt: Callable[[], str], keys_help: str) -> None:
        self._prompt = prompt
        self._help_text = f"{keys_help}  Ctrl-C stops".strip()
        self._lines: dict[str, Text] = {}
        self._drawn: list[Text] = []
        self._drawn_s = 0.0
        self._stack = ExitStack()
        console = Console(file=sys.stderr)
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty()
        )

    def __enter__(self) -> Self:
        if self._live.console.is_terminal:
            self._stack.enter_context(self._live)
            # Logs must pass through rich to appear above the panel.
            for handler in logging.getLogger().handlers:
                if type(handler) is logging.StreamHandler:
                    self._stack.callback(handler.setStream, handler.setStream(sys.stderr))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def show(self, device: Wearable, _: list[Run], predictions: list[Prediction]) -> None:
        if not self._live.is_started:
            return
        self._lines[device.name] = _describe(device)
        lines = list(self._lines.values())
        if prompt := self._prompt():
            lines.insert(0, Text(prompt, "bold yellow"))
        if lines != self._drawn and (predictions or time.monotonic() - self._drawn_s > REVIEW_S / 5):
            self._drawn, self._drawn_s = lines, time.monotonic()
            self._live.update(
                Panel(Group(*lines, Text(self._help_text, "dim")), border_style="dim"), refresh=True
            )


def _describe(device: Wearable) -> Text:
    health, latest = device.health(), device.latest
    line = Text.assemble((device.name, "cyan"), "  ")
    if concern := device.concern():
        return line.append(concern, "red")
    if latest:
        line.append(latest.activity, "bold green").append(f" {latest.confidence:.0%}")
    else:
        line.append("listening")
    rate = f"{health.rate_hz:.0f}" if health.rate_hz else "?"
    line.append(f"   {rate} Hz   dropped {health.dropped}   gaps {health.gaps}")
    if latest and latest.activity == STILL:
        line.append("\nWalk a few steps, so that postures can be told apart.", "dim")
    return line


def invite(view: "PhoneView", self_signed: bool) -> None:
    code = StringIO()
    view.code().terminal(code, compact=True, border=2)
    Console(stderr=True).print(Text(code.getvalue().rstrip("\n"), "bright_white on black"), soft_wrap=True)
    log.info("Scan this with a phone on the same network, or open %s", view.phone_url)
    if self_signed:
        log.info("The browser will warn of this computer's own certificate: open the details, and go on.")
    if "//127." in view.phone_url:
        log.warning("No phone can reach this address. Join a network, and leave out --host.")
    if view.other_addresses:
        log.info("If it does not load, try --host with %s.", " or ".join(view.other_addresses))
    log.info("Sensor Logger's push address: %s", view.push_url)
