import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from gcnkit.data.records.labels import Classes, Flags, Quantities
from gcnkit.metrics.calibration import fit_scale_and_shift
from gcnkit.metrics.intervals import details, gain_intervals
from gcnkit.metrics.scores import Predictions, scores


def classified(rng, count, classes, sharpness=1.0):
    """Answers whose probabilities are the true ones, until they are sharpened."""
    logits = 2 * rng.normal(size=(count, classes)).round(1)  # Rounding makes ties.
    codes = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    values = softmax(logits * sharpness, 1)
    return Classes(codes, list(range(classes))), Predictions(
        values, values.argmax(1), values.max(1)
    )


@pytest.mark.parametrize("classes", [2, 5])
def test_scores_of_classes_are_scikit_learns(classes):
    truth, predictions = classified(np.random.default_rng(0), 300, classes)
    ranks = predictions.values[:, 1] if classes == 2 else predictions.values
    found = scores(truth, predictions)
    assert found == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth.codes, predictions.chosen),
            "macro_f1": metrics.f1_score(truth.codes, predictions.chosen, average="macro"),
            "roc_auc": metrics.roc_auc_score(truth.codes, ranks, multi_class="ovr"),
            "average_precision": metrics.average_precision_score(truth.codes, ranks),
        }
    )
    more = details(truth, predictions, found)
    recall = metrics.recall_score(truth.codes, predictions.chosen, average=None)
    assert list(more["recall"].values()) == pytest.approx(recall)
    right = int((truth.codes == predictions.chosen).sum())
    wilson = binomtest(right, 300).proportion_ci(method="wilson")
    assert more["interval"]["accuracy"] == pytest.approx(wilson, abs=1e-5)


def test_scores_of_quantities_are_scikit_learns():
    truth, error = np.random.default_rng(0).normal(size=(2, 100))
    said = truth + error / 2
    assert scores(
        Quantities(truth, ["y"]), Predictions(said[:, None], said, said)
    ) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(truth, said),
            "mae": metrics.mean_absolute_error(truth, said),
            "r2": metrics.r2_score(truth, said),
        }
    )


def test_a_blank_flag_is_in_no_score():
    rng = np.random.default_rng(0)
    flags, values = rng.integers(-1, 2, (200, 3)), rng.random((200, 3))
    columns = [(f[f >= 0], v[f >= 0]) for f, v in zip(flags.T, values.T, strict=True)]
    found = scores(Flags(flags, list("abc")), Predictions(values, values > 0.5, values[:, 0]))
    assert found == pytest.approx(
        {
            "accuracy": (flags == (values > 0.5))[flags >= 0].mean(),
            "macro_f1": np.mean([metrics.f1_score(f, v > 0.5) for f, v in columns]),
            "roc_auc": np.mean([metrics.roc_auc_score(f, v) for f, v in columns]),
            "average_precision": np.mean([metrics.average_precision_score(*c) for c in columns]),
        }
    )


def test_a_score_that_one_class_leaves_undefined_is_left_out():
    predictions = Predictions(np.array([[0.9, 0.1]] * 3), np.zeros(3, int), np.full(3, 0.9))
    assert scores(Classes(np.zeros(3, int), ["a", "b"]), predictions) == {
        "accuracy": 1,
        "macro_f1": 1,
    }


@pytest.mark.parametrize("count", [400, 50_000])
def test_an_interval_has_the_width_that_theory_gives(count):
    said = np.random.default_rng(0).normal(size=count)
    truth, predictions = Quantities(np.zeros(count), ["y"]), Predictions(said[:, None], said, said)
    low, high = details(truth, predictions, scores(truth, predictions))["interval"]["rmse"]
    assert high - low == pytest.approx(2 * 1.96 / np.sqrt(2 * count), rel=0.2)


def test_a_gain_is_measured_on_the_same_rows():
    said = np.random.default_rng(0).normal(size=400)
    truth = Quantities(np.zeros(400), ["y"])
    better, worse = (Predictions(s[:, None], s, s) for s in (said, 1.01 * said))
    gain = gain_intervals(truth, better, {"worse": worse}, "rmse")["worse"]
    assert gain == pytest.approx([0.01, 0.01], rel=0.15)


def test_calibration_error_tells_true_probabilities_from_boastful_ones():
    cases = (classified(np.random.default_rng(0), 5000, 4, sharpness) for sharpness in (1, 3))
    true, boastful = (details(*case, scores(*case))["calibration_error"] for case in cases)
    assert true < 0.02 and boastful > 0.15


@pytest.mark.parametrize("shift", [0.0, 2.0])
def test_calibration_undoes_a_scale_and_a_shift(shift):
    truth, predictions = classified(np.random.default_rng(0), 5000, 3)
    logits = 4 * (np.log(predictions.values) + np.array([shift, 0, 0]))
    calibration = fit_scale_and_shift(
        logits, truth.matrix(), lambda z: torch.softmax(z, 1), shift > 0
    )
    assert np.abs(softmax(calibration(logits), 1) - predictions.values).mean() < 0.01
