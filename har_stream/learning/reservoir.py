"""A bounded, uniform sample of a stream of rows."""

import random

import numpy as np

from har_stream.records import Doubles


class Reservoir:
    """Keeps up to `capacity` rows, each row offered having the same chance (Vitter's algorithm R).

    The rows are also kept in random order, so the first m of them are themselves a reservoir of size m.
    One store thus serves as a class's neighbours and, by its head, as its landmarks.
    """

    def __init__(self, capacity: int, seed: float) -> None:
        self.capacity = capacity
        self.offered = 0
        self._random = random.Random(seed)
        self._rows = np.empty((0, 0), np.float64)

    def __len__(self) -> int:
        return min(self.offered, self.capacity)

    def offer(self, row: Doubles) -> bool:
        """Perhaps keep a copy of `row`, and say so. Rows may widen over time; what a row lacks is NaN."""
        held, place = len(self), self._random.randrange(self.offered + 1)
        self.offered += 1
        if place >= self.capacity:
            return False
        self._make_room(len(self), len(row))
        if held < self.capacity:
            self._rows[held] = self._rows[place]
        self._rows[place, : len(row)] = row
        self._rows[place, len(row) :] = np.nan
        return True

    def rows(self, width: int) -> Doubles:
        """The rows held, `width` wide. A view: valid until the next offer."""
        self._make_room(len(self), width)
        return self._rows[: len(self)]

    def _make_room(self, count: int, width: int) -> None:
        has_count, has_width = self._rows.shape
        if count > has_count or width > has_width:
            count = has_count if count <= has_count else min(self.capacity, 2 * count)
            grown = np.full((count, max(width, has_width)), np.nan)
            grown[:has_count, :has_width] = self._rows
            self._rows = grown
