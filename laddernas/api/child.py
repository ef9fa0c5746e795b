"""Heavy calls in a process of their own, so that the API keeps answering and its memory small."""

from __future__ import annotations

import asyncio
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from fastapi import HTTPException

from laddernas.service import Service
from laddernas.settings import Settings

Answer = TypeVar("Answer")
AT_ONCE = 2


class Children:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turn = asyncio.Semaphore(AT_ONCE)

    async def call(self, method: Callable[..., Answer], *arguments: Any) -> Answer:
        """Run a method of `Service`."""
        async with self._turn:
            pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            try:
                return await asyncio.wrap_future(
                    pool.submit(_call, self._settings, method, arguments)
                )
            except BrokenProcessPool:
                message = "The process that read the graph died, most likely for lack of memory."
                raise HTTPException(503, message) from None
            finally:
                pool.shutdown(wait=False)


def _call(settings: Settings, method: Callable[..., Answer], arguments: tuple) -> Answer:
    return method(Service(settings), *arguments)
