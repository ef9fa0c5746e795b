"""Ladder-GAT (LadderGNN, section 3.2)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from laddernas.models.attention import Attention
from laddernas.models.layers import Dropout, Features, Linear
from laddernas.models.links import Links


class LadderGAT(nn.Module):
    """logits = (‖_k P_k^k X W_k) W_U + b: equations 2 and 3, with attention in place of Â.

    Rung k has its own one-hop attention P_k, scored on X W_k and applied k times, so no k-hop graph
    is built. `own_dim` adds a rung for hop 0.

    Shapes: x (nodes, in_channels), dense or sparse -> logits (nodes, out_channels).
    """

    def __init__(
        self,
        in_channels: int,
        hop_dims: Sequence[int],
        out_channels: int,
        own_dim: int = 0,
        heads: int = 1,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.dims = [own_dim, *hop_dims]
        self.rungs = Linear(in_channels, sum(self.dims), bias=False)
        self.attentions = nn.ModuleList(
            Attention(dim, heads, hop, dropout if hop == 1 else 0.0)
            for hop, dim in enumerate(hop_dims, start=1)
        )
        self.head = Linear(sum(self.dims), out_channels)
        self.dropout = Dropout(dropout)

    def forward(self, x: Features, links: Links) -> Tensor:
        own, *rungs = self.rungs(self.dropout.of_input(x)).split(self.dims, 1)
        edges = links.edges(loops=True)
        hops = [attention(z, edges) for attention, z in zip(self.attentions, rungs, strict=True)]
        return self.head(self.dropout(torch.cat([own, *hops], 1)))
