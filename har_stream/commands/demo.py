"""`har-stream demo`: the whole pipeline on the bundled recording."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from har_stream.commands._output import Output, OutputFlag

log = logging.getLogger(__name__)
_PACKAGE = Path(__file__).parent.parent
_RECORDING = Path("recordings", "synthetic_demo.csv")


def demo(
    output: OutputFlag = Output.TABLE,
    speed: Annotated[float, typer.Option(min=0, help="Times real time; 0 is as fast as possible.")] = 0,
    view: Annotated[bool, typer.Option("--view", help="Play it in the browser's live view.")] = False,
) -> None:
    """Recognise walking, standing, sitting and lying in a synthetic recording. Needs nothing else."""
    from har_stream.formats.recording import open_recordings

    # A wheel holds the recording inside the package, a checkout beside it.
    recordings = open_recordings(
        next(filter(Path.exists, [_PACKAGE / _RECORDING]), _PACKAGE.parent / _RECORDING)
    )
    log.info("The recording is synthetic. Try one of yours next: har-stream replay FILE")
    if view:
        import numpy as np

        from har_stream.live.playback import show_recording
        from har_stream.models.storage import load_model

        show_recording("demo", np.vstack([run.samples for run in recordings[0].runs()]), load_model("waist"))
    else:
        from har_stream.commands._replaying import replay_recordings

        replay_recordings(recordings, "waist", output, speed=speed)
