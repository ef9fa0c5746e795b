"""Ladder-GCN and the semantic ladder (LadderGNN, equations 2 and 3, and section 4.4)."""

from collections.abc import Iterator, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from laddernas.models.adjacency import Adjacency, SparseMatrix
from laddernas.models.layers import Dropout


class Ladder(nn.Module):
    """logits = (‖_k P_k X W_k) W_U + b, for the propagation P_k of each rung.

    `own_dim` adds a first rung for hop 0, the node's own features. "add" sums the rungs, padded
    with zeros to the widest, where "concat" joins them.

    Shapes: x (nodes, in_channels), dense or sparse -> logits (nodes, out_channels).
    """

    def __init__(
        self,
        in_channels: int,
        hop_dims: Sequence[int],
        out_channels: int,
        own_dim: int = 0,
        combine: Literal["concat", "add"] = "concat",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.dims = [own_dim, *hop_dims] if own_dim else list(hop_dims)
        self.own, self.combine = own_dim > 0, combine
        self.rungs = nn.ParameterList(
            nn.init.xavier_uniform_(torch.empty(in_channels, dim)) for dim in self.dims
        )
        self.head = nn.Linear(
            sum(self.dims) if combine == "concat" else max(self.dims), out_channels
        )
        self.dropout = Dropout(dropout)

    def _class_scores(self, x: Tensor | SparseMatrix) -> Iterator[Tensor]:
        """X W_k U_k, with U_k the head's part that reads rung k: the last rung's first.

        Propagation is linear, so it can run on these few columns and not on the rungs' many.
        """
        head = self.head.weight.T
        parts = head.split(self.dims) if self.combine == "concat" else [head[:d] for d in self.dims]
        pairs = list(zip(self.rungs, parts, strict=True))[::-1]
        if self.training and self.dropout.p:
            return (self.dropout(x @ w) @ u for w, u in pairs)
        if not torch.is_grad_enabled():  # one at a time, as a large graph has no room for all
            return (x @ (w @ u) for w, u in pairs)
        return iter((x @ torch.cat([w @ u for w, u in pairs], 1)).chunk(len(pairs), 1))


class LadderGCN(Ladder):
    """P_k = Â^k, with GCN's Â. Call it as `model(data.x, data.edge_index)`."""

    def forward(
        self,
        x: Tensor | SparseMatrix,
        edge_index: Tensor | Adjacency,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        adjacency = edge_index
        if isinstance(adjacency, Tensor):
            adjacency = Adjacency.from_edge_index(adjacency, x.shape[0], edge_weight)
        scores = self._class_scores(x)
        far: Tensor | float = 0.0
        for _ in self.dims[self.own :]:  # Horner's rule: one product a hop
            far = adjacency @ (next(scores) + far)
        return self.head.bias + next(scores, 0.0) + far


class SemanticLadder(Ladder):
    """P_k = Â_k, the normalised adjacency matrix of relation or meta-path k."""

    def forward(self, x: Tensor | SparseMatrix, adjacencies: Sequence[Adjacency]) -> Tensor:
        scores = self._class_scores(x)
        hops = sum(adjacency @ next(scores) for adjacency in reversed(adjacencies))
        return self.head.bias + next(scores, 0.0) + hops
