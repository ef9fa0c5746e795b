"""Time the loading of two large CSV files, beside pyarrow's parsing of them.

    python benchmarks/loading.py [--nodes N] [--columns N] [--edges N] [--folder FOLDER]

Prints one JSON line. Each measurement runs in a process of its own, imports included.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BLOCK = 100_000  # rows written at a time


def write(folder: Path, nodes: int, columns: int, edges: int) -> dict[str, float]:
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    rng = np.random.default_rng(0)
    ids = rng.permutation(10 * nodes)[:nodes]

    def node_rows(rows: np.ndarray) -> dict[str, np.ndarray]:
        x = rng.standard_normal((columns, len(rows)), np.float32)
        features = {f"f{at}": column for at, column in enumerate(x)}
        return {"id": ids[rows], **features, "label": rng.integers(10, size=len(rows))}

    def edge_rows(rows: np.ndarray) -> dict[str, np.ndarray]:
        return {end: rng.choice(ids, len(rows)) for end in ("source", "target")}

    for name, count, make in (("nodes.csv", nodes, node_rows), ("edges.csv", edges, edge_rows)):
        with (folder / name).open("wb") as file:
            for start in range(0, count, BLOCK):
                block = pa.table(make(np.arange(start, min(start + BLOCK, count))))
                csv.write_csv(block, file, csv.WriteOptions(include_header=not start))
    return {"files_mb": round(sum(path.stat().st_size for path in folder.glob("*.csv")) / 1e6)}


def parse(folder: Path) -> dict[str, float]:
    from pyarrow import csv

    for name in ("nodes.csv", "edges.csv"):
        csv.read_csv(folder / name)
    return {}


def ours(folder: Path) -> dict[str, float]:
    from laddernas.graphs.load import load

    graph, _ = load(folder / "nodes.csv", [(None, folder / "edges.csv")])
    arrays = [graph.x, graph.y, graph.split, graph.ids]
    arrays += [a for r in graph.relations for a in (r.edge_index, r.weight) if a is not None]
    return {"arrays_mb": round(sum(array.nbytes for array in arrays) / 1e6)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=100)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--folder", type=Path, help="Keep the files here, and use them again.")
    parser.add_argument("--step", choices=["write", "pyarrow", "ours"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    sizes = {"nodes": args.nodes, "columns": args.columns, "edges": args.edges}

    if args.step == "write":
        print(json.dumps(write(args.folder, **sizes)))
    elif args.step:
        start = time.perf_counter()
        result = (ours if args.step == "ours" else parse)(args.folder)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        result[f"{args.step}_seconds"] = round(time.perf_counter() - start, 2)
        result[f"{args.step}_cpu_seconds"] = round(time.process_time(), 2)
        result[f"{args.step}_peak_mb"] = round(
            peak * (1 if sys.platform == "darwin" else 1024) / 1e6
        )
        print(json.dumps(result))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (args.folder or Path(scratch)) / "-".join(map(str, sizes.values()))
            steps = ["write"] * (not folder.exists()) + ["pyarrow", "ours"]
            folder.mkdir(parents=True, exist_ok=True)
            command = [sys.executable, __file__, *sys.argv[1:], "--folder", str(folder), "--step"]
            results: dict[str, float] = dict(sizes)
            for step in steps:
                results |= json.loads(subprocess.check_output([*command, step]))
        results["allowed_seconds"] = round(2 * results["pyarrow_seconds"] + 10, 2)
        results["allowed_mb"] = 3 * results["arrays_mb"]
        print(json.dumps(results))


if __name__ == "__main__":
    main()
