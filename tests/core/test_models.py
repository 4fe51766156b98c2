import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from har_stream import InputError, ModelError, Recognizer
from har_stream.models import storage
from har_stream.models.model import Model
from har_stream.models.storage import load_model, model_from_bytes, model_to_bytes, save_model
from tests.core.parts import activities, demo_samples, doing, shaking

FORMAT_1 = Path(__file__).with_name("format_1_taught.npz")


@pytest.fixture(scope="module")
def taught():
    recognizer = Recognizer()
    recognizer.push(doing("walking"))
    recognizer.teach("Shaking It", shaking(10))
    recognizer.teach("stirring", shaking(10, rate_hz=1.5, axis=2))
    return recognizer.model


def answers(model, samples):
    return activities(Recognizer(model).push(samples))


def rewritten(content, header=(), **arrays):
    arrays = dict(np.load(io.BytesIO(content))) | arrays
    text = json.dumps(json.loads(arrays["har_stream_model"].tobytes()) | dict(header))
    np.savez(file := io.BytesIO(), **arrays | {"har_stream_model": np.frombuffer(text.encode(), np.uint8)})
    return file.getvalue()


def test_new_activities_are_learnt_and_the_old_are_kept(taught):
    assert set(answers(taught, shaking(10, rate_hz=4.2, seed=1))) == {"shaking_it"}
    assert set(answers(taught, shaking(10, rate_hz=1.4, axis=2, seed=1))) == {"stirring"}
    assert np.mean(np.array(answers(taught, demo_samples())) == answers("waist", demo_samples())) > 0.95
    assert "stirring" not in load_model("waist").activities


def test_a_few_windows_overrule_the_base_and_can_be_undone():
    recognizer, walking = Recognizer(), doing("walking")
    recognizer.teach("walking_upstairs", walking[:500])
    assert set(answers(recognizer.model, walking[500:])) == {"walking_upstairs"}
    recognizer.undo()
    assert Recognizer(recognizer.model).push(walking) == Recognizer().push(walking)
    with pytest.raises(InputError, match="0 lessons"):
        recognizer.undo()


def test_a_taught_posture_needs_upright_like_any_other():
    recognizer = Recognizer()
    recognizer.push(doing("walking"))
    recognizer.teach("reclining", doing("sitting"))
    assert recognizer.push(doing("sitting"))[-1].activity == "reclining"
    assert set(answers(recognizer.model, doing("sitting"))) == {"still"}


@pytest.mark.parametrize(
    ("activity", "count", "words"),
    [
        ("sitting", 500, "upright is not known"),
        ("nod", 127, "needs 2.56 s"),
        ("Still", 500, "another name"),
        (" ", 500, "name"),
        ("a\x1bb", 500, "printable"),
    ],
)
def test_a_lesson_that_cannot_work_is_refused(activity, count, words):
    recognizer = Recognizer()
    with pytest.raises(InputError, match=words):
        recognizer.teach(activity, doing("sitting")[:count])
    assert not recognizer.model.lessons


def test_the_shortest_lesson_works():
    recognizer = Recognizer()
    recognizer.teach("shaking", shaking(10)[:128])
    assert recognizer.push(shaking(10, seed=1))[-1].activity == "shaking"


def test_a_taught_model_is_small_and_opens_as_it_was(taught, tmp_path):
    Recognizer(taught).save(path := tmp_path / "mine")
    assert path.stat().st_size < 30_000
    samples = np.vstack([demo_samples(), shaking(5)])
    assert Recognizer(path).push(samples) == Recognizer(taught).push(samples)


def test_lessons_outlive_a_change_of_the_shipped_base(taught, monkeypatch):
    content, other = model_to_bytes(taught), Model(replace(load_model("pocket").base, shipped_as="waist"))
    monkeypatch.setattr(storage, "_shipped", lambda _: other)
    opened = model_from_bytes(content)
    assert "jogging" in opened.activities
    assert set(answers(opened, shaking(10, seed=1))) == {"shaking_it"}


def test_a_stored_file_of_format_1_opens():
    assert set(answers(FORMAT_1, shaking(10, seed=1))) == {"shaking"}


@pytest.mark.parametrize("name", storage.SHIPPED)
def test_shipped_models_are_small_and_carry_their_terms(name):
    assert Path(storage.__file__).with_name(f"{name}.npz").stat().st_size < 10e6
    facts = load_model(name).describe()
    assert ("prohibits commercial use" in facts["Terms"]) == (name == "waist")
    assert facts["Origin"].endswith({"waist": "People: 30.", "pocket": "People: 18."}[name])


def test_damaged_foreign_and_newer_files_are_told_apart(taught):
    whole = model_to_bytes(Model(replace(load_model("pocket").base, shipped_as=None)))
    np.savez(foreign := io.BytesIO(), weights=np.zeros(3))
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content, words in [
        (b"", "damaged"),
        (b"time_s,acc_x_g\n", "damaged"),
        (whole[:-100], "damaged"),
        (bytes(flipped), "damaged"),
        (foreign.getvalue(), "not a har-stream model"),
        (rewritten(whole, {"version": 2}), "Upgrade har-stream"),
        (rewritten(whole, weights=np.zeros((8, 64), np.float32)), "weights should hold"),
        (rewritten(whole, offsets=np.full(6, np.nan, np.float32)), "offsets should hold"),
        (rewritten(whole, offsets=np.array([print], object)), "damaged"),
        (rewritten(model_to_bytes(taught), {"base": "../waist"}), "damaged"),
        (rewritten(model_to_bytes(taught), lesson_0=np.zeros((200, 5))), "damaged"),
    ]:
        with pytest.raises(ModelError, match=words):
            model_from_bytes(content)
    with pytest.raises(ModelError, match="waist, pocket or the path"):
        load_model("wrist")


def test_a_failed_save_leaves_the_old_file(taught, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "mine.npz").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match=r"mine\.npz"):
        save_model(taught, path)
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("mine.npz", b"old")]
