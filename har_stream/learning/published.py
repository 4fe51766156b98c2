"""KNN, K-KNN and RK-KNN as Liu, Li, Hao, Hu and Pan published them (doi:10.1155/2021/2026895).

They learn in one batch and do no scaling. The paper does not say how a tie is broken, nor how wide its
kernel is: here a tie goes to the nearer neighbour, and `gamma` is yours to choose.
"""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from har_stream.errors import InputError
from har_stream.learning.search import Neighbours, as_panels, gaussian_kernel, vote
from har_stream.records import Floats, Ints

_QUERY_ROWS = 128


class KNN:
    """The majority among the `k` nearest rows by Euclidean distance. `k` defaults to the number of classes.

    >>> rows, labels = [[12, 5], [3, 5], [1, 2]], ["B", "A", "A"]
    >>> [KNN(k).fit(rows, labels).predict([[8, 5]]).item() for k in (1, 2, 3)]
    ['B', 'B', 'A']
    """

    def __init__(self, k: int | None = None) -> None:
        if k is not None and k < 1:
            raise InputError(f"k must be at least 1, not {k}.")
        self.k = k
        self._classes = np.empty(0)
        self._width = 0
        self._neighbours: Neighbours | None = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows = _as_rows(X)
        self._classes, labels = np.unique(y, return_inverse=True)
        if not len(rows) or labels.shape != (len(rows),):
            raise InputError(
                f"X has {len(rows)} rows and y has shape {labels.shape}; expected a label for each row."
            )
        self._width = rows.shape[1]
        self._prepare(rows, labels)
        k = min(self.k or len(self._classes), len(rows))
        ballots = np.eye(len(self._classes), dtype=np.float32)[labels]
        self._neighbours = Neighbours(as_panels(self.embed(rows)), ballots, np.full(len(rows), k), k)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        rows = _as_rows(X)
        if self._neighbours is None or rows.shape[1] != self._width:
            raise InputError(
                f"X has {rows.shape[1]} columns, and the classifier was fitted on {self._width}."
            )
        best = np.empty(len(rows), int)
        for start in range(0, len(rows), _QUERY_ROWS):
            block = slice(start, start + _QUERY_ROWS)
            best[block] = vote(self.embed(rows[block]), *self._neighbours).argmax(axis=1)
        return self._classes[best]

    def _prepare(self, rows: Floats, labels: Ints) -> None:
        pass

    def embed(self, rows: Floats) -> Floats:
        """The space in which neighbours are sought."""
        return rows


class ReducedKernelKNN(KNN):
    """RK-KNN: KNN on each row's Gaussian-kernel values against a random `share` of each class.

    All training rows remain neighbours. `gamma` defaults to one over the summed variance of the features.
    """

    def __init__(
        self, k: int | None = None, *, gamma: float | None = None, share: float = 0.3, seed: int | None = None
    ) -> None:
        super().__init__(k)
        if not 0 < share <= 1 or (gamma is not None and gamma <= 0):
            raise InputError(
                f"Expected a share above 0 and up to 1 and a positive gamma, not {share} and {gamma}."
            )
        self.gamma, self.share, self.seed = gamma, share, seed

    def _prepare(self, rows: Floats, labels: Ints) -> None:
        random = np.random.default_rng(self.seed)
        members = [random.permutation(np.flatnonzero(labels == label)) for label in range(len(self._classes))]
        chosen = np.concatenate([each[: math.ceil(self.share * len(each))] for each in members])
        self._scale = np.float32(math.sqrt(self.gamma or 1 / (rows.var(axis=0).sum() or 1)))
        self._landmarks = as_panels(rows[chosen] * self._scale)

    def embed(self, rows: Floats) -> Floats:
        return gaussian_kernel(rows * self._scale, self._landmarks)


class KernelKNN(ReducedKernelKNN):
    """K-KNN: KNN on each row's Gaussian-kernel values against all training rows."""

    def __init__(self, k: int | None = None, *, gamma: float | None = None) -> None:
        super().__init__(k, gamma=gamma, share=1, seed=0)


def _as_rows(X: ArrayLike) -> Floats:
    rows = np.ascontiguousarray(X, np.float32)
    if rows.ndim != 2 or not -1e12 < rows.min(initial=0) <= rows.max(initial=0) < 1e12:
        raise InputError(
            f"X has shape {rows.shape}; expected rows by columns of numbers within ±1e12, and no NaN."
        )
    return rows
