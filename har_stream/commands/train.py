"""`har-stream train`: make a model from labelled recordings, or teach one."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from har_stream.commands._flags import UprightFlag
from har_stream.commands._reading import with_reading
from har_stream.errors import InputError
from har_stream.formats.options import ReadOptions

if TYPE_CHECKING:
    from har_stream.models.model import Model
    from har_stream.models.takes import Take


class FrameChoice(StrEnum):
    WEARER = "wearer"
    DEVICE = "device"


FrameFlag = Annotated[
    FrameChoice | None,
    typer.Option(help="wearer (the default): any orientation. device: the device's axes, for a fixed mount."),
]


@with_reading
def train(
    recordings: Annotated[
        list[Path] | None, typer.Argument(metavar="RECORDING...", help="Labelled files, folders or zips.")
    ] = None,
    *,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="MODEL", help="The model file to write.")],
    base: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Teach this model: waist, pocket or a file.")
    ] = None,
    undo: Annotated[
        int, typer.Option(min=0, metavar="N", help="First drop the last N lessons of --base.")
    ] = 0,
    frame: FrameFlag = None,
    upright: UprightFlag = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed and data give the same model.")] = 0,
    reading: ReadOptions,
) -> None:
    """Learn activities from labelled recordings or a data set; with --base, add them to a model."""
    from har_stream.commands._takes import read_takes
    from har_stream.models.storage import is_model, load_model, save_model
    from har_stream.models.takes import lessons_in, with_any_upright
    from har_stream.report.text import fact_lines, show

    if not (recordings or undo) or (undo and not base):
        raise InputError("Give the recordings to learn from, or --base MODEL with --undo N.")
    if base and frame:
        raise InputError("--frame is for a new model; with --base, the frame is that model's.")
    if not out.parent.is_dir() or out.is_dir() or (out.exists() and not is_model(out)):
        raise InputError(
            f"Cannot write the model to {out}: its folder is missing, or it exists and is no model."
        )
    model = load_model(base) if base else None
    takes = with_any_upright(read_takes(recordings, reading, upright)) if recordings else []
    if model is None:
        model = _new_model(takes, frame or FrameChoice.WEARER, seed)
    else:
        model = model.undone(undo) if undo else model
        model = model.taught(*lessons_in(takes)) if takes else model
    save_model(model, out)
    show(fact_lines((model.describe() | {"Model": str(out)}).items()))


def _new_model(takes: "list[Take]", frame: FrameChoice, seed: int) -> "Model":
    from har_stream.commands._takes import progress
    from har_stream.models.training import Training, held_out_models

    with progress("Training", len(takes) + 1) as tick:
        return next(held_out_models(takes, [()], Training(frame.value, seed), tick))
