"""Causal filters, and the cutting of filtered samples into windows.

As in HAPT: a median of three and a third-order Butterworth low-pass at 20 Hz remove noise, and a third-order
low-pass at 0.3 Hz splits off gravity. A second-order low-pass at 0.1 Hz finds the gyroscope's drift, which
HAPT's description leaves out and its published rows show. Every filter starts settled on the first sample.
"""

import math

import numpy as np

from har_stream.constants import HOP_SAMPLES, MAX_SAMPLE_VALUE, RATE_HZ, WINDOW_SAMPLES
from har_stream.jit import kernel, part
from har_stream.records import Doubles, Floats


def butterworth(order: int, corner_hz: float) -> Doubles:
    """A low-pass of order 2 or 3 as two sections of (b0, b1, b2, a1, a2), without SciPy's slow import."""
    k = math.tan(math.pi * corner_hz / RATE_HZ)
    damping = 1.0 if order == 3 else math.sqrt(2)
    pair = np.array([k * k, 2 * k * k, k * k, 2 * (k * k - 1), 1 - damping * k + k * k])
    single = np.array([k, k, 0, k - 1, 0]) / (1 + k) if order == 3 else np.array([1.0, 0, 0, 0, 0])
    return np.array([pair / (1 + damping * k + k * k), single])


_NOISE = butterworth(3, 20)
_GRAVITY, _DRIFT = butterworth(3, 0.3), butterworth(2, 0.1)

# A channel's memory: its first sample, the last two, and three delays for each of its two low-passes.
_FIRST, _LAST, _BEFORE_LAST, _NOISE_DELAYS, _SLOW_DELAYS = 0, 1, 2, 3, 6
MEMORY_SHAPE = (6, 9)


def windows_in(samples: int) -> int:
    """How many windows a run of this many samples holds."""
    return max(0, (samples - WINDOW_SAMPLES) // HOP_SAMPLES + 1)


@part
def filled_after(samples: int) -> int:
    """How much of the next window a run of this many samples has filled."""
    return samples if samples < WINDOW_SAMPLES else HOP_SAMPLES + samples % HOP_SAMPLES


@kernel
def first_bad_row(samples: Floats) -> int:
    """The first row with a value that is not a number or is beyond any sensor's range, or -1."""
    for row in range(len(samples)):
        good = True
        for channel in range(6):
            good &= abs(samples[row, channel]) <= MAX_SAMPLE_VALUE
        if not good:
            return row
    return -1


@part
def _low_pass(x: float, sections: Doubles, memory: Doubles, channel: int, at: int) -> float:
    x += 1e-30  # keeps the delays clear of slow subnormals when the input is constant
    y = sections[0, 0] * x + memory[channel, at]
    memory[channel, at] = sections[0, 1] * x - sections[0, 3] * y + memory[channel, at + 1]
    memory[channel, at + 1] = sections[0, 2] * x - sections[0, 4] * y
    z = sections[1, 0] * y + memory[channel, at + 2]
    memory[channel, at + 2] = sections[1, 1] * y - sections[1, 3] * z
    return z


@kernel
def cut_windows(samples: Floats, seen: int, memory: Doubles, partial: Floats, windows: Floats) -> None:
    """Filter `samples` (n, 6), which follow `seen` others, and write the windows that they complete.

    `memory` and `partial`, the window being filled, carry over between calls. Windows of (6, 128) hold
    acceleration and angular rate; windows of (9, 128) hold body acceleration, gravity and angular rate.
    """
    split, done = len(partial) == 9, 0
    filled = filled_after(seen)
    if seen == 0 and len(samples):
        for channel in range(6):
            for at in range(MEMORY_SHAPE[1]):
                memory[channel, at] = 0
            memory[channel, _FIRST] = samples[0, channel]
    for row in range(len(samples)):
        for channel in range(6):
            first = memory[channel, _FIRST]
            a, b, c = samples[row, channel] - first, memory[channel, _LAST], memory[channel, _BEFORE_LAST]
            memory[channel, _LAST], memory[channel, _BEFORE_LAST] = a, b
            x = _low_pass(max(min(a, b), min(max(a, b), c)), _NOISE, memory, channel, _NOISE_DELAYS)
            if not split:
                partial[channel, filled] = x + first
            elif channel < 3:
                gravity = _low_pass(x, _GRAVITY, memory, channel, _SLOW_DELAYS)
                partial[channel, filled], partial[channel + 3, filled] = x - gravity, gravity + first
            else:
                partial[channel + 3, filled] = x - _low_pass(x, _DRIFT, memory, channel, _SLOW_DELAYS)
        filled += 1
        if filled == WINDOW_SAMPLES:
            for channel in range(len(partial)):
                for t in range(WINDOW_SAMPLES):
                    windows[done, channel, t] = partial[channel, t]
                for t in range(HOP_SAMPLES):
                    partial[channel, t] = windows[done, channel, t + HOP_SAMPLES]
            filled, done = HOP_SAMPLES, done + 1
