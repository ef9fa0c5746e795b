"""Edge gates (Bresson and Laurent, "Residual Gated Graph ConvNets"; Dwivedi et al., 2020)."""

from __future__ import annotations

from torch import Tensor, nn

from laddernas.models.edges import Edges
from laddernas.models.layers import Linear

EPSILON = 1e-6


class EdgeUpdate(nn.Module):
    """ê_ij <- ê_ij + ReLU(BN(A h_i + B h_j + C ê_ij)).

    Shapes: h (nodes, in_channels), e (edges, channels) -> (edges, channels).
    """

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.A = Linear(in_channels, channels, bias=False)
        self.B = Linear(in_channels, channels, bias=False)
        self.C = Linear(channels, channels, bias=False)
        self.norm = nn.BatchNorm1d(channels)

    def forward(self, h: Tensor, e: Tensor, edges: Edges) -> Tensor:
        return e + self.norm(self.C(e).add_(edges.add_ends(self.A(h), self.B(h)))).relu_()


def gated_mean(z: Tensor, e: Tensor, edges: Edges, hops: int = 1) -> Tensor:
    """Σ_j η_ij ⊙ z_j, `hops` times, with η_ij = s_ij / (Σ_k s_ik + ε), s = sigmoid(ê).

    Shapes: z (nodes, channels), e (edges, channels) -> (nodes, channels).
    """
    gates = e.sigmoid()
    total = edges.targets.T @ gates + EPSILON
    for _ in range(hops):
        z = edges.targets.T @ (gates * (edges.sources @ z)) / total
    return z
