"""Which way of training serves a candidate."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from laddernas.models.candidate import Candidate
from laddernas.training.family import Family, Fit, Task, Weights
from laddernas.training.features import Kind
from laddernas.training.inputs import Inputs, Transforms
from laddernas.training.linear import LinearLadders
from laddernas.training.nonlinear import NonlinearLadders
from laddernas.training.records import Trial

if TYPE_CHECKING:
    from laddernas.training.networks import Networks


class Families:
    """The families of one graph, each made when first asked for."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs

    def __getitem__(self, candidate: Candidate) -> Family:
        if candidate.model == "ladder-mlp":
            return self.nonlinear
        return self.linear if candidate.optimiser == "momentum" else self.deep

    @cached_property
    def linear(self) -> LinearLadders:
        return LinearLadders(self.inputs)

    @cached_property
    def nonlinear(self) -> NonlinearLadders:
        return NonlinearLadders(self.inputs)

    @cached_property
    def deep(self) -> DeepNetworks:
        return DeepNetworks(self.inputs)


class DeepNetworks:
    """Networks that propagate at every step, one at a time."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.threaded = inputs, inputs.is_small
        self._networks: dict[Kind, Networks] = {}

    def groups(self, trials: Sequence[Trial]) -> list[list[int]]:
        return [[i] for i in range(len(trials))]

    def fit(self, trials: Sequence[Trial], task: Task) -> list[Fit]:
        (trial,) = trials
        return [self._of(trial.candidate.features).fit(trial.candidate, trial.seed, task)]

    def logits(self, candidate: Candidate, weights: Weights, nodes: np.ndarray) -> Tensor:
        return self._of(candidate.features).logits(candidate, weights)[nodes]

    def transforms(self, candidate: Candidate) -> Transforms:
        return self.inputs.scaler(candidate.features)

    def _of(self, kind: Kind) -> Networks:
        from laddernas.training.networks import Networks

        if kind not in self._networks:
            inputs = self.inputs
            made = Networks(inputs.graph, inputs.scaled(kind), inputs.device)
            self._networks.setdefault(kind, made)
        return self._networks[kind]
