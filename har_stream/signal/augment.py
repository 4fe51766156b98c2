"""Physical variations of a recording: the same activity on another body, mount and sensor."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from har_stream.constants import GRAVITY_M_S2, RATE_HZ
from har_stream.records import Direction, Doubles, Floats, Ints

_DRIFT_SAMPLES = 10 * RATE_HZ
"""Variations wander over this many samples, so that one copy of a long recording holds many of them."""


class Mount(NamedTuple):
    """Another way to wear another sensor."""

    rotation: Doubles
    gain: Doubles
    offset: Doubles

    @classmethod
    def at_random(cls, random: np.random.Generator, *, mirrored: bool = False) -> "Mount":
        """Any rotation; accelerometer gain ±3% and offset ±0.04 g per axis; gyroscope offset ±0.02 rad/s."""
        turn = Rotation.from_quat(random.normal(size=4)).as_matrix()
        rotation = np.kron(np.diag([-1 if mirrored else 1, 1]), turn)
        gain = np.r_[random.uniform(0.97, 1.03, 3), 1, 1, 1]
        return cls(rotation, gain, random.uniform(-1, 1, 6) * np.repeat([0.04, 0.02], 3))

    def read(self, samples: Floats) -> Floats:
        return (samples @ self.rotation * self.gain + self.offset).astype(np.float32)

    def direction(self, upright: Direction) -> Direction:
        reading = self.read(np.array([[*upright, 0, 0, 0]], np.float32))[0, :3]
        x, y, z = (reading / np.linalg.norm(reading)).tolist()
        return x, y, z


def _smoothed(values: Floats, samples: int) -> Floats:
    for _ in range(2):
        values = ndimage.uniform_filter1d(values, samples, mode="nearest")
    return values


def _resampled(signals: Floats, moments: Doubles) -> Floats:
    return np.array([ndimage.map_coordinates(signal, [moments], mode="nearest") for signal in signals])


def vary(samples: Floats, random: np.random.Generator) -> tuple[Floats, Ints]:
    """Another performance of `samples` (n, 6), and for each new sample the index of the old one it shows.

    Varied are the device's place on the body, the intensity, the share of sway and of high frequencies, the
    pace, the sensor's noise and, now and then, its rate and resolution.
    """
    count = len(samples)
    knots = np.arange(0, count + _DRIFT_SAMPLES, _DRIFT_SAMPLES)

    def wander(deviation: float, channels: int = 1) -> Floats:
        values = random.normal(0, deviation, (channels, len(knots)))
        return np.array([np.interp(np.arange(count), knots, channel) for channel in values], np.float32)

    signals = np.ascontiguousarray(samples.T)
    gravity = _smoothed(signals[:3], 45)
    vertical = gravity / np.maximum(np.linalg.norm(gravity, axis=0), 0.1)
    body, rate = signals[:3] - gravity, signals[3:]

    # Turning must keep matching the tilt it leads to, so only rhythmic motion may change its shape.
    bounce = (body * vertical).sum(axis=0)
    rhythmic = np.clip(np.sqrt(np.abs(_smoothed(bounce**2, 75))) / 0.06 - 1, 0, 1)
    lever_m = wander(0.08, 3) * rhythmic / GRAVITY_M_S2
    spin_up = np.gradient(_smoothed(rate, 3), axis=1) * RATE_HZ
    body += np.cross(spin_up, lever_m, axis=0) + np.cross(rate, np.cross(rate, lever_m, axis=0), axis=0)
    rise = (body * vertical).sum(axis=0) * vertical
    body = rise + (body - rise) * np.exp(wander(0.25, 3) * rhythmic)
    motion = np.vstack([body, rate * np.exp((wander(0.3, 3) + wander(0.3)) * rhythmic)])
    slow = _smoothed(motion, 3)
    signals = (slow + (motion - slow) * np.exp(wander(0.45))) * np.exp(wander(0.15))
    if quiet := random.random() < 0.2:  # a wearer who keeps quite still, or a sensor that smooths rest away
        signals *= np.clip(_smoothed(np.abs(motion).max(axis=0), 45) / 0.1, 0, 1) ** 4
    signals[:3] += gravity

    moments = np.cumsum(np.exp(wander(0.1)[0]), dtype=np.float64) + random.uniform(0, min(64, count / 8))
    moments = moments[moments < count - 1]
    noise = 0.01 * random.random() ** 3 * random.standard_normal((6, len(moments)), np.float32)
    varied = _resampled(signals, moments)
    if random.random() < 0.3 and len(moments) > RATE_HZ:
        steps, stride = np.arange(len(moments)), RATE_HZ / np.exp(random.uniform(np.log(10), np.log(36)))
        varied = _resampled(_resampled(varied, np.arange(0, len(steps), stride)), steps / stride)
    # Boards print two decimals, and browsers round as coarsely.
    varied = varied.round(2) if random.random() < (0.3 if quiet else 0.03) else varied + noise
    return np.ascontiguousarray(varied.T, np.float32), np.rint(moments).astype(np.int64)
