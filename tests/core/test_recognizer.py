from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from har_stream import InputError, Recognizer
from har_stream.constants import POSTURES
from har_stream.pipeline.recognizer import push_together
from har_stream.records import Run
from har_stream.signal.augment import Mount
from har_stream.signal.upright import first_upright
from tests.core.parts import activities, demo_samples, doing, shaking

seeded = settings(derandomize=True, deadline=None, max_examples=25)
cuts = st.lists(st.integers(0, 4600), max_size=30).map(sorted)


def degrees_between(a, b):
    return np.degrees(np.arccos(min(1, np.dot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))))


@seeded
@given(cuts)
def test_chunking_never_changes_a_prediction(places):
    samples, recognizer = demo_samples(), Recognizer()
    assert [p for part in np.split(samples, places) for p in recognizer.push(part)] == Recognizer().push(
        samples
    )


@seeded
@given(cuts)
def test_chunking_never_changes_the_first_upright(places):
    samples = demo_samples()[1200:]
    parts = [Run(0, part, place == 0) for place, part in enumerate(np.split(samples, places))]
    assert first_upright(parts) == first_upright([Run(0, samples, True)]) is not None


def test_a_prediction_comes_with_its_windows_last_sample():
    recognizer = Recognizer()
    answered = {
        number: p for number, sample in enumerate(demo_samples()[:300], 1) for p in recognizer.push(sample)
    }
    assert {number: (p.start_s, p.end_s) for number, p in answered.items()} == {
        128: (0, 2.56),
        192: (1.28, 3.84),
        256: (2.56, 5.12),
    }


@seeded
@given(cuts)
def test_batches_across_devices_equal_separate_pushes(places):
    streams = [(demo_samples(), "waist"), (demo_samples()[::-1].copy(), "waist"), (demo_samples(), "pocket")]
    pieces = [[Run(at, part, at % 7 == 0) for at, part in enumerate(np.split(x, places))] for x, _ in streams]
    together, apart = ([Recognizer(model) for _, model in streams] for _ in range(2))
    order = [(device, run) for runs in zip(*pieces, strict=True) for device, run in enumerate(runs)]
    expected = [apart[device].push_run(run) for device, run in order]
    assert push_together([(together[device], run) for device, run in order]) == expected


@seeded
@given(st.integers(0, 4600))
def test_a_restored_state_goes_on_exactly(place):
    samples, first, second = demo_samples(), Recognizer(), Recognizer()
    before = first.push(samples[:place])
    second.restore(first.state())
    assert before + second.push(samples[place:]) == Recognizer().push(samples)
    with pytest.raises(InputError, match="not a recognizer state"):
        second.restore(first.state()[:-9])


@pytest.mark.parametrize("seed", range(4))
def test_any_way_round(seed):
    answers = activities(Recognizer().push(Mount.at_random(np.random.default_rng(seed)).read(demo_samples())))
    assert [answers[window] for window in (8, 20, 30, 42, 66)] == [
        "walking",
        "standing",
        "sitting",
        "lying",
        "walking",
    ]


@pytest.mark.parametrize("model", ["waist", "pocket"])
@pytest.mark.parametrize("posture", POSTURES)
def test_rest_is_still_until_upright_is_known(model, posture):
    recognizer = Recognizer(model)
    assert set(activities(recognizer.push(doing(posture)))) == {"still"}
    assert recognizer.upright is None


@pytest.mark.parametrize("before", POSTURES)
@pytest.mark.parametrize("after", [*POSTURES, "walking"])
def test_it_recovers_from_any_start_even_without_a_transition(before, after):
    recognizer = Recognizer(upright=doing("standing")[-50:, :3].mean(axis=0))
    assert recognizer.push(doing(before))[-1].activity == before
    assert recognizer.push(doing(after)[-400:])[-1].activity == after


def test_upright_outlasts_a_gap_and_no_window_spans_it():
    recognizer = Recognizer()
    recognizer.push(doing("walking"))
    recognizer.restart(100)
    predictions = recognizer.push(doing("lying"))
    assert (predictions[0].start_s, set(activities(predictions))) == (100, {"lying"})
    assert predictions[0].event.previous_duration_s == pytest.approx(14 * 1.28)


@pytest.mark.parametrize("turn_deg", [12, 25, 90, 180])
def test_upright_is_relearnt_within_ten_seconds_of_walking(turn_deg):
    recognizer, walking = Recognizer(), doing("walking")
    recognizer.push(np.tile(walking[:978], (4, 1)))  # a whole number of strides
    axis = np.cross(recognizer.upright, [0, 0, 1])
    turn = Rotation.from_rotvec(axis / np.linalg.norm(axis) * turn_deg, degrees=True).as_matrix()
    moved = walking @ np.kron(np.eye(2), turn)
    recognizer.push(moved[:500])
    assert degrees_between(recognizer.upright, moved[:, :3].mean(axis=0)) < 5


def test_the_user_can_give_upright():
    lying_on_y = np.tile([0, 1, 0, 0, 0, 0], (300, 1))
    assert Recognizer(upright="x").push(lying_on_y)[-1].activity == "lying"
    assert Recognizer(upright="+Y").push(lying_on_y)[-1].activity == "standing"
    recognizer = Recognizer()
    with pytest.raises(InputError, match="No samples"):
        recognizer.stand_now()
    recognizer.push(doing("lying"))
    recognizer.stand_now()
    assert recognizer.push(doing("lying"))[-1].activity == "standing"
    for wrong in ("up", "0,0,0", [1, 2], [np.nan, 0, 1]):
        with pytest.raises(InputError, match="Upright is an axis"):
            Recognizer(upright=wrong)


def test_strange_motion_and_missing_gravity_are_unknown():
    walking = doing("walking")
    for samples in (shaking(10), np.zeros((500, 6)), walking - walking.mean(axis=0)):
        assert set(activities(Recognizer(upright="x").push(samples))) == {"unknown"}


def test_events_tile_the_time():
    predictions = Recognizer(device="a").push(demo_samples())
    changed = [
        p
        for before, p in zip([None, *predictions], predictions, strict=False)
        if not before or before.activity != p.activity
    ]
    events = [p.event for p in predictions if p.event]
    assert events == [p.event for p in changed]
    assert events[0].previous is None
    for before, event in pairwise(events):
        assert (event.previous, event.previous_start_s) == (before.activity, before.start_s)
        assert event.previous_duration_s == pytest.approx(event.start_s - before.start_s)


@pytest.mark.parametrize(
    "bad",
    [
        np.zeros((5, 7)),
        np.zeros((6, 5)),
        [["a"] * 6],
        [[0, 0, np.nan, 0, 0, 0]],
        [[0, 0, 1e9, 0, 0, 0]],
        None,
    ],
)
def test_bad_samples_are_refused_and_change_nothing(bad):
    recognizer = Recognizer()
    recognizer.push(doing("walking"))
    before = recognizer.state()
    with pytest.raises(InputError):
        recognizer.push(bad)
    assert recognizer.push([]) == []
    assert recognizer.state() == before
