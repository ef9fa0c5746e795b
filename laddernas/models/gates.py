"""Edge gates (Bresson and Laurent, "Residual Gated Graph ConvNets"; Dwivedi et al., 2020)."""

from __future__ import annotations

from typing import Any

import torch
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
        mixed = edges.add_ends(self.A(h), self.B(h)).addmm_(e, self.C.weight.to(e.dtype))
        return e + self.norm(mixed).relu_()


def gated_mean(z: Tensor, e: Tensor, edges: Edges, hops: int = 1) -> Tensor:
    """Σ_j η_ij ⊙ z_j, `hops` times, with η_ij = s_ij / (Σ_k s_ik + ε), s = sigmoid(ê).

    Shapes: z (nodes, channels), e (edges, channels) -> (nodes, channels).
    """
    for _ in range(hops):
        z = _GatedMean.apply(z, e, edges)
    return z


class _GatedMean(torch.autograd.Function):
    """Works on a block of edges at a time, and keeps nothing of their size but ê itself."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, e: Tensor, edges: Edges) -> Tensor:
        z = z.contiguous()
        out, total = torch.empty_like(z), torch.empty_like(z)
        for block in edges.blocks:
            gates = e[block.edges].sigmoid()
            total[block.nodes] = block.sum(gates)
            out[block.nodes] = block.sum(gates.mul_(z.index_select(0, block.source)))
        ctx.save_for_backward(z, e, out.div_(total.add_(EPSILON)), total)
        ctx.edges = edges
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        """z_j gets Σ_i m_ij, with m_ij = η_ij grad_i; ê_ij gets m_ij (z_j - out_i)(1 - s_ij)."""
        (z, e, out, total), edges = ctx.saved_tensors, ctx.edges
        of_e, shares = e.sigmoid(), grad / total
        for block in edges.blocks:
            of_e[block.edges].mul_(shares.index_select(0, block.target))
        of_z = edges.sources.T @ of_e
        for block in edges.blocks:
            change = z.index_select(0, block.source).sub_(out.index_select(0, block.target))
            of_e[block.edges].mul_(change.mul_(e[block.edges].neg().sigmoid_()))
        return of_z, of_e, None
