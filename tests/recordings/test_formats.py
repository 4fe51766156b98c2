import numpy as np
import pytest

from har_stream.formats.recording import open_recordings
from har_stream.records import Span
from tests.recordings import exports
from tests.recordings.exports import EPOCH_S, save, stroll, table, zipped
from tests.recordings.reading import SAMPLES, TIME_S, assert_reads_stroll, assert_refused, read
from tests.support import data_set


@pytest.mark.parametrize("name", exports.WRITERS)
def test_every_format_gives_the_same_samples_with_no_flags(name, tmp_path):
    origin_s = EPOCH_S if name.startswith(("Sensor", "Meta", "table, ISO")) else 5 * name.endswith("no units")
    quality = assert_reads_stroll(exports.WRITERS[name](tmp_path, TIME_S, SAMPLES), origin_s)
    assert quality.format == name.split(",")[0]
    assert (quality.acc_rate_hz, quality.gyro_rate_hz) == pytest.approx((100, 100), rel=0.01)
    assert (quality.rows_skipped, quality.warnings) == (0, ())


@pytest.mark.parametrize(
    ("streams", "chosen"),
    [
        (
            "TotalAcceleration Gravity AccelerometerUncalibrated GyroscopeUncalibrated",
            "TotalAcceleration.csv",
        ),
        ("Gravity AccelerometerUncalibrated Magnetometer", "Accelerometer.csv plus x, y, z in Gravity.csv"),
        ("AccelerometerUncalibrated", "AccelerometerUncalibrated.csv"),
    ],
)
def test_sensor_logger_falls_back_in_order(streams, chosen, tmp_path):
    path = exports.sensor_logger(tmp_path, TIME_S, SAMPLES, platform="android", streams=streams)
    assert assert_reads_stroll(path, EPOCH_S).acceleration == f"x, y, z in {chosen}"


@pytest.mark.parametrize(
    ("platform", "streams"),
    [
        ("ios", "Gravity"),
        ("ios", "AccelerometerUncalibrated"),
        ("android", "TotalAcceleration"),
        ("android", "Gravity AccelerometerUncalibrated"),
    ],
)
def test_sensor_logger_rezipped_without_metadata_has_its_sign_inferred(platform, streams, tmp_path):
    files = exports.sensor_logger_files(TIME_S, SAMPLES, platform, streams)
    del files["Metadata.csv"]
    files = {f"My walk/{name}": text for name, text in files.items()} | {"__MACOSX/._Gyroscope.csv": "\0\5"}
    assert "inferred" in assert_reads_stroll(zipped(tmp_path / "a.zip", files), EPOCH_S).sign


def test_one_file_of_an_export_brings_in_its_partners(tmp_path):
    for name, text in exports.sensor_logger_files(TIME_S, SAMPLES, "ios", "Gravity").items():
        save(tmp_path / name, text)
    assert_reads_stroll(tmp_path / "Accelerometer.csv", EPOCH_S)


def test_a_time_column_rounded_by_a_spreadsheet_gives_way_in_every_file(tmp_path):
    files = exports.sensor_logger_files(TIME_S, SAMPLES, "android", "TotalAcceleration")
    header, *rows = files["Gyroscope.csv"].splitlines()
    files["Gyroscope.csv"] = "\n".join([header, *("1.75E+18," + row.split(",", 1)[1] for row in rows)])
    assert "seconds_elapsed" in assert_reads_stroll(zipped(tmp_path / "a.zip", files)).clock


def test_phyphox_pauses_become_gaps(tmp_path):
    events = f"START;0,0E0;1,75E9\nPAUSE;4,005E0;1,750000004005E9\nSTART;4,005E0;{EPOCH_S + 34},005\n"
    files = exports.phyphox_files(TIME_S, SAMPLES, ";", ",")
    files["meta/time.csv"] = f'"event";"experiment time";"system time"\n{events}'
    time_s, samples, recording = read(zipped(tmp_path / "a.zip", files))
    assert recording.quality.gaps == 1
    assert not ((time_s > 4.01) & (time_s < 34)).any()
    np.testing.assert_allclose(samples, stroll(np.where(time_s > 30, time_s - 30, time_s)), atol=0.02)


def test_a_folder_holds_single_files_pairs_and_zips(tmp_path):
    exports.ours(tmp_path, TIME_S, SAMPLES)
    files = exports.phyphox_files(TIME_S, SAMPLES, ios=True)
    for name in ("ann", "bob"):
        save(tmp_path / f"{name}_acc.csv", files["Accelerometer.csv"])
        save(tmp_path / f"{name}_gyro.csv", files["Gyroscope.csv"])
    zipped(tmp_path / "cat.zip", files)
    save(tmp_path / "notes.txt", "Recorded on a Tuesday.")
    recordings = open_recordings(tmp_path)
    assert sorted(recording.name for recording in recordings) == ["ann", "bob", "cat", "walk"]
    assert [recording.quality.recorded_s for recording in recordings] == [10] * 4


def test_a_table_left_out_of_a_folder_of_recordings_is_named(tmp_path, caplog):
    exports.ours(tmp_path, TIME_S, SAMPLES)
    save(tmp_path / "other.csv", table("a,b,c,d,e,f,g", [TIME_S, SAMPLES]))
    assert len(open_recordings(tmp_path)) == 1
    assert "other.csv has no header that names" in caplog.text


def test_files_with_one_name_in_different_folders_stay_apart(tmp_path):
    for person in ("ann", "bob"):
        exports.ours(tmp_path / person, TIME_S, SAMPLES)
    assert len({recording.person for recording in open_recordings(tmp_path)}) == 2


def test_hapt_gives_exact_samples_people_and_labels(tmp_path):
    samples = stroll(np.arange(500) / 50)
    save(tmp_path / "acc_exp03_user02.txt", table("", [samples[:, :3]], "%.9f", " "))
    save(tmp_path / "gyro_exp03_user02.txt", table("", [samples[:, 3:]], "%.9f", " "))
    save(tmp_path / "labels.txt", "1 1 4 1 50\n3 2 5 51 250\n3 2 7 251 400\n")
    for path in (tmp_path, tmp_path / "acc_exp03_user02.txt"):
        _, found, recording = read(path)
        np.testing.assert_allclose(found, samples, atol=1e-7)
        assert (recording.source, recording.person) == ("HAPT", "2")
        assert recording.spans == [Span(1, 5, "standing"), Span(5, 8, "stand_to_sit")]


def test_motionsense_joins_a_persons_trials_and_undoes_the_sign(tmp_path):
    samples = stroll(np.arange(250) / 50)
    gravity = np.tile([-1.0, 0, 0], (250, 1))
    names = [
        f"{sensor}.{axis}" for sensor in ("gravity", "rotationRate", "userAcceleration") for axis in "xyz"
    ]
    text = table("," + ",".join(names), [np.arange(250), gravity, samples[:, 3:], -samples[:, :3] - gravity])
    files = {f"A_DeviceMotion_data/{trial}/sub_7.csv": text for trial in ("jog_16", "wlk_7")}
    _, found, recording = read(zipped(tmp_path / "a.zip", files))
    np.testing.assert_allclose(found, np.vstack([samples, samples]), atol=1e-5)
    assert (recording.source, recording.person) == ("MotionSense", "7")
    assert recording.spans == [Span(0, 5, "walking"), Span(15, 20, "jogging")]


def test_any_table_is_read_with_flags(tmp_path):
    counts = np.round(np.hstack([SAMPLES[:, :3] * 16384, np.degrees(SAMPLES[:, 3:]) * 131]))
    path = save(tmp_path / "log.txt", table("n|p|q|r|u|v|w", [np.arange(1000), counts[:, ::-1]], "%d", "|"))
    assert_refused(path, "--columns")
    assert_refused(path, "has no column 'k'. Its columns are 'n', 'p'", columns=tuple("kvurqp"))
    for columns in (tuple("wvurqp"), tuple("-765432")):
        assert_refused(path, "--rate", columns=columns)
        assert_refused(path, "--acc-unit", columns=columns, rate_hz=100)
        assert_refused(path, "--gyro-unit", columns=columns, rate_hz=100, acc_unit="16384")
        assert_reads_stroll(path, columns=columns, rate_hz=100, acc_unit="16384", gyro_unit="131")


def test_seven_plain_numbers_are_our_columns(tmp_path):
    assert_reads_stroll(save(tmp_path / "serial.log", "MPU ready\n" + table("", [TIME_S, SAMPLES])))


def test_the_real_hapt_has_its_official_windows():
    recordings = open_recordings(data_set("hapt.zip"))
    lengths = [round((span.end_s - span.start_s) * 50) for each in recordings for span in each.spans]
    assert (len(recordings), len({each.person for each in recordings})) == (61, 30)
    assert sum(max((length - 64) // 64, 0) for length in lengths) == 10_929
