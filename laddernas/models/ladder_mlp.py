"""A ladder over inputs that were propagated beforehand, with a head that may be non-linear."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from laddernas.models.adjacency import SparseMatrix
from laddernas.models.fast import dropout_mask


class LadderMLP(nn.Module):
    """logits = head(‖_k H_k W_k): LadderGNN's equation 2, for any inputs H_k.

    With `hidden` 0 the head is equation 3's one matrix. Otherwise the rungs pass a ReLU, and then
    `layers` - 1 layers of that width, the later ones with a residual connection. It draws its first
    weights and its dropout from `rng` alone, so that several can train at once, repeatably.

    Shapes: inputs [(nodes, in_channels[k])] -> logits (nodes, out_channels).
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
    ) -> None:
        super().__init__()
        self.rng, self.dropout, self.linear = rng, dropout, hidden == 0
        widths = [sum(rung_dims), *[hidden] * (layers - 1 if hidden else 0), out_channels]
        self.rungs = nn.ParameterList(map(self._matrix, in_channels, rung_dims))
        self.weights = nn.ParameterList(map(self._matrix, widths, widths[1:]))
        self.biases = nn.ParameterList(map(torch.zeros, widths))

    def _matrix(self, rows: int, columns: int) -> Tensor:
        uniform = torch.from_numpy(self.rng.random((rows, columns), np.float32))
        return (2 * uniform - 1) / rows**0.5

    def forward(self, inputs: Sequence[Tensor | SparseMatrix]) -> Tensor:
        """Products run in the dtype of the last input."""
        rungs = [
            x @ (w.to(x.dtype) if isinstance(x, Tensor) else w)
            for x, w in zip(inputs, self.rungs, strict=True)
        ]
        dtype = rungs[-1].dtype
        first, *biases = (bias.to(dtype) for bias in self.biases)
        h = torch.cat([rung.to(dtype) for rung in rungs], 1) + first
        for layer, (weight, bias) in enumerate(zip(self.weights, biases, strict=True)):
            out = h if self.linear else F.relu(h)
            if self.training and self.dropout:
                out = out * dropout_mask(self.rng, h.shape, self.dropout, h.device, dtype)
            out = torch.addmm(bias, out, weight.to(dtype))
            h = h + out if 0 < layer < len(biases) - 1 else out
        return h.float()
