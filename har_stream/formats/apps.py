"""The formats: how each is recognised, and what it means beyond its headers."""

import re
from collections.abc import Callable
from typing import NamedTuple

from har_stream.constants import HAPT_ACTIVITIES, RATE_HZ
from har_stream.errors import InputError
from har_stream.formats import cells
from har_stream.formats.archive import Member
from har_stream.formats.clock import Pauses
from har_stream.formats.headers import squeezed
from har_stream.formats.sensors import Sensor, file_stem
from har_stream.records import Span

_MOTIONSENSE_ACTIVITIES = {
    "wlk": "walking",
    "ups": "walking_upstairs",
    "dws": "walking_downstairs",
    "jog": "jogging",
    "sit": "sitting",
    "std": "standing",
}


class Format(NamedTuple):
    name: str
    rate_hz: float | None = None
    """Where the files have no time column."""
    gyro_unit: str | None = None
    """Where the headers have none."""
    linear_stems: str = "(?!)"
    """A pattern for the sensors whose names do not say that gravity was taken out of them."""
    ios_sign: bool | None = False
    """None if it has to be inferred."""
    gravity_switch: str = "the accelerometer that includes gravity"
    gyro_switch: str = "the gyroscope"
    switch_place: str = ""
    pauses: Pauses = ()
    spans: tuple[Span, ...] = ()
    label: str | None = None
    person: str | None = None
    trial: int | None = None
    """Set where a person's files make one recording, in this order."""


def recognise(sensors: list[Sensor]) -> Format:
    """The format of the files that hold these sensors."""
    headers = {squeezed(name) for sensor in sensors for name in sensor.table.names}
    formats = (describe(sensors, headers) for describe in _DESCRIPTIONS)
    return next(filter(None, formats), Format("table"))


def _ours(sensors: list[Sensor], headers: set[str]) -> Format | None:
    stated = {sensor.stem for sensor in sensors if sensor.unit}
    return Format("har-stream CSV") if "times" in headers and stated == {"acc", "gyro"} else None


def _hapt(sensors: list[Sensor], headers: set[str]) -> Format | None:
    table = sensors[0].table
    if (
        not (named := re.fullmatch(r"(?:acc|gyro)_exp(\d+)_user(\d+)", file_stem(table.member.name)))
        or len(headers) != 3
    ):
        return None
    labels = table.member.beside("labels.txt")
    spans = _hapt_spans(labels).get(int(named[1]), []) if labels else []
    return Format("HAPT", RATE_HZ, "rad/s", spans=tuple(spans), person=str(int(named[2])))


def _hapt_spans(labels: Member) -> dict[int, list[Span]]:
    """Spans by experiment. The file counts samples from 1 and includes both ends."""
    spans: dict[int, list[Span]] = {}
    activities = dict(enumerate(HAPT_ACTIVITIES, 1))
    try:
        for row in cells.read_rows(labels):
            experiment, _, activity, first, last = map(int, row)
            span = Span((first - 1) / RATE_HZ, last / RATE_HZ, activities[activity])
            spans.setdefault(experiment, []).append(span)
    except (ValueError, KeyError) as error:
        raise InputError(f"{labels.name} is not HAPT's list of labels: five whole numbers a line.") from error
    return spans


def _sensor_logger(sensors: list[Sensor], headers: set[str]) -> Format | None:
    if "secondselapsed" not in headers:
        return None
    rows = _side_table(sensors[0], "Metadata.csv", "platform")
    settings = {key: squeezed(value) for key, value in rows[0].items()} if rows else {}
    ios_sign = (
        settings["platform"] == "ios" and settings.get("standardisation") != "true" if settings else None
    )
    return Format(
        "Sensor Logger",
        gyro_unit="rad/s",
        linear_stems="accelerometer(?!uncalibrated)|^acceleration$",
        ios_sign=ios_sign,
        gravity_switch="Accelerometer and Gravity (or Total Acceleration)",
        gyro_switch="Gyroscope",
    )


def _core_motion(sensors: list[Sensor], headers: set[str]) -> Format | None:
    """Apple's own names, as in MotionSense and in apps that pass its values through."""
    if not any(
        header.startswith(("useracceleration", "motionuseracc", "accelerometeracc")) for header in headers
    ):
        return None
    table = sensors[0].table
    trial = re.fullmatch(r"([a-z]{3})_(\d+)", table.member.folder.name)
    person = re.fullmatch(r"sub_(\d+)", file_stem(table.member.name))
    if not (trial and person and trial[1] in _MOTIONSENSE_ACTIVITIES):
        return Format("Core Motion", gyro_unit="rad/s", ios_sign=True)
    label = _MOTIONSENSE_ACTIVITIES[trial[1]]
    return Format(
        "MotionSense", RATE_HZ, "rad/s", ios_sign=True, label=label, person=person[1], trial=int(trial[2])
    )


def _physics_toolbox(sensors: list[Sensor], headers: set[str]) -> Format | None:
    if not any(sensor.stem == "gf" for sensor in sensors) and not any(
        header.startswith(("atotal", "atms")) or header == "at" for header in headers
    ):
        return None
    return Format(
        "Physics Toolbox",
        gyro_unit="rad/s",
        linear_stems="^a$",
        gravity_switch="G-Force Meter",
        gyro_switch="Gyroscope",
    )


def _metawear(sensors: list[Sensor], headers: set[str]) -> Format | None:
    return Format("MetaWear") if {"epochms", "elapseds"} <= headers else None


def _phyphox(sensors: list[Sensor], headers: set[str]) -> Format | None:
    events = _side_table(sensors[0], "meta/time.csv", "experimenttime")
    styles = {"xms2", "xrads", "accelerationxms2", "linearaccelerationxms2", "gyroscopexrads"}
    if not events and not ("times" in headers and headers & styles):
        return None
    starts = [
        [cells.number(cell, "," in cell) for cell in (event["experimenttime"], event.get("systemtime", ""))]
        for event in events
        if squeezed(event.get("event", "")) == "start"
    ]
    pauses = [(at_s, wall_s - starts[0][1] - at_s) for at_s, wall_s in starts[1:]]
    if not all(paused_s > -1 for _, paused_s in pauses):
        raise InputError("meta/time.csv has START rows whose times cannot be read, so pauses are not known.")
    return Format(
        "phyphox",
        gyro_unit="rad/s",
        gravity_switch='"Acceleration with g"',
        gyro_switch="Gyroscope",
        switch_place=" in one simple experiment",
        pauses=tuple(pauses),
    )


def _side_table(sensor: Sensor, name: str, key: str) -> list[dict[str, str]]:
    """The rows of a file beside the sensor's, under the header that holds `key`."""
    member = sensor.table.member.beside(name)
    rows = cells.read_rows(member) if member else []
    for at, row in enumerate(rows):
        header = [squeezed(cell) for cell in row]
        if key in header:
            return [
                dict(zip(header, row, strict=False)) for row in rows[at + 1 :] if len(row) > header.index(key)
            ]
    return []


_DESCRIPTIONS: tuple[Callable[[list[Sensor], set[str]], Format | None], ...] = (
    _ours,
    _hapt,
    _sensor_logger,
    _core_motion,
    _physics_toolbox,
    _metawear,
    _phyphox,
)
