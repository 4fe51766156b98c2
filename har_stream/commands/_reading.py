"""The flags that say how to read a recording, shared by every command that takes one."""

from pathlib import Path
from typing import Annotated, Any

import typer

from har_stream.commands._flags import flag_group
from har_stream.formats.options import ReadOptions


def _flag(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Where the file does not say")


def _read_options(
    *,
    columns: Annotated[
        str | None,
        _flag("LIST", "Names or numbers of the columns for time, acc x, y, z, gyro x, y, z and label."),
    ] = None,
    rate: Annotated[float | None, _flag("HZ", "Rows per second. Any time column is then ignored.")] = None,
    time_unit: Annotated[str | None, _flag("UNIT", "s, ms, us or ns.")] = None,
    acc_unit: Annotated[str | None, _flag("UNIT", "g, m/s2, mg, or raw counts per g, such as 16384.")] = None,
    gyro_unit: Annotated[
        str | None, _flag("UNIT", "rad/s, deg/s, or raw counts per deg/s, such as 131.")
    ] = None,
    ios_sign: Annotated[
        bool | None,
        _flag(None, "Acceleration reads -1 g along the axis that points up.", "--ios-sign/--no-ios-sign"),
    ] = None,
    label: Annotated[str | None, _flag("ACTIVITY", "The activity of the whole recording.")] = None,
    labels: Annotated[Path | None, _flag("FILE", "A table of start, end and label.")] = None,
) -> ReadOptions:
    chosen = tuple(name.strip() for name in columns.split(",")) if columns else ()
    return ReadOptions(chosen, rate, time_unit, acc_unit, gyro_unit, ios_sign, label, labels)


with_reading = flag_group("reading", _read_options)
"""Turns a command's keyword-only parameter `reading: ReadOptions` into these flags."""
