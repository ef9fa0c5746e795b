"""Graph attention (Veličković et al., "Graph Attention Networks", equations 3 to 5)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from laddernas.models.edges import Edges
from laddernas.models.layers import Dropout

SLOPE = 0.2


class Attention(nn.Module):
    """z -> P^hops z in each head, where P_ij = softmax_j(LeakyReLU(a·z_i + b·z_j) + log w_ij).

    P is computed once and applied `hops` times, so the cost is linear in the edges. The heads share
    the channels equally: there are as many as divide both `heads` and `channels`. `edges` must hold
    self-loops.

    Shapes: z (nodes, channels) -> (nodes, channels).
    """

    def __init__(self, channels: int, heads: int, hops: int = 1, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads, self.hops = math.gcd(channels, heads), hops
        shape = (self.heads, channels // self.heads)
        self.target = nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
        self.source = nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
        self.dropout = Dropout(dropout)

    def forward(self, z: Tensor, edges: Edges) -> Tensor:
        of_target, of_source = (
            (z @ torch.block_diag(*vectors).T).to(vectors.dtype)
            for vectors in (self.target, self.source)
        )
        scores = F.leaky_relu_(edges.add_ends(of_target, of_source), SLOPE)
        with torch.no_grad():
            largest = torch.segment_reduce(scores, "max", offsets=edges.matrix.offsets)
        weights = (scores - edges.targets @ largest).exp_()
        if edges.weight is not None:
            weights = weights * edges.weight
        weights = weights / (edges.targets @ (edges.targets.T @ weights))
        heads = zip(self.dropout(weights.T.contiguous()), z.chunk(self.heads, 1), strict=True)
        return torch.cat([edges.propagate(*head, self.hops) for head in heads], 1)
