"""Compiling kernels and running them on threads.

Kernels release the GIL and run on an ordinary pool. Numba's own parallel loops compile slowly, and may abort when two
threads enter them at once. Work is always cut into parts that share no output, so results never depend on the pool.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
import numpy as np

from hushrec.arrays import Array

Function = TypeVar("Function", bound=Callable[..., Any])
Part = TypeVar("Part")

_WORTH_A_THREAD = 20_000


def kernel(function: Function) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"contract"})(function)
    with suppress(RuntimeError):  # with no folder to write to, each process compiles for itself
        compiled.enable_caching()
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A helper for kernels, compiled into each caller."""
    return cast(Function, numba.njit(inline="always")(function))


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS adds in another order on more threads, and its idle ones spin against ours."""
    from threadpoolctl import threadpool_limits

    return cast(AbstractContextManager[object], threadpool_limits(1, "blas"))


def thread_count() -> int:
    return int(numba.config.NUMBA_NUM_THREADS)


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="hushrec")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_all(work: Callable[[Part], object], parts: Iterable[Part]) -> None:
    """Call `work` on every part. The calling thread takes parts too, so calls may nest."""
    pending = list(parts)
    queue = iter(pending)

    def drain() -> None:
        for part in queue:
            work(part)

    helpers = [_pool(thread_count() - 1).submit(drain) for _ in range(min(thread_count(), len(pending)) - 1)]
    try:
        drain()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()


@kernel
def _nothing() -> None:
    pass


@contextmanager
def starting_numba() -> Iterator[None]:
    """A process's first kernel takes a quarter of a second to start. Spend it while the block waits for Polars."""
    helper = _pool(1).submit(_nothing)
    yield
    helper.result()


def balanced_bounds(starts: Array, parts: int) -> Array:
    """Cut rows into `parts` ranges with about as many entries each."""
    bounds = np.searchsorted(starts, np.arange(parts + 1) * (starts[-1] / parts))
    bounds[-1] = len(starts) - 1
    return np.asarray(bounds)


def _parts_for(entries: int) -> int:
    return max(1, min(thread_count(), entries // _WORTH_A_THREAD))


def run_on_rows(function: Callable[..., object], starts: Array, *arguments: object, cost: int = 1) -> None:
    """Call `function(first, last, starts, *arguments)` over all the rows of a sparse matrix."""
    bounds = balanced_bounds(starts, _parts_for(cost * int(starts[-1] + len(starts))))
    run_all(lambda span: function(*span, starts, *arguments), pairwise(bounds.tolist()))


def run_on_range(function: Callable[..., object], size: int, *arguments: object, cost: int = 1) -> None:
    """Call `function(first, last, *arguments)` over range(size). `cost` is the work per element, in dot products."""
    parts = _parts_for(size * cost)
    run_all(lambda part: function(size * part // parts, size * (part + 1) // parts, *arguments), range(parts))
