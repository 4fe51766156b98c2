"""A recording's readings on the 50 Hz grid, and the verdict on them."""

import math
from collections.abc import Iterator

import numpy as np

from har_stream.constants import RATE_HZ, WINDOW_S, WINDOW_SAMPLES
from har_stream.errors import InputError
from har_stream.formats.plan import Plan
from har_stream.formats.quality import Quality
from har_stream.formats.readings import Readings, Role, Tally
from har_stream.formats.units import MAX_GYRO_RAD_S, check_gravity
from har_stream.records import Run
from har_stream.signal.resample import Resampler, check_rate

_CHECKED_SAMPLES = 60 * RATE_HZ
_LOW_RATE_HZ = 19.0
_SENSORS: dict[Role, str] = {"acc": "accelerometer", "gyro": "gyroscope"}


class Grid:
    """Resamples readings, and keeps the start and end of each stretch between gaps."""

    def __init__(self) -> None:
        self.resampler = self.acc_resampler = Resampler(max_late_s=math.inf)
        self.stretches: list[tuple[float, float]] = []

    def resample(self, blocks: Iterator[Readings], add_gravity: bool) -> Iterator[Run]:
        if add_gravity and self.acc_resampler is self.resampler:
            self.acc_resampler = Resampler(max_late_s=math.inf)
        for run in self._runs(blocks, add_gravity):
            if len(run.samples) >= _CHECKED_SAMPLES:
                _check_units(run)
            start_s = run.start_s if run.after_gap else self.stretches.pop()[0]
            self.stretches.append((start_s, run.start_s + len(run.samples) / RATE_HZ))
            yield run

    def _runs(self, blocks: Iterator[Readings], add_gravity: bool) -> Iterator[Run]:
        """To add gravity, a second resampler aligns it with acceleration, in the gyroscope's place."""
        for role, time_s, xyz in blocks:
            if role == "gyro":
                yield from self.resampler.push_gyro(time_s, xyz.T)
            elif not add_gravity:
                yield from self.resampler.push_acc(time_s, xyz.T)
            else:
                push = self.acc_resampler.push_acc if role == "acc" else self.acc_resampler.push_gyro
                yield from self._push_sums(push(time_s, xyz.T))
        if add_gravity:
            yield from self._push_sums(self.acc_resampler.flush())
        yield from self.resampler.flush()

    def _push_sums(self, runs: list[Run]) -> Iterator[Run]:
        for start_s, samples, _ in runs:
            time_s = start_s + np.arange(len(samples)) / RATE_HZ
            yield from self.resampler.push_acc(time_s, samples[:, :3] + samples[:, 3:])


def _check_units(run: Run) -> None:
    """The units were settled on the first rows; check that they still hold."""
    some = run.samples[::5]
    try:
        check_gravity(some[:, :3], RATE_HZ / 5)
    except InputError as error:
        raise InputError(f"From {run.start_s:.0f} s on: {error}") from error
    if np.mean(np.abs(some[:, 3:]) > 2 * MAX_GYRO_RAD_S) > 0.002:
        raise InputError(
            f"From {run.start_s:.0f} s on, the gyroscope reaches {np.abs(some[:, 3:]).max():.0f} rad/s, "
            "which no wearable does. Pass --gyro-unit with the right unit, such as deg/s."
        )


def assess(format_name: str, plan: Plan, tally: Tally, grid: Grid) -> Quality:
    """Sum up a reading, or raise InputError if it gave not one window."""
    acc_rate_hz, gyro_rate_hz = grid.acc_resampler.acc_rate_hz or 0.0, grid.resampler.gyro_rate_hz or 0.0
    lengths_s = [end_s - start_s for start_s, end_s in grid.stretches]
    acc_s, gyro_s = (
        tally.kept["acc"] / (acc_rate_hz or math.inf),
        tally.kept["gyro"] / (gyro_rate_hz or math.inf),
    )
    both_s = sum(lengths_s)
    coverage = f"The accelerometer covers {acc_s:.1f} s, the gyroscope {gyro_s:.1f} s, both {both_s:.1f} s."
    if round(max(lengths_s, default=0) * RATE_HZ) < WINDOW_SAMPLES:
        for rate_hz, sensor in ((acc_rate_hz, "accelerometer"), (gyro_rate_hz, "gyroscope")):
            check_rate(rate_hz or math.inf, sensor)
        raise InputError(
            f"One answer needs {WINDOW_S} s of both sensors without a gap, and the longest stretch is "
            f"{max(lengths_s, default=0):.2f} s. {coverage}"
        )

    dropped = sum(each.late + each.invalid for each in {grid.resampler, grid.acc_resampler})
    warnings = []
    if max(acc_s, gyro_s) - dropped / acc_rate_hz > 1.1 * both_s + 1:
        warnings.append(f"{coverage} Only that part is used.")
    if min(acc_rate_hz, gyro_rate_hz) < _LOW_RATE_HZ:
        warnings.append(f"A rate under 20 Hz costs accuracy. Record at {RATE_HZ} Hz or more if you can.")
    for role, sensor in _SENSORS.items():
        if tally.clipped[role] > max(5, tally.kept[role] / 1000):
            warnings.append(
                f"The {sensor} hit the end of its range {tally.clipped[role]:,} times. Set a wider one."
            )
    if tally.rows_skipped > tally.rows / 100:
        warnings.append(f"{tally.rows_skipped:,} of {tally.rows:,} rows could not be read.")
    return Quality(
        format=format_name,
        acceleration=" plus ".join(str(each.sensor) for each in plan.inputs[:-1]),
        acc_unit=plan.acc_unit,
        sign=plan.sign,
        angular_rate=str(plan.inputs[-1].sensor),
        gyro_unit=plan.gyro_unit,
        clock=plan.inputs[0].clock.description,
        acc_rate_hz=acc_rate_hz,
        gyro_rate_hz=gyro_rate_hz,
        start_s=grid.stretches[0][0],
        end_s=grid.stretches[-1][1],
        recorded_s=both_s,
        gaps=len(lengths_s) - 1,
        clock_resets=len(tally.offsets_s) - 1,
        rows=tally.rows,
        rows_skipped=tally.rows_skipped,
        samples_dropped=dropped,
        samples_held=tally.held.total(),
        samples_clipped=tally.clipped.total(),
        warnings=tuple(warnings),
    )
