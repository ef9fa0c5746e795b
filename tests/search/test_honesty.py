"""Whole searches in one process."""

import io
import zipfile
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse as sp
from sklearn import metrics, preprocessing

from laddernas.errors import InputError
from laddernas.graphs.graph import TEST, TRAIN, UNLABELLED, UNUSED, VALIDATION, Relation
from laddernas.models.candidate import Candidate
from laddernas.search.local import run
from laddernas.search.options import SearchOptions
from laddernas.training.conclude import conclude
from laddernas.training.model import Model
from laddernas.training.records import Batch, Trial
from laddernas.training.trainer import Trainer
from tests.graphs_for_tests import communities, edges_among

BUDGETS = {"paper": 60, "auto": 6}
both_spaces = pytest.mark.parametrize("space", BUDGETS)


def search(graph, space="auto", **options):
    usual = {"candidates": BUDGETS[space], "finalists": 3, "seeds": 2, "hops": 4}
    return run(graph, SearchOptions(space=space, **usual | options))


def exported(outcome):
    return Model.load(io.BytesIO(outcome.conclusion.model))


def probabilities(table):
    return np.column_stack(table.columns[2:])


@both_spaces
def test_replaced_test_labels_change_nothing_but_the_test_scores(space):
    graph = communities(features=300, sparse=True)
    wrong = np.where(graph.split == TEST, (graph.y + 1) % 4, graph.y)  # 3 is an unknown class
    honest, replaced = search(graph, space), search(replace(graph, y=wrong), space)
    assert replaced.finalists == honest.finalists
    assert replaced.conclusion.model == honest.conclusion.model
    assert replaced.conclusion.predictions == honest.conclusion.predictions
    assert honest.conclusion.summary.model.test > 0.8 > 0.2 > replaced.conclusion.summary.model.test


@both_spaces
def test_the_export_predicts_what_the_search_did_and_that_gives_its_test_score(space):
    graph = communities(features=300, sparse=True)
    outcome = search(graph, space, fix={"label_hops": 2} if space == "auto" else {})
    table = outcome.conclusion.predictions
    assert exported(outcome).predict_graph(graph) == table
    right = np.array(table["prediction"]) == np.array(graph.classes)[graph.y]
    score = outcome.conclusion.summary.model
    assert right[graph.rows(TEST)].mean() == pytest.approx(score.test)
    assert score.test_interval[0] < score.test <= score.test_interval[1]


@both_spaces
def test_a_finalist_exports_alone_with_its_scores(space):
    graph = communities()
    conclusion = search(graph, space, seeds=1).conclusion
    for export, score in zip(conclusion.finalists, conclusion.summary.finalists, strict=True):
        table = Model.load(io.BytesIO(export())).predict_graph(graph)
        right = probabilities(table).argmax(1) == graph.y
        assert right[graph.rows(VALIDATION)].mean() == pytest.approx(score.validation)
        assert right[graph.rows(TEST)].mean() == pytest.approx(score.test)


def test_validation_labels_reach_the_model_only_with_refit():
    graph = communities(train=0.1)
    for refit in (False, True):
        outcome = search(graph, refit=refit)
        held_out = np.unpackbits(exported(outcome).held_out, count=graph.nodes)
        assert outcome.conclusion.summary.refitted == refit
        assert held_out.sum() == (graph.split > (VALIDATION if refit else TRAIN)).sum()


def test_a_model_that_time_cut_short_reports_the_score_of_the_members_it_has():
    graph = communities(train=0.1, features=4)
    trainer = Trainer(graph)
    shape = Candidate(model="ladder-mlp", hop_dims=(8,), optimiser="adam", learning_rate=0.01)
    trials = [Trial(candidate=shape.changed(epochs=3), seed=seed) for seed in range(6)]
    results = trainer.train(Batch(stage="finalist", trials=trials), "accuracy")
    weights = {trial: result.weights for trial, result in zip(trials, results, strict=True)}
    batch = Batch(stage="conclude", trials=trials, refit=True, deadline=1.0)
    conclusion = conclude(trainer, batch, weights.get, "accuracy", lambda: graph.y, elapsed=2.0)
    right = probabilities(conclusion.predictions).argmax(1) == graph.y
    assert conclusion.summary.members == 1
    assert conclusion.summary.model.validation == pytest.approx(
        right[graph.rows(VALIDATION)].mean()
    )


def test_a_grown_graph_is_predicted_with_its_known_labels():
    graph = communities(train=0.6)
    graph = replace(graph, x=np.random.default_rng(0).normal(size=(graph.nodes, 2)).astype("f4"))
    model = exported(search(graph, fix={"label_hops": 1, "smoothing": 0, "self_training": 0}))
    friends = np.arange(8)
    links = np.stack([friends, np.full(8, graph.nodes)])
    for label, name in enumerate(graph.classes):
        y = np.append(graph.y, UNLABELLED)
        y[friends] = label
        grown = replace(
            graph,
            x=np.vstack([graph.x, np.zeros((1, 2), "f4")]),
            y=y,
            split=np.where(y == UNLABELLED, UNUSED, TRAIN),
            ids=pa.concat_arrays([graph.ids, pa.array(["new"])]),
            relations=tuple(
                replace(r, edge_index=np.hstack([r.edge_index, links])) for r in graph.relations
            ),
        )
        assert model.predict_graph(grown).to_pylist()[-1]["prediction"] == name


@pytest.mark.parametrize("model", ["ladder-mlp", "stacked-ladder"])
def test_the_order_of_the_rows_changes_no_prediction_and_uncovers_no_label(model):
    graph = communities(train=0.6)
    trained = exported(search(graph, model=model, candidates=1, seeds=1, fix={"label_hops": 1}))
    order = np.random.default_rng(0).permutation(graph.nodes)
    shuffled = replace(
        graph,
        x=graph.x[order],
        y=graph.y[order],
        ids=graph.ids.take(order),
        relations=tuple(
            replace(r, edge_index=order.argsort()[r.edge_index]) for r in graph.relations
        ),
    )
    before, after = (probabilities(trained.predict_graph(g)) for g in (graph, shuffled))
    np.testing.assert_allclose(after, before[order], atol=0.01)


def test_a_known_label_does_not_move_its_own_nodes_prediction():
    graph = communities()
    model = exported(search(graph, candidates=1, fix={"label_hops": 4, "smoothing": 0.85}))
    node, y = graph.rows(TRAIN)[0], graph.y.copy()
    y[node] = (y[node] + 1) % 3
    before, after = (probabilities(model.predict_graph(g)) for g in (graph, replace(graph, y=y)))
    assert (before[node] == after[node]).all()
    assert (before != after).any()


@both_spaces
def test_with_a_split_by_date_the_future_changes_no_reward(space):
    graph = communities(features=300, sparse=True, nodes=400)
    graph = replace(graph, period=graph.split)
    future, x = graph.rows(TEST), graph.x.toarray()
    x[future] = 5 * x[future[::-1]]
    late = Relation(
        "knows", np.stack([np.arange(50), np.arange(50, 100)]), period=np.full(50, TEST)
    )
    first = replace(graph, x=graph.x.toarray(), relations=(graph.relations[0], late))
    second = replace(
        first, x=x, relations=(graph.relations[0], replace(late, edge_index=late.edge_index + 7))
    )
    one, other = search(first, space), search(second, space)
    assert {c: r.reward for c, r in one.explored.items()} == {
        c: r.reward for c, r in other.explored.items()
    }
    assert one.conclusion.predictions != other.conclusion.predictions
    assert exported(one).predict_graph(first) == one.conclusion.predictions


def test_at_a_hundred_to_one_the_rare_class_is_found_with_calibrated_probabilities():
    y = (np.random.default_rng(1).random(6000) < 0.01).astype(np.int64)
    graph = communities(nodes=6000, classes=2, features=30, train=0.5, y=y)
    conclusion = search(graph, candidates=3).conclusion
    test, rare = graph.rows(TEST), probabilities(conclusion.predictions)[:, 1]
    claimed = np.array(conclusion.predictions["prediction"]) == "b"
    assert metrics.f1_score(y[test], claimed[test]) > 0.3
    assert 0.004 < rare[test].mean() < 0.02
    unlabelled = replace(graph, y=np.full(graph.nodes, UNLABELLED))
    blind = Model.load(io.BytesIO(conclusion.model)).predict_graph(unlabelled)
    assert probabilities(blind)[:, 1].mean() < 0.03
    expected = metrics.average_precision_score(y[test], rare[test])
    assert conclusion.summary.model.test == pytest.approx(expected)


def test_a_single_number_that_decides_the_class_is_learnt():
    graph = communities(nodes=600, train=0.5)
    amount = np.random.default_rng(0).uniform(0, 3000, graph.nodes).astype("f4")
    graph = replace(graph, x=amount[:, None], y=(amount // 1000).astype(np.int64))
    assert search(graph).conclusion.summary.model.test > 0.9


@pytest.mark.parametrize("columns", [0, 8, 300])
def test_where_features_say_nothing_a_short_search_matches_label_propagation(columns):
    graph, rng = communities(nodes=1200, train=0.04), np.random.default_rng(0)
    edges = edges_among(graph.y, 2 * graph.nodes, rng, homophily=0.95)
    noise = rng.normal(size=(graph.nodes, columns)).astype("f4")
    graph = replace(graph, x=noise, relations=(Relation("knows", edges),))
    links = sp.coo_array((np.ones(edges.shape[1]), edges), shape=(graph.nodes,) * 2)
    walk = preprocessing.normalize(links + links.T, "l1")
    votes = known = np.eye(3)[graph.y] * (graph.split == TRAIN)[:, None]
    for _ in range(10):
        votes = known + 0.8 * walk @ votes
    propagated = (votes.argmax(1) == graph.y)[graph.rows(TEST)].mean()
    found = search(graph, candidates=7, refit=False).conclusion.summary.model.test
    assert found > propagated - 0.05


@both_spaces
@pytest.mark.parametrize("lacking", ["features", "edges", "test nodes"])
def test_a_graph_that_lacks_something_still_gets_a_model(space, lacking):
    graph = communities(nodes=90)
    graph = {
        "features": replace(graph, x=graph.x[:, :0]),
        "edges": replace(graph, relations=()),
        "test nodes": replace(graph, split=np.minimum(graph.split, VALIDATION)),
    }[lacking]
    conclusion = search(graph, space).conclusion
    assert (conclusion.summary.model.test is None) == (lacking == "test nodes")
    np.testing.assert_allclose(probabilities(conclusion.predictions).sum(1), np.ones(90))


def test_an_export_holds_only_json_and_safetensors_and_a_damaged_one_is_refused():
    model = search(communities(), "paper").conclusion.model
    names = zipfile.ZipFile(io.BytesIO(model)).namelist()
    assert {name.split(".")[-1] for name in names} == {"json", "safetensors"}
    for damaged in (model[:200], b"", model.replace(b'"classes"', b'"clashes"')):
        with pytest.raises(InputError, match="exported model"):
            Model.load(io.BytesIO(damaged))


def test_a_class_that_shows_only_in_the_number_of_words_is_learnt():
    graph, rng = communities(nodes=600, train=0.5), np.random.default_rng(0)
    y = rng.integers(3, size=graph.nodes)
    words = rng.random((graph.nodes, 2000)) < 0.01 * 2.0 ** y[:, None]
    graph = replace(graph, x=sp.csr_array(words, dtype=np.float32), y=y)
    assert search(graph, refit=False).conclusion.summary.finalists[0].test > 0.85
