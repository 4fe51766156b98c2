"""What a low sample rate costs: stream accuracy on HAPT's training people, in three folds by person.

    python -m benchmarks.rates [DATA_FOLDER]

The recordings are sampled again at each rate with no filter, as a slow logger does, and put back on the grid
by the resampler's own interpolation. The test people are not used, since this chooses the lowest rate.
"""

import numpy as np

from benchmarks.common import arguments, print_table, split, takes_of
from benchmarks.formats import at_rate
from har_stream.evaluation.protocols import score_stream
from har_stream.evaluation.scores import summarise
from har_stream.models.takes import Take
from har_stream.models.training import Training, held_out_models
from har_stream.signal.resample_kernels import interpolate

RATES_HZ = (100, 50, 30, 25, 20, 15, 12.5, 10, 8, 5)


def recorded_at(take: Take, rate_hz: float) -> Take:
    """This goes around `Resampler`, which would refuse the lowest rates."""
    [run] = take.runs
    samples = np.empty_like(run.samples)
    interpolate(np.column_stack(at_rate(run.samples, rate_hz)), True, 0.0, 0, samples, 0)
    return take._replace(runs=[run._replace(samples=samples)])


def main() -> None:
    takes, _ = split(takes_of(arguments(__doc__).data, "hapt"))
    people = sorted({take.person for take in takes}, key=int)
    folds = [people[first::3] for first in range(3)]
    models = held_out_models(takes, folds, Training(), lambda: None)
    model_of = {person: model for fold, model in zip(folds, models, strict=True) for person in fold}

    def row(rate_hz: float | None) -> list[str]:
        changed = (recorded_at(take, rate_hz) if rate_hz else take for take in takes)
        outcomes = [each for take in changed for each in score_stream(model_of[take.person], take)[0]]
        scores = summarise("", outcomes)
        name = f"{rate_hz} Hz" if rate_hz else "as recorded"
        return [name, f"{scores.accuracy:.1%}", f"{scores.basic_accuracy:.1%}"]

    print_table(["Rate", "All 12 activities", "Six basic"], map(row, (None, *RATES_HZ)))


if __name__ == "__main__":
    main()
