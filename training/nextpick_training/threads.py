"""Runs kernels on as many threads as torch has. Kernels release the GIL, and are serial inside.

Importing torch takes a second, which a command that does not train should not wait for.
"""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from nextpick.arrays import Array

Part = TypeVar("Part")
Result = TypeVar("Result")

_LEAST_WORK = 20_000
"""With fewer entries of a sparse table than this, a thread costs more than it saves."""
_BATCH = 256


def in_threads(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """``work`` of each part, in the parts' order. No two parts may write to the same place."""
    n_threads = min(_thread_count(), len(parts))
    if n_threads <= 1:
        return [work(part) for part in parts]
    # Each thread keeps torch to itself, or there would be the square of that many.
    usual = _thread_count()
    try:
        with ThreadPoolExecutor(n_threads, initializer=_give_torch, initargs=(1,)) as pool:
            return list(pool.map(work, parts))
    finally:
        _give_torch(usual)


def _thread_count() -> int:
    """torch's, or about what it would choose."""
    if torch := sys.modules.get("torch"):
        return int(torch.get_num_threads())
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(int(wanted), 1) if wanted.isdecimal() else len(os.sched_getaffinity(0))


def _give_torch(n_threads: int) -> None:
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(n_threads)


def n_parts_for(n_entries: int) -> int:
    """How many threads so many entries of a sparse table are worth."""
    return min(max(n_entries // _LEAST_WORK, 1), _thread_count())


def batches_of(requests: Sequence[Part]) -> list[Sequence[Part]]:
    """As many in each as do well to share one of the engine's scans."""
    return [requests[start : start + _BATCH] for start in range(0, len(requests), _BATCH)]


def row_ranges(offsets: Array) -> list[slice]:
    """The rows of a sparse table, in a range for each thread. The ranges have equal work."""
    work_before = offsets - offsets[0] + np.arange(len(offsets))
    n_ranges = n_parts_for(int(work_before[-1]))
    bounds = work_before.searchsorted(np.linspace(0, work_before[-1], n_ranges + 1))
    return [slice(start, stop) for start, stop in pairwise(bounds.tolist())]
