import numpy as np
import pytest
from scipy import signal, stats

from har_stream.evaluation.experiment import HAPT_TEST_PEOPLE
from har_stream.evaluation.protocols import labelled_windows
from har_stream.signal.augment import Mount
from har_stream.signal.feature_layout import FEATURE_NAMES
from har_stream.signal.rows import TIMING, Observer, hapt_columns
from har_stream.signal.windows import butterworth
from tests import reference
from tests.core.parts import doing, hapt_takes, shaking
from tests.support import data_set


def test_there_are_561_unique_names():
    assert len(set(FEATURE_NAMES)) == len(FEATURE_NAMES) == 561


@pytest.mark.parametrize(("order", "corner_hz"), [(3, 20), (3, 0.3), (2, 0.1)])
def test_filters_are_scipys_butterworths(order, corner_hz):
    impulse = signal.unit_impulse(500)
    ours = signal.sosfilt(np.insert(butterworth(order, corner_hz), 3, 1, axis=1), impulse)
    expected = signal.sosfilt(signal.butter(order, corner_hz, fs=50, output="sos"), impulse)
    np.testing.assert_allclose(ours, expected, atol=1e-12)


def test_kernels_agree_with_the_numpy_reference():
    noise = np.random.default_rng(0).normal(0, 0.3, (3000, 6)).astype(np.float32)
    samples = np.vstack([doing("walking"), shaking(20), noise])
    samples += np.random.default_rng(1).normal(0, 0.1, samples.shape)
    expected = reference.features(reference.windows_of(reference.Filters()(samples)))
    errors = np.abs(Observer("device").observe(samples).rows[:, :TIMING] - expected) / expected.std(axis=0)
    # Rounding can move a value across an entropy level, and shows in the autoregression of smooth gravity.
    rough = hapt_columns("entropy|tGravityAcc-arCoeff")
    assert np.delete(errors, rough, axis=1).max() < 1e-3
    assert np.median(errors[:, rough], axis=0).max() < 0.05


@pytest.mark.parametrize("frame", ["wearer", "device"])
@pytest.mark.parametrize("sample", [[0] * 6, [0, 0, 1, 0, 0, 0], [1000] * 6, [1e-30] * 6])
def test_constant_input_gives_finite_features(frame, sample):
    rows = Observer(frame).observe(np.tile(np.float32(sample), (640, 1))).rows
    assert len(rows) == 9
    assert np.isfinite(rows).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_wearers_frame_hides_how_the_device_is_mounted(seed):
    def rows(samples, frame):
        return Observer(frame).observe(samples).rows[4:]

    walking, mount = doing("walking"), Mount.at_random(np.random.default_rng(seed))
    strengths = hapt_columns(r"^tBody(Acc|Gyro)-std")
    # The strengths are logarithms here, so this is 15%. The median filter works in device axes.
    assert np.abs(rows(walking, "wearer") - rows(mount.read(walking), "wearer"))[:, strengths].max() < 0.15
    assert (
        np.abs(
            np.log(rows(walking, "device")[:, strengths] / rows(mount.read(walking), "device")[:, strengths])
        ).max()
        > 0.15
    )


def test_features_rank_like_hapts_own():
    official = np.load(data_set("hapt_features_first500.npz"))["X"]
    rows, _, people = labelled_windows(hapt_takes())
    tested = np.isin(people, HAPT_TEST_PEOPLE)
    assert ((~tested).sum(), tested.sum()) == (7767, 3162)
    ours = rows[~tested][:500]
    correlations = np.array([stats.spearmanr(a, b)[0] for a, b in zip(ours.T, official.T, strict=True)])
    print(f"median {np.median(correlations):.3f}; {(correlations > 0.9).sum()} above 0.9; the others:")
    print(*np.array(FEATURE_NAMES)[correlations <= 0.9])
    assert np.median(correlations) >= 0.98
    assert (correlations > 0.9).sum() >= 450
