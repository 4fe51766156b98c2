"""What the reader tests share."""

import numpy as np
import pytest

from har_stream.errors import InputError
from har_stream.formats.options import ReadOptions
from har_stream.formats.recording import open_recordings
from tests.recordings.exports import stroll

TIME_S = np.arange(1000) / 100
SAMPLES = stroll(TIME_S)


def read(path, **options):
    """The one recording at `path`: the time of each sample, the samples, and the recording."""
    [recording] = open_recordings(path, ReadOptions(**options))
    runs = list(recording.runs())
    time_s = np.concatenate([run.start_s + np.arange(len(run.samples)) / 50 for run in runs])
    return time_s, np.concatenate([run.samples for run in runs]), recording


def assert_reads_stroll(path, origin_s=0, tolerance=0.02, **options):
    """The path gives the made-up gait without a gap. Returns what was understood."""
    time_s, samples, recording = read(path, **options)
    assert len(samples) > 490
    assert recording.quality.gaps == 0
    np.testing.assert_allclose(samples, stroll(time_s - origin_s), atol=tolerance)
    return recording.quality


def assert_refused(path, message, **options):
    with pytest.raises(InputError, match=message):
        read(path, **options)
