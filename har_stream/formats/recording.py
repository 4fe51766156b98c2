"""Recordings in a file, folder or zip, as runs on the 50 Hz grid."""

from collections.abc import Generator, Iterator
from pathlib import Path

from har_stream.errors import InputError
from har_stream.formats import readings
from har_stream.formats.clock import JOIN_GAP_S
from har_stream.formats.discovery import Source, find_sources
from har_stream.formats.grid import Grid, assess
from har_stream.formats.labels import clean_label, read_label_file
from har_stream.formats.options import ReadOptions
from har_stream.formats.plan import Plan, make_plan
from har_stream.formats.quality import Quality
from har_stream.formats.readings import Tally
from har_stream.records import Run, Span


class Recording:
    """One device's samples. Nothing but the headers is read until it is asked for."""

    def __init__(self, name: str, sources: list[Source], options: ReadOptions) -> None:
        self.name = name
        self.person = sources[0].format.person or name
        self.source = sources[0].format.name
        """The name of the format, such as "HAPT" or "phyphox"."""
        self._sources = sources
        self._options = options
        self._plans: list[Plan] = []
        self._outcome: tuple[Quality, list[Span]] | None = None

    def runs(self) -> Iterator[Run]:
        """The samples, in bounded blocks and in order of time. Each call starts from the beginning."""
        try:
            self._outcome = yield from self._read()
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error

    @property
    def quality(self) -> Quality:
        """What was understood. This reads the recording, unless `runs()` has been through it."""
        return self._finished()[0]

    @property
    def spans(self) -> list[Span]:
        """The labels. This reads the recording, unless `runs()` has been through it."""
        return self._finished()[1]

    def _finished(self) -> tuple[Quality, list[Span]]:
        if self._outcome is None:
            for _ in self.runs():
                pass
        assert self._outcome is not None
        return self._outcome

    def _read(self) -> Generator[Run, None, tuple[Quality, list[Span]]]:
        options = self._options
        self._plans = self._plans or [make_plan(each.sensors, each.format, options) for each in self._sources]
        tally, grid, spans = Tally(), Grid(), []
        for source, plan in zip(self._sources, self._plans, strict=True):
            earlier = len(grid.stretches)
            tally.offsets_s = [grid.stretches[-1][1] + JOIN_GAP_S if earlier else 0.0]
            yield from grid.resample(
                readings.read(plan.inputs, source.format.pauses, tally), len(plan.inputs) == 3
            )
            if label := options.label or source.format.label:
                spans += [
                    Span(start_s, end_s, clean_label(label)) for start_s, end_s in grid.stretches[earlier:]
                ]
            else:
                spans += source.format.spans or tally.labels.spans
        quality = assess(self.source, self._plans[0], tally, grid)
        if options.labels:
            spans = read_label_file(options.labels, quality.start_s, quality.end_s)
        return quality, spans


def open_recordings(path: Path | str, options: ReadOptions | None = None) -> list[Recording]:
    """The recordings in a file, folder or zip; at least one, or InputError says why there is none."""
    options = options or ReadOptions()
    found = find_sources(Path(path), options.columns)
    if options.labels and len(found) > 1:
        raise InputError(
            f"--labels describes one recording, and {path} holds {len(found)}. Name one of them."
        )
    return [Recording(name, sources, options) for name, sources in found.items()]
