"""From a candidate to its network, and from a network and a graph to logits."""

from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from laddernas.errors import InputError
from laddernas.models.baselines.gat import GATLayer
from laddernas.models.baselines.gcn import GCNLayer
from laddernas.models.baselines.han import HANLayer
from laddernas.models.baselines.mixhop import POWERS, MixHopLayer
from laddernas.models.baselines.sage import SAGELayer
from laddernas.models.baselines.stack import Dense, Stack
from laddernas.models.candidate import Candidate
from laddernas.models.edges import edge_channels
from laddernas.models.gated_gcn import GatedGCN
from laddernas.models.ladder import LadderGCN, SemanticLadder
from laddernas.models.ladder_gat import LadderGAT
from laddernas.models.layers import Features
from laddernas.models.links import Links
from laddernas.models.stacked_ladder import StackedLadder

DEEP = ("stacked-ladder", "gated-gcn")


def build(candidate: Candidate, in_channels: int, classes: int, links: Links) -> nn.Module:
    """A new network for graphs with the relations of `links`, drawn from torch's generator."""
    c, dims = candidate, candidate.hop_dims
    relations = links.only(c.relations).relations
    _check(c, len(relations))
    hidden, last = list(pairwise([in_channels, *dims])), (in_channels, *dims)[-1]
    match c.model:
        case "ladder-gcn":
            return LadderGCN(in_channels, dims, classes, c.own_dim, c.combine, c.dropout)
        case "semantic-ladder":
            return SemanticLadder(in_channels, dims, classes, c.own_dim, c.combine, c.dropout)
        case "ladder-gat":
            return LadderGAT(in_channels, dims, classes, c.own_dim, c.heads, c.dropout)
        case "stacked-ladder":
            return StackedLadder(
                in_channels,
                dims,
                classes,
                c.layers,
                c.own_dim,
                c.aggregator,
                c.heads,
                edge_channels(relations),
                c.dropout,
                c.degree,
                reads_labels(c),
            )
        case "gated-gcn":
            edge_width = edge_channels(relations)
            return GatedGCN(
                in_channels,
                last,
                classes,
                len(dims),
                edge_width,
                c.dropout,
                c.degree,
                reads_labels(c),
            )
        case "mlp" | "gcn" | "graphsage":
            layer = {"mlp": Dense, "gcn": GCNLayer, "graphsage": SAGELayer}[c.model]
            return Stack([layer(*pair) for pair in [*hidden, (last, classes)]], c.dropout)
        case "sgc":
            return Stack([GCNLayer(in_channels, classes, hops=len(dims))], c.dropout)
        case "gat":
            attention = [GATLayer(*pair, c.heads, c.dropout) for pair in hidden]
            return Stack([*attention, GATLayer(last, classes, 1, c.dropout)], c.dropout, F.elu)
        case "mixhop":
            inputs = [in_channels, *(POWERS * dim for dim in dims)]
            mixing = [MixHopLayer(*pair) for pair in zip(inputs, dims, strict=False)]
            return Stack([*mixing, Dense(inputs[-1], classes)], c.dropout)
        case "han":
            semantic = [HANLayer(*pair, len(relations), c.heads, c.dropout) for pair in hidden]
            return Stack([*semantic, Dense(last, classes)], c.dropout)
        case _:
            raise InputError(f"{c.model} has a trainer of its own, and cannot use optimiser=adam.")


def forward(
    network: nn.Module,
    candidate: Candidate,
    x: Features,
    links: Links,
    labels: Tensor | None = None,
) -> Tensor:
    """The logits of the candidate's network, which gets the graph in the form that it reads."""
    links = links.only(candidate.relations)
    if isinstance(network, LadderGCN):
        return network(x, links.adjacency())
    if isinstance(network, SemanticLadder):
        return network(x, [relation.adjacency() for relation in links.each()])
    return network(x, links) if labels is None else network(x, links, labels)


def reads_labels(candidate: Candidate) -> bool:
    """Whether known labels are inputs. They then travel as far as the features do."""
    return candidate.model in DEEP and candidate.label_hops > 0


def _check(candidate: Candidate, relations: int) -> None:
    model, dims = candidate.model, candidate.hop_dims
    if not dims and model in DEEP:
        raise InputError(f"{model} needs at least one width in hop_dims.")
    if not dims and not candidate.own_dim and "ladder" in model:
        raise InputError(f"{model} needs a rung: give hop_dims or own_dim.")
    if model == "gated-gcn" and len(set(dims)) > 1:
        raise InputError(f"gated-gcn's residuals need layers of one width, not {list(dims)}.")
    if model == "semantic-ladder" and len(dims) != relations:
        raise InputError(
            f"semantic-ladder needs a width for each of {relations} relations, not {len(dims)}."
        )
    if model == "han" and not relations:
        raise InputError("han needs a relation, and the graph has none.")
    if candidate.combine == "add" and model in ("ladder-gat", "stacked-ladder"):
        raise InputError(f"Only ladder-gcn and semantic-ladder can add their rungs, not {model}.")
