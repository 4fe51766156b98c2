"""Upright from a user's word, or from a recording's first walking."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from har_stream.constants import WINDOW_SAMPLES
from har_stream.errors import InputError
from har_stream.records import Direction, Run
from har_stream.signal.posture import STREAK, WEIGHT, follow_posture
from har_stream.signal.rows import BLOCK_SAMPLES, POSTURE, Observer, glimpse

_SETTLED_WINDOWS = 8


def unit_direction(vector: ArrayLike) -> Direction:
    values = np.asarray(vector, np.float64)
    length = np.linalg.norm(values)
    if values.shape != (3,) or not 0 < length < np.inf:
        raise InputError(f"Upright needs three finite numbers that are not all zero, not {values.tolist()}.")
    x, y, z = (values / length).tolist()
    return x, y, z


def parse_upright(given: str | ArrayLike) -> Direction:
    """The device direction that points up when the wearer stands: "x", "-y", "0,0.9,0.1" or three numbers."""
    try:
        if not isinstance(given, str):
            return unit_direction(given)
        text = given.strip().lower()
        if (axis := text.lstrip("+-")) in ("x", "y", "z"):
            return unit_direction(np.eye(3)["xyz".index(axis)] * (-1 if text[0] == "-" else 1))
        return unit_direction([float(number) for number in text.split(",")])
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Upright is an axis (x, -x, y, -y, z, -z) or three numbers x,y,z, not {given!r}."
        ) from error


def first_upright(runs: Iterable[Run]) -> Direction | None:
    """The upright direction of the first walking in `runs`, which are read no further; or None."""
    observer = Observer()
    for run in runs:
        if run.after_gap:
            observer.seen = 0
        for start in range(0, len(run.samples), BLOCK_SAMPLES):
            fresh = observer.seen < WINDOW_SAMPLES
            (rows, glimpses, uprights), _ = glimpse(observer.cut(run.samples[start : start + BLOCK_SAMPLES]))
            # Blocks until there is walking; then single windows, so that block size cannot shape the answer.
            before = observer.posture.copy()
            follow_posture(glimpses, fresh, observer.posture, uprights, rows, POSTURE)
            if observer.upright is None:
                continue
            observer.posture = before
            for w in range(len(rows)):
                one = slice(w, w + 1)
                follow_posture(glimpses[one], fresh and w == 0, before, uprights[one], rows[one], POSTURE)
                if before[WEIGHT] >= _SETTLED_WINDOWS or (before[WEIGHT] and not before[STREAK]):
                    return observer.upright
    return observer.upright
