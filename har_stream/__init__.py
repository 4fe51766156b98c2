"""Streaming activity recognition for wearables."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from har_stream.errors import HarStreamError, InputError, ModelError
    from har_stream.learning.incremental import RKKNNClassifier
    from har_stream.pipeline.recognizer import Recognizer
    from har_stream.records import Event, Prediction

__all__ = [
    "Event",
    "HarStreamError",
    "InputError",
    "ModelError",
    "Prediction",
    "RKKNNClassifier",
    "Recognizer",
]

_HOMES = {
    "Recognizer": "pipeline.recognizer",
    "RKKNNClassifier": "learning.incremental",
    **dict.fromkeys(["Event", "Prediction"], "records"),
    **dict.fromkeys(["HarStreamError", "InputError", "ModelError"], "errors"),
}


def __getattr__(name: str) -> Any:
    """Public names load on first use, so that the command line starts without NumPy and Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
