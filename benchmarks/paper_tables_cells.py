"""The ways in which one cell of a table is measured. Each chooses on validation nodes alone."""

import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

import numpy as np
import safetensors.torch

from laddernas.graphs import pattern
from laddernas.graphs.graph import TRAIN, UNUSED, Graph
from laddernas.graphs.load import load
from laddernas.models.candidate import Candidate
from laddernas.search.local import run
from laddernas.search.options import SearchOptions
from laddernas.training.conclude import conclude
from laddernas.training.costs import tile_size
from laddernas.training.records import Batch, MetricName, Result, Score, Trial
from laddernas.training.trainer import SCORED, Trainer

SEEDS = 5
PATTERN_GRAPHS = 2800
Measured = dict[str, Any]


@lru_cache(maxsize=1)
def prepared(name: str) -> tuple[Graph, Trainer]:
    folder = Path(os.environ["LADDERNAS_TEST_DATA"], "graphs")
    if name == "pattern":
        graph = pattern.generate(PATTERN_GRAPHS)
    elif name == "flickr-540":
        file = folder / "flickr.npz"
        graph = _with_more_labels(load(file)[0], np.load(file)["y"], 40)
    else:
        graph = load(folder / f"{name}.npz")[0]
    return graph, Trainer(graph)


@dataclass(frozen=True)
class Search:
    """The top finalist of each of several searches; with one search, its own seeds' spread."""

    graph: str
    options: SearchOptions
    searches: int = SEEDS

    def describe(self) -> str:
        return f"{self.graph} {self.options.model_dump_json(exclude_unset=True)} {self.searches}"

    def measure(self) -> Measured:
        graph, trainer = prepared(self.graph)
        scores, chosen = [], []
        for seed in range(self.searches):
            outcome = run(graph, self.options.model_copy(update={"seed": seed}), trainer)
            scores.append(outcome.conclusion.summary.finalists[0])
            chosen.append(outcome.finalists[0])
        if self.searches == 1:
            return _measured(scores[0], chosen[0])
        tests = [score.test for score in scores]
        validation = fmean(score.validation for score in scores)
        mean = Score(validation=validation, test=fmean(tests), test_std=stdev(tests))
        return _measured(mean, chosen[0])


@dataclass(frozen=True)
class Grid:
    """Trains each candidate once, and the best of them on fresh seeds."""

    graph: str
    candidates: list[Candidate]
    metric: MetricName = "accuracy"

    @classmethod
    def of(cls, graph: str, metric: MetricName = "accuracy", **fields: Any) -> Grid:
        """Every combination of the fields that are given as lists."""
        axes = [values if isinstance(values, list) else [values] for values in fields.values()]
        points = (dict(zip(fields, point, strict=True)) for point in product(*axes))
        return cls(graph, [Candidate(optimiser="adam", **point) for point in points], metric)

    def describe(self) -> str:
        return f"{self.graph} {[candidate.hash for candidate in self.candidates]} {self.metric}"

    def measure(self) -> Measured:
        graph, trainer = prepared(self.graph)
        best = self.candidates[0]
        if len(self.candidates) > 1:
            trials = [Trial(candidate=candidate, seed=0) for candidate in self.candidates]
            results = _train(trainer, Batch(stage="explore", trials=trials), self.metric)
            best = self.candidates[np.argmax([result.reward for result in results])]
        trials = [Trial(candidate=best, seed=1 + seed) for seed in range(SEEDS)]
        results = _train(trainer, Batch(stage="finalist", trials=trials), self.metric)
        weights = {trial: result.weights for trial, result in zip(trials, results, strict=True)}
        batch = Batch(stage="conclude", trials=trials)
        conclusion = conclude(trainer, batch, weights.__getitem__, self.metric, lambda: graph.y)
        return _measured(conclusion.summary.finalists[0], best)


@dataclass(frozen=True)
class Cost:
    """What the candidate that another cell chose costs, in a new process with one thread."""

    cell: Search | Grid

    @property
    def graph(self) -> str:
        return self.cell.graph

    def describe(self) -> str:
        return f"cost of {self.cell.describe()}"

    def measure(self, chosen: dict[str, Any]) -> Measured:
        os.environ["OMP_NUM_THREADS"] = "1"  # for the new process; torch is already set up here
        with ProcessPoolExecutor(1, get_context("forkserver")) as process:
            return process.submit(_cost, self.graph, Candidate(**chosen)).result()


Cell = Search | Grid | Cost


def _cost(name: str, candidate: Candidate) -> Measured:
    graph, trainer = prepared(name)
    together = 1
    if candidate.optimiser == "momentum":
        together = tile_size(len(graph.rows(TRAIN)), len(graph.classes))
    ticks: list[float] = []

    def tick() -> bool:  # a trainer asks after every step whether it was cancelled
        ticks.append(time.process_time())
        return False

    trials = [Trial(candidate=candidate, seed=seed) for seed in range(together)]
    result = trainer.train(Batch(stage="finalist", trials=trials), "accuracy", tick)[0]
    weights = safetensors.torch.load(result.weights)
    del weights[SCORED]
    predictions = []
    for _ in range(10):
        started = time.process_time()
        trainer.families[candidate].logits(candidate, weights, trainer.inputs.rows)
        predictions.append(time.process_time() - started)
    return {
        "parameters": result.parameters / 1e3,
        "epoch": 1e3 * median(np.diff(ticks)) / together,
        "prediction": 1e3 * median(predictions),
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "seconds": time.process_time(),
    }


def _train(trainer: Trainer, batch: Batch, metric: MetricName) -> list[Result]:
    results = trainer.train(batch, metric)
    if errors := [result.error for result in results if result.error]:
        raise RuntimeError(errors[0])
    return results


def _measured(score: Score, chosen: Candidate) -> Measured:
    return score.model_dump(include={"validation", "test", "test_std"}) | {"chosen": chosen.spec()}


def _with_more_labels(graph: Graph, labels: np.ndarray, per_class: int) -> Graph:
    """Further training nodes of each class, drawn from those outside the split."""
    spare = np.random.default_rng(0).permutation(graph.rows(UNUSED))
    added = np.concatenate([spare[labels[spare] == c][:per_class] for c in np.unique(labels)])
    y, split = graph.y.copy(), graph.split.copy()
    y[added] = [graph.classes.index(str(label)) for label in labels[added]]
    split[added] = TRAIN
    return replace(graph, y=y, split=split)
