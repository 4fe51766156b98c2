"""The daemon on an MQTT broker."""

import logging
import time
from collections import deque
from contextlib import closing
from threading import Event

from har_stream.daemon.fleet import Fleet
from har_stream.daemon.outbox import Outbox
from har_stream.daemon.records import Incoming, Outgoing, Settings
from har_stream.daemon.state import StateFolder
from har_stream.errors import InputError
from har_stream.transports.endpoint import Endpoint
from har_stream.transports.mqtt import Link
from har_stream.transports.mqtt_client import Received
from har_stream.transports.topics import (
    SENSOR_LOGGER_TOPIC,
    SENSOR_SPOT_TOPIC,
    STATUS_TOPIC,
    device_topic,
    sample_topics,
)

SENSOR_SPOT_DEVICE = "sensorspot"
_TOPICS = [*sample_topics("+"), device_topic("+", "command"), SENSOR_LOGGER_TOPIC, f"{SENSOR_SPOT_TOPIC}/#"]
_SAVE_INTERVAL_S = 5.0

_log = logging.getLogger(__name__)


def serve_mqtt(
    endpoint: Endpoint,
    state: StateFolder,
    settings: Settings,
    outbox: Outbox,
    pressed: deque[Incoming],
    stop: Event,
) -> None:
    """Run until `stop` is set. `pressed` holds the commands from the live view's buttons."""
    tally = outbox.tally
    with (
        closing(Fleet(settings, outbox, state.load, state.keep)) as fleet,
        closing(Link(endpoint, _TOPICS, client_id=state.client_id, status_topic=STATUS_TOPIC)) as link,
    ):

        def publish(messages: list[Outgoing]) -> None:
            for message in messages:
                if not link.publish(message.topic, message.payload, message.retain):
                    tally.dropped["unsent_messages"] += 1

        before = save_at = time.monotonic()
        while not stop.is_set():
            batch = []
            for message in link.poll(0.005 if fleet.busy else 0.2):
                if message.retained:
                    tally.dropped["retained_messages"] += 1
                elif message.payload:  # An empty one only clears a retained message.
                    batch.append(_route(message))
            while pressed:
                batch.append(pressed.popleft())
            now, tally.connected = time.monotonic(), link.connected
            publish(fleet.step(batch, now - before if link.connected else 0.0))
            before = now
            if now >= save_at:
                _save(fleet, state)
                save_at = now + _SAVE_INTERVAL_S
        while fleet.busy:
            time.sleep(0.005)
            publish(fleet.step([]))
        _save(fleet, state)


def _route(message: Received) -> Incoming:
    levels = message.topic.split("/")
    if levels[0] == "har":
        return Incoming(levels[1], message.payload, levels[2] == "command", message.delayed)
    return Incoming(None if message.topic == SENSOR_LOGGER_TOPIC else SENSOR_SPOT_DEVICE, message.payload)


def _save(fleet: Fleet, state: StateFolder) -> None:
    if members := fleet.unsaved(fleet.members):
        try:
            state.keep({member.name: member.stored() for member in members})
        except InputError as error:
            _log.error("%s", error)
        else:
            for member in members:
                member.mark_saved()
