"""The reduced chart data against the same, worked out from every trial."""

import pytest

from laddernas.graphs.load import load
from laddernas.refusals import NotFoundError
from laddernas.search.options import SearchOptions
from laddernas.store import charts, datasets, searches
from tests.service.generated import add_trials, candidates_among


@pytest.fixture
def search_id(store):
    dataset = datasets.add(store, "example", *load("example"))
    return searches.create(store, dataset.id, SearchOptions(metric="accuracy"), [], None)


@pytest.mark.parametrize("levels", [20, 10**9])
def test_a_front_is_the_candidates_that_no_other_dominates(store, search_id, levels):
    candidates = candidates_among(add_trials(store, search_id, 700, levels, levels))
    found = charts.tradeoffs(store, search_id)
    for cost in ("parameters", "predict_seconds"):
        points = {(row[cost], row["reward"]) for row in candidates}
        front = [
            p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)
        ]
        assert [(getattr(p, cost), p.validation) for p in found.fronts[cost]] == sorted(front)
    sample = [(p.parameters, p.validation) for p in found.sample]
    assert charts.SAMPLE / 2 < len(sample) <= charts.SAMPLE
    assert set(sample) <= {(row["parameters"], row["reward"]) for row in candidates}


def test_a_history_is_short_and_exact_at_each_of_its_moments(store, search_id):
    rows = add_trials(store, search_id, 12_000)
    candidates, found = candidates_among(rows), charts.history(store, search_id)
    assert len(found.moments) <= charts.MOMENTS + len(found.phases) + 1
    assert found.moments[-1].candidates == len(candidates)
    before = 0
    for moment in found.moments:
        rewards = [row["reward"] for row in candidates[: moment.candidates]]
        assert moment.best == max(rewards)
        assert moment.mean == pytest.approx(sum(rewards[before:]) / len(rewards[before:]))
        assert moment.seconds >= candidates[moment.candidates - 1]["elapsed"]
        before = moment.candidates
    assert [phase.name for phase in found.phases] == list(dict.fromkeys(r["phase"] for r in rows))
    for phase in found.phases:
        own = [row for row in rows if row["phase"] == phase.name]
        best = max(row["reward"] for row in candidates_among(own))
        assert (phase.trials, phase.end, phase.best) == (len(own), own[-1]["elapsed"], best)


def test_a_search_without_trials_has_empty_charts_and_a_missing_one_none(store, search_id):
    assert charts.history(store, search_id) == charts.History(moments=[], phases=[])
    assert not any(charts.tradeoffs(store, search_id).fronts.values())
    for chart in (charts.history, charts.tradeoffs):
        with pytest.raises(NotFoundError):
            chart(store, "missing")
