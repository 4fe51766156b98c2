"""The default classifier: incremental RK-KNN with a learnt metric."""

import random
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from river import base

from har_stream.errors import InputError
from har_stream.jit import kernel
from har_stream.learning.columns import Columns
from har_stream.learning.metric import Fit, apply_metric, fit_classes, neighbours_among
from har_stream.learning.reservoir import Reservoir
from har_stream.learning.search import Metric, Neighbours, score, vote
from har_stream.records import Doubles, Floats

MAX_CLASSES = 256
_MAX_LANDMARKS = 3072
_ALWAYS_REFRESH_ROWS = 64
_REFRESH_GROWTH = 0.35
_SMALL_CLASS_ROWS = 64
_BALLOT_SHARPNESS = 6.0
_RIDGE_FACTORS = (1, 4, 16, 64, 256)
_DIMENSIONS = 96


class _Fitted(NamedTuple):
    centre: Doubles
    scale: Doubles
    missing: Doubles
    metric: Metric
    neighbours: Neighbours


@kernel
def _standardise(table: Doubles, centre: Doubles, scale: Doubles, missing: Doubles, width: int) -> Floats:
    rows = np.zeros((len(table), width), np.float32)
    for row in range(len(table)):
        for column in range(len(centre)):
            value = table[row, column]
            value = value if abs(value) < np.inf else missing[column]
            rows[row, column] = min(max((value - centre[column]) * scale[column], -1e4), 1e4)
    return rows


class RKKNNClassifier(base.Classifier):
    """Incremental Reduced-Kernel KNN with a learnt metric, for any tabular stream.

    RK-KNN (Liu, Li, Hao, Hu and Pan, 2021) turns each row into its Gaussian-kernel values against a few
    landmarks of each class, and runs KNN on those. This classifier departs from the paper in four ways:

    1. Landmarks and neighbours come from a bounded reservoir per class, so it learns from a stream.
    2. Features are scaled by their range, and the kernel's width is taken from the data.
    3. Kernel values are ridge-regressed on the classes, and neighbours are sought among the fitted scores.
    4. A neighbour's vote is its label tempered by those scores, and a small class cannot be outvoted.

    The metric is refitted when a prediction is asked for and the reservoirs have changed by 35%, or a small
    class has doubled. Text features are taken as categories, and a missing number as its mean.

    Parameters
    ----------
    k
        Neighbours that vote. The default is the number of classes.
    landmarks_per_class
        The most landmarks of one class.
    neighbours_per_class
        The most rows kept of one class.
    width
        The kernel's gamma, times the summed variance of the rows. The default is 80 / features, up to 1.2.
    ridge
        The least penalty of the regression. Cross-validation raises it where the rows are few or noisy.
    seed
        Seeds the reservoirs.

    Examples
    --------
    >>> from river import datasets, evaluate, metrics
    >>> model = RKKNNClassifier(seed=0)
    >>> round(evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get(), 1)
    0.9
    """

    def __init__(
        self,
        k: int | None = None,
        landmarks_per_class: int = 200,
        neighbours_per_class: int = 1500,
        width: float | None = None,
        ridge: float = 0.005,
        seed: int | None = None,
    ) -> None:
        settings = (k, landmarks_per_class, neighbours_per_class, width, ridge)
        if not all(setting is None or setting > 0 for setting in settings):
            raise InputError(
                "k, landmarks_per_class, neighbours_per_class, width and ridge must be positive."
            )
        self.k = k
        self.landmarks_per_class = landmarks_per_class
        self.neighbours_per_class = neighbours_per_class
        self.width = width
        self.ridge = ridge
        self.seed = seed
        self._random = random.Random(seed)
        self._columns = Columns()
        self._reservoirs: dict[Any, Reservoir] = {}
        self._fitted: _Fitted | None = None
        self._fitted_counts: dict[Any, int] = {}
        self._changes_left = 0.0

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def classes(self) -> list[Any]:
        """The labels seen, in the order of `predict_proba_many`'s columns."""
        return list(self._reservoirs)

    def learn_one(self, x: Mapping[Hashable, Any], y: Any) -> None:
        self._learn(self._row(x, learn=True), y)

    def learn_many(self, X: Any, y: Iterable[Any]) -> None:
        """Learn from an array or a data frame, exactly as from its rows one at a time."""
        labels = (
            y.tolist()
            if isinstance(y, np.ndarray)
            else list(nw.from_native(y, series_only=True, pass_through=True))
        )
        if len(X) != len(labels):
            raise InputError(f"X has {len(X)} rows and y has {len(labels)} labels.")
        for row, label in zip(self._table(X, learn=True), labels, strict=True):
            self._learn(row, label)

    def predict_proba_one(self, x: Mapping[Hashable, Any], **kwargs: Any) -> dict[Any, float]:
        shares = self._shares(self._row(x, learn=False)[None])
        return dict(zip(self._reservoirs, shares[0].tolist(), strict=True))

    def predict_proba_many(self, X: Any) -> Any:
        """One column for each of `classes`: an array for an array, a data frame for a data frame."""
        shares, frame = self._shares(self._table(X, learn=False)), _frame(X)
        if frame is None:
            return shares
        columns = dict(zip(self._reservoirs, shares.T, strict=True))
        if frame.implementation.is_pandas_like():
            return type(X)(columns, index=X.index)
        return nw.from_dict(
            {str(label): each for label, each in columns.items()}, backend=frame.implementation
        ).to_native()

    def predict_many(self, X: Any) -> Any:
        """The likeliest label of each row: an array for an array, a series for a data frame."""
        shares, frame = self._shares(self._table(X, learn=False)), _frame(X)
        classes = self.classes
        labels = (
            [classes[best] for best in shares.argmax(axis=1).tolist()] if classes else [None] * len(shares)
        )
        if frame is None:
            plain = len({type(label) for label in classes}) == 1 and np.isscalar(classes[0])
            return np.array(labels) if plain else np.fromiter(labels, object, len(labels))
        if frame.implementation.is_pandas_like():
            return nw.get_native_namespace(frame).Series(labels, index=X.index)
        return nw.new_series("prediction", labels, backend=frame.implementation).to_native()

    def _row(self, x: Any, *, learn: bool) -> Doubles:
        return (
            self._columns.row(x, learn=learn) if isinstance(x, Mapping) else self._table([x], learn=learn)[0]
        )

    def _table(self, X: Any, *, learn: bool) -> Doubles:
        frame = _frame(X)
        if frame is not None and not all(kind.is_numeric() for kind in frame.schema.values()):
            rows = [self._columns.row(x, learn=learn) for x in frame.iter_rows(named=True)]
            table = np.full((len(rows), len(self._columns)), np.nan)
            for line, row in zip(table, rows, strict=True):
                line[: len(row)] = row
            return table
        try:
            values = np.ascontiguousarray(X if frame is None else frame.to_numpy(), np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(
                "X is not an array of numbers. Text features need a data frame or dicts."
            ) from error
        if values.ndim != 2 or (frame is None and len(self._columns) not in (0, values.shape[1])):
            raise InputError(
                f"X has shape {values.shape}; expected (rows, {len(self._columns) or 'features'})."
            )
        if frame is None and len(self._columns):
            return self._columns.by_position(values)
        return self._columns.table(
            list(range(values.shape[1]) if frame is None else frame.columns), values, learn=learn
        )

    def _learn(self, row: Doubles, label: Any) -> None:
        if (reservoir := self._reservoirs.get(label)) is None:
            if label is None or label != label or len(self._reservoirs) == MAX_CLASSES:
                raise InputError(
                    f"Cannot learn the label {label!r}: it is missing, or past {MAX_CLASSES} classes."
                )
            reservoir = self._reservoirs[label] = Reservoir(self.neighbours_per_class, self._random.random())
        if reservoir.offer(row):
            self._changes_left -= 1
            fitted_count = self._fitted_counts.get(label, 0)
            if self._changes_left <= 0 or (
                fitted_count < _SMALL_CLASS_ROWS and len(reservoir) >= 2 * fitted_count
            ):
                self._fitted = None

    def _shares(self, table: Doubles) -> Doubles:
        if len(self._reservoirs) < 2 or not len(self._columns):
            return np.ones((len(table), len(self._reservoirs))) / max(len(self._reservoirs), 1)
        centre, scale, missing, metric, neighbours = self._fitted = self._fitted or self._fit()
        rows = _standardise(table, centre, scale, missing, metric.projection.shape[1])
        return vote(score(rows, *metric), *neighbours)

    def _fit(self) -> _Fitted:
        counts = [len(reservoir) for reservoir in self._reservoirs.values()]
        table = np.vstack([reservoir.rows(len(self._columns)) for reservoir in self._reservoirs.values()])
        known, is_category = np.isfinite(table), np.array(self._columns.is_category)
        missing = np.where(is_category, 0, table.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1))
        table = np.where(known, table, missing)
        centre, spread = table.mean(axis=0), np.ptp(table, axis=0)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-12 * np.abs(centre))
        rows = _standardise(table, centre, scale, missing, len(centre))

        labels = np.repeat(np.arange(len(counts)), counts)
        most = min(self.landmarks_per_class, _MAX_LANDMARKS // len(counts))
        landmarks = np.flatnonzero(np.concatenate([np.arange(count) for count in counts]) < most)
        metric = fit_classes(
            rows,
            labels,
            landmarks,
            Fit(self.width or min(1.2, 80 / len(centre)), self.ridge, _RIDGE_FACTORS, _DIMENSIONS),
        )
        self._fitted_counts = dict(zip(self._reservoirs, counts, strict=True))
        self._changes_left = _REFRESH_GROWTH * len(rows) if len(rows) >= _ALWAYS_REFRESH_ROWS else 0
        neighbours = neighbours_among(apply_metric(metric, rows), labels, self.k, _BALLOT_SHARPNESS)
        return _Fitted(centre, scale, missing, metric, neighbours)


def _frame(X: Any) -> Any:
    return nw.from_native(X, eager_only=True) if nw.dependencies.is_into_dataframe(X) else None
