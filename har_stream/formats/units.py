"""Units, and the physics that tells or checks them. Files and live sources share this."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from har_stream.constants import GRAVITY_M_S2, RATE_HZ
from har_stream.errors import InputError

Values = NDArray[np.floating]

ACC_UNITS = {"g": 1.0, "m/s2": 1 / GRAVITY_M_S2, "mg": 1e-3}
"""What one of each unit is in g."""
GYRO_UNITS = {"rad/s": 1.0, "deg/s": math.pi / 180}
TIME_UNITS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}

_MAX_MOTION_G = 3.6
"""More than a limb keeps up. A walk's linear acceleration in m/s2, taken for g, goes beyond it."""
MAX_GYRO_RAD_S = 40.0
"""The widest common range is 2,000 deg/s, or 35 rad/s."""


def acc_scale(unit: str) -> float:
    """The factor to g from a unit's name, or from a number of raw counts per g."""
    return _scale(unit, ACC_UNITS, "g")


def gyro_scale(unit: str) -> float:
    """The factor to rad/s from a unit's name, or from a number of raw counts per deg/s."""
    return _scale(unit, GYRO_UNITS, "deg/s")


def _scale(unit: str, units: dict[str, float], counted: str) -> float:
    spelled = unit.strip().lower().replace("^", "").replace("²", "2").replace("_", "/").replace("°", "deg")
    if spelled in units:
        return units[spelled]
    try:
        if 0 < (counts := float(unit)) < math.inf:
            return units[counted] / counts
    except ValueError:
        pass
    raise InputError(f"The unit {unit!r} is not {', '.join(units)} or a number of counts per {counted}.")


def _spells(xyz: Values, rate_hz: float) -> Values:
    """Shape (n, 3) cut into spells of about two seconds: (spells, 3, samples)."""
    size = max(min(round(2 * rate_hz), len(xyz)), 1)
    return np.ascontiguousarray(xyz[: len(xyz) // size * size].reshape(-1, size, 3).transpose(0, 2, 1))


def _spread(spells: Values) -> Values:
    return np.sqrt(spells.var(axis=2).sum(axis=1))


def steady_level(acc: Values, rate_hz: float = RATE_HZ) -> float:
    """The usual size of the steady part of `acc`, shape (n, 3), in its own unit: gravity, if it holds any."""
    return float(np.median(np.linalg.norm(_spells(acc, rate_hz).mean(axis=2), axis=1)))


def holds_gravity(acc_g: Values, rate_hz: float = RATE_HZ) -> bool:
    """Whether `acc_g`, shape (n, 3), mostly has a steady part of about 1 g that stands out from its motion.

    A swinging limb adds a steady pull of its own, so more is allowed the stronger the motion is.
    """
    spells = _spells(acc_g, rate_hz)
    steady, motion = np.linalg.norm(spells.mean(axis=2), axis=1), _spread(spells)
    fitting = (steady > np.maximum(0.7, 0.4 * motion)) & (steady < np.minimum(1.3 + 0.7 * motion, 3.5))
    return bool(fitting.mean() > 0.4)


def infer_acc_unit(acc: Values, rate_hz: float = RATE_HZ) -> str | None:
    """The unit in which `acc`, shape (n, 3), holds gravity; None if there is no such unit."""
    motion = np.median(_spread(_spells(acc, rate_hz)))
    bearable = ((unit, scale) for unit, scale in ACC_UNITS.items() if motion * scale < _MAX_MOTION_G)
    return next((unit for unit, scale in bearable if holds_gravity(acc * scale, rate_hz)), None)


def check_gravity(acc_g: Values, rate_hz: float = RATE_HZ) -> None:
    """Raise InputError unless `acc_g`, shape (n, 3) and a few seconds long, holds gravity."""
    if holds_gravity(acc_g, rate_hz):
        return
    level = steady_level(acc_g, rate_hz)
    if level < 1.3:
        raise InputError(
            f"The acceleration holds no gravity: its steady part is {level:.2f} g, and 1 g is expected. "
            "Use the sensor that includes gravity, not linear acceleration, and check the unit."
        )
    raise InputError(
        f"The acceleration's steady part is {level:.4g} g, and 1 g is expected: the values look like "
        f"{infer_acc_unit(acc_g, rate_hz) or 'raw counts'}. Convert them, or state their unit."
    )


def turn_per_g(acc_g: Values, gyro: Values, rate_hz: float = RATE_HZ, moving_g: float = 0.06) -> float | None:
    """How much `gyro` varies, in its own unit, for each g by which `acc_g` does. On a body: 1 to 10 rad/s.

    Both have shape (n, 3) and cover the same time. None unless `acc_g` varies by `moving_g` for six seconds
    on end, or throughout: a knock on a table says nothing.
    """
    acc_spread, gyro_spread = _spread(_spells(acc_g, rate_hz)), _spread(_spells(gyro, rate_hz))
    moving = acc_spread > moving_g
    if not sliding_window_view(moving, min(3, len(moving))).all(axis=1).any():
        return None
    return float(np.median(gyro_spread[moving] / acc_spread[moving]))


def infer_gyro_unit(acc_g: Values, gyro: Values, rate_hz: float = RATE_HZ) -> str | None:
    """The unit of `gyro`, from how it compares with `acc_g`; None if that does not tell.

    Both have shape (n, 3) and cover the same time. Raw counts give None, and so do most resting devices.
    """
    ratio = turn_per_g(acc_g, gyro, rate_hz)
    fastest = float(np.percentile(np.abs(gyro), 99))
    whole_numbers = bool((gyro == np.round(gyro)).all())
    if ratio is None:
        offset = float(np.abs(np.median(gyro, axis=0)).max())  # No resting sensor is off by 0.5 rad/s.
        return "deg/s" if 0.5 < offset < 20 and not whole_numbers else None
    if 0.3 < ratio < 12 and fastest < MAX_GYRO_RAD_S:
        return "rad/s"
    if 25 < ratio < (400 if whole_numbers else 1200):
        return "deg/s"
    return None


def typical_step(times: Values) -> float:
    """The mean step forward between timestamps, gaps aside; 0 if they never advance."""
    steps = np.diff(times)
    steps = steps[steps > 0]
    return float(steps[steps <= 3 * np.percentile(steps, 98, method="lower")].mean()) if len(steps) else 0.0


def infer_time_unit(times: Values) -> str | None:
    """The unit of timestamps, from their size if they count from 1970, else from their step.

    None if they do not advance, or if the step could mean either about 1 Hz or about 1 kHz.
    """
    step = typical_step(times)
    if not step:
        return None
    size = float(np.median(times))
    for unit, scale in TIME_UNITS.items():
        if 9e8 < size * scale < 4.2e9 and 1e-4 < step * scale < 2:
            return unit
    for unit, scale in TIME_UNITS.items():
        if step * scale < 1.25:
            return unit if step * scale < 0.6 else None
    return None
