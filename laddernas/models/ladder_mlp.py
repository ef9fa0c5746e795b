"""A ladder over inputs that were propagated beforehand, with a head that may be non-linear."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from laddernas.models.adjacency import SparseMatrix
from laddernas.models.fast import dropout_mask


class Rows(NamedTuple):
    """What the rungs read, for some nodes. Only the first rung may read a sparse matrix."""

    sparse: SparseMatrix | None
    dense: Tensor  # the other rungs' inputs, side by side


class LadderMLP(nn.Module):
    """logits = head(‖_k H_k W_k): LadderGNN's equation 2, for any inputs H_k.

    With `hidden` 0 the head is equation 3's one matrix. Otherwise the rungs pass a ReLU, and then
    `layers` - 1 layers of that width, the later ones with a residual connection. It draws its first
    weights and its dropout from `rng` alone, so that several can train at once, repeatably.

    Shapes: rows (nodes, sum(in_channels)) -> logits (nodes, out_channels).
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        rung_dims: Sequence[int],
        out_channels: int,
        rng: np.random.Generator,
        hidden: int = 0,
        layers: int = 1,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.rng, self.linear = rng, hidden == 0
        self.dropout, self.input_dropout = dropout, input_dropout
        widths = [sum(rung_dims), *[hidden] * (layers - 1 if hidden else 0), out_channels]
        self.rungs = nn.ParameterList(map(self._matrix, in_channels, rung_dims))
        self.weights = nn.ParameterList(map(self._matrix, widths, widths[1:]))
        self.biases = nn.ParameterList(map(torch.zeros, widths))

    def _matrix(self, rows: int, columns: int) -> Tensor:
        uniform = torch.from_numpy(self.rng.random((rows, columns), np.float32))
        return (2 * uniform - 1) / rows**0.5

    def _dropped(self, x: Tensor, p: float) -> Tensor:
        return (
            x * dropout_mask(self.rng, x.shape, p, x.device, x.dtype) if self.training and p else x
        )

    def forward(self, rows: Rows) -> Tensor:
        """Products run in the dtype of the dense inputs."""
        dtype, matrices, rungs = rows.dense.dtype, list(self.rungs), []
        if rows.sparse is not None:
            rungs.append((rows.sparse @ matrices.pop(0)).to(dtype))
        inputs = self._dropped(rows.dense, self.input_dropout).split([len(w) for w in matrices], 1)
        rungs += [x @ w.to(dtype) for x, w in zip(inputs, matrices, strict=False)]
        first, *biases = (bias.to(dtype) for bias in self.biases)
        h = torch.cat(rungs, 1) + first
        for layer, (weight, bias) in enumerate(zip(self.weights, biases, strict=True)):
            out = self._dropped(h if self.linear else F.relu(h), self.dropout)
            out = torch.addmm(bias, out, weight.to(dtype))
            h = h + out if 0 < layer < len(biases) - 1 else out
        return h.float()
