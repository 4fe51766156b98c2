"""A session's predictions on standard output."""

from msgspec.structs import replace

from har_stream.pipeline.device import Device
from har_stream.records import Prediction, Run
from har_stream.report.text import PredictionWriter


class Results:
    """A table follows one device, so each further phone gets its own, whose rows name it."""

    def __init__(self, output: str) -> None:
        self._output = output
        self._writers: dict[str, PredictionWriter] = {}

    def write(self, device: Device, _: list[Run], predictions: list[Prediction]) -> None:
        if not predictions:
            return
        table = device.name if self._output == "table" else ""
        writer = self._writers.setdefault(table, PredictionWriter(self._output))
        if table != next(iter(self._writers)):
            predictions = [replace(each, activity=f"{each.activity} ({table})") for each in predictions]
        writer.write(predictions)

    def close(self) -> None:
        for writer in self._writers.values():
            writer.finish()
