"""Everything that the daemon says about its devices: on their topics, in the log and in the live view."""

from typing import TYPE_CHECKING

import msgspec

from har_stream.constants import HOP_S
from har_stream.daemon.home_assistant import discovery
from har_stream.daemon.member import Member
from har_stream.daemon.records import Gap, Outgoing, Reply, Settings, Status
from har_stream.daemon.tally import Tally
from har_stream.records import Prediction, Run
from har_stream.transports.topics import device_topic

if TYPE_CHECKING:
    from har_stream.web.view import LiveView

_encode = msgspec.json.Encoder().encode


class Outbox:
    def __init__(self, settings: Settings, tally: Tally, view: "LiveView | None" = None) -> None:
        self._settings = settings
        self.tally = tally
        self._view = view
        self._messages: list[Outgoing] = []

    def take(self) -> list[Outgoing]:
        messages, self._messages = self._messages, []
        return messages

    def answers(self, member: Member, run: Run, predictions: list[Prediction], position: int) -> None:
        name = member.name
        for prediction in predictions:
            expected_s = member.next_window_s
            if expected_s is None or abs(prediction.start_s - expected_s) > 1e-3:
                self.tally.gaps += expected_s is not None
                self._send(name, "gap", Gap(name, expected_s, prediction.start_s), position)
            if prediction.event:
                self._send(name, "event", prediction.event, position)
            self._send(name, "activity", prediction, position)
            self.tally.predictions += 1
            member.next_window_s = round(prediction.start_s + HOP_S, 6)
        if self._view:
            self._view.show(member.device, [run], predictions)

    def reply(self, reply: Reply, position: int) -> None:
        self._send(reply.device, "reply", reply, position)
        self.tally.say(f"{reply.device}: {reply.message}")
        if self._view:
            self._view.tell(reply.device, reply.message, ok=reply.result != "refused")

    def stranger(self, name: str, problem: str) -> None:
        """Tell a device why it is not let in."""
        self.tally.say(f"{name}: {problem}")
        self._send(name, "status", Status(name, "offline", problem))

    def status(self, member: Member, *, online: bool = True) -> None:
        """Publish a device's status if it has changed, or if there is a problem."""
        last, status = member.status, member.current_status(online=online)
        if status == last and not (online and status.problem):
            return
        member.status = status
        self._send(member.name, "status", status)
        self.tally.dropped.update(status.dropped)
        self.tally.dropped.subtract(last.dropped if last else {})
        if not last or status.state != last.state:
            self.tally.say(f"{member.name} is {status.state}.")
        if status.problem and not (last and last.problem):
            self.tally.say(f"{member.name}: {status.problem}")
        relearnt = not last or (status.model, status.lessons) != (last.model, last.lessons)
        if self._settings.home_assistant and relearnt:
            activities = member.device.recognizer.model.activities
            self._messages.append(discovery(member.name, activities, self._settings.offline_after_s))
        if self._view and online:
            self._view.show(member.device, [], [])
        elif self._view:
            self._view.forget(member.name)

    def _send(self, device: str, kind: str, body: msgspec.Struct, position: int = 0) -> None:
        self._messages.append(Outgoing(device_topic(device, kind), _encode(body), position))
