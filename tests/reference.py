"""HAPT's features in plain SciPy and NumPy: the oracle for the kernels, and the benchmarks' usual stack."""

import numpy as np
from scipy import fft, signal

BANDS = [(i, i + 8) for i in range(0, 64, 8)] + [(i, i + 16) for i in range(0, 64, 16)] + [(0, 24), (24, 48)]
BAND_MEANS = np.array([[(a <= k < b) / (b - a) for a, b in BANDS] for k in range(64)])
TINY = 1e-12


class Filters:
    """Stateful filters: samples (n, 6) to body acceleration, gravity and angular rate (n, 9)."""

    designs = tuple(signal.butter(*design, fs=50) for design in [(3, 20), (3, 0.3), (2, 0.1)])

    def __init__(self):
        self.first = None
        self.last = np.zeros((2, 6))
        self.delays = [np.zeros((3, 6)), np.zeros((3, 3)), np.zeros((2, 3))]

    def low_pass(self, stage, x):
        y, self.delays[stage] = signal.lfilter(*self.designs[stage], x, axis=0, zi=self.delays[stage])
        return y

    def __call__(self, samples):
        if self.first is None:
            self.first = samples[0].astype(float)
        x = np.concatenate([self.last, samples - self.first])
        self.last, a, b, c = x[-2:], x[2:], x[1:-1], x[:-2]
        x = self.low_pass(0, np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)))
        gravity, drift = self.low_pass(1, x[:, :3]), self.low_pass(2, x[:, 3:])
        return np.hstack([x[:, :3] - gravity, gravity + self.first[:3], x[:, 3:] - drift])


def windows_of(filtered):
    return np.lib.stride_tricks.sliding_window_view(filtered, 128, axis=0)[::64]


def dot(a, b):
    return np.einsum("...t,...t->...", a, b)


def basic(x):
    """Mean, std, mad, max, min, mean absolute value, energy, iqr, entropy: (n, 9, signals)."""
    count, ordered = x.shape[-1], np.sort(x)
    mean = x.mean(-1)
    centred = x - mean[..., None]
    low, high = (ordered[..., q - 1] + ordered[..., q] for q in (count // 4, 3 * count // 4))
    levels = (np.clip(ordered, 0, 1) * 255 + 0.5).astype(np.int32).reshape(-1, count)
    begins = np.ones(levels.shape, bool)
    begins[:, 1:] = levels[:, 1:] != levels[:, :-1]
    firsts = np.flatnonzero(begins)
    shares = np.diff(firsts, append=levels.size).astype(x.dtype) / count
    entropy = -np.bincount(firsts // count, shares * np.log2(shares)).reshape(mean.shape).astype(x.dtype)
    spread = [np.sqrt(dot(centred, centred) / count), np.abs(centred).mean(-1)]
    sizes = [np.abs(x).mean(-1), dot(x, x) / count, (high - low) / 2]
    return np.stack([mean, *spread, ordered[..., -1], ordered[..., 0], *sizes, entropy], axis=1)


def burg(centred):
    forward, backward, a = centred, centred, np.zeros((*centred.shape[:2], 0), centred.dtype)
    for _ in range(4):
        f, b = forward[..., 1:], backward[..., :-1]
        k = (-2 * dot(f, b) / (dot(f, f) + dot(b, b) + 1e-13))[..., None]
        forward, backward, a = f + k * b, b + k * f, np.concatenate([a + k * a[..., ::-1], k], axis=-1)
    return a


def triple(statistics):
    n = len(statistics)
    sma = statistics[:, 5].sum(-1, keepdims=True)
    return [statistics[:, :5].reshape(n, -1), sma, statistics[:, 6:].reshape(n, -1)]


def features(windows):
    """(n, 9, 128) to (n, 561), in the precision of `windows`."""
    n, acc, gravity, gyro = len(windows), windows[:, :3], windows[:, 3:6], windows[:, 6:]
    jerk, gyro_jerk = (np.diff(x)[..., [*range(127), 126]] for x in (acc, gyro))
    magnitudes = [np.sqrt((x * x).sum(1, keepdims=True)) for x in (acc, jerk, gyro, gyro_jerk)]
    x = np.concatenate([acc, jerk, gyro, *magnitudes, gravity, gyro_jerk], axis=1)
    t = basic(x)
    centred = x - t[:, 0, :, None]
    ar, parts = burg(centred), []
    for s in (0, 13, 3, 6, 16):
        i, j = [s, s, s + 1], [s + 1, s + 2, s + 2]
        correlation = dot(centred[:, i], centred[:, j]) / 128 / (t[:, 1, i] * t[:, 1, j] + TINY)
        parts += [*triple(t[..., s : s + 3]), ar[:, s : s + 3].reshape(n, -1), correlation]
    for s in (9, 9, 10, 11, 12):
        parts += [t[..., s], ar[:, s]]

    spectra = np.abs(fft.rfft(centred[:, :13])[..., 1:]) / 64
    f = basic(spectra)
    peak = (spectra.argmax(-1) + 1).astype(x.dtype)
    mean_bin = spectra @ np.arange(1, 65, dtype=x.dtype) / (spectra.sum(-1) + TINY)
    d = (spectra - f[:, 0, :, None]) / (f[:, 3, :, None] + 1e-6)
    squares = d * d
    variance = squares.mean(-1) + TINY
    shape = np.stack([dot(squares, d) / variance**1.5, dot(squares, squares) / variance**2], axis=-1) / 64
    bands = (spectra[:, :9] ** 2).reshape(-1, 64) @ BAND_MEANS.astype(x.dtype)
    for s in (0, 3, 6):
        axes = slice(s, s + 3)
        parts += [*triple(f[..., axes]), peak[:, axes], mean_bin[:, axes], shape[:, axes].reshape(n, -1)]
        parts.append(bands.reshape(n, 9, -1)[:, axes].reshape(n, -1))
    for s in range(9, 13):
        parts += [f[..., s], peak[:, s, None], mean_bin[:, s, None], shape[:, s]]

    means = t[:, 0, [[13, 14, 15], [0, 1, 2], [3, 4, 5], [6, 7, 8], [16, 17, 18]]]
    units = means / np.sqrt(dot(means, means) + TINY)[..., None]
    return np.hstack([*parts, -dot(units[:, 1:], units[:, :1]), -units[:, 0]])
