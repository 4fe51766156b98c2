"""The names and order of HAPT's 561 features, and where the kernel's table of statistics holds each."""

from collections.abc import Iterator

import numpy as np

COLUMNS = 32
"""Signals lie side by side. The first 13 have spectra, so one set of lanes serves all the FFTs."""
ACC, JERK, GYRO, MAGNITUDES, GRAVITY, GYRO_JERK = 0, 3, 6, 9, 13, 16

# Rows of the table. The first nine exist for a signal and, SPECTRAL rows further on, for its spectrum.
MEAN, STD, MAD, MAX, MIN, MEAN_ABS, ENERGY, IQR, ENTROPY = range(9)
SPECTRAL = 9
PEAK_BIN, MEAN_BIN, SKEWNESS, KURTOSIS, WITH_NEXT, WITH_SECOND, ANGLES, SMA, SPECTRAL_SMA, AR = range(18, 28)
AR_ORDER = 4
BANDS = AR + AR_ORDER
BAND_BINS = (
    *((first, first + 8) for first in range(0, 64, 8)),
    *((first, first + 16) for first in range(0, 64, 16)),
    (0, 24),
    (24, 48),
)
ROWS = BANDS + len(BAND_BINS)

_BASIC = ("mean", "std", "mad", "max", "min", "sma", "energy", "iqr", "entropy")
_MAGNITUDES = ("BodyAccMag", "BodyAccJerkMag", "BodyGyroMag", "BodyGyroJerkMag")
_Cell = tuple[str, int, int]


def _signal(name: str, column: int, suffixes: tuple[str, ...]) -> Iterator[_Cell]:
    axes = [(suffix, column + offset) for offset, suffix in enumerate(suffixes)]
    spectral, triple = name[0] == "f", len(axes) == 3
    for row, statistic in enumerate(_BASIC):
        if row == MEAN_ABS and triple:
            yield f"{name}-sma", SPECTRAL_SMA if spectral else SMA, column
        else:
            yield from ((f"{name}-{statistic}{axis}", row + SPECTRAL * spectral, at) for axis, at in axes)
    if spectral:
        yield from ((f"{name}-maxInds{axis}", PEAK_BIN, at) for axis, at in axes)
        yield from ((f"{name}-meanFreq{axis}", MEAN_BIN, at) for axis, at in axes)
        for axis, at in axes:
            yield f"{name}-skewness{axis}", SKEWNESS, at
            yield f"{name}-kurtosis{axis}", KURTOSIS, at
        for axis, at in axes if triple else ():
            for band, (first, end) in enumerate(BAND_BINS):
                yield f"{name}-bandsEnergy{axis}-{first + 1}to{end}", BANDS + band, at
    else:
        for axis, at in axes:
            yield from ((f"{name}-arCoeff{axis}-{lag + 1}", AR + lag, at) for lag in range(AR_ORDER))
        if triple:
            yield f"{name}-correlation-XY", WITH_NEXT, column
            yield f"{name}-correlation-XZ", WITH_SECOND, column
            yield f"{name}-correlation-YZ", WITH_NEXT, column + 1


def _cells() -> Iterator[_Cell]:
    xyz = ("-X", "-Y", "-Z")
    triples = {"BodyAcc": ACC, "GravityAcc": GRAVITY, "BodyAccJerk": JERK, "BodyGyro": GYRO}
    for name, column in {**triples, "BodyGyroJerk": GYRO_JERK}.items():
        yield from _signal(f"t{name}", column, xyz)
    # HAPT's tGravityAccMag columns are copies of its tBodyAccMag columns.
    for name, offset in zip(("BodyAccMag", "GravityAccMag", *_MAGNITUDES[1:]), (0, 0, 1, 2, 3), strict=True):
        yield from _signal(f"t{name}", MAGNITUDES + offset, ("",))
    for name in ("BodyAcc", "BodyAccJerk", "BodyGyro"):
        yield from _signal(f"f{name}", triples[name], xyz)
    for offset, name in enumerate(_MAGNITUDES):
        yield from _signal(f"f{name}", MAGNITUDES + offset, ("",))
    for column, name in enumerate(("tBodyAcc", "tBodyAccJerk", "tBodyGyro", "tBodyGyroJerk", "X", "Y", "Z")):
        yield f"{name}-angleToGravity", ANGLES, column


FEATURE_NAMES = tuple(name for name, _, _ in _cells())
FEATURE_CELLS = np.array([row * COLUMNS + column for _, row, column in _cells()], np.uint32)
