"""Home Assistant's MQTT discovery: one sensor for each device."""

import re
import zlib
from collections.abc import Iterable

import msgspec

from har_stream.constants import STILL, UNKNOWN
from har_stream.daemon.records import Outgoing
from har_stream.transports.topics import STATUS_TOPIC, device_topic


def discovery(device: str, activities: Iterable[str], expire_after_s: float) -> Outgoing:
    """Home Assistant drops a state that is not among `options`, so send this whenever the model changes."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", device)
    unique_id = f"har_{plain}" if plain == device else f"har_{plain}_{zlib.crc32(device.encode()):08x}"
    config = {
        "name": "Activity",
        "unique_id": unique_id,
        "state_topic": device_topic(device, "activity"),
        "value_template": "{{ value_json.activity }}",
        "device_class": "enum",
        "options": list(dict.fromkeys([*activities, STILL, UNKNOWN])),
        "icon": "mdi:walk",
        "availability_topic": STATUS_TOPIC,
        "expire_after": round(expire_after_s),
        "device": {"identifiers": [unique_id], "name": device},
    }
    return Outgoing(f"homeassistant/sensor/{unique_id}/config", msgspec.json.encode(config), retain=True)
