"""The work of `replay`, which `demo` shares. Import it inside a command: it loads the whole pipeline."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from time import monotonic, sleep

from har_stream.commands._batch import for_each, with_progress
from har_stream.constants import RATE_HZ
from har_stream.formats.recording import Recording
from har_stream.models.storage import load_model
from har_stream.pipeline.recognizer import Recognizer
from har_stream.records import Run
from har_stream.report.bouts import Bouts
from har_stream.report.pages import Replayed, check_report_path, write_replay_report
from har_stream.report.text import PredictionWriter, quality_lines, show
from har_stream.report.trace import Trace
from har_stream.signal.upright import first_upright, parse_upright

_PACE_S = 0.04


def replay_recordings(
    recordings: list[Recording],
    model: str = "waist",
    output: str = "table",
    *,
    speed: float = 0,
    upright: str | None = None,
    as_live: bool = False,
    report: Path | None = None,
) -> None:
    """Write each recording's predictions, then what was understood of it."""
    if report:
        check_report_path(report)
    given = parse_upright(upright) if upright else None
    loaded = load_model(model)
    writer = PredictionWriter(output)
    replayed = []

    def replay_one(recording: Recording) -> None:
        direction = given
        if not given and not as_live:
            direction = first_upright(with_progress(recording.runs(), "Looking for walking"))
        recognizer = Recognizer(loaded, device=recording.name, upright=direction)
        trace, bouts, ended = Trace(), Bouts(), []
        runs = recording.runs() if sys.stdout.isatty() else with_progress(recording.runs(), "Replaying")
        try:
            for run in paced(runs, speed) if speed else runs:
                predictions = recognizer.push_run(run)
                writer.write(predictions)
                if report:
                    trace.add(run)
                    ended += bouts.add(predictions)
        finally:
            writer.finish()
        how = "as given" if given else "from the first walking"
        upright_text = how if recognizer.upright else "not known, as there is no walking; see --upright"
        facts = quality_lines(recording.quality, Model=loaded.name, Upright=upright_text)
        if output == "table":
            show(["", *facts])
        else:
            show([recording.name, *facts], sys.stderr)
        if report:
            ended += bouts.finish()
            replayed.append(
                Replayed(recording.name, recording.quality, trace, ended, bouts.totals(), recording.spans)
            )

    try:
        for_each(recordings, replay_one)
    finally:
        if report and replayed:
            write_replay_report(report, loaded.name, replayed)
            show([f"Wrote {report}"], sys.stderr)


def paced(runs: Iterable[Run], speed: float) -> Iterator[Run]:
    """The same samples in small pieces, each when it is due at `speed` times real time. Gaps are skipped."""
    size = max(round(_PACE_S * speed * RATE_HZ), 1)
    due_s = None
    for start_s, samples, after_gap in runs:
        for first in range(0, len(samples), size):
            piece = samples[first : first + size]
            due_s = (due_s or monotonic()) + len(piece) / RATE_HZ / speed
            sleep(max(due_s - monotonic(), 0))
            yield Run(start_s + first / RATE_HZ, piece, after_gap and first == 0)
