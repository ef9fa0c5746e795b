"""Many who watch one search ask the same things at once. They share one reading."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool


class Reading(NamedTuple):
    value: Any
    json: bytes


class SharedReads:
    """This is no cache: whoever asks gets a reading that began after they asked."""

    def __init__(self) -> None:
        self._running: dict[Hashable, asyncio.Task[Reading]] = {}
        self._next: dict[Hashable, asyncio.Task[Reading]] = {}

    async def read(self, *call: Any) -> Reading:
        """`call` is a blocking function and its arguments."""
        if call not in self._next:
            self._next[call] = asyncio.create_task(self._run(call))
        return await asyncio.shield(self._next[call])

    async def _run(self, call: tuple) -> Reading:
        if call in self._running:
            await asyncio.wait([self._running[call]])
        self._running[call] = self._next.pop(call)
        try:
            return await run_in_threadpool(_read, *call)
        finally:
            del self._running[call]


def _read(function: Callable[..., Any], *arguments: Any) -> Reading:
    value = function(*arguments)
    return Reading(value, to_json(value))
