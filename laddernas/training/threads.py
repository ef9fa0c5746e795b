"""How a training process uses its cores and its heap."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import torch

THREADS = torch.get_num_threads()  # read before anything here changes it


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Run the calling thread's torch operations on this many threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def spread[T, R](work: Callable[[T], R], items: Sequence[T], apart: bool = True) -> Iterator[R]:
    """The results of `work` on the items, in order: each on one core if `apart`, else on all.

    Small products do not share out well, and a result then does not depend on the number of cores.
    """
    if apart:
        return _pool().map(work, items)
    return map(torch_threads(THREADS)(work), items)


@cache
def _pool() -> ThreadPoolExecutor:
    def start() -> None:
        torch.get_num_threads()  # torch sets a thread up on first use, undoing the next line
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)

    return ThreadPoolExecutor(THREADS, "trainer", start)


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse large blocks: faulting each temporary in anew costs more than filling it."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in ((trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32)):
            ctypes.CDLL(None).mallopt(option, megabytes << 20)
