"""Flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Command = Callable[..., None]
UprightFlag = Annotated[
    str | None, typer.Option(metavar="AXIS", help="The axis that points up when standing: x, -y, or x,y,z.")
]


def flag_group(name: str, gather: Callable[..., Any]) -> Callable[[Command], Command]:
    """A decorator that gives a command the keyword-only parameters of `gather` as flags.

    The command gets what `gather` returns as its own parameter `name`.
    """
    flags = inspect.signature(gather).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**given: Any) -> None:
            command(**{name: gather(**{flag: given.pop(flag) for flag in flags})}, **given)

        own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        with_flags.__dict__["__signature__"] = inspect.Signature([*own, *flags.values()])
        return with_flags

    return decorate
