"""What a column's name says: the sensor and axis, time or label that it holds, and the unit."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

Quantity = Literal["acc", "linear", "gravity", "gyro", "axis", "time", "label"]
"""`linear` is acceleration without gravity. `axis` is a bare x, y or z of a sensor that is not named."""

_ACC = r"acc(?:el(?:eration|erometer)?|l)?"
_SENSORS: dict[Quantity, str] = {
    "linear": rf"(?:motion)?(?:lin(?:ear)?|user|body|free){_ACC}|{_ACC}lin(?:ear)?",
    "gravity": r"(?:motion)?grav(?:ity)?",
    "acc": rf"(?:total|raw|accelerometer)?{_ACC}(?:includinggravity|withg|raw|uncalibrated)?|gf(?:orce)?",
    "gyro": r"gyr(?:o(?:scope|rotation)?)?(?:raw|uncalibrated)?|(?:motion)?rotation(?:rate)?"
    r"|ang(?:ular)?(?:vel(?:ocity)?|rate|speed)|omega",
}
_ABBREVIATIONS: dict[Quantity, str] = {"axis": "", "acc": "ac?", "gyro": "gy?|w|as"}
_ACC_UNITS = {"g": "gs?", "m/s2": "ms2?|mps2|mss|msec2", "mg": "mg"}
_GYRO_UNITS = {"rad/s": "rad(?:ians?)?(?:per|p)?s(?:ec)?|rps", "deg/s": "deg(?:rees?)?(?:per|p)?s(?:ec)?|dps"}
_TIME_UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msec|millis(?:econds?)?",
    "us": "us|usec|micros(?:econds?)?",
    "ns": "ns|nanos(?:econds?)?",
}
_TIME = re.compile(
    r"(?:unix|epoch|host|device|sensor|sample|logging|system|elapsed|relative|date|utc|iso)*"
    r"(?:time(?:stamps?)?|epoch|elapsed|ts|t)(?:elapsed|sincestart|utc)?(?:in)?(?P<unit>[a-z]*)\d*"
    r"|(?P<alone>seconds|secs?|ms|millis(?:econds)?|micros(?:econds)?|nanos(?:econds)?)(?:elapsed)?"
)
_NOT_CLOCKS = {"delta", "diff", "step", "interval", "zone", "gps", "location"}
_LABELS = ("label", "activity", "class", "activitylabel", "activityname")


class Column(NamedTuple):
    quantity: Quantity
    axis: int | None = None
    """0, 1 or 2 for x, y or z."""
    unit: str | None = None
    """A key of the tables in `units`, if the name states one."""
    stem: str = ""
    """The name without axis and unit, which a sensor's three columns share."""


def words(text: str) -> list[str]:
    """The letters and digits of a name, in lower case, split at everything else."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("°", "deg").replace("\u03bc", "u")
    return re.findall(r"[^\W_]+", plain)


def squeezed(text: str) -> str:
    """A name without its case, spaces and punctuation."""
    return "".join(words(text))


@lru_cache(maxsize=1024)
def read_header(name: str) -> Column | None:
    """What `name` stands for, whatever its case and punctuation; None for any other column.

    >>> read_header("Gyroscope Y (deg/s)")
    Column(quantity='gyro', axis=1, unit='deg/s', stem='gyroscope')
    """
    parts = words(name[:100])
    whole = "".join(parts)
    if whole in _LABELS:
        return Column("label", stem=whole)
    if time := _TIME.fullmatch(whole):
        written = time["unit"] or time["alone"] or ""
        if (unit := _unit(written, _TIME_UNITS)) or not written:
            return Column("time", unit=unit, stem=whole)
    column = _axis(whole, _SENSORS) or _axis(whole, _ABBREVIATIONS)
    for start in range(1, len(parts)):  # A prefix such as "imu_" or "left ankle ".
        if column is None and (found := _axis("".join(parts[start:]), _SENSORS)):
            column = found._replace(stem="".join(parts[:start]) + found.stem)
    if column is None and {"time", "timestamp"} & set(parts) and not _NOT_CLOCKS & set(parts):
        return Column("time", unit=_unit(parts[-1], _TIME_UNITS), stem=whole)
    if column is None and (bracket := re.search(r"(?<=\S)\s*[(\[]", name)):  # A unit that we do not know.
        column = read_header(name[: bracket.start()])
        return column if column and column.stem not in ("", "rotation") else None
    return column


def sensor_in(file_name: str) -> Quantity | None:
    """The sensor that a file's name mentions, such as "Linear Accelerometer.csv"."""
    spaced = " ".join(words(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", file_name)))
    patterns: dict[Quantity, str] = {
        "gyro": r"\bgyr",
        "linear": r"\b(lin(ear)?|user) ?acc|without g\b",
        "acc": r"\b(total|raw)?acc(el|l?(\b|\d))",
        "gravity": r"\bgrav",
    }
    return next((quantity for quantity, pattern in patterns.items() if re.search(pattern, spaced)), None)


def _unit(text: str, units: dict[str, str]) -> str | None:
    return next((unit for unit, pattern in units.items() if re.fullmatch(pattern, text)), None)


def _axis(text: str, sensors: dict[Quantity, str]) -> Column | None:
    for quantity, names in sensors.items():
        units = {"gyro": _GYRO_UNITS, "axis": _ACC_UNITS | _GYRO_UNITS}.get(quantity, _ACC_UNITS)
        stem, axis = (
            rf"(?P<stem>(?:{names}){'' if quantity == 'axis' else '[0-9]?'})",
            "(?P<axis>[xyz])(?:axis)?",
        )
        for order in (stem + axis, axis + stem):
            if found := re.fullmatch(rf"{order}(?P<unit>{'|'.join(units.values())}|raw|)", text):
                return Column(
                    quantity, "xyz".index(found["axis"]), _unit(found["unit"], units), found["stem"]
                )
    return None
