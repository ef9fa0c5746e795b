"""A formula search on generated graphs up to the size of ogbn-products, as a whole process.

    python -m benchmarks.products [--shares 0.1 1]

At full size: 2.4 million nodes, 62 million edges, 100 features, 47 classes, 8% for training and 2%
for validation. Edges join nodes far apart in memory, which is the slow case.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.common import measured
from tests.service.parts import LADDERNAS, environment, flags

NODES, EDGES, FEATURES, CLASSES = 2_400_000, 62_000_000, 100, 47
SEARCH = {"strategy": "formula", "candidates": 20, "hops": 5}


def write(path: Path, share: float) -> None:
    rng, nodes, edges = np.random.default_rng(0), int(share * NODES), int(share * EDGES)
    y = np.arange(nodes) % CLASSES
    x = rng.standard_normal((nodes, FEATURES), np.float32)
    x += 0.12 * rng.standard_normal((CLASSES, FEATURES), np.float32)[y]
    source, target = edge_index = rng.integers(nodes - CLASSES, size=(2, edges), dtype=np.int32)
    alike = slice(edges * 3 // 10)
    target[alike] += (source[alike] - target[alike]) % CLASSES
    part = np.searchsorted([0.08, 0.1], rng.random(nodes))
    masks = {f"{name}_mask": part == i for i, name in enumerate(("train", "val", "test"))}
    np.savez(path, x=x, y=y, edge_index=edge_index, **masks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shares", nargs="+", type=float, default=[0.1, 1.0])
    print("| nodes | edges | seconds | of them searching | peak GB | best test | GCN |")
    print("|---" * 7 + "|")
    for share in parser.parse_args().shares:
        with tempfile.TemporaryDirectory() as home:
            file = Path(home, "products.npz")
            with ProcessPoolExecutor(1) as apart:  # a child starts with its parent's peak memory
                apart.submit(write, file, share).result()
            command = [LADDERNAS, "search", file, *flags(SEARCH), "--json"]
            found = measured(command, environment(home=home))
        print(
            f"| {found['dataset']['nodes']:,} | {found['dataset']['edges']:,} "
            f"| {found['wall']:.0f} | {found['seconds']:.0f} | {found['peak_mb'] / 1000:.1f} "
            f"| {100 * found['best']['test']:.1f} "
            f"| {100 * found['baselines']['gcn']['test']:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
