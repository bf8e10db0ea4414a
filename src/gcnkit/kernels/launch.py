"""The one launcher: runs a serial kernel over ranges of rows, on as many threads as PyTorch has.

Numba's own threading would reset PyTorch's thread count and hang forked DataLoader workers.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from threading import Thread
from typing import TypeVar

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

MAX_CHUNKS = 48
CHUNK_WORK = 10_000_000  # Multiply-adds that are worth waking a thread for.
PARTIAL_SUMS = 2**21  # The most numbers that all chunks' partial sums may hold together.

Item = TypeVar("Item")
Result = TypeVar("Result")

_REGION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_FIRST_PROCESS = os.getpid()
_SUBNORMAL = 5e-324

_taken: ContextVar[int | None] = ContextVar("taken", default=None)


@contextmanager
def taking_the_threads() -> Iterator[None]:
    """Within this, and on this thread alone, PyTorch's own operators run serially.

    Its workers spin for a while after each operator, on the cores that the kernels need next.
    """
    token = _taken.set(_taken.get() or torch.get_num_threads())
    set_mkl_threads = _find_mkl_setter()
    mkl_threads = set_mkl_threads(1)
    try:
        with _openmp().limit(limits=1):
            yield
    finally:
        set_mkl_threads(mkl_threads)
        _taken.reset(token)


def chunks(
    rows: int,
    row_work: int,
    starts: np.ndarray | None = None,
    entry_work: int = 0,
    partial_size: int = 1,
    least_rows: int = 1,
) -> list[int]:
    """Cut ``rows`` into ranges of equal work; ``starts`` gives a sparse matrix's entries.

    The cuts depend on the problem alone, so sums are the same for any number of threads.
    """
    work = rows * row_work + (0 if starts is None else int(starts[-1]) * entry_work)
    if work < 2 * CHUNK_WORK:
        return [0, rows]
    affordable = max(PARTIAL_SUMS // max(partial_size, 1), 8)
    # Between chunks a thread needs Python's lock, so past the first few they are larger.
    worthwhile = min(work // CHUNK_WORK, 4 * (1 + work // (12 * CHUNK_WORK)))
    count = min(worthwhile, MAX_CHUNKS, rows // least_rows, affordable)
    if count < 2:
        return [0, rows]
    if starts is None:
        return [rows * k // count for k in range(count + 1)]
    marks = np.arange(64 * count + 1) * rows // (64 * count)
    done = marks * row_work + starts[marks] * entry_work
    inner = marks[np.searchsorted(done, np.arange(1, count) * (work / count))]
    return sorted({0, *inner.tolist(), rows})


def launch(kernel: Callable[[int, int], Result], cuts: list[int]) -> list[Result]:
    """Call ``kernel(lo, hi)`` for each range, and return the results in the ranges' order.

    Within it, subnormal numbers count as 0. A confident model's gradients have many, and Intel's
    CPUs take a hundred cycles to multiply one.
    """

    def run_flushing(lo: int, hi: int) -> Result:
        was_flushing = _SUBNORMAL == 0.0
        torch.set_flush_denormal(True)  # For this thread alone.
        try:
            return kernel(lo, hi)
        finally:
            torch.set_flush_denormal(was_flushing)

    return _run_ranges(run_flushing, cuts)


def _run_ranges(kernel: Callable[[int, int], Result], cuts: list[int]) -> list[Result]:
    if len(cuts) == 2:
        return [kernel(*cuts)]
    helpers = min(_taken.get() or torch.get_num_threads(), len(cuts) - 1) - 1
    if helpers < 1:
        return [kernel(lo, hi) for lo, hi in pairwise(cuts)]

    waiting = iter(range(len(cuts) - 1))
    held = [kernel]
    results: dict[int, Result] = {}
    errors: list[BaseException] = []

    def work(_: object = None) -> None:
        try:
            while (index := next(waiting, None)) is not None and not errors:
                results[index] = held[0](cuts[index], cuts[index + 1])
        except BaseException as error:  # It couldn't pass through OpenMP.
            errors.append(error)

    # PyTorch's workers spin after each of its operators, so it is best to give them the work.
    if not _taken.get() and os.getpid() == _FIRST_PROCESS and (parallel := _parallel_region()):
        parallel(_REGION(work), None, torch.get_num_threads(), 0)
    else:
        _share_out(work, helpers)
    held.clear()  # A helper keeps `work` a little longer, which mustn't keep the kernel's matrices.
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(cuts) - 1)]


def map_at_once(function: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    """A thread for each item. Unlike a pool's ``map``, it works after the main thread has ended."""
    token = _taken.set(len(items))
    try:
        return _run_ranges(lambda index, _: function(items[index]), list(range(len(items) + 1)))
    finally:
        _taken.reset(token)


def map_ahead(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """In order. While the caller works on one result, a spare thread makes the next."""

    def make_serially(item: Item) -> Result:
        token = _taken.set(1)
        try:
            with taking_the_threads():
                return function(item)
        finally:
            _taken.reset(token)

    coming: Future[Result] | None = None
    try:
        for index, item in enumerate(items, 1):
            result = make_serially(item) if coming is None else coming.result()
            coming = None
            if index < len(items) and (_taken.get() or torch.get_num_threads()) > 1:
                with suppress(RuntimeError):  # The pool is closed; see `_share_out`.
                    coming = _pool(os.getpid()).submit(make_serially, items[index])
            yield result
    finally:
        wait([coming] if coming else [])


def _share_out(work: Callable[[], None], helpers: int) -> None:
    """Run ``work`` on this thread and on some of our own, until one of them finds none left."""
    futures = []
    try:
        for _ in range(helpers):
            futures.append(_pool(os.getpid()).submit(work))
    except RuntimeError:  # Python closes every pool when the main thread ends, while others go on.
        _share_out_once(work, helpers)
    else:
        work()
    wait([future for future in futures if not future.cancel()])


def _share_out_once(work: Callable[[], None], helpers: int) -> None:
    """With new threads, as far as the system still starts any."""
    started = []
    with suppress(RuntimeError):
        for _ in range(helpers):
            thread = Thread(target=work)
            thread.start()
            started.append(thread)
    work()
    for thread in started:
        thread.join()


@cache
def _parallel_region() -> Callable[..., object] | None:
    """Calls a function on each of PyTorch's own threads. A forked child has none of them."""
    if sys.platform != "linux":
        return None
    return getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


@cache
def _find_mkl_setter() -> Callable[[int], int]:
    """The MKL within PyTorch keeps a count of its own, by which its products round differently."""
    library = ctypes.CDLL(torch._C.__file__) if sys.platform == "linux" else None
    return getattr(library, "MKL_Set_Num_Threads_Local", lambda count: count)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(MAX_CHUNKS, thread_name_prefix="gcnkit")
