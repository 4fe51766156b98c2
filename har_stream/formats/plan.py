"""Deciding how to read a recording: which sensors, units and clock. Physics has the last word."""

import re
from itertools import islice
from typing import NamedTuple

import numpy as np

from har_stream.errors import InputError
from har_stream.formats import readings, units
from har_stream.formats.apps import Format
from har_stream.formats.clock import Clock, choose_clocks
from har_stream.formats.options import ReadOptions
from har_stream.formats.readings import Input, Readings, Role, Tally
from har_stream.formats.sensors import Sensor
from har_stream.formats.table import TableReader
from har_stream.records import Doubles
from har_stream.signal.resample import check_rate

_HEAD_BYTES = 1 << 18
_BRISK_G = 0.12
"""Only motion as strong as a walk may contradict a gyroscope's stated unit."""
_ACCELERATIONS = ("acc", "linear", "axis")


class Plan(NamedTuple):
    inputs: list[Input]
    """Acceleration, then gravity if it has to be added, then angular rate."""
    acc_unit: str
    gyro_unit: str
    """Each with how it is known, in words."""
    sign: str


class _Probe(NamedTuple):
    """A sensor with its first readings, in the file's unit."""

    sensor: Sensor
    clock: Clock
    time_s: Doubles
    xyz: Doubles
    """Shape (n, 3)."""
    rate_hz: float

    def gravity_unit(self, given: str | None) -> str | None:
        """The unit in which these readings hold gravity, provided that it is the given or stated one."""
        if unit := given or self.sensor.unit:
            return unit if units.holds_gravity(self.xyz * units.acc_scale(unit), self.rate_hz) else None
        return units.infer_acc_unit(self.xyz, self.rate_hz)


def make_plan(sensors: list[Sensor], form: Format, options: ReadOptions) -> Plan:
    """Raise InputError, saying what to switch on or pass, where a recording could only be misread."""
    sensors = [
        sensor._replace(quantity="linear") if re.search(form.linear_stems, sensor.stem) else sensor
        for sensor in sensors
    ]
    probes = _probe(sensors, form, options)
    gyros = _preferred([probe for probe in probes if probe.sensor.quantity == "gyro"], "angular rate")
    if not any(probe.sensor.quantity in _ACCELERATIONS for probe in probes):
        raise InputError(
            f"There are no readings of acceleration. {_missing(form, form.gravity_switch, sensors, probes)}"
        )
    parts, acc_unit = _acceleration(probes, form, options, has_gyro=bool(gyros))
    if not gyros:
        raise InputError(
            f"There is acceleration ({parts[0].sensor}) but no gyroscope. "
            + _missing(form, form.gyro_switch, sensors, probes)
        )
    gyro = gyros[0]
    for probe, name in ((parts[0], "accelerometer"), (gyro, "gyroscope")):
        check_rate(probe.rate_hz, name)

    flipped, sign = _sign(probes, parts, acc_unit, form, options)
    roles: tuple[Role, ...] = ("acc", "gravity")
    inputs = []
    for role, part in zip(roles, parts, strict=False):
        scale = units.acc_scale(options.acc_unit or part.sensor.unit or acc_unit)
        inputs.append(Input(role, part.sensor, part.clock, -scale if flipped else scale))
    raw_gyro = Input("gyro", gyro.sensor, gyro.clock, 1.0)
    gyro_unit = options.gyro_unit or _gyro_unit([inputs[0], raw_gyro], form)
    return Plan(
        [*inputs, raw_gyro._replace(scale=units.gyro_scale(gyro_unit))],
        _unit_in_words(acc_unit, "g", options.acc_unit, parts[-1].sensor.unit),
        _unit_in_words(gyro_unit, "deg/s", options.gyro_unit, gyro.sensor.unit or form.gyro_unit),
        sign,
    )


def _advice(form: Format, *switches: str) -> str:
    return f"Switch on {' and '.join(switches)}{form.switch_place}, and record again."


def _missing(form: Format, switch: str, sensors: list[Sensor], probes: list[_Probe]) -> str:
    """What to do about a missing sensor: mend the columns that look like one, or else record it."""
    table = sensors[0].table
    read = {at for probe in probes if probe.sensor.table is table for at in probe.sensor.positions}
    if unread := [
        table.names[at] for at, column in table.columns.items() if column.axis is not None and at not in read
    ]:
        return (
            f"The columns {', '.join(unread)} do not give plain numbers for each of x, y and z, in one unit."
        )
    return f"{_advice(form, switch)} If it is in another file, name the folder or zip that holds both."


def _unit_in_words(unit: str, counted: str, given: str | None, stated: str | None) -> str:
    name = f"{unit} counts per {counted}" if unit[0].isdigit() else unit
    return (
        f"{name} ({'as given' if given else 'by header or format' if stated else 'inferred from the values'})"
    )


def _probe(sensors: list[Sensor], form: Format, options: ReadOptions) -> list[_Probe]:
    heads = []
    for table in {id(sensor.table): sensor.table for sensor in sensors}.values():
        positions = [at for at, column in table.columns.items() if column.quantity != "label"]
        block = next(TableReader(table, positions).blocks(_HEAD_BYTES))
        heads.append((table, dict(zip(positions, block, strict=True))))
    if rate_hz := options.rate_hz or form.rate_hz:
        clocks = [Clock(None, 1 / rate_hz, f"rows counted at {rate_hz:g} Hz")] * len(heads)
    else:
        clocks = choose_clocks(heads, options.time_unit)
    probes = []
    for (table, head), clock in zip(heads, clocks, strict=True):
        for sensor in (sensor for sensor in sensors if sensor.table is table):
            xyz = np.column_stack([head[at] for at in sensor.positions])
            time_s = (np.arange(len(xyz)) if clock.position is None else head[clock.position]) * clock.scale_s
            valid = np.isfinite(xyz).all(axis=1) & np.isfinite(time_s)
            if step_s := units.typical_step(clock.spread(np.sort(time_s[valid]))):
                probes.append(_Probe(sensor, clock, time_s[valid], xyz[valid], 1 / step_s))
    return probes


def _preferred(probes: list[_Probe], what: str) -> list[_Probe]:
    """The one calibrated sensor, or else the one uncalibrated; none if there is neither."""
    best = [probe for probe in probes if not _is_raw(probe)] or probes
    if len(best) > 1:
        raise InputError(
            f"There is more than one {what}: {best[0].sensor}; and {best[1].sensor}. "
            "Choose with --columns, or keep only one of the files."
        )
    return best


def _is_raw(probe: _Probe) -> bool:
    return bool(re.search("uncalibrated|^raw|raw$", probe.sensor.stem))


def _acceleration(
    probes: list[_Probe], form: Format, options: ReadOptions, *, has_gyro: bool
) -> tuple[list[_Probe], str]:
    """The sensors whose sum includes gravity, and its unit.

    Total acceleration comes first, then linear acceleration plus gravity, then an uncalibrated total.
    """
    accs = [probe for probe in probes if probe.sensor.quantity in _ACCELERATIONS]
    unit_of = {
        id(probe): probe.gravity_unit(options.acc_unit) for probe in probes if probe.sensor.quantity != "gyro"
    }
    totals = _preferred(
        [probe for probe in accs if probe.sensor.quantity != "linear" and unit_of[id(probe)]], "acceleration"
    )
    linears = [probe for probe in accs if probe.sensor.quantity == "linear" or not unit_of[id(probe)]]
    gravities = [probe for probe in probes if probe.sensor.quantity == "gravity" and unit_of[id(probe)]]
    parts = (
        [linears[0], gravities[0]] if linears and gravities and (not totals or _is_raw(totals[0])) else totals
    )
    if parts:
        return parts, unit_of[id(parts[-1])] or ""

    probe = max(accs, key=lambda probe: units.steady_level(probe.xyz, probe.rate_hz))
    level, unit = units.steady_level(probe.xyz, probe.rate_hz), options.acc_unit or probe.sensor.unit
    likely = units.infer_acc_unit(probe.xyz, probe.rate_hz)
    counts = units.holds_gravity(probe.xyz / level, probe.rate_hz) if level > 1.3 else False
    if probe.sensor.quantity != "linear" and (likely or counts):
        raise InputError(
            f"Gravity in {probe.sensor} measures {level:.4g}, which is not 1 g in "
            f"{unit or 'g, m/s2 or mg'}. Pass --acc-unit {likely or 'with the counts per g, such as 16384'}."
        )
    switches = [form.gravity_switch] if has_gyro else [form.gravity_switch, form.gyro_switch]
    raise InputError(
        f"The acceleration ({probe.sensor}) has no gravity in it, and gravity is what shows posture and "
        f"direction{'' if has_gyro else '; nor is there a gyroscope'}. {_advice(form, *switches)}"
    )


def _sign(
    probes: list[_Probe], parts: list[_Probe], acc_unit: str, form: Format, options: ReadOptions
) -> tuple[bool, str]:
    """Whether acceleration has the iOS sign, and that in words."""
    flipped, how = (
        (form.ios_sign, "by format") if options.ios_sign is None else (options.ios_sign, "as given")
    )
    if flipped is None:
        # Sensor Logger writes g only on iOS without "Standardise", and a total only on Android.
        # iOS stamps its fused sensors together, and "Standardise" is off by default.
        raw_units = {
            probe.gravity_unit(None) for probe in probes if _is_raw(probe) and probe.sensor.quantity == "acc"
        }
        fused_starts_s = {probe.time_s[0] for probe in probes if not _is_raw(probe)}
        flipped = "g" in {acc_unit, *raw_units} or (
            not raw_units and len(parts) == 2 and len(fused_starts_s) == 1
        )
        how = "inferred without Metadata.csv; see --ios-sign"
    return flipped, f"{'iOS sign, undone' if flipped else '+1 g is up'} ({how})"


def _gyro_unit(inputs: list[Input], form: Format) -> str:
    """The stated unit unless the first readings contradict it, or else the first that any readings tell."""
    sensor = inputs[1].sensor
    stated = sensor.unit or form.gyro_unit
    latest: dict[Role, Readings] = {}
    for block in islice(readings.read(inputs, form.pauses, Tally()), 2 if stated else None):
        latest[block.role] = block
        if len(latest) < 2:
            continue
        acc, gyro = latest["acc"], latest["gyro"]
        shared = (acc.time_s >= gyro.time_s[0]) & (acc.time_s <= gyro.time_s[-1])
        if not (step_s := units.typical_step(acc.time_s[shared])):
            continue
        pair = acc.xyz.T[shared], gyro.xyz.T[gyro.time_s.searchsorted(acc.time_s[shared])], 1 / step_s
        ratio, likely = units.turn_per_g(*pair, _BRISK_G), units.infer_gyro_unit(*pair)
        if ratio is not None and not gyro.xyz.any():
            raise InputError(
                f"The gyroscope ({sensor}) reads only zeros while the device moves. "
                + _advice(form, form.gyro_switch)
            )
        if stated is None and likely:
            return likely
        if (
            stated
            and ratio is not None
            and (ratio * units.gyro_scale(stated) > 30 or likely not in (None, stated))
        ):
            raise InputError(
                f"The gyroscope ({sensor}) should be in {stated}, but beside the acceleration its values "
                f"look like {likely or 'another unit'}. Pass --gyro-unit with the right one."
            )
    if stated is None:
        raise InputError(
            f"The gyroscope's unit ({sensor}) is not stated, and its values do not tell. Pass --gyro-unit "
            "rad/s, deg/s, or the counts per deg/s, such as 131."
        )
    return stated
