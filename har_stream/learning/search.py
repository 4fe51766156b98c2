"""The one Gaussian kernel, neighbour search and vote, which every classifier here is built from.

Each row is worked on alone and in a fixed order, so its answer is the same in any batch.
"""

from typing import NamedTuple

import numpy as np

from har_stream.jit import kernel, part
from har_stream.lanes import WIDTH, Lanes, exp, less_bits, load, padded, sheet, spread, store, total
from har_stream.records import Doubles, Floats, Ints

PANEL = 4 * WIDTH
_FAR = 1e15
"""The coordinate of the filler points in a last panel: near to nothing, and finite when squared."""


def as_panels(points: Floats) -> Floats:
    """Lay `points` (n, d) out as (panels, d, 64), so that one pass measures the distance to 64 of them."""
    count, dimensions = -(-len(points) // PANEL), points.shape[1]
    panels = sheet(count * dimensions, PANEL).reshape(count, dimensions, PANEL)
    whole, rest = divmod(len(points), PANEL)
    panels[:whole] = points[: whole * PANEL].reshape(whole, PANEL, dimensions).transpose(0, 2, 1)
    if rest:
        panels[whole, :, :rest], panels[whole, :, rest:] = points[whole * PANEL :].T, _FAR
    return panels


def as_matrix(matrix: Floats, columns: int = 0) -> Floats:
    """`matrix` with zeros added to make a multiple of four rows, and `columns` or whole lanes."""
    laid_out = sheet(-(-len(matrix) // 4) * 4, columns or padded(matrix.shape[1]))
    laid_out[: len(matrix), : matrix.shape[1]] = matrix
    return laid_out


@part
def _squared_distances(rows: Floats, row: int, panels: Floats, panel: int) -> tuple[Lanes, ...]:
    a, b, c, d = spread(0), spread(0), spread(0), spread(0)
    dimensions = panels.shape[1]
    for dimension in range(dimensions):
        x, at = spread(rows[row, dimension]), (panel * dimensions + dimension) * PANEL
        p, q = load(panels, at) - x, load(panels, at + WIDTH) - x
        r, s = load(panels, at + 2 * WIDTH) - x, load(panels, at + 3 * WIDTH) - x
        a, b, c, d = a + p * p, b + q * q, c + r * r, d + s * s
    return a, b, c, d


@kernel
def gaussian_kernel(rows: Floats, landmarks: Floats) -> Floats:
    """exp(-|row - landmark|²) for `landmarks` in panels: shape (rows, 64 * panels). Scale both for a width."""
    values = np.empty((len(rows), len(landmarks) * PANEL), np.float32)
    for panel in range(len(landmarks)):
        for row in range(len(rows)):
            at = row * values.shape[1] + panel * PANEL
            for distances in _squared_distances(rows, row, landmarks, panel):
                store(values, at, exp(0 - distances))
                at += WIDTH
    return values


@kernel
def multiply(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix.T`, for a `matrix` from `as_matrix` that is as wide as the rows."""
    products, width = np.empty((len(rows), len(matrix)), np.float32), matrix.shape[1]
    for i in range(0, len(matrix), 4):
        for row in range(len(rows)):
            a, b, c, d = spread(0), spread(0), spread(0), spread(0)
            for column in range(0, width, WIDTH):
                x, at = load(rows, row * width + column), i * width + column
                a, b = a + x * load(matrix, at), b + x * load(matrix, at + width)
                c, d = c + x * load(matrix, at + 2 * width), d + x * load(matrix, at + 3 * width)
            products[row, i], products[row, i + 1] = total(a), total(b)
            products[row, i + 2], products[row, i + 3] = total(c), total(d)
    return products


@kernel
def nearest(rows: Floats, points: Floats, k: int) -> tuple[Ints, Floats]:
    """Each row's `k` nearest of `points` (in panels), nearest first: their indexes and squared distances."""
    indexes, best = np.zeros((len(rows), k), np.int64), np.empty((len(rows), k), np.float32)
    for row in range(len(rows)):
        for place in range(k):
            best[row, place] = _FAR * _FAR / 2
    found = np.empty(WIDTH, np.float32)
    for panel in range(len(points)):
        for row in range(len(rows)):
            first = panel * PANEL
            for distances in _squared_distances(rows, row, points, panel):
                if less_bits(distances, best[row, k - 1]):
                    store(found, 0, distances)
                    for lane in range(WIDTH):
                        distance, place = found[lane], k - 1
                        if distance < best[row, place]:
                            while place > 0 and distance < best[row, place - 1]:
                                best[row, place] = best[row, place - 1]
                                indexes[row, place] = indexes[row, place - 1]
                                place -= 1
                            best[row, place], indexes[row, place] = distance, first + lane
                first += WIDTH
    return indexes, best


@kernel
def vote(rows: Floats, points: Floats, ballots: Floats, voters: Ints, k: int) -> Doubles:
    """The mean ballot of each row's neighbours, as shares (rows, classes) that add up to 1.

    A row whose nearest point is i hears `voters[i]` neighbours, at most `k`. A tie goes to the nearer
    neighbour: each ballot counts a hair more than all those behind it together.
    """
    indexes, _ = nearest(rows, points, k)
    shares = np.zeros((len(rows), ballots.shape[1]))
    for row in range(len(rows)):
        hair, cast = 1e-6, 0.0
        for place in range(voters[indexes[row, 0]]):
            hair /= 2
            for label in range(ballots.shape[1]):
                ballot = ballots[indexes[row, place], label] * (1 + hair)
                shares[row, label] += ballot
                cast += ballot
        for label in range(ballots.shape[1]):
            shares[row, label] /= cast
    return shares


class Neighbours(NamedTuple):
    """The arguments of `vote` that follow the rows."""

    points: Floats
    ballots: Floats
    voters: Ints
    k: int


class Metric(NamedTuple):
    """A map from rows to one score per class: a projection, the kernel against landmarks, and weights."""

    projection: Floats
    landmarks: Floats
    weights: Floats
    offsets: Floats


@kernel
def score(rows: Floats, projection: Floats, landmarks: Floats, weights: Floats, offsets: Floats) -> Floats:
    """Apply a `Metric` to rows as wide as its projection."""
    scores = np.empty((len(rows), len(offsets)), np.float32)
    for start in range(0, len(rows), WIDTH):
        projected = multiply(rows[start : start + WIDTH], projection)
        products = multiply(gaussian_kernel(projected, landmarks), weights)
        for row in range(len(products)):
            for label in range(len(offsets)):
                scores[start + row, label] = products[row, label] + offsets[label]
    return scores
