"""From tables to each sensor's timestamped readings, cleaned, and merged in order of time."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from har_stream.formats.clock import Clock, Pauses, Timeline
from har_stream.formats.labels import LabelColumn
from har_stream.formats.sensors import Sensor
from har_stream.formats.table import TableReader
from har_stream.records import Doubles

Role = Literal["acc", "gravity", "gyro"]
_JUMP = 0.03
"""A change between samples, in g or rad/s, that is motion rather than a resting sensor's last digit."""
_LOWEST_RANGE = {"acc": 1.9, "gyro": 4.2}
"""Just under the narrowest common ranges, 2 g and 250 deg/s."""


class Input(NamedTuple):
    """A sensor, and how to read it."""

    role: Role
    """`gravity` is added to `acc`."""
    sensor: Sensor
    clock: Clock
    scale: float
    """The factor to g or rad/s, negative for the iOS sign."""


class Readings(NamedTuple):
    role: Role
    time_s: Doubles
    xyz: Doubles
    """Shape (3, n)."""


@dataclass
class Tally:
    """What reading has come across so far."""

    rows: int = 0
    rows_skipped: int = 0
    kept: Counter[Role] = field(default_factory=Counter)
    held: Counter[Role] = field(default_factory=Counter)
    clipped: Counter[Role] = field(default_factory=Counter)
    offsets_s: list[float] = field(default_factory=lambda: [0.0])
    """The shift of the clock at first, and after each reset."""
    labels: LabelColumn = field(default_factory=LabelColumn)


def read(inputs: list[Input], pauses: Pauses, tally: Tally) -> Iterator[Readings]:
    """Blocks of readings from all inputs, by the time of their first."""
    by_table: dict[int, list[Input]] = {}
    for each in inputs:
        by_table.setdefault(id(each.sensor.table), []).append(each)
    streams = [_read_table(shared, pauses, tally) for shared in by_table.values()]
    return heapq.merge(*streams, key=lambda readings: readings.time_s[0])


def _read_table(inputs: list[Input], pauses: Pauses, tally: Tally) -> Iterator[Readings]:
    table, clock = inputs[0].sensor.table, inputs[0].clock
    times = [] if clock.position is None else [clock.position]
    axes = [at for each in inputs for at in each.sensor.positions]
    labels = [at for at, column in table.columns.items() if column.quantity == "label"]
    labels = labels[:1] if inputs[0].role == "acc" else []
    reader = TableReader(table, times + axes + labels)
    timeline = Timeline(clock, pauses, tally.offsets_s)
    for block in reader.blocks():
        rows = block.shape[1]
        if np.isnan(block[len(times)]).any():
            block = block.compress(~np.isnan(block[len(times) :][: len(axes)]).all(axis=0), axis=1)
        block = timeline.place(block) if block.size else block
        used, damaged = np.zeros((2, block.shape[1]), bool)
        if block.size and labels:
            tally.labels.add(block[0], block[-1], list(reader.labels))
        for index, each in enumerate(inputs):
            time_s, xyz = block[0], block[1 + 3 * index : 4 + 3 * index]
            finite = np.isfinite(xyz)
            valid = finite.all(axis=0)
            damaged |= finite.any(axis=0) & ~valid
            if each.role != "gyro" and each.sensor.quantity != "linear":
                valid &= (xyz != 0).any(axis=0)  # Loggers write zeros until a sensor's first reading.
            used |= valid
            if not valid.all():
                time_s, xyz = time_s[valid], xyz.compress(valid, axis=1)
            if not len(time_s):
                continue
            xyz *= each.scale
            if (fresh := _fresh(time_s, xyz)) is not None:
                tally.held[each.role] += len(fresh) - int(fresh.sum())
                time_s, xyz = time_s[fresh], xyz.compress(fresh, axis=1)
            tally.kept[each.role] += len(time_s)
            tally.clipped[each.role] += _clipped(xyz, _LOWEST_RANGE.get(each.role, np.inf))
            yield Readings(each.role, time_s, xyz)
        tally.rows += rows
        tally.rows_skipped += rows - int(np.count_nonzero(used & ~damaged))


def _fresh(time_s: Doubles, xyz: Doubles) -> np.ndarray | None:
    """Which rows are new readings, if the logger repeats a sensor's last one until its next; else None.

    A resting sensor repeats itself too. What gives holding away is a repeat just before a jump.
    """
    if np.count_nonzero(xyz[0, 1:] == xyz[0, :-1]) < 0.2 * len(time_s):
        return None
    change = np.abs(np.diff(xyz)).max(axis=0)
    jumps = np.flatnonzero(change[1:] > _JUMP) + 1
    if len(jumps) < 10 or np.mean(change[jumps - 1] == 0) < 0.25:
        return None
    changed = np.concatenate([[True], change > 0])
    since_s = time_s[np.maximum.accumulate(np.where(changed, np.arange(len(time_s)), 0))]
    hold_s = np.median(time_s[jumps + 1] - since_s[jumps])
    return changed | (time_s - since_s > 1.8 * hold_s)


def _clipped(xyz: Doubles, lowest_range: float) -> int:
    """How many readings sit on a flat top at an axis's extreme."""
    count = 0
    for values in xyz:
        for extreme in (values.min(), values.max()):
            if abs(extreme) > lowest_range:
                at_extreme = values == extreme
                count += int(np.count_nonzero(at_extreme[1:] & at_extreme[:-1]))
    return count
