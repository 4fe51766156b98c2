"""Lines, numbers and times as people, apps and spreadsheets write them."""

import csv
import math
import re
import unicodedata
from datetime import UTC, datetime
from itertools import islice

from har_stream.errors import InputError
from har_stream.formats.archive import Member

MAX_SIDE_FILE_BYTES = 16 << 20
_DELIMITERS = "\t;,|"
_CLOCK = re.compile(
    r"(?:^|[ T])(?:(\d\d?):)?(\d\d?):(\d\d?)(?:[.,](\d+)|:(\d{1,3}))? ?([ap]m)?$", re.IGNORECASE
)
_GROUPED = {
    False: re.compile(r"[-+]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?"),
    True: re.compile(r"[-+]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?"),
}


def decode(content: bytes) -> str:
    """Text in UTF-8. Other bytes, such as a degree sign from an old Windows program, become U+FFFD."""
    return content.decode("utf-8-sig", errors="replace")


def find_delimiter(lines: list[str]) -> str:
    """The separator that most of the last lines use. A space stands for any run of white space."""
    last = [line.replace(",\t", ",") for line in lines if line.strip()][-50:]
    common = (mark for mark in _DELIMITERS if 2 * sum(line.count(mark) >= 2 for line in last) >= len(last))
    return next(common, " ")


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line, without quotes and padding."""
    if '"' in line:
        cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(None if delimiter == " " else delimiter)
    return [cell.strip() for cell in cells]


def read_rows(member: Member) -> list[list[str]]:
    """The rows of a small table, such as a list of labels, without the blank ones."""
    blocks = list(islice(member.blocks(MAX_SIDE_FILE_BYTES), 3))
    if sum(map(len, blocks)) >= MAX_SIDE_FILE_BYTES // 2:
        raise InputError(f"{member.name} is over {MAX_SIDE_FILE_BYTES >> 21} MB, too large for its kind.")
    lines = [decode(line) for line in b"".join(blocks).splitlines()]
    delimiter = find_delimiter(lines)
    return [row for line in lines if any(row := split(line, delimiter))]


def has_decimal_comma(cells: list[str]) -> bool | None:
    """Whether numbers are written like 1,5; None if no cell tells, as with 15, 1,500 or 1.500."""
    votes = sum(
        math.isnan(number(cell, False)) - math.isnan(number(cell, True))
        for cell in cells
        if "," in cell or "." in cell
    )
    return votes > 0 if votes else None


def number(cell: str, decimal_comma: bool) -> float:
    """The value of a cell, or NaN."""
    if not decimal_comma:
        try:
            return float(cell)
        except ValueError:
            pass
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    cell = cell.rstrip(",;")
    point, group = ",." if decimal_comma else ".,"
    if group in cell or " " in cell or "'" in cell:
        if not _GROUPED[decimal_comma].fullmatch(cell):
            return math.nan
        cell = re.sub(f"[{group} ']", "", cell)
    if cell.startswith("(") and cell.endswith(")"):
        cell = f"-{cell[1:-1]}"
    elif cell.endswith("-"):
        cell = f"-{cell[:-1]}"
    try:
        return float(cell.replace(point, "."))
    except ValueError:
        return math.nan


def moment_s(cell: str) -> float:
    """Seconds since 1970 for an ISO time (UTC unless it says otherwise), or since midnight for any other.

    A date that is not ISO is ignored, so that 01/02 need not be guessed. NaN if the cell holds no time.
    """
    if cell[4:5] == "-":
        try:
            moment = datetime.fromisoformat(cell.replace(" UTC", ""))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError:
            pass
    if not (clock := _CLOCK.search(cell)):
        return math.nan
    hours, minutes, seconds, fraction, milliseconds, half = clock.groups("0")
    hour = int(hours) if half == "0" else int(hours) % 12 + 12 * (half.lower() == "pm")
    return hour * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}") + int(milliseconds) / 1000
