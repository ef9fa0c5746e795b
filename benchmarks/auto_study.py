"""What each part of the default space adds, which strategy searches it best, and whether more
search overfits.

    python -m benchmarks.auto_study STUDY [--graphs ...] [--seeds ...] [--edges-only]

Each seed draws a split of its own, with the published one's sizes in each class. Scores are on the
labels that it holds out; no published test set is scored.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import optuna

from benchmarks.common import graph_file
from laddernas.graphs.graph import TEST, UNUSED, Graph
from laddernas.graphs.load import load
from laddernas.search import exploration
from laddernas.search.local import run
from laddernas.search.options import SearchOptions
from laddernas.search.strategies import RandomSearch
from laddernas.training.trainer import Trainer

WITHOUT = {
    "nothing": {},
    "hop 0": {"own_dim": 0},
    "TF-IDF, unit rows": {"features": "rows", "unit_rows": False},
    "relations, directions": {"relations": (), "channels": ()},
    "structure": {"degree": False},
    "non-linear heads": {"hidden": 0},
    "label inputs": {"label_hops": 0},
    "self-training": {"self_training": 0},
    "smoothing": {"smoothing": 0},
}
SHORT = {"model": "ladder-mlp", "candidates": 24, "time": 60, "finalists": 4, "seeds": 1}
STRATEGIES = ("evolution", "progressive", "reinforce", "random", "tpe")
STUDIES = {
    "parts": {f"without {name}": SHORT | {"fix": fix} for name, fix in WITHOUT.items()}
    | {"without refit": SHORT | {"refit": False}},
    "few-labels": {
        f"without {name}": SHORT | {"fix": WITHOUT[name], "refit": False}
        for name in ("nothing", "self-training", "smoothing")
    },
    "depth": {"all": {"time": 45}, "without stacked ladders": {"time": 45, "model": "ladder-mlp"}},
    "strategies": {s: {"strategy": s, "time": 10, "model": "ladder-mlp"} for s in STRATEGIES},
    "budgets": {f"{n} candidates": {"candidates": n, "seeds": 2} for n in (10, 60, 360)},
}


class Tpe(RandomSearch):
    """Optuna's TPE over the same choices."""

    def __init__(self, *arguments) -> None:
        super().__init__(*arguments)
        sampler = optuna.samplers.TPESampler(seed=self.seed, n_startup_trials=6)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        choice = optuna.distributions.CategoricalDistribution
        self.choices = {str(i): choice(range(size)) for i, size in enumerate(self.sizes)}

    def draw(self, count, wander, rng) -> Iterator[tuple[int, ...]]:
        for _ in range(count):
            picked = self.study.ask(self.choices).params
            yield tuple(picked[name] for name in self.choices)

    def learn(self, picks, rewards) -> None:
        for chosen, reward in zip(picks, rewards, strict=True):
            told = {"params": dict(zip(self.choices, chosen, strict=True)), "value": reward or 0}
            self.study.add_trial(optuna.trial.create_trial(distributions=self.choices, **told))

    adopt = learn


def drawn(name: str, seed: int, edges_only: bool) -> Graph:
    graph, _ = load(graph_file(name))
    if edges_only:
        graph = replace(graph, x=np.zeros((graph.nodes, 0), np.float32))
    y, split = np.load(graph_file(name))["y"].astype(np.int64), graph.split.copy()
    rng = np.random.default_rng([seed, 1])
    for label in range(y.max() + 1):
        split[y == label] = rng.permutation(split[y == label])
    split[(split == UNUSED) & (y >= 0)] = TEST
    return replace(graph, y=y, split=split)


def scores(graph: Graph, trainer: Trainer, **options) -> tuple[float, float]:
    tpe = options.get("strategy") == "tpe"
    chosen = SearchOptions(**options | ({"strategy": "random"} if tpe else {}))
    # Under a time budget, no search may profit from the hops that another one computed.
    trainer = Trainer(graph) if chosen.candidates is None else trainer
    with patch.object(exploration, "strategy", Tpe if tpe else exploration.strategy):
        summary = run(graph, chosen, trainer).conclusion.summary
    return summary.finalists[0].validation, summary.model.test


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--graphs", nargs="+", default=["cora", "flickr", "minesweeper"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--edges-only", action="store_true", help="drop the nodes' features")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    graphs = [
        [drawn(name, seed, arguments.edges_only) for seed in arguments.seeds]
        for name in arguments.graphs
    ]
    trainers = [list(map(Trainer, splits)) for splits in graphs]
    print("The best finalist's validation score / the model's held-out score")
    print(f"| | {' | '.join(arguments.graphs)} | mean |\n" + "|---" * (2 + len(graphs)) + "|")
    for name, options in STUDIES[arguments.study].items():
        cells = []
        for splits, own in zip(graphs, trainers, strict=True):
            runs = zip(splits, own, arguments.seeds, strict=True)
            cells.append(np.mean([scores(g, t, seed=s, **options) for g, t, s in runs], 0))
        cells.append(np.mean(cells, 0))
        texts = (f"{100 * validation:.1f} / {100 * held:.1f}" for validation, held in cells)
        print(f"| {name} | {' | '.join(texts)} |", flush=True)


if __name__ == "__main__":
    main()
