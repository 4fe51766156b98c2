"""Keeping what the buttons taught, so that it outlasts the session."""

import tempfile
import time
from pathlib import Path

import platformdirs

from har_stream.models.storage import save_model
from har_stream.pipeline.device import Device


class LessonKeeper:
    """One new model file per device and session, in the user's data folder. No earlier file is touched."""

    def __init__(self) -> None:
        self._paths: dict[str, Path] = {}

    def keep(self, device: Device) -> str:
        """Save the device's model, and return a sentence that says where."""
        if not device.lessons:
            if path := self._paths.pop(device.name, None):
                path.unlink(missing_ok=True)
            return ""
        try:
            if device.name not in self._paths:
                self._paths[device.name] = _new_path()
            save_model(device.recognizer.model, self._paths[device.name])
        except OSError as error:
            return f" It could not be saved, and lasts only for this session: {error}"
        return f" Next time, pass --model {self._paths[device.name]}"


def _new_path() -> Path:
    folder = platformdirs.user_data_path("har-stream") / "taught"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, prefix=time.strftime("%Y%m%d-"), suffix=".npz") as file:
        return Path(file.name)
