"""Edge gates (Bresson and Laurent, "Residual Gated Graph ConvNets"; Dwivedi et al., 2020)."""

from typing import Any

import torch
from torch import Tensor, nn

from laddernas.models.edges import Edges
from laddernas.models.layers import Linear

EPSILON = 1e-6


class EdgeUpdate(nn.Module):
    """ê_ij <- ê_ij + ReLU(BN(A h_i + B h_j + C ê_ij)).

    Shapes: h (nodes, in_channels), e (edges or 1, channels) -> (edges, channels).
    """

    def __init__(self, in_channels: int, channels: int) -> None:
        super().__init__()
        self.A = Linear(in_channels, channels, bias=False)
        self.B = Linear(in_channels, channels, bias=False)
        self.C = Linear(channels, channels, bias=False)
        self.norm = nn.BatchNorm1d(channels)

    def forward(self, h: Tensor, e: Tensor, edges: Edges) -> Tensor:
        if edges.share(e):
            mixed = edges.add_ends(self.A(h) + self.C(e), self.B(h))
        else:
            mixed = edges.add_ends(self.A(h), self.B(h)).addmm_(e, self.C.weight.to(e.dtype))
        return e + self.norm(mixed).relu_()


def gated_mean(z: Tensor, e: Tensor, edges: Edges, hops: int = 1) -> Tensor:
    """Σ_j η_ij ⊙ z_j, `hops` times, with η_ij = s_ij / (Σ_k s_ik + ε), s = sigmoid(ê).

    Shapes: z (nodes, channels), e (edges or 1, channels) -> (nodes, channels).
    """
    gates = e.sigmoid()
    for _ in range(hops):
        if edges.share(e):
            counts = edges.matrix.offsets.diff()[:, None]
            z = (edges.matrix @ z) * (gates / (counts * gates + EPSILON))
        else:
            z = _GatedMean.apply(z, gates, edges)
    return z


class _GatedMean(torch.autograd.Function):
    """Works on a block of edges at a time, and keeps nothing of their size but the gates."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, gates: Tensor, edges: Edges) -> Tensor:
        z = z.contiguous()
        out, total = torch.empty_like(z), edges.targets.T @ gates
        for block in edges.blocks:
            out[block.nodes] = block.sum(z.index_select(0, block.source).mul_(gates[block.edges]))
        ctx.save_for_backward(z, gates, out.div_(total.add_(EPSILON)), total)
        ctx.edges = edges
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        """With g_i = grad_i / Σ_k s_ik: z_j gets Σ_i s_ij g_i, and s_ij gets g_i (z_j - out_i)."""
        (z, gates, out, total), edges = ctx.saved_tensors, ctx.edges
        shares = edges.targets @ (grad / total)
        of_gates = edges.add_ends(-out, z).mul_(shares)
        return edges.sources.T @ shares.mul_(gates), of_gates, None
