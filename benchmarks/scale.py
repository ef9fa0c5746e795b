"""How a deployment scales: two one-thread workers against one, and with training left out.

python -m benchmarks.scale [--seconds 15]

Postgres is durable and on disk. Each rate is that of a search under way, by the trials that the
database has recorded. Each part's CPU time is given per trial.
"""

import argparse
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.common import graph_file
from tests.service import parts
from tests.service.installations import Installation
from tests.service.parts import LADDERNAS, eventually

SEARCHES = {
    "paper, reinforce": {"space": "paper", "strategy": "reinforce"},
    "paper, random": {"space": "paper", "strategy": "random"},
    "auto": {},
}


def cpu_seconds(group: list) -> float:
    total = 0.0
    for process in (each for part in group for each in parts.family(part.process)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def rate(site: Installation, dataset: str, name: str, label: str, seconds: float) -> float:
    search = site.client.submit(dataset, candidates=10_000_000, **SEARCHES[name])
    groups = {
        "workers": site.workers,
        "coordinator": site.coordinators,
        "Postgres": [site.postgres],
        "Redis": [site.redis],
    }

    def recorded() -> int:
        return site.sql("SELECT candidates FROM searches WHERE id = :id", id=search.id).candidates

    def after_next_batch() -> tuple[int, float, dict[str, float]]:
        before = recorded()
        count = eventually(lambda: (now := recorded()) > before and now)
        return count, time.perf_counter(), {k: cpu_seconds(group) for k, group in groups.items()}

    for _ in range(4):  # each worker has its hop features by then
        first, started, cpu_before = after_next_batch()
    time.sleep(seconds)
    last, ended, cpu = after_next_batch()
    site.client.cancel(search)
    speed = (last - first) / (ended - started)
    costs = [f"{k} {1000 * (cpu[k] - cpu_before[k]) / (last - first):.3f}" for k in groups]
    print(f"{name}; {label}: {speed:,.1f} trials a second. CPU ms: {', '.join(costs)}", flush=True)
    return speed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", default="cora")
    parser.add_argument("--seconds", type=float, default=15, help="of each measurement")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        site = Installation(stack, coordinators=1, on_disk=True)
        dataset = site.client.add_dataset(graph_file(arguments.graph)).id

        def with_another(command: list, label: str, names: list[str]) -> dict[str, float]:
            site.workers.append(site.start(*command, "worker"))
            site.settle()
            return {name: rate(site, dataset, name, label, arguments.seconds) for name in names}

        trained = ["paper, reinforce", "auto"]
        one = with_another([LADDERNAS], "one worker", trained)
        two = with_another([LADDERNAS], "two workers", trained)
        while site.workers:
            site.workers.pop().stop()
        pretender = [sys.executable, Path(__file__).with_name("scale_worker.py")]
        bare = with_another(pretender, "no training", list(SEARCHES))
    for name in trained:
        print(
            f"{name}: two workers are {two[name] / one[name]:.2f} times as fast as one. "
            f"The coordinator and Postgres could feed {bare[name] / one[name]:,.0f}."
        )


if __name__ == "__main__":
    main()
