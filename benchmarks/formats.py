"""Reading recordings: agreement and speed by format, time and memory by length, and the real exports.

    python -m benchmarks.formats [DATA_FOLDER] [--only agreement|speed|length|exports]

Needs Linux, and 3 GB of temporary space for the longest file.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy.signal import resample_poly

from benchmarks.common import arguments
from har_stream.errors import InputError
from har_stream.formats.recording import Recording, open_recordings
from har_stream.pipeline.recognizer import Recognizer
from har_stream.records import Doubles, Floats, Prediction
from har_stream.signal.upright import first_upright
from tests.recordings import exports

_FINE_HZ = 2000
_REPLAY_AND_PEAK = """
import atexit, sys
from har_stream.cli import main
peak_kb = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(peak_kb(), file=sys.stderr))
main()
"""


def samples_of(recording: Recording) -> Floats:
    return np.concatenate([run.samples for run in recording.runs()])


def at_rate(samples: Floats, rate_hz: float) -> tuple[Doubles, Doubles]:
    """The same motion as a sensor at another rate gives it, each sample off its beat by up to a tenth."""
    fine = resample_poly(samples, _FINE_HZ // 50, 1, padtype="edge")
    beats = np.arange(int(len(samples) / 50 * rate_hz) - 1.0)
    beats[1:] += np.random.default_rng(0).uniform(-0.1, 0.1, len(beats) - 1)
    picked = np.round(beats / rate_hz * _FINE_HZ).astype(int)
    return picked / _FINE_HZ, fine[picked].astype(float)


def classify(recording: Recording) -> list[Prediction]:
    recognizer = Recognizer(upright=first_upright(recording.runs()))
    return [prediction for run in recording.runs() for prediction in recognizer.push_run(run)]


def agreement(data: Path, folder: Path) -> None:
    recording = open_recordings(data / "hapt.zip")[2]
    clean = [prediction.activity for prediction in classify(recording)]
    print(f"\n{recording.name} at 100 Hz: share of its {len(clean)} answers that stay the same")
    time_s, samples = at_rate(samples_of(recording), 100)
    for name, write in exports.WRITERS.items():
        found = classify(open_recordings(write(folder, time_s, samples))[0])
        same = sum(ours.activity == theirs for ours, theirs in zip(found, clean, strict=False))
        print(f"{name:36} {same / len(clean):6.1%}")


def speed(data: Path, folder: Path) -> None:
    print("\nSeconds to read and resample one hour, best of 3")
    samples = samples_of(open_recordings(data / "hapt.zip")[2])
    cases = [(name, 100) for name in exports.WRITERS] + [("har-stream CSV", rate) for rate in (50, 400, 1000)]
    for name, rate_hz in cases:
        count = 3600 * rate_hz
        hour = np.resize(at_rate(samples, rate_hz)[1], (count, 6))
        path = exports.WRITERS[name](folder, np.arange(count) / rate_hz, hour)
        times_s = []
        for _ in range(3):
            start_s = time.process_time()
            assert open_recordings(path)[0].quality.recorded_s > 3599
            times_s.append(time.process_time() - start_s)
        print(f"{name:36} {rate_hz:5} Hz {min(times_s):6.2f}")


def length(data: Path, folder: Path) -> None:
    print("\nhar-stream replay of our CSV at 50 Hz, whole process, best of 3")
    joined = np.concatenate([samples_of(each) for each in open_recordings(data / "hapt.zip")[:12]])
    samples = joined[: 2880 * 50].astype(float).round(5)
    path, names = folder / "long.csv", exports.HEADER.split(",")
    for hours in (2.4, 24, 240):
        with csv.CSVWriter(path, pa.schema(dict.fromkeys(names, pa.float64()))) as writer:
            for first in range(0, round(hours * 3600 * 50), len(samples)):
                writer.write(pa.table([(first + np.arange(len(samples))) / 50, *samples.T], names))
        for flags in ([], ["--report", str(folder / "report.html")]):
            time_s, peak_kb = min(_replay(path, flags) for _ in range(3))
            size_mb = path.stat().st_size / 1e6
            print(
                f"{hours:5} h {size_mb:6.0f} MB {time_s:6.2f} s  peak {peak_kb * 1024 / 1e6:4.0f} MB",
                *flags[:1],
            )


def _replay(path: Path, flags: list[str]) -> tuple[float, int]:
    before = os.times()
    command = [sys.executable, "-c", _REPLAY_AND_PEAK, "replay", str(path), *flags]
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4]), int(result.stderr.split()[-1])


def real_exports(data: Path, folder: Path) -> None:
    print("\nReal exports")
    shutil.unpack_archive(data / "app_exports.zip", folder)
    for export in sorted(path.parent for path in folder.rglob("SOURCE.txt")):
        try:
            recording = open_recordings(export)[0]
            counts = Counter(prediction.activity for prediction in classify(recording))
            print(f"{export.name}: {recording.quality.describe()['Rates']}; {dict(counts.most_common())}")
        except InputError as error:
            print(f"{export.name}: refused. {error}")


def main() -> None:
    parts = {"agreement": agreement, "speed": speed, "length": length, "exports": real_exports}
    given = arguments(__doc__, parts)
    for name in given.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](given.data, Path(folder))


if __name__ == "__main__":
    main()
