"""Stacked ladders: LadderGNN's equations 2 and 3 as one layer of a deep residual network."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor, nn

from laddernas.models.attention import Attention
from laddernas.models.encoder import Encoder
from laddernas.models.gates import EdgeUpdate, gated_mean
from laddernas.models.layers import Dropout, Features, Linear
from laddernas.models.links import Links

Aggregator = Literal["gcn", "mean", "gat", "gated"]
GAIN = 0.35  # layers that start small, near the identity, learn in far fewer steps


class LadderLayer(nn.Module):
    """h <- h + (‖_k P^k a W_k) W_U over hops k = 0, 1, ..., where a = ReLU(BN(h)).

    P is GCN's Â, the neighbours' mean, a rung's own attention, or a rung's own edge gates, whose
    state `e` passes from layer to layer. `dims` are the rungs' widths, hop 0 first.

    Shapes: h (nodes, sum(dims)) and e (edges, sum(dims[1:])) or None, both in and out.
    """

    def __init__(
        self, dims: Sequence[int], aggregator: Aggregator, heads: int = 1, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.dims, self.aggregator, channels = list(dims), aggregator, sum(dims)
        self.rungs = Linear(channels, channels, bias=False, gain=GAIN)
        if aggregator == "gat":
            self.attentions = nn.ModuleList(
                Attention(dim, heads, hop) for hop, dim in enumerate(dims[1:], start=1)
            )
        elif aggregator == "gated":
            self.update = EdgeUpdate(channels, sum(dims[1:]))
        self.mix = Linear(channels, channels, bias=False, gain=GAIN)
        self.norm = nn.BatchNorm1d(channels)
        self.dropout = Dropout(dropout)

    def forward(self, h: Tensor, e: Tensor | None, links: Links) -> tuple[Tensor, Tensor | None]:
        a = self.dropout.of_relu_(self.norm(h))
        own, *rungs = (a @ weight for weight in self.rungs.weight.split(self.dims, 1))
        if self.aggregator == "gat":
            edges = links.edges(loops=True)
            rungs = [attend(z, edges) for attend, z in zip(self.attentions, rungs, strict=True)]
        elif self.aggregator == "gated":
            edges = links.edges(loops=False)
            e = self.update(a, e, edges)
            states = e.split(self.dims[1:], 1)
            rungs = [gated_mean(z, states[k], edges, k + 1) for k, z in enumerate(rungs)]
        else:
            adjacency = links.adjacency(self.aggregator)
            for k in range(len(rungs)):
                rungs[k:] = [adjacency @ z for z in rungs[k:]]
        # Rung by rung, nothing is copied to join or part them.
        first, *others = self.mix.weight.to(own.dtype).split(self.dims)
        change = own @ first
        for z, weight in zip(rungs, others, strict=True):
            change.addmm_(z, weight)
        return change.to(h.dtype).add_(h), e


class StackedLadder(nn.Module):
    """A linear encoder, `layers` ladder layers with the same widths, and a linear classifier.

    Shapes: x (nodes, in_channels), dense or sparse -> logits (nodes, out_channels).
    """

    def __init__(
        self,
        in_channels: int,
        hop_dims: Sequence[int],
        out_channels: int,
        layers: int,
        own_dim: int = 0,
        aggregator: Aggregator = "gcn",
        heads: int = 1,
        edge_channels: int = 0,
        dropout: float = 0.0,
        degree: bool = False,
        labels: bool = False,
    ) -> None:
        super().__init__()
        dims = [own_dim, *hop_dims]
        self.encoder = Encoder(in_channels, sum(dims), degree, labels * out_channels, dropout)
        self.edge_encoder = Linear(edge_channels, sum(hop_dims)) if aggregator == "gated" else None
        self.layers = nn.ModuleList(
            LadderLayer(dims, aggregator, heads, dropout) for _ in range(layers)
        )
        self.head = Linear(sum(dims), out_channels, gain=GAIN)

    def forward(self, x: Features, links: Links, labels: Tensor | None = None) -> Tensor:
        h, e = self.encoder(x, links, labels), None
        if self.edge_encoder is not None:
            e = self.edge_encoder(links.edges(loops=False).features)
        for layer in self.layers:
            h, e = layer(h, e, links)
        return self.head(h)
