"""GatedGCN (Bresson and Laurent, 2017, with the edge features of Dwivedi et al., 2020)."""

from torch import Tensor, nn

from laddernas.models.edges import Edges
from laddernas.models.encoder import Encoder
from laddernas.models.gates import EdgeUpdate, gated_mean
from laddernas.models.layers import Dropout, Features, Linear
from laddernas.models.links import Links


class GatedLayer(nn.Module):
    """h_i <- h_i + ReLU(BN(U h_i + Σ_j η_ij ⊙ V h_j)), with the gates η of `gated_mean`.

    Shapes: h (nodes, channels), e (edges, channels) -> (nodes, channels).
    """

    def __init__(self, channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.U = Linear(channels, channels, bias=False)
        self.V = Linear(channels, channels, bias=False)
        self.norm = nn.BatchNorm1d(channels)
        self.dropout = Dropout(dropout)

    def forward(self, h: Tensor, e: Tensor, edges: Edges) -> Tensor:
        return h + self.dropout.of_relu_(self.norm(self.U(h) + gated_mean(self.V(h), e, edges)))


class GatedGCN(nn.Module):
    """Embeds nodes and edges, and takes both from layer l to layer l + 1 together.

    h^(l+1) is `GatedLayer` of h^l and ê^l, and ê^(l+1) is `EdgeUpdate` of the same two. Nothing
    reads the last layer's edges, so they are not computed.

    Shapes: x (nodes, in_channels), dense or sparse -> logits (nodes, out_channels).
    """

    def __init__(
        self,
        in_channels: int,
        channels: int,
        out_channels: int,
        layers: int,
        edge_channels: int,
        dropout: float = 0.0,
        degree: bool = False,
        labels: bool = False,
    ) -> None:
        super().__init__()
        self.encoder = Encoder(in_channels, channels, degree, labels * out_channels, dropout)
        self.edge_encoder = Linear(edge_channels, channels)
        self.layers = nn.ModuleList(GatedLayer(channels, dropout) for _ in range(layers))
        self.updates = nn.ModuleList(EdgeUpdate(channels, channels) for _ in range(layers - 1))
        self.head = Linear(channels, out_channels)

    def forward(self, x: Features, links: Links, labels: Tensor | None = None) -> Tensor:
        edges = links.edges(loops=False)
        e = self.edge_encoder(edges.features)
        h = self.encoder(x, links, labels).to(e.dtype)
        for layer, update in zip(self.layers, self.updates, strict=False):
            h, e = layer(h, e, edges), update(h, e, edges)
        return self.head(self.layers[-1](h, e, edges))
