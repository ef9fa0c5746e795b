"""The service in this process, with a thread that works on this client's searches alone."""

import atexit
import threading
from collections.abc import Iterator

from laddernas.documents import Action, Search
from laddernas.search.options import SearchOptions
from laddernas.service import Service
from laddernas.settings import Settings
from laddernas.worker.embedded import Engine

WATCH_SECONDS = 0.25


class Embedded(Service):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._own: set[str] = set()
        self._engine = Engine(self.store, only=self._own)
        self._thread: threading.Thread | None = None
        self.holder = self._engine.coordinator.name

    def submit(
        self, key: str, options: SearchOptions, idempotency_key: str | None = None
    ) -> Search:
        return self._work_on(super().submit(key, options, idempotency_key))

    def act(self, search_id: str, action: Action) -> Search:
        return self._work_on(super().act(search_id, action))

    def watch(self, search_id: str) -> Iterator[Search]:
        while (search := self.status(search_id)).active:
            yield search
            if self._engine.ran_dry.wait(WATCH_SECONDS):
                self._engine.ran_dry.clear()
        yield search

    def close(self) -> None:
        atexit.unregister(self.close)
        if self._thread is not None:
            self._engine.stopping.set()
            self._thread.join()
        super().close()

    def _work_on(self, search: Search) -> Search:
        if search.active:
            self._own.add(search.id)
            if self._thread is None or not self._thread.is_alive():
                self._engine.stopping.clear()
                self._thread = threading.Thread(target=self._engine.run, name="engine", daemon=True)
                self._thread.start()
                atexit.register(self.close)
        return search
