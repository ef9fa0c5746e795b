"""GraphSAGE with the mean aggregator (Hamilton, Ying and Leskovec, 2017, algorithm 1)."""

from torch import Tensor, nn

from laddernas.models.layers import Features, Linear
from laddernas.models.links import Links


class SAGELayer(nn.Module):
    """x_i W_1 + mean_j(x_j) W_2 + b: PyG's SAGEConv.

    Shapes: x (nodes, in_channels) -> (nodes, out_channels).
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.own = Linear(in_channels, out_channels)
        self.neighbours = Linear(in_channels, out_channels, bias=False)

    def forward(self, x: Features, links: Links) -> Tensor:
        return self.own(x) + links.adjacency("mean") @ self.neighbours(x)
