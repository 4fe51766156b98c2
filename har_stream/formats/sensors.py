"""The sensors in a table: three columns that share a name."""

import re
from collections import defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

from har_stream.formats.headers import Column, Quantity, sensor_in, squeezed
from har_stream.formats.layout import Table
from har_stream.formats.units import ACC_UNITS, GYRO_UNITS


class Sensor(NamedTuple):
    table: Table
    quantity: Quantity
    """`acc`, `linear`, `gravity` or `gyro`; `axis` if nothing says which."""
    stem: str
    """The name that the columns share or, for bare x, y and z, the file's; lower case, letters and digits."""
    unit: str | None
    positions: list[int]
    """The columns of x, y and z."""

    def __str__(self) -> str:
        return f"{', '.join(self.table.names[at] for at in self.positions)} in {self.table.member.name.name}"


def file_stem(name: PurePosixPath) -> str:
    return re.sub(r"(\.[a-z]{3})?(\.gz)?$", "", name.name, count=1, flags=re.IGNORECASE)


def sensors_in(table: Table) -> list[Sensor]:
    found: dict[Column, list[list[int]]] = defaultdict(lambda: [[], [], []])
    for at, column in table.columns.items():
        if column.axis is not None:
            found[column._replace(axis=None, unit=column.unit if column.quantity == "axis" else None)][
                column.axis
            ].append(at)
    sensors = []
    for column, axes in found.items():
        for positions in zip(*axes, strict=False):
            units = {table.columns[at].unit for at in positions} - {None}
            unit = units.pop() if len(units) == 1 else None
            quantity, stem = column.quantity, column.stem
            if quantity == "axis":
                quantity, stem = (
                    _bare_quantity(file_stem(table.member.name), unit),
                    squeezed(file_stem(table.member.name)),
                )
            if len(units) <= 1:
                sensors.append(Sensor(table, quantity, stem, unit, list(positions)))
    return sensors


def _bare_quantity(file_name: str, unit: str | None) -> Quantity:
    named = sensor_in(file_name)
    if unit in GYRO_UNITS:
        return "gyro"
    if unit in ACC_UNITS and named in (None, "gyro"):
        return "acc"
    return named or "axis"
