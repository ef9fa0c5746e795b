"""What a time is compared with: the machine's matrix rate and bandwidth, and counted products."""

import time
from collections.abc import Callable
from functools import cache

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from laddernas.models.fast import fast_dtype

Row = tuple[str, float, float, str]  # the work, its seconds, its yardstick's seconds and name


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least wall time."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


@cache
def matrix_rate(dtype: torch.dtype, threads: int) -> float:
    """Operations a second. The caller has set `threads`."""
    a = torch.randn(1024, 1024, dtype=dtype)
    return 2 * len(a) ** 3 / seconds(lambda: a @ a, 5)


@cache
def bandwidth() -> float:
    """Bytes a second, read plus written, in a copy that no cache holds."""
    a, b = torch.ones(2, 1 << 25)
    return 2 * a.nbytes / seconds(lambda: b.copy_(a), 5)


class Arithmetic(TorchDispatchMode):
    """Counts the operations in this thread's dense and sparse products."""

    operations = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name = function.overloadpacket.__name__.strip("_")
        if name in ("mm", "bmm", "addmm", "baddbmm"):
            left, right = arguments[-2:]
            self.operations += 2 * left.numel() * right.shape[-1]
        elif name in ("embedding_bag", "embedding_bag_forward_only"):
            self.operations += 2 * arguments[0].shape[1] * len(arguments[1])
        return function(*arguments, **options or {})

    def floor(self) -> float:
        return self.operations / matrix_rate(fast_dtype("cpu"), torch.get_num_threads())
