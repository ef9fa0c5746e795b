import io
from dataclasses import replace

import numpy as np
import pytest
import torch

from laddernas.graphs.graph import TEST, TRAIN, VALIDATION, Relation
from laddernas.models.candidate import Candidate
from laddernas.models.ladder_mlp import LadderMLP, Rows
from laddernas.search.local import run
from laddernas.search.options import SearchOptions
from laddernas.training import costs, estimates
from laddernas.training.conclude import single
from laddernas.training.family import Task
from laddernas.training.inputs import Inputs
from laddernas.training.model import Model
from laddernas.training.nonlinear import NonlinearLadders
from laddernas.training.records import Batch, Trial
from laddernas.training.trainer import Trainer
from tests.graphs_for_tests import communities

GRAPH = communities(features=300, sparse=True)
SHAPES = {
    "linear": {"own_components": True, "self_training": 1, "smoothing": 0.5, "input_dropout": 0.2},
    "linear on words": {"label_hops": 2},
    "gcn": {"hidden": 16, "own_dim": 0, "last_hop": True, "weight_decay": 1e-3},
    "deep": {"hidden": 16, "layers": 3, "dropout": 0.2, "unit_rows": True, "degree": True},
}


def trial(seed=0, **fields):
    usual = {"hop_dims": (8, 4), "own_dim": 8, "epochs": 40, "learning_rate": 0.03}
    return Trial(
        candidate=Candidate(model="ladder-mlp", optimiser="adam", **usual | fields), seed=seed
    )


def accuracy(logits, graph, part):
    return (logits.argmax(1).numpy() == graph.y)[graph.rows(part)].mean()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_ladder_learns_the_same_in_a_stack_as_alone(shape, dtype):
    family = NonlinearLadders(Inputs(GRAPH.without_test_labels(), "cpu"), dtype)
    trials = [trial(1, **shape | {"weight_decay": 0.1}), trial(2, **shape), trial(3, **shape)]
    assert family.groups([*trials, trial(hidden=4)]) == [[0, 1, 2], [3]]
    together = family.fit(trials, Task("accuracy", keep=True))
    (alone,) = family.fit(trials[1:2], Task("accuracy", keep=True))
    torch.testing.assert_close(alone.weights, together[1].weights, atol=1e-4, rtol=0)
    assert not together[2].scored.allclose(alone.scored, atol=0.01)
    logits = family.logits(trials[1].candidate, alone.weights, family.everyone)
    assert alone.reward == together[1].reward == pytest.approx(accuracy(logits, GRAPH, VALIDATION))
    assert alone.reward > 0.6


@pytest.mark.parametrize("hidden", [0, 5])
def test_the_module_follows_equation_2(hidden):
    module = LadderMLP([4, 6], [3, 2], 2, [np.random.default_rng(0)], hidden, layers=3)
    x = torch.randn(7, 10)
    h = torch.cat([x[:, :4] @ module.rungs[0][0], x[:, 4:] @ module.rungs[1][0]], 1)
    if hidden:
        h = h.relu() @ module.weights[0][0]
        h = (h + h.relu() @ module.weights[1][0]).relu()
    torch.testing.assert_close(module(Rows(None, x))[0], h @ module.weights[-1][0])


@pytest.mark.parametrize("hidden", [0, 32])
def test_neighbours_labels_are_learnt_from_two_examples_a_class(hidden):
    """Each class is a clique of six, and the features are noise."""
    y, rng = np.arange(1200) // 6, np.random.default_rng(0)
    graph = replace(
        communities(len(y), classes=200),
        x=rng.standard_normal((len(y), 8), np.float32),
        y=y,
        split=np.resize(np.int8([TRAIN, TRAIN, VALIDATION]), len(y)),
        relations=(Relation("edges", np.argwhere(np.triu(y[:, None] == y, 1)).T),),
    )
    each = trial(hidden=hidden, label_hops=1, epochs=15, learning_rate=0.01, weight_decay=1e-2)
    (result,) = Trainer(graph).train(Batch(stage="explore", trials=[each]), "accuracy")
    assert result.reward > 0.95


@pytest.mark.parametrize("model", ["ladder-mlp", "gcn"])
def test_a_trial_under_the_bar_stops_early_and_its_batch_mate_goes_on(model):
    trainer = Trainer(GRAPH)
    good = Trial(candidate=trial().candidate.changed(model=model), seed=0)
    poor = Trial(candidate=good.candidate.changed(learning_rate=1e-4), seed=0)

    def train(trials, bar):
        return trainer.train(Batch(stage="finalist", trials=trials, bar=bar), "accuracy")

    whole = train([good, poor], 0.0)
    barred = train([good, poor], whole[0].glimpse)
    assert barred[0].weights == whole[0].weights
    assert barred[1].reward == whole[1].glimpse < whole[0].glimpse
    assert barred[1].weights != whole[1].weights


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("can't allocate memory: 9 bytes")])
def test_a_stack_that_runs_out_of_memory_is_split_and_only_the_greedy_trial_fails(error):
    trainer = Trainer(GRAPH)
    batch = Batch(stage="explore", trials=[trial(seed) for seed in range(4)])
    expected = [result.reward for result in trainer.train(batch, "accuracy")]
    fit = trainer.families.nonlinear.fit

    def short_of_memory(trials, task):
        if len(trials) > 2 or batch.trials[2] in trials:
            raise error
        return fit(trials, task)

    trainer.families.nonlinear.fit = short_of_memory
    results = trainer.train(batch, "accuracy")
    assert [result.reward for result in results] == [*expected[:2], None, expected[3]]
    assert type(error).__name__ in results[2].error


def test_any_trial_exports_with_its_reward():
    trainer, each = Trainer(GRAPH), trial(5, **SHAPES["linear"])
    (result,) = trainer.train(Batch(stage="explore", trials=[each]), "accuracy")
    table = Model.load(io.BytesIO(single(trainer, each, "accuracy"))).predict_graph(GRAPH)
    logits = torch.tensor(np.column_stack(table.columns[2:]))
    assert accuracy(logits, GRAPH, VALIDATION) == pytest.approx(result.reward)


@pytest.mark.parametrize("space", ["paper", "auto"])
def test_trials_are_scored_on_a_sample_of_a_large_graph_and_the_model_on_all(space, monkeypatch):
    monkeypatch.setattr(costs, "SCORED_ROWS", 25)
    monkeypatch.setattr(costs, "SCORED_VALUES", 1)
    options = SearchOptions(space=space, candidates=2, seeds=1, fix={"epochs": 3})
    conclusion = run(GRAPH, options).conclusion
    best, model = conclusion.summary.finalists[0], conclusion.summary.model
    assert 25 * best.validation == pytest.approx(round(25 * best.validation))
    logits = torch.tensor(np.column_stack(conclusion.predictions.columns[2:]))
    assert model.test == pytest.approx(accuracy(logits, GRAPH, TEST))
    hidden = replace(GRAPH, y=np.where(GRAPH.split == TEST, 0, GRAPH.y))
    assert Model.load(io.BytesIO(conclusion.model)).predict_graph(hidden) == conclusion.predictions


def test_longer_self_training_guesses_more_often():
    assert costs.renewals(80, 1) == {20, 32, 44, 56, 68}
    assert costs.renewals(10, 8) == costs.renewals(80, 1)
    steps = costs.renewals(320, 1)
    assert (len(steps), min(steps), max(steps)) == (20, 80, 272)


def test_a_finalist_is_not_begun_if_scoring_it_would_take_the_models_time(monkeypatch):
    monkeypatch.setattr(estimates, "PASS_RATE", 1e-3)  # a pass over all nodes takes days
    trials = [trial(smoothing=0.5), trial(hidden=4, smoothing=0.5), trial()]
    batch = Batch(stage="finalist", trials=trials, deadline=3600, required=True)
    results = Trainer(GRAPH).train(batch, "accuracy")
    assert [result.reward is not None for result in results] == [True, False, True]
