"""Results on standard output: a timeline to read, or JSON lines or CSV for programs."""

import csv
import io
import shutil
import sys
import textwrap
from collections.abc import Iterable
from functools import lru_cache
from typing import TextIO

import msgspec

from har_stream.formats.quality import Quality, shown_origin_s
from har_stream.records import Prediction, Span
from har_stream.report.bouts import Bout, Bouts, Total, clock_text

_BAR_CHARACTERS = 24
_BOUT_HEADER = ("Start", "End", "Duration", "Confidence", "Activity")
_BOUT_LINE = "{:>10}  {:>10}  {:>10}  {:>10}  {}"


class PredictionWriter:
    """Writes "table", "jsonl" or "csv", and flushes each batch. The table shows each bout once it ends."""

    def __init__(self, output: str) -> None:
        self._output = output
        self._bouts: Bouts | None = None
        self._origin_s = 0.0
        self._started = False

    def write(self, predictions: list[Prediction]) -> None:
        if not predictions:
            return
        if self._output == "jsonl":
            _write_utf8(msgspec.json.Encoder().encode_lines(predictions).decode())
        elif self._output == "csv":
            header = "" if self._started else "device,start_s,end_s,activity,confidence\n"
            _write_utf8(header + "".join(map(_csv_line, predictions)))
        else:
            if self._bouts is None:
                self._bouts, self._origin_s = Bouts(), shown_origin_s(predictions[0].start_s)
                if self._started:
                    show([""])
                show(filter(None, [predictions[0].device, _BOUT_LINE.format(*_BOUT_HEADER)]))
            show(map(self._bout_line, self._bouts.add(predictions)))
        self._started = True

    def finish(self) -> None:
        """End one device's predictions: the table gets its last bout, and the time per activity."""
        if self._bouts is not None:
            show(map(self._bout_line, self._bouts.finish()))
            show(_total_lines(self._bouts.totals()))
            self._bouts = None

    def _bout_line(self, bout: Bout) -> str:
        times_s = (bout.start_s - self._origin_s, bout.end_s - self._origin_s, bout.end_s - bout.start_s)
        return _BOUT_LINE.format(*map(clock_text, times_s), f"{bout.confidence:.2f}", bout.activity)


def show(lines: Iterable[str], file: TextIO | None = None) -> None:
    """Print lines for people. Control characters in users' text, and what the terminal lacks, become "?"."""
    file = file or sys.stdout
    text = "".join(f"{printable(line)}\n" for line in lines)
    encoding = file.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), end="", file=file, flush=True)


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(each if each.isprintable() else "?" for each in text)


def fact_lines(facts: Iterable[tuple[str, str]]) -> list[str]:
    """Names beside their values, wrapped to the terminal."""
    facts = list(facts)
    indent = max(len(name) for name, _ in facts) + 2
    width = max(shutil.get_terminal_size().columns, indent + 40) if sys.stdout.isatty() else 10_000
    wrapper = textwrap.TextWrapper(width, subsequent_indent=" " * indent, break_on_hyphens=False)
    return [line for name, text in facts for line in wrapper.wrap(name.ljust(indent) + text)]


def quality_lines(quality: Quality, **more: str) -> list[str]:
    facts = quality.describe() | more
    return fact_lines([*facts.items(), *(("Warning", text) for text in quality.warnings)])


def label_text(spans: list[Span]) -> str:
    """Each label with its time in all."""
    durations_s: dict[str, float] = {}
    for start_s, end_s, activity in spans:
        durations_s[activity] = durations_s.get(activity, 0.0) + end_s - start_s
    return ", ".join(f"{activity} {clock_text(time_s)}" for activity, time_s in durations_s.items()) or "none"


def _total_lines(totals: list[Total]) -> list[str]:
    width = max(len("Activity"), *(len(total.activity) for total in totals))
    block = "█" if (sys.stdout.encoding or "utf").lower().startswith("utf") else "#"
    return ["", f"{'Activity':{width}}  {'Time':>10}  Bouts   Share"] + [
        f"{activity:{width}}  {clock_text(duration_s):>10}  {bouts:5}  {share:6.1%}  "
        f"{block * round(share * _BAR_CHARACTERS)}".rstrip()
        for activity, duration_s, share, bouts in totals
    ]


def _write_utf8(text: str) -> None:
    """Programs get UTF-8 whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(encoding="utf-8")
    print(text, end="", flush=True)


def _csv_line(prediction: Prediction) -> str:
    return (
        f"{_csv_cell(prediction.device)},{prediction.start_s:.3f},{prediction.end_s:.3f},"
        f"{_csv_cell(prediction.activity)},{prediction.confidence:.4f}\n"
    )


@lru_cache(maxsize=1024)
def _csv_cell(text: str) -> str:
    """Quoted if need be, and never a formula to a spreadsheet."""
    cell = io.StringIO()
    csv.writer(cell).writerow([printable(f"'{text}" if text.startswith(tuple("=+-@")) else text)])
    return cell.getvalue().removesuffix("\r\n")
