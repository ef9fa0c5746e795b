"""From a model's raw probabilities to calibrated ones and a class, as fitted on validation data."""

import torch
import torch.nn.functional as F
from pydantic import BaseModel
from torch import Tensor

from laddernas.training.metrics import Metric

RARE = 1 / 3  # a class below this share gets a threshold of its own


class Decision(BaseModel):
    """Temperature scaling; with two classes, Platt scaling and a threshold on the positive one."""

    sharpness: float = 1.0
    bias: float = 0.0
    positive: int = 1
    threshold: float | None = None  # None: the likeliest class

    @classmethod
    def fit(cls, raw: Tensor, metric: Metric) -> Decision:
        """raw: (validation rows, classes)."""
        decision = cls(positive=metric.positive, **_calibration(_logs(raw), metric))
        is_positive = metric.y == metric.positive
        share = is_positive.double().mean().item()
        if metric.classes == 2 and 0 < share < 1:
            if metric.name == "accuracy":
                decision.bias = 0.0  # keeps the classes that the reward was given for
            elif not metric.ranks or min(share, 1 - share) < RARE:
                scores = decision.probabilities(raw)[:, metric.positive]
                decision.threshold = _threshold(
                    scores, is_positive, metric.name == "balanced_accuracy"
                )
        return decision

    def probabilities(self, raw: Tensor) -> Tensor:
        logits = self.sharpness * _logs(raw)
        logits[:, self.positive] += self.bias
        return logits.softmax(1)

    def classes(self, probabilities: Tensor) -> Tensor:
        if self.threshold is None:
            return probabilities.argmax(1)
        reached = probabilities[:, self.positive] >= self.threshold
        return torch.where(reached, self.positive, 1 - self.positive)


def _logs(raw: Tensor) -> Tensor:
    return raw.double().clamp(min=1e-30).log()


def _calibration(logs: Tensor, metric: Metric) -> dict[str, float]:
    """The sharpness and bias of least log loss, by a grid that closes in on them.

    Targets are smoothed by one imagined row, so that a perfect score does not make a model certain.
    """
    stride = 1 + len(logs) // max(2000, 100_000 // metric.classes)
    logs, y = logs[::stride], metric.y[::stride]
    shifted = F.one_hot(torch.tensor(metric.positive), metric.classes).double()
    has_bias = metric.classes == 2 and metric.name != "accuracy"

    def loss(point: tuple[float, float]) -> float:
        logits = 2 ** point[0] * logs + point[1] * shifted
        return F.cross_entropy(logits, y, label_smoothing=1 / (len(y) + 1)).item()

    best, step = (0.0, 0.0), 2.0
    while step > 0.01:
        moves = [(0, 0), (1, 0), (-1, 0)] + [(0, 1), (0, -1)] * has_bias
        near = [(best[0] + step * a, best[1] + step * b) for a, b in moves]
        found = min((p for p in near if abs(p[0]) <= 6 and abs(p[1]) <= 30), key=loss)
        best, step = found, step / 2 if found == best else step
    return {"sharpness": 2 ** best[0], "bias": best[1]}


def _threshold(scores: Tensor, is_positive: Tensor, balanced: bool) -> float | None:
    """The cut between two validation scores with the best balanced accuracy, or else macro F1."""
    scores, order = scores.sort(descending=True)
    cuts = (scores[:-1] > scores[1:]).nonzero().flatten()
    if not len(cuts):
        return None
    hits, claimed = is_positive[order].cumsum(0)[cuts].double(), cuts + 1
    positives, rows = int(is_positive.sum()), len(scores)
    negatives = rows - positives
    rejected = negatives - (claimed - hits)
    if balanced:
        quality = hits / positives + rejected / negatives
    else:
        quality = hits / (claimed + positives) + rejected / (rows - claimed + negatives)
    cut = cuts[quality.argmax()]
    return ((scores[cut] + scores[cut + 1]) / 2).item()
