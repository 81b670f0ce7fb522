"""Chooses and sorts the largest few of many values, inside a kernel.

A *key* holds a float32 above its index, so that keys compare as the values do, with ties to the
lower index. Partitioning them needs no branch, and is several times quicker than a heap where
hundreds are kept.
"""

import numpy as np

from nextpick.arrays import Array, Longs, Rows
from nextpick.kernels.jit import inline

_LAST_INDEX = 2**31 - 1
_SHORT_RUN = 12


@inline
def _in_order(bits: np.int32) -> np.int32:
    """From a float's bits to an integer that sorts as it does, and back."""
    return np.int32(bits ^ (bits >> 31) & 0x7FFFFFFF)


@inline
def key_of(value: float, index: int) -> int:
    bits = _in_order(np.float32(value).view(np.int32))
    return int(np.int64(bits) << 32 | np.int64(_LAST_INDEX - index))


@inline
def value_of(key: int) -> np.float32:
    return np.float32(np.int32(_in_order(np.int32(key >> 32))).view(np.float32))


@inline
def index_of(key: int) -> np.uint32:
    return np.uint32(_LAST_INDEX - (key & _LAST_INDEX))


@inline
def unpack(keys: Longs, count: int, indexes: Rows, values: Array, start: int) -> None:
    for at in range(np.uint64(count)):
        indexes[np.uint64(start) + at] = index_of(keys[at])
        values[np.uint64(start) + at] = value_of(keys[at])


@inline
def _partition(keys: Longs, start: int, stop: int) -> int:
    """Put one key in its place in descending order, with the larger ones before it."""
    quarter = (stop - start) // 4
    low, middle, high = start + quarter, start + 2 * quarter, start + 3 * quarter
    pivot = max(min(keys[low], keys[high]), min(max(keys[low], keys[high]), keys[middle]))
    found_at = low if keys[low] == pivot else high if keys[high] == pivot else middle
    keys[found_at] = keys[stop - 1]

    place = np.uint64(start)
    for at in range(np.uint64(start), np.uint64(stop - 1)):
        key = keys[at]
        keys[at] = keys[place]
        keys[place] = key
        place += np.uint64(key > pivot)
    keys[stop - 1] = keys[place]
    keys[place] = pivot
    return int(np.int64(place))


@inline
def keep_largest(keys: Longs, size: int, most: int) -> int:
    """Move the ``most`` largest of the first ``size`` keys to the front. Returns how many."""
    start, stop = 0, size
    while start < most < stop:
        place = _partition(keys, start, stop)
        if place < most:
            start = place + 1
        else:
            stop = place
    return min(size, most)


@inline
def sort_descending(keys: Longs, size: int) -> None:
    """Quicksort down to short runs, and then one pass of insertion."""
    waiting = [(0, size)]
    while waiting:
        start, stop = waiting.pop()
        while stop - start > _SHORT_RUN:
            place = _partition(keys, start, stop)
            waiting.append((place + 1, stop))
            stop = place
    for at in range(1, size):
        key = keys[at]
        place = at
        while place > 0 and keys[place - 1] < key:
            keys[place] = keys[place - 1]
            place -= 1
        keys[place] = key
