"""Layers that read dense and sparse features alike."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from laddernas.models.adjacency import SparseMatrix
from laddernas.models.edges import Reweighable
from laddernas.models.fast import dropout_mask

Features = Tensor | SparseMatrix


class Linear(nn.Module):
    """x W + b, with W of shape (in_channels, out_channels), drawn as Glorot and Bengio advise."""

    def __init__(
        self, in_channels: int, out_channels: int, bias: bool = True, gain: float = 1.0
    ) -> None:
        super().__init__()
        weight = torch.empty(in_channels, out_channels)
        self.weight = nn.Parameter(nn.init.xavier_uniform_(weight, gain))
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None

    def forward(self, x: Features) -> Tensor:
        if isinstance(x, Tensor):
            return F.linear(x, self.weight.T, self.bias)
        return x @ self.weight if self.bias is None else x @ self.weight + self.bias


class Dropout(nn.Module):
    """Dropout from a generator of its own, which torch's seeds when the layer is made."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p
        self.rng = np.random.default_rng(int(torch.randint(2**62, (), device="cpu")))

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x
        return x * dropout_mask(self.rng, x.shape, self.p, x.device, x.dtype)

    def of_relu_(self, x: Tensor) -> Tensor:
        """dropout(relu(x)), in place."""
        if not (self.training and self.p):
            return x.relu_()
        return _MaskedReLU.apply(x, dropout_mask(self.rng, x.shape, self.p, x.device, x.dtype))

    def of_input(self, x: Features) -> Features:
        """Drops words from a sparse bag. Dense columns stay: each may be all there is of a fact."""
        if self.training and self.p and isinstance(x, Reweighable):
            return x.with_values(self(x.values))
        return x


class _MaskedReLU(torch.autograd.Function):
    """The result's zeros show where no gradient passes, so neither input is kept."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Tensor) -> Tensor:
        ctx.mark_dirty(x)
        ctx.save_for_backward(x.relu_().mul_(mask), mask.amax())
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        out, scale = ctx.saved_tensors
        return torch.ops.aten.threshold_backward(grad, out, 0).mul_(scale), None
