"""Sparse matrices cut to each row's largest entries, at a cost in proportion to the data.

The product is a kernel of our own because sparse-dot-topn is slower, cannot skip the diagonal,
and does not give ties to the lower column.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from nextpick.arrays import Array, Floats, Longs, Out, Rows
from nextpick.engine.ranker.candidates import prefetch
from nextpick.kernels.jit import inline, kernel
from nextpick.kernels.selection import keep_largest, key_of, sort_descending, unpack
from nextpick.model.links import WeightedLinks
from nextpick_training.threads import in_threads, row_ranges

if TYPE_CHECKING:  # It brings torch, which finding bundles does not need.
    from nextpick_training.models.ops.sparse import Matrix

_FREE_WORK = 200_000_000
"""So many multiplications are allowed however small the data is."""
_WORK_PER_PAIR = 128
_AHEAD = 3


def as_links(matrix: Matrix) -> WeightedLinks:
    matrix = matrix.tocsr()
    return WeightedLinks(
        matrix.indptr.astype(np.int64, copy=False),
        matrix.indices.astype(np.int32, copy=False),
        matrix.data.astype(np.float32, copy=False),
    )


def as_matrix(links: WeightedLinks, n_columns: int) -> Matrix:
    index_type = np.int32 if len(links.targets) < 2**31 else np.int64
    arrays = links.weights, links.targets, links.offsets.astype(index_type)
    return sparse.csr_array(arrays, shape=(len(links.offsets) - 1, n_columns))


def offsets_of(counts: Array) -> Longs:
    return np.append(0, counts.cumsum(dtype=np.int64))


def merged(first: Matrix, second: Matrix) -> Matrix:
    """The sum of two matrices that have no row in common."""
    if not second.nnz:
        return first
    n_rows = first.shape[0]
    rows = np.arange(n_rows) + n_rows * (np.diff(second.indptr) > 0)
    return sparse.vstack([first, second], format="csr")[rows]


def scale_rows(matrix: Matrix, power: float) -> Matrix:
    """Each row divided by its length to the ``power``."""
    links = as_links(matrix)
    scaled = WeightedLinks(links.offsets, links.targets.copy(), _scaled_rows(links, power))
    return as_matrix(scaled, matrix.shape[1])


@kernel
def _scaled_rows(links: WeightedLinks, power: float) -> Floats:
    offsets, _, values = links
    scaled = np.empty(len(values), np.float32)
    for row in range(len(offsets) - 1):
        squares = 0.0
        for at in range(offsets[row], offsets[row + 1]):
            squares += values[at] ** 2
        scale = max(squares, 1e-18) ** (-power / 2)
        for at in range(offsets[row], offsets[row + 1]):
            scaled[at] = values[at] * scale
    return scaled


def scale_columns(matrix: Matrix, factors: Array) -> Matrix:
    scaled = matrix.tocsr().astype(np.float32)
    scaled.data *= factors.astype(np.float32)[scaled.indices]
    scaled.eliminate_zeros()
    return scaled


def strongest_first(matrix: Matrix) -> WeightedLinks:
    """Each row's entries, which are positive, in descending order, and equal ones by column."""
    links = as_links(matrix.copy())
    _sort_rows(*links)
    return links


@kernel
def _sort_rows(offsets: Longs, columns: Out[Rows], values: Out[Floats]) -> None:
    for row in range(len(offsets) - 1):
        start = offsets[row]
        keys = np.empty(offsets[row + 1] - start, np.int64)
        for at in range(len(keys)):
            keys[at] = key_of(values[start + at], columns[start + at])
        sort_descending(keys, len(keys))
        unpack(keys, len(keys), columns, values, start)


def top_k(matrix: Matrix, k: int) -> Matrix:
    """Each row's ``k`` largest positive entries."""
    return as_matrix(WeightedLinks(*_top_k(as_links(matrix), k)), matrix.shape[1])


@kernel
def _top_k(links: WeightedLinks, k: int) -> tuple[Longs, Rows, Floats]:
    offsets, columns, values = links
    sizes = offsets[1:] - offsets[:-1]
    kept_offsets = np.zeros(len(offsets), np.int64)
    kept_columns = np.empty(np.minimum(sizes, k).sum(), np.int32)
    kept_values = np.empty(len(kept_columns), np.float32)
    keys = np.empty(sizes.max() if len(sizes) else 0, np.int64)
    for row in range(len(sizes)):
        n_keys = 0
        for at in range(offsets[row], offsets[row + 1]):
            keys[n_keys] = key_of(values[at], columns[at])
            n_keys += values[at] > 0
        count = keep_largest(keys, n_keys, k)
        unpack(keys, count, kept_columns, kept_values, kept_offsets[row])
        kept_offsets[row + 1] = kept_offsets[row] + count
    return kept_offsets, kept_columns[: kept_offsets[-1]], kept_values[: kept_offsets[-1]]


def top_k_product(left: Matrix, right: Matrix, k: int, skip_diagonal: bool = False) -> Matrix:
    """``top_k(left @ right, k)``, for a positive ``left``. On large data, each row of ``right`` is
    cut short first."""
    n_columns = right.shape[1]
    longest_row = max(_WORK_PER_PAIR, _FREE_WORK // max(left.nnz, 1))
    lefts = as_links(left)
    rights = as_links(top_k(right, longest_row))

    # Each row has room for as many entries as it can come to, so threads write side by side.
    n_terms = _count_terms(lefts, rights)
    starts = offsets_of(n_terms.clip(max=min(k, n_columns)))
    counts = np.empty(len(n_terms), np.int64)
    columns = np.empty(starts[-1], np.int32)
    values = np.empty(starts[-1], np.float32)

    def multiply(rows: slice) -> None:
        shape = rows.start, rows.stop, n_columns
        _multiply(lefts, rights, *shape, skip_diagonal, starts, counts, columns, values)

    in_threads(multiply, row_ranges(offsets_of(n_terms + np.diff(starts) * 8)))
    return as_matrix(closed_up(starts, counts, columns, values), n_columns)


def cosine_neighbours(vectors: Matrix, k: int, power: float = 1.0) -> Matrix:
    """Each row's ``k`` nearest other rows. A ``power`` below 1 favours the long ones."""
    scaled = scale_rows(vectors, power)
    return top_k_product(scaled, scaled.T, k, skip_diagonal=True)


def closed_up(starts: Longs, counts: Longs, columns: Rows, values: Floats) -> WeightedLinks:
    """Rows that have ``counts`` entries from ``starts`` on, with the gaps closed in place."""
    offsets = offsets_of(counts)
    _move_rows(starts, offsets, columns, values)
    return WeightedLinks(offsets, columns[: offsets[-1]], values[: offsets[-1]])


@kernel
def _move_rows(starts: Longs, offsets: Longs, columns: Out[Rows], values: Out[Floats]) -> None:
    for row in range(len(offsets) - 1):
        gap = np.uint64(starts[row] - offsets[row])
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            columns[at] = columns[at + gap]
            values[at] = values[at + gap]


@kernel
def _count_terms(left: WeightedLinks, right: WeightedLinks) -> Longs:
    offsets, middles, _ = left
    sizes = right.offsets[1:] - right.offsets[:-1]
    n_terms = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(n_terms)):
        for at in range(offsets[row], offsets[row + 1]):
            n_terms[row] += sizes[middles[at]]
    return n_terms


@inline
def _span(offsets: Longs, row: int) -> tuple[np.uint64, np.uint64]:
    return np.uint64(offsets[row]), np.uint64(offsets[row + 1])


@kernel
def _multiply(
    left: WeightedLinks,
    right: WeightedLinks,
    first_row: int,
    last_row: int,
    n_columns: int,
    skip_diagonal: bool,
    starts: Longs,
    counts: Out[Longs],
    columns: Out[Rows],
    values: Out[Floats],
) -> None:
    """Gustavson's product, a row at a time, keeping the largest sums that each has room for."""
    left_offsets, left_columns, left_values = left
    right_offsets, right_columns, right_values = right
    sums = np.zeros(n_columns, np.float32)
    touched = np.empty(n_columns + 1, np.uint32)
    keys = np.empty(n_columns, np.int64)
    for row in range(first_row, last_row):
        n_touched = np.uint64(0)
        for at in range(left_offsets[row], left_offsets[row + 1]):
            coming = left_columns[min(at + _AHEAD, len(left_columns) - 1)]
            start, stop = _span(right_offsets, coming)
            prefetch(right_columns, start, stop, 1)
            prefetch(right_values, start, stop, 1)
            start, stop = _span(right_offsets, left_columns[at])
            weight = left_values[at]
            for link in range(start, stop):
                column = np.uint32(right_columns[link])
                term = weight * right_values[link]
                if term > 0:
                    # Always written, and kept only for a new column, which spares a branch.
                    touched[n_touched] = column
                    n_touched += np.uint64(np.float32(sums[column]).view(np.int32) == 0)
                    sums[column] += term

        skipped = row if skip_diagonal else -1
        n_keys = 0
        for place in range(n_touched):
            column = touched[place]
            keys[np.uint64(n_keys)] = key_of(sums[column], column)
            n_keys += column != skipped
            sums[column] = 0
        counts[row] = keep_largest(keys, n_keys, starts[row + 1] - starts[row])
        unpack(keys, counts[row], columns, values, starts[row])
