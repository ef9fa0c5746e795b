from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from laddernas.graphs.graph import TRAIN, VALIDATION, Relation
from laddernas.models.adjacency import Adjacency
from laddernas.models.candidate import Candidate
from laddernas.training.features import Scaler
from laddernas.training.inputs import Inputs
from laddernas.training.rungs import Rungs
from tests.graphs_for_tests import communities


@pytest.mark.parametrize("normalisation", ["gcn", "mean", "sum"])
def test_a_factored_meta_path_equals_the_built_one(normalisation):
    links = sp.random_array((20, 6), density=0.2, rng=0).astype(bool).astype(np.float32)
    built = sp.triu(links @ links.T, 1).tocoo()
    factored = Relation("r", np.stack(links.nonzero()), things=6)
    direct = Relation("r", np.stack(built.coords), built.data)
    x = torch.randn(20, 3, requires_grad=True)
    outputs = [Adjacency([r], 20, normalisation) @ x for r in (factored, direct)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), x) for out in outputs))


@pytest.mark.parametrize(
    ("direction", "heard"), [("in", [0, 1, 10]), ("out", [10, 100, 0]), ("both", [10, 101, 10])]
)
def test_direction_says_which_neighbours_a_node_hears(direction, heard):
    chain = Relation("r", np.array([[0, 1], [1, 2]]), directed=True)
    x = torch.tensor([[1.0], [10.0], [100.0]])
    assert (Adjacency([chain], 3, "sum", direction) @ x).flatten().tolist() == heard


@pytest.mark.parametrize("words", [0, 60])
def test_a_lone_number_keeps_its_meaning(words):
    graph = communities(features=words or 1, sparse=True)
    age = np.linspace(18, 90, graph.nodes, dtype=np.float32)[:, None]
    graph = replace(graph, x=sp.hstack([age, graph.x[:, :words]], format="csr"))
    scaled = sp.csr_array(Scaler.fit(graph).apply(graph)).toarray()
    np.testing.assert_allclose(scaled[:, :1], (age - age.mean()) / age.std(), atol=1e-5)


def test_the_main_components_are_those_of_the_exact_decomposition():
    inputs = Inputs(communities(nodes=900, features=300, sparse=True), "cpu")
    x = inputs.scaled("rows").toarray()
    exact = np.linalg.svd(x - x.mean(0), full_matrices=False).Vh[:2]
    assert np.linalg.svd(exact @ inputs.basis("rows", 32).numpy()[:, :2]).S.min() > 0.99


def label_inputs(graph):
    candidate = Candidate(model="ladder-mlp", hop_dims=(), label_hops=4, channels=[("cites", "in")])
    (rung,) = Rungs(Inputs(graph.without_test_labels(), "cpu")).of(candidate)
    return rung.values


def test_no_node_sees_its_own_label():
    graph = communities(nodes=80, train=0.6)
    before = label_inputs(graph)
    for node in graph.rows(TRAIN)[:12]:
        y = graph.y.copy()
        y[node] = (y[node] + 1) % 3
        after = label_inputs(replace(graph, y=y))
        assert after[node].equal(before[node])
        assert not after.equal(before)


def test_validation_labels_are_no_input():
    graph = communities(nodes=80)
    y = np.where(graph.split == VALIDATION, 0, graph.y)
    assert label_inputs(replace(graph, y=y)).equal(label_inputs(graph))


def test_some_rows_of_a_hop_need_only_their_neighbours():
    things = Relation("r", np.array([[0, 1, 2, 7], [0, 0, 1, 1]]), things=2)
    adjacency = Adjacency([communities(nodes=60).relations[1], things], 60)
    x, nodes = torch.randn(60, 3), np.array([7, 0, 33])
    heard, onward = adjacency.rows(nodes)
    assert len(heard) < 30
    torch.testing.assert_close(onward @ x[heard], (adjacency @ x)[nodes])


@pytest.mark.parametrize("nodes", [[0, 7, 33], []])
def test_a_hop_out_of_or_into_some_nodes_is_part_of_the_whole_hop(nodes):
    things = Relation("r", np.array([[0, 1, 2, 7], [0, 0, 1, 1]]), things=2)
    adjacency = Adjacency([communities(nodes=60).relations[1], things], 60, "mean")
    whole, nodes = adjacency @ torch.eye(60), np.array(nodes, int)
    assert (adjacency.out_of(nodes) @ torch.eye(60)[nodes])[:, nodes].equal(whole[:, nodes])
    assert (adjacency.into(nodes) @ torch.eye(60)).equal(whole[nodes])
