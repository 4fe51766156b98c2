"""The `har-stream` program: finds the commands, and turns errors into one message."""

import gc
import importlib
import logging
import pkgutil
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from har_stream import commands
from har_stream.errors import HarStreamError
from har_stream.settings import with_config

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("har-stream"))
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Name a wearer's activity, live, from accelerometer and gyroscope samples."""


for module in pkgutil.iter_modules(commands.__path__):
    if not module.name.startswith("_"):
        command = getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name)
        app.command()(with_config(command))


def main() -> None:
    # Loading Numba makes many objects that all stay, and sweeping them slows a short run.
    gc.set_threshold(100_000)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("har_stream").setLevel(logging.INFO)
    try:
        app(prog_name="har-stream")
    except (HarStreamError, OSError) as error:
        from har_stream.report.text import show

        show(f"har-stream: {error}".split("\n"), sys.stderr)
        sys.exit(1)
    finally:
        gc.freeze()
