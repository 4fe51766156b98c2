"""`--config FILE`: a TOML table per command, whose keys are that command's flags. A flag wins over it."""

import inspect
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from har_stream.errors import InputError

MAX_CONFIG_BYTES = 1 << 20
_Value = str | int | float | bool


def with_config(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the `--config` flag."""

    def configured(config: Path | None, **flags: Any) -> None:
        command(**flags)

    option = typer.Option(
        metavar="FILE", is_eager=True, callback=_apply, help="Take settings from a TOML file."
    )
    config = inspect.Parameter(
        "config", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[Path | None, option]
    )
    parameters = [*inspect.signature(command, eval_str=True).parameters.values(), config]
    configured.__dict__["__signature__"] = inspect.Signature(parameters)
    configured.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    configured.__name__, configured.__doc__ = command.__name__, command.__doc__
    return configured


def _table_type(name: str, command: Any) -> type:
    flags = {
        parameter.name: max(parameter.opts, key=len).lstrip("-").replace("-", "_")
        for parameter in command.params
        if parameter.opts[0].startswith("-") and parameter.name != "config"
    }
    fields = [(field, _Value | list[_Value], msgspec.UNSET) for field in flags]
    return msgspec.defstruct(name, fields, rename=flags, forbid_unknown_fields=True)


def _apply(context: typer.Context, path: Path | None) -> None:
    if path is None:
        return
    group: Any = context.find_root().command
    tables = [(name, _table_type(name, command), msgspec.UNSET) for name, command in group.commands.items()]
    with path.open("rb") as file:
        content = file.read(MAX_CONFIG_BYTES + 1)
    if len(content) > MAX_CONFIG_BYTES:
        raise InputError(f"{path} is over {MAX_CONFIG_BYTES} bytes, too large for a settings file.")
    try:
        document = {
            name: {key.replace("-", "_"): value for key, value in table.items()}
            if isinstance(table, dict)
            else table
            for name, table in tomllib.loads(content.decode("utf-8-sig")).items()
        }
        settings = msgspec.convert(document, msgspec.defstruct("File", tables, forbid_unknown_fields=True))
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(
            f"{path}: {error}. Expected UTF-8 TOML with a table per command, such as [{context.info_name}], "
            f"whose keys are the flags in `har-stream {context.info_name} --help`."
        ) from error
    table = getattr(settings, str(context.info_name))
    given = {} if table is msgspec.UNSET else msgspec.structs.asdict(table)
    context.default_map = {
        parameter.name: _as_typed(given[parameter.name], many=parameter.multiple)
        for parameter in context.command.params
        if parameter.name and given.get(parameter.name, msgspec.UNSET) is not msgspec.UNSET
    }


def _as_typed(value: _Value | list[_Value], *, many: bool) -> str | list[str]:
    """The value as it would be typed after its flag, so that the flag's own checks apply."""
    words = [str(item) for item in (value if isinstance(value, list) else [value])]
    return words if many else ",".join(words)
