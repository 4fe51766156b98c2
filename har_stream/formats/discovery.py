"""Which files of a folder or zip hold motion, and which of them make one recording."""

import logging
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from har_stream.errors import InputError
from har_stream.formats.apps import Format, recognise
from har_stream.formats.archive import Member, list_members
from har_stream.formats.layout import NoTable, find_table
from har_stream.formats.sensors import Sensor, file_stem, sensors_in

log = logging.getLogger(__name__)

_SENSOR_WORDS = re.compile(
    r"(total|lin(ear)?|user|raw)?[ _-]?acc(el(erometer|eration)?)?|gyr(o(scope)?)?|grav(ity)?|uncalibrated"
    r"|with(out)? g\b|[\d.]+ ?hz",
    re.IGNORECASE,
)
_TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".zip", ".xls", ".xlsx")


class Source(NamedTuple):
    """Sensors that were recorded together."""

    sensors: list[Sensor]
    format: Format


def find_sources(path: Path, columns: tuple[str, ...]) -> dict[str, list[Source]]:
    """Sources by the name of their recording. Only a person's trials in MotionSense share one."""
    members = list_members(path)
    alone = len(members) == 1 and members[0].path == path
    groups = [_with_partners(members[0], columns)] if alone else _group(path, members, columns)
    sources = [Source(sensors, recognise(sensors)) for sensors in groups]
    if len(sources) == 1:
        return {file_stem(PurePosixPath(path.name)) if path.is_file() else path.resolve().name: sources}
    recordings: dict[str, list[Source]] = {}
    names = [_name(source) for source in sources]
    uses = Counter(names)
    for name, source in sorted(zip(names, sources, strict=True), key=lambda pair: pair[1].format.trial or 0):
        if uses[name] > 1 and source.format.trial is None:
            name = str(source.sensors[0].table.member.name)
        recordings.setdefault(name, []).append(source)
    return recordings


def _name(source: Source) -> str:
    if source.format.trial is not None:
        return f"sub_{source.format.person}"
    name = source.sensors[0].table.member.name
    one_file = all(sensor.table.member.name == name for sensor in source.sensors)
    return (file_stem(name) if one_file else _shared_name(name)) or file_stem(name.parent)


def _shared_name(name: PurePosixPath) -> str:
    """What the files of one recording have in common: the name without the sensor and its rate."""
    return _SENSOR_WORDS.sub("", file_stem(name)).strip(" _-")


def _is_complete(sensors: list[Sensor]) -> bool:
    quantities = {sensor.quantity for sensor in sensors}
    return "gyro" in quantities and len(quantities) > 1


def _sensors(member: Member, columns: tuple[str, ...]) -> list[Sensor]:
    table = find_table(member, columns)
    if sensors := sensors_in(table):
        return sensors
    found = ", ".join(table.names[at] for at, column in table.columns.items() if column.axis is not None)
    raise NoTable(f"{member.name} has no sensor with x, y and z in one unit. Its axes are {found}.")


def _with_partners(member: Member, columns: tuple[str, ...]) -> list[Sensor]:
    """A file's sensors and, if one is missing, those of the files beside it that are named like it."""
    sensors = _sensors(member, columns)
    if _is_complete(sensors):
        return sensors
    shared = _shared_name(member.name).lower()
    names = sorted(path.name for path in member.folder.iterdir() if path.name != member.name.name)
    partners = (member.beside(name) for name in names if _shared_name(PurePosixPath(name)).lower() == shared)
    others = [partner for partner in partners if partner and partner.name.suffix == member.name.suffix]
    for other in others:
        with suppress(InputError):
            sensors += _named(_sensors(other, columns))
    return sensors


def _named(sensors: list[Sensor]) -> list[Sensor]:
    """Among several files, bare axes with no hint of their sensor may as well be a magnetometer's."""
    return [sensor for sensor in sensors if sensor.quantity != "axis"]


def _group(path: Path, members: list[Member], columns: tuple[str, ...]) -> list[list[Sensor]]:
    """A file with both sensors is a recording; so are the files of a folder that are named alike."""
    folders: dict[PurePosixPath, dict[str, list[Sensor]]] = {}
    problems: dict[PurePosixPath, InputError] = {}
    for member in members:
        try:
            if sensors := _named(_sensors(member, columns)):
                key = f"/{member.name.name}" if _is_complete(sensors) else _shared_name(member.name).lower()
                folders.setdefault(member.name.parent, {}).setdefault(key, []).extend(sensors)
        except InputError as error:
            if member.name.suffix.lower() in _TABLE_SUFFIXES:
                problems[member.name] = error
    groups = []
    for folder in folders.values():
        whole = [sensors for sensors in folder.values() if _is_complete(sensors)]
        partial = [sensors for sensors in folder.values() if not _is_complete(sensors)]
        pair = [sensor for sensors in partial for sensor in sensors]
        groups += [pair] if not whole and len(partial) == 2 and _is_complete(pair) else whole + partial
    if not groups:
        telling_first = sorted(problems.values(), key=lambda problem: isinstance(problem, NoTable))
        reason = next(iter(telling_first), "Expected CSV files whose headers name x, y and z axes.")
        raise InputError(f"{path} holds no accelerometer or gyroscope table. {reason}")
    # An app's export holds other sensors' tables as a matter of course; a folder of recordings does not.
    of_recordings = {name for name, folder in folders.items() if all(key.startswith("/") for key in folder)}
    for name, problem in problems.items():
        if name.parent in of_recordings or not isinstance(problem, NoTable):
            log.warning("Left out: %s", repr(str(problem))[1:-1])
    return groups
