"""GCN (Kipf and Welling, 2017, equation 2) and SGC (Wu et al., 2019, equation 8)."""

import torch
from torch import Tensor, nn

from laddernas.models.layers import Features, Linear
from laddernas.models.links import Links


class GCNLayer(nn.Module):
    """Â^hops X W + b, with Â = D^-1/2 (A + I) D^-1/2: PyG's GCNConv for one hop, else its SGConv.

    Shapes: x (nodes, in_channels) -> (nodes, out_channels).
    """

    def __init__(self, in_channels: int, out_channels: int, hops: int = 1) -> None:
        super().__init__()
        self.hops = hops
        self.linear = Linear(in_channels, out_channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(self, x: Features, links: Links) -> Tensor:
        h = self.linear(x)
        for _ in range(self.hops):
            h = links.adjacency("gcn") @ h
        return h + self.bias
