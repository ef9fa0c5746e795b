"""What each part of the default space adds, and which strategy searches it best.

    python -m benchmarks.auto_study parts|strategies [--graphs ...] [--candidates N] [--seeds ...]

No test label is read. Scores are on labels that the search never sees: those outside the published
split where there are enough, else half of the validation set.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean
from unittest.mock import patch

import numpy as np
import optuna

from benchmarks.common import graph_file
from laddernas.graphs.graph import TEST, UNLABELLED, UNUSED, VALIDATION, Graph
from laddernas.graphs.load import load
from laddernas.search import exploration
from laddernas.search.local import run
from laddernas.search.options import SearchOptions
from laddernas.search.strategies import RandomSearch
from laddernas.training.records import Summary
from laddernas.training.trainer import Trainer

WITHOUT = {
    "nothing": {},
    "refit": {"refit": False},
    "hop 0": {"fix": {"own_dim": 0}},
    "label inputs": {"fix": {"label_hops": 0}},
    "non-linear heads": {"fix": {"hidden": 0}},
    "self-training": {"fix": {"self_training": 0}},
    "smoothing": {"fix": {"smoothing": 0}},
    "mean of neighbours": {"fix": {"aggregator": "gcn"}},
    "TF-IDF, unit rows": {"fix": {"features": "rows", "unit_rows": False}},
    "structure": {"fix": {"degree": False}},
}
STRATEGIES = ("evolution", "progressive", "reinforce", "random", "tpe")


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
            yield tuple(self.study.ask(self.choices).params[name] for name in self.choices)

    def learn(self, picks, rewards) -> None:
        for chosen, reward in zip(picks, rewards, strict=True):
            told = {"params": dict(zip(self.choices, chosen, strict=True)), "value": reward or 0}
            self.study.add_trial(optuna.trial.create_trial(distributions=self.choices, **told))

    adopt = learn


def held_out(name: str) -> Graph:
    graph, _ = load(graph_file(name))
    y, split = np.load(graph_file(name))["y"].astype(np.int64), graph.split.copy()
    spare = np.flatnonzero((split == UNUSED) & (y >= 0))
    if len(spare) < 500:
        spare = np.random.default_rng(0).permutation(graph.rows(VALIDATION))[::2]
    split[split == TEST], split[spare] = UNUSED, TEST
    return replace(graph, y=np.where(split == UNUSED, UNLABELLED, y), split=split)


def summary(graph: Graph, trainer: Trainer, **options) -> Summary:
    tpe = options.get("strategy") == "tpe"
    chosen = SearchOptions(model="ladder-mlp", finalists=3, seeds=1)
    chosen = chosen.model_copy(update=options | ({"strategy": "random"} if tpe else {}))
    with patch.object(exploration, "strategy", Tpe if tpe else exploration.strategy):
        return run(graph, chosen, trainer).conclusion.summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["parts", "strategies"])
    parser.add_argument("--graphs", nargs="+", default=["cora", "flickr", "minesweeper"])
    parser.add_argument("--candidates", type=int, default=60)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    variants = WITHOUT if arguments.study == "parts" else {s: {"strategy": s} for s in STRATEGIES}
    print("The best finalist's validation score / the model's held-out score")
    print(f"| graph | {' | '.join(variants)} |\n" + "|---" * (1 + len(variants)) + "|")
    for name in arguments.graphs:
        graph = held_out(name)
        trainer, cells = Trainer(graph), []
        for options in variants.values():
            found = [
                summary(graph, trainer, candidates=arguments.candidates, seed=seed, **options)
                for seed in arguments.seeds
            ]
            validation = fmean(each.finalists[0].validation for each in found)
            cells.append(f"{100 * validation:.1f} / {100 * fmean(f.model.test for f in found):.1f}")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
