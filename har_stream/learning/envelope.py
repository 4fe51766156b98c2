"""How far a row lies outside everything that was learnt.

The metric is no judge of this, for it keeps only the directions that tell the known classes apart. Each class
has a range for every feature; a row's strangeness is its overshoot of the class that it fits best.
"""

import numpy as np

from har_stream.jit import kernel
from har_stream.lanes import WIDTH, absolute, greater, lesser, load, spread, total
from har_stream.records import Floats, Ints

_TAIL_PERCENT = 1
_MIN_REACH = 0.1


def fit_envelopes(rows: Floats, labels: Ints, judged: np.ndarray) -> Floats:
    """(classes present, 2, width): each range's middle, and one over its reach or 0 where not `judged`."""
    tails = [
        np.percentile(rows[labels == c], [_TAIL_PERCENT, 100 - _TAIL_PERCENT], axis=0)
        for c in np.unique(labels)
    ]
    return np.array(
        [[(low + high) / 2, judged / ((high - low) / 2 + _MIN_REACH)] for low, high in tails], np.float32
    )


@kernel
def strangeness(rows: Floats, envelopes: Floats) -> Floats:
    """For each row, its summed overshoot of the best-fitting class's ranges, in units of their reach."""
    width, least = rows.shape[1], np.empty(len(rows), np.float32)
    for row in range(len(rows)):
        least[row] = np.inf
        for label in range(len(envelopes)):
            overshoot = spread(0)
            for column in range(0, width, WIDTH):
                at = 2 * label * width + column
                distance = absolute(load(rows, row * width + column) - load(envelopes, at))
                overshoot += lesser(greater(distance * load(envelopes, at + width) - 1, 0), 1)
            least[row] = min(least[row], total(overshoot))
    return least
