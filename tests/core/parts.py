"""Samples for the core tests."""

from functools import cache

import numpy as np
from typer.testing import CliRunner

from har_stream.cli import app
from har_stream.commands._takes import read_takes
from har_stream.formats.options import ReadOptions
from har_stream.formats.rows import HEADER, RowWriter
from har_stream.records import Run
from tests.support import DEMO_RECORDING, data_set


@cache
def demo_take():
    return read_takes([DEMO_RECORDING], ReadOptions())[0]


@cache
def hapt_takes():
    return read_takes([data_set("hapt.zip")], ReadOptions())


def demo_samples():
    return demo_take().runs[0].samples.copy()


def doing(activity):
    """The demo's first stretch of an activity."""
    take = demo_take()
    return next(demo_samples()[part] for name, part in take.segments(take.runs[0]) if name == activity)


def shaking(seconds, rate_hz=4.0, axis=1, seed=0):
    """Motion that no model knows."""
    wave = np.sin(2 * np.pi * rate_hz * np.arange(seconds * 50) / 50)
    samples = doing("standing")[-1] + np.random.default_rng(seed).normal(0, 0.05, (len(wave), 6))
    samples[:, axis] += 2 * wave
    samples[:, 3 + (axis + 1) % 3] += 6 * np.roll(wave, 3)
    return samples.astype(np.float32)


def activities(predictions):
    return [prediction.activity for prediction in predictions]


def write_recording(path, *parts):
    """Our CSV from pairs of label and samples."""
    writer = RowWriter()
    path.write_text(HEADER + "".join(writer.text(Run(0, samples, False), label) for label, samples in parts))
    return path


def invoke(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout
