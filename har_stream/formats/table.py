"""The one table reader: chosen columns of a text file as numbers, a block at a time."""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from pyarrow import csv

from har_stream.errors import InputError
from har_stream.formats import cells
from har_stream.formats.layout import Table
from har_stream.records import Doubles

BLOCK_BYTES = 1 << 20
MAX_LABELS = 10_000
_LARGEST = 1e20
"""Beyond even a time in nanoseconds."""
_SMALLEST_SPLIT_BYTES = 4096
_LINE = re.compile(rb"[^\r\n]+|$")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(?P<zone>Z|[-+]\d\d:?\d\d)?")


class TableReader:
    """Arrow parses the blocks. Where it cannot, the few lines around the fault are parsed in Python."""

    def __init__(self, table: Table, positions: list[int]) -> None:
        self._table = table
        self._positions = positions
        self.labels = {"": 0}
        """Each label seen so far, with the number that stands for it in a block."""
        self._parsers = [self._parser(at) for at in positions]
        self._parse_options = csv.ParseOptions(delimiter=table.delimiter)
        self._convert_options = csv.ConvertOptions(
            column_types={str(at): self._arrow_type(at) for at in positions},
            include_columns=[str(at) for at in positions],
            include_missing_columns=True,
            null_values=[""],
            decimal_point="," if table.decimal_comma else ".",
        )

    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[Doubles]:
        """Arrays of shape (columns, rows), with NaN wherever a cell is empty, absurd or unreadable."""
        for text in self._table.member.blocks(size, self._table.skip_bytes):
            if b"\xe2" in text:
                text = text.replace("\u2212".encode(), b"-")
            if self._table.delimiter == " ":
                text = _single_spaced(text)
            if (block := self._parse(text)).size:
                if not -_LARGEST < block.min() <= block.max() < _LARGEST:
                    block[abs(block) >= _LARGEST] = np.nan
                yield block

    def _is_label(self, at: int) -> bool:
        return self._table.columns[at].quantity == "label"

    def _parser(self, at: int) -> Callable[[str], float]:
        if self._is_label(at):
            return self._label_number
        if at in self._table.text_times:
            return cells.moment_s
        return partial(cells.number, decimal_comma=at in self._table.decimal_comma)

    def _arrow_type(self, at: int) -> pa.DataType:
        if iso := _ISO.fullmatch(self._table.text_times.get(at, "")):
            return pa.timestamp("ns", "UTC" if iso["zone"] else None)
        if self._is_label(at) or at in self._table.text_times:
            return pa.dictionary(pa.int32(), pa.binary())
        return pa.float64()

    def _label_number(self, label: str) -> float:
        if len(self.labels) > MAX_LABELS:
            raise InputError(f"{self._table.member.name} has over {MAX_LABELS} different labels.")
        return self.labels.setdefault(label, len(self.labels))

    def _parse(self, text: bytes) -> Doubles:
        try:
            if b'"' not in text or text.count(b'"') % 2 == 0:  # An open quote would swallow the lines below.
                return self._parse_quickly(text)
        except pa.ArrowInvalid:
            pass
        lines = text.splitlines()
        if len(text) < _SMALLEST_SPLIT_BYTES or len(lines) < 16:
            return self._parse_leniently(lines)
        delimiter = self._table.delimiter.encode()
        rows = [line for line in lines if delimiter in line]
        # Messages between the rows hold no sample, so their place does not matter.
        parts = [self._parse_leniently([line for line in lines if delimiter not in line])]
        size = len(rows) // 16 + 1
        parts += [self._parse(b"\n".join(rows[at : at + size])) for at in range(0, len(rows), size)]
        return np.concatenate(parts, axis=1)

    def _parse_quickly(self, text: bytes) -> Doubles:
        """Raises ArrowInvalid unless all rows are as long as the first, and all cells fit their type."""
        first_line = cells.decode(next(_LINE.finditer(text))[0])
        width = min(len(cells.split(first_line, self._table.delimiter)), self._table.width)
        names = [str(at) for at in range(max(width, 1))]
        read_options = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1)
        parsed = csv.read_csv(pa.py_buffer(text), read_options, self._parse_options, self._convert_options)
        block = np.empty((len(self._positions), parsed.num_rows))
        if not parsed.num_rows:
            return block
        for row, chunks, parse in zip(block, parsed.columns, self._parsers, strict=True):
            # Arrow's own conversions to NumPy import pandas, which takes longer than reading most files.
            column = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
            valid, data = column.buffers()
            if column.null_count == len(row):
                row[:] = parse("")
                continue
            if pa.types.is_dictionary(column.type):
                values = [parse(cells.decode(cell).strip()) for cell in column.dictionary.to_pylist()]
                row[:] = np.array(values)[np.frombuffer(data, np.int32, len(row))]
            elif pa.types.is_timestamp(column.type):
                row[:] = np.frombuffer(data, np.int64, len(row)) / 1e9
            else:
                row[:] = np.frombuffer(data, np.float64, len(row))
            if column.null_count:
                present = np.unpackbits(np.frombuffer(valid, np.uint8), count=len(row), bitorder="little")
                row[present == 0] = np.nan
        return block

    def _parse_leniently(self, lines: list[bytes]) -> Doubles:
        rows = []
        for line in lines:
            row = cells.split(cells.decode(line), self._table.delimiter)
            if any(row[len(self._table.names) :]):  # Two lines run together: no cell can be trusted.
                rows.append([math.nan] * len(self._positions))
            elif line.strip():
                row += [""] * self._table.width
                rows.append(
                    [parse(row[at]) for at, parse in zip(self._positions, self._parsers, strict=True)]
                )
        return np.array(rows, np.float64).reshape(-1, len(self._positions)).T.copy()


def _single_spaced(text: bytes) -> bytes:
    """Columns aligned with spaces, as Arrow can read them."""
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b"\n ", b"\n").replace(b" \n", b"\n").replace(b" \r", b"\r").strip(b" ")
