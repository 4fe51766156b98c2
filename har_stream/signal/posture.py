"""The wearer's upright direction, learnt while they walk, and features of their tilt from it.

Walking is told by its physics and not by a model, so upright is learnt alike with any model, or none: a
rhythmic bounce of one to three steps a second, about a steady vertical, for three windows in a row.
"""

import math

import numpy as np

from har_stream.jit import kernel, part
from har_stream.records import Doubles, Floats
from har_stream.signal.frame import BOUNCE_G, RHYTHM, SLICES, SLOWNESS, TILT_RAD, TROUGH, Vector

# What is remembered between windows. UPRIGHT is zero until it is known.
UPRIGHT, WEIGHT, STRIDE, STREAK, HISTORY = 0, 3, 4, 7, 8
_HISTORY_WINDOWS = 3
MEMORY_SIZE = HISTORY + 3 * _HISTORY_WINDOWS

MIN_STREAK = 3
MAX_WEIGHT = 40
"""Upright is the mean of at most about this many windows of walking."""
_MOVED_RAD = math.radians(10)
_STEADY_COS = math.cos(math.radians(15))

_TILTS = SLICES + 2 + _HISTORY_WINDOWS
POSTURE_FEATURES = 3 * _TILTS + SLICES


@part
def _unit(x: float, y: float, z: float) -> Vector:
    scale = 1 / math.sqrt(x * x + y * y + z * z + 1e-30)
    return x * scale, y * scale, z * scale


@part
def _vertical(glimpse: Floats, first: int, end: int) -> Vector:
    x = y = z = 0.0
    for i in range(3 * first, 3 * end, 3):
        x, y, z = x + glimpse[i], y + glimpse[i + 1], z + glimpse[i + 2]
    return _unit(x, y, z)


@part
def _recall(memory: Doubles, at: int) -> Vector:
    return memory[at], memory[at + 1], memory[at + 2]


@part
def _remember(memory: Doubles, at: int, v: Vector) -> None:
    memory[at], memory[at + 1], memory[at + 2] = v


@part
def _cos(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@part
def _chord(a: Vector, b: Vector) -> float:
    """The distance between two directions: their angle in radians while that is small, and at most 2."""
    return math.sqrt(max(0.0, 2 - 2 * _cos(a, b)))


@part
def _towards(old: Vector, new: Vector, weight: float) -> Vector:
    return _unit(
        old[0] * (weight - 1) + new[0], old[1] * (weight - 1) + new[1], old[2] * (weight - 1) + new[2]
    )


@part
def _learn_upright(glimpse: Floats, vertical: Vector, memory: Doubles) -> None:
    steady = _cos(_vertical(glimpse, 0, SLICES // 2), _vertical(glimpse, SLICES // 2, SLICES)) > _STEADY_COS
    rhythmic = glimpse[RHYTHM] > 0.5 and glimpse[TROUGH] < -0.2 and glimpse[SLOWNESS] > 0
    if not (steady and rhythmic and 0.05 < glimpse[BOUNCE_G] < 1.2):
        memory[STREAK] = 0
        return
    memory[STREAK] = memory[STREAK] + 1 if _cos(_recall(memory, STRIDE), vertical) > _STEADY_COS else 1
    stride = _towards(_recall(memory, STRIDE), vertical, min(memory[STREAK], 4.0))
    _remember(memory, STRIDE, stride)
    if memory[STREAK] >= MIN_STREAK:
        # The further the walking has departed from upright, the less the past counts: the device has moved.
        upright = _recall(memory, UPRIGHT)
        trusted = (_MOVED_RAD / (_chord(stride, upright) + 1e-9)) ** 2
        memory[WEIGHT] = max(min(memory[WEIGHT] + 1, MAX_WEIGHT, trusted), MIN_STREAK)
        _remember(memory, UPRIGHT, stride if trusted < 1 else _towards(upright, vertical, memory[WEIGHT]))


@kernel
def follow_posture(
    glimpses: Floats, fresh: bool, memory: Doubles, uprights: Floats, rows: Floats, column: int
) -> None:
    """Learn upright from consecutive windows, and write their posture features into `rows` from `column` on.

    `fresh` says that the first window follows a gap. Each row of `uprights` (n, 3) receives the direction
    that was used, which is zero while none is known: the tilt is then taken from the window's own vertical.
    What the row held before is added to that direction, which is how training makes upright err.
    """
    tilts = np.zeros(_TILTS)
    for w in range(len(glimpses)):
        glimpse, features = glimpses[w], rows[w, column:]
        vertical = _vertical(glimpse, 0, SLICES)
        if fresh and w == 0:
            memory[STREAK] = 0
            for back in range(_HISTORY_WINDOWS):
                _remember(memory, HISTORY + 3 * back, vertical)
        _learn_upright(glimpse, vertical, memory)
        known = memory[WEIGHT] > 0
        x, y, z = _recall(memory, UPRIGHT) if known else vertical
        upright = _unit(x + uprights[w, 0], y + uprights[w, 1], z + uprights[w, 2])
        for axis in range(3):
            uprights[w, axis] = upright[axis] * known

        middle = _vertical(glimpse, SLICES // 2 - 1, SLICES // 2 + 1)
        for i in range(SLICES):
            direction = _vertical(glimpse, i, i + 1)
            tilts[i], swing = _chord(direction, upright), _chord(direction, middle)
            features[3 * _TILTS + i] = swing / (swing + 0.3)
        tilts[SLICES], tilts[SLICES + 1] = _chord(vertical, upright), _chord(middle, upright)
        glimpse[TILT_RAD] = tilts[SLICES + 1]
        for back in range(_HISTORY_WINDOWS):
            tilts[SLICES + 2 + back] = _chord(_recall(memory, HISTORY + 3 * back), upright)
        for i in range(_TILTS):
            tilt, change = min(tilts[i], 1.6), tilts[i] - tilts[SLICES + 1]
            features[i] = tilt
            features[_TILTS + i] = tilt / math.sqrt(tilt * tilt + 0.12)
            features[2 * _TILTS + i] = change / (abs(change) + 0.15)

        for i in range(MEMORY_SIZE - 1, HISTORY + 2, -1):
            memory[i] = memory[i - 3]
        _remember(memory, HISTORY, vertical)
