from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.func import functional_call

from laddernas.graphs.graph import TRAIN, VALIDATION
from laddernas.graphs.pyg import to_data
from laddernas.models.candidate import Candidate
from laddernas.models.ladder import LadderGCN
from laddernas.training import costs, linear
from laddernas.training.family import Task
from laddernas.training.inputs import Inputs
from laddernas.training.linear import LinearLadders
from laddernas.training.records import Batch, Trial
from laddernas.training.trainer import Trainer
from tests.graphs_for_tests import communities


def trial(dims, seed=1, **fields):
    recipe = {"learning_rate": 1.5, "weight_decay": 4e-3, "epochs": 12} | fields
    return Trial(candidate=Candidate(hop_dims=dims, **recipe), seed=seed)


def fit(family, trials):
    return family.fit(trials, Task("accuracy", keep=True))


def by_autograd(inputs, trial):
    """The full-size module under torch's SGD, with each hop standardised on the training rows."""
    c, graph = trial.candidate, inputs.graph
    x, adjacency, y = inputs.x("rows").double(), inputs.adjacency(), torch.tensor(graph.y)
    train = np.random.default_rng(0).permutation(graph.rows(TRAIN))
    hops = [x]
    for _ in c.hop_dims:
        hops.append(adjacency @ hops[-1])
    hops = hops[0 if c.own_dim else 1 :]
    scales = [(h[train] - h[train].mean(0)).square().sum(1).mean() ** -0.5 for h in hops]

    model = LadderGCN(x.shape[1], c.hop_dims, 3, c.own_dim).double()
    blocks = torch.from_numpy(linear.first_head(c.rung_dims, 3, trial.seed))
    rotations = [torch.linalg.qr(torch.randn(d, min(d, 3)).double()).Q for d in c.rung_dims]
    model.head.weight.data = torch.cat(
        [q @ r[: len(q)] for q, r in zip(rotations, blocks, strict=True)]
    ).T
    for zero in (*model.rungs, model.head.bias):
        zero.data.zero_()

    def logits():
        scaled = {
            f"rungs.{k}": s * w for k, (s, w) in enumerate(zip(scales, model.rungs, strict=True))
        }
        out = functional_call(model, scaled, (x, adjacency))
        return out - out[train].mean(0) + model.head.bias

    decayed = {"params": [*model.rungs, model.head.weight], "weight_decay": c.weight_decay}
    optimiser = torch.optim.SGD([decayed, {"params": model.head.bias}], momentum=linear.MOMENTUM)
    parts = costs.steps_per_epoch(len(train))
    steps, seen, validation = c.epochs * parts, [], graph.rows(VALIDATION)
    for step, rows in zip(range(steps), cycle(np.array_split(train, parts))):
        for group in optimiser.param_groups:
            group["lr"] = c.learning_rate * linear.rate_factor(step, steps, parts > 1)
        optimiser.zero_grad()
        F.cross_entropy(logits()[rows], y[rows]).backward()
        optimiser.step()
        if step + 1 in linear.checkpoints(steps, parts > 1):
            seen.append(logits().detach())
    return max(seen, key=lambda out: (out.argmax(1) == y)[validation].sum())


@pytest.mark.parametrize(
    "shape",
    [
        {"nodes": 200, "features": 90},
        {"nodes": 400, "features": 12},
        {"nodes": 2400, "features": 20, "train": 0.6},
    ],
    ids=["fewer rows than features", "more rows than features", "mini-batches"],
)
@pytest.mark.parametrize("own_dim", [0, 5])
def test_the_batched_trainer_equals_the_plain_module_trained_by_autograd(shape, own_dim):
    inputs = Inputs(communities(**shape), "cpu")
    family = LinearLadders(inputs, torch.float32)
    trials = [
        trial((64, 2, 1), own_dim=own_dim),
        trial((1, 8, 3), seed=2, own_dim=own_dim, learning_rate=0.5, weight_decay=0.02),
    ]
    for each, result in zip(trials, fit(family, trials), strict=True):
        found = family.logits(each.candidate, result.weights, inputs.rows)
        torch.testing.assert_close(found.double(), by_autograd(inputs, each), atol=1e-3, rtol=0)


def test_the_first_head_is_distributed_as_that_of_a_full_size_one():
    dims, generator = (40, 2), torch.Generator().manual_seed(0)
    ours = np.stack([linear.first_head(dims, 3, seed) for seed in range(3000)])
    full = torch.randn(3000, 42, 3, generator=generator).numpy() / 42**0.5
    for k, block in enumerate((full[:, :40], full[:, 40:])):
        grams = [a.transpose(0, 2, 1) @ a for a in (ours[:, k], block)]
        np.testing.assert_allclose(*(g.mean(0) for g in grams), atol=0.02)
        np.testing.assert_allclose(*(g.std(0) for g in grams), atol=0.015)


@pytest.mark.parametrize("projected", [False, True])
@pytest.mark.parametrize("model", ["ladder-gcn", "semantic-ladder"])
def test_a_reward_is_the_validation_score_of_the_plain_module(model, projected, monkeypatch):
    if projected:
        monkeypatch.setattr(costs, "TABLE_BYTES", 1)
    graph = communities(features=200, sparse=True)
    family = LinearLadders(Inputs(graph, "cpu"))
    each = trial((16, 2), model=model, relations=("knows", "cites"))
    (result,) = fit(family, [each])
    assert (family.table(each.candidate).projection is not None) == projected
    right = (
        family.logits(each.candidate, result.weights, family.inputs.rows).argmax(1).numpy()
        == graph.y
    )
    assert result.reward == pytest.approx(right[graph.rows(VALIDATION)].mean())
    assert result.reward > 0.7


def test_the_module_follows_equations_2_and_3_on_a_pyg_graph():
    graph = communities(nodes=30, features=5)
    data = to_data(replace(graph, relations=graph.relations[:1]))
    model = LadderGCN(5, [4, 2, 1], 3)
    a = torch.eye(30).index_put((*data.edge_index,), torch.tensor(1.0))
    a = a.maximum(a.T)
    a = a / (a.sum(0) * a.sum(1, keepdim=True)).sqrt()
    h = torch.cat([a.matrix_power(k) @ data.x @ w for k, w in enumerate(model.rungs, 1)], 1)
    torch.testing.assert_close(model(data.x, data.edge_index), model.head(h))


def test_a_result_does_not_depend_on_batch_mates_or_on_what_was_trained_before():
    graph, rng = communities(), np.random.default_rng(0)
    trials = [trial(tuple(2 ** rng.integers(6, size=3)), seed=i) for i in range(40)]
    alone = Trainer(graph).train(Batch(stage="finalist", trials=trials[37:38]), "accuracy")
    used = Trainer(graph)
    used.train(Batch(stage="explore", trials=[trial((4,) * 7)]), "accuracy")
    together = used.train(Batch(stage="finalist", trials=trials), "accuracy")
    assert alone[0].weights == together[37].weights
    assert len({result.weights for result in together}) == 40


def test_a_diverging_candidate_fails_alone():
    trials = [trial((8, 8)), trial((8, 8), learning_rate=1e12)]
    good, bad = Trainer(communities()).train(Batch(stage="explore", trials=trials), "accuracy")
    assert good.reward > 0.7
    assert bad.reward is None
    assert "diverged" in bad.error


def test_past_its_deadline_a_batch_trains_only_what_the_search_cannot_do_without():
    trainer, trials = Trainer(communities()), [trial((8,)), trial((8, 8))]
    for required in (False, True):
        batch = Batch(stage="explore", trials=trials, deadline=1.0, required=required)
        results = trainer.train(batch, "accuracy", elapsed=2.0)
        assert [r.reward is not None for r in results] == [required, False]
        assert not any(result.error for result in results)
    whole = trainer.train(Batch(stage="explore", trials=trials), "accuracy")
    assert results[0].reward == whole[0].reward
