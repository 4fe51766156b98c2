"""Named features to the columns of an array."""

import math
import struct
from collections.abc import Hashable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from har_stream.errors import InputError
from har_stream.records import Doubles

MAX_COLUMNS = 4096


class Columns:
    """Gives each feature a column when it is first learnt, and each value of a text feature one of its own.

    What a row lacks is NaN. New features are placed in order of name, so a dict's order does not matter.
    """

    def __init__(self) -> None:
        self.places: dict[Hashable, int] = {}
        self.is_category: list[bool] = []
        self.given_order: list[Hashable] = []
        self._reordered = False
        self._take_all: itemgetter[Any] | None = None

    def __len__(self) -> int:
        return len(self.places)

    def row(self, x: Mapping[Hashable, Any], *, learn: bool) -> Doubles:
        if self._take_all is not None and len(x) == len(self.places):
            try:
                return np.frombuffer(struct.pack(f"{len(x)}d", *self._take_all(x)))
            except (KeyError, struct.error):
                pass  # other features than before, or not all numbers
        values = dict(_entry(name, value) for name, value in x.items() if value is not None)
        if learn:
            self._add([key for key in values if key not in self.places])
        return np.array([values.get(key, math.nan) for key in self.places])

    def table(self, names: list[Hashable], values: Doubles, *, learn: bool) -> Doubles:
        """`values` (n, names) with its columns in their places."""
        if learn:
            self._add([name for name in names if name not in self.places])
        places = np.array([self.places.get(name, -1) for name in names], int)
        if len(self) and not (places >= 0).any():
            raise InputError(
                f"None of the columns was learnt: found {names[:3]}, knows {self.given_order[:3]}."
            )
        if np.array_equal(places, np.arange(len(self))):
            return values
        table = np.full((len(values), len(self)), np.nan)
        table[:, places[places >= 0]] = values[:, places >= 0]
        return table

    def by_position(self, values: Doubles) -> Doubles:
        """An array's columns, taken as the features in the order in which they were first given."""
        return self.table(self.given_order, values, learn=False) if self._reordered else values

    def _add(self, keys: list[Hashable]) -> None:
        if not keys:
            return
        if len(self) + len(keys) > MAX_COLUMNS:
            raise InputError(
                f"That makes {len(self) + len(keys)} features and text values; the limit is {MAX_COLUMNS}. "
                "Leave out free text and ids, or hash them."
            )
        for key in sorted(keys, key=lambda key: (key if isinstance(key, int) else -1, repr(key))):
            self.places[key] = len(self.places)
            self.is_category.append(isinstance(key, frozenset))
        self.given_order += keys
        self._reordered = self.given_order != list(self.places)
        self._take_all = itemgetter(*self.places) if len(self) > 1 and not any(self.is_category) else None


def _entry(name: Hashable, value: Any) -> tuple[Hashable, float]:
    if isinstance(value, str):
        return frozenset([(name, value)]), 1.0
    try:
        return name, float(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"Feature {name!r} is {value!r}; expected a number, text or None.") from error
