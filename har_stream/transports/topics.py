"""The MQTT topics, and the device ids in them."""

from har_stream.errors import InputError

STATUS_TOPIC = "har/status"
SENSOR_LOGGER_TOPIC = "sensor-logger"
SENSOR_SPOT_TOPIC = "android/sensor"
MAX_DEVICE_ID_LENGTH = 128
RESERVED_IN_IDS = "/+#*>"
"""Separators and wildcards of MQTT and NATS."""


def device_topic(device: str, kind: str) -> str:
    return f"har/{device}/{kind}"


def sample_topics(device: str) -> list[str]:
    """Where a device publishes. SensorSpot can add the sensor's name as one more level."""
    return [device_topic(device, "imu"), device_topic(device, "imu/+")]


def check_device_id(device: str) -> str:
    if (
        not 0 < len(device) <= MAX_DEVICE_ID_LENGTH
        or not device.isprintable()
        or {*device} & {*RESERVED_IN_IDS}
    ):
        raise InputError(
            f"A device id has 1 to {MAX_DEVICE_ID_LENGTH} printable characters and none of {RESERVED_IN_IDS}"
        )
    return device
