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
def _plus_squares(sums: tuple[Lanes, ...], points: tuple[Lanes, ...], x: Lanes) -> tuple[Lanes, ...]:
    a, b, c, d = points[0] - x, points[1] - x, points[2] - x, points[3] - x
    return sums[0] + a * a, sums[1] + b * b, sums[2] + c * c, sums[3] + d * d


@part
def _squared_distances(rows: Floats, row: int, panels: Floats, panel: int, distances: Floats) -> None:
    """From `row` and the one after it to a panel's points, into `distances` (2, 64).

    Two rows cost hardly more than one, since the time goes into loading the panel.
    """
    one = other = (spread(0), spread(0), spread(0), spread(0))
    dimensions, next_row = panels.shape[1], min(row + 1, len(rows) - 1)
    for dimension in range(dimensions):
        at = (panel * dimensions + dimension) * PANEL
        points = load(panels, at), load(panels, at + 16), load(panels, at + 32), load(panels, at + 48)
        one = _plus_squares(one, points, spread(rows[row, dimension]))
        other = _plus_squares(other, points, spread(rows[next_row, dimension]))
    for quarter in range(4):
        store(distances, quarter * WIDTH, one[quarter])
        store(distances, PANEL + quarter * WIDTH, other[quarter])


@kernel
def gaussian_kernel(rows: Floats, landmarks: Floats) -> Floats:
    """exp(-|row - landmark|²) for `landmarks` in panels: (rows, 64 * panels). Scale both for a width."""
    values, distances = np.empty((len(rows), len(landmarks) * PANEL), np.float32), sheet(2, PANEL)
    for panel in range(len(landmarks)):
        for row in range(len(rows)):
            if row % 2 == 0:
                _squared_distances(rows, row, landmarks, panel, distances)
            for at in range(0, PANEL, WIDTH):
                value = exp(0 - load(distances, row % 2 * PANEL + at))
                store(values, row * values.shape[1] + panel * PANEL + at, value)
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
    distances = sheet(2, PANEL)
    for panel in range(len(points)):
        for row in range(len(rows)):
            if row % 2 == 0:
                _squared_distances(rows, row, points, panel, distances)
            for at in range(0, PANEL, WIDTH):
                if not less_bits(load(distances, row % 2 * PANEL + at), best[row, k - 1]):
                    continue
                for point in range(at, at + WIDTH):
                    distance, place = distances[row % 2, point], k - 1
                    if distance < best[row, place]:
                        while place > 0 and distance < best[row, place - 1]:
                            best[row, place] = best[row, place - 1]
                            indexes[row, place] = indexes[row, place - 1]
                            place -= 1
                        best[row, place], indexes[row, place] = distance, panel * PANEL + point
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
