"""HAPT's 561 features of a window, computed for sixteen signals at a time.

The definitions are those that agree best with HAPT's published rows, where its description is silent or
differs: `mad` is the mean absolute deviation; `entropy` is that of 256 levels over [0, 1]; a spectrum is
bins 1 to 64; jerk is per sample; an angle is given as minus its cosine. Departures from HAPT:

1. Values keep their units and are not scaled to [-1, 1].
2. Jerk stays inside the window, so its last value is repeated.
3. Every divisor has a floor, so that constant input gives finite features.
4. Autoregression is of the signal less its mean. At rest, gravity is so smooth that its terms show rounding.
"""

import math
from collections.abc import Iterator

import numpy as np

from har_stream.constants import WINDOW_SAMPLES
from har_stream.jit import kernel, part
from har_stream.lanes import (
    WIDTH,
    absolute,
    floor,
    greater,
    if_less,
    less_bits,
    lesser,
    load,
    log,
    sheet,
    spread,
    sqrt,
    store,
    transpose,
)
from har_stream.records import Floats
from har_stream.signal import feature_layout as at
from har_stream.signal.feature_layout import COLUMNS, FEATURE_CELLS

N = WINDOW_SAMPLES
BINS = N // 2
GROUP = WIDTH // 3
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
def _lay_out(windows: Floats, w: int, rows: Floats, signals: Floats) -> None:
    """Put the first sixteen signals of window `w` side by side in `signals`, by way of `rows` (16, 128)."""
    for axis in range(3):
        _differentiate(windows, w, axis, rows, at.JERK + axis)
        _differentiate(windows, w, 6 + axis, rows, at.GRAVITY + axis)  # borrows these rows for a magnitude
    for t in range(0, N, WIDTH):
        for axis in range(3):
            store(rows, (at.ACC + axis) * N + t, load(windows, (9 * w + axis) * N + t))
            store(rows, (at.GYRO + axis) * N + t, load(windows, (9 * w + 6 + axis) * N + t))
        for offset, x in enumerate((at.ACC, at.JERK, at.GYRO, at.GRAVITY)):
            a, b, c = load(rows, x * N + t), load(rows, (x + 1) * N + t), load(rows, (x + 2) * N + t)
            store(rows, (at.MAGNITUDES + offset) * N + t, sqrt(a * a + b * b + c * c))
        for axis in range(3):
            store(rows, (at.GRAVITY + axis) * N + t, load(windows, (9 * w + 3 + axis) * N + t))
    transpose(rows, signals)


@part
def _differentiate(windows: Floats, w: int, channel: int, rows: Floats, row: int) -> None:
    for step in range(0, N, WIDTH):
        t = min(step, N - 1 - WIDTH)
        i = (9 * w + channel) * N + t
        store(rows, row * N + t, load(windows, i + 1) - load(windows, i))
    rows[row, N - 1] = rows[row, N - 2]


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
        if less_bits(if_less(level, next_level, 1, run), run):  # a run of more than one has ended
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
def _burg(forward: Floats, backward: Floats, table: Floats) -> None:
    """Autoregression by Burg's method. Both buffers hold the signal, and become its prediction errors."""
    reflection = spread(0)
    for order in range(at.AR_ORDER):
        # One pass applies the last order's reflection and sums for this one's.
        product, ahead, behind = spread(0), spread(0), spread(0)
        earlier = load(backward, 0) + reflection * load(forward, order * WIDTH)
        store(backward, 0, earlier)
        for t in range(1, N - order):
            f, b = load(forward, (t + order) * WIDTH), load(backward, t * WIDTH)
            f, b = f + reflection * b, b + reflection * f
            store(forward, (t + order) * WIDTH, f)
            store(backward, t * WIDTH, b)
            product += f * earlier
            ahead += f * f
            behind += earlier * earlier
            earlier = b
        reflection = -2 * product / (ahead + behind + BURG_FLOOR)
        for lag in range((order + 1) // 2):
            near, far = (at.AR + lag) * COLUMNS, (at.AR + order - 1 - lag) * COLUMNS
            a, b = load(table, near), load(table, far)
            store(table, near, a + reflection * b)
            store(table, far, b + reflection * a)
        store(table, (at.AR + order) * COLUMNS, reflection)


@part
def _in_time(signals: Floats, one: Floats, other: Floats, table: Floats) -> None:
    """Fill the first lanes of the table's time-domain rows. Leaves `signals` without their means."""
    for t in range(N):
        store(one, t * WIDTH, load(signals, t * WIDTH))
    _statistics(one, N, _SORT_SIGNAL, table, 0)
    mean = load(table, at.MEAN * COLUMNS)
    for t in range(N):
        x = load(signals, t * WIDTH) - mean
        store(signals, t * WIDTH, x)
        store(one, t * WIDTH, x)
        store(other, t * WIDTH, x)
    _burg(one, other, table)

    # Correlate each signal with those one and two lanes to its right.
    with_next, with_second = spread(0), spread(0)
    for t in range(0, N * WIDTH, WIDTH):
        with_next += load(signals, t) * load(signals, t + 1)
        with_second += load(signals, t) * load(signals, t + 2)
    for shift, product in enumerate((with_next, with_second)):
        scale = load(table, at.STD * COLUMNS) * load(table, at.STD * COLUMNS + shift + 1) + TINY
        store(table, (at.WITH_NEXT + shift) * COLUMNS, product / (scale * N))


@part
def _spectra(signals: Floats, real: Floats, imaginary: Floats) -> None:
    """Leave the amplitudes of bins 1 to 64 in `real`, by a radix-2 FFT."""
    for t in range(N):
        store(real, _BIT_REVERSED[t] * WIDTH, load(signals, t * WIDTH))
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
    signals, one, other = sheet(N + 1, WIDTH), sheet(N, WIDTH), sheet(N, WIDTH)
    staged, table, jerk_table = sheet(WIDTH, N), sheet(at.ROWS, COLUMNS), sheet(at.ROWS, COLUMNS)
    cells = table.reshape(-1)
    for w in range(len(windows)):
        # The gyroscope's jerks are three signals too many for the lanes, so five windows share another set.
        if w % GROUP == 0:
            for lane in range(3 * min(GROUP, len(windows) - w)):
                _differentiate(windows, w + lane // 3, 6 + lane % 3, staged, lane)
            transpose(staged, signals)
            _in_time(signals, one, other, jerk_table)
        _lay_out(windows, w, staged, signals)
        _in_time(signals, one, other, table)
        for row in range(at.ROWS):
            store(table, row * COLUMNS + at.GYRO_JERK, load(jerk_table, row * COLUMNS + 3 * (w % GROUP)))
        _spectra(signals, one, other)
        _spectral_shape(one, table)
        _statistics(one, BINS, _SORT_SPECTRUM, table, at.SPECTRAL * COLUMNS)
        _across_axes(table)
        for feature in range(len(FEATURE_CELLS)):
            rows[w, feature] = cells[FEATURE_CELLS[feature]]
