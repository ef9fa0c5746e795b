"""The paper's search, embedded and deployed, beside training one candidate at a time.

python -m benchmarks.search_rate [--graphs cora ...] [--candidates 50000] [--deployed]
"""

import argparse
import subprocess
import tempfile
import time
from contextlib import ExitStack

import httpx

from benchmarks.common import graph_file, peer, search
from tests.service import parts

TOP = "SELECT rank, hop_dims, validation, test FROM top_architectures ORDER BY rank LIMIT 10"


def deployed(graph: str, options: dict) -> float:
    """Seconds from the upload to the search's end, on a new Postgres, Redis and Celery."""
    with ExitStack() as stack:
        database = stack.enter_context(parts.postgres(durable=True)) + "/postgres"
        broker, port = stack.enter_context(parts.redis()), parts.free_port()
        home = stack.enter_context(tempfile.TemporaryDirectory())
        env = parts.environment(home=home, database_url=database, broker_url=broker)
        parts.laddernas("migrate", env=env)
        for command in (["serve", "--port", port], ["coordinator"], ["worker"]):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            stack.enter_context(parts.running([parts.LADDERNAS, *command], env=env, **quiet))
        url = f"http://127.0.0.1:{port}"
        parts.eventually(lambda: parts.answers(url))
        http = stack.enter_context(httpx.Client(base_url=f"{url}/v1", timeout=60))

        started = time.perf_counter()
        with graph_file(graph).open("rb") as file:
            dataset = http.post("datasets", files={"file": file}).json()
        found = http.post("searches", json={"dataset": dataset["id"], **options}).json()
        while found["state"] in ("queued", "running"):
            time.sleep(0.25)
            found = http.get(f"searches/{found['id']}").json()
        seconds = time.perf_counter() - started
        assert found["state"] == "succeeded", found
        subprocess.run([parts.postgres_programs() / "psql", database, "-c", TOP], check=True)
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", nargs="+", default=["cora"])
    parser.add_argument("--candidates", type=int, default=50_000)
    parser.add_argument("--peer-candidates", type=int, default=20)
    parser.add_argument("--deployed", action="store_true")
    arguments = parser.parse_args()
    count = arguments.candidates
    options = {"space": "paper", "strategy": "reinforce", "candidates": count}
    for graph in arguments.graphs:
        slow = peer("one_at_a_time.py", graph, arguments.peer_candidates)
        ours = search(graph, **options)
        drawn = search(graph, space="paper", strategy="random", candidates=min(1000, count))
        rate, slow_rate = ours["candidates"] / ours["wall"], slow["candidates_per_second"]
        print(
            f"{graph}: {ours['candidates']} candidates in {ours['wall']:.1f} s and"
            f" {ours['peak_mb']} MB: {rate:.0f} a second, {rate / slow_rate:.0f} times the"
            f" baseline's {slow_rate:.2f}. Mean reward of random candidates:"
            f" {100 * drawn['mean_reward']:.1f} against {100 * slow['mean_validation']:.1f}.",
            flush=True,
        )
        if arguments.deployed:
            seconds = deployed(graph, options)
            print(f"Deployed: {seconds:.1f} s, {ours['wall'] / seconds:.0%} of the embedded rate.")


if __name__ == "__main__":
    main()
