"""How a deployment scales: two one-thread workers against one, and with training left out.

python -m benchmarks.scale [--share 1]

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
# Trials to time. One worker and two train the same ones.
TRAINED = {"paper, reinforce": 10_000, "auto": 120}
UNTRAINED = {"paper, reinforce": 50_000, "paper, random": 50_000, "auto": 3_000}


def cpu_seconds(group: list) -> float:
    total = 0.0
    for process in (each for part in group for each in parts.family(part.process)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def rate(site: Installation, dataset: str, name: str, label: str, count: int) -> float:
    search = site.client.submit(dataset, candidates=10_000_000, **SEARCHES[name])
    groups = {
        "workers": site.workers,
        "coordinator": site.coordinators,
        "Postgres": [site.postgres],
        "Redis": [site.redis],
    }

    def on_reaching(least: int) -> tuple[int, float, dict[str, float]]:
        query = "SELECT candidates FROM searches WHERE id = :id AND candidates > :least"
        (recorded,) = eventually(lambda: site.sql(query, id=search.id, least=least), 600)
        return recorded, time.perf_counter(), {k: cpu_seconds(v) for k, v in groups.items()}

    first, started, cpu_before = on_reaching(count // 5)  # workers have their hop features by then
    last, ended, cpu = on_reaching(max(first, count))
    site.client.cancel(search)
    speed = (last - first) / (ended - started)
    costs = [f"{k} {1000 * (cpu[k] - cpu_before[k]) / (last - first):.3f}" for k in groups]
    print(f"{name}; {label}: {speed:,.1f} trials a second. CPU ms: {', '.join(costs)}", flush=True)
    return speed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", default="cora")
    parser.add_argument("--share", type=float, default=1, help="of the usual number of trials")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        site = Installation(stack, coordinators=1, on_disk=True)
        dataset = site.client.add_dataset(graph_file(arguments.graph)).id

        def with_another(command: list, label: str, counts: dict[str, int]) -> dict[str, float]:
            site.workers.append(site.start(*command, "worker"))
            site.settle()
            return {
                name: rate(site, dataset, name, label, int(arguments.share * count))
                for name, count in counts.items()
            }

        one = with_another([LADDERNAS], "one worker", TRAINED)
        two = with_another([LADDERNAS], "two workers", TRAINED)
        while site.workers:
            site.workers.pop().stop()
        pretender = [sys.executable, Path(__file__).with_name("scale_worker.py")]
        bare = with_another(pretender, "no training", UNTRAINED)
    for name in TRAINED:
        print(
            f"{name}: two workers are {two[name] / one[name]:.2f} times as fast as one. "
            f"The coordinator and Postgres could feed {bare[name] / one[name]:,.0f}."
        )


if __name__ == "__main__":
    main()
