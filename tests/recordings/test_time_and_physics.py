import numpy as np
import pytest

from har_stream.records import Span
from tests.recordings import exports
from tests.recordings.exports import EPOCH_S, HEADER, G, save, stroll, table, zipped
from tests.recordings.reading import SAMPLES, TIME_S, assert_reads_stroll, assert_refused, read

BARE = "time,ax,ay,az,gx,gy,gz"
RESTING = np.random.default_rng(0).normal([0, 0, 1, 0, 0, 0], 0.003, (30_000, 6))


@pytest.mark.parametrize("per_s", [1, 1e3, 1e6, 1e9])
@pytest.mark.parametrize("origin_s", [0, 1700, EPOCH_S])
def test_the_unit_of_time_is_inferred(per_s, origin_s, tmp_path):
    assert_reads_stroll(
        save(tmp_path / "a.csv", table(BARE, [(origin_s + TIME_S) * per_s, SAMPLES])), origin_s
    )


@pytest.mark.parametrize(
    ("written", "origin_s"),
    [
        ("2025-06-15T15:06:4{}.{}Z", EPOCH_S),
        ("2025-06-15 17:06:4{}.{}+02:00", EPOCH_S),
        ("2025-06-15 17:06:4{}.{} UTC+02:00", EPOCH_S),
        ("15:06:4{}:{}", 54400),
        ("06/15/2025 3:06:4{}.{} PM", 54400),
    ],
)
def test_times_in_text(written, origin_s, tmp_path):
    times = np.array([written.format(*f"{time_s:.3f}".split(".")) for time_s in TIME_S], object)
    assert_reads_stroll(save(tmp_path / "a.csv", table(BARE, [times, SAMPLES], "%s")), origin_s)


def test_jitter_repeats_and_disorder_are_mended(tmp_path):
    random = np.random.default_rng(0)
    time_s = np.concatenate([TIME_S + random.uniform(-0.003, 0.003, 1000)] * 2)[:1100]
    time_s = time_s[np.argsort(time_s + random.uniform(0, 0.05, 1100))]
    quality = assert_reads_stroll(exports.ours(tmp_path, time_s, stroll(time_s)), tolerance=0.04)
    assert quality.samples_dropped == 2 * 100


@pytest.mark.parametrize("within_s", [0, 1e-5])
@pytest.mark.parametrize("size", [4, 20])
def test_rows_stamped_in_bursts_are_evened_out(size, within_s, tmp_path):
    stamps_s = np.repeat(TIME_S[::size], size) + within_s * (np.arange(1000) % size)
    assert "bursts" in assert_reads_stroll(exports.ours(tmp_path, stamps_s, SAMPLES)).clock


def test_a_long_file_has_no_seam_between_blocks(tmp_path):
    time_s = np.arange(60_000) / 400
    for name in ("har-stream CSV", "Sensor Logger, iOS with Gravity"):
        path = exports.WRITERS[name](tmp_path, time_s, stroll(time_s))
        assert assert_reads_stroll(path, EPOCH_S * ("iOS" in name)).recorded_s == pytest.approx(150, abs=0.03)


@pytest.mark.parametrize("name", ["har-stream CSV", "phyphox, comma"])
def test_after_a_clock_reset_time_goes_on_and_nothing_is_lost(name, tmp_path):
    path = exports.WRITERS[name](tmp_path, np.tile(TIME_S[:400], 3), np.tile(SAMPLES[:400], (3, 1)))
    time_s, samples, recording = read(path)
    assert (recording.quality.clock_resets, recording.quality.gaps) == (2, 2)
    assert (np.diff(time_s) > 0).all()
    np.testing.assert_allclose(samples, np.tile(SAMPLES[:400:2], (3, 1)), atol=0.02)


def test_held_values_give_the_sensors_true_rate(tmp_path):
    samples = np.hstack([SAMPLES[:, :3], np.repeat(SAMPLES[::4, 3:], 4, axis=0)])
    quality = assert_reads_stroll(exports.ours(tmp_path, TIME_S, samples))
    assert (quality.acc_rate_hz, quality.gyro_rate_hz) == pytest.approx((100, 25), rel=0.01)
    assert_refused(
        exports.ours(tmp_path, TIME_S, np.repeat(SAMPLES[::25], 25, axis=0)), "gives 4 samples a second"
    )


def test_a_resting_sensor_that_repeats_itself_is_not_taken_for_a_slow_one(tmp_path):
    quality = read(exports.ours(tmp_path, TIME_S, RESTING[:1000].round(2)))[2].quality
    assert (quality.samples_held, quality.recorded_s) == (0, 10)


def test_sensors_on_alternate_rows(tmp_path):
    samples = SAMPLES.copy()
    samples[::2, :3] = samples[1::2, 3:] = np.nan
    text = table(HEADER, [TIME_S, samples]).replace("nan", "")
    assert assert_reads_stroll(save(tmp_path / "a.csv", text)).rows_skipped == 0


@pytest.mark.parametrize(
    ("header", "columns", "message"),
    [
        (HEADER, [TIME_S, SAMPLES - SAMPLES.mean(axis=0)], "has no gravity in it.*Switch on"),
        (BARE, [TIME_S, (SAMPLES - SAMPLES.mean(axis=0)) * G], "has no gravity in it"),
        ("time,ax,ay,az", [TIME_S, SAMPLES[:, :3]], "no gyroscope. Switch on"),
        (BARE[:-3], [TIME_S, SAMPLES[:, :5]], "no gyroscope. The columns gx, gy do not give"),
        ("time,gx,gy,gz", [TIME_S, SAMPLES[:, 3:]], "no readings of acceleration"),
        (HEADER, [TIME_S, SAMPLES * [1, 1, 1, 0, 0, 0]], "reads only zeros"),
        (HEADER, [TIME_S, SAMPLES * [G, G, G, 1, 1, 1]], "--acc-unit m/s2"),
        (HEADER.replace("_g,", "_m_s2,"), [TIME_S, SAMPLES], "--acc-unit g"),
        (HEADER, [TIME_S, SAMPLES * [1, 1, 1, 57, 57, 57]], "should be in rad/s.*look like deg/s"),
        (HEADER.replace("rad", "deg"), [TIME_S, SAMPLES], "should be in deg/s.*look like rad/s"),
        (BARE, [TIME_S, RESTING[:1000]], "values do not tell. Pass --gyro-unit"),
        (BARE.removeprefix("time,"), [SAMPLES], "there is no time column.*--rate"),
        (BARE, [np.arange(1000), SAMPLES], "unit that cannot be told"),
        (BARE, [EPOCH_S + np.floor(TIME_S), SAMPLES], "too coarse"),
        (HEADER, [TIME_S * 1000, SAMPLES], r"0.1 rows a second if it is in s \(--time-unit"),
        (BARE, [-TIME_S, SAMPLES], "does not increase"),
        (HEADER, [TIME_S[::20], SAMPLES[::20]], "gives 5 samples a second"),
        (HEADER, [TIME_S[:200], SAMPLES[:200]], "needs 2.56 s.*longest stretch is 2.00 s"),
        (BARE + ",b_acc_x,b_acc_y,b_acc_z", [TIME_S, SAMPLES, SAMPLES[:, :3]], "more than one acceleration"),
    ],
)
def test_what_could_only_be_misread_is_refused(header, columns, message, tmp_path):
    assert_refused(save(tmp_path / "a.csv", table(header, columns)), message)


def test_sensor_logger_without_gravity_is_told_which_switch(tmp_path):
    path = exports.sensor_logger(tmp_path, TIME_S, SAMPLES, platform="ios", streams="")
    assert_refused(path, "Switch on Accelerometer and Gravity")


def test_the_gyro_unit_is_told_from_motion_that_comes_late(tmp_path):
    samples = np.vstack([RESTING, SAMPLES]) * [1, 1, 1, *np.degrees([1, 1, 1])]
    _, found, _ = read(save(tmp_path / "a.csv", table(BARE, [np.arange(len(samples)) / 100, samples])))
    np.testing.assert_allclose(found[-400:], SAMPLES[-800::2], atol=0.02)


def test_a_unit_that_changes_midway_is_refused(tmp_path):
    time_s = np.arange(40_000) / 50
    samples = stroll(time_s) * np.where(time_s > 400, G, 1)[:, None]
    assert_refused(exports.ours(tmp_path, time_s, samples), r"From \d+ s on.*look like m/s2")


def test_a_wrong_gyro_unit_is_caught_after_a_long_rest(tmp_path):
    samples = np.vstack([RESTING, stroll(np.arange(9000) / 100) * [1, 1, 1, 150, 150, 150]])
    assert_refused(exports.ours(tmp_path, np.arange(len(samples)) / 100, samples), "reaches 105 rad/s")


@pytest.mark.parametrize("header", [HEADER, HEADER.replace("rad", "deg"), BARE])
def test_a_knock_on_the_table_says_nothing_of_the_gyro_unit(header, tmp_path):
    samples = RESTING[:3000].copy()
    samples[1000:1050] += np.random.default_rng(1).normal(0, 0.5, (50, 6))
    path = save(tmp_path / "a.csv", table(header, [np.arange(3000) / 100, samples]))
    if header == BARE:
        assert_refused(path, "values do not tell")
    else:
        assert read(path)[2].quality.recorded_s == 30


def test_clipping_and_a_short_sensor_are_reported(tmp_path):
    quality = read(exports.ours(tmp_path, TIME_S, np.clip(SAMPLES * [1, 1, 1, 7, 1, 1], -4.36, 4.36)))[
        2
    ].quality
    assert quality.samples_clipped > 100
    assert "gyroscope hit the end of its range" in quality.warnings[0]
    files = exports.phyphox_files(TIME_S, SAMPLES)
    files["Gyroscope.csv"] = exports.phyphox_files(TIME_S[:400], SAMPLES[:400])["Gyroscope.csv"]
    assert (
        "covers 10.0 s, the gyroscope 4.0 s" in read(zipped(tmp_path / "a.zip", files))[2].quality.warnings[0]
    )


def test_labels_from_a_column_end_at_changes_and_gaps(tmp_path):
    time_s = np.concatenate([np.arange(30_000), np.arange(31_000, 32_000)]) / 100
    labels = np.where(time_s < 2, "", np.where(time_s < 4, " Sitting down", "walking")).astype(object)
    path = save(tmp_path / "a.csv", table(HEADER + ",label", [time_s, stroll(time_s), labels], "%s"))
    assert read(path)[2].spans == [
        Span(2, 4, "sitting_down"),
        Span(4, 300, "walking"),
        Span(310, 320, "walking"),
    ]
    assert read(path, label="Rowing")[2].spans == [Span(0, 300, "rowing"), Span(310, 320, "rowing")]


@pytest.mark.parametrize(
    "text",
    [
        "start,end,label\n1.5,4,walking\n4,9,sitting\n",
        "\ufeffMy labels\r\n\r\nActivity;Start (s);End (s)\r\nSitting;4;9\r\nWalking;1,5;4\r\n",
        "0:01.5\t0:04\twalking\n0:04\t0:09\tsitting",
        "start_ms,end_ms,label\n1500,4000,walking\n4000,9000,sitting\n",
        "1750000001500,1750000004000,walking\n1750000004000,1750000009000,sitting\n",
        "2025-06-15T15:06:41.5,2025-06-15T15:06:44Z,walking\n2025-06-15 15:06:44,2025-06-15 15:06:49,Sitting",
    ],
)
def test_labels_from_a_file(text, tmp_path):
    path = exports.ours(tmp_path, EPOCH_S + TIME_S, SAMPLES)
    spans = read(path, labels=save(tmp_path / "labels.csv", text))[2].spans
    assert spans == [Span(EPOCH_S + 1.5, EPOCH_S + 4, "walking"), Span(EPOCH_S + 4, EPOCH_S + 9, "sitting")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,5,a\n4,9,b", "overlap"),
        ("5,1,a", "later end"),
        ("50,60,a", "labels nothing"),
        ("", "labels nothing"),
    ],
)
def test_a_wrong_label_file_is_refused(text, message, tmp_path):
    assert_refused(
        exports.ours(tmp_path, TIME_S, SAMPLES), message, labels=save(tmp_path / "labels.csv", text)
    )
