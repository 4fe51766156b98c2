"""Working through recordings: progress on a terminal, and going on past one that is refused."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator

from har_stream.constants import RATE_HZ
from har_stream.errors import InputError
from har_stream.formats.recording import Recording
from har_stream.records import Run
from har_stream.report.bouts import clock_text
from har_stream.report.text import printable

_PROGRESS_EVERY_S = 0.5


def for_each(recordings: list[Recording], work: Callable[[Recording], None]) -> None:
    """Do `work` for every recording. If any is refused, say why, do the rest, and then raise InputError."""
    refused = []
    for recording in recordings:
        try:
            work(recording)
        except InputError as error:
            refused.append((recording.name, str(error).removeprefix(f"{recording.name}: ")))
    if not refused:
        return
    names: dict[str, list[str]] = {}
    for name, reason in refused:
        names.setdefault(reason, []).append(name)
    messages = [printable(f"{', '.join(alike)}: {reason}") for reason, alike in names.items()]
    if len(messages) > 1 or len(refused) < len(recordings):
        messages.insert(0, f"{len(refused)} of {len(recordings)} recordings were refused.")
    raise InputError("\n".join(messages))


def with_progress(runs: Iterable[Run], doing: str) -> Iterator[Run]:
    """The same runs. During long work, a line on the terminal shows how far it has come."""
    samples, line, shown_at_s = 0, "", time.monotonic()
    try:
        for run in runs:
            yield run
            samples += len(run.samples)
            if time.monotonic() - shown_at_s > _PROGRESS_EVERY_S and sys.stderr.isatty():
                line, shown_at_s = (
                    f"{doing}: {clock_text(samples / RATE_HZ)[:-2]} of recording",
                    time.monotonic(),
                )
                print(line, end="\r", file=sys.stderr, flush=True)
    finally:
        if line:
            print(" " * len(line), end="\r", file=sys.stderr, flush=True)
