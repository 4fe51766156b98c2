"""har-stream beside other classifiers, on HAPT's windows and on the remounted and USC-HAD streams.

Every model learns from HAPT's training people. On the streams each peer runs twice: in device axes, as it is
usually used, and in our place in the pipeline, with our frame, features and augmentation. Peers are not
smoothed, so ours is also shown unsmoothed. Peers have their usual settings; the SVM's C is cross-validated.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from lightgbm import LGBMClassifier
from river import forest, neighbors
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sktime.transformations.panel.rocket import MiniRocketMultivariate

from benchmarks.accuracy import accuracy, outcomes
from benchmarks.common import arguments, print_table, split, takes_of, without_test_people
from har_stream import RKKNNClassifier
from har_stream.constants import BASIC_ACTIVITIES, HOP_SAMPLES
from har_stream.evaluation.protocols import remounted, segment_windows
from har_stream.models.examples import join
from har_stream.models.takes import Take, activities_in, with_any_upright, with_first_upright
from har_stream.models.training import Training, gather
from har_stream.signal.rows import TIMING, Frame, Observer, describe

AUGMENTED_PER_CLASS = 1500


class Inputs(NamedTuple):
    rows: np.ndarray
    activities: np.ndarray
    windows: np.ndarray | None = None


class Streamed:
    """A river classifier behind scikit-learn's verbs, taught in random order."""

    def __init__(self, model) -> None:
        self.model, self.scaler = model, MinMaxScaler()

    def fit(self, rows, labels):
        rows = self.scaler.fit_transform(rows)
        for place in np.random.default_rng(0).permutation(len(rows)):
            self.model.learn_one(dict(enumerate(rows[place].tolist())), labels[place])
        return self

    def predict(self, rows):
        return np.array(
            [self.model.predict_one(dict(enumerate(row))) for row in self.scaler.transform(rows).tolist()]
        )


class MiniRocket:
    def fit(self, windows, labels):
        self.kernels = MiniRocketMultivariate(random_state=0).fit(windows)
        self.ridge = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-1, 4, 6)))
        self.ridge.fit(self.kernels.transform(windows).to_numpy(), labels)
        return self

    def predict(self, windows):
        return self.ridge.predict(self.kernels.transform(windows).to_numpy())


def svm():
    # Rows come in order of person, so unshuffled folds mostly keep people apart.
    return make_pipeline(MinMaxScaler(), GridSearchCV(SVC(), {"C": [3, 30]}, cv=3))


PEERS: dict[str, Callable] = {
    "RBF SVM": svm,
    "LightGBM": lambda: LGBMClassifier(
        n_estimators=200, colsample_bytree=0.3, max_bin=63, verbose=-1, random_state=0
    ),
    "MiniRocket with ridge": MiniRocket,
    "river's KNN": lambda: Streamed(neighbors.KNNClassifier(n_neighbors=12)),
    "river's adaptive random forest": lambda: Streamed(forest.ARFClassifier(seed=0)),
}


def in_segments(takes: Sequence[Take]) -> Inputs:
    _, activities, windows = zip(*segment_windows(takes), strict=True)
    names = np.repeat(activities, [len(each) for each in windows])
    return Inputs(describe(joined := np.concatenate(windows)).rows[:, :TIMING], names, joined)


def in_stream(takes: Sequence[Take], frame: Frame, scored: Sequence[str]) -> Inputs:
    parts = []
    for take in with_first_upright(takes):
        observer = Observer(frame, take.upright)
        for run in take.runs:
            observer.seen = 0
            described = describe(windows := observer.cut(run.samples))
            observer.add_posture(*described)
            labels = take.sample_labels(run, scored)[HOP_SAMPLES::HOP_SAMPLES][: len(windows)]
            rows = described.rows[:, :TIMING] if frame == "device" else described.rows
            parts.append([column[labels >= 0] for column in (rows, np.array(scored)[labels], windows)])
    return Inputs(*map(np.concatenate, zip(*parts, strict=True)))


def figures(name: str, train: Inputs, tests: Sequence[Inputs]) -> list[str]:
    given = (lambda part: part.windows) if "MiniRocket" in name else (lambda part: part.rows)
    if given(train) is None:
        return ["takes no features"] * len(tests)
    model = PEERS[name]().fit(given(train), train.activities)
    return [f"{np.mean(model.predict(given(test)) == test.activities):.1%}" for test in tests]


def table(data) -> Iterator[list[str]]:
    hapt, usc = takes_of(data, "hapt"), takes_of(data, "usc_had")
    (trained, tested), names = split(hapt), activities_in(hapt)
    turned = [remounted(take, np.random.default_rng(place)) for place, take in enumerate(tested)]
    streams = ((turned, names), (usc, BASIC_ACTIVITIES))
    device, wearer = (
        [in_stream(takes, frame, scored) for takes, scored in streams] for frame in ("device", "wearer")
    )
    train, test = in_segments(trained), in_segments(tested)

    default, model = RKKNNClassifier(seed=0), without_test_people(hapt)
    default.learn_many(train.rows, train.activities)
    plain = [f"{np.mean(default.predict_many(part.rows) == part.activities):.1%}" for part in (test, *device)]
    votes = [model.weigh(part.rows.copy()).votes.argmax(axis=1) for part in wearer]
    alone = [
        np.mean(np.array(model.activities)[best] == part.activities)
        for best, part in zip(votes, wearer, strict=True)
    ]
    yield [
        "har-stream",
        "",
        "",
        "",
        *(f"{accuracy(outcomes(model, takes), scored):.1%}" for takes, scored in streams),
    ]
    yield ["har-stream, unsmoothed", *plain, *(f"{each:.1%}" for each in alone)]

    gathered = join([gather(take, names, Training()) for take in with_any_upright(trained)])
    rows, labels, _ = gathered.shuffled(np.random.default_rng(0), AUGMENTED_PER_CLASS)
    used = model.base.scale > 0
    augmented, wearer = (
        Inputs(rows[:, used], np.array(names)[labels]),
        [p._replace(rows=p.rows[:, used]) for p in wearer],
    )
    for name in PEERS:
        yield [name, *figures(name, train, [test, *device]), *figures(name, augmented, wearer)]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    streams = [
        f"{stream}, {frame}" for frame in ("device axes", "our frame") for stream in ("Remounted", "USC-HAD")
    ]
    print_table(("Classifier", "HAPT windows", *streams), table(arguments(__doc__).data))
