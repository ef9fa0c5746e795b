"""What the trainer needs of each way to train."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from torch import Tensor

from laddernas.models.candidate import Candidate
from laddernas.training.inputs import Transforms
from laddernas.training.records import MetricName, Trial

Weights = dict[str, Tensor]

GLIMPSE_AT = 0.35  # the share of its steps after which a poor trial stops


@dataclass(frozen=True)
class Task:
    metric: MetricName
    stop: Callable[[], bool] = lambda: False  # once true: score what there is, and return
    keep: bool = False  # the weights and the scored logits are wanted
    bar: float | None = None  # a trial whose early score is under it stops there


@dataclass(frozen=True)
class Fit:
    reward: float
    parameters: int
    weights: Weights | None = None
    scored: Tensor | None = None  # logits of `Inputs.scored`
    glimpse: float | None = None  # the early score


class Family(Protocol):
    #: Whether several calls of `fit` may run at once, on one thread each.
    threaded: bool

    def groups(self, trials: Sequence[Trial]) -> list[list[int]]:
        """The positions of the trials that train together."""

    def fit(self, trials: Sequence[Trial], task: Task) -> list[Fit]:
        """Train one group."""

    def logits(self, candidate: Candidate, weights: Weights, nodes: np.ndarray) -> Tensor:
        """(nodes, classes) for these nodes, from the plain module."""

    def transforms(self, candidate: Candidate) -> Transforms:
        """What `logits` needs that was fitted to this graph."""


def grouped(shapes: Sequence[Hashable], most: int) -> list[list[int]]:
    """The positions of equal shapes, at most `most` together."""
    alike: dict[Hashable, list[int]] = {}
    for i, shape in enumerate(shapes):
        alike.setdefault(shape, []).append(i)
    return [same[i : i + most] for same in alike.values() for i in range(0, len(same), most)]
