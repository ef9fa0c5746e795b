"""Every family through a whole search: trained, ranked, exported, and loaded again."""

import io
from dataclasses import replace

import numpy as np
import pytest

from laddernas.graphs import pattern
from laddernas.graphs.graph import TEST
from laddernas.search.local import run
from laddernas.search.options import SearchOptions
from laddernas.training.model import Model
from tests.models.test_networks import GRAPH, SEARCHED

SHORT = {"epochs": 15}
CASES = {model: {"model": model, "fix": SHORT} for model in SEARCHED} | {
    "gated ladder with labels": {
        "model": "stacked-ladder",
        "fix": SHORT | {"aggregator": "gated", "label_hops": 1},
    },
    "addition": {"space": "paper", "hops": 3, "fix": SHORT | {"combine": "add"}},
    "semantic ladder with adam": {"model": "semantic-ladder", "fix": SHORT | {"optimiser": "adam"}},
    "named architecture": {"model": "ladder-gat", "hop_dims": [8, 4], "fix": SHORT},
}


def search(graph, **options):
    return run(graph, SearchOptions(candidates=2, finalists=2, seeds=2, **options))


def probabilities(table):
    return np.column_stack([column.to_numpy() for column in table.columns[2:]])


@pytest.mark.parametrize("options", CASES.values(), ids=CASES)
def test_an_exported_model_predicts_what_the_search_predicted(options):
    outcome = search(GRAPH, **options)
    assert outcome.finalists[0].model == options.get("model", "ladder-gcn")
    conclusion = outcome.conclusion
    again = Model.load(io.BytesIO(conclusion.model)).predict_graph(GRAPH)
    np.testing.assert_allclose(
        probabilities(again), probabilities(conclusion.predictions), atol=1e-6
    )
    right = np.array(again["prediction"]) == np.array(GRAPH.classes)[GRAPH.y]
    assert right[GRAPH.rows(TEST)].mean() == pytest.approx(conclusion.summary.model.test)
    assert conclusion.summary.model.test > 0.7


def test_a_model_of_many_graphs_predicts_on_graphs_that_it_never_saw():
    conclusion = search(pattern.generate(70), model="stacked-ladder", fix={"epochs": 6}).conclusion
    new = pattern.generate(14, seed=1)
    unlabelled = replace(new, y=np.full_like(new.y, -1), split=np.full_like(new.split, -1))
    table = Model.load(io.BytesIO(conclusion.model)).predict_graph(unlabelled)
    predicted = np.array(table["prediction"]).astype(int)
    assert np.mean([(predicted[new.y == label] == label).mean() for label in (0, 1)]) > 0.75
