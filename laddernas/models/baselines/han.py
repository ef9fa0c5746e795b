"""HAN (Wang et al., "Heterogeneous Graph Attention Network", 2019, equations 3 to 9)."""

import torch
from torch import Tensor, nn

from laddernas.models.attention import Attention
from laddernas.models.layers import Features, Linear
from laddernas.models.links import Links


class HANLayer(nn.Module):
    """Σ_r β_r z_r, with z_r = ReLU(attention over relation r of X W + b): PyG's HANConv.

    β = softmax_r(mean_i q·tanh(z_ri W_s + b_s)) weighs the relations. It is a mean over the graph,
    so, like batch normalisation, prediction uses the value kept from training: other nodes, such as
    later ones, cannot change it.

    Shapes: x (nodes, in_channels) -> (nodes, out_channels).
    """

    beta: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        relations: int,
        heads: int = 1,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.linear = Linear(in_channels, out_channels)
        self.attentions = nn.ModuleList(
            Attention(out_channels, heads, dropout=dropout) for _ in range(relations)
        )
        self.key = Linear(out_channels, out_channels)
        self.query = Linear(out_channels, 1, bias=False)
        self.register_buffer("beta", torch.full((relations, 1), 1 / relations))

    def forward(self, x: Features, links: Links) -> Tensor:
        h = self.linear(x)
        z = torch.stack(
            [
                attention(h, relation.edges(loops=True)).relu()
                for attention, relation in zip(self.attentions, links.each(), strict=True)
            ]
        )
        beta = self.beta
        if self.training:
            beta = self.query(self.key(z).tanh().mean(1)).softmax(0)
            self.beta.copy_(beta.detach())
        return (beta[:, :, None] * z).sum(0)
