"""`har-stream replay`: name the activities in a recording."""

import math
from pathlib import Path
from typing import Annotated

import typer

from har_stream.commands._flags import UprightFlag
from har_stream.commands._output import Output, OutputFlag
from har_stream.commands._reading import with_reading
from har_stream.errors import InputError
from har_stream.formats.options import ReadOptions

_BROKER = "Playing to a broker"


@with_reading
def replay(
    recording: Annotated[Path, typer.Argument(metavar="RECORDING", help="A file, folder or zip.")],
    model: Annotated[str, typer.Option(metavar="NAME|FILE", help="waist, pocket or a model file.")] = "waist",
    output: OutputFlag = Output.TABLE,
    report: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write an HTML report.")] = None,
    speed: Annotated[
        float | None,
        typer.Option(
            metavar="FACTOR",
            help="1 is real time; 0 is as fast as possible. The default is 0, or 1 with --to.",
        ),
    ] = None,
    upright: UprightFlag = None,
    as_live: Annotated[
        bool, typer.Option("--as-live", help="Do not look ahead for walking to learn which way is up.")
    ] = False,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Send the samples to mqtt://HOST:PORT instead.", rich_help_panel=_BROKER
        ),
    ] = None,
    devices: Annotated[
        int | None,
        typer.Option(
            min=1, help="How many devices to play. The default is one per recording.", rich_help_panel=_BROKER
        ),
    ] = None,
    ca_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Certificates to trust for mqtts://.", rich_help_panel=_BROKER),
    ] = None,
    *,
    reading: ReadOptions,
) -> None:
    """Name the activities in a recording from a phone app, a board or a data set."""
    if speed is not None and not (speed == 0 or 0.001 <= speed < math.inf):
        raise InputError(
            f"--speed is {speed:g}. Give 1 for real time, 10 for ten times that, or 0 for no waiting."
        )
    if to and (report or upright or as_live or model != "waist" or output is not Output.TABLE):
        raise InputError(
            "--to only sends samples: leave out --model, --output, --report, --upright and --as-live."
        )
    if not to and (devices or ca_file):
        raise InputError("--devices and --ca-file need --to mqtt://HOST:PORT.")

    from har_stream.formats.recording import open_recordings

    recordings = open_recordings(recording, reading)
    if to:
        from har_stream.transports.play import play

        sources = [(each.name, each.runs) for each in recordings]
        play(to, sources, devices=devices, speed=1.0 if speed is None else speed, ca_file=ca_file)
        return

    from har_stream.commands._replaying import replay_recordings

    replay_recordings(
        recordings, model, output, speed=speed or 0, upright=upright, as_live=as_live, report=report
    )
