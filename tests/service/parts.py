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

# A shell's background job ignores Ctrl-C, and so would every process that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


class Part:
    """A process that can be stopped, killed, frozen and started again, with its children."""

    def __init__(self, command, stop=signal.SIGTERM, ready=lambda: True, **how):
        self._command, self._stop, self._how = list(map(str, command)), stop, how
        self.ready, self.process = ready, None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        if self.process is None or self.process.poll() is not None:
            self.process = subprocess.Popen(self._command, **self._how)
            eventually(self.ready)

    def signal(self, number):
        _signal(family(self.process) if self.process.poll() is None else [], number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def stop(self, number=None):
        """Its exit status."""
        started = family(self.process) if self.process.poll() is None else []
        _signal(started, signal.SIGCONT)
        self.process.send_signal(number or self._stop)
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(20)
        _signal(started, signal.SIGKILL)
        return self.process.wait()


def _signal(processes, number):
    for each in processes:
        with suppress(psutil.NoSuchProcess):
            each.send_signal(number)


@contextmanager
def running(command, stop=signal.SIGTERM, **how):
    with Part(command, stop, **how) as part:
        yield part.process


def postgres_programs():
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    found = shutil.which("initdb") or max(installed, default=None)
    return found and Path(found).resolve().parent


def postgres_part(folder, durable):
    """A server that keeps its data in an empty folder, and its URL without a database's name."""
    programs, port = postgres_programs(), free_port()
    how = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    if os.geteuid() == 0:  # Postgres refuses to run as root
        shutil.chown(folder, "nobody")
        how["user"] = "nobody"
    setup = [programs / "initdb", "-D", folder, "-U", "tester", "-A", "trust", "-E", "UTF8"]
    subprocess.run([*setup, "--no-sync"], check=True, **how)
    start = [programs / "postgres", "-D", folder, "-p", port, "-h", "127.0.0.1", "-k", ""]
    probe = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
    part = Part(
        start if durable else [*start, "-F"],
        signal.SIGINT,
        lambda: subprocess.run(probe).returncode == 0,
        **how,
    )
    return part, f"postgresql://tester@127.0.0.1:{port}"


def redis_part(folder):
    """A server that saves nothing, and its URL."""
    port = free_port()
    command = ["redis-server", "--port", port, "--bind", "127.0.0.1", "--save", ""]
    return Part(command, cwd=folder, stdout=subprocess.DEVNULL), f"redis://127.0.0.1:{port}/0"


@contextmanager
def _throw_away(make):
    with tempfile.TemporaryDirectory() as folder:
        part, url = make(folder)
        with part:
            yield url


def postgres(durable):
    return _throw_away(lambda folder: postgres_part(folder, durable))


def redis():
    return _throw_away(redis_part)


def ranking(top):
    return [(r.rank, r.hash, r.validation, r.test) for r in top]
