import math
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
import torch

from laddernas.errors import InputError
from laddernas.graphs import pattern
from laddernas.graphs.edges import facts
from laddernas.graphs.graph import TEST, TRAIN, VALIDATION, Graph, Relation
from laddernas.models.candidate import Candidate
from laddernas.search.network_spaces import network_space, recipe
from laddernas.search.options import SearchOptions
from laddernas.training.family import Task
from laddernas.training.features import Scaler
from laddernas.training.metrics import Metric
from laddernas.training.networks import Networks

SEARCHED = ["ladder-gat", "stacked-ladder", "gated-gcn", "han"]
SEARCHED += ["mlp", "gcn", "graphsage", "gat", "sgc", "mixhop"]
VARIANTS = [{"model": model} for model in [*SEARCHED, "ladder-gcn", "semantic-ladder"]] + [
    {"model": "stacked-ladder", "aggregator": "gcn", "hop_dims": (8, 4)},
    {"model": "stacked-ladder", "aggregator": "gat", "heads": 2, "own_dim": 0},
    {"model": "stacked-ladder", "aggregator": "gated", "hop_dims": (8, 4), "label_hops": 1},
    {"model": "ladder-gcn", "combine": "add", "relations": ("cites",)},
]
every_variant = pytest.mark.parametrize(
    "fields", VARIANTS, ids=lambda fields: "-".join(map(str, fields.values()))
)


def communities(nodes=180):
    """Three classes that show in sparse words, weighted directed edges and a meta-path."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=nodes)
    words = rng.random((nodes, 60)) < np.where(np.arange(60) % 3 == y[:, None], 0.3, 0.03)
    linked = rng.random((nodes, nodes)) < np.where(y == y[:, None], 0.05, 0.003)
    edges = np.stack((linked & ~np.eye(nodes, dtype=bool)).nonzero())
    weight, features = rng.random(edges.shape[1], "f4") + 0.5, rng.random((edges.shape[1], 2), "f4")
    clubs = np.stack([np.arange(nodes), 3 * rng.integers(10, size=nodes) + y])
    return Graph(
        x=sp.csr_array(words, dtype=np.float32),
        y=y,
        split=(np.arange(nodes) % 3).astype(np.int8),
        relations=(
            Relation("cites", edges, weight, features, directed=True),
            Relation("club", clubs, things=30),
        ),
        classes=("a", "b", "c"),
        ids=pa.array([str(node) for node in range(nodes)]),
    )


GRAPH = communities()


def networks_of(graph, device="cpu"):
    return Networks(graph.without_test_labels(), Scaler.fit(graph).apply(graph), device)


def candidate_for(graph, **fields):
    return Candidate(**recipe(fields["model"], facts(graph)) | {"epochs": 25} | fields)


def fit(networks, candidate, seed=0, metric="accuracy", stop=lambda: False):
    found = networks.fit(candidate, seed, Task(metric, stop))
    return found.reward, found.weights, found.parameters


def score(graph, logits, part, metric="accuracy"):
    rows = graph.rows(part)
    return float(Metric(metric, torch.from_numpy(graph.y[rows]), len(graph.classes))(logits[rows]))


def same_weights(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


@every_variant
def test_a_network_learns_repeats_with_its_seed_and_its_weights_earn_its_reward(fields):
    candidate, networks = candidate_for(GRAPH, **fields), networks_of(GRAPH)
    reward, weights, _ = fit(networks, candidate)
    logits = networks_of(GRAPH).logits(candidate, weights)
    assert score(GRAPH, logits, VALIDATION) == reward
    assert score(GRAPH, logits, TEST) > 0.8

    short = candidate.changed(epochs=3)
    first = fit(networks, short, seed=2**63 - 1)[1]
    torch.rand(1)
    assert same_weights(first, fit(networks, short, seed=2**63 - 1)[1])
    assert not same_weights(first, fit(networks, short, seed=1)[1])


@every_variant
def test_a_graph_whose_relations_have_no_edges_still_trains(fields):
    empty = tuple(Relation(r.name, np.zeros((2, 0), np.int64)) for r in GRAPH.relations)
    graph = replace(GRAPH, relations=empty)
    assert fit(networks_of(graph), candidate_for(graph, **fields))[0] > 0.6


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@every_variant
def test_weights_trained_on_cuda_give_the_same_logits_on_the_cpu(fields):
    candidate, on_card = candidate_for(GRAPH, **fields), networks_of(GRAPH, "cuda")
    weights = fit(on_card, candidate)[1]
    expected = networks_of(GRAPH).logits(candidate, weights)
    torch.testing.assert_close(on_card.logits(candidate, weights), expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("model", SEARCHED)
def test_random_points_of_a_space_can_be_trained(model):
    space, rng = network_space(model, SearchOptions(hops=2), facts(GRAPH)), random.Random(0)
    picks = [tuple(rng.randrange(len(c.values)) for c in space.choices) for _ in range(4)]
    networks = networks_of(GRAPH)
    for candidate in [*space.first, *(Candidate(**space.fields(pick)) for pick in picks)]:
        assert (candidate.model, candidate.optimiser) == (model, "adam")
        assert "ladder" not in model or len(candidate.hop_dims) <= 2
        assert math.isfinite(fit(networks, candidate.changed(epochs=1))[0])


def test_known_labels_help_but_no_node_sees_its_own_or_a_validation_label():
    graph = replace(GRAPH, x=np.zeros((GRAPH.nodes, 1), np.float32))
    candidate = candidate_for(graph, model="stacked-ladder", label_hops=1, dropout=0, epochs=60)
    weights = fit(networks_of(graph), candidate)[1]
    logits = networks_of(graph).logits(candidate, weights)
    assert score(graph, logits, TEST) > 0.8

    def logits_with_changed(rows):
        y = graph.y.copy()
        y[rows] = (y[rows] + 1) % 3
        return networks_of(replace(graph, y=y)).logits(candidate, weights)

    node = graph.rows(TRAIN)[0]
    assert torch.equal(logits_with_changed(node)[node], logits[node])
    assert not torch.equal(logits_with_changed(node), logits)
    assert torch.equal(logits_with_changed(graph.rows(VALIDATION)), logits)


def test_gated_gcn_finds_patterns_in_mini_batches_that_equal_the_whole_graph():
    graph = pattern.generate(70)
    candidate = candidate_for(graph, model="gated-gcn", epochs=8, hop_dims=(8, 8))
    networks = networks_of(graph)
    reward, weights, _ = fit(networks, candidate, metric="balanced_accuracy")
    logits = networks.logits(candidate, weights)
    assert score(graph, logits, VALIDATION, "balanced_accuracy") == pytest.approx(reward)
    assert score(graph, logits, TEST, "balanced_accuracy") > 0.75
    at_once = Networks(replace(graph, graph_id=None), networks.x, "cpu").logits(candidate, weights)
    torch.testing.assert_close(logits, at_once, atol=1e-4, rtol=1e-4)


def test_graphs_without_training_nodes_enter_no_statistic():
    graph = pattern.generate(14)
    candidate = candidate_for(graph, model="gated-gcn", epochs=1)
    moved = replace(graph, x=np.where((graph.split == TRAIN)[:, None], graph.x, 3 - graph.x))
    assert same_weights(*(fit(networks_of(each), candidate)[1] for each in (graph, moved)))


def test_networks_that_train_at_once_get_the_weights_that_they_get_alone():
    candidate, networks = candidate_for(GRAPH, model="ladder-gat", epochs=2), networks_of(GRAPH)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda seed: fit(networks, candidate, seed)[1], range(12)))
    for seed, weights in enumerate(together):
        assert same_weights(weights, fit(networks, candidate, seed)[1])


def test_stopping_returns_a_validated_network_after_one_step():
    calls, networks = [], networks_of(GRAPH)
    candidate = candidate_for(GRAPH, model="gcn", epochs=100_000)
    reward, weights, parameters = fit(networks, candidate, stop=lambda: not calls.append(1))
    assert len(calls) == 1
    assert parameters == 60 * 64 + 64 + 64 * 3 + 3
    assert score(GRAPH, networks.logits(candidate, weights), VALIDATION) == reward


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"model": "gcn", "hop_dims": (2**20, 2**20)}, "GB to train"),
        ({"model": "gcn", "relations": ("likes",)}, "no relation 'likes'"),
        ({"model": "gcn", "learning_rate": 1e30}, "diverged"),
        ({"model": "gated-gcn", "hop_dims": (8, 4)}, "one width"),
        ({"model": "semantic-ladder", "hop_dims": (8,)}, "each of 2 relations"),
        ({"model": "ladder-gat", "hop_dims": ()}, "needs a rung"),
    ],
)
def test_a_candidate_that_cannot_be_trained_says_why(fields, message):
    with pytest.raises(InputError, match=message):
        fit(networks_of(GRAPH), candidate_for(GRAPH, **fields))


def test_attention_over_a_huge_meta_path_is_refused_where_gcn_trains():
    nodes = 300_000
    everyone = Relation("club", np.stack([np.arange(nodes), np.zeros(nodes, int)]), things=1)
    y, split = np.arange(nodes) % 2, np.arange(nodes) % 3
    graph = replace(GRAPH, x=y[:, None].astype("f4"), y=y, split=split, relations=(everyone,))
    networks = networks_of(graph)
    candidate = Candidate(model="gat", hop_dims=(2,), optimiser="adam", epochs=1)
    with pytest.raises(InputError, match="GB to train"):
        fit(networks, candidate)
    assert math.isfinite(fit(networks, candidate.changed(model="gcn"))[0])


def test_the_memory_that_gates_need_counts_the_edges_features(monkeypatch):
    monkeypatch.setattr("laddernas.training.networks._free_bytes", lambda _: 5_000_000)
    plain = replace(GRAPH.relations[0], features=None)
    wide = replace(plain, features=np.ones((plain.edge_index.shape[1], 2000), "f4"))
    candidate = Candidate(model="gated-gcn", hop_dims=(2,), optimiser="adam", epochs=1)
    assert math.isfinite(fit(networks_of(replace(GRAPH, relations=(plain,))), candidate)[0])
    with pytest.raises(InputError, match="GB to train"):
        fit(networks_of(replace(GRAPH, relations=(wide,))), candidate)
