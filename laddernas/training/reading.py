"""The rows of a ladder-mlp's rungs, centred and scaled."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from laddernas.models.adjacency import SparseMatrix
from laddernas.models.ladder_mlp import Rows
from laddernas.training.family import Weights
from laddernas.training.rungs import Rung

GAIN = 2.0  # length of a node's inputs, all rungs together


@dataclass(frozen=True)
class Reader:
    rungs: list[Rung]
    means: Tensor  # of the dense rungs' columns
    scales: Tensor  # (rungs,) on the CPU
    prior: Tensor  # the training classes' shares

    @classmethod
    def fit(cls, rungs: list[Rung], sample: np.ndarray, prior: Tensor) -> Self:
        """Each rung's share of the inputs' length is its share of the widths.

        So a wide rung counts for more, even under Adam.
        """
        columns = [r.values.shape[1] for r in rungs if isinstance(r.values, Tensor)]
        raw = cls(rungs, prior.new_zeros(sum(columns)), torch.ones(len(rungs)), prior)
        dense = raw._gathered(sample, torch.float32)
        means = dense.mean(0)
        squares = [part.sum().item() for part in dense.sub_(means).square_().sum(0).split(columns)]
        if not isinstance(first := rungs[0].values, Tensor):
            squares.insert(0, float(np.square(first[sample].data).sum()))
        total, scales = sum(rung.width for rung in rungs), []
        for rung, square in zip(rungs, squares, strict=False):
            length = 1.0 if rung.unit_rows else (square / len(sample)) ** 0.5
            scales.append(GAIN * (rung.width / total) ** 0.5 / length if length > 1e-6 else 0.0)
        return cls(rungs, means, torch.tensor(scales), prior)

    @classmethod
    def load(cls, rungs: list[Rung], weights: Weights, device: str) -> Self:
        means, prior = (weights[name].to(device) for name in ("means", "prior"))
        return cls(rungs, means, weights["scales"], prior)

    def state(self) -> Weights:
        return {"means": self.means, "scales": self.scales, "prior": self.prior}

    def read(self, nodes: np.ndarray, dtype: torch.dtype) -> Rows:
        dense, sparse, start = self._gathered(nodes, dtype), None, 0
        dense -= self.means.to(dtype)
        for rung, scale in zip(self.rungs, self.scales.tolist(), strict=True):
            if isinstance(rung.values, Tensor):
                x = dense[:, start : (start := start + rung.values.shape[1])]
                x *= (
                    scale / x.norm(dim=1, keepdim=True).clamp(min=1e-4) if rung.unit_rows else scale
                )
            else:
                sparse = SparseMatrix(rung.values[nodes] * np.float32(scale), dense.device)
        return Rows(sparse, dense)

    def _gathered(self, nodes: np.ndarray, dtype: torch.dtype) -> Tensor:
        index, start = torch.from_numpy(nodes).to(self.means.device), 0
        dense = torch.empty(len(nodes), len(self.means), dtype=dtype, device=index.device)
        for rung in self.rungs:
            if isinstance(rung.values, Tensor):
                x = dense[:, start : (start := start + rung.values.shape[1])]
                x.copy_(rung.values.index_select(0, index))
                if rung.is_labels:
                    # Where labelled neighbours are lacking, the prior stands in for their classes.
                    # Zeros would tell the model that the common class is absent.
                    hops = x.unflatten(1, (-1, len(self.prior)))
                    hops.addcmul_(1 - hops.sum(2, keepdim=True), self.prior.to(dtype))
        return dense


def label_columns(rungs: list[Rung]) -> range:
    """Where the known labels are among the dense columns that a `Reader` gives."""
    start = 0
    for rung in rungs:
        if rung.is_labels:
            return range(start, start + rung.values.shape[1])
        if isinstance(rung.values, Tensor):
            start += rung.values.shape[1]
    return range(0)
