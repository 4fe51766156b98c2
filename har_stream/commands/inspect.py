"""`har-stream inspect`: show what was understood of a recording, or what a model holds."""

from pathlib import Path
from typing import Annotated

import typer

from har_stream.commands._reading import with_reading
from har_stream.formats.options import ReadOptions


@with_reading
def inspect(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="RECORDING|MODEL", help="A file, folder or zip; or waist, pocket or a model file."
        ),
    ],
    *,
    reading: ReadOptions,
) -> None:
    """Show a recording's format, units, rates and gaps, or a model's activities, origin and terms."""
    from har_stream.commands._batch import for_each, with_progress
    from har_stream.formats.recording import Recording, open_recordings
    from har_stream.models.storage import is_model, load_model
    from har_stream.report.text import fact_lines, label_text, quality_lines, show

    if is_model(subject):
        show(fact_lines(load_model(subject).describe().items()))
        return
    recordings = open_recordings(Path(subject), reading)

    def describe(recording: Recording) -> None:
        for _ in with_progress(recording.runs(), "Reading"):
            pass
        lines = quality_lines(recording.quality, Person=recording.person, Labels=label_text(recording.spans))
        show([recording.name, *lines] if recording is recordings[0] else ["", recording.name, *lines])

    for_each(recordings, describe)
