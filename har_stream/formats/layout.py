"""Finding the table in a text file: its separator, header and columns."""

import math
from collections import Counter
from typing import NamedTuple

from har_stream.errors import InputError
from har_stream.formats import cells
from har_stream.formats.archive import MAX_LINE_BYTES, Member
from har_stream.formats.headers import Column, read_header, words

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
    """Cells in a usual row, empty ones included."""
    decimal_comma: frozenset[int]
    """The columns whose numbers are written like 1,5."""
    text_times: dict[int, str]
    """The time columns that hold text, each with its first cell."""


def find_table(member: Member, chosen: tuple[str, ...] = ()) -> Table:
    """Read the start of a file. `chosen` is `ReadOptions.columns`."""
    head = next(member.blocks(2 * MAX_LINE_BYTES), b"")
    if not head.strip():
        raise NoTable(f"{member.name} is empty.")
    if b"\0" in head[:256]:
        raise InputError(
            f"{member.name} is not UTF-8 text. Export or save it as CSV in UTF-8; unpack a zip inside a zip."
        )
    raw_lines = head.splitlines(keepends=True)[: MAX_TITLE_LINES + _SAMPLE_ROWS]
    lines = [cells.decode(line.rstrip(b"\r\n")) for line in raw_lines]
    delimiter = cells.find_delimiter(lines)
    start = next((at for at, line in enumerate(lines) if _is_data(cells.split(line, delimiter))), len(lines))
    above = [row for line in lines[:start] if any(row := cells.split(line, delimiter))]
    rest = [line for line in lines[start:] if line.strip()][:_SAMPLE_ROWS]
    rows = [cells.split(line, delimiter) for line in rest]
    names = _header(above, chosen)
    if not rows:
        raise NoTable(f"{member.name} has no rows of numbers in its first {MAX_TITLE_LINES} lines.")

    width = Counter(map(len, rows)).most_common(1)[0][0]
    if names is None:
        filled = max(at for row in rows for at, cell in enumerate(row) if cell and at < width) + 1
        names = [f"column {at + 1}" for at in range(filled)]
        headed = bool(above) and len(above[-1]) >= filled
        columns = {} if headed else dict(enumerate(_WITHOUT_HEADER.get(filled, [])))
    else:
        columns = {at: column for at, name in enumerate(names) if (column := read_header(name))}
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
        max(width, max(columns) + 1),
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


def _header(above: list[list[str]], chosen: tuple[str, ...]) -> list[str] | None:
    """The last row above the data that names axes, joined with a row of units below or of groups above."""
    wanted = {"".join(words(name)) for name in chosen if not name.isdigit()} - {""}
    for at in reversed(range(len(above))):
        row = above[at]
        axes = [column for name in row if (column := read_header(name)) and column.axis is not None]
        if len(axes) < 3 and not (wanted and wanted & {"".join(words(name)) for name in row}):
            continue
        if at and len(set(axes)) < len(axes):
            group = ""
            groups = [group := cell or group for cell in _padded(above[at - 1], len(row))]
            row = [_joined(name, f"{group} {name}") for group, name in zip(groups, row, strict=True)]
        if at + 1 < len(above) and not wanted:
            units = _padded(above[at + 1], len(row))
            row = [_joined(name, f"{name} {unit}") for name, unit in zip(row, units, strict=True)]
        return row
    return None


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
    spelled = ["".join(words(name)) for name in names]
    taken = set()
    for entry, role in zip(chosen, roles, strict=True):
        if entry == "-" and role.axis is None:
            continue
        key = "".join(words(entry))
        at = spelled.index(key) if key in spelled else int(entry) - 1 if entry.isdecimal() else -1
        if not 0 <= at < len(names) or at in taken:
            problem = f"is given {entry!r} twice" if at in taken else f"has no column {entry!r}"
            raise NoTable(f"{member.name} {problem}. Its columns are {', '.join(map(repr, names[:40]))}.")
        taken.add(at)
        stated = known.get(at, role)
        columns[at] = role._replace(unit=stated.unit if stated.quantity in (role.quantity, "axis") else None)
    return columns
