"""GAT (Veličković et al., 2018, equation 5)."""

import torch
from torch import Tensor, nn

from laddernas.models.attention import Attention
from laddernas.models.layers import Features, Linear
from laddernas.models.links import Links


class GATLayer(nn.Module):
    """‖_heads Σ_j P_ij x_j W + b, with attention P over neighbours and self: PyG's GATConv.

    Shapes: x (nodes, in_channels) -> (nodes, out_channels), which the heads share.
    """

    def __init__(
        self, in_channels: int, out_channels: int, heads: int = 1, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels, bias=False)
        self.attention = Attention(out_channels, heads, dropout=dropout)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Features, links: Links) -> Tensor:
        return self.attention(self.linear(x), links.edges(loops=True)) + self.bias
