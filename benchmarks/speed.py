"""har-stream beside the usual stack, in one run, on one core, on real recordings.

Times are the best of several rounds, in which the two sides take turns. `fleet` needs a second core for the
broker and the devices.
"""

import os

# OpenBLAS picks its own kernel, and everything gets one thread. This must precede NumPy's import.
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from river import neighbors
from scipy import fft

from benchmarks import fleet, serial_lines
from benchmarks.baseline import Baseline, training_set
from benchmarks.common import arguments, print_table, processor, split, takes_of, without_test_people
from har_stream import Recognizer, RKKNNClassifier
from har_stream.constants import HOP_SAMPLES, RATE_HZ
from har_stream.evaluation.protocols import labelled_windows
from har_stream.formats.rows import HEADER
from har_stream.learning.search import score
from har_stream.models.takes import activities_in, with_first_upright
from har_stream.signal.features import extract_features
from har_stream.signal.rows import Observer, describe, glimpse
from tests.support import DEMO_RECORDING, PROGRAM

Row = tuple[str, ...]


def best_s(*works: Callable[[], object], rounds: int = 5) -> list[float]:
    times = np.empty((rounds, len(works)))
    for round_ in range(rounds):
        for place, work in enumerate(works):
            started = time.perf_counter()
            work()
            times[round_, place] = time.perf_counter() - started
    return times.min(axis=0).tolist()


def shown(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def versus(work: str, peer: str, ours_s: float, theirs_s: float, accuracy: str = "") -> Row:
    return work, peer, shown(ours_s), shown(theirs_s), f"{theirs_s / ours_s:.1f}x", accuracy


def process(*command: object, **environment: str) -> Callable[[], object]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | environment}
    return lambda: subprocess.run(list(map(str, command)), check=True, **quiet)


def pushed(stream, samples: np.ndarray, size: int) -> list:
    return [
        answer
        for start in range(0, len(samples), size)
        for answer in stream.push(samples[start : start + size])
    ]


class Bench:
    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self.folder = data, folder
        self.hapt = takes_of(data, "hapt")
        self.trained, self.tested = split(self.hapt)
        self.samples = self.tested[0].runs[0].samples
        self.baseline = Baseline(data)

    @cached_property
    def model(self):
        return without_test_people(self.hapt)

    def stream_accuracies(self) -> str:
        ours, theirs = [], []
        for take in with_first_upright(self.tested):
            activities, run = activities_in([take]), take.runs[0]
            answers = [p.activity for p in Recognizer(self.model, upright=take.upright).push(run.samples)]
            labels = take.sample_labels(run, activities)[HOP_SAMPLES::HOP_SAMPLES][: len(answers)]
            for right, given in ((ours, answers), (theirs, self.baseline.stream().push(run.samples))):
                right.extend((np.array(given) == np.array(activities)[labels])[labels >= 0])
        return f"{np.mean(ours):.1%} / {np.mean(theirs):.1%}"

    def push(self) -> Iterator[Row]:
        accuracy, recordings = self.stream_accuracies(), [take.runs[0].samples for take in self.tested]
        one, many = self.baseline.engines
        for work, peer, size, used in (
            ("`push`, 64 samples at a time", f"baseline ({one})", 64, recordings[:3]),
            ("`push`, a whole recording", f"baseline, batched ({many})", 10**9, recordings),
            ("`push`, one sample at a time", f"baseline ({one})", 1, [self.samples[:6400]]),
        ):
            windows = sum(len(Recognizer().push(samples)) for samples in used)
            sides = [
                lambda make=make, size=size, used=used: [pushed(make(), samples, size) for samples in used]
                for make in (Recognizer, self.baseline.stream)
            ]
            yield versus(f"{work}, per window", peer, *(each / windows for each in best_s(*sides)), accuracy)

    def classifier(self) -> Iterator[Row]:
        (rows, activities, _), (queries, truths, _) = (
            labelled_windows(self.trained),
            labelled_windows(self.tested),
        )
        rows, queries = ((each - self.baseline.low) * self.baseline.scale for each in (rows, queries))
        ours, river = RKKNNClassifier(seed=0), neighbors.KNNClassifier(n_neighbors=12)
        order = np.random.default_rng(0).permutation(len(rows))
        stream = [(dict(enumerate(rows[i].tolist())), activities[i]) for i in order]

        def learn_with_refreshes() -> None:
            # The metric is refitted when a prediction needs it, so predictions are part of the cost.
            for x, y in stream:
                ours.learn_one(x, y)
                ours.predict_one(x)

        learn_s = best_s(learn_with_refreshes, lambda: [river.learn_one(x, y) for x, y in stream], rounds=1)
        dicts = [dict(enumerate(query.tolist())) for query in queries]
        search = self.baseline.searches["faiss"]
        right = np.mean(ours.predict_many(queries) == truths)
        flat = np.array([np.bincount(self.baseline.labels[near]).argmax() for near in search(queries)])
        ours_s, faiss_s = best_s(
            lambda: [ours.predict_one(x) for x in dicts[:300]],
            lambda: [search(query[None]) for query in queries[:300]],
        )
        accuracy = f"{right:.1%} / {np.mean(self.baseline.names[flat] == truths):.1%}"
        yield versus(
            "`predict_one`, a dict of 561", "FAISS flat, an array", ours_s / 300, faiss_s / 300, accuracy
        )
        answers: list[str] = []
        [river_s] = best_s(lambda: answers.extend(river.predict_one(x) for x in dicts), rounds=1)
        accuracy = f"{right:.1%} / {np.mean(np.array(answers) == truths):.1%}"
        yield versus(
            "`predict_one`, a dict of 561", "river's KNN", ours_s / 300, river_s / len(dicts), accuracy
        )
        yield versus(
            "`learn_one`, refits included", "river's KNN", *(each / len(rows) for each in learn_s), accuracy
        )

    def features(self) -> Iterator[Row]:
        import tsfel

        settings = tsfel.get_features_by_domain(["statistical", "temporal"])
        samples = self.samples[8000 : 8000 + 20 * 128]
        frame = pd.DataFrame(samples, columns=list("abcdef"))

        def theirs() -> None:
            with warnings.catch_warnings(action="ignore"):
                tsfel.time_series_features_extractor(
                    settings, frame, fs=RATE_HZ, window_size=128, verbose=0, n_jobs=None
                )

        def ours() -> None:
            for window in samples.reshape(20, 128, 6):
                Observer().observe(window)

        yield versus("Features, one window", "TSFEL", *(each / 20 for each in best_s(ours, theirs)))

    def replay(self) -> Iterator[Row]:
        day, training = self.folder / "day.csv", self.folder / "training.npz"
        samples = np.resize(np.vstack([take.runs[0].samples for take in self.hapt]), (24 * 3600 * RATE_HZ, 6))
        table = np.c_[np.arange(len(samples)) / RATE_HZ, samples]
        np.savetxt(
            day, table, ["%.2f"] + ["%.5f"] * 6, ",", header=HEADER.removesuffix(",label\n"), comments=""
        )
        np.savez(training, **training_set(self.data))
        theirs = process(sys.executable, "-m", "benchmarks.baseline", training, day, self.baseline.engines[1])
        yield versus(
            "`replay` of a 24-hour CSV, whole process",
            "pandas and the baseline",
            *best_s(process(*PROGRAM, "replay", day), theirs, rounds=3),
        )

    def demo(self) -> Iterator[Row]:
        imports = process(sys.executable, "-c", "import sklearn.neighbors, scipy.signal")
        yield versus(
            "`demo`, whole process",
            "importing scikit-learn and SciPy",
            *best_s(process(*PROGRAM, "demo"), imports),
        )

    def fleet(self) -> Iterator[Row]:
        ours, theirs = fleet.compare(self.data)
        held = [f"{each.devices} devices, p99 {shown(each.p99_s)}" for each in (ours, theirs)]
        yield (
            "`serve` through Mosquitto",
            "paho and the baseline",
            *held,
            f"{ours.devices / theirs.devices:.1f}x",
            "",
        )

    def commands(self) -> Iterator[Row]:
        hapt, model = self.data / "hapt.zip", self.folder / "model.npz"
        for work, command, rounds in (
            ("`--help`", ["--help"], 5),
            ("`train --base waist` on 92 s", ["train", DEMO_RECORDING, "--base", "waist", "-o", model], 3),
            ("`train` on HAPT", ["train", hapt, "-o", model], 1),
            ("`evaluate` on HAPT", ["evaluate", hapt], 1),
            (
                "The same, `--protocol stream --leave-one-out`",
                ["evaluate", hapt, "--protocol", "stream", "--leave-one-out"],
                1,
            ),
        ):
            yield work, shown(*best_s(process(*PROGRAM, *command), rounds=rounds))
        cold = process(*PROGRAM, "demo", NUMBA_CACHE_DIR=str(self.folder / "cache"))
        yield "`demo` with a cold kernel cache", shown(*best_s(cold, rounds=1))

    def serial(self) -> Iterator[Row]:
        return ((work, f"{figure:,.2f}") for work, figure in serial_lines.measure().items())

    def floors(self) -> Iterator[Row]:
        count, model = 64, Recognizer().model
        samples = self.samples[8000 : 8000 + (count + 1) * HOP_SAMPLES]
        windows, metric = Observer().cut(samples), model.base.metric
        turned, rows = glimpse(windows)[1], describe(windows).rows
        signals = np.ascontiguousarray(turned[:, np.arange(19) % 9])
        spectra = np.abs(fft.rfft(signals[:, :13]))[..., 1:].copy()
        # As many multiply-adds as the three products of the metric, in one matrix product.
        matrix = np.ones((rows.shape[1], sum(part.size for part in metric[:3]) // rows.shape[1]), np.float32)
        for stage, floor, *works in (
            ("Filters and windows", "copying the windows", lambda: Observer().cut(samples), windows.copy),
            ("The wearer's frame", "copying its output", lambda: glimpse(windows), turned.copy),
            (
                "561 features",
                "NumPy's 32 sorts and SciPy's 13 FFTs",
                lambda: extract_features(turned, rows.copy()),
                lambda: (np.sort(signals), np.sort(spectra), fft.rfft(signals[:, :13])),
            ),
            (
                "Kernel and metric",
                "one matrix product of that size",
                lambda: score(rows, *metric),
                lambda: rows @ matrix,
            ),
        ):
            ours_s, floor_s = (each / count for each in best_s(*works, rounds=200))
            yield stage, floor, shown(ours_s), shown(floor_s), f"{ours_s / floor_s:.1f}x"


TABLES = {
    (
        "Work",
        "Against",
        "Ours",
        "Theirs",
        "Ratio",
        "Accuracy, ours / theirs",
    ): "push classifier features replay demo fleet",
    ("Work", "Figure"): "commands serial",
    ("Stage, per window", "Floor", "Ours", "Floor", "Above it"): "floors",
}


def measured(bench: Bench, parts: list[str]) -> Iterator[Row]:
    for part in parts:
        if part == "fleet":
            yield from bench.fleet()
        else:
            with fleet.on_core(0):
                yield from getattr(bench, part)()


if __name__ == "__main__":
    given = arguments(__doc__, " ".join(TABLES.values()).split())
    print(f"{processor()}, Python {sys.version.split()[0]}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.data, Path(scratch))
        for header, parts in TABLES.items():
            if wanted := [part for part in parts.split() if part in given.only]:
                print_table(header, measured(bench, wanted))
