"""Ladder-GAT, GatedGCN and the stacked ladder, written with PyG's layers and torch's modules.

Each has the widths, hops and layers of ours, and like ours computes nothing twice: attention is
scored once a rung, normalisations are cached, and the last layer's unread edge state is skipped.
"""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.nn import GATConv, GCNConv, MessagePassing, SimpleConv


def drop_words(x, p, training):
    """As in ours, only a bag of words gets input dropout. CSR is faster than COO or dense."""
    if not x.is_sparse_csr:
        return x
    kept = F.dropout(x.values(), p, training)
    return torch.sparse_csr_tensor(
        x.crow_indices(), x.col_indices(), kept, x.shape, check_invariants=False
    )


class AttentionRung(MessagePassing):
    """GATConv, whose attention then serves the further hops."""

    def __init__(self, in_channels, channels, heads, hops, dropout):
        super().__init__(node_dim=0)
        self.hops, self.heads = hops, heads
        self.conv = GATConv(
            in_channels, channels // heads, heads, dropout=dropout, add_self_loops=False, bias=False
        )

    def forward(self, x, edge_index):
        z, (_, alpha) = self.conv(x, edge_index, return_attention_weights=True)
        z = z.unflatten(1, (self.heads, -1))
        for _ in range(self.hops - 1):
            z = self.propagate(edge_index, z=z, alpha=alpha)
        return z.flatten(1)

    def message(self, z_j, alpha):
        return alpha[..., None] * z_j


class LadderGAT(nn.Module):
    def __init__(self, c, in_channels, classes):
        super().__init__()
        self.p = c.dropout
        self.rungs = nn.ModuleList(
            AttentionRung(in_channels, dim, c.heads, hop, c.dropout * (hop == 1))
            for hop, dim in enumerate(c.hop_dims, start=1)
        )
        self.head = nn.Linear(sum(c.hop_dims), classes)

    def forward(self, data):
        x = drop_words(data.x, self.p, self.training)
        h = torch.cat([rung(x, data.looped) for rung in self.rungs], 1)
        return self.head(F.dropout(h, self.p, self.training))


class Encoder(nn.Module):
    def __init__(self, in_channels, channels, p):
        super().__init__()
        self.p, self.features = p, nn.Linear(in_channels, channels)
        self.degree = nn.Linear(1, channels, bias=False)

    def forward(self, data):
        return self.features(drop_words(data.x, self.p, self.training)) + self.degree(data.degree)


class GatedConv(MessagePassing):
    """ResGatedGraphConv keeps no edge state and does not normalise its gates, so it is not used."""

    def __init__(self, channels, p, last):
        super().__init__()
        self.p, self.last = p, last
        self.U, self.V = (nn.Linear(channels, channels, bias=False) for _ in range(2))
        self.norm = nn.BatchNorm1d(channels)
        if not last:
            self.A, self.B, self.C = (nn.Linear(channels, channels, bias=False) for _ in range(3))
            self.edge_norm = nn.BatchNorm1d(channels)

    def forward(self, h, e, edge_index):
        gates = e.sigmoid()
        total = self.aggr_module(gates, edge_index[1], dim_size=len(h)) + 1e-6
        mean = self.propagate(edge_index, v=self.V(h), gates=gates) / total
        if not self.last:
            e = e + self.edge_updater(edge_index, a=self.A(h), b=self.B(h), e=e)
        return h + F.dropout(self.norm(self.U(h) + mean).relu(), self.p, self.training), e

    def message(self, v_j, gates):
        return gates * v_j

    def edge_update(self, a_i, b_j, e):
        return self.edge_norm(a_i + b_j + self.C(e)).relu()


class GatedGCN(nn.Module):
    def __init__(self, c, in_channels, classes):
        super().__init__()
        channels, layers = c.hop_dims[0], len(c.hop_dims)
        self.encoder, self.edges = (
            Encoder(in_channels, channels, c.dropout),
            nn.Embedding(1, channels),
        )
        self.layers = nn.ModuleList(
            GatedConv(channels, c.dropout, last=k == layers - 1) for k in range(layers)
        )
        self.head = nn.Linear(channels, classes)

    def forward(self, data):
        h, e = self.encoder(data), self.edges.weight.expand(data.num_edges, -1)
        for layer in self.layers:
            h, e = layer(h, e, data.edge_index)
        return self.head(h)


class LadderLayer(nn.Module):
    """One hop. SimpleConv after a projection is SAGEConv's mean, on the narrower side."""

    def __init__(self, c):
        super().__init__()
        (dim,), self.p = c.hop_dims, c.dropout
        channels = c.own_dim + dim
        self.norm, self.own = nn.BatchNorm1d(channels), nn.Linear(channels, c.own_dim, bias=False)
        if c.aggregator == "gcn":
            self.project = nn.Identity()
            self.conv = GCNConv(channels, dim, normalize=False, bias=False)
        else:
            self.project, self.conv = nn.Linear(channels, dim, bias=False), SimpleConv("sum")
        self.mix = nn.Linear(channels, channels, bias=False)

    def forward(self, h, adjacency):
        a = F.dropout(self.norm(h).relu(), self.p, self.training)
        return h + self.mix(torch.cat([self.own(a), self.conv(self.project(a), adjacency)], 1))


class StackedLadder(nn.Module):
    """Propagates with a normalised CSR matrix, which is PyG's fast path."""

    def __init__(self, c, in_channels, classes):
        super().__init__()
        channels = c.own_dim + sum(c.hop_dims)
        self.encoder = Encoder(in_channels, channels, c.dropout)
        self.layers = nn.ModuleList(LadderLayer(c) for _ in range(c.layers))
        self.head = nn.Linear(channels, classes)

    def forward(self, data):
        h = self.encoder(data)
        for layer in self.layers:
            h = layer(h, data.adjacency)
        return self.head(h)


NETWORKS = {"ladder-gat": LadderGAT, "gated-gcn": GatedGCN, "stacked-ladder": StackedLadder}
