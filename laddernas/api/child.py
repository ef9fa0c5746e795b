"""Heavy calls in a process of their own, so that the API keeps answering and its memory small."""

import asyncio
import multiprocessing
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from traceback import format_exc
from typing import Any

import psutil
from fastapi import HTTPException, Request
from starlette.concurrency import run_in_threadpool

from laddernas.errors import InputError
from laddernas.service import Service
from laddernas.settings import Settings

AT_ONCE = 2
WATCH_SECONDS = 0.05


class Children:
    def __init__(self, service: Service) -> None:
        self._store = service.store
        self._turn = asyncio.Semaphore(AT_ONCE)

    async def call[Answer](
        self,
        method: Callable[..., Answer],
        *arguments: Any,
        memory: int | None = None,
        asker: Request | None = None,
    ) -> Answer:
        """Run a method of `Service`. It is stopped past `memory` bytes, or if `asker` hangs up."""
        context = multiprocessing.get_context("spawn")
        async with self._turn:
            ours, theirs = context.Pipe(duplex=False)
            with ours, self._store.files.scratch() as scratch:
                work = (theirs, self._store.settings, scratch, method, arguments)
                child = context.Process(target=_answer, args=work, daemon=True)
                with theirs:
                    await run_in_threadpool(child.start)
                try:
                    while not ours.poll():
                        _check_memory(child.pid, memory)
                        if asker and await asker.is_disconnected():
                            raise HTTPException(499, "The client has gone.")
                        await asyncio.sleep(WATCH_SECONDS)
                    answer = await run_in_threadpool(ours.recv)
                except EOFError:
                    message = "The process that read the graph died, maybe for lack of memory."
                    raise HTTPException(503, message) from None
                finally:
                    child.kill()
                    await run_in_threadpool(child.join)
        if isinstance(answer, Exception):
            raise answer
        return answer


def _check_memory(pid: int | None, most: int | None) -> None:
    with suppress(psutil.NoSuchProcess):
        if most is not None and psutil.Process(pid).memory_info().rss > most:
            raise InputError(
                f"This upload takes over {most >> 20:,} MiB of memory, which is out of all "
                "proportion to its size. If it is real data, send it without compression."
            )


def _answer(
    pipe: Connection, settings: Settings, scratch: Path, method: Callable, arguments: tuple
) -> None:
    tempfile.tempdir = str(scratch)  # which the API removes, however this process ends
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        answer = method(Service(settings), *arguments)
    except Exception as error:
        error.add_note(format_exc())
        answer = error
    pipe.send(answer)


def _end_with_parent() -> None:
    parent: Any = multiprocessing.parent_process()
    wait([parent.sentinel])
    os._exit(1)
