"""A whole search in this process, with no database: for benchmarks and tests of the method."""

import time
from collections import deque
from dataclasses import dataclass

from laddernas.graphs.edges import facts as facts_of
from laddernas.graphs.graph import Graph
from laddernas.models.candidate import Candidate
from laddernas.search.options import SearchOptions, settle
from laddernas.search.plan import Plan
from laddernas.training.conclude import Conclusion, conclude
from laddernas.training.records import Batch, Result, Trial
from laddernas.training.trainer import Trainer


@dataclass(frozen=True)
class Outcome:
    conclusion: Conclusion
    finalists: list[Candidate]  # by rank, as in the conclusion's summary
    explored: dict[Candidate, Result]
    stop_reason: str | None


def run(graph: Graph, options: SearchOptions, trainer: Trainer | None = None) -> Outcome:
    """Give a `trainer` to keep its hop features from one search of this graph to the next."""
    started, facts = time.monotonic(), facts_of(graph)
    options, _ = settle(options, facts)
    assert options.metric
    plan, trainer = Plan(options, facts), trainer or Trainer(graph)
    waiting: deque[Batch] = deque()
    explored: dict[Candidate, Result] = {}
    weights: dict[Trial, bytes] = {}
    while True:
        while batch := plan.suggest(time.monotonic() - started):
            waiting.append(batch)
        if not waiting:
            raise RuntimeError(plan.failure)
        batch, elapsed = waiting.popleft(), time.monotonic() - started
        if batch.stage == "conclude":
            break
        results = trainer.train(batch, options.metric, elapsed=elapsed)
        plan.learn(batch, results)
        for trial, result in zip(batch.trials, results, strict=True):
            if result.weights:
                weights[trial] = result.weights
            elif batch.stage == "explore" and result.reward is not None:
                explored[trial.candidate] = result
    conclusion = conclude(
        trainer, batch, weights.__getitem__, options.metric, lambda: graph.y, elapsed
    )
    assert conclusion
    by_hash = {trial.candidate.hash: trial.candidate for trial in batch.trials}
    ranked = [by_hash[finalist.hash] for finalist in conclusion.summary.finalists]
    return Outcome(conclusion, ranked, explored, plan.stop_reason)
