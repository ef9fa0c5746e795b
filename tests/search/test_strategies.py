"""Plans on planted rewards: nothing is trained."""

from collections import deque
from statistics import fmean

import numpy as np
import pytest

from laddernas.errors import InputError
from laddernas.graphs.facts import Facts, RelationFacts
from laddernas.search.footprint import check_fits
from laddernas.search.options import SearchOptions, settle
from laddernas.search.paper_space import formula
from laddernas.search.plan import Plan
from laddernas.training.estimates import Sizes
from laddernas.training.records import Result

FACTS = Facts(
    nodes=3000,
    edges=5000,
    features=1000,
    classes=4,
    relations=[RelationFacts(name="edges", edges=5000)],
    train=100,
    validation=500,
    test=1000,
    class_counts=[150] * 4,
    validation_classes=4,
)
PLANTED = np.array([9, 8, 6, 4, 3, 7, 2, 1, 0, 5])


def closeness(candidate):
    dims = np.log2(candidate.hop_dims)
    return 1 - np.abs(dims - PLANTED[: len(dims)]).mean() / 10


def drive(reward, reload=False, seconds=0.0, facts=FACTS, **options):
    """The plan, and the batches that it suggested."""
    options, _ = settle(SearchOptions(**{"space": "paper"} | options), facts)
    plan, waiting, batches, clock = Plan(options, facts), deque(), [], 0.0
    while True:
        while batch := plan.suggest(clock):
            waiting.append(batch)
            batches.append(batch)
        if not waiting or waiting[0].stage == "conclude":
            return plan, batches
        batch, results = waiting.popleft(), []
        assert batch.stage != "explore" or len(waiting) < options.in_flight
        if reload:
            plan = Plan.load(options, facts, plan.save(), [c.hash for c in explored(batches)])
        for trial in batch.trials:
            in_time = clock + seconds <= (batch.deadline or np.inf)
            clock = min(clock + seconds, max(clock, batch.deadline or np.inf))
            value = reward(trial.candidate) if batch.stage != "baseline" else 0.5
            error = "out of memory" if value is None else None
            results.append(Result(value, error, seconds) if in_time else Result())
        plan.learn(batch, results)


def explored(batches):
    return [t.candidate for batch in batches if batch.stage == "explore" for t in batch.trials]


@pytest.mark.parametrize("strategy", ["reinforce", "evolution"])
@pytest.mark.parametrize("seed", [0, 1])
def test_learning_strategies_beat_random_search(strategy, seed):
    learnt, drawn = (
        list(
            map(closeness, explored(drive(closeness, strategy=name, candidates=4000, seed=seed)[1]))
        )
        for name in (strategy, "random")
    )
    assert max(learnt) > max(drawn) + 0.02
    assert fmean(learnt[-500:]) > fmean(drawn[-500:]) + 0.15


@pytest.mark.parametrize("depth", [3, 5, 7])
def test_progressive_search_finds_the_planted_depth_and_stops(depth):
    plan, batches = drive(
        lambda c: closeness(c) - 0.1 * abs(len(c.hop_dims) - depth), candidates=3000
    )
    assert {len(trial.candidate.hop_dims) for trial in batches[-1].trials} == {depth}
    assert plan.stop_reason == f"more than {depth} hops did not help"
    assert {len(c.hop_dims) for c in explored(batches)} == set(range(3, depth + 3))


def test_the_next_hop_continues_only_combinations_above_the_threshold():
    _, batches = drive(closeness, keep_above=0.85, phase_updates=3, hops=4, candidates=10_000)
    first = {c.hop_dims: closeness(c) for c in explored(batches) if len(c.hop_dims) == 3}
    continued = {c.hop_dims[:3] for c in explored(batches) if len(c.hop_dims) == 4}
    assert len(first) == 3 * 128
    assert continued
    assert all(first[dims] >= 0.85 for dims in continued)


@pytest.mark.parametrize("strategy", ["reinforce", "random", "evolution"])
def test_a_small_space_is_searched_to_its_end_without_a_repeat(strategy):
    plan, batches = drive(
        closeness, strategy=strategy, hops=3, candidates=5000, controller_rate=0.1
    )
    assert len(explored(batches)) == len(set(explored(batches))) == 11**3
    assert plan.stop_reason == "its space has no more candidates"


@pytest.mark.parametrize("strategy", ["progressive", "reinforce", "formula", "random", "evolution"])
@pytest.mark.parametrize(("space", "candidates"), [("paper", 900), ("auto", 60)])
def test_saving_and_loading_at_every_step_changes_no_batch(strategy, space, candidates):
    facts = FACTS.model_copy(update={"train": 1000})
    options = {"strategy": strategy, "space": space, "candidates": candidates, "facts": facts}
    batches = drive(closeness, **options)[1]
    assert drive(closeness, reload=True, **options)[1] == batches
    assert drive(closeness, seed=1, **options)[1] != batches


def test_calibration_chooses_the_weight_decay_by_reward():
    _, batches = drive(lambda c: 0.9 if c.weight_decay == 0.03 else 0.5, candidates=20)
    assert {c.weight_decay for c in explored(batches)} == {0.03}
    _, batches = drive(closeness, candidates=20, fix={"weight_decay": 0.5})
    assert {t.candidate.weight_decay for t in batches[0].trials + batches[-1].trials} == {0.5}


def test_finalists_train_on_seeds_that_the_search_has_not_used():
    _, batches = drive(closeness, strategy="random", candidates=200)
    seeds = [
        t.seed for batch in batches if batch.stage in ("explore", "finalist") for t in batch.trials
    ]
    assert len(set(seeds)) == len(seeds) == 200 + 10 * 5


@pytest.mark.parametrize("seconds", [0.001, 0.1, 3.0])
def test_a_time_budget_leaves_room_for_finalists(seconds):
    _, batches = drive(closeness, seconds=seconds, space="auto", time=30 if seconds > 0.01 else 1)
    assert batches[-1].stage == "conclude"
    assert len(batches[-1].trials) >= (20 if seconds < 1 else 2)


@pytest.mark.parametrize(("deep_reward", "least", "most"), [(0.9, 8, 400), (0.3, 2, 2)])
def test_stacked_ladders_get_budget_only_where_they_pay(deep_reward, least, most):
    _, batches = drive(
        lambda c: deep_reward if c.model == "stacked-ladder" else 0.6,
        facts=FACTS.model_copy(update={"train": 1500}),
        space="auto",
        candidates=100,
    )
    assert least <= sum(c.model == "stacked-ladder" for c in explored(batches)) <= most


def test_a_search_whose_candidates_all_fail_stops_and_says_why():
    plan, batches = drive(lambda _: None, candidates=100_000)
    assert "out of memory" in plan.failure
    assert len(explored(batches)) < 5000


def test_one_class_in_validation_rules_out_the_metrics_that_rank():
    facts = FACTS.model_copy(
        update={"classes": 2, "class_counts": [99, 1], "validation_classes": 1}
    )
    assert settle(SearchOptions(), facts)[0].metric == "accuracy"
    with pytest.raises(InputError, match="two classes among the validation labels"):
        settle(SearchOptions(metric="roc_auc"), facts)


def test_equation_5():
    assert formula(3703, hops=5, full_hops=2, ratio=0.0625) == [3703, 3703, 231, 14, 1]


@pytest.mark.parametrize(
    ("counts", "metric"),
    [
        ([50, 50], "roc_auc"),
        ([1000, 10], "average_precision"),
        ([9, 9, 9], "accuracy"),
        ([90, 5, 5], "macro_f1"),
    ],
)
def test_the_default_metric_suits_the_labels(counts, metric):
    facts = FACTS.model_copy(update={"classes": len(counts), "class_counts": counts})
    options, notes = settle(SearchOptions(), facts)
    assert (options.metric, options.time) == (metric, 60)
    assert metric in notes[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"fix": {"epoch": 3}}, "'epoch' is no field"),
        ({"fix": {"last_hop": True, "label_hops": 1}}, "its own label"),
        ({"fix": {"dropout": 2}}, "dropout"),
        ({"fix": {"relations": ["friends"]}}, "no relation 'friends'"),
        ({"space": "paper", "fix": {"dropout": 0.5}}, "optimiser=adam"),
        ({"model": "ladder-gcn", "fix": {"label_hops": 1}}, "has no label_hops"),
        ({"model": "gat", "strategy": "formula"}, "formula"),
        ({"model": "semantic-ladder", "hop_dims": [4, 4]}, "each of its 1 relations"),
    ],
)
def test_options_that_no_candidate_could_follow_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        settle(SearchOptions(**options), FACTS)


@pytest.mark.parametrize("options", [{}, {"strategy": "formula"}, {"model": "gated-gcn"}])
def test_a_search_that_cannot_fit_is_refused_with_the_estimate(options):
    huge = {"nodes": 10**8, "edges": 10**9, "relations": [RelationFacts(name="e", edges=10**9)]}
    options, _ = settle(SearchOptions(**options), FACTS)
    check_fits(options, FACTS, 10**9)
    with pytest.raises(InputError, match=r"needs about [\d,]{3,}\.\d GB .* has 64\.0 GB"):
        check_fits(options, FACTS.model_copy(update=huge), 64 * 10**9)


def test_candidates_are_cut_down_to_what_the_time_affords():
    edges = [RelationFacts(name="edges", edges=3_000_000)]
    facts = FACTS.model_copy(update={"nodes": 300_000, "train": 100_000, "relations": edges})
    sizes, longest = Sizes.guess(facts), {}
    for time in (20, 20_000):
        options = {"space": "auto", "model": "ladder-mlp", "strategy": "random", "candidates": 40}
        found = explored(drive(closeness, facts=facts, time=time, **options)[1])
        longest[time] = max(sizes.trial_seconds(candidate, facts.train) for candidate in found)
    assert longest[20] < 20 / 3 < 20 < longest[20_000]


def test_the_bar_is_the_lowest_early_score_of_the_best_trials():
    options, _ = settle(SearchOptions(candidates=100, in_flight=1), FACTS)
    plan, bars, seen = Plan(options, FACTS), [], []
    while len(bars) < 4:
        batch, results = plan.suggest(0.0), []
        for _ in batch.trials:
            reward = 0.5 + (len(seen) * 7 % 23) / 100
            results.append(Result(reward, glimpse=1 - reward))
            seen += [reward] * (batch.stage == "explore")
        if batch.stage == "explore":
            bars.append((batch.bar, seen[: -len(results)]))
        plan.learn(batch, results)
    assert bars[0][0] == 0
    assert all(bar == 1 - max(before) for bar, before in bars[1:])
