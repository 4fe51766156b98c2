"""Reading labelled recordings for `train` and `evaluate`. Import it inside a command."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from har_stream.errors import InputError
from har_stream.formats.options import ReadOptions
from har_stream.formats.recording import open_recordings
from har_stream.models.takes import Take, whole_runs
from har_stream.report.text import printable
from har_stream.signal.upright import parse_upright

log = logging.getLogger(__name__)


@contextmanager
def progress(doing: str, steps: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and one line elsewhere. Call what it yields after each step."""
    console = Console(stderr=True)
    if not console.is_terminal:
        log.info("%s ...", doing)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(doing, total=steps)
        yield lambda: bar.advance(task)


def read_takes(paths: list[Path], reading: ReadOptions, upright: str | None = None) -> list[Take]:
    """The recordings at `paths`. At least one has labels; one without may still show upright."""
    direction = parse_upright(upright) if upright else None
    recordings = [recording for path in paths for recording in open_recordings(path, reading)]
    takes = []
    with progress("Reading", len(recordings)) as tick:
        for recording in recordings:
            runs = whole_runs(recording.runs())
            spans = sorted(recording.spans)
            takes.append(Take(recording.name, recording.person, recording.source, runs, spans, direction))
            for warning in [*recording.quality.warnings, *([] if spans else ["It has no labels."])]:
                log.warning("%s", printable(f"{recording.name}: {warning}"))
            tick()
    if not any(take.spans for take in takes):
        raise InputError("Found no labels. Add a label column, or pass --label ACTIVITY or --labels FILE.")
    return takes
