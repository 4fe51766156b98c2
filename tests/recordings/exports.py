"""Samples written as each app exports them. Tests and benchmarks share these; nothing here is a real export.

Each writer takes a folder, times in seconds from 0, and samples in g and rad/s. It returns the path to read.
"""

import gzip
import io
import zipfile
from functools import partial

import numpy as np

G = 9.80665
EPOCH_S = 1_750_000_000
HEADER = "time_s,acc_x_g,acc_y_g,acc_z_g,gyro_x_rad_s,gyro_y_rad_s,gyro_z_rad_s"


def stroll(time_s):
    """A made-up, smooth gait with gravity along x."""
    phase = 2 * np.pi * np.asarray(time_s)[:, None] * [1.83, 0.91, 1.83, 0.91, 1.83, 0.91] + np.arange(6)
    return [0.97, -0.2, 0.1, 0, 0, 0] + np.sin(phase) * [0.3, 0.15, 0.2, 0.7, 0.5, 0.4]


def table(header, columns, formats="%.6f", delimiter=","):
    text = io.StringIO()
    np.savetxt(text, np.column_stack(columns), formats, delimiter, header=header, comments="")
    return text.getvalue()


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def ours(folder, time_s, samples):
    return save(folder / "walk.csv", table(HEADER, [time_s, samples]))


def ours_gzipped(folder, time_s, samples):
    return save(folder / "walk.csv.gz", gzip.compress(table(HEADER, [time_s, samples]).encode(), 1))


def ours_in_other_units(folder, time_s, samples):
    header = HEADER.replace("_g,", "_m_s2,").replace("rad_s", "deg_s")
    return save(folder / "walk.csv", table(header, [time_s, samples[:, :3] * G, np.degrees(samples[:, 3:])]))


def sensor_logger_files(time_s, samples, platform, streams, standardised=False):
    sign = -1 if platform == "ios" and not standardised else 1
    total = sign * samples[:, :3]
    gravity = 0.7 * total.mean(axis=0) + 0.3 * total
    gravity /= np.linalg.norm(gravity, axis=1, keepdims=True)
    values = {
        "Accelerometer": (total - gravity) * G,
        "Gravity": gravity * G,
        "TotalAcceleration": total * G,
        "AccelerometerUncalibrated": total * (1 if sign < 0 else G),
        "Gyroscope": samples[:, 3:],
        "GyroscopeUncalibrated": samples[:, 3:] + 0.2,
        "Magnetometer": total * 40,
    }
    files = {
        f"{name}.csv": table(
            "time,seconds_elapsed,z,y,x",
            [(EPOCH_S + time_s) * 1e9, time_s, values[name][:, ::-1]],
            ["%d", *["%.9f"] * 4],
        )
        for name in [*streams.split(), "Accelerometer", "Gyroscope"]
    }
    return files | {
        "Annotation.csv": "",
        "Metadata.csv": f"version,device name,platform,standardisation\n3,Phone,{platform},{standardised}\n",
        "Location.csv": "time,seconds_elapsed,longitude,latitude\n1,0,12.345678,45.678912\n",
    }


def sensor_logger(folder, time_s, samples, **settings):
    return zipped(folder / "walk.zip", sensor_logger_files(time_s, samples, **settings))


def phyphox_files(time_s, samples, delimiter=",", point=".", ios=False):
    def sheet(quantity, unit, xyz):
        names = [f"{axis.upper()} ({unit})" if ios else f"{quantity} {axis} ({unit})" for axis in "xyz"]
        header = delimiter.join(f'"{name}"' for name in ["Time (s)", *names])
        return table(header, [time_s, xyz], "%.9E", delimiter).replace(".", point)

    acc = samples[:, :3] * G
    linear = "Linear Accelerometer.csv" if ios else "Linear Acceleration.csv"
    return {
        "Accelerometer.csv": sheet("Acceleration", "m/s^2", acc),
        "Gyroscope.csv": sheet("Gyroscope", "rad/s", samples[:, 3:]),
        linear: sheet("Linear Acceleration", "m/s^2", acc - acc.mean(axis=0)),
    }


def phyphox(folder, time_s, samples, **style):
    return zipped(folder / "walk.zip", phyphox_files(time_s, samples, **style))


def physics_toolbox(folder, time_s, samples, local=False):
    """A row whenever either sensor fires, with the other's last values."""
    acc, gyro = np.repeat(samples[:, :3], 2, axis=0), np.repeat(samples[:, 3:], 2, axis=0)
    gyro = np.vstack([gyro[:1], gyro[:-1]])
    row_s = np.repeat(time_s, 2) + np.tile([0, 0.0002], len(time_s))
    place = np.full((len(acc), 2), [45.678912, 12.345678])
    columns = [row_s, acc, (acc - acc.mean(axis=0)) * G, gyro, place]
    text = table("time,gFx,gFy,gFz,ax,ay,az,wx,wy,wz,Latitude,Longitude", columns, ["%.6f", *["%.4f"] * 11])
    text = "\n" + text.replace("\n", ",\n")
    if local:
        text = text.replace(",", ";").replace(".", ",").replace("-", "\u2212")
    return save(folder / "walk.csv", text)


def iso_times(time_s):
    return np.round((EPOCH_S + time_s) * 1000).astype("datetime64[ms]").astype(str).astype(object)


def metawear(folder, time_s, samples):
    """The gyroscope starts 0.3 s earlier, as in real pairs, and `elapsed` starts at zero in each file."""
    gyro = np.degrees(np.vstack([samples[30:0:-1, 3:], samples[:, 3:]]))
    for sensor, unit, own_s, xyz in (
        ("Accelerometer_100.000Hz", "g", time_s, samples[:, :3]),
        ("Gyroscope_200.000Hz", "deg/s", np.concatenate([np.arange(-30, 0) / 100, time_s]), gyro),
    ):
        header = "epoch (ms),time (01:00),elapsed (s)," + ",".join(f"{axis}-axis ({unit})" for axis in "xyz")
        columns = [np.round((EPOCH_S + own_s) * 1000), iso_times(own_s), own_s - own_s[0], xyz]
        name = f"A_MetaWear_2025-06-15T16.06.40.000_C0FFEE000000_{sensor}_1.4.4.csv"
        save(folder / "walk" / name, table(header, columns, ["%d", "%s", *["%.3f"] * 4]))
    return folder / "walk"


def witmotion(folder, time_s, samples):
    header = "time\tAccX(g)\tAccY(g)\tAccZ(g)\tAsX(°/s)\tAsY(°/s)\tAsZ(°/s)"
    columns = [iso_times(time_s), samples[:, :3], np.degrees(samples[:, 3:])]
    return save(folder / "walk.txt", table(header, columns, ["%s", *["%.4f"] * 6], "\t"))


def board(folder, time_s, samples):
    """No units anywhere: milliseconds since boot, m/s2 and deg/s."""
    columns = [5000 + time_s * 1000, samples[:, :3] * G, np.degrees(samples[:, 3:])]
    return save(folder / "walk.csv", table("timestamp,aX,aY,aZ,gX,gY,gZ", columns, "%.2f"))


WRITERS = {
    "har-stream CSV": ours,
    "har-stream CSV, gzipped": ours_gzipped,
    "har-stream CSV, m/s2 and deg/s": ours_in_other_units,
    "Sensor Logger, Android": partial(sensor_logger, platform="android", streams="TotalAcceleration"),
    "Sensor Logger, iOS with Gravity": partial(sensor_logger, platform="ios", streams="Gravity"),
    "Sensor Logger, iOS uncalibrated": partial(
        sensor_logger, platform="ios", streams="AccelerometerUncalibrated"
    ),
    "Sensor Logger, iOS standardised": partial(
        sensor_logger, platform="ios", streams="Gravity", standardised=True
    ),
    "phyphox, comma": phyphox,
    "phyphox, tab": partial(phyphox, delimiter="\t"),
    "phyphox, semicolon, iOS": partial(phyphox, delimiter=";", ios=True),
    "phyphox, tab, decimal comma, iOS": partial(phyphox, delimiter="\t", point=",", ios=True),
    "phyphox, semicolon, decimal comma": partial(phyphox, delimiter=";", point=","),
    "Physics Toolbox": physics_toolbox,
    "Physics Toolbox, decimal comma": partial(physics_toolbox, local=True),
    "MetaWear": metawear,
    "table, ISO times": witmotion,
    "table, no units": board,
}
