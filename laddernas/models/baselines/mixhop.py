"""MixHop (Abu-El-Haija et al., 2019, algorithm 1)."""

import torch
from torch import Tensor, nn

from laddernas.models.layers import Features, Linear
from laddernas.models.links import Links

POWERS = 3


class MixHopLayer(nn.Module):
    """X W_0 ‖ Â X W_1 ‖ Â² X W_2, plus a bias: PyG's MixHopConv.

    Shapes: x (nodes, in_channels) -> (nodes, 3 * out_channels).
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = Linear(in_channels, POWERS * out_channels, bias=False)
        self.bias = nn.Parameter(torch.zeros(POWERS * out_channels))

    def forward(self, x: Features, links: Links) -> Tensor:
        adjacency = links.adjacency("gcn")
        own, near, far = self.linear(x).chunk(POWERS, 1)
        return torch.cat([own, adjacency @ near, adjacency @ (adjacency @ far)], 1) + self.bias
