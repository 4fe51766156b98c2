"""One colour for each activity, in the reports and the live view."""

import zlib

from har_stream.constants import STILL, TRANSITIONS, UNKNOWN

_COLOURS = {
    "walking": "#2f9e63",
    "walking_upstairs": "#e08a1e",
    "walking_downstairs": "#17a2b0",
    "jogging": "#d9483b",
    "standing": "#3b78d8",
    "sitting": "#8d62d6",
    "lying": "#c9569b",
    STILL: "#8593a3",
    UNKNOWN: "#a8a29a",
} | dict.fromkeys(TRANSITIONS, "#b39b2e")


def colour(activity: str) -> str:
    """A CSS colour that shows on light and dark."""
    return _COLOURS.get(activity) or f"hsl({zlib.crc32(activity.encode()) % 360} 55% 50%)"
