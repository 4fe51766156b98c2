import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import checks, datasets, evaluate, metrics, preprocessing
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

from har_stream import InputError, RKKNNClassifier
from har_stream.learning.published import KNN, KernelKNN, ReducedKernelKNN
from har_stream.learning.reservoir import Reservoir
from har_stream.learning.search import as_panels, gaussian_kernel, nearest
from tests.support import data_set

seeded = settings(derandomize=True, deadline=None, max_examples=40)


def blobs(count, classes=3, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(0, classes, count)
    return random.normal(size=(count, 8)) + 5 * np.eye(8)[labels], labels


def as_dict(row):
    return dict(enumerate(row.tolist()))


@seeded
@given(st.integers(1, 9), st.integers(1, 200), st.integers(1, 40), st.integers(1, 30))
def test_search_and_kernel_agree_with_scipy(queries, count, dimensions, k):
    random, k = np.random.default_rng(count), min(k, count)
    rows, points = (random.random((n, dimensions), np.float32) for n in (queries, count))
    distances = cdist(rows, points, "sqeuclidean")
    found, reported = nearest(rows, as_panels(points), k)
    np.testing.assert_allclose(np.take_along_axis(distances, found, 1), np.sort(distances)[:, :k], atol=1e-5)
    np.testing.assert_allclose(reported, np.sort(distances)[:, :k], atol=1e-5)
    np.testing.assert_allclose(
        gaussian_kernel(rows, as_panels(points))[:, :count], np.exp(-distances), rtol=1e-4
    )


def test_a_tie_goes_to_the_nearer_neighbour():
    for rows, labels in (([[12, 5], [3, 5], [1, 2]], "BAA"), ([[1, 2], [3, 5], [12, 5]], "AAB")):
        assert [KNN(k).fit(rows, list(labels)).predict([[8, 5]])[0] for k in (1, 2, 3)] == ["B", "B", "A"]


def test_kernel_knn_is_knn_on_kernel_vectors():
    (rows, labels), (queries, _) = blobs(150), blobs(80, classes=6, seed=1)
    train, test = (np.exp(-0.05 * cdist(each, rows, "sqeuclidean")) for each in (rows, queries))
    expected = labels[cdist(test, train).argmin(axis=1)]
    assert (KernelKNN(1, gamma=0.05).fit(rows, labels).predict(queries) == expected).all()


def test_reduced_kernel_knn_takes_its_share_of_each_class():
    rows, labels = blobs(1000)
    model = ReducedKernelKNN(share=0.1, seed=0).fit(rows, labels)
    used = (model.embed(rows.astype(np.float32)) > 1e-20).any(axis=0)
    assert used.sum() == np.ceil(0.1 * np.bincount(labels)).sum()
    assert (model.predict(rows) == labels).mean() > 0.98


@seeded
@given(st.integers(1, 20), st.integers(0, 100), st.integers(0, 5))
def test_a_reservoir_is_bounded_seeded_and_holds_only_what_it_was_offered(capacity, count, seed):
    def held():
        reservoir = Reservoir(capacity, seed)
        for number in range(count):
            reservoir.offer(np.array([number, -number], float))
        return reservoir.rows(2)

    rows = held()
    assert len(set(rows[:, 0])) == len(rows) == min(capacity, count)
    assert set(rows[:, 0]) <= set(range(count))
    assert (rows[:, 1] == -rows[:, 0]).all()
    assert (held() == rows).all()


def test_a_reservoir_and_its_head_are_uniform():
    kept, head = np.zeros(40), np.zeros(40)
    for seed in range(2000):
        reservoir = Reservoir(10, seed)
        for number in range(40):
            reservoir.offer(np.array([number], float))
        numbers = reservoir.rows(1)[:, 0].astype(int)
        kept[numbers] += 1
        head[numbers[:4]] += 1
    assert np.abs(kept / 2000 - 0.25).max() < 0.04
    assert np.abs(head / 2000 - 0.1).max() < 0.03


def test_rivers_checks_pass_with_no_skips():
    assert not RKKNNClassifier()._unit_test_skips()
    checks.check_estimator(RKKNNClassifier(seed=0))


def test_it_works_in_a_river_pipeline():
    model = preprocessing.StandardScaler() | RKKNNClassifier(seed=0)
    assert (
        evaluate.progressive_val_score(datasets.ImageSegments().take(1000), model, metrics.Accuracy()).get()
        > 0.85
    )


def test_one_at_a_time_ends_within_a_point_of_a_batch():
    rows, labels = load_digits(return_X_y=True)
    one, many = RKKNNClassifier(seed=0), RKKNNClassifier(seed=0)
    many.learn_many(rows[::2], labels[::2])
    for row, label in zip(rows[::2], labels[::2], strict=True):
        one.predict_one(as_dict(row))
        one.learn_one(as_dict(row), label)
    scores = [(model.predict_many(rows[1::2]) == labels[1::2]).mean() for model in (one, many)]
    assert scores[1] > 0.97
    assert abs(scores[0] - scores[1]) <= 0.01


@pytest.mark.parametrize("classes", [2, 7])
def test_a_new_class_is_predicted_within_ten_rows(classes):
    model = RKKNNClassifier(seed=0)
    model.learn_many(*blobs(3000, classes))
    model.predict_one(as_dict(np.zeros(8)))
    new = np.random.default_rng(5).normal(size=(110, 8)) + 6 * np.eye(8)[7]
    for row in new[:10]:
        model.learn_one(as_dict(row), "new")
        model.predict_one(as_dict(row))
    assert (model.predict_many(new[10:]) == "new").mean() > 0.85


def test_one_example_is_not_outvoted():
    model = RKKNNClassifier(seed=0)
    model.learn_many(*blobs(1000, 7))
    model.learn_one(as_dict(lone := 7 * np.eye(8)[7]), "lone")
    assert model.predict_one(as_dict(lone + 0.1)) == "lone"


def test_a_million_rows_of_one_class_neither_grow_it_nor_evict_another():
    rows, labels = blobs(6000)
    model = RKKNNClassifier(seed=0, landmarks_per_class=50)
    model.learn_many(rows, labels)
    model.predict_many(rows[:1])
    before = len(pickle.dumps(model))
    for x in [as_dict(row) for row in rows[labels == 0][:1000]] * 1000:
        model.learn_one(x, 0)
    assert (model.predict_many(rows) == labels).mean() > 0.99
    assert len(pickle.dumps(model)) < 1.01 * before


def test_arrays_frames_and_dicts_mean_the_same():
    rows, labels = blobs(200)
    frame = pd.DataFrame(rows, columns=list("zyxwvuts"), index=range(500, 700))
    model = RKKNNClassifier(seed=0)
    model.learn_many(frame, pd.Series(labels))
    answers = model.predict_many(frame[list("stuvwxyz")])
    assert (answers.index == frame.index).all()
    assert (answers == labels).mean() > 0.98
    assert (
        answers.tolist()
        == model.predict_many(rows).tolist()
        == list(map(model.predict_one, frame.to_dict("records")))
    )


def test_text_missing_and_huge_values():
    random = np.random.default_rng(0)
    colours = random.choice(["red", "green", "blue"], 300)
    frame = pd.DataFrame(
        {"colour": colours, "epoch_s": 1.7e9 + random.random(300), "gappy": random.random(300)}
    )
    frame.loc[::3, "gappy"] = np.nan
    model = RKKNNClassifier(seed=0)
    model.learn_many(frame, colours == "red")
    assert model.predict_one({"colour": "red", "gappy": None}) is True
    assert model.predict_one({"colour": "blue", "epoch_s": np.inf, "unseen": 3}) is False


def test_an_empty_model_has_no_answer_and_bad_input_is_named():
    model = RKKNNClassifier()
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})
    assert model.predict_many(np.zeros((2, 8))).tolist() == [None, None]
    model.learn_many(*blobs(50))
    with pytest.raises(InputError, match="expected \\(rows, 8\\)"):
        model.predict_many(np.zeros((2, 7)))
    with pytest.raises(InputError, match="None of the columns"):
        model.predict_many(pd.DataFrame(np.zeros((2, 8)), columns=list("abcdefgh")))
    with pytest.raises(InputError, match="3 rows and y has 2"):
        model.learn_many(np.zeros((3, 8)), [0, 1])
    with pytest.raises(InputError, match="label nan"):
        model.learn_one(as_dict(np.zeros(8)), float("nan"))


def test_uci_har():
    uci, model = np.load(data_set("uci_har_features.npz")), RKKNNClassifier(seed=0)
    model.learn_many(uci["X_train"], uci["y_train"])
    assert (model.predict_many(uci["X_test"]) == uci["y_test"]).mean() >= 0.965
