import numpy as np
import pytest
import torch
from sklearn import metrics

from laddernas.training.decision import Decision
from laddernas.training.metrics import Metric
from laddernas.training.scores import Outputs, judge


def one_against_rest(score):
    def mean(y, p):
        return np.mean([score(y == c, p[:, c]) for c in ([0] if p.shape[1] == 2 else np.unique(y))])

    return mean


REFERENCES = {
    "accuracy": lambda y, p: metrics.accuracy_score(y, p.argmax(1)),
    "balanced_accuracy": lambda y, p: metrics.balanced_accuracy_score(y, p.argmax(1)),
    "macro_f1": lambda y, p: metrics.f1_score(y, p.argmax(1), average="macro"),
    "roc_auc": one_against_rest(metrics.roc_auc_score),
    "average_precision": one_against_rest(metrics.average_precision_score),
}


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("seed", range(6))
def test_metrics_equal_scikit_learns_with_ties_and_absent_classes(name, seed):
    rng = np.random.default_rng(seed)
    classes = 2 + seed % 3 * 2
    y = rng.integers(max(2, classes - 1), size=50)
    logits = torch.tensor(rng.integers(3, size=(4, 50, classes))).double()
    expected = [REFERENCES[name](y, each.softmax(1).numpy()) for each in logits]
    found = Metric(name, torch.tensor(y), classes, positive=0)(logits)
    np.testing.assert_allclose(found, expected)


def test_calibration_undoes_overconfidence_and_a_wrong_prior():
    rng = np.random.default_rng(0)
    odds = torch.tensor(rng.normal(-3, 1.5, size=8000))
    y = (torch.tensor(rng.random(8000)) < odds.sigmoid()).long()
    raw = torch.stack([0 * odds, 3 * (odds + 2)], 1).softmax(1)
    decision = Decision.fit(raw, Metric("roc_auc", y, 2, positive=1))
    assert (decision.probabilities(raw)[:, 1] - odds.sigmoid()).abs().mean() < 0.01
    assert decision.threshold < 0.5


@pytest.mark.parametrize("name", ["accuracy", "roc_auc", "macro_f1"])
def test_the_interval_holds_the_true_score_about_19_times_in_20(name):
    rng = np.random.default_rng(0)

    def draw(rows):
        y = torch.tensor(rng.integers(2, size=rows))
        odds = 2 * y - 1 + torch.tensor(rng.normal(size=rows))
        return torch.stack([-odds, odds], 1).softmax(1), Metric(name, y, 2)

    raw, metric = draw(200_000)
    truth, held = metric(raw.log()).item(), 0
    for _ in range(150):
        raw, metric = draw(300)
        low, high = judge([Outputs(raw, raw)], metric, metric).test_interval
        held += low <= truth <= high
    assert 133 <= held < 150
