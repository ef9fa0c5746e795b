"""Whole installations, whose parts can be made to fail. The tests and the benchmarks share them."""

import json
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import sqlalchemy as sa

from laddernas import Client
from laddernas.settings import Settings
from laddernas.store.store import Store
from tests.service import parts
from tests.service.parts import LADDERNAS, Part, eventually

SECRET = "no-log-may-show-this"


class Disk:
    """A folder that can be filled: a small file system of its own, if we may mount one."""

    def __init__(self, folder, stack, may_mount):
        self.folder = folder
        folder.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=1g", "tmpfs", folder]
        self.real = may_mount and subprocess.run(mount, stderr=subprocess.DEVNULL).returncode == 0
        if self.real:
            stack.callback(subprocess.run, ["umount", "--lazy", folder], check=True)

    @contextmanager
    def full(self, writers):
        """Where it cannot be really full, its `writers` get a limit on the size of their files."""

        def leave(room):
            if self.real:
                size = shutil.disk_usage(self.folder).used + room
                remount = ["mount", "-o", f"remount,size={size}", self.folder]
                return subprocess.run(remount).returncode == 0
            for process in (each for part in writers for each in parts.family(part.process)):
                limit = ["prlimit", f"--pid={process.pid}", f"--fsize={room}:"]
                with suppress(psutil.NoSuchProcess):
                    subprocess.run(limit, user=process.uids().real)
            return True

        eventually(lambda: leave(0))  # refused if more was written meanwhile
        try:
            yield
        finally:
            eventually(lambda: leave(1 << 30))


class Installation:
    """`laddernas serve` on SQLite or, with `coordinators`, a deployment on Postgres and Redis."""

    def __init__(self, stack, workers=0, coordinators=0, on_disk=False, **settings):
        self._stack, self._logs = stack, []
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._folder.chmod(0o755)  # Postgres runs as another user
        self.disk = Disk(self._folder / "home", stack, not on_disk)
        settings |= {"home": self.disk.folder, "token": SECRET}
        if coordinators:
            self.database_disk = Disk(self._folder / "postgres", stack, not on_disk)
            self.postgres, server = parts.postgres_part(self.database_disk.folder, durable=on_disk)
            self.redis, settings["broker_url"] = parts.redis_part(self._folder)
            settings["database_url"] = server.replace("@", f":{SECRET}@") + "/postgres"
            stack.enter_context(self.postgres)
            stack.enter_context(self.redis)
        self.env = parts.environment(**settings) | {"OMP_NUM_THREADS": "1"}
        self.store = Store(Settings(**settings))
        stack.callback(self.store.engine.dispose)
        self.store.migrate()

        port = parts.free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.api = self.start(LADDERNAS, "serve", "--port", port)
        self.coordinators = [self.start(LADDERNAS, "coordinator") for _ in range(coordinators)]
        self.workers = [self.start(LADDERNAS, "worker") for _ in range(workers)]
        self.settle()
        self.client = stack.enter_context(Client(self.url, token=SECRET))
        self.dataset = self.client.add_dataset("example").id

    def start(self, *command):
        self._logs.append(self._folder / f"{len(self._logs)}.log")
        log = self._stack.enter_context(self._logs[-1].open("ab"))
        return self._stack.enter_context(
            Part(command, env=self.env, stdout=subprocess.DEVNULL, stderr=log)
        )

    def settle(self):
        """Wait until every part is ready."""
        eventually(lambda: parts.answers(self.url))
        for part in self.coordinators + self.workers:
            eventually(lambda part=part: self.greeting(part))

    def log_lines(self):
        return [line for log in self._logs for line in log.read_text().split("\n")[:-1]]

    def greeting(self, part):
        """The record in which a part's present process said that it is ready, and its name."""
        pids = {process.pid for process in parts.family(part.process)}
        records = (json.loads(line) for line in self.log_lines() if '"Ready to' in line)
        return next((record for record in records if record["pid"] in pids), None)

    def get(self, path):
        return httpx.get(self.url + path, headers={"Authorization": f"Bearer {SECRET}"}, timeout=60)

    def sql(self, statement, **values):
        """The first row, if there is one."""
        with self.store.engine.begin() as connection:
            result = connection.execute(sa.text(statement), values)
            return result.first() if result.returns_rows else None
