"""Finding the table in a text file: its separator, header and columns."""

import math
from collections import Counter
from typing import NamedTuple

from har_stream.errors import InputError
from har_stream.formats import cells
from har_stream.formats.archive import MAX_LINE_BYTES, Member
from har_stream.formats.headers import Column, read_header, squeezed

MAX_TITLE_LINES = 200
_SAMPLE_ROWS = 20
_AXES = [Column(sensor, axis, stem=sensor) for sensor in ("acc", "gyro") for axis in range(3)]
_BARE_AXES = [Column("axis", axis) for axis in range(3)]
_TIME = Column("time", stem="time")
_WITHOUT_HEADER = {3: _BARE_AXES, 4: [_TIME, *_BARE_AXES], 6: _AXES, 7: [_TIME, *_AXES]}


class NoTable(InputError):
    """A file holds no table of motion samples, as most files in an export do not."""


class Table(NamedTuple):
    """A file with columns of motion samples."""

    member: Member
    delimiter: str
    skip_bytes: int
    """Where the first row of data starts."""
    names: list[str]
    """As in the header, or "column 1", "column 2", ... if there is none."""
    columns: dict[int, Column]
    """The columns that hold axes, times or labels, by position. No other column is ever read."""
    width: int
    """The most cells that a row may have, empty ones included."""
    decimal_comma: frozenset[int]
    """The columns whose numbers are written like 1,5."""
    text_times: dict[int, str]
    """The time columns that hold text, each with its first cell."""


def find_table(member: Member, chosen: tuple[str, ...] = ()) -> Table:
    """Read the start of a file. `chosen` is `ReadOptions.columns`."""
    head = next(member.blocks(2 * MAX_LINE_BYTES), b"")
    if not head.strip():
        raise NoTable(f"{member.name} is empty.")
    if head[:256].count(0) > 2:
        raise InputError(
            f"{member.name} is not UTF-8 text. Export or save it as CSV in UTF-8; unpack a zip inside a zip."
        )
    raw_lines = head.splitlines(keepends=True)[: MAX_TITLE_LINES + _SAMPLE_ROWS]
    lines = [cells.decode(line.rstrip(b"\r\n")) for line in raw_lines]
    delimiter = cells.find_delimiter(lines)
    split = [cells.split(line, delimiter) for line in lines]
    wanted = {squeezed(name) for name in chosen if not name.isdigit()} - {""}
    top = next((at for at, row in enumerate(split) if _is_header(row, wanted)), 0)
    start = next((at for at in range(top, len(split)) if _is_data(split[at])), len(split))
    above = [row for row in split[:start] if any(row)]
    rows = [row for row in split[start:] if any(row)][:_SAMPLE_ROWS]
    if not rows:
        raise NoTable(f"{member.name} has no rows of numbers in its first {MAX_TITLE_LINES} lines.")

    width = Counter(map(len, rows)).most_common(1)[0][0]
    filled = max(at + 1 for row in rows for at, cell in enumerate(row) if cell and at < width)
    names = _header(above, wanted)
    if names:
        columns = {at: column for at, name in enumerate(names) if (column := read_header(name))}
    else:
        unknown_header = bool(above) and len(above[-1]) >= filled
        columns = {} if unknown_header else dict(enumerate(_WITHOUT_HEADER.get(filled, [])))
    if 0 < len(names) < filled and not (chosen and not wanted):
        raise InputError(
            f"{member.name} has {len(names)} names in its header and {filled} values in a row. Name every "
            "column. With decimal commas, the separator must be a semicolon or a tab."
        )
    names += [f"column {at + 1}" for at in range(len(names), filled)]
    if chosen:
        columns = _choose(member, names, columns, chosen)
    if not any(column.axis is not None for column in columns.values()):
        raise NoTable(
            f"{member.name} has no header that names x, y and z axes, such as acc_x or gyro_z. Say which "
            "columns hold what, by name or number: --columns TIME,ACC_X,ACC_Y,ACC_Z,GYRO_X,GYRO_Y,GYRO_Z."
        )

    samples = {at: [row[at] for row in rows if at < len(row) and row[at]] for at in columns}
    styles = {at: cells.has_decimal_comma(sample) for at, sample in samples.items()}
    usual = True in styles.values() or (False not in styles.values() and delimiter == ";")
    return Table(
        member,
        delimiter,
        sum(map(len, raw_lines[:start])),
        names,
        columns,
        max(width, len(names)),
        frozenset(at for at, style in styles.items() if (usual if style is None else style)),
        {
            at: sample[0]
            for at, sample in samples.items()
            if columns[at].quantity == "time" and sample and ":" in sample[0]
        },
    )


def _is_data(row: list[str]) -> bool:
    numbers = sum(not math.isnan(cells.number(cell, "," in cell and "." not in cell)) for cell in row)
    return numbers >= 3


def _axes(row: list[str]) -> list[Column]:
    """What the names in a row say. A number is no name, which spares rows of data the search."""
    columns = (read_header(name) for name in row if name.strip("0123456789+-.,eE"))
    return [column for column in columns if column and column.axis is not None]


def _is_header(row: list[str], wanted: set[str]) -> bool:
    return len(_axes(row)) >= 3 or any(squeezed(name) in wanted for name in row if wanted)


def _header(above: list[list[str]], wanted: set[str]) -> list[str]:
    """The last header above the data, joined with a row of units below it or of groups above it."""
    for at in reversed(range(len(above))):
        if not _is_header(row := above[at], wanted):
            continue
        if at and len(set(_axes(row))) < len(_axes(row)):
            group = ""
            groups = [group := cell or group for cell in _padded(above[at - 1], len(row))]
            row = [_joined(name, f"{group} {name}") for group, name in zip(groups, row, strict=True)]
        if at + 1 < len(above) and not wanted:
            units = _padded(above[at + 1], len(row))
            row = [_joined(name, f"{name} {unit}") for name, unit in zip(row, units, strict=True)]
        return row
    return []


def _padded(row: list[str], size: int) -> list[str]:
    return (row + [""] * size)[:size]


def _joined(name: str, longer: str) -> str:
    return longer.strip() if read_header(longer) else name


def _choose(
    member: Member, names: list[str], known: dict[int, Column], chosen: tuple[str, ...]
) -> dict[int, Column]:
    """The user's columns. Times and labels that they leave unsaid stay as the header has them."""
    roles = _AXES if len(chosen) == 6 else [_TIME, *_AXES, Column("label")][: len(chosen)]
    unsaid = {"time", "label"} - {role.quantity for role in roles}
    columns = {at: column for at, column in known.items() if column.quantity in unsaid}
    spelled = [squeezed(name) for name in names]
    taken = set()
    for entry, role in zip(chosen, roles, strict=True):
        if entry == "-" and role.axis is None:
            continue
        key = squeezed(entry)
        at = spelled.index(key) if key in spelled else int(entry) - 1 if entry.isdecimal() else -1
        if not 0 <= at < len(names) or at in taken:
            problem = f"is given {entry!r} twice" if at in taken else f"has no column {entry!r}"
            raise NoTable(f"{member.name} {problem}. Its columns are {', '.join(map(repr, names[:40]))}.")
        taken.add(at)
        stated = known.get(at, role)
        columns[at] = role._replace(unit=stated.unit if stated.quantity in (role.quantity, "axis") else None)
    return columns
