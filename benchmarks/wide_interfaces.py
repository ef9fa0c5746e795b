"""The same calls through the CLI, REST and Python, each beside the plainest way to do the job."""

import io
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from benchmarks.common import measured
from benchmarks.wide_floors import Row, seconds
from laddernas import Client
from tests.service import parts

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def _importing(modules: str) -> float:
    return seconds(lambda: subprocess.run([sys.executable, "-c", f"import {modules}"], check=True))


def start_up(path: Path) -> Iterator[Row]:
    helping = seconds(lambda: parts.laddernas("--help", env=parts.environment()), 3)
    yield "--help", helping, _importing("click"), "importing Click"
    with tempfile.TemporaryDirectory() as home, Client(home=home) as client:
        how = QUIET | {"env": parts.environment(home=home), "stderr": subprocess.PIPE, "text": True}
        started = time.perf_counter()
        with parts.running([parts.LADDERNAS, "search", path], signal.SIGINT, **how) as command:
            said = next(line for line in command.stderr if line.startswith("Search "))
            parts.eventually(lambda: client.top(said.split()[1].rstrip(","), 1))
            taken = time.perf_counter() - started
    yield "first ranked result", taken, _importing("torch"), "importing torch"


def interfaces(path: Path, budget: float) -> Iterator[Row]:
    """A command's yardstick includes importing what it needs, and a request's a round trip."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, port = Path(scratch), parts.free_port()
        env = parts.environment(home=folder / "cli")
        start = _importing("click, pydantic, sqlalchemy")
        done = {
            "CLI": (_by_cli(path, budget, folder, env), start, "imports + "),
            "Python": (_by_python(path, budget, folder), 0, ""),
        }
        serve, url = [parts.LADDERNAS, "serve", "--port", port], f"http://127.0.0.1:{port}"
        started = time.perf_counter()
        with parts.running(serve, env=parts.environment(home=folder / "rest"), **QUIET):
            parts.eventually(lambda: parts.answers(url))
            serving = time.perf_counter() - started
            with httpx.Client(base_url=url, timeout=600) as http:
                trip = seconds(lambda: http.get("health"), 5)
                done["REST"] = (_by_rest(path, budget, http), trip, "round trip + ")
        yield "serve, until healthy", serving, _importing("fastapi, sqlalchemy, uvicorn"), "imports"
        for call, (floor, name) in _plain(path, budget, folder).items():
            for way, (times, overhead, prefix) in done.items():
                yield f"{call}, {way}", times[call], overhead + floor, prefix + name


def search(path: Path, budget: float) -> Iterator[Row]:
    """The default search of one graph from the command line, and its results from Python."""
    with tempfile.TemporaryDirectory() as scratch, Client(home=Path(scratch, "python")) as client:
        command = [parts.LADDERNAS, "search", path, "--time", budget, "--json"]
        found = measured(command, parts.environment(home=Path(scratch, "python")))
        yield f"search, {found['candidates']} candidates", found["wall"], budget, "its budget"
        times = _results_by_python(client, found["id"], Path(scratch))
        plain = _plain(path, budget, Path(scratch))
        yield from ((call, taken, *plain[call]) for call, taken in times.items())


def _by_cli(path: Path, budget: float, folder: Path, env: dict) -> dict[str, float]:
    def command(*arguments: object) -> float:
        return seconds(lambda: parts.laddernas(*arguments, env=env))

    dataset = measured([parts.LADDERNAS, "load", path, "--json"], env)
    found = measured([parts.LADDERNAS, "search", dataset["id"], "--time", budget, "--json"], env)
    return {
        "load": dataset["wall"],
        "search": found["wall"],
        "top": command("top", found["id"]),
        "predict": command("predict", found["id"], "-o", folder / "cli.parquet"),
        "export": command("export", found["id"], "-o", folder / "cli.zip"),
    }


def _by_python(path: Path, budget: float, folder: Path) -> dict[str, float]:
    with Client(home=folder / "python") as client:
        loading = seconds(lambda: client.add_dataset(path, name="timed"))
        searching = seconds(lambda: client.search("timed", time=budget, progress=False))
        (found,) = client.searches()
        return {"load": loading, "search": searching} | _results_by_python(client, found.id, folder)


def _results_by_python(client: Client, search: str, folder: Path) -> dict[str, float]:
    return {
        "top": seconds(lambda: client.top(search), 3),
        "predict": seconds(lambda: client.save_predictions(search, folder / "python.parquet")),
        "export": seconds(lambda: client.export(search, folder / "python.zip")),
    }


def _by_rest(path: Path, budget: float, http: httpx.Client) -> dict[str, float]:
    def call(method: str, route: str, **how: object) -> tuple[float, httpx.Response]:
        started, response = time.perf_counter(), http.request(method, f"v1/{route}", **how)
        return time.perf_counter() - started, response.raise_for_status()

    loading, dataset = call("POST", "datasets", files={"file": (path.name, path.read_bytes())})
    asking, found = call("POST", "searches", json={"dataset": dataset.json()["id"], "time": budget})
    route = f"searches/{found.json()['id']}"
    return {
        "load": loading,
        "search": asking + call("GET", f"{route}/events")[0],
        "top": call("GET", f"{route}/top")[0],
        "predict": call("GET", f"{route}/predictions?format=parquet")[0],
        "export": call("GET", f"{route}/model")[0],
    }


def _plain(path: Path, budget: float, folder: Path) -> dict[str, tuple[float, str]]:
    """Each call's yardstick, from the files that the Python client left in `folder`."""

    def query() -> None:
        with closing(sqlite3.connect(folder / "python/laddernas.db")) as database:
            database.execute("SELECT * FROM trials ORDER BY reward DESC LIMIT 10").fetchall()

    def store() -> None:
        np.savez(folder / "copy.npz", **np.load(path))

    table = pd.read_parquet(folder / "python.parquet")
    return {
        "load": (seconds(store), "NumPy's reading and writing"),
        "search": (budget, "its budget"),
        "top": (seconds(query, 3), "a bare query"),
        "predict": (seconds(lambda: table.to_parquet(io.BytesIO()), 2), "writing the table"),
        "export": (seconds(lambda: shutil.copy(folder / "python.zip", folder / "copy")), "a copy"),
    }
