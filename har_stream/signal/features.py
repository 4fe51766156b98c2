"""HAPT's 561 features of a window, computed for sixteen signals at a time.

The definitions are those that agree best with HAPT's published rows, where its description is silent or
differs: `mad` is the mean absolute deviation; `entropy` is that of 256 levels over [0, 1]; a spectrum is
bins 1 to 64; jerk is per sample; an angle is given as minus its cosine. Departures from HAPT:

1. Values keep their units and are not scaled to [-1, 1].
2. Jerk stays inside the window, so its last value is repeated.
3. Every divisor has a floor, so that constant input gives finite features. The floor and float32 hide the
   higher autoregression terms of the very smooth gravity signal.
"""

import math
from collections.abc import Iterator

import numpy as np

from har_stream.constants import WINDOW_SAMPLES
from har_stream.jit import kernel, part
from har_stream.lanes import (
    WIDTH,
    Lanes,
    absolute,
    floor,
    greater,
    if_less,
    lesser,
    load,
    log,
    sheet,
    spread,
    sqrt,
    store,
)
from har_stream.records import Floats
from har_stream.signal import feature_layout as at
from har_stream.signal.feature_layout import COLUMNS, FEATURE_CELLS

N = WINDOW_SAMPLES
BINS = N // 2
TINY = 1e-12
BURG_FLOOR = 1e-13


def _merge_exchanges(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort: a fixed list of exchanges, which is what lets lanes sort together."""
    for run in (1 << bit for bit in range(count.bit_length() - 1)):
        for gap in (run >> bit for bit in range(run.bit_length())):
            for start in range(gap % run, count - gap, 2 * gap):
                for i in range(start, start + gap):
                    if i // (2 * run) == (i + gap) // (2 * run):
                        yield i * WIDTH, (i + gap) * WIDTH


_SORT_SIGNAL = np.array(list(_merge_exchanges(N)), np.uint16)
_SORT_SPECTRUM = np.array(list(_merge_exchanges(BINS)), np.uint16)
_BIT_REVERSED = np.array([int(f"{i:07b}"[::-1], 2) for i in range(N)])
_COS = np.cos(2 * np.pi * np.arange(BINS) / N).astype(np.float32)
_SIN = np.sin(-2 * np.pi * np.arange(BINS) / N).astype(np.float32)
_BAND_BINS = np.array(at.BAND_BINS)


@part
def _lay_out(window: Floats, signals: Floats) -> None:
    """Fill `signals` (128, 32) from body acceleration, gravity and angular rate (9, 128)."""
    for t in range(N):
        before = min(t, N - 2)
        for axis in range(3):
            signals[t, at.ACC + axis] = window[axis, t]
            signals[t, at.GRAVITY + axis] = window[3 + axis, t]
            signals[t, at.GYRO + axis] = window[6 + axis, t]
            signals[t, at.JERK + axis] = window[axis, before + 1] - window[axis, before]
            signals[t, at.GYRO_JERK + axis] = window[6 + axis, before + 1] - window[6 + axis, before]
        for offset, x in enumerate((at.ACC, at.JERK, at.GYRO, at.GYRO_JERK)):
            a, b, c = signals[t, x], signals[t, x + 1], signals[t, x + 2]
            signals[t, at.MAGNITUDES + offset] = math.sqrt(a * a + b * b + c * c)


@part
def _statistics(values: Floats, count: int, exchanges: np.ndarray, table: Floats, cell: int) -> None:
    """The nine basic statistics of `count` rows of lanes, which end up sorted."""
    mean, mean_abs, energy, squares, deviation = spread(0), spread(0), spread(0), spread(0), spread(0)
    first = load(values, 0)
    for t in range(count):
        x = load(values, t * WIDTH)
        mean += x - first
        mean_abs += absolute(x)
        energy += x * x
    mean = first + mean / count
    for t in range(count):
        x = load(values, t * WIDTH) - mean
        squares += x * x
        deviation += absolute(x)

    for step in range(len(exchanges)):
        i, j = exchanges[step, 0], exchanges[step, 1]
        x, y = load(values, i), load(values, j)
        store(values, i, lesser(x, y))
        store(values, j, greater(x, y))
    low, high = count // 4 * WIDTH, 3 * count // 4 * WIDTH
    iqr = load(values, high - WIDTH) + load(values, high) - load(values, low - WIDTH) - load(values, low)

    # Equal levels are neighbours once sorted, so each run of them is a histogram count.
    level, run, run_log_run = spread(-1), spread(1), spread(0)
    for t in range(count):
        next_level = floor(lesser(greater(load(values, t * WIDTH), 0), 1) * 255 + 0.5)
        run_log_run += if_less(level, next_level, run * log(run), 0)
        run = if_less(level, next_level, 1, run + 1)
        level = next_level
    run_log_run += run * log(run)

    store(table, cell + at.MEAN * COLUMNS, mean)
    store(table, cell + at.STD * COLUMNS, sqrt(squares / count))
    store(table, cell + at.MAD * COLUMNS, deviation / count)
    store(table, cell + at.MAX * COLUMNS, load(values, (count - 1) * WIDTH))
    store(table, cell + at.MIN * COLUMNS, load(values, 0))
    store(table, cell + at.MEAN_ABS * COLUMNS, mean_abs / count)
    store(table, cell + at.ENERGY * COLUMNS, energy / count)
    store(table, cell + at.IQR * COLUMNS, iqr * 0.5)
    store(table, cell + at.ENTROPY * COLUMNS, (math.log(count) - run_log_run / count) * (1 / math.log(2)))


@part
def _take(signals: Floats, column: int, less: Lanes, values: Floats) -> None:
    for t in range(N):
        store(values, t * WIDTH, load(signals, t * COLUMNS + column) - less)


@part
def _burg(forward: Floats, backward: Floats, table: Floats, column: int) -> None:
    """Autoregression by Burg's method. Both buffers hold the signal, and become its prediction errors."""
    cell = at.AR * COLUMNS + column
    for order in range(at.AR_ORDER):
        product, ahead, behind = spread(0), spread(0), spread(0)
        for t in range(N - 1 - order):
            f, b = load(forward, (t + order + 1) * WIDTH), load(backward, t * WIDTH)
            product += f * b
            ahead += f * f
            behind += b * b
        reflection = -2 * product / (ahead + behind + BURG_FLOOR)
        for t in range(N - 1 - order):
            f, b = load(forward, (t + order + 1) * WIDTH), load(backward, t * WIDTH)
            store(forward, (t + order + 1) * WIDTH, f + reflection * b)
            store(backward, t * WIDTH, b + reflection * f)
        for lag in range((order + 1) // 2):
            near, far = cell + lag * COLUMNS, cell + (order - 1 - lag) * COLUMNS
            a, b = load(table, near), load(table, far)
            store(table, near, a + reflection * b)
            store(table, far, b + reflection * a)
        store(table, cell + order * COLUMNS, reflection)


@part
def _correlations(signals: Floats, table: Floats, column: int) -> None:
    """Correlate each signal with those one and two columns to its right."""
    means, stds = at.MEAN * COLUMNS + column, at.STD * COLUMNS + column
    for shift in range(1, 3):
        mean, other_mean, product = load(table, means), load(table, means + shift), spread(0)
        for t in range(N):
            i = t * COLUMNS + column
            product += (load(signals, i) - mean) * (load(signals, i + shift) - other_mean)
        scale = load(table, stds) * load(table, stds + shift) + TINY
        store(table, (at.WITH_NEXT + shift - 1) * COLUMNS + column, product / (scale * N))


@part
def _spectra(signals: Floats, mean: Lanes, real: Floats, imaginary: Floats) -> None:
    """Leave the amplitudes of bins 1 to 64 in `real`, by a radix-2 FFT."""
    for t in range(N):
        store(real, _BIT_REVERSED[t] * WIDTH, load(signals, t * COLUMNS) - mean)
        store(imaginary, t * WIDTH, spread(0))
    half = 1
    while half < N:
        for k in range(half):
            cos, sin = spread(_COS[k * (BINS // half)]), spread(_SIN[k * (BINS // half)])
            i = k * WIDTH
            while i < N * WIDTH:
                j = i + half * WIDTH
                a, b, c, d = load(real, i), load(imaginary, i), load(real, j), load(imaginary, j)
                c, d = c * cos - d * sin, c * sin + d * cos
                store(real, i, a + c)
                store(imaginary, i, b + d)
                store(real, j, a - c)
                store(imaginary, j, b - d)
                i = j + half * WIDTH
        half *= 2
    for k in range(BINS):
        a, b = load(real, (k + 1) * WIDTH), load(imaginary, (k + 1) * WIDTH)
        store(real, k * WIDTH, sqrt(a * a + b * b) * (1 / BINS))


@part
def _spectral_shape(spectra: Floats, table: Floats) -> None:
    peak, peak_bin, area, moment = spread(-1), spread(0), spread(0), spread(0)
    for k in range(BINS):
        x = load(spectra, k * WIDTH)
        peak_bin = if_less(peak, x, k + 1, peak_bin)
        peak = greater(peak, x)
        area += x
        moment += x * (k + 1)
    second, third, fourth = spread(0), spread(0), spread(0)
    mean, scale = area * (1 / BINS), 1 / (peak + 1e-6)
    for k in range(BINS):
        x = (load(spectra, k * WIDTH) - mean) * scale
        second += x * x
        third += x * x * x
        fourth += x * x * (x * x)
    variance = second * (1 / BINS) + TINY
    store(table, at.PEAK_BIN * COLUMNS, peak_bin)
    store(table, at.MEAN_BIN * COLUMNS, moment / (area + TINY))
    store(table, at.SKEWNESS * COLUMNS, third / (variance * sqrt(variance) * BINS))
    store(table, at.KURTOSIS * COLUMNS, fourth / (variance * variance * BINS))
    for band in range(len(_BAND_BINS)):
        first, end, energy = _BAND_BINS[band, 0], _BAND_BINS[band, 1], spread(0)
        for k in range(first, end):
            x = load(spectra, k * WIDTH)
            energy += x * x
        store(table, (at.BANDS + band) * COLUMNS, energy / (end - first))


@part
def _across_axes(table: Floats) -> None:
    for x in (at.ACC, at.JERK, at.GYRO, at.GRAVITY, at.GYRO_JERK):
        for row, source in ((at.SMA, at.MEAN_ABS), (at.SPECTRAL_SMA, at.SPECTRAL + at.MEAN_ABS)):
            table[row, x] = table[source, x] + table[source, x + 1] + table[source, x + 2]
    gx, gy, gz = table[at.MEAN, at.GRAVITY], table[at.MEAN, at.GRAVITY + 1], table[at.MEAN, at.GRAVITY + 2]
    gravity = math.sqrt(gx * gx + gy * gy + gz * gz + TINY)
    for column, x in enumerate((at.ACC, at.JERK, at.GYRO, at.GYRO_JERK)):
        a, b, c = table[at.MEAN, x], table[at.MEAN, x + 1], table[at.MEAN, x + 2]
        length = math.sqrt(a * a + b * b + c * c + TINY)
        table[at.ANGLES, column] = -(a * gx + b * gy + c * gz) / (length * gravity)
    for axis in range(3):
        table[at.ANGLES, 4 + axis] = -table[at.MEAN, at.GRAVITY + axis] / gravity


@kernel
def extract_features(windows: Floats, rows: Floats) -> None:
    """Write each window's features into the first 561 columns of its row.

    `windows` is (n, 9, 128): body acceleration xyz and gravity xyz in g, then angular rate xyz in rad/s.
    """
    signals, table = sheet(N + 1, COLUMNS), sheet(at.ROWS, COLUMNS)  # the spare row is read by _correlations
    one, other = sheet(N, WIDTH), sheet(N, WIDTH)
    cells = table.reshape(-1)
    for w in range(len(windows)):
        _lay_out(windows[w], signals)
        for column in range(0, COLUMNS, WIDTH):
            _take(signals, column, spread(0), one)
            _statistics(one, np.int64(N), _SORT_SIGNAL, table, column)
            mean = load(table, at.MEAN * COLUMNS + column)
            _take(signals, column, mean, one)
            _take(signals, column, mean, other)
            _burg(one, other, table, column)
        for column in range(0, COLUMNS, WIDTH):
            _correlations(signals, table, column)
        _spectra(signals, load(table, at.MEAN * COLUMNS), one, other)
        _spectral_shape(one, table)
        _statistics(one, np.int64(BINS), _SORT_SPECTRUM, table, np.int64(at.SPECTRAL * COLUMNS))
        _across_axes(table)
        for feature in range(len(FEATURE_CELLS)):
            rows[w, feature] = cells[FEATURE_CELLS[feature]]
