"""Made-up messages in the shapes that phone apps send."""

import json

import numpy as np

G = 9.80665
EPOCH_S = 1_750_000_000
LOCATION = {
    "name": "location",
    "time": EPOCH_S * 10**9,
    "values": {"latitude": 12.3456, "longitude": 65.4321},
}


def sensor_logger(samples, first, streams, device="phone", accuracy=False):
    """`streams` names what is switched on. An `ios:` name has Apple's own sign and unit."""
    acc = samples[:, :3].astype(float)
    gravity = np.broadcast_to(acc.mean(axis=0), acc.shape)
    values = {
        "gyroscope": samples[:, 3:],
        "totalacceleration": acc * G,
        "accelerometeruncalibrated": acc * G,
        "accelerometer": (acc - gravity) * G,
        "gravity": gravity * G,
        "ios:accelerometeruncalibrated": -acc,
        "ios:accelerometer": (gravity - acc) * G,
        "ios:gravity": -gravity * G,
    }
    entries = [
        {
            "name": name.removeprefix("ios:"),
            "time": EPOCH_S * 10**9 + (first + row) * 20_000_000,
            "values": dict(zip("zyx", values[name][row, ::-1].tolist(), strict=True)),
            **({"accuracy": 3} if accuracy else {}),
        }
        for row in range(len(samples))
        for name in streams
    ]
    body = {"messageId": first, "sessionId": "one", "deviceId": device, "payload": [*entries, LOCATION]}
    return json.dumps(body).encode()


def sensor_spot(samples, step_s=0.02, sensors=("accelerometer", "gyroscope")):
    for row, sample in enumerate(samples.tolist()):
        values = {"accelerometer": [value * G for value in sample[:3]], "gyroscope": sample[3:]}
        for name in sensors:
            body = {
                "type": f"android.sensor.{name}",
                "timestamp": round(row * step_s * 1e9),
                "values": values[name],
            }
            yield json.dumps(body).encode()
