"""Files as people and spreadsheets save them."""

import contextlib
import gzip
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from har_stream.errors import InputError
from har_stream.formats import archive, cells
from har_stream.formats.headers import read_header
from tests.recordings.exports import HEADER, save, table, zipped
from tests.recordings.reading import SAMPLES, TIME_S, assert_reads_stroll, assert_refused, read

CLEAN = table(HEADER, [TIME_S, SAMPLES])
BODY = CLEAN.removeprefix(HEADER)


def with_line(line, at=500):
    lines = CLEAN.splitlines()
    return "\n".join([*lines[:at], line, *lines[at:]])


RESAVED = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "tabs after commas": CLEAN.replace(",", ",\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "unicode minus": CLEAN.replace("-", "\u2212"),
    "title rows": "sep=,\nMy walk; day 2,,,\nRange,2,250,100\n\n" + CLEAN,
    "upper case": CLEAN.upper(),
    "blank rows": CLEAN.replace("\n", "\n\n") + "  \n",
    "trailing separators": HEADER + BODY[0] + BODY[1:].replace("\n", ",\n"),
    "units row": "Time,Acc X,Acc Y,Acc Z,Gyro X,Gyro Y,Gyro Z\ns,g,g,g,rad/s,rad/s,rad/s" + BODY,
    "groups row": ",Accelerometer,,,Gyroscope,,\ntime,x,y,z,x,y,z" + BODY,
    "reversed columns": "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines()),
    "label only where set": HEADER + ",label" + BODY.replace("\n5.000", ",walking\n5.000"),
    "windows-1252 header": (HEADER.replace("time_s", "time (s) \xb0") + BODY).encode("cp1252"),
}


@pytest.mark.parametrize("name", RESAVED)
def test_a_resaved_file_gives_the_same_samples(name, tmp_path):
    _, clean, _ = read(save(tmp_path / "clean.csv", CLEAN))
    _, samples, recording = read(save(tmp_path / "other.csv", RESAVED[name]))
    np.testing.assert_array_equal(samples, clean)
    assert recording.quality.rows_skipped == 0


@pytest.mark.parametrize(
    "line",
    [
        HEADER,
        "Rebooting...",
        ",,,,,,",
        '"an open quote',
        "4.985,0.9",
        "Total,1,2,3,4,5,6",
        "9999,1,0,0,0,0,0",
        "1,2," * 9,
    ],
)
def test_a_bad_row_is_skipped_and_counted(line, tmp_path):
    assert assert_reads_stroll(save(tmp_path / "a.csv", with_line(line))).rows_skipped == 1


@pytest.mark.parametrize("cell", ["", "NaN", "#DIV/0!", "∞", "inf", "1e30"])
def test_a_bad_cell_loses_only_its_reading_and_is_counted(cell, tmp_path):
    text = re.sub(r"\n5\.000000,[^,]*", f"\n5.000000,{cell}", CLEAN)
    quality = assert_reads_stroll(save(tmp_path / "a.csv", text))
    assert quality.rows_skipped + quality.samples_dropped == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (HEADER, "no rows of numbers"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace(".", ","), "decimal commas"),
        (gzip.compress(CLEAN.encode())[:-900], "damaged or cut short"),
        (b"PK\x03\x04 and no more", "damaged or incomplete zip"),
        (with_line("1" * (archive.MAX_LINE_BYTES + 1)), "line of over 65536 bytes"),
        ('[{"sensor":"Gyroscope"},' * 9000, "export as CSV"),
        (gzip.compress(CLEAN.encode() + b"\n" * (40 << 20)), "expands to over 200 times"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, message, tmp_path):
    assert_refused(save(tmp_path / "a.csv", content), message)


def test_zips_are_refused_past_the_limits_or_without_motion(tmp_path, monkeypatch):
    assert_refused(zipped(tmp_path / "a.zip", {"a.csv": "\n" * (300 << 20)}), "expands to over 200 times")
    assert_refused(zipped(tmp_path / "a.xlsx", {"[Content_Types].xml": "<a/>"}), "save it as CSV")
    assert_refused(zipped(tmp_path / "b.zip", {"a.txt": "hello"}), "no accelerometer or gyroscope table")
    assert_refused(zipped(tmp_path / "d.zip", {"//a/b.csv": CLEAN}), "unusual compression or paths")
    assert_refused(tmp_path / "missing.zip", "does not exist")
    monkeypatch.setattr(archive, "MAX_FILES", 2)
    assert_refused(zipped(tmp_path / "c.zip", dict.fromkeys("abc", CLEAN)), "over 2 files")


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("gyro_z_deg_s", ("gyro", 2, "deg/s")),
        ("Linear Acceleration x (m/s^2)", ("linear", 0, "m/s2")),
        ("y-axis (g)", ("axis", 1, "g")),
        ("AsX(°/s)", ("gyro", 0, "deg/s")),
        ("left_ankle.AccelZ [mg]", ("acc", 2, "mg")),
        ("Time (µs)", ("time", None, "us")),
        ("arrival_time_ms", ("time", None, "ms")),
        ("time_delta_ms", None),
        ("Magnetic field x (µT)", None),
        ("X (µT)", None),
        ("Rotation X (deg)", None),
        ("Latitude", None),
        ("temp", None),
    ],
)
def test_headers(name, meaning):
    column = read_header(name)
    assert (column and column[:3]) == meaning


@settings(derandomize=True, max_examples=100)
@given(st.floats(-1e7, 1e7), st.booleans(), st.sampled_from([".3f", ",.3f", ".9E"]))
def test_numbers_are_read_in_either_style(value, decimal_comma, style):
    text = format(value, style)
    written = text.translate(str.maketrans(",.", ".,")) if decimal_comma else text
    assert cells.number(written, decimal_comma) == float(text.replace(",", ""))


@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.integers(0, 400) | st.integers(0, len(CLEAN)), st.integers(0, 40), st.text('0123456789,;.-e:" \n\r\0x')
)
def test_damage_anywhere_gives_finite_samples_or_an_input_error(tmp_path_factory, at, size, noise):
    path = save(tmp_path_factory.getbasetemp() / "damaged.csv", CLEAN[:at] + noise + CLEAN[at + size :])
    with contextlib.suppress(InputError):
        time_s, samples, _ = read(path)
        assert np.isfinite(samples).all()
        assert (np.diff(time_s) > 0).all()
