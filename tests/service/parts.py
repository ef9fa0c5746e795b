"""Real processes for the tests: servers on free loopback ports, and the `laddernas` command."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

ROOT = Path(__file__).parents[2]
LADDERNAS = str(Path(sys.executable).with_name("laddernas"))
# A quick search that still updates its controller, with several batches in flight.
QUICK = {
    "space": "paper",
    "strategy": "reinforce",
    "candidates": 600,
    "seeds": 2,
    "seed": 7,
    "fix": {"epochs": 20},
}
ENDLESS = QUICK | {"candidates": 10_000_000}


def flags(options):
    pairs = [("fix", f"{key}={value}") for key, value in options.get("fix", {}).items()]
    pairs += [(name, value) for name, value in options.items() if name != "fix"]
    return [f"--{name.replace('_', '-')}={value}" for name, value in pairs]


def environment(**settings):
    """This process's, with these LADDERNAS_ settings and no others."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith("LADDERNAS_")}
    return clean | {f"LADDERNAS_{name.upper()}": str(value) for name, value in settings.items()}


def laddernas(*arguments, env, status=0, cwd=None):
    command = [LADDERNAS, *map(str, arguments)]
    done = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, timeout=180)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=90):
    """The first true value. The limit only ends a test that would hang."""
    until = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < until, "it never came to pass"
        time.sleep(0.05)
    return value


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health").is_success


def family(process):
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


@contextmanager
def running(command, stop=signal.SIGTERM, **how):
    with subprocess.Popen(list(map(str, command)), **how) as process:
        try:
            yield process
        finally:
            started = family(process) if process.poll() is None else []
            process.send_signal(stop)
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            for each in started:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


def postgres_programs():
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    found = shutil.which("initdb") or max(installed, default=None)
    return found and Path(found).resolve().parent


@contextmanager
def postgres(durable):
    """A throw-away server's URL, without a database's name."""
    programs, port = postgres_programs(), free_port()
    with tempfile.TemporaryDirectory() as folder:
        how = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            shutil.chown(folder, "nobody")
            how["user"] = "nobody"
        setup = [programs / "initdb", "-D", folder, "-U", "tester", "-A", "trust", "-E", "UTF8"]
        subprocess.run([*setup, "--no-sync"], check=True, **how)
        start = [programs / "postgres", "-D", folder, "-p", port, "-h", "127.0.0.1", "-k", ""]
        ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
        with running(start if durable else [*start, "-F"], stop=signal.SIGINT, **how):
            eventually(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgresql://tester@127.0.0.1:{port}"


@contextmanager
def redis():
    """A throw-away server's URL."""
    port = free_port()
    command = ["redis-server", "--port", port, "--bind", "127.0.0.1", "--save", ""]
    with (
        tempfile.TemporaryDirectory() as folder,
        running(command, cwd=folder, stdout=subprocess.DEVNULL),
    ):
        yield f"redis://127.0.0.1:{port}/0"


def ranking(top):
    return [(r.rank, r.hash, r.validation, r.test) for r in top]
