"""The paper's search on Cora through the training core alone: no database, broker or server.

python -m benchmarks.core [--device cuda] [--candidates 50000]

Without LADDERNAS_TEST_DATA, it searches a generated graph of Cora's size.
"""

import argparse
import os
import statistics
import time

import torch

from benchmarks.common import graph_file
from benchmarks.shapes import like_cora
from laddernas.graphs.load import load
from laddernas.search.local import run
from laddernas.search.options import SearchOptions
from laddernas.training.trainer import Trainer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--candidates", type=int, default=50_000)
    arguments = parser.parse_args()
    device, real = arguments.device, "LADDERNAS_TEST_DATA" in os.environ
    on_card = torch.device(device).type == "cuda"
    hardware = torch.cuda.get_device_name(device) if on_card else f"{torch.get_num_threads()} cores"
    graph = load(graph_file("cora"))[0] if real else like_cora()
    options = SearchOptions(space="paper", strategy="reinforce", candidates=arguments.candidates)

    started = time.perf_counter()
    outcome = run(graph, options, Trainer(graph, device))
    seconds, count = time.perf_counter() - started, len(outcome.explored)
    reward = statistics.mean(result.reward for result in outcome.explored.values())
    print(
        f"{'Cora' if real else 'A graph like Cora'}, on {hardware}: {count} candidates"
        f" in {seconds:.1f} s, {count / seconds:.0f} a second. Mean reward {100 * reward:.1f};"
        f" the model's test accuracy {100 * outcome.conclusion.summary.model.test:.1f}."
    )


if __name__ == "__main__":
    main()
