"""Each operator against its equations, written out densely on a tiny graph, or against PyG."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch_geometric import nn as pyg
from torch_geometric.utils import to_undirected

from laddernas.graphs.graph import Relation
from laddernas.models.attention import Attention
from laddernas.models.baselines.gat import GATLayer
from laddernas.models.baselines.gcn import GCNLayer
from laddernas.models.baselines.han import HANLayer
from laddernas.models.baselines.mixhop import MixHopLayer
from laddernas.models.baselines.sage import SAGELayer
from laddernas.models.edges import Reweighable
from laddernas.models.gated_gcn import GatedGCN
from laddernas.models.gates import EdgeUpdate, gated_mean
from laddernas.models.ladder_gat import LadderGAT
from laddernas.models.layers import Dropout
from laddernas.models.links import Links
from laddernas.models.stacked_ladder import LadderLayer, StackedLadder

NODES = 6  # the last has no edge
ONCE = torch.tensor([[0, 0, 1, 2, 3], [1, 2, 2, 3, 4]])
BOTH = to_undirected(ONCE)
A = torch.zeros(NODES, NODES).index_put(tuple(BOTH), torch.tensor(1.0))
LOOPED = A + torch.eye(NODES)


@pytest.fixture
def x():
    torch.manual_seed(0)
    return torch.randn(NODES, 4, requires_grad=True)


@pytest.fixture
def links():
    return Links.from_edge_index(ONCE, NODES)


def assert_same_function(ours, expected, x):
    """Equal values, and equal gradients of a random projection of them."""
    torch.testing.assert_close(ours, expected, atol=1e-5, rtol=1e-4)
    direction = torch.randn_like(ours)
    gradients = [torch.autograd.grad(o, x, direction, retain_graph=True) for o in (ours, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


def randomised(module):
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.7)
    return module


def batch_norm(values, norm):
    standard = (values - values.mean(0)) / (values.var(0, correction=0) + norm.eps).sqrt()
    return standard * norm.weight + norm.bias


def attend(attention, z, hops, weights=LOOPED):
    outs = []
    heads = z.chunk(attention.heads, 1)
    for part, a, b in zip(heads, attention.target, attention.source, strict=True):
        scores = F.leaky_relu((part @ a)[:, None] + part @ b, 0.2) + weights.log()
        outs.append(torch.linalg.matrix_power(scores.softmax(1), hops) @ part)
    return torch.cat(outs, 1)


def gated(e, z):
    """`e` has a row for each message, in the order of `A.nonzero()`: by target, then source."""
    gates = torch.zeros(NODES, NODES, z.shape[1]).index_put(tuple(A.nonzero().T), e.sigmoid())
    return (gates / (gates.sum(1, keepdim=True) + 1e-6) * z).sum(1)


def updated(update, h, e):
    i, j = A.nonzero().T
    mixed = h[i] @ update.A.weight + h[j] @ update.B.weight + e @ update.C.weight
    return e + batch_norm(mixed, update.norm).relu()


def test_ladder_gat_applies_each_rungs_attention_k_times(x, links):
    model = randomised(LadderGAT(4, [4, 2, 1], 3, own_dim=2, heads=2))
    own, *rungs = (x @ model.rungs.weight).split([2, 4, 2, 1], 1)
    hops = [attend(model.attentions[k], z, k + 1) for k, z in enumerate(rungs)]
    expected = torch.cat([own, *hops], 1) @ model.head.weight + model.head.bias
    assert_same_function(model(x, links), expected, x)


def test_attention_multiplies_by_edge_weights_and_survives_huge_scores(x):
    weight = np.array([1, 2, 3, 0.5, 8], np.float32)
    edges = Links([Relation("edges", ONCE.numpy(), weight)], NODES).edges(loops=True)
    upper = torch.zeros(NODES, NODES).index_put(tuple(ONCE), torch.from_numpy(weight))
    weights, attention = upper + upper.T + torch.eye(NODES), Attention(4, 2)
    assert_same_function(attention(x, edges), attend(attention, x, 1, weights), x)
    torch.testing.assert_close(attention(1e3 * x, edges), attend(attention, 1e3 * x, 1, weights))


def test_gated_gcn_follows_its_equations_with_edge_features(x):
    attributes = torch.randn(5, 2)
    model = randomised(GatedGCN(4, 3, 2, layers=3, edge_channels=5))
    table = torch.zeros(NODES, NODES, 2).index_put(tuple(ONCE), attributes.asinh())
    flags = torch.tensor([1.0, 0, 0]).expand(10, 3)
    e = model.edge_encoder(torch.cat([flags, (table + table.transpose(0, 1))[A > 0]], 1))
    h = model.encoder.features(x)
    for depth, layer in enumerate(model.layers):
        summed = h @ layer.U.weight + gated(e, h @ layer.V.weight)
        e = updated(model.updates[depth], h, e) if depth < 2 else None
        h = h + batch_norm(summed, layer.norm).relu()
    ours = model(x, Links.from_edge_index(ONCE, NODES, attributes))
    assert_same_function(ours, model.head(h), x)


@pytest.mark.parametrize("aggregator", ["gcn", "mean", "gat", "gated"])
def test_a_ladder_layer_adds_its_mixed_rungs_to_its_input(aggregator, x, links):
    layer, e = randomised(LadderLayer([1, 2, 1], aggregator)), torch.randn(10, 3)
    a = batch_norm(x, layer.norm).relu()
    own, near, far = (a @ layer.rungs.weight).split([1, 2, 1], 1)
    if aggregator == "gat":
        near, far = attend(layer.attentions[0], near, 1), attend(layer.attentions[1], far, 2)
    elif aggregator == "gated":
        first, second = updated(layer.update, a, e).split([2, 1], 1)
        near, far = gated(first, near), gated(second, gated(second, far))
    else:
        root = LOOPED.sum(1).rsqrt()
        hop = root[:, None] * LOOPED * root if aggregator == "gcn" else F.normalize(A, p=1)
        near, far = hop @ near, hop @ hop @ far
    expected = x + torch.cat([own, near, far], 1) @ layer.mix.weight
    assert_same_function(layer(x, e, links)[0], expected, x)


def test_gcn_and_sgc_equal_pygs(x, links):
    ours, gcn, sgc = randomised(GCNLayer(4, 3)), pyg.GCNConv(4, 3), pyg.SGConv(4, 3, K=3)
    gcn.load_state_dict({"lin.weight": ours.linear.weight.T, "bias": ours.bias})
    assert_same_function(ours(x, links), gcn(x, BOTH), x)
    ours.hops = 3
    sgc.load_state_dict({"lin.weight": ours.linear.weight.T, "lin.bias": ours.bias})
    assert_same_function(ours(x, links), sgc(x, BOTH), x)


def test_graphsage_equals_pygs(x, links):
    ours, theirs = randomised(SAGELayer(4, 3)), pyg.SAGEConv(4, 3)
    theirs.load_state_dict(
        {
            "lin_l.weight": ours.neighbours.weight.T,
            "lin_l.bias": ours.own.bias,
            "lin_r.weight": ours.own.weight.T,
        }
    )
    assert_same_function(ours(x, links), theirs(x, BOTH), x)


def test_gat_equals_pygs(x, links):
    ours, theirs = randomised(GATLayer(4, 6, heads=2)), pyg.GATConv(4, 3, heads=2)
    theirs.load_state_dict(
        {
            "lin.weight": ours.linear.weight.T,
            "att_src": ours.attention.source[None],
            "att_dst": ours.attention.target[None],
            "bias": ours.bias,
        }
    )
    assert_same_function(ours(x, links), theirs(x, BOTH), x)


def test_mixhop_equals_pygs(x, links):
    ours, theirs = randomised(MixHopLayer(4, 2)), pyg.MixHopConv(4, 2)
    powers = {f"lins.{k}.weight": w for k, w in enumerate(ours.linear.weight.T.chunk(3))}
    theirs.load_state_dict(powers | {"bias": ours.bias})
    assert_same_function(ours(x, links), theirs(x, BOTH), x)


def test_han_equals_pygs_and_predicts_with_the_weights_of_training(x):
    relations = {"a": ONCE[:, :3], "b": ONCE[:, 2:]}
    links = Links([Relation(name, edges.numpy()) for name, edges in relations.items()], NODES)
    ours = randomised(HANLayer(4, 6, relations=2, heads=2))
    theirs = pyg.HANConv(4, 6, (["n"], [("n", name, "n") for name in relations]), heads=2)
    state = {
        "q": ours.query.weight.T,
        "k_lin.weight": ours.key.weight.T,
        "k_lin.bias": ours.key.bias,
        "proj.n.weight": ours.linear.weight.T,
        "proj.n.bias": ours.linear.bias,
    }
    for name, attention in zip(relations, ours.attentions, strict=True):
        state[f"lin_src.n__{name}__n"] = attention.source[None]
        state[f"lin_dst.n__{name}__n"] = attention.target[None]
    theirs.load_state_dict(state)
    loops = torch.arange(NODES).expand(2, -1)
    edges = {("n", k, "n"): torch.cat([to_undirected(e), loops], 1) for k, e in relations.items()}
    expected = theirs({"n": x}, edges)["n"]
    assert_same_function(ours(x, links), expected, x)

    other = torch.cat([x[:-1], 100 * x[-1:]])  # changes a node that has no edge
    torch.testing.assert_close(ours.eval()(other, links)[:-1], expected[:-1])


def test_edge_features_tell_relation_direction_and_weight():
    follows = Relation("follows", np.array([[0], [1]]), np.array([np.e], "f4"), directed=True)
    shares = Relation("shares", np.array([[0, 1, 2], [0, 0, 1]]), things=2)
    features = Links([follows, shares], 3).edges(loops=False).features
    expected = [[0.0, 1, 1, 1, 0, 0], [1, 0, 1, 1, 0, 0]]  # 1 -> 0, then 0 -> 1
    torch.testing.assert_close(features, torch.tensor(expected))


def test_dropped_sparse_features_give_the_gradient_of_the_same_dropped_matrix():
    matrix = Reweighable(sp.random_array((30, 20), density=0.3, rng=0, dtype="f4", format="csr"))
    dropped = Dropout(0.5).of_input(matrix)
    dense = (dropped @ torch.eye(20)).detach()
    assert 0.3 < dense.count_nonzero() / matrix.csr.nnz < 0.7
    weight = torch.randn(20, 3, requires_grad=True)
    assert_same_function(dropped @ weight, dense @ weight, weight)


@pytest.mark.parametrize("block", [1, 3, 100])
def test_gates_do_not_depend_on_how_edges_fall_into_blocks(block, x, links, monkeypatch):
    monkeypatch.setattr("laddernas.models.edges.BLOCK", block)
    e = torch.randn(10, 4, requires_grad=True)
    assert_same_function(gated_mean(x, e, links.edges(False), 2), gated(e, gated(e, x)), (x, e))


def test_edges_that_are_alike_share_a_state_that_acts_as_a_copy_on_each(x, links):
    edges, update = links.edges(loops=False), randomised(EdgeUpdate(4, 4))
    assert len(edges.features) == 1
    e = torch.randn(1, 4, requires_grad=True)
    each = e.expand(10, -1)
    assert_same_function(gated_mean(x, e, edges, 2), gated(each, gated(each, x)), (x, e))
    assert_same_function(update(x, e, edges), updated(update, x, each), (x, e))


def test_gates_over_no_edges_give_zeros(x):
    out = gated_mean(x, torch.zeros(0, 4), Links([], NODES).edges(loops=False))
    assert_same_function(out, 0 * x, x)


def test_dropout_fused_with_relu_equals_the_two_in_turn(x):
    fused, plain = Dropout(0.3), Dropout(0.3)
    fused.rng, plain.rng = np.random.default_rng(0), np.random.default_rng(0)
    assert_same_function(fused.of_relu_(x.clone()), plain(x.relu()), x)


@pytest.mark.parametrize("aggregator", ["gcn", "mean", "gat", "gated"])
def test_a_stacked_ladder_in_bfloat16_is_close_to_float32(aggregator, x, links):
    model = StackedLadder(4, [2, 2], 3, 2, 2, aggregator, edge_channels=3)
    with torch.autocast("cpu", torch.bfloat16):
        rough = model(x, links).float()
    exact = model(x, links)
    gradients = [torch.autograd.grad(out.sum(), x) for out in (rough, exact)]
    torch.testing.assert_close(rough, exact, atol=0.05, rtol=0.05)
    torch.testing.assert_close(*gradients, atol=0.05, rtol=0.05)
