"""The wearer's frame: a window as the body moved, however the device is turned and calibrated.

1. The device's own swinging, as on a thigh, is taken out of the acceleration with the gyroscope.
2. Vertical is the window's mean acceleration, and its length is taken as 1 g.
3. Forward is the horizontal direction that accelerates in step with the vertical velocity, as a walker's
   centre of mass does. The third axis completes the set.
4. Means are removed, and with them the sensors' offsets. The angles turned through take the place of HAPT's
   gravity signal, which is constant in this frame.

Beside the turned window come features that HAPT lacks: when in the window the motion was, and the shape of
a step. A "glimpse" keeps what `posture` needs to know of the window.
"""

import math

import numpy as np

from har_stream.constants import RATE_HZ, WINDOW_SAMPLES
from har_stream.jit import kernel, part
from har_stream.lanes import WIDTH, if_less, load, sheet, spread, store, total
from har_stream.records import Floats

N = WINDOW_SAMPLES
SLICES = N // WIDTH

# A glimpse: mean acceleration xyz in each of eight slices of the window, then these. `posture` adds the tilt.
GRAVITY_G, BOUNCE_G, RHYTHM, TROUGH, SLOWNESS, TILT_RAD, MOTION_G = range(3 * SLICES, 3 * SLICES + 7)
GLIMPSE_COLUMNS = MOTION_G + 1
REST_G = 0.05
"""A window with less motion than this is at rest."""

_LAGS = np.array([2, 4, 6, 9, 12, 16, 20, 24, 28, 32, 36, 40])
_SKEW_LAGS = 5
TIMING_FEATURES = 2 * SLICES + 3
SHAPE_FEATURES = 30 + len(_LAGS) + 2 * _SKEW_LAGS

# Rows of the work sheet. Each is followed by zeros, so that a row can be read at a lag.
_ROW = 2 * N
_CENTRED, _ANGLE, _ACC, _GYRO, _JERK = 0, 6, 9, 12, 15
_VELOCITY, _SQUARED, _RAMP, _ONES, _WORK_ROWS = range(18, 23)
_RAMP_VALUES = (np.linspace(-1, 1, N) / np.linalg.norm(np.linspace(-1, 1, N)) * math.sqrt(N)).astype("f4")
Vector = tuple[float, float, float]


@part
def _mean_product(work: Floats, one: int, other: int, lag: int) -> float:
    product = spread(0)
    for t in range(0, N, WIDTH):
        product += load(work, one * _ROW + t) * load(work, other * _ROW + t + lag)
    return total(product) / (N - lag)


@part
def _along(work: Floats, source: int, axis: Vector, target: int) -> None:
    """Write the three rows from `source` on, as seen along `axis`, to row `target`."""
    for t in range(0, N, WIDTH):
        i = source * _ROW + t
        x = load(work, i) * axis[0] + load(work, i + _ROW) * axis[1] + load(work, i + 2 * _ROW) * axis[2]
        store(work, target * _ROW + t, x)


@part
def _subtract(work: Floats, row: int, share: float, other: int) -> None:
    for t in range(0, N, WIDTH):
        store(work, row * _ROW + t, load(work, row * _ROW + t) - load(work, other * _ROW + t) * share)


@part
def _scaled(v: Vector, factor: float) -> Vector:
    return v[0] * factor, v[1] * factor, v[2] * factor


@part
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@part
def _length(v: Vector) -> float:
    return math.sqrt(v[0] * v[0] + v[1] * v[1] + v[2] * v[2] + 1e-30)


@part
def _centre(work: Floats, row: int) -> float:
    """Take a row's mean out of it, and return that mean."""
    first, summed = work[row, 0], spread(0)
    for t in range(0, N, WIDTH):
        summed += load(work, row * _ROW + t) - first
    mean = first + total(summed) / N
    _subtract(work, row, mean, _ONES)
    return mean


@part
def _integrate(work: Floats, source: int, target: int) -> None:
    """Write the running integrals of the three rows from `source` on, about their means."""
    x = y = z = np.float32(0)
    step_s = np.float32(1 / RATE_HZ)
    for t in range(N):
        x, y, z = x + work[source, t], y + work[source + 1, t], z + work[source + 2, t]
        work[target, t], work[target + 1, t], work[target + 2, t] = x * step_s, y * step_s, z * step_s
    for axis in range(3):
        _centre(work, target + axis)


@part
def _steady(work: Floats) -> None:
    """Turn each acceleration back by the angle that the device had swung through, to second order."""
    _integrate(work, _CENTRED + 3, _ANGLE)
    for t in range(0, N, WIDTH):
        i, j = _CENTRED * _ROW + t, _ANGLE * _ROW + t
        acc = load(work, i), load(work, i + _ROW), load(work, i + 2 * _ROW)
        angle = load(work, j), load(work, j + _ROW), load(work, j + 2 * _ROW)
        once = _cross(angle, acc)
        twice = _cross(angle, once)
        for axis in range(3):
            store(work, i + axis * _ROW, acc[axis] + once[axis] + twice[axis] * 0.5)


@part
def _turn(work: Floats, means: Floats, features: Floats) -> float:
    """Fill the rows of turned acceleration and angular rate. Returns the length of gravity."""
    mean = (np.float64(means[0]), np.float64(means[1]), np.float64(means[2]))
    gravity_g = _length(mean)
    vertical, gain = _scaled(mean, 1 / gravity_g), 1 / max(gravity_g, 0.5)
    _along(work, _CENTRED, _scaled(vertical, gain), _ACC)
    velocity = np.float32(0)
    for t in range(N):
        velocity += work[_ACC, t]
        work[_VELOCITY, t] = velocity
    for trend in range(_RAMP, _ONES + 1):
        _subtract(work, _VELOCITY, _mean_product(work, _VELOCITY, trend, 0), trend)
    surge = (
        _mean_product(work, _CENTRED, _VELOCITY, 0),
        _mean_product(work, _CENTRED + 1, _VELOCITY, 0),
        _mean_product(work, _CENTRED + 2, _VELOCITY, 0),
    )
    side = _cross(vertical, surge)
    side = _scaled(side, 1 / _length(side))
    for index, axis in enumerate((vertical, _cross(side, vertical), side)):
        _along(work, _CENTRED, _scaled(axis, gain), _ACC + index)
        _along(work, _CENTRED + 3, axis, _GYRO + index)
        turning_rad_s = abs(axis[0] * means[3] + axis[1] * means[4] + axis[2] * means[5])
        features[2 * SLICES + index] = turning_rad_s / (turning_rad_s + 0.4)
    return gravity_g


@part
def _timing(window: Floats, work: Floats, features: Floats) -> None:
    """How strong the motion is in each slice of the window."""
    for axis in range(3):
        for t in range(0, N, WIDTH):
            i = (_ACC + axis) * _ROW + t
            store(work, (_JERK + axis) * _ROW + t, load(work, i + 2) - load(work, i))
        work[_JERK + axis, N - 2] = work[_JERK + axis, N - 1] = 0
    for index in range(SLICES):
        jerk, rate = spread(0), spread(0)
        for axis in range(3):
            x, y = (
                load(work, (_JERK + axis) * _ROW + index * WIDTH),
                load(window, (3 + axis) * N + index * WIDTH),
            )
            jerk += x * x
            rate += y * y
        features[index] = math.sqrt(total(jerk) / WIDTH)
        features[SLICES + index] = math.sqrt(total(rate) / WIDTH)


@part
def _rhythm(work: Floats, glimpse: Floats) -> None:
    """The vertical bounce, and its autocorrelation's extremes at the lags of a half step and of a stride."""
    power = _mean_product(work, _ACC, _ACC, 0)
    trough, peak = power, -power
    for lag in range(2, 76, 2):
        product = _mean_product(work, _ACC, _ACC, lag)
        trough = min(trough, product) if lag <= 24 else trough
        peak = max(peak, product) if lag >= 16 else peak
    glimpse[BOUNCE_G] = math.sqrt(power)
    glimpse[RHYTHM], glimpse[TROUGH] = peak / (power + 1e-6), trough / (power + 1e-6)
    glimpse[SLOWNESS] = _mean_product(work, _VELOCITY, _VELOCITY, 4)  # positive below 3.1 bounces a second
    sway = _mean_product(work, _ACC + 1, _ACC + 1, 0) + _mean_product(work, _ACC + 2, _ACC + 2, 0)
    glimpse[MOTION_G] = math.sqrt(power + sway)


@part
def _shape(work: Floats, glimpse: Floats, features: Floats) -> None:
    """Moments and cross-products of the signals at unit strength, which tell steps apart on any wearer."""
    for index, row in enumerate(range(_ACC, _VELOCITY + 1)):
        floor = 0.1 if row == _VELOCITY else 0.02 if _GYRO <= row < _JERK else 0.01
        scale = 1 / (math.sqrt(_mean_product(work, row, row, 0)) + floor)
        third, fourth = spread(0), spread(0)
        for t in range(0, N, WIDTH):
            x = load(work, row * _ROW + t) * scale
            store(work, row * _ROW + t, x)
            third += x * x * x
            fourth += x * x * (x * x)
        features[index] = total(third) / N
        if index < 3:
            features[10 + index] = math.log(1 + total(fourth) / N)
    for i in range(3):
        for j in range(3):
            features[13 + 3 * i + j] = _mean_product(work, _ACC + i, _GYRO + j, 0)
    for i in range(5):
        features[22 + i] = _mean_product(work, _VELOCITY, _ACC + 1 + i, 0)
    rising = spread(0)
    for t in range(0, N, WIDTH):
        x = load(work, _ACC * _ROW + t)
        rising += if_less(0, x, 1, 0)
        store(work, _SQUARED * _ROW + t, x * x)
    features[27], features[28], features[29] = total(rising) / N, glimpse[RHYTHM], glimpse[TROUGH]
    for i in range(len(_LAGS)):
        features[30 + i] = _mean_product(work, _ACC, _ACC, _LAGS[i])
    for i in range(_SKEW_LAGS):
        features[30 + len(_LAGS) + 2 * i] = _mean_product(work, _ACC, _SQUARED, _LAGS[i])
        features[31 + len(_LAGS) + 2 * i] = _mean_product(work, _SQUARED, _ACC, _LAGS[i])


@kernel
def turn_to_wearer(windows: Floats, turned: Floats, glimpses: Floats, rows: Floats, column: int) -> None:
    """Turn `windows` (n, 6, 128) into `turned` (n, 9, 128), and write their `glimpses`.

    The timing features, then the shape features, go into `rows` from `column` on.
    """
    work, means = sheet(_WORK_ROWS, _ROW), np.zeros(6, np.float32)
    for t in range(N):
        work[_RAMP, t], work[_ONES, t] = _RAMP_VALUES[t], 1
    for w in range(len(windows)):
        window, glimpse, features = windows[w], glimpses[w], rows[w, column:]
        for channel in range(6):
            for index in range(SLICES):
                x = load(window, channel * N + index * WIDTH)
                store(work, (_CENTRED + channel) * _ROW + index * WIDTH, x)
                if channel < 3:
                    glimpse[3 * index + channel] = total(x) / WIDTH
        for channel in range(3, 6):
            means[channel] = _centre(work, _CENTRED + channel)
        _steady(work)
        for channel in range(3):
            means[channel] = _centre(work, _CENTRED + channel)
        glimpse[GRAVITY_G] = _turn(work, means, features)
        _integrate(work, _GYRO, _ANGLE)
        for index, row in enumerate((_ACC, _ANGLE, _GYRO)):
            for axis in range(3):
                for t in range(0, N, WIDTH):
                    store(turned, (9 * w + 3 * index + axis) * N + t, load(work, (row + axis) * _ROW + t))
        _timing(window, work, features)
        _rhythm(work, glimpse)
        _shape(work, glimpse, features[TIMING_FEATURES:])
