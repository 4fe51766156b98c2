import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from har_stream.errors import InputError
from har_stream.formats.message_reader import MessageReader
from har_stream.formats.messages import MAX_MESSAGE_BYTES, parse_command, parse_message
from har_stream.pipeline.device import Device
from tests.daemon.phones import sensor_logger, sensor_spot
from tests.daemon.rig import payloads, seconds


def read(messages, reader=None):
    reader, device = reader or MessageReader(), Device("test")
    readings = [each for message in messages for each in reader.read(parse_message(message))]
    return [run for each in readings for run in device.receive(each)]


def samples_of(runs):
    return np.concatenate([run.samples for run in runs])


def starts(runs):
    return [run.start_s for run in runs if run.after_gap]


@pytest.mark.parametrize("size", [1, 7, 50, 300])
def test_our_json_carries_samples_exactly(size):
    assert np.array_equal(samples_of(read(payloads(seconds(0, 6), size=size))), seconds(0, 6).samples)


@pytest.mark.parametrize(
    ("streams", "accuracy", "platform"),
    [
        (["accelerometer", "totalacceleration"], False, None),
        (["accelerometer", "accelerometeruncalibrated"], False, None),
        (["accelerometer", "gravity"], True, None),
        (["accelerometer", "gravity"], True, "ios"),
        (["accelerometer", "gravity"], False, "standardised"),
        (["ios:accelerometer", "ios:accelerometeruncalibrated"], False, None),
        (["ios:accelerometer", "ios:gravity", "ios:accelerometeruncalibrated"], False, "android"),
        (["ios:accelerometer", "ios:gravity"], False, "ios"),
    ],
)
def test_sensor_logger_comes_out_in_g_with_the_android_sign(streams, accuracy, platform):
    truth = seconds(0, 3).samples
    messages = [
        sensor_logger(truth[at : at + 50], at, [*streams, "gyroscope"], accuracy=accuracy)
        for at in (0, 50, 100)
    ]
    assert samples_of(read(messages, MessageReader(platform))) == pytest.approx(truth, abs=1e-5)


@pytest.mark.parametrize(
    ("streams", "advice"),
    [(["ios:accelerometer"], "without gravity"), (["ios:accelerometer", "ios:gravity"], "--platform")],
)
def test_sensor_logger_is_told_what_is_missing(streams, advice):
    with pytest.raises(InputError, match=advice):
        read([sensor_logger(seconds(0, 1).samples, 0, [*streams, "gyroscope"])])


def test_messages_without_motion_give_nothing():
    test_button = b'{"deviceId": "a", "payload": [{"name": "test", "time": 1, "values": []}]}'
    light = b'{"type": "android.sensor.light", "timestamp": 1, "values": [3]}'
    assert read([test_button, light, b'{"samples": []}']) == []


def test_sensor_spot_pairs_sensors_that_run_apart():
    truth = seconds(0, 2).samples
    messages = list(sensor_spot(truth))
    assert samples_of(read(messages[::2] + messages[1::2])) == pytest.approx(truth, abs=1e-5)


@pytest.mark.parametrize(
    "order",
    [
        [0, 1, 1, 2, 3, 3, 3, 4, 5, 6, 7, 8, 9, 10, 11],
        [*range(10), *range(12)],
        [0, 2, 1, 3, 4, 7, 6, 5, 8, 10, 10, 9, 11],
    ],
    ids=["repeated", "resent after reconnecting", "swapped"],
)
def test_repeats_and_swaps_change_nothing(order):
    messages, reader = payloads(seconds(0, 12)), MessageReader()
    runs = read([messages[index] for index in order], reader)
    assert np.array_equal(samples_of(runs), seconds(0, 12).samples)
    assert (starts(runs), reader.repeats) == ([0], len(order) - 12)


@pytest.mark.parametrize("stray_s", [-1000, 1e9])
def test_one_stray_time_breaks_nothing(stray_s):
    messages, reader = payloads(seconds(0, 6)), MessageReader()
    runs = read([*messages[:3], *payloads(seconds(0, 1, stray_s)), *messages[3:]], reader)
    assert (starts(runs), len(samples_of(runs)), reader.strays) == ([0], 300, 1)


@pytest.mark.parametrize("again_s", [0, 41, 1000])
def test_a_gap_or_restart_loses_no_sample(again_s):
    runs = read(payloads(seconds(0, 40), seconds(0, 40, again_s)))
    assert (starts(runs), len(samples_of(runs))) == ([0, again_s], 4000)


@pytest.mark.parametrize(
    ("scale", "advice"),
    [([9.81] * 3 + [1] * 3, "m/s2"), ([0.1] * 3 + [1] * 3, "no gravity"), ([1] * 3 + [200] * 3, "deg/s")],
)
def test_wrong_units_are_refused_before_the_first_window(scale, advice):
    run = seconds(0, 2)
    with pytest.raises(InputError, match=advice):
        read(payloads(run._replace(samples=run.samples * np.float32(scale))))


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff\xfe",
        b"[]",
        b"{}",
        b'{"samples": [[1, 2, 3]]}',
        b'{"samples": [[0, NaN, 0, 1, 0, 0, 0]]}',
        b'{"samples": [[0, 1e999, 0, 1, 0, 0, 0]]}',
        b'{"payload": [{"name": "gravity", "values": {"latitude": 12.3456}}]}',
        b'{"type": "android.sensor.gyroscope", "timestamp": 1, "values": [1]}',
        pytest.param(b'{"x":' + b"[" * 100_000, id="deep"),
        pytest.param(b'{"samples": []}' + b" " * MAX_MESSAGE_BYTES, id="large"),
    ],
)
def test_bad_messages_are_refused_and_not_quoted(payload):
    for parse in (parse_message, parse_command):
        with pytest.raises(InputError) as refusal:
            parse(payload)
        assert "12.3456" not in str(refusal.value)


NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.floats(-2, 2) | st.integers(-(2**70), 2**70)
ENTRIES = st.fixed_dictionaries(
    {
        "name": st.sampled_from(["accelerometer", "gravity", "gyroscope", "accelerometeruncalibrated"]),
        "time": NUMBERS,
        "values": st.fixed_dictionaries(dict.fromkeys("xyz", NUMBERS)),
    }
)
BODIES = st.fixed_dictionaries(
    {"samples": st.lists(st.lists(NUMBERS, min_size=7, max_size=7), max_size=4)}
) | st.fixed_dictionaries({"payload": st.lists(ENTRIES, max_size=6)})


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(BODIES, max_size=5))
def test_any_numbers_are_refused_or_come_out_finite(bodies):
    reader, device = MessageReader("ios"), Device("test")
    for body in bodies:
        with suppress(InputError):
            for readings in reader.read(parse_message(json.dumps(body).encode())):
                assert all(np.isfinite(run.samples).all() for run in device.receive(readings))
