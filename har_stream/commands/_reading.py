"""The flags that say how to read a recording, shared by every command that takes one."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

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


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's keyword-only parameter `reading: ReadOptions` into these flags."""
    flags = inspect.signature(_read_options).parameters

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        command(reading=_read_options(**{name: given.pop(name) for name in flags}), **given)

    own = [each for each in inspect.signature(command).parameters.values() if each.name != "reading"]
    with_flags.__dict__["__signature__"] = inspect.Signature([*own, *flags.values()])
    return with_flags
