"""Labels: from a column, from one name for the whole recording, or from a start/end/label file."""

import math
import re
from itertools import pairwise
from pathlib import Path, PurePosixPath

import numpy as np

from har_stream.errors import InputError
from har_stream.formats import cells
from har_stream.formats.archive import Member
from har_stream.formats.headers import squeezed
from har_stream.formats.quality import EPOCH_S
from har_stream.formats.units import TIME_UNITS, typical_step
from har_stream.records import Doubles, Span, activity_spelling
from har_stream.signal.resample_kernels import GAP_S

MAX_SPANS = 1_000_000
_ROLES = ("start|begin|from|onset", "end|stop|to$|offset", "label|activity|class|name")


def clean_label(label: str) -> str:
    if "\ufffd" in label:
        raise InputError(f"The label {label!r} is not UTF-8 text. Save the file as CSV in UTF-8.")
    return activity_spelling(label)


class LabelColumn:
    """Collects spans from blocks of rows. A span ends where the label changes, or at a gap."""

    def __init__(self) -> None:
        self.spans: list[Span] = []

    def add(self, time_s: Doubles, numbers: Doubles, labels: list[str]) -> None:
        """Take rows in order of time, each with its position in `labels`."""
        step_s = min(typical_step(time_s[:256]), GAP_S)
        gaps = np.diff(time_s) > GAP_S
        edges = [0, *(np.flatnonzero((np.diff(numbers) != 0) | gaps) + 1).tolist(), len(time_s)]
        for first, end in pairwise(edges):
            if not (label := clean_label(labels[int(numbers[first])])):
                continue
            start_s = round(float(time_s[first]), 6)
            end_s = round(
                float(time_s[end - 1] + step_s if end == len(time_s) or gaps[end - 1] else time_s[end]), 6
            )
            if (
                self.spans
                and (last := self.spans[-1]).activity == label
                and start_s - last.end_s < step_s / 2 + 1e-6
            ):
                start_s = self.spans.pop().start_s
            self.spans.append(Span(start_s, end_s, label))
        if len(self.spans) > MAX_SPANS:
            raise InputError(f"The label changes over {MAX_SPANS} times. Expected an activity's name.")


def read_label_file(path: Path, start_s: float, end_s: float) -> list[Span]:
    """The spans in a start/end/label table, for a recording that runs from `start_s` to `end_s`.

    Times are on the recording's clock. If that counts from 1970, small ones count from its start.
    """
    rows = cells.read_rows(Member(path, PurePosixPath(path.name)))
    positions, scale_s = [0, 1, 2], 1.0
    for at, row in enumerate(rows):
        names = [squeezed(cell) for cell in row]
        found = [next((i for i, name in enumerate(names) if re.match(role, name)), -1) for role in _ROLES]
        if -1 not in found:
            positions, rows = found, rows[at + 1 :]
            scale_s = TIME_UNITS["ms" if names[found[0]].endswith("ms") else "s"]
            break
    table = [[(row + [""] * max(positions))[at] for at in positions] for row in rows]
    decimal_comma = bool(cells.has_decimal_comma([cell for row in table for cell in row[:2]]))

    def seconds(cell: str) -> float:
        value = cells.moment_s(cell) if ":" in cell else cells.number(cell, decimal_comma) * scale_s
        if start_s > EPOCH_S:
            while 1000 * EPOCH_S < value < math.inf:
                value /= 1000
            return value if value > EPOCH_S else start_s + value
        return value

    spans = []
    for first, last, label in table:
        span = Span(seconds(first), seconds(last), clean_label(label))
        if not -math.inf < span.start_s < span.end_s < math.inf:
            raise InputError(
                f"{path}: the row {first!r}, {last!r}, {label!r} is not a start, a later end and a label. "
                "Expected UTF-8 text with times in seconds, as m:ss or in ISO form."
            )
        if span.activity:
            spans.append(span)
    spans.sort()
    for one, other in pairwise(spans):
        if other.start_s < one.end_s - 1e-6:
            raise InputError(
                f"{path}: {one.activity!r} and {other.activity!r} overlap at {other.start_s:.2f} s."
            )
    if not any(span.start_s < end_s and span.end_s > start_s for span in spans):
        raise InputError(
            f"{path} labels nothing in the recording, which runs from {start_s:.2f} to {end_s:.2f} s. "
            "Expected rows of start, end and label."
        )
    return spans
