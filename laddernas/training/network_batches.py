"""What a network sees in one step: a whole graph, or a mini-batch of small graphs."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from laddernas.graphs.graph import Graph, Matrix, Relation
from laddernas.models.edges import Reweighable
from laddernas.models.layers import Features
from laddernas.models.links import Links
from laddernas.training.network_sizes import GRAPH_BATCH


@dataclass(frozen=True)
class Subgraph:
    nodes: np.ndarray  # rows of the whole graph
    x: Features
    links: Links


@dataclass(frozen=True)
class Labelled:
    """A subgraph with its labelled nodes of one part of the split."""

    subgraph: Subgraph
    rows: Tensor  # within the subgraph
    y: Tensor

    @classmethod
    def of(cls, subgraph: Subgraph, graph: Graph, part: int) -> Labelled:
        rows = np.flatnonzero(graph.split[subgraph.nodes] == part)
        y, device = graph.y[subgraph.nodes[rows]], subgraph.links.device
        return cls(subgraph, torch.from_numpy(rows).to(device), torch.from_numpy(y).to(device))


def whole(graph: Graph, x: Matrix, device: str) -> Subgraph:
    links = Links(graph.relations, graph.nodes, device)
    return Subgraph(np.arange(graph.nodes), _features(x, device), links)


def unlinked(x: Matrix, nodes: np.ndarray, device: str) -> Subgraph:
    """Some nodes without their edges: all that a network without a graph needs."""
    return Subgraph(nodes, _features(x[nodes], device), Links((), len(nodes), device))


def mini_batches(
    graph: Graph, graph_id: np.ndarray, x: Matrix, wanted: np.ndarray, device: str
) -> list[Subgraph]:
    """The graphs that hold any of the `wanted` nodes, dealt into batches of about equal size."""
    names, member = np.unique(graph_id, return_inverse=True)
    size = np.bincount(member)
    for relation in graph.relations:
        size += np.bincount(member[relation.edge_index[0]], minlength=len(names))
    chosen = np.random.default_rng(0).permutation(np.unique(member[wanted]))
    count = min(len(chosen), -(-int(size[chosen].sum()) // GRAPH_BATCH))
    batch_of_graph = np.full(len(names), -1)
    batch_of_graph[chosen] = np.arange(len(chosen)) % count
    batch = batch_of_graph[member]

    groups = _groups(batch, count)
    place = np.zeros(graph.nodes, np.int32)
    for nodes in groups:
        place[nodes] = np.arange(len(nodes))
    relations = [_divided(relation, batch, place, count) for relation in graph.relations]
    return [
        Subgraph(nodes, _features(x[nodes], device), Links(own, len(nodes), device))
        for nodes, *own in zip(groups, *relations, strict=True)
    ]


def _divided(
    relation: Relation, batch: np.ndarray, place: np.ndarray, count: int
) -> list[Relation]:
    """The relation within each batch, with its nodes and things numbered from 0."""
    out = []
    for rows in _groups(batch[relation.edge_index[0]], count):
        source, target = relation.edge_index[:, rows]
        if relation.things is None:
            target, things = place[target], None
        else:
            distinct, target = np.unique(target, return_inverse=True)
            things = len(distinct)
        out.append(
            replace(
                relation,
                edge_index=np.stack([place[source], target]),
                weight=None if relation.weight is None else relation.weight[rows],
                features=None if relation.features is None else relation.features[rows],
                period=None,
                things=things,
            )
        )
    return out


def _groups(keys: np.ndarray, count: int) -> list[np.ndarray]:
    """The positions of each key from 0 to count - 1."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.searchsorted(keys[order], np.arange(count)))[1:]


def _features(x: Matrix, device: str) -> Features:
    if isinstance(x, np.ndarray):
        return torch.from_numpy(np.require(x, requirements="W")).to(device)
    return Reweighable(x, device)
