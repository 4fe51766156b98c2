"""Finding the samples among a board's lines: delimited numbers, or numbers with names before them."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from har_stream.errors import InputError
from har_stream.formats.headers import Column, Quantity, read_header, words

AGREEING_LINES = 5
"""This many lines of one shape are the stream; fewer may be a banner or noise."""

_SEPARATORS = (",", ";", "\t", "|", None)
_PREFIX = re.compile(r"[A-Za-z$][^:,;\t]*:\s*")
_NUMBER = re.compile(r"(?<![\w^.])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)")
_SENSORS: dict[Quantity, str] = {"acc": "acceleration with gravity", "gyro": "gyroscope"}
_AXES = [(sensor, axis) for sensor in _SENSORS for axis in range(3)]
_PLAIN = [Column("time"), *(Column(*axis) for axis in _AXES)]
_WANTED = "Expected ax,ay,az,gx,gy,gz, with or without a time before them"

Row = list[float]
"""The time, if the layout has one, then acceleration xyz and angular rate xyz, all as printed."""


class Layout(NamedTuple):
    """What the rows hold. A unit is None unless a name states it."""

    timed: bool
    time_unit: str | None
    acc_unit: str | None
    gyro_unit: str | None


class _Shape(NamedTuple):
    prefix: str
    separator: str | None
    numeric: tuple[int, ...]
    """Which fields are numbers."""
    width: int

    def is_damaged(self, whole: "_Shape | None") -> bool:
        """Whether this is `whole` with some numbers missing, as when a sensor prints "ovf" for a while."""
        return bool(
            whole and self._replace(numeric=whole.numeric) == whole and {*self.numeric} < {*whole.numeric}
        )


class RowFinder:
    """Learns the shape of the stream, and learns it again when it changes.

    `chosen` are the numbers, from 1, of the columns for time (if any), acceleration and angular rate.
    """

    def __init__(self, chosen: Sequence[str] = ()) -> None:
        self._chosen = [int(number) - 1 for number in chosen if re.fullmatch(r" *[1-9][0-9]{0,3} *", number)]
        if chosen and not 6 <= len(set(self._chosen)) == len(chosen) <= 7:
            raise InputError("--columns takes six or seven different column numbers, such as 1,2,3,5,6,7.")
        self._header: list[Column | None] = []
        self._parse: Callable[[str], Row] | None = None
        self._shape: _Shape | None = None
        self._candidates: list[str] = []
        self._candidate_shape: _Shape | None = None
        self._named: dict[tuple[Quantity, int | None], tuple[Column, float]] = {}
        self._incomplete = 0
        self._layout: Layout | None = None
        self.skipped = 0
        """Lines lost since the stream began."""
        self.problem: str | None = None

    def find(self, lines: list[str]) -> Iterator[tuple[Layout, list[Row]]]:
        rows: list[Row] = []
        for line in lines:
            if self._parse:
                try:
                    rows.append(self._parse(line))
                except (ValueError, IndexError):
                    pass
                else:
                    self._candidate_shape = self.problem = None
                    continue
            layout = self._layout
            try:
                found = self._study(line) if line.strip() else []
            except InputError as error:
                self.problem, found = str(error), []
            if layout and layout != self._layout:
                yield layout, rows
                rows = []
            rows += found
        if self._layout:
            yield self._layout, rows

    def forget_header(self) -> None:
        """The board may have another sketch by now. Lines of the present shape keep their meaning."""
        self._header = []

    def _study(self, line: str) -> list[Row]:
        parts = _NUMBER.split(line)
        columns = _named_columns(tuple(parts[:-1:2]))
        # A lone name before six numbers or more, as in "a/g:", is only a prefix.
        if any(columns) and (len(columns) < 6 or any(columns[3:])):
            return self._collect(columns, parts[1::2])
        self.skipped += self._parse is not None
        shape = _shape_of(line)
        if len(shape.numeric) < 3:
            self._try_header(line)
            return []
        if self._parse and shape.is_damaged(self._shape):
            return []
        if shape != self._candidate_shape:
            self._candidate_shape, self._candidates = shape, []
        self._candidates = [*self._candidates[1 - AGREEING_LINES :], line]
        if len(self._candidates) < AGREEING_LINES:
            return []
        self._layout, fields = _locate(self._columns_of(shape))
        self._shape, self._parse, self.problem = shape, _parser(shape, fields), None
        return [self._parse(candidate) for candidate in self._candidates]

    def _try_header(self, line: str) -> None:
        for separator in _SEPARATORS:
            columns = [read_header(name) for name in line.split(separator)]
            if sum(bool(column and column.axis is not None) for column in columns) >= 3:
                if columns != self._header:
                    self._header, self._parse = columns, None
                return

    def _columns_of(self, shape: _Shape) -> list[Column | None]:
        """What each field holds: by --columns, by the header, or by the count of numbers."""
        count, width = len(shape.numeric), shape.numeric[-1] + 1
        if not self._chosen and len(self._header) >= width:
            return [column if field in shape.numeric else None for field, column in enumerate(self._header)]
        if missing := [field + 1 for field in self._chosen if field not in shape.numeric]:
            raise InputError(f"--columns asks for column {missing[0]}, where the lines hold no number.")
        fields = self._chosen or shape.numeric
        if len(fields) not in (6, 7):
            advice = "A gyroscope is needed as well" if count < 6 else "Choose them with --columns"
            raise InputError(f"The lines hold {count} numbers. {_WANTED}. {advice}.")
        by_field = dict(zip(fields, _PLAIN[-len(fields) :], strict=True))
        return [by_field.get(field) for field in range(width)]

    def _collect(self, columns: Sequence[Column | None], numbers: list[str]) -> list[Row]:
        """Gather named numbers, which may be spread over several lines, until a sample is whole."""
        fresh = {(c.quantity, c.axis): (c, float(n)) for c, n in zip(columns, numbers, strict=True) if c}
        if self._named.keys().isdisjoint(fresh):
            self._named |= fresh
        else:
            unfinished, self._named = self._named, fresh
            self._incomplete += 1
            self.skipped += self._layout is not None
            if self._incomplete >= AGREEING_LINES and len(fresh) < len(_AXES):
                _locate([column for column, _ in unfinished.values()])
        if any(axis not in self._named for axis in _AXES):
            return []
        whole, values = zip(*self._named.values(), strict=True)
        self._layout, fields = _locate_named(whole)
        self._named, self._incomplete, self._parse, self.problem = {}, 0, None, None
        return [[values[field] for field in fields]]


def _locate(columns: Sequence[Column | None]) -> tuple[Layout, list[int]]:
    """The layout, and the fields that make a row. InputError if a sensor is missing."""
    found = {(c.quantity, c.axis): (field, c.unit) for field, c in reversed([*enumerate(columns)]) if c}
    for sensor, name in _SENSORS.items():
        if any((sensor, axis) not in found for axis in range(3)):
            raise InputError(f"The lines name no {name} for x, y and z. {_WANTED}.")
    time_field, time_unit = found.get(("time", None), (None, None))
    fields = [found[axis][0] for axis in _AXES]
    layout = Layout(time_field is not None, time_unit, found["acc", 0][1], found["gyro", 0][1])
    return layout, fields if time_field is None else [time_field, *fields]


_locate_named = lru_cache(maxsize=16)(_locate)


def _split(line: str, prefix: str, separator: str | None, most: int = -1) -> list[str]:
    """Where commas do not separate, they are decimal commas."""
    return (line if separator == "," else line.replace(",", ".")).removeprefix(prefix).split(separator, most)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _shape_of(line: str) -> _Shape:
    prefix = found[0] if (found := _PREFIX.match(line)) else ""
    shapes = []
    for separator in _SEPARATORS:
        fields = _split(line, prefix, separator)
        numeric = tuple(index for index, text in enumerate(fields) if _is_number(text))
        shapes.append(_Shape(prefix, separator, numeric, len(fields)))
    return max(shapes, key=lambda shape: len(shape.numeric))


def _parser(shape: _Shape, fields: list[int]) -> Callable[[str], Row]:
    """Two lines that ran together leave a last field that is no number, and so are refused."""
    prefix, separator, pick = shape.prefix, shape.separator, itemgetter(*fields)
    return lambda line: [*map(float, pick(_split(line, prefix, separator, shape.width - 1)))]


@lru_cache(maxsize=256)
def _named_columns(texts: tuple[str, ...]) -> list[Column | None]:
    """What each number is, from the text before it: "AccelX:", "Rotation X: … Y:" or "Gyro: …, …, …"."""
    columns: list[Column | None] = []
    for text in texts:
        last, parts = columns[-1] if columns else None, words(text)
        if not parts or parts in (["y"], ["z"]):
            column = last._replace(axis=last.axis + 1) if last and last.axis in (0, 1) else None
        elif text.rstrip()[-1] in ":=":
            column = read_header(text) or read_header(parts[-1]) or read_header(f"{parts[-1]} x")
        else:
            column = None
        columns.append(column)
    return columns
