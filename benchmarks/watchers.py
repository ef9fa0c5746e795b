"""How fast top-k and status answer while many clients watch one large, growing search.

Each client keeps an event stream open, and asks for the status and the top 10 in turn. Postgres,
the API, the clients and the writer of new trials all run on this machine.
"""

import argparse
import asyncio
import json
import random
import tempfile
import time
from collections import defaultdict
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil
import psycopg

from laddernas.client.embedded import Embedded
from laddernas.search.options import SearchOptions
from laddernas.settings import Settings
from laddernas.sources import Source
from laddernas.store.tables import trials
from tests.service import parts

WRITES_A_SECOND = 10
MADE_UP = {
    "number": "n",
    "hash": "left(md5(n::text), 16)",
    "reward": "round((0.6 + 0.25 * random())::numeric, 3)",  # with ties, as accuracies have
    "parameters": "1000 + (random() * 999000)::int",
    "elapsed": "n / 5000.0",
}
# More trials like a real one, and the counters that the coordinator would raise.
GROW = f"""
WITH raised AS (
    UPDATE searches SET trials = trials + %(more)s, candidates = candidates + %(more)s,
        reward_sum = reward_sum + 0.725 * %(more)s
    RETURNING trials AS total)
INSERT INTO trials ({", ".join(trials.columns.keys())})
SELECT {", ".join(MADE_UP.get(column.name, column.name) for column in trials.columns)}
FROM (SELECT * FROM trials WHERE search_id = %(search)s AND stage = 'explore'
      ORDER BY reward DESC, hash LIMIT 1) AS model,
     raised, generate_series(total - %(more)s, total - 1) AS n
"""


def running_search(settings: Settings, size: int) -> str:
    """A real search, stopped after its first trials, and filled up with more."""
    with closing(Embedded(settings)) as service:
        dataset = service.add_dataset(Source.of("example", [], {}), "example")
        search_id = service.submit(dataset.id, SearchOptions(**parts.ENDLESS)).id
        parts.eventually(lambda: service.status(search_id).candidates)
    with psycopg.connect(settings.database_url, autocommit=True) as database:
        database.execute(GROW, {"more": size, "search": search_id})
        database.execute(
            "UPDATE searches SET state = 'running', holder = 'benchmark', lease_until = 1e12,"
            " running_since = date_part('epoch', now())"
        )
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
    return search_id


async def measure(
    port: int, url: str, search_id: str, asked: argparse.Namespace, pause: float
) -> dict:
    """The clients speak HTTP by hand: a library would take more of the CPU than the server."""
    paths = {"status": "", "top": "/top?k=10"}
    seconds, events = defaultdict(list), 0

    def request(path: str) -> bytes:
        return f"GET /v1/searches/{search_id}{path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()

    async def listen() -> None:
        nonlocal events
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(writer):
            writer.write(request("/events"))
            async for line in reader:
                events += line.startswith(b"data:")
        raise RuntimeError("An event stream closed.")

    async def ask() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(writer):
            while True:
                await asyncio.sleep(random.uniform(0, 2 * pause))
                for name, path in paths.items():
                    started = time.perf_counter()
                    writer.write(request(path))
                    head = await reader.readuntil(b"\r\n\r\n")
                    assert head.startswith(b"HTTP/1.1 200"), head
                    await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
                    seconds[name].append(time.perf_counter() - started)

    async def write() -> None:
        more = {"more": asked.rate // WRITES_A_SECOND, "search": search_id}
        async with await psycopg.AsyncConnection.connect(url, autocommit=True) as database:
            while True:
                await asyncio.gather(
                    database.execute(GROW, more, prepare=False), asyncio.sleep(1 / WRITES_A_SECOND)
                )

    with suppress(TimeoutError):
        async with asyncio.timeout(asked.seconds), asyncio.TaskGroup() as group:
            for work in [write] + [listen, ask] * asked.clients:
                group.create_task(work())
    return {
        "requests_a_second": round(sum(map(len, seconds.values())) / asked.seconds),
        "events_a_second": round(events / asked.seconds),
    } | {
        f"{name}_p{share}_ms": round(1000 * np.percentile(times, share), 1)
        for name, times in seconds.items()
        for share in (50, 95)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1_000_000)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--rate", type=int, default=1_000, help="New trials a second.")
    parser.add_argument("--seconds", type=float, default=15, help="For each pause.")
    parser.add_argument(
        "--pauses", type=float, nargs="+", default=[1, 0.25, 0], help="A client's mean, in seconds."
    )
    asked = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as home,
        parts.postgres(durable=True) as server,
        parts.redis() as broker,
    ):
        url, port = f"{server}/postgres", parts.free_port()
        search_id = running_search(Settings(home=Path(home), database_url=url), asked.trials)
        env = parts.environment(home=home, database_url=url, broker_url=broker)
        with parts.running([parts.LADDERNAS, "serve", "--port", port], env=env) as process:
            parts.eventually(lambda: parts.answers(f"http://127.0.0.1:{port}"))
            api = psutil.Process(process.pid)
            for pause in asked.pauses:
                api.cpu_percent()
                figures = asyncio.run(measure(port, url, search_id, asked, pause))
                print(json.dumps({"pause": pause, **figures, "api_cpu_percent": api.cpu_percent()}))


if __name__ == "__main__":
    main()
