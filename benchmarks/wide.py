"""Times every feature, each beside a baseline or its floor, and prints Markdown tables.

python -m benchmarks.wide [--parts start-up ...] [--graph cora] [--shapes hub ...] [--scale 1]

The gap is the time over its yardstick. "Bytes" is the least traffic over the measured bandwidth,
and "its products" their counted arithmetic over one core's measured matrix rate.
"""

import argparse
import tempfile
from collections.abc import Iterable
from pathlib import Path

import torch

from benchmarks import shapes, wide_interfaces, wide_training
from benchmarks.common import graph_file, table
from benchmarks.wide_floors import Row, bandwidth, matrix_rate
from laddernas.graphs.load import load
from laddernas.models.fast import fast_dtype
from laddernas.training.threads import keep_freed_memory, torch_threads

PARTS = ["start-up", "interfaces", "families", "strategies", "shapes", "searches"]


def show(title: str, rows: Iterable[Row]) -> None:
    print(f"### {title}\n")
    cells = (
        (work, f"{taken:.3g}", name, f"{floor:.3g}", f"{taken / floor:.1f}")
        for work, taken, floor, name in rows
    )
    table(["work", "seconds", "beside", "seconds", "gap"], cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--graph", default="cora", help="The real graph.")
    parser.add_argument("--shapes", nargs="*", default=list(shapes.SHAPES), choices=shapes.SHAPES)
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the shapes' nodes.")
    parser.add_argument("--time", type=float, default=5, help="Each timed search's budget.")
    parser.add_argument("--candidates", type=int, default=1000, help="For each strategy.")
    arguments = parser.parse_args()
    name, path, budget = arguments.graph, graph_file(arguments.graph), arguments.time

    keep_freed_memory()
    with torch_threads(1):
        rate = matrix_rate(fast_dtype("cpu"), 1)
    print(
        f"{torch.get_num_threads()} threads. One core multiplies {fast_dtype('cpu')} at"
        f" {rate / 1e9:.0f} GFLOP/s. Memory moves at {bandwidth() / 1e9:.0f} GB/s.\n"
    )
    graph, _ = load(path)
    for part, rows in {
        "start-up": wide_interfaces.start_up(path),
        "interfaces": wide_interfaces.interfaces(path, budget),
        "families": wide_training.families(graph),
        "strategies": wide_training.strategies(graph, arguments.candidates),
    }.items():
        if part in arguments.parts:
            show(f"{name}: {part}", rows)

    def of_shape(file: Path) -> Iterable[Row]:
        if "shapes" in arguments.parts:
            yield from wide_training.shape(file)
        if "searches" in arguments.parts:
            yield from wide_interfaces.search(file, budget)

    if {"shapes", "searches"} & set(arguments.parts):
        if "shapes" in arguments.parts:
            show(name, wide_training.shape(path))
        for shape in arguments.shapes:
            with tempfile.TemporaryDirectory() as folder:
                show(shape, of_shape(shapes.write(shape, Path(folder), arguments.scale)))


if __name__ == "__main__":
    main()
