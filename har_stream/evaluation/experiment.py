"""An evaluation from start to end: who is held out, under which protocols, with how many seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from har_stream.errors import InputError
from har_stream.evaluation.protocols import STREAMS, labelled_windows, score_stream, score_windows
from har_stream.evaluation.scores import Changes, Evaluation, Outcome, summarise
from har_stream.models.credits import trained_on
from har_stream.models.model import Model
from har_stream.models.takes import Take
from har_stream.models.training import Folds, Tick, Training, held_out_models
from har_stream.signal.rows import Frame

HAPT_TEST_PEOPLE = ("2", "4", "9", "10", "12", "13", "18", "20", "24")


def choose_folds(
    takes: Sequence[Take], named: Sequence[str], *, leave_one_out: bool, training: bool
) -> Folds:
    people = list(dict.fromkeys(take.person for take in takes if take.spans))
    if missing := [person for person in named if person not in people]:
        raise InputError(
            f"There is no labelled recording of {', '.join(missing)}. The people are {', '.join(people)}."
        )
    if not training:
        return [named or people]
    if leave_one_out or not (named or (all(take.source == "HAPT" for take in takes) and len(people) == 30)):
        folds: Folds = [[person] for person in named or people]
    else:
        folds = [named or HAPT_TEST_PEOPLE]
    if any(set(people) <= set(fold) for fold in folds):
        raise InputError(
            "Nobody is left to train on once the test people are held out. Give recordings of more people "
            "(a file is one person), or score an existing model with --model."
        )
    return folds


@dataclass(frozen=True)
class Experiment:
    takes: Sequence[Take]
    folds: Folds
    protocols: Sequence[str]
    model: Model | None = None
    """Score this model; without one, a model is trained for each fold and seed."""
    frame: Frame = "wearer"
    seeds: int = 1
    as_live: bool = False

    @property
    def steps(self) -> int:
        trains_streams = self.model is None and bool(STREAMS.keys() & set(self.protocols))
        gathered = sum(any(take.person not in fold for fold in self.folds) for take in self.takes)
        return self.seeds * (len(self.folds) * len(set(self.protocols)) + gathered * trains_streams)

    def run(self, tick: Tick = lambda: None) -> list[Evaluation]:
        protocols = list(dict.fromkeys(self.protocols))
        if self.model and "windows" in protocols:
            raise InputError(
                "The windows protocol trains a classifier of its own, so it cannot take --model."
            )
        outcomes: defaultdict[str, list[Outcome]] = defaultdict(list)
        changes: defaultdict[str, list[Changes]] = defaultdict(list)
        windows = labelled_windows(self.takes) if "windows" in protocols else None
        streams = [protocol for protocol in protocols if protocol in STREAMS]
        for seed in range(self.seeds):
            trained = held_out_models(self.takes, self.folds, Training(self.frame, seed), tick)
            for fold in self.folds:
                if windows:
                    outcomes["windows"] += score_windows(windows, fold, seed)
                    tick()
                if not streams:
                    continue
                model = self.model or next(trained)
                for protocol in streams:
                    for place, take in enumerate(self.takes):
                        if take.person in fold and take.spans:
                            changed = STREAMS[protocol](take, np.random.default_rng([seed, place]))
                            scored, followed = score_stream(model, changed, as_live=self.as_live)
                            outcomes[protocol] += scored
                            changes[protocol].append(followed)
                    tick()
        if empty := [protocol for protocol in protocols if not outcomes[protocol]]:
            raise InputError(
                f"The {empty[0]} protocol finds no labelled window of 2.56 s to train on or score."
            )
        return [
            summarise(self._title(protocol), outcomes[protocol], changes[protocol]) for protocol in protocols
        ]

    def _title(self, protocol: str) -> str:
        if self.model is None:
            split = (
                f"held out: {', '.join(self.folds[0])}"
                if len(self.folds) == 1
                else "each person held out in turn"
            )
        elif trained_on(self.model.base.about.origin, self.takes):
            split = f"model {self.model.name}, trained on this data set, so these people may NOT be new to it"
        else:
            split = f"model {self.model.name}"
        notes = [split, *["cold start"] * (self.as_live and protocol in STREAMS)]
        return "; ".join([protocol, *notes, *[f"{self.seeds} seeds pooled"] * (self.seeds > 1)])
