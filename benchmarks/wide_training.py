"""The training core, in this process: graphs of each shape, model families and strategies."""

import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import numpy as np
import scipy.sparse as sp
import torch

from benchmarks.wide_floors import Arithmetic, Row, bandwidth, seconds
from laddernas.graphs.edges import facts
from laddernas.graphs.graph import Graph
from laddernas.graphs.load import load
from laddernas.models.candidate import Candidate, ModelName
from laddernas.search.local import run
from laddernas.search.options import SearchOptions, settle
from laddernas.search.spaces import spaces
from laddernas.training.family import Task
from laddernas.training.records import Trial
from laddernas.training.threads import torch_threads
from laddernas.training.trainer import Trainer

HOPS = 3
PAPER_STRATEGIES = ("progressive", "reinforce", "formula", "random", "evolution")


def shape(path: Path) -> Iterator[Row]:
    """From the file to a trial of the default search's first candidate."""
    reading = seconds(lambda: dict(np.load(path)), 2)
    started, (graph, _) = time.perf_counter(), load(path)
    yield "loading", time.perf_counter() - started, reading, "NumPy's reading"

    trainer = Trainer(graph)
    inputs, ends = trainer.inputs, np.hstack([r.edge_index for r in graph.relations])

    def symmetric() -> sp.csr_array:
        matrix = sp.csr_array((np.ones(ends.shape[1], "f4"), ends), (graph.nodes,) * 2)
        return matrix + matrix.T

    yield "adjacency", seconds(inputs.adjacency), seconds(symmetric), "SciPy's A + Aᵀ"

    x = torch.randn(graph.nodes, min(graph.x.shape[1], 256))
    adjacency = inputs.adjacency()
    moved = 2 * x.nbytes + 8 * adjacency.direct.csr.nnz
    yield "a hop of features", seconds(lambda: adjacency @ x, 3), moved / bandwidth(), "bytes"
    yield from _trials(trainer, "ladder-mlp")


def families(graph: Graph) -> Iterator[Row]:
    trainer = Trainer(graph)
    for model in get_args(ModelName):
        yield from _trials(trainer, model)


def _trials(trainer: Trainer, model: ModelName) -> Iterator[Row]:
    """The family's first candidate on one core, once its hop features exist.

    Linear ladders train as a group, as they do in a search.
    """
    known = facts(trainer.graph)
    options, _ = settle(SearchOptions(model=model, hops=HOPS), known)
    space = spaces(options, known)[0]
    start = space.starts[0] if space.starts else space.nearest({})
    candidate = space.first[0] if space.first else Candidate(**space.fields(start))
    family, count = trainer.families[candidate], 32 if candidate.optimiser == "momentum" else 1
    trials = [Trial(candidate=candidate, seed=seed) for seed in range(count)]
    trials = [trials[i] for i in family.groups(trials)[0]]
    with torch_threads(1):
        family.fit(trials[:1], Task(options.metric, stop=lambda: True))
        taken = seconds(lambda: family.fit(trials, Task(options.metric)))
        with Arithmetic() as counted:
            family.fit(trials, Task(options.metric))
        floor = counted.floor()
    yield f"a trial of {model}", taken / len(trials), floor / len(trials), "its products"


class Clocked(Trainer):
    """Keeps the seconds and the trials of each stage."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self.seconds, self.trials = Counter(), Counter()

    def train(self, batch, *arguments, **options):
        started, results = time.perf_counter(), super().train(batch, *arguments, **options)
        self.seconds[batch.stage] += time.perf_counter() - started
        self.trials[batch.stage] += len(results)
        return results


def strategies(graph: Graph, candidates: int) -> Iterator[Row]:
    """What a whole search adds to the training of its trials, and what its finalists cost."""
    few = {"finalists": 1, "seeds": 1}
    searches = {
        name: SearchOptions(space="paper", strategy=name, candidates=candidates, **few)
        for name in PAPER_STRATEGIES
    }
    searches["the default search"] = SearchOptions(candidates=max(8, candidates // 40))
    for name, options in searches.items():
        trainer, started = Clocked(graph), time.perf_counter()
        explored = len(run(graph, options, trainer).explored)
        taken = time.perf_counter() - started
        yield f"{name}, {explored} candidates", taken, trainer.seconds.total(), "its trials"
    pace = trainer.seconds["explore"] / trainer.trials["explore"]
    count = trainer.trials["finalist"]
    yield (
        f"its {count} finalist trials",
        trainer.seconds["finalist"],
        count * pace,
        "as many others",
    )
