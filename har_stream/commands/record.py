import math
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from har_stream.commands._source import Source, list_ports, with_source
from har_stream.constants import BASIC_ACTIVITIES
from har_stream.errors import InputError
from har_stream.live.options import SourceOptions

_MAX_KEYS = 9


@with_source
def record(
    source: Source = None,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The CSV to write. It must be new.")
    ] = None,
    guide: Annotated[
        str | None,
        typer.Option(metavar="PLAN", help="Prompt for each activity in turn, as in walking:30,sitting:30."),
    ] = None,
    label: Annotated[str | None, typer.Option(metavar="ACTIVITY", help="The label to begin with.")] = None,
    keys: Annotated[
        str, typer.Option(metavar="LIST", help="The labels that the keys 1 to 9 set. The key 0 sets none.")
    ] = ",".join(BASIC_ACTIVITIES),
    seconds: Annotated[float | None, typer.Option(help="Stop after this many seconds of samples.")] = None,
    options: SourceOptions,
) -> None:
    """Save a live stream as CSV, labelled as it goes."""
    if source is None:
        return list_ports()
    if output is None:
        raise InputError("Name the file to write with -o.")
    if guide and (label or seconds is not None):
        raise InputError("--guide sets the labels and the length, so leave out --label and --seconds.")

    from har_stream.live.keys import watch_keys
    from har_stream.live.recorder import Recorder, Step, checked_label, guided_steps
    from har_stream.live.running import new_session, run

    names = [checked_label(name) for name in keys.split(",") if name.strip()]
    if len(names) > _MAX_KEYS:
        raise InputError(f"--keys names {len(names)} activities, and there are {_MAX_KEYS} keys.")
    labels = {str(number): name for number, name in enumerate(["", *names])}
    first = Step(checked_label(label) if label else "", math.inf if seconds is None else seconds)
    session = new_session(source, options)
    recorder = Recorder(output, guided_steps(guide) if guide else [first], session.stop)
    session.listeners.append(recorder.take)

    def press(key: str) -> None:
        if key in labels:
            session.post(partial(recorder.relabel, labels[key]))

    keys_help = "" if guide else "  ".join(f"{key} {name or 'no label'}" for key, name in labels.items())
    with recorder, nullcontext() if guide else watch_keys(press):
        run(session, source, options, prompt=recorder.prompt, keys_help=keys_help)
