"""Homophily: the share of a node's labelled neighbours that have its class. Imports no torch.

Zeng et al., "Relational Graph Neural Network Design via Progressive Neural Architecture Search",
Figures 1 and 6. Direction and weights are ignored, and no meta-path is built in memory.
"""

import numpy as np
import scipy.sparse as sp
from pydantic import BaseModel

from laddernas.graphs.graph import TEST, UNLABELLED, Graph
from laddernas.training.records import HomophilyBin

HISTOGRAM_BINS, ACCURACY_BINS = 10, 5
WORD = 64  # breadth-first searches that run together, one in each bit
MOST_SOURCES = 1024
EDGE_VISITS = 200_000_000  # what `by_hop` may spend, though it always follows one word of sources


class HopHomophily(BaseModel):
    """Homophily among the nodes at one distance, over a sample of labelled nodes."""

    hop: int
    nodes: int  # sampled nodes with a labelled node at this distance
    mean: float | None
    histogram: list[int]  # those nodes by their share, in tenths from 0 to 1


def by_hop(graph: Graph, hops: int, seed: int = 0) -> list[HopHomophily]:
    """Figure 1: homophily at each distance from 1 to `hops`, by the labels that `graph` holds."""
    direct, incidences = _links(graph)
    routes = [[direct], *([incidence.T.tocsr(), incidence] for incidence in incidences)]
    visits = hops * (graph.nodes + sum(step.nnz for route in routes for step in route))
    count = min(MOST_SOURCES, WORD * max(1, EDGE_VISITS // visits))
    labelled = graph.y != UNLABELLED
    sample = np.random.default_rng(seed).permutation(np.flatnonzero(labelled))[:count]

    shares: list[list[float]] = [[] for _ in range(hops)]
    for start in range(0, len(sample), WORD):
        sources = sample[start : start + WORD]
        bits = np.uint64(1) << np.arange(len(sources), dtype=np.uint64)
        frontier = np.zeros(graph.nodes, np.uint64)
        frontier[sources] = bits
        sources_by_class = np.zeros(len(graph.classes) + 1, np.uint64)
        np.bitwise_or.at(sources_by_class, graph.y[sources], bits)
        seen = frontier.copy()
        for found in shares:
            frontier = np.bitwise_or.reduce([_spread(route, frontier) for route in routes]) & ~seen
            seen |= frontier
            rows = np.flatnonzero(labelled & (frontier != 0))
            reached = _count_bits(frontier[rows])
            same = _count_bits(frontier[rows] & sources_by_class[graph.y[rows]])
            found.extend(same[reached > 0] / reached[reached > 0])
    return [
        HopHomophily(
            hop=hop,
            nodes=len(found),
            mean=_mean(np.array(found)),
            histogram=np.bincount(
                _bin(np.array(found), HISTOGRAM_BINS), minlength=HISTOGRAM_BINS
            ).tolist(),
        )
        for hop, found in enumerate(shares, start=1)
    ]


def accuracy_by_homophily(
    graph: Graph, predicted: np.ndarray, baseline: np.ndarray | None
) -> list[HomophilyBin]:
    """Figure 6: accuracy on the test nodes, by the homophily of their direct neighbours.

    `graph` holds the test labels; `predicted` and `baseline` give a class for every node. Nodes
    without a labelled neighbour are left out. A meta-path counts a neighbour once per shared thing.
    """
    labelled = np.flatnonzero(graph.y != UNLABELLED)
    test = np.intersect1d(graph.rows(TEST), labelled)
    one_hot = sp.csr_array(
        (np.ones(len(labelled)), (labelled, graph.y[labelled])),
        shape=(graph.nodes, len(graph.classes) + 1),
    )
    direct, incidences = _links(graph, around=graph.split == TEST)
    counts = direct[test] @ one_hot
    for incidence in incidences:
        own_paths = one_hot[test] * incidence[test].sum(axis=1)[:, None]
        counts = counts + incidence[test] @ (incidence.T @ one_hot) - own_paths
    reached, same = counts.sum(axis=1), (counts * one_hot[test]).sum(axis=1)
    bins = _bin(same[reached > 0] / reached[reached > 0], ACCURACY_BINS)
    groups = [test[reached > 0][bins == index] for index in range(ACCURACY_BINS)]
    return [
        HomophilyBin(
            low=index / ACCURACY_BINS,
            high=(index + 1) / ACCURACY_BINS,
            nodes=len(rows),
            model=_mean(predicted[rows] == graph.y[rows]),
            baseline=None if baseline is None else _mean(baseline[rows] == graph.y[rows]),
        )
        for index, rows in enumerate(groups)
    ]


def _links(
    graph: Graph, around: np.ndarray | None = None
) -> tuple[sp.csr_array, list[sp.csr_array]]:
    """All node-to-node edges as one symmetric matrix, and each meta-path's nodes by things.

    With the mask `around`, only the edges of those nodes.
    """
    direct = sp.csr_array((graph.nodes, graph.nodes), dtype=bool)
    incidences = []
    for relation in graph.relations:
        source, target = relation.edge_index
        if around is not None and relation.things is None:
            source, target = relation.edge_index[:, around[source] | around[target]]
        columns = graph.nodes if relation.things is None else relation.things
        matrix = sp.csr_array(
            (np.ones(len(source), bool), (source, target)), shape=(graph.nodes, columns)
        )
        if relation.things is None:
            direct = direct + matrix
        else:
            incidences.append(matrix)
    return direct + direct.T, incidences


def _spread(route: list[sp.csr_array], words: np.ndarray) -> np.ndarray:
    """Along each matrix in turn, give every row the union of its columns' bits."""
    for matrix in route:
        filled = np.flatnonzero(np.diff(matrix.indptr))
        unions = np.bitwise_or.reduceat(words[matrix.indices], matrix.indptr[filled])
        words = np.zeros(matrix.shape[0], np.uint64)
        words[filled] = unions
    return words


def _count_bits(words: np.ndarray) -> np.ndarray:
    """How many of the words have each of the 64 bits set."""
    return np.unpackbits(words.view(np.uint8)).reshape(-1, WORD).sum(axis=0, dtype=np.int32)


def _bin(shares: np.ndarray, bins: int) -> np.ndarray:
    return np.minimum(shares * bins, bins - 1).astype(np.int64)


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None
