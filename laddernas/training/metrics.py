"""Scores of many models at once, on the device that holds their logits."""

import torch
from torch import Tensor

from laddernas.training.records import MetricName


class Metric:
    """One metric over fixed labels. It agrees with scikit-learn's metric of the same name.

    With more than two classes, ROC-AUC and average precision are means over the classes present,
    each against the rest. A score that the labels leave undefined is NaN.
    """

    def __init__(
        self, name: MetricName, y: Tensor, classes: int, positive: int | None = None
    ) -> None:
        self.name, self.y, self.classes = name, y, classes
        self.positive = 1 if positive is None else positive
        self.support = torch.bincount(y, minlength=classes + 1)  # the last: an unknown class

    @property
    def ranks(self) -> bool:
        """Whether the metric judges the order of the nodes, and not a class for each."""
        return self.name in ("roc_auc", "average_precision")

    def __call__(self, logits: Tensor) -> Tensor:
        """logits (..., rows, classes) -> scores (...)."""
        if self.ranks:
            return self.of_probabilities(logits.double().softmax(-1))
        return self.of_predictions(logits.max(-1).indices)

    def of_probabilities(self, probabilities: Tensor) -> Tensor:
        score = _roc_auc if self.name == "roc_auc" else _average_precision
        present = self.support[: self.classes].nonzero().flatten().tolist()
        judged = [self.positive] if self.classes == 2 or not present else present
        return torch.stack([score(probabilities[..., c], self.y == c) for c in judged]).mean(0)

    def of_predictions(self, predicted: Tensor) -> Tensor:
        right = predicted == self.y
        if self.name == "accuracy":
            return right.sum(-1).double() / len(self.y)
        empty = torch.zeros(*right.shape[:-1], self.classes + 1, device=right.device).double()
        hits = empty.scatter_add(-1, predicted, right.double())
        if self.name == "balanced_accuracy":
            return (hits / self.support).nanmean(-1)
        claimed = empty.scatter_add(-1, predicted, torch.ones_like(right, dtype=empty.dtype))
        return (2 * hits / (claimed + self.support)).nanmean(-1)


def _roc_auc(scores: Tensor, is_positive: Tensor) -> Tensor:
    """The share of (positive, negative) pairs in the right order; a tie counts half."""
    positives = scores[..., is_positive].contiguous()
    negatives = scores[..., ~is_positive].sort(-1).values.contiguous()
    below = torch.searchsorted(negatives, positives)
    up_to = torch.searchsorted(negatives, positives, right=True)
    return (below + up_to).sum(-1).double() / (2 * positives.shape[-1] * negatives.shape[-1])


def _average_precision(scores: Tensor, is_positive: Tensor) -> Tensor:
    """The mean, over the positives, of the precision among the nodes that score as high."""
    positives = scores[..., is_positive].sort(-1).values.contiguous()
    hits = positives.shape[-1] - torch.searchsorted(positives, positives)
    claimed = scores.shape[-1] - torch.searchsorted(scores.sort(-1).values.contiguous(), positives)
    return (hits.double() / claimed).mean(-1)


def class_weights(name: MetricName, y: Tensor, classes: int) -> Tensor:
    """Each training row's weight in the loss, of mean 1. Rare classes count as in the metric."""
    counts = torch.bincount(y, minlength=classes).float()
    power = {"balanced_accuracy": 1.0, "macro_f1": 0.5}.get(name, 0.0)
    weights = counts[y] ** -power
    return weights / weights.mean()
