"""The figures of docs/accuracy.md that no single `har-stream evaluate` command gives."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import arguments, print_table, split, takes_of, without_test_people
from har_stream import RKKNNClassifier
from har_stream.constants import BASIC_ACTIVITIES, GAITS, RATE_HZ
from har_stream.evaluation.experiment import HAPT_TEST_PEOPLE
from har_stream.evaluation.protocols import labelled_windows, score_stream, shuffled
from har_stream.evaluation.scores import Outcome
from har_stream.models.model import Model
from har_stream.models.storage import load_model
from har_stream.models.takes import Take, lessons_in, with_first_upright

SEEDS = range(5)
LESSON_SAMPLES = 30 * RATE_HZ
USC_TRIAL_RUNS = 8
USC_UNSEEN = {"running", "jumping"}
USC_CONSULTED = 4
"""The base model's design was checked on USC-HAD's first four people, so the others are also shown apart."""
Row = tuple[str, str]


def outcomes(model: Model, takes: Sequence[Take]) -> list[Outcome]:
    return [outcome for take in takes for outcome in score_stream(model, take)[0]]


def accuracy(scored: Sequence[Outcome], activities: Sequence[str] = ()) -> float:
    return np.mean(
        [each.truth == each.answer for each in scored if not activities or each.truth in activities]
    )


def classifier(data: Path) -> Iterator[Row]:
    uci, scores = np.load(data / "uci_har_features.npz"), []
    for seed in SEEDS:
        model = RKKNNClassifier(seed=seed)
        model.learn_many(uci["X_train"], uci["y_train"])
        scores.append(np.mean(model.predict_many(uci["X_test"]) == uci["y_test"]))
    yield "UCI HAR, official features and split, 5 seeds", f"{np.mean(scores):.2%}"

    rows, activities, people = labelled_windows(takes_of(data, "hapt"))
    tested = np.isin(people, HAPT_TEST_PEOPLE)
    one, many = RKKNNClassifier(seed=0), RKKNNClassifier(seed=0)
    many.learn_many(rows[~tested], activities[~tested])
    for row, activity in zip(rows[~tested], activities[~tested], strict=True):
        one.predict_one(x := dict(enumerate(row.tolist())))
        one.learn_one(x, activity)
    for name, model in (("`learn_many`", many), ("`learn_one`, predicting before each", one)):
        yield (
            f"HAPT windows by {name}",
            f"{np.mean(model.predict_many(rows[tested]) == activities[tested]):.2%}",
        )


def by_group(figures: list[list[Outcome]], measure) -> str:
    groups = (figures, figures[USC_CONSULTED:])
    everyone, fresh = (measure([outcome for person in group for outcome in person]) for group in groups)
    return f"{everyone:.1%} (people 5 to 7: {fresh:.1%})"


def another_device(data: Path) -> Iterator[Row]:
    usc, hapt = takes_of(data, "usc_had"), takes_of(data, "hapt")
    waist, held_out, tested = load_model("waist"), without_test_people(hapt), split(hapt)[1]
    scored = [outcomes(waist, [take]) for take in usc]
    yield (
        "`waist` on USC-HAD's six basic activities",
        by_group(scored, lambda s: accuracy(s, BASIC_ACTIVITIES)),
    )
    yield (
        "USC-HAD's running and jumping called `unknown`",
        by_group(
            scored, lambda s: np.mean([each.answer == "unknown" for each in s if each.truth in USC_UNSEEN])
        ),
    )

    before, drops, seconds, scored = accuracy(outcomes(held_out, tested)), [], [], []
    for take in usc:
        first, later = take.runs[:USC_TRIAL_RUNS], take.runs[USC_TRIAL_RUNS:]
        take = take._replace(spans=[span for span in take.spans if span.activity != "jumping"])
        shortened = [run._replace(samples=run.samples[:LESSON_SAMPLES]) for run in first]
        started = time.perf_counter()
        lessons = lessons_in(with_first_upright([take._replace(runs=shortened)]))
        taught = waist.taught(*lessons)
        seconds.append(time.perf_counter() - started)
        scored.append(outcomes(taught, [take._replace(runs=later)]))
        drops.append(before - accuracy(outcomes(held_out.taught(*lessons), tested)))
    yield "USC-HAD trials 2 and 3, after 30 s of each activity from trial 1", by_group(scored, accuracy)
    yield "Drop of HAPT stream after those lessons, mean and worst", f"{np.mean(drops):.2%}, {max(drops):.2%}"
    yield "Time to teach those seven lessons, median", f"{np.median(seconds):.2f} s"


def without_a_script(data: Path) -> Iterator[Row]:
    """The shuffled protocol, split by whether a recording has any walking to learn upright from."""
    hapt, scored = takes_of(data, "hapt"), {True: [], False: []}
    for seed in SEEDS:
        model = without_test_people(hapt, seed)
        for place, take in enumerate(hapt):
            if take.person in HAPT_TEST_PEOPLE:
                walks = any(span.activity in GAITS for span in take.spans)
                scored[walks] += outcomes(model, [shuffled(take, np.random.default_rng([seed, place]))])
    yield "Shuffled, all recordings", f"{accuracy(scored[True] + scored[False]):.2%}"
    yield "Shuffled, the recordings with labelled walking", f"{accuracy(scored[True]):.2%}"


def placement(data: Path) -> Iterator[Row]:
    scored = outcomes(load_model("waist"), takes_of(data, "motionsense"))
    yield (
        "`waist` worn in a pocket (MotionSense, without jogging)",
        f"{accuracy(scored, BASIC_ACTIVITIES):.1%}",
    )
    scored = outcomes(load_model("pocket"), takes_of(data, "hapt"))
    yield "`pocket` worn on the waist (HAPT, basic activities)", f"{accuracy(scored, BASIC_ACTIVITIES):.1%}"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (classifier, another_device, without_a_script, placement)}
    given = arguments(__doc__, parts)
    print_table(("Measure", "Figure"), (row for name in given.only for row in parts[name](given.data)))
