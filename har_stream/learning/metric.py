"""Learning the metric: a ridge regression of class indicators on kernel values against the landmarks.

It is done twice. The first fit shows which directions of the rows the scores depend on (the mean outer
product of their gradients), and the second works in those directions alone. That drops the features that
only tell people apart, and makes the kernel cheap: some tens of dimensions in place of hundreds.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from har_stream.lanes import padded
from har_stream.learning.search import (
    PANEL,
    Metric,
    Neighbours,
    as_matrix,
    as_panels,
    gaussian_kernel,
    score,
)
from har_stream.records import Doubles, Floats, Ints

_BLOCK_ROWS = 4096
_GRADIENT_ROWS = 1024
_FIRST_FIT_LANDMARKS = 768
FEW_EXAMPLES = 20
"""A class with fewer rows than this weighs as if it had this many."""


class Fit(NamedTuple):
    """How a metric is fitted."""

    width: float = 0.3
    """The kernel's gamma, times the summed variance of the projected rows."""
    ridge: float = 0.03
    ridge_factors: tuple[float, ...] = (1,)
    """The multiples of `ridge` among which generalised cross-validation chooses."""
    dimensions: int = 48
    focus: float = 0.5
    """The power of the gradients' outer product. At 0 all directions count alike."""


def fit_metric(rows: Floats, targets: Floats, weights: Floats, landmarks: Ints, fit: Fit) -> Metric:
    """Fit `targets` (n, classes) from `rows` (n, d), which are centred and scaled. `landmarks` index rows."""
    few = landmarks[:: -(-len(landmarks) // _FIRST_FIT_LANDMARKS)]
    first = rows * _scale_for(rows, fit.width)
    problem = _Regression.of(first, targets, weights, few)
    ridges = [fit.ridge * factor for factor in fit.ridge_factors]
    ridge = min(reversed(ridges), key=problem.expected_error) if len(ridges) > 1 else ridges[0]
    coefficients, _ = problem.solve(ridge)
    spreads, directions = np.linalg.eigh(_gradient_products(first, first[few], coefficients))
    spreads = np.maximum(spreads, 0) + 1e-4 * spreads.mean() + 1e-30
    basis = (directions * (spreads / spreads[-1]) ** (fit.focus / 2))[:, ::-1][:, : fit.dimensions].astype(
        "f4"
    )

    projected = rows @ basis
    scale = _scale_for(projected, fit.width)
    projected *= scale
    coefficients, offsets = _Regression.of(projected, targets, weights, landmarks).solve(ridge)
    panels = as_panels(projected[landmarks])
    return Metric(as_matrix(basis.T * scale), panels, as_matrix(coefficients.T, len(panels) * PANEL), offsets)


def fit_classes(rows: Floats, labels: Ints, landmarks: Ints, fit: Fit) -> Metric:
    """A metric for class numbers."""
    counts = np.bincount(labels)
    weights = (np.maximum(counts, FEW_EXAMPLES) / np.maximum(counts, 1))[labels]
    targets = np.eye(len(counts), dtype=np.float32)[labels]
    return fit_metric(rows, targets, (weights / weights.mean()).astype(np.float32), landmarks, fit)


def apply_metric(metric: Metric, rows: Floats) -> Floats:
    """Scores for rows of the width that the metric was fitted on."""
    return score(np.pad(rows, ((0, 0), (0, padded(rows.shape[1]) - rows.shape[1]))), *metric)


def neighbours_among(scores: Floats, labels: Ints, k: int | None, sharpness: float) -> Neighbours:
    """Rows that vote from their place in the metric. `k` defaults to the number of classes.

    A ballot is the row's label, tempered by what the metric makes of the row, so that one mislabelled row
    cannot decide a vote between two. No more neighbours are heard than the nearest one's class has rows.
    """
    # In mixed order the search soon holds near points, and can pass over the rest unseen.
    order = np.random.default_rng(0).permutation(len(labels))
    scores, labels, classes = scores[order], labels[order], scores.shape[1]
    logits = sharpness * scores + np.eye(classes, dtype=np.float32)[labels]
    ballots = np.exp(logits - logits.max(axis=1, keepdims=True))
    ballots /= ballots.sum(axis=1, keepdims=True)
    k = min(k or classes, len(labels))
    return Neighbours(as_panels(scores), ballots, np.minimum(np.bincount(labels)[labels], k), k)


def _scale_for(rows: Floats, width: float) -> np.float32:
    """The factor after which the unit kernel has the wanted width."""
    variance = np.einsum("ij,ij->i", rows, rows).mean(dtype=np.float64)
    return np.float32(np.sqrt(width / variance) if variance > 1e-20 else 0)


def _kernel_blocks(rows: Floats, landmarks: Floats) -> Iterator[tuple[slice, Floats]]:
    panels = as_panels(landmarks)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        yield block, gaussian_kernel(rows[block], panels)[:, : len(landmarks)]


class _Regression(NamedTuple):
    """Weighted kernel ridge regression with an intercept, reduced to its sums about the means."""

    gram: Doubles
    moments: Doubles
    penalty: Doubles
    kernel_mean: Doubles
    target_mean: Floats
    target_squares: float
    rows: int

    @classmethod
    def of(cls, rows: Floats, targets: Floats, weights: Floats, landmarks: Ints) -> "_Regression":
        among = np.vstack([values for _, values in _kernel_blocks(rows[landmarks], rows[landmarks])])
        guess, target_mean = among.mean(axis=0, dtype="f8"), np.average(targets, axis=0, weights=weights)
        roots = np.sqrt(weights, dtype="f8")[:, None]
        wanted = (targets - target_mean) * roots
        gram, moments, sums = (
            np.zeros(among.shape),
            np.zeros((len(among), targets.shape[1])),
            np.zeros(len(among)),
        )
        for block, values in _kernel_blocks(rows, rows[landmarks]):
            centred = (values - guess) * roots[block]
            gram += centred.T @ centred
            moments += centred.T @ wanted[block]
            sums += centred.T @ roots[block, 0]
        shift = sums / (roots**2).sum()
        gram -= np.outer(sums, shift)
        penalty = among + 0.01 * np.eye(len(among))
        return cls(gram, moments, penalty, guess + shift, target_mean, (wanted**2).sum(), len(rows))

    def solve(self, ridge: float) -> tuple[Floats, Floats]:
        """Coefficients (landmarks, classes) and offsets."""
        coefficients = np.linalg.solve(self.gram + ridge * self.penalty, self.moments)
        return coefficients.astype("f4"), (self.target_mean - self.kernel_mean @ coefficients).astype("f4")

    def expected_error(self, ridge: float) -> float:
        """By generalised cross-validation."""
        inverse = np.linalg.inv(self.gram + ridge * self.penalty)
        coefficients = inverse @ self.moments
        squares = self.target_squares - (coefficients * (2 * self.moments - self.gram @ coefficients)).sum()
        freedom = 1 - (inverse * self.gram).sum() / self.rows
        return float(squares / freedom**2) if freedom > 0 else np.inf


def _gradient_products(rows: Floats, landmarks: Floats, coefficients: Floats) -> Doubles:
    rows = np.ascontiguousarray(rows[:: -(-len(rows) // _GRADIENT_ROWS)])
    _, values = next(_kernel_blocks(rows, landmarks))
    products = np.zeros((rows.shape[1], rows.shape[1]))
    for column in coefficients.T:
        pulls = values * column
        gradients = pulls @ landmarks - pulls.sum(axis=1, keepdims=True) * rows
        products += gradients.T @ gradients
    return products
