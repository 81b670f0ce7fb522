"""Lists of text kept as two flat arrays, so that workers can map and share them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.arrays import Bytes, Longs, Rows
from nextpick.kernels.jit import inline, kernel

UNKNOWN = -1
"""The row of an id that a vocabulary lacks."""

_END_BYTE, _END = 0xFF, "\udcff"
"""UTF-8 never holds this byte. With it after each text, a list passes between Python and a kernel
in one encode or decode, which is far quicker than one for each text."""


@dataclass(frozen=True, eq=False)
class Texts:
    """Text ``i`` is the UTF-8 in ``data[offsets[i]:offsets[i + 1]]``, as in Arrow."""

    data: Bytes
    offsets: Longs

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        listed = list(texts)
        joined = "".join(listed)
        sizes = map(len, listed if joined.isascii() else map(str.encode, listed))
        offsets = np.append(0, np.fromiter(sizes, np.int64, len(listed)).cumsum())
        return cls(np.frombuffer(joined.encode(), np.uint8), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, rows: Rows) -> list[str]:
        joined = _join(self.data, self.offsets, rows).tobytes()
        return joined.decode(errors="surrogateescape").split(_END)[:-1]

    def tolist(self) -> list[str]:
        return self.take(np.arange(len(self), dtype=np.int32))


class Vocabulary(Texts):
    """Distinct ids in ascending code point order, so that row order is id order."""

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        # Unlike a set, this keeps any order that they have, which makes sorting quick.
        return super().of(sorted(dict.fromkeys(texts)))

    def find(self, ids: Texts | Iterable[str]) -> Rows:
        """Each id's row, or ``UNKNOWN``."""
        if isinstance(ids, Texts):
            if np.array_equal(ids.offsets, self.offsets) and np.array_equal(ids.data, self.data):
                return np.arange(len(ids), dtype=np.int32)
            joined = _join(ids.data, ids.offsets, np.arange(len(ids), dtype=np.int32))
        else:
            joined = np.frombuffer(_END.join([*ids, ""]).encode(errors="surrogateescape"), np.uint8)
        return _find(self.data, self.offsets, joined)

    def extended(self, ids: Iterable[str]) -> Self:
        """With ``ids`` too. Rows after a new id move."""
        wanted = list(ids)
        new = [wanted[at] for at in np.flatnonzero(self.find(wanted) == UNKNOWN)]
        return self.of([*self.tolist(), *new]) if new else self


@kernel
def _join(data: Bytes, offsets: Longs, rows: Rows) -> Bytes:
    """The texts at ``rows``, each followed by ``_END_BYTE``."""
    size = len(rows)
    for row in rows:
        size += offsets[row + 1] - offsets[row]
    joined = np.empty(size, np.uint8)
    end = 0
    for row in rows:
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            joined[np.uint64(end)] = data[at]
            end += 1
        joined[end] = _END_BYTE
        end += 1
    return joined


@inline
def _compare(left: Bytes, right: Bytes) -> int:
    for at in range(min(len(left), len(right))):
        if left[at] != right[at]:
            return -1 if left[at] < right[at] else 1
    return len(left) - len(right)


@inline
def _bisect(data: Bytes, offsets: Longs, text: Bytes) -> int:
    low, high = 0, len(offsets) - 1
    while low < high:
        middle = (low + high) // 2
        order = _compare(data[offsets[middle] : offsets[middle + 1]], text)
        if order == 0:
            return int(middle)
        if order < 0:
            low = middle + 1
        else:
            high = middle
    return UNKNOWN


@kernel
def _find(data: Bytes, offsets: Longs, joined: Bytes) -> Rows:
    ends = np.flatnonzero(joined == _END_BYTE)
    rows = np.empty(len(ends), np.int32)
    start = 0
    for n in range(len(ends)):
        rows[n] = _bisect(data, offsets, joined[start : ends[n]])
        start = ends[n] + 1
    return rows
