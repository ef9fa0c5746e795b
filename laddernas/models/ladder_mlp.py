"""Ladders over inputs that were propagated beforehand, with heads that may be non-linear."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from laddernas.models.adjacency import SparseMatrix

# Drops entries of (ladders, nodes, width) before a ReLU, in place; returns each ladder's make-up.
Drop = Callable[[Tensor], Tensor]


class Rows(NamedTuple):
    """What the rungs read, for some nodes. Only the first rung may read a sparse matrix."""

    sparse: SparseMatrix | None
    dense: Tensor  # the other rungs' inputs, side by side
    onward: SparseMatrix | None = None  # from these nodes' outputs to the nodes that are wanted


class LadderMLP(nn.Module):
    """logits = head(‖_k H_k W_k): LadderGNN's equation 2, for any inputs H_k.

    It is a stack of ladders of one shape, which read the same rows. Each draws its first weights
    from its own of `rngs`. With `hidden` 0 the head is equation 3's one matrix. Otherwise the rungs
    pass a ReLU, and then `layers` - 1 layers of that width, the later ones with a residual
    connection.

    Shapes: rows (nodes, sum(in_channels)) -> logits (ladders, nodes, out_channels).
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        rung_dims: Sequence[int],
        out_channels: int,
        rngs: Sequence[np.random.Generator],
        hidden: int = 0,
        layers: int = 1,
    ) -> None:
        super().__init__()
        self.rung_dims, self.linear = list(rung_dims), hidden == 0
        widths = [sum(rung_dims), *[hidden] * (layers - 1 if hidden else 0), out_channels]

        def matrix(rows: int, columns: int) -> Tensor:
            uniform = np.stack([rng.random((rows, columns), np.float32) for rng in rngs])
            return (2 * torch.from_numpy(uniform) - 1) / rows**0.5

        self.rungs = nn.ParameterList(map(matrix, in_channels, rung_dims))
        self.weights = nn.ParameterList(map(matrix, widths, widths[1:]))
        self.biases = nn.ParameterList(torch.zeros(len(rngs), 1, w) for w in widths[self.linear :])

    def forward(self, rows: Rows, drop: Drop | None = None) -> Tensor:
        logits = self._outputs(rows, drop)
        return logits if rows.onward is None else torch.stack([rows.onward @ z for z in logits])

    def _outputs(self, rows: Rows, drop: Drop | None) -> Tensor:
        """Products run in the dtype of the dense inputs."""
        matrices, rungs, dtype = list(self.rungs), [], rows.dense.dtype
        x = rows.dense.expand(len(matrices[0]), -1, -1)
        if rows.sparse is not None:
            rungs.append(torch.stack([rows.sparse @ w for w in matrices.pop(0)]))
        if self.linear:
            return self._folded(x, matrices, rungs)
        inputs = x.split([w.shape[1] for w in matrices], 2)
        rungs += [part @ w.to(dtype) for part, w in zip(inputs, matrices, strict=False)]
        first, *biases = (bias.to(dtype) for bias in self.biases)
        h = torch.cat([rung.to(dtype) for rung in rungs], 2).add_(first)
        for layer, (weight, bias) in enumerate(zip(self.weights, biases, strict=True)):
            residual = 0 < layer < len(biases) - 1
            active = h.clone() if residual else h
            weight = weight * drop(active) if drop else weight
            out = torch.baddbmm(bias, active.relu_(), weight.to(dtype))
            h = out.add_(h) if residual else out
        return h.float()

    def _folded(self, x: Tensor, matrices: list[Tensor], sparse_rung: list[Tensor]) -> Tensor:
        """A linear head is multiplied into the rungs first, so that no wide tensor is made."""
        heads, logits = list(self.weights[0].split(self.rung_dims, 1)), self.biases[0]
        if sparse_rung:
            logits = logits + sparse_rung[0] @ heads.pop(0)
        if not matrices:
            return logits
        folded = torch.cat([u.mT @ w.mT for w, u in zip(matrices, heads, strict=True)], 2)
        return (folded.to(x.dtype) @ x.mT).mT + logits
