"""Sizes that the network trainer and the spaces both work with. Imports no torch."""

from laddernas.models.candidate import Candidate

GRAPH_BATCH = 30_000  # nodes plus edges in a mini-batch of graphs, whose tensors then stay in cache


def training_floats(candidate: Candidate, classes: int) -> tuple[int, int]:
    """Roughly how many numbers a training step holds for each node, and for each message."""
    c, dims = candidate, candidate.hop_dims
    width = c.own_dim + sum(dims)
    hops = sum(hop * dim for hop, dim in enumerate(dims, start=1))
    attention = 30 + 4 * c.heads * (len(dims) + 1)  # the 30 are the edges' own indices
    match c.model:
        case "ladder-gcn" | "semantic-ladder" | "sgc":
            return 4 * classes * (len(dims) + 1) + (4 * width if c.dropout else 0), 0
        case "ladder-gat":
            return 6 * width + 3 * hops + 4 * classes, attention
        case "stacked-ladder":
            per_layer = {"gat": attention - 30, "gated": 5 * sum(dims) + hops}.get(c.aggregator, 0)
            per_message = per_layer and 30 + (c.layers + 1) * per_layer
            return (c.layers + 1) * (6 * width + hops) + 4 * classes, per_message
        case "gated-gcn":
            return 10 * width + 4 * classes, 30 + 5 * width
        case "gat" | "han":
            return 10 * width + 8 * classes, attention
        case _:
            return (3 if c.model == "mixhop" else 1) * 5 * width + 4 * classes, 0
