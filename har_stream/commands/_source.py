"""The argument and flags that say where live samples come from, shared by `live` and `record`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from har_stream.commands._flags import UprightFlag, flag_group
from har_stream.errors import InputError
from har_stream.formats.options import ReadOptions
from har_stream.live.options import SourceOptions

Source = Annotated[
    str | None,
    typer.Argument(
        help="A serial port, `phone`, `-` for standard input, or mqtt://HOST:PORT/DEVICE. "
        "Without it, the serial ports are listed.",
        show_default=False,
    ),
]


def _lines(metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(
        metavar=metavar, help=text, rich_help_panel="Serial port and standard input", **limits
    )


def _web(metavar: str | None, text: str, *names: str, **limits: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Phone and browser", **limits)


def _source_options(
    *,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="waist, pocket or a model file. By default waist; a phone's wearer chooses.",
        ),
    ] = None,
    upright: UprightFlag = None,
    baud: Annotated[int, _lines("RATE", "The port's speed.", min=1, max=100_000_000)] = 115200,
    rate: Annotated[
        float | None, _lines("HZ", "Samples a second. Wins over timestamps and measurement.")
    ] = None,
    columns: Annotated[
        str | None, _lines("LIST", "Numbers of the columns for time (if any), acc x, y, z and gyro x, y, z.")
    ] = None,
    time_unit: Annotated[str | None, _lines("UNIT", "s, ms, us or ns.")] = None,
    acc_unit: Annotated[
        str | None, _lines("UNIT", "g, m/s2, mg, or raw counts per g, such as 16384.")
    ] = None,
    gyro_unit: Annotated[
        str | None, _lines("UNIT", "rad/s, deg/s, or raw counts per deg/s, such as 131.")
    ] = None,
    view: Annotated[
        bool, _web(None, "Serve the live view on this computer. Always on for a phone.", "--view")
    ] = False,
    port: Annotated[
        int | None,
        _web(
            "NUMBER",
            "The port to serve on; a phone needs the next one too. 0 picks free ones.",
            min=0,
            max=65534,
        ),
    ] = None,
    host: Annotated[str | None, _web("ADDRESS", "Listen for phones on this address or name only.")] = None,
    cert: Annotated[Path | None, _web("FILE", "Your own HTTPS certificate, as PEM.")] = None,
    key: Annotated[Path | None, _web("FILE", "Its private key, if that is in another file.")] = None,
    platform: Annotated[
        Literal["android", "ios", "standardised"] | None,
        _web("NAME", "android, ios or standardised, where Sensor Logger does not show its sign."),
    ] = None,
) -> SourceOptions:
    if key and not cert:
        raise InputError("--key needs its certificate: pass --cert too.")
    reading = ReadOptions(tuple(columns.split(",")) if columns else (), rate, time_unit, acc_unit, gyro_unit)
    return SourceOptions(model, upright, baud, reading, view, port, host, cert, key, platform)


with_source = flag_group("options", _source_options)


def list_ports() -> None:
    from har_stream.transports.serial_port import describe_ports

    ports = describe_ports()
    typer.echo("".join(f"{port}\n" for port in ports), nl=False)
    advice = "Give one of these ports" if ports else "No serial port was found. Plug in a board"
    typer.echo(f"{advice}, or use `phone`, or `-` for standard input.", err=True)
