"""Write synthetic_demo.csv: a made-up wearer with a device on the waist. Nobody was recorded for it.

Run it from the project's folder: python recordings/make_demo.py
"""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from har_stream.constants import RATE_HZ
from har_stream.formats.rows import HEADER, RowWriter
from har_stream.records import Run

STRIDE_HZ = 0.92
# The strongest harmonics of the average walk in HAPT, as (harmonic of the stride, amplitude, phase):
# acceleration up, forward and left in g, then the angular rate about those axes in rad/s.
GAIT = (
    ((2, 0.24, 0.0), (3, 0.10, 1.0), (4, 0.06, 1.3), (5, 0.05, 0.3), (6, 0.08, 1.2), (8, 0.07, -0.3)),
    ((2, 0.16, -1.3), (4, 0.09, -1.3), (5, 0.04, 0.4), (6, 0.09, -1.9), (8, 0.06, -1.8), (9, 0.04, -1.6)),
    ((1, 0.10, -2.5), (3, 0.04, 0.6), (5, 0.05, -2.8), (7, 0.05, 2.2), (9, 0.04, 0.6), (11, 0.03, 0.3)),
    ((1, 0.44, -1.5), (2, 0.08, 1.7), (3, 0.17, 2.0), (5, 0.21, -0.7), (7, 0.12, -1.7), (9, 0.12, -2.8)),
    ((1, 0.22, -1.8), (3, 0.46, 2.9), (5, 0.16, 2.4), (7, 0.11, 1.8), (8, 0.08, 3.1), (9, 0.10, 0.4)),
    ((1, 0.12, 2.2), (2, 0.19, -0.9), (3, 0.12, 1.4), (7, 0.11, -1.9), (8, 0.11, 2.9), (9, 0.11, 2.8)),
)
# Activity, seconds, and the backward tilt in degrees at its end.
SCRIPT = (
    ("walking", 20, 0),
    ("standing", 10, 2),
    ("stand_to_sit", 3, 35),
    ("sitting", 12, 35),
    ("sit_to_lie", 3.5, 92),
    ("lying", 12, 92),
    ("lie_to_sit", 3.5, 35),
    ("sitting", 6, 35),
    ("sit_to_stand", 2.5, 2),
    ("standing", 8, 2),
    ("walking", 12, 0),
)


def perform(activity: str, seconds: float, from_rad: float, to_rad: float) -> np.ndarray:
    time_s = np.arange(round(seconds * RATE_HZ)) / RATE_HZ
    moves = "_to_" in activity
    phase = np.pi * np.minimum(time_s / (seconds if moves else 1), 1)
    tilt_rad = from_rad + (to_rad - from_rad) * (1 - np.cos(phase)) / 2
    tilt_rad -= moves * 0.3 * np.sin(phase) ** 2  # people lean forward to sit down or get up
    samples = np.zeros((len(time_s), 6))
    lift_g = moves * 0.1 * np.sign(from_rad - to_rad) * np.sin(2 * phase)
    samples[:, 0], samples[:, 1] = (1 + lift_g) * np.cos(tilt_rad), (1 + lift_g) * np.sin(tilt_rad)
    samples[:, 5] = -np.gradient(tilt_rad) * RATE_HZ
    if activity == "standing":
        samples[:, 3] = 0.04 * np.sin(2 * np.pi * 0.6 * time_s)  # nobody stands without turning a little
    for channel, harmonics in enumerate(GAIT if activity == "walking" else ()):
        for harmonic, amplitude, shift in harmonics:
            samples[:, channel] += amplitude * np.cos(2 * np.pi * harmonic * STRIDE_HZ * time_s + shift)
    return samples


def main() -> None:
    random, writer, tilt_rad = np.random.default_rng(0), RowWriter(), 0.0
    mount = np.kron(np.eye(2), Rotation.from_euler("xyz", [25, -15, 80], degrees=True).as_matrix())
    text = (
        "# Synthetic: made by recordings/make_demo.py. Nobody was recorded. Not for accuracy figures.\n"
        + HEADER
    )
    for activity, seconds, tilt_deg in SCRIPT:
        samples = perform(activity, seconds, tilt_rad, tilt_rad := np.radians(tilt_deg))
        samples = samples @ mount + random.normal(0, 0.03 if "_to_" in activity else 0.005, samples.shape)
        text += writer.text(Run(0, samples.round(3), False), activity)
    Path(__file__).with_name("synthetic_demo.csv").write_text(text)


if __name__ == "__main__":
    main()
