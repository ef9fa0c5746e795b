"""What the trainer needs of each way to train."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from laddernas.models.candidate import Candidate
from laddernas.training.inputs import Transforms
from laddernas.training.records import MetricName, Trial

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Fit:
    reward: float
    parameters: int
    weights: Weights | None


class Family(Protocol):
    #: Whether several calls of `fit` may run at once, on one thread each.
    threaded: bool

    def groups(self, trials: Sequence[Trial]) -> list[list[int]]:
        """The positions of the trials that train together."""

    def fit(
        self, trials: Sequence[Trial], metric: MetricName, stop: Callable[[], bool], keep: bool
    ) -> list[Fit]:
        """Train one group. Once `stop()` is true, score what there is and return."""

    def logits(self, candidate: Candidate, weights: Weights, nodes: np.ndarray) -> Tensor:
        """(nodes, classes) for these nodes, from the plain module."""

    def transforms(self, candidate: Candidate) -> Transforms:
        """What `logits` needs that was fitted to this graph."""
