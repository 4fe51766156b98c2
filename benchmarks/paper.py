"""The experiments of Liu, Li, Hao, Hu and Pan (2021), beside our default classifier.

Each run holds out 30%: of the people for activity data, of each class for tabular sets. Everything is chosen
by cross-validation inside a run's training part. The sweeps are drawn in docs/images/sweeps.png.
"""

import itertools
import time
import tracemalloc
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, StratifiedKFold, StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from benchmarks.common import arguments, print_table, processor, takes_of
from har_stream import RKKNNClassifier
from har_stream.evaluation.experiment import HAPT_TEST_PEOPLE
from har_stream.evaluation.protocols import labelled_windows
from har_stream.learning.published import KNN, KernelKNN, ReducedKernelKNN
from har_stream.learning.search import as_panels, nearest

RUNS = 10
METHODS = ("KNN", "K-KNN", "RK-KNN", "Default")
SCALERS = {"range": MinMaxScaler, "z-score": StandardScaler}
WIDTHS = (0.03, 0.1, 0.3, 1, 3, 10)
"""Gamma, times the summed variance of the scaled features."""
CHOICE_ROWS = 2000
SHARES = (0.01, 0.03, 0.1, 0.3, 0.5)
PLOT = Path(__file__).parent.parent / "docs" / "images" / "sweeps.png"


class DataSet(NamedTuple):
    name: str
    rows: np.ndarray
    labels: np.ndarray
    people: np.ndarray | None = None

    @property
    def share(self) -> float:
        return 0.1 if self.people is None else 0.3

    def part(self, chosen: np.ndarray) -> "DataSet":
        return DataSet(self.name, *(None if column is None else column[chosen] for column in self[1:]))

    def splits(self, by_class, by_person) -> Iterator[tuple["DataSet", "DataSet"]]:
        splitter = by_class if self.people is None else by_person
        return ((self.part(a), self.part(b)) for a, b in splitter.split(*self[1:]))

    def runs(self, count: int) -> Iterator[tuple["DataSet", "DataSet"]]:
        settings = {"n_splits": count, "test_size": 0.3, "random_state": 0}
        return self.splits(StratifiedShuffleSplit(**settings), GroupShuffleSplit(**settings))


class Reading(NamedTuple):
    """One way to read the method."""

    scaler: str = "range"
    width: float = 1
    k: int | None = None
    share: float | None = None
    per_class: bool = False


def data_sets(data: Path) -> list[DataSet]:
    uci = np.load(data / "uci_har_features.npz")
    sets = [
        DataSet("HAPT", *labelled_windows(takes_of(data, "hapt"))),
        DataSet(
            "UCI HAR",
            *(np.concatenate([uci[f"{name}_train"], uci[f"{name}_test"]]) for name in ("X", "y", "subject")),
        ),
    ]
    with zipfile.ZipFile(data / "uci_benchmarks.zip") as archive:
        for name in archive.namelist():
            table = pd.read_csv(archive.open(name))
            labels = table.pop("label").astype(str).to_numpy(str)
            sets.append(DataSet(Path(name).stem, pd.get_dummies(table).to_numpy(np.float32), labels))
    return sets


def trial(method: str, train: DataSet, test: DataSet, reading: Reading, seed: int = 0) -> tuple[float, float]:
    """Accuracy, and seconds to learn and to predict."""
    scaler = SCALERS[reading.scaler]().fit(train.rows)
    rows, queries = (scaler.transform(part.rows).astype(np.float32) for part in (train, test))
    gamma, started = reading.width / rows.var(axis=0).sum(), time.process_time()
    if method == "Default":
        default = RKKNNClassifier(k=reading.k, seed=seed)
        default.learn_many(train.rows, train.labels)
        answers = default.predict_many(test.rows)
    else:
        model = {
            "KNN": KNN(reading.k),
            "K-KNN": KernelKNN(reading.k, gamma=gamma),
            "RK-KNN": ReducedKernelKNN(reading.k, gamma=gamma, share=reading.share or train.share, seed=seed),
        }[method].fit(rows, train.labels)
        answers = (
            by_class_distance(model, rows, train.labels, queries)
            if reading.per_class
            else model.predict(queries)
        )
    return np.mean(answers == test.labels), time.process_time() - started


def by_class_distance(model: KNN, rows: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Per-class neighbours: the class whose own k nearest rows are nearest on average."""
    classes, queries = np.unique(labels), model.embed(queries)
    members = [model.embed(rows[labels == label]) for label in classes]
    distances = [nearest(queries, as_panels(each), min(len(classes), len(each)))[1] for each in members]
    return classes[np.argmin([np.sqrt(each).mean(axis=1) for each in distances], axis=0)]


def choose(method: str, train: DataSet, **fixed) -> Reading:
    """The scaling and width that do best in three folds of the training part, or of 2,000 of its rows."""
    if method == "Default":
        return Reading()
    sample = train.part(np.random.default_rng(0).permutation(len(train.rows))[:CHOICE_ROWS])
    folds = list(sample.splits(StratifiedKFold(3), GroupKFold(3)))
    scalers = [fixed.pop("scaler")] if "scaler" in fixed else SCALERS
    readings = [
        Reading(*pair, **fixed) for pair in itertools.product(scalers, (1,) if method == "KNN" else WIDTHS)
    ]
    return max(readings, key=lambda reading: sum(trial(method, *fold, reading)[0] for fold in folds))


def comparison(sets: list[DataSet]) -> None:
    results = np.empty((len(sets), RUNS, len(METHODS), 2))

    def rows() -> Iterator[list[str]]:
        for each, result in zip(sets, results, strict=True):
            for seed, (train, test) in enumerate(each.runs(RUNS)):
                result[seed] = [trial(method, train, test, choose(method, train), seed) for method in METHODS]
            cells = zip(result.mean(axis=0), result.std(axis=0, ddof=1), strict=True)
            yield [each.name, *(f"{100 * m[0]:.2f} ± {100 * s[0]:.2f} ({1e3 * m[1]:,.1f})" for m, s in cells)]

    print_table(("Accuracy in % ± deviation (ms)", *METHODS), rows())
    accuracy, seconds = 100 * results[..., 0].mean(axis=1), results[..., 1].mean(axis=1)
    ranks = stats.rankdata(-accuracy, axis=1).mean(axis=0)
    print("\nMean accuracy:", accuracy.mean(axis=0).round(2), " mean rank:", ranks.round(2))
    for count in (4, 3):
        print(f"Friedman test of {METHODS[:count]}:", stats.friedmanchisquare(*accuracy.T[:count]))
    gains = accuracy - accuracy[:, :1]
    print(
        f"Over KNN: RK-KNN {gains[:, 2].mean():+.2f}, "
        f"Default {gains[:, 3].mean():+.2f} (least {gains[:, 3].min():+.2f})"
    )
    print("K-KNN's time over RK-KNN's:", (seconds[:, 1] / seconds[:, 2]).round(1))


def readings(sets: list[DataSet]) -> None:
    hapt, tabular = sets[0], [each for each in sets if each.people is None]
    tested = np.isin(hapt.people, HAPT_TEST_PEOPLE)

    def row(method: str, name: str, **fixed) -> tuple[str, ...]:
        def accuracy(train: DataSet, test: DataSet) -> float:
            reading = Reading(**fixed) if "width" in fixed else choose(method, train, **fixed)
            return trial(method, train, test, reading)[0]

        others = np.mean([accuracy(*run) for each in tabular for run in each.runs(3)])
        return f"{method}, {name}", f"{accuracy(hapt.part(~tested), hapt.part(tested)):.2%}", f"{others:.2%}"

    rows = [
        *(
            row(method, f"{scaler} scaling", scaler=scaler)
            for method in ("KNN", "RK-KNN")
            for scaler in SCALERS
        ),
        *(row("RK-KNN", f"range scaling, width fixed at {width}", width=width) for width in (0.1, 1, 10)),
        *(row(method, "per-class neighbours", per_class=True) for method in ("KNN", "RK-KNN")),
    ]
    print_table(("Reading", "HAPT, official split", "Tabular sets, mean of 3 runs"), rows)


def sweeps(sets: list[DataSet]) -> None:
    figure, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
    best_k = []
    for each in sets:
        activity = each.people is not None
        runs = [(train, test, choose("RK-KNN", train)) for train, test in each.runs(3 if activity else RUNS)]
        ks = range(3, 10) if activity else range(2, 9)
        for axis, setting, values in zip(axes[int(activity)], ("k", "share"), (ks, SHARES), strict=True):
            means = [
                100
                * np.mean(
                    [trial("RK-KNN", a, b, reading._replace(**{setting: value}))[0] for a, b, reading in runs]
                )
                for value in values
            ]
            axis.plot(values, means, marker="o", markersize=3, label=each.name)
            axis.set(
                xlabel=setting, ylabel="RK-KNN accuracy, %", xscale="log" if setting == "share" else "linear"
            )
            if setting == "k":
                usual = 100 * np.mean([trial("RK-KNN", *run)[0] for run in runs])
                best_k.append(
                    (
                        each.name,
                        len(set(each.labels)),
                        f"{usual:.2f}",
                        ks[np.argmax(means)],
                        f"{max(means):.2f}",
                    )
                )
    for axis in axes[:, 1]:
        axis.set(
            xlabel="share of each class used as landmarks",
            xticks=SHARES,
            xticklabels=[f"{s:.0%}" for s in SHARES],
        )
        axis.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(PLOT, dpi=90)
    print_table(("Set", "Classes", "Accuracy at k = classes", "Best k", "Accuracy there"), best_k)


def scale(_: list[DataSet]) -> None:
    """Random rows: this measures time and memory only."""
    random = np.random.default_rng(0)
    rows, queries = (random.random((count, 3072), np.float32) for count in (50_000, 1000))
    labels = random.integers(0, 10, len(rows))

    def ms(work: Callable[[], object], count: int) -> str:
        started = time.process_time()
        work()
        return f"{(time.process_time() - started) / count * 1e3:.1f}"

    def row(name: str, model) -> tuple[str, ...]:
        model.fit(rows, labels).predict(queries[:2])
        one = ms(lambda: [model.predict(query[None]) for query in queries[:20]], 20)
        tracemalloc.start()
        many = ms(lambda: model.predict(queries), len(queries))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return name, one, many, f"{peak / 1e6:.1f}"

    header = (
        "50,000 by 3,072, k = 27",
        "One query, ms",
        "In a batch of 1,000, ms each",
        "Traced memory for the batch, MB",
    )
    print_table(header, [row("Our KNN", KNN(27)), row("scikit-learn", KNeighborsClassifier(27))])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (comparison, readings, sweeps, scale)}
    given = arguments(__doc__, parts)
    loaded = data_sets(given.data)
    print(processor())
    for name in given.only:
        parts[name](loaded)
