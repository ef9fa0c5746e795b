"""Whole processes, timed: our command and the peers' scripts."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from tests.service.parts import LADDERNAS, environment, flags

PEERS = Path(__file__).with_name("peers")


def graph_file(name: str) -> Path:
    if "LADDERNAS_TEST_DATA" not in os.environ:
        sys.exit("Set LADDERNAS_TEST_DATA to the folder that holds graphs/NAME.npz.")
    return Path(os.environ["LADDERNAS_TEST_DATA"], "graphs", f"{name}.npz")


def measured(command: list, env: dict | None = None) -> dict:
    """The JSON that a process prints, with its wall time and peak memory."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), env=env, **quiet) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    wall = time.perf_counter() - started
    return json.loads(printed) | {"wall": wall, "peak_mb": usage.ru_maxrss // 1000}


def search(graph: str, **options: object) -> dict:
    """`laddernas search`, with an empty state folder."""
    with tempfile.TemporaryDirectory() as home:
        command = [LADDERNAS, "search", graph_file(graph), *flags(options), "--json"]
        return measured(command, environment(home=home))


def peer(script: str, graph: str, *arguments: object) -> dict:
    return measured([sys.executable, PEERS / script, graph_file(graph), *arguments])


def table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    """Print Markdown, each row as soon as it is measured."""
    for row in chain([header, ["---"] * len(header)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
