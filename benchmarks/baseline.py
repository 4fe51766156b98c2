"""The usual stack: SciPy filters, vectorised float32 NumPy features, and KNN over HAPT's training windows.

Only building the training set uses har-stream.
`python -m benchmarks.baseline TRAINING.npz RECORDING.csv ENGINE` is the usual script for a whole file.
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from tests.reference import Filters, features, windows_of

K = 12
BATCH_WINDOWS = 128
"""The fastest batch size for the features: larger ones fall out of the cache."""


def training_set(data: Path) -> dict[str, np.ndarray]:
    from benchmarks.common import split, takes_of
    from har_stream.evaluation.protocols import labelled_windows

    rows, activities, _ = labelled_windows(split(takes_of(data, "hapt"))[0])
    return {"rows": rows, "activities": activities}


class Baseline:
    """`source` is the data folder, or a saved training set. `engines` serve one window, and many."""

    def __init__(self, source: Path, engines: tuple[str, str] | None = None) -> None:
        training = training_set(source) if source.is_dir() else np.load(source)
        rows = training["rows"]
        self.low, self.scale = rows.min(axis=0), 1 / np.ptp(rows, axis=0)
        self.rows = (rows - self.low) * self.scale
        self.names, self.labels = np.unique(training["activities"], return_inverse=True)
        self.searches = {name: getattr(self, f"_{name}")() for name in set(engines or ("faiss", "sklearn"))}
        self.engines = engines or (self._faster(1), self._faster(512))

    def _faiss(self):
        import faiss

        index = faiss.IndexFlatL2(self.rows.shape[1])
        index.add(self.rows)
        return lambda rows: index.search(rows, K)[1]

    def _sklearn(self):
        from sklearn.neighbors import NearestNeighbors

        return partial(
            NearestNeighbors(n_neighbors=K, algorithm="brute").fit(self.rows).kneighbors,
            return_distance=False,
        )

    def _faster(self, batch: int) -> str:
        def seconds(name: str) -> float:
            times = []
            for _ in range(5):
                started = time.process_time()
                self.searches[name](self.rows[:batch])
                times.append(time.process_time() - started)
            return min(times)

        return min(self.searches, key=seconds)

    def classify(self, rows: np.ndarray) -> list[str]:
        search = self.searches[self.engines[len(rows) > 1]]
        votes = self.labels[search((rows - self.low) * self.scale)]
        counts = (votes[..., None] == np.arange(len(self.names))).sum(axis=1)
        return self.names[counts.argmax(axis=1)].tolist()

    def stream(self) -> "Stream":
        return Stream(self)


class Stream:
    def __init__(self, baseline: Baseline) -> None:
        self.baseline, self.filters, self.pending = baseline, Filters(), np.empty((0, 9), np.float32)

    def push(self, samples: np.ndarray) -> list[str]:
        self.pending = np.concatenate([self.pending, self.filters(samples)], dtype=np.float32)
        if len(self.pending) < 128:
            return []
        windows = windows_of(self.pending)
        self.pending = self.pending[64 * len(windows) :]
        starts = range(0, len(windows), BATCH_WINDOWS)
        batches = (np.ascontiguousarray(windows[start : start + BATCH_WINDOWS]) for start in starts)
        return self.baseline.classify(np.vstack([features(batch) for batch in batches]))


if __name__ == "__main__":
    import pandas as pd

    training_file, recording, engine = sys.argv[1:]
    table = pd.read_csv(recording, usecols=range(1, 7), dtype=np.float32)
    print("\n".join(Baseline(Path(training_file), (engine, engine)).stream().push(table.to_numpy())))
