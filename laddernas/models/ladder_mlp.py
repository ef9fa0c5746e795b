"""Ladders over inputs that were propagated beforehand, with heads that may be non-linear."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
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

    `votes` are the dense columns that hold hops of known labels. Each such hop also adds to the
    logits directly, with one weight for all classes, which a few labels a class suffice to learn.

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
        votes: range = range(0),
    ) -> None:
        super().__init__()
        self.rung_dims, self.linear = list(rung_dims), hidden == 0
        widths = [sum(rung_dims), *[hidden] * (layers - 1 if hidden else 0), out_channels]

        def matrix(rows: int, columns: int) -> Tensor:
            uniform = np.stack([rng.random((rows, columns), np.float32) for rng in rngs])
            return (2 * torch.from_numpy(uniform) - 1) / rows**0.5

        self.rungs = nn.ParameterList(map(matrix, in_channels, rung_dims, strict=True))
        self.weights = nn.ParameterList(map(matrix, widths[:-1], widths[1:], strict=True))
        self.biases = nn.ParameterList(torch.zeros(len(rngs), 1, w) for w in widths[self.linear :])
        self.votes = slice(votes.start, votes.stop)
        hops = len(votes) // out_channels
        self.trust = nn.Parameter(torch.zeros(len(rngs), hops)) if hops else None

    def forward(self, rows: Rows, drop: Drop | None = None) -> Tensor:
        logits = self._outputs(rows, drop)
        if self.trust is not None:
            classes = logits.shape[2]
            hops = rows.dense[:, self.votes].float().split(classes, 1)
            # The lead that makes one class likely grows with the log of their number.
            for trust, votes in zip(self.trust.T * math.log(classes), hops, strict=True):
                logits = logits.addcmul(trust[:, None, None], votes)
        return logits if rows.onward is None else torch.stack([rows.onward @ z for z in logits])

    def _outputs(self, rows: Rows, drop: Drop | None) -> Tensor:
        """Products run in the dtype of the dense inputs."""
        matrices, rungs, x, dtype = list(self.rungs), [], rows.dense, rows.dense.dtype
        if rows.sparse is not None:
            rungs.append(torch.stack([rows.sparse @ w for w in matrices.pop(0)]))
        if self.linear:
            return self._folded(x, matrices, rungs)
        first, *biases, last = (bias.to(dtype) for bias in self.biases)
        *weights, head = self.weights
        inputs = x.expand(len(first), -1, -1).split([w.shape[1] for w in matrices], 2)
        rungs += [part @ w.to(dtype) for part, w in zip(inputs, matrices, strict=False)]
        h = torch.cat([rung.to(dtype) for rung in rungs], 2).add_(first)

        def activated(h: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
            weight = weight * drop(h) if drop else weight
            return h.relu_(), weight.to(dtype)

        for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
            out = torch.baddbmm(bias, *activated(h.clone() if layer else h, weight))
            h = out.add_(h) if layer else out
        # A product with so few columns is three times as fast when its matrix is stored transposed.
        pairs = zip(*activated(h, head), strict=True)
        return (torch.stack([F.linear(own, w.T.contiguous()) for own, w in pairs]) + last).float()

    def _folded(self, x: Tensor, matrices: list[Tensor], sparse_rung: list[Tensor]) -> Tensor:
        """A linear head is multiplied into the rungs first, so one product serves the stack."""
        heads, logits = list(self.weights[0].split(self.rung_dims, 1)), self.biases[0]
        if sparse_rung:
            logits = logits + sparse_rung[0] @ heads.pop(0)
        if not matrices:
            return logits
        folded = torch.cat([w @ u for w, u in zip(matrices, heads, strict=True)], 1)
        folded = folded.mT.contiguous()
        return (folded.flatten(0, 1).to(x.dtype) @ x.T).unflatten(0, folded.shape[:2]).mT + logits
