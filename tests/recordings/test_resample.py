import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from har_stream.errors import InputError
from har_stream.signal.resample import MAX_WAITING_SAMPLES, Resampler


def motion(time_s, frequency_hz=2.0):
    return np.sin(2 * np.pi * frequency_hz * np.asarray(time_s)[:, None] + np.arange(6))


def stretches(runs):
    """(start_s, samples) of each stretch between gaps."""
    starts = [index for index, run in enumerate(runs) if run.after_gap]
    return [
        (runs[start].start_s, np.concatenate([run.samples for run in runs[start:end]]))
        for start, end in zip(starts, [*starts[1:], len(runs)], strict=False)
    ]


def resampled(time_s, samples):
    resampler = Resampler()
    return stretches(resampler.push(time_s, samples) + resampler.flush()), resampler


def assert_same(found, expected):
    assert [start_s for start_s, _ in found] == [start_s for start_s, _ in expected]
    for (_, ours), (_, theirs) in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("origin_s", [0.0, 0.013, 1_750_000_000.007])
def test_samples_on_the_grid_come_out_unchanged_and_at_once(origin_s):
    samples = np.random.default_rng(0).normal(size=(200, 6)).astype(np.float32)
    time_s = origin_s + np.arange(200) / 50
    resampler = Resampler()
    for start in range(0, 200, 10):
        [run] = resampler.push(time_s[start : start + 10], samples[start : start + 10])
        np.testing.assert_array_equal(run.samples, samples[start : start + 10])
        assert run.start_s == pytest.approx(time_s[start], abs=1e-6)
        assert run.after_gap == (start == 0)


@pytest.mark.parametrize("rate_hz", [20, 25, 47.3, 60, 104, 400, 1000])
@pytest.mark.parametrize("jitter", [0, 0.2])
def test_any_rate_gives_the_signal_on_the_grid(rate_hz, jitter):
    count = int(10 * rate_hz)
    time_s = (np.arange(count) + np.random.default_rng(0).uniform(-jitter, jitter, count)) / rate_hz
    [(start_s, samples)], resampler = resampled(time_s, motion(time_s))
    assert len(samples) == pytest.approx(500, abs=3)
    error = samples - motion(start_s + np.arange(len(samples)) / 50)
    assert error.std() < 0.02
    assert resampler.acc_rate_hz == pytest.approx(rate_hz, rel=0.01)


@pytest.mark.parametrize(("rate_hz", "vibration_hz"), [(100, 48), (119, 40), (400, 52), (1000, 301)])
def test_vibration_does_not_alias_into_slow_motion(rate_hz, vibration_hz):
    time_s = np.arange(5 * rate_hz) / rate_hz
    [(_, samples)], _ = resampled(time_s, motion(time_s, vibration_hz))
    assert np.abs(samples[5:-5]).max() < 0.02


def test_gaps_and_clock_resets_end_a_run_and_small_holes_do_not():
    time_s = np.concatenate(
        [np.arange(100, 102, 0.01), np.arange(102.1, 103.995, 0.01), np.arange(105, 107, 0.01)]
    )
    time_s = np.concatenate([time_s, np.arange(0, 2, 0.01)])
    found, resampler = resampled(time_s, motion(time_s))
    assert [(start_s, len(samples)) for start_s, samples in found] == [(100, 200), (105, 100), (0, 100)]
    assert resampler.gaps == 2


def test_repeated_late_and_invalid_samples_are_dropped_and_counted():
    time_s = np.arange(200) / 50
    resampler = Resampler()
    runs = resampler.push(time_s[:100], motion(time_s[:100]))
    runs += resampler.push(time_s[50:100], np.zeros((50, 6)))
    runs += resampler.push([np.nan, 1.99, 1.995], [[0] * 6, [np.inf] * 6, [1e300] * 6])
    runs += resampler.push(time_s[100:], motion(time_s[100:]))
    assert_same(stretches(runs), resampled(time_s, motion(time_s))[0])
    assert (resampler.late, resampler.invalid, resampler.dropped) == (50, 3, 53)


STEPS_S = st.sampled_from([0.02] * 4 + [0.01] * 6 + [0.001, 0.0, -0.01, 0.037, 0.2, 0.6, -9.0])
CLOCKS = st.lists(st.tuples(STEPS_S, st.integers(1, 30)), min_size=1, max_size=12).map(
    lambda spells: np.cumsum([step_s for step_s, count in spells for _ in range(count)])
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(CLOCKS, st.integers(1, 40))
def test_chunking_and_saving_state_never_change_the_output(time_s, size):
    runs, state = [], Resampler().state()
    for start in range(0, len(time_s), size):
        resampler = Resampler()
        resampler.restore(state)
        runs += resampler.push(time_s[start : start + size], motion(time_s[start : start + size]))
        state = resampler.state()
    found = stretches(runs + resampler.flush())
    assert_same(found, resampled(time_s, motion(time_s))[0])
    assert all(np.abs(samples).max() < 2 for _, samples in found)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(CLOCKS, CLOCKS, st.integers(1, 40), st.integers(1, 40))
def test_the_order_in_which_two_sensors_arrive_never_changes_the_output(acc_s, gyro_s, acc_size, gyro_size):
    def pushed(acc_size, gyro_size):
        resampler, runs = Resampler(), []
        for turn in range(400 // min(acc_size, gyro_size)):
            time_s = acc_s[turn * acc_size :][:acc_size]
            runs += resampler.push_acc(time_s, motion(time_s)[:, :3])
            time_s = gyro_s[turn * gyro_size :][:gyro_size]
            runs += resampler.push_gyro(time_s, motion(time_s)[:, 3:])
        return stretches(runs + resampler.flush())

    assert_same(pushed(acc_size, gyro_size), pushed(400, 400))


def test_each_sensor_follows_its_own_clock_and_a_gap_in_one_is_a_gap_in_both():
    acc_s = np.concatenate([np.arange(0, 4, 1 / 104), np.arange(5, 9, 1 / 104)])
    gyro_s = np.arange(0.3, 9, 1 / 25)
    resampler = Resampler()
    runs = resampler.push_acc(acc_s, motion(acc_s)[:, :3]) + resampler.push_gyro(
        gyro_s, motion(gyro_s)[:, 3:]
    )
    found = stretches(runs + resampler.flush())
    assert [start_s for start_s, _ in found] == [0.3, 5]
    for start_s, samples in found:
        np.testing.assert_allclose(samples, motion(start_s + np.arange(len(samples)) / 50), atol=0.03)
    assert (resampler.acc_rate_hz, resampler.gyro_rate_hz) == pytest.approx((104, 25))


def test_one_sensors_wrong_timestamp_does_not_stop_the_stream_for_good():
    resampler, runs = Resampler(), []
    for second in range(100, 200):
        time_s = second + np.arange(100) / 100
        runs += resampler.push_gyro(time_s, motion(time_s)[:, 3:])
        runs += resampler.push_acc(np.where(time_s == 110, 0, time_s), motion(time_s)[:, :3])
    assert runs[-1].start_s > 198


@pytest.mark.parametrize("rate_hz", [0.1, 2, 5])
def test_a_slow_stream_gives_no_window_and_is_told_its_rate(rate_hz):
    time_s = np.concatenate([np.arange(500) / 50, 10 + np.arange(100) / rate_hz])
    found, resampler = resampled(time_s, motion(time_s))
    assert sum(len(samples) for _, samples in found) < 500 + 64
    with pytest.raises(InputError, match=f"gives {rate_hz} samples a second"):
        resampler.check()


def test_a_missing_sensor_is_named_and_memory_stays_bounded():
    resampler = Resampler()
    for second in range(100):
        time_s = second + np.arange(100) / 100
        assert resampler.push_acc(time_s, motion(time_s)[:, :3]) == []
    with pytest.raises(InputError, match="Switch the gyroscope on"):
        resampler.check()
    assert len(resampler.state()) < 40 * MAX_WAITING_SAMPLES
    assert resampler.unmatched == 9900 - MAX_WAITING_SAMPLES


def test_a_foreign_state_is_refused():
    with pytest.raises(InputError, match="not a resampler's state"):
        Resampler().restore(b"\x93\x01\x02\x03")


@pytest.mark.parametrize("rate_hz", [30, 100])
def test_overshoot_stays_within_what_the_recognizer_takes(rate_hz):
    time_s = np.arange(5 * rate_hz) / rate_hz
    [(_, samples)], _ = resampled(time_s, 999 * np.sign(motion(time_s)))
    assert 999 <= np.abs(samples).max() <= 1000
