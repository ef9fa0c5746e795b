from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse.csgraph import shortest_path

from laddernas.graphs.graph import TEST, UNLABELLED, UNUSED, Graph, Relation
from laddernas.training import homophily


def graph_of(y, *relations):
    y = np.array(y)
    split = np.where(y == UNLABELLED, UNUSED, TEST)
    ids = pa.array([str(node) for node in range(len(y))])
    return Graph(np.zeros((len(y), 0)), y, split, relations, ("a", "b", "c"), ids)


@pytest.mark.parametrize("seed", range(3))
def test_homophily_by_hop_agrees_with_shortest_paths(seed):
    rng, nodes = np.random.default_rng(seed), 150
    linked = np.triu(rng.random((nodes, nodes)) < 0.01, 1)
    member = rng.random((nodes, 20)) < 0.02
    y = rng.integers(-1, 3, nodes)
    graph = graph_of(
        y,
        Relation("edges", np.stack(linked.nonzero()), directed=True),
        Relation("groups", np.stack(member.nonzero()), things=20),
    )
    distance = shortest_path(linked | (member @ member.T), directed=False, unweighted=True)
    for row in homophily.by_hop(graph, 4):
        near = (distance == row.hop) & (y >= 0) & (y >= 0)[:, None]
        reached = near.any(1)
        shares = (near & (y == y[:, None])).sum(1)[reached] / near.sum(1)[reached]
        assert (row.nodes, sum(row.histogram)) == (len(shares), len(shares))
        assert row.mean == pytest.approx(shares.mean())
        assert row.histogram[-1] == (shares >= 0.9).sum()


def test_a_big_graph_is_sampled_and_a_graph_without_edges_has_no_homophily():
    nodes = 5000
    ring = Relation("edges", np.stack([np.arange(nodes), (np.arange(nodes) + 1) % nodes]))
    graph = graph_of(np.arange(nodes) % 2, ring)
    rows = homophily.by_hop(graph, 2)
    assert [(row.nodes, row.mean) for row in rows] == [(1024, 0.0), (1024, 1.0)]
    assert homophily.by_hop(replace(graph, relations=()), 1)[0].mean is None


def test_accuracy_is_grouped_by_the_share_of_like_neighbours():
    # Shares: node 0 has 1, node 1 has 1/2, nodes 2 and 3 have 0, and node 4 has no neighbour.
    path = Relation("edges", np.array([[0, 1, 0], [1, 2, 5]]))
    club = Relation("club", np.array([[2, 3, 4], [0, 0, 1]]), things=2)
    graph = graph_of([0, 0, 1, 2, 0, UNLABELLED], path, club)
    bins = homophily.accuracy_by_homophily(graph, np.array([0, 1, 1, 0, 0, 0]), np.zeros(6))
    assert [(b.nodes, b.model, b.baseline) for b in bins] == [
        (2, 0.5, 0.0),
        (0, None, None),
        (1, 0.0, 1.0),
        (0, None, None),
        (1, 1.0, 1.0),
    ]
