"""Scores as users see them: means over seeds, their spread, and the test score's interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np
import torch
from torch import Tensor

from laddernas.training.decision import Decision
from laddernas.training.metrics import Metric
from laddernas.training.records import Confusion, Score

Z_95 = 1.959964
JACKKNIFE_GROUPS = 20
T_95 = 2.093  # Student's t for those groups


@dataclass(frozen=True)
class Outputs:
    """One model's raw probabilities on the validation and test nodes."""

    validation: Tensor
    test: Tensor
    decision: Decision | None = None

    def score(self, raw: Tensor, metric: Metric) -> float:
        probabilities = self.decision.probabilities(raw) if self.decision else raw
        if metric.ranks:
            return metric.of_probabilities(probabilities).item()
        predicted = self.decision.classes(probabilities) if self.decision else raw.argmax(1)
        return metric.of_predictions(predicted).item()


def judge(seeds: Sequence[Outputs], validation: Metric, test: Metric) -> Score:
    on_validation = [seed.score(seed.validation, validation) for seed in seeds]
    on_test = [seed.score(seed.test, test) for seed in seeds] if len(test.y) else [np.nan]
    score = Score(validation=fmean(on_validation), seeds=len(seeds))
    if len(seeds) > 1:
        score.validation_std = stdev(on_validation)
    if np.isfinite(on_test).all():
        score.test = fmean(on_test)
        score.test_std = stdev(on_test) if len(seeds) > 1 else None
        score.test_interval = _interval(score.test, seeds[0], test)
    return score


def confusion(true: np.ndarray, predicted: np.ndarray, classes: Sequence[str]) -> Confusion | None:
    if not len(true):
        return None
    pairs, counts = np.unique(np.stack([true, predicted], 1), axis=0, return_counts=True)
    # Test nodes may be of classes that no other label names.
    names = [*classes, *["(another class)"] * (int(true.max()) + 1 - len(classes))]
    return Confusion(classes=names, cells=np.column_stack([pairs, counts]).tolist())


def _interval(mean: float, outputs: Outputs, test: Metric) -> tuple[float, float]:
    """How far the score could be from that on endless test nodes, at 95%.

    Accuracy has Wilson's interval. The other metrics have a grouped jackknife's, but never a
    narrower one than Wilson's at a perfect score, where the jackknife sees no spread.
    """
    rows, z2 = len(test.y), Z_95**2
    if test.name == "accuracy":
        half = Z_95 * (mean * (1 - mean) * rows + z2 / 4) ** 0.5
        centre = mean * rows + z2 / 2
        return max(0.0, (centre - half) / (rows + z2)), min(1.0, (centre + half) / (rows + z2))
    group = torch.from_numpy(np.random.default_rng(0).permutation(rows) % JACKKNIFE_GROUPS)
    without = [
        outputs.score(
            outputs.test[kept], Metric(test.name, test.y[kept], test.classes, test.positive)
        )
        for kept in (group != g for g in range(JACKKNIFE_GROUPS))
    ]
    if not np.isfinite(without).all():
        return 0.0, 1.0
    half = max(T_95 * float(np.std(without)) * (JACKKNIFE_GROUPS - 1) ** 0.5, z2 / (rows + z2))
    return max(0.0, mean - half), min(1.0, mean + half)
