"""A recording of any length, reduced to what a chart can show."""

import numpy as np

from har_stream.constants import RATE_HZ
from har_stream.records import Run

BINS = 2048


class Trace:
    """The lowest and highest value of each channel in equal bins of time, which widen as needed."""

    def __init__(self) -> None:
        self.start_s: float | None = None
        self.bin_s = 1 / RATE_HZ
        self.low = np.full((BINS, 6), np.nan, np.float32)
        """NaN in bins that hold no sample."""
        self.high = self.low.copy()

    def add(self, run: Run) -> None:
        """Take the next run; runs come in order of time."""
        if self.start_s is None:
            self.start_s = run.start_s
        since_s = run.start_s - self.start_s + (np.arange(len(run.samples)) + 0.5) / RATE_HZ
        while since_s[-1] >= BINS * self.bin_s:
            self.bin_s *= 2
            for values, pick in ((self.low, np.fmin), (self.high, np.fmax)):
                values[: BINS // 2] = pick(values[::2], values[1::2])
                values[BINS // 2 :] = np.nan
        bins = (since_s / self.bin_s).astype(np.int64)
        firsts = np.flatnonzero(np.diff(bins, prepend=-1))
        for values, pick in ((self.low, np.fmin), (self.high, np.fmax)):
            values[bins[firsts]] = pick(values[bins[firsts]], pick.reduceat(run.samples, firsts))
