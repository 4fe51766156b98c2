import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from har_stream.errors import InputError
from har_stream.formats.lines import MAX_LINE_BYTES, LineDecoder
from har_stream.formats.options import ReadOptions
from tests.live.parts import gait, printed

ROWS = gait(6)
G, DEG = 9.80665, 180 / np.pi
BOOT_NOISE = b"\xff\xfe\x00l\x9c\r\nrst cause:2, boot mode:(3,6)\r\nload 0x4010f000, len 3460, room 16\r\n"


def decode(data, block_bytes=None, **stated):
    decoder, size = LineDecoder(ReadOptions(**stated)), block_bytes or len(data)
    readings = [each for at in range(0, len(data), size) for each in decoder.feed(data[at : at + size])]
    decoder.end()
    return table(readings), decoder


def table(readings):
    return np.vstack([np.empty((0, 7)), *(np.column_stack([each.time_s, each.values]) for each in readings)])


def scaled(time=1.0, acc=1.0, gyro=1.0, rows=ROWS):
    return rows * [time, acc, acc, acc, gyro, gyro, gyro]


def joined(separator, count=7, end="\n"):
    return separator.join(["{:.4f}"] * count) + end


PLOTTER = "AccelX:{1:.3f},AccelY:{2:.3f},AccelZ:{3:.3f}, GyroX:{4:.3f},GyroY:{5:.3f},GyroZ:{6:.3f}\r\n"
BASIC_READINGS = (
    "Acceleration X: {1:.3f}, Y: {2:.3f}, Z: {3:.3f} m/s^2\r\n"
    "Rotation X: {4:.3f}, Y: {5:.3f}, Z: {6:.3f} rad/s\r\n"
    "Temperature: 24.10 degC\r\n\r\n"
)
RAW = printed(
    scaled(acc=16384, gyro=131 * DEG), "a/g:\t{1:.0f}\t{2:.0f}\t{3:.0f}\t{4:.0f}\t{5:.0f}\t{6:.0f}\r\n"
)
UNTIMED = {"rate_hz": 50}
STREAMS = {
    "seven numbers": (printed(ROWS), {}),
    "boot noise": (BOOT_NOISE + printed(ROWS), {}),
    "tabs": (printed(ROWS, joined("\t")), {}),
    "spaces": (printed(ROWS, "  " + joined("   ")), {}),
    "comma and tab": (printed(ROWS, joined(",\t", end=",\r")), {}),
    "decimal commas": (printed(ROWS, joined(";")).replace(b".", b","), {}),
    "millis and deg/s": (printed(scaled(1000, 1, DEG)), {}),
    "micros and m/s2": (printed(scaled(1e6, G)), {}),
    "seconds and fast deg/s": (printed(scaled(gyro=DEG)), {"gyro_unit": "deg/s"}),
    "six numbers": (printed(scaled(gyro=DEG)[:, 1:]), UNTIMED),
    "header": (
        "\ufeff Gyr_x, Gyr_y, Gyr_z, Accel_x, Accel_y, Accel_z\n".encode()
        + printed(ROWS[:, [4, 5, 6, 1, 2, 3]]),
        UNTIMED,
    ),
    "header with units and labels": (
        b"# a title\ntime_ms,acc_x_m_s2,acc_y_m_s2,acc_z_m_s2,gyro_x_deg_s,gyro_y_deg_s,gyro_z_deg_s,label\n"
        + printed(scaled(1000, G, DEG)[:99], joined(",", end=",\n"))
        + printed(scaled(1000, G, DEG)[99:], joined(",", end=',"set 2, fast"\n')),
        {},
    ),
    "chosen columns": (printed(np.insert(ROWS, 4, 24.1, axis=1)), {"columns": tuple("1234678")}),
    "a sample counter": (printed(scaled(time=50)), UNTIMED),
    "Adafruit plotter": (printed(scaled(acc=G), PLOTTER), UNTIMED),
    "Adafruit basic readings": (
        b"Gyro range set to: +- 500 deg/s\r\n" + printed(scaled(acc=G), BASIC_READINGS),
        UNTIMED,
    ),
    "grouped names": (printed(ROWS, "t={:.2f} Acc: {:.3f},{:.3f},{:.3f} Gyro: {:.3f},{:.3f},{:.3f}\n"), {}),
    "JSON": (printed(ROWS, '{{"t":{},"ax":{},"ay":{},"az":{},"gx":{},"gy":{},"gz":{}}}\n'), {}),
    "raw counts": (RAW, UNTIMED | {"acc_unit": "16384", "gyro_unit": "131"}),
}


@pytest.mark.parametrize("block_bytes", [None, 61])
@pytest.mark.parametrize("name", STREAMS)
def test_every_kind_of_line_gives_the_same_samples(name, block_bytes):
    data, stated = STREAMS[name]
    rows, decoder = decode(data, block_bytes, **stated)
    assert (decoder.problem, decoder.skipped) == (None, 0)
    np.testing.assert_allclose(rows, ROWS, atol=1e-3)


REFUSED = {
    "three numbers": (printed(ROWS[:, 1:4], joined("\t", 3)), {}, "gyroscope is needed"),
    "named acceleration": (printed(ROWS, "ax:{1:.2f} ay:{2:.2f} az:{3:.2f}\n"), {}, "no gyroscope"),
    "magnetometer": (b"ax,ay,az,mx,my,mz\n" + printed(ROWS[:, 1:]), UNTIMED, "no gyroscope"),
    "nine numbers": (printed(ROWS[:, [1, 2, 3, 4, 5, 6, 4, 5, 6]]), {}, "9 numbers.*--columns"),
    "a column that is not there": (printed(ROWS), {"columns": tuple("123459")}, "column 9"),
    "temperature, not time": (printed(np.insert(ROWS[:, 1:], 3, 24.1, axis=1)), {}, "does not advance"),
    "counts with no scale": (RAW, UNTIMED, "--acc-unit 16384"),
    "gyroscope counts with no scale": (RAW * 2, UNTIMED | {"acc_unit": "16384"}, "--gyro-unit"),
    "a wrong unit": (printed(scaled(acc=G)), {"acc_unit": "g"}, "look like m/s2"),
    "no gravity": (printed(ROWS - [0, 0.98, -0.1, 0.15, 0, 0, 0]), {}, "must include gravity"),
    "a file with no time": (printed(ROWS[:, 1:]), {}, "--rate"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_stream_that_cannot_be_used_gives_no_samples_and_says_why(name):
    data, stated, words = REFUSED[name]
    rows, decoder = decode(data, 500, **stated)
    assert len(rows) == 0
    assert re.search(words, decoder.problem)


@pytest.mark.parametrize(
    "stated", [{"rate_hz": 5}, {"acc_unit": "furlong"}, {"time_unit": "h"}, {"columns": tuple("112345")}]
)
def test_wrong_flags_are_refused_before_any_line(stated):
    with pytest.raises(InputError):
        LineDecoder(ReadOptions(**stated))


def test_a_line_counts_only_once_its_end_is_in():
    decoder = LineDecoder(ReadOptions())
    decoder.feed(printed(ROWS))
    assert decoder.feed(b"6.00,1,0,0,0,0,0.1") == []
    assert table(decoder.feed(b"25\n"))[0, 6] == 0.125


@pytest.mark.parametrize(
    "damage",
    [
        b"MPU6050 Found!\n",
        b"3.01,1,0,0,0\n",
        b"3.01,1,0,0,0,0,03.02,1,0,0,0,0,0\n",
        b"3.01,1,0,nan,0,0,0\n",
        b"3.01,1,0,ovf,0,0,0\n" * 9,
        b"3.01,1,0,\xff\xfe,0,0,0\n",
    ],
)
def test_damaged_lines_are_counted_and_cost_no_other(damage):
    rows, decoder = decode(printed(ROWS[:151]) + damage + printed(ROWS[151:]), 100)
    np.testing.assert_allclose(rows, ROWS, atol=1e-3)
    assert decoder.skipped == damage.count(b"\n")


def test_an_endless_line_is_skipped():
    rows, _ = decode(printed(ROWS[:151]) + b"3.01,1,0,0,0,0,0" + b"0" * 9 * MAX_LINE_BYTES + b"\n", 1000)
    assert len(rows) == 151


def test_a_line_cut_by_unplugging_is_not_joined_to_the_next():
    decoder = LineDecoder(ReadOptions())
    decoder.feed(printed(ROWS) + b"6.00,1,0,0,0,0,0.")
    decoder.reconnect()
    assert decoder.feed(b"5\n") == []


def test_units_are_judged_again_after_unplugging():
    decoder = LineDecoder(ReadOptions())
    decoder.feed(printed(ROWS))
    decoder.reconnect()
    np.testing.assert_allclose(table(decoder.feed(printed(scaled(1000, G)))), ROWS, atol=1e-3)


def test_a_sensor_that_comes_loose_is_reported_until_it_is_back():
    decoder = LineDecoder(ReadOptions())
    decoder.feed(printed(ROWS[:100]))
    assert decoder.feed(printed(scaled(acc=0, gyro=0)[100:200])) == []
    assert "wires" in decoder.problem
    assert len(table(decoder.feed(printed(ROWS[200:])))) == 100
    assert decoder.problem is None


def test_another_sketch_is_followed():
    rows, _ = decode(printed(ROWS) + BOOT_NOISE + printed(scaled(acc=G), PLOTTER), **UNTIMED)
    np.testing.assert_allclose(rows[:, 1:], np.tile(ROWS[:, 1:], (2, 1)), atol=1e-3)


def arriving(decoder, rows, start_s=0.0, first_wait_s=0.0, burst_lines=9):
    """Feed untimed lines in bursts, as USB does, each a little late."""
    delays_s, readings = np.random.default_rng(0).uniform(0, 0.02, len(rows)), []
    for first in range(0, len(rows), burst_lines):
        burst = rows[first : first + burst_lines]
        arrival_s = start_s + burst[-1, 0] + delays_s[first]
        readings += decoder.feed(printed(burst[:, 1:]), arrival_s, 0.01 if first else first_wait_s)
    return table(readings)


@pytest.mark.parametrize(("stated", "expected_hz"), [({}, 104), (UNTIMED, 50)])
def test_the_rate_is_measured_unless_it_is_stated(stated, expected_hz):
    sent = gait(30, 104)
    rows = arriving(LineDecoder(ReadOptions(**stated)), sent)
    assert len(rows) == len(sent)
    np.testing.assert_allclose(1 / np.diff(rows[:, 0]), expected_hz, rtol=0.015)


def test_a_pause_between_untimed_lines_is_a_gap_and_does_not_lower_the_rate():
    decoder = LineDecoder(ReadOptions())
    before, after = arriving(decoder, ROWS), arriving(decoder, gait(15), start_s=10, first_wait_s=4)
    assert after[0, 0] - before[-1, 0] == pytest.approx(4, abs=0.3)
    np.testing.assert_allclose(1 / np.diff(after[:, 0]), 50, rtol=0.015)


@pytest.mark.parametrize("gyro", [1, DEG])
def test_a_board_that_starts_at_rest_flows_at_once_and_gets_its_unit_when_it_moves(gyro):
    rest = np.tile([0, 0, 0, 1, 0.001, 0.002, 0], (100, 1))
    decoder = LineDecoder(ReadOptions(rate_hz=50))
    assert len(arriving(decoder, scaled(gyro=gyro, rows=rest))) == len(rest)
    np.testing.assert_allclose(arriving(decoder, scaled(gyro=gyro))[:, 1:], ROWS[:, 1:], atol=1e-3)


def test_seven_plain_numbers_are_in_rad_s_until_no_gyroscope_could_read_them():
    garbled = ROWS.copy()
    garbled[150, 5] = 123
    np.testing.assert_allclose(decode(printed(garbled), 200)[0], garbled, atol=1e-3)
    brisk = scaled(gyro=3)
    np.testing.assert_allclose(decode(printed(scaled(gyro=DEG, rows=brisk)), 200)[0], brisk, atol=1e-3)


PIECES = [b"\n", b",", b":", b"\t", b" ", b"1", b"-0.5", b"1e999", b"ax", b"Gyro:", b"Y", b"t=", b"\xff"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=40), st.integers(1, 300))
def test_no_noise_stops_the_samples_that_follow_it(pieces, block_bytes):
    noise = b"".join(pieces) + b"\n"
    rows, _ = decode(noise * 12 + printed(ROWS[:200]), block_bytes)
    np.testing.assert_allclose(rows[-50:], ROWS[150:200], atol=1e-3)
