"""The default search beside Optuna with PyG, one process at a time.

    python -m benchmarks.against_optuna [--graphs ...] [--seeds 0 1 2] [--times 12 120]

Each result is added to the log as it comes, and one that is there is not measured again.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean, median

from benchmarks.common import peer, search

GRAPHS = [
    *("cora", "citeseer", "pubmed", "flickr", "amazon_photo", "coauthor_cs", "actor"),
    *("chameleon_filtered", "minesweeper", "tolokers", "imdb", "wordnet"),
]
PEER_SECONDS = 120


def measure(graph: str, seed: int, seconds: int | None) -> dict:
    """With no `seconds`, the peer."""
    if seconds is None:
        return peer("optuna_pyg.py", graph, PEER_SECONDS, seed)
    found = search(graph, time=seconds, seed=seed)
    scores = {"test": found["model"]["test"], "best": found["best"]["test"]}
    return scores | {key: found[key] for key in ("candidates", "seconds", "wall", "peak_mb")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=GRAPHS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--times", nargs="*", type=int, default=[12, 120])
    parser.add_argument("--log", type=Path, default=Path("build/against_optuna.jsonl"))
    arguments = parser.parse_args()
    arguments.log.parent.mkdir(exist_ok=True)
    arguments.log.touch()
    done = {tuple(r["key"]): r for r in map(json.loads, arguments.log.read_text().splitlines())}

    def mean(graph: str, seconds: int | None, field: str) -> float:
        for key in ((graph, seed, seconds) for seed in arguments.seeds):
            if key not in done:
                done[key] = {"key": key} | measure(*key)
                with arguments.log.open("a") as log:
                    print(json.dumps(done[key]), file=log)
        return 100 * fmean(done[graph, seed, seconds][field] for seed in arguments.seeds)

    columns = [(seconds, field) for seconds in arguments.times for field in ("test", "best")]
    names = [f"{'model' if field == 'test' else field}, {s} s" for s, field in columns]
    print(f"| graph | Optuna + PyG, {PEER_SECONDS} s | {' | '.join(names)} |")
    print("|---" * (2 + len(columns)) + "|")
    gains = []
    for graph in arguments.graphs:
        theirs, *ours = (mean(graph, *column) for column in [(None, "test"), *columns])
        gains.append([score - theirs for score in ours])
        print(f"| {graph} | {' | '.join(f'{s:.1f}' for s in (theirs, *ours))} |", flush=True)
    for name, summary in (("median", median), ("mean", fmean), ("least", min)):
        cells = (f"{summary(column):+.1f}" for column in zip(*gains, strict=True))
        print(f"| {name} gain | | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
