"""The quick scan over vectors.

A sample gives each query a threshold a little below its best scores. FAISS lists the entries whose
four-bit bounds are above that, and float32 sifts them.
"""

import math

import numpy as np

from nextpick.arrays import Doubles, Floats, Out, Rows, TwoD, Words
from nextpick.kernels.bitset import allows
from nextpick.kernels.heap import NO_ROW, sort_best_first
from nextpick.kernels.jit import kernel
from nextpick.search.scan import Queries, Scan, Shortlist
from nextpick.search.vectors.bounds import rounding_error, shortlist_width
from nextpick.search.vectors.codes import (
    QUERIES_IN_A_PASS,
    CodedQueries,
    Listed,
    VectorCodes,
    code_queries,
)
from nextpick.search.vectors.faiss_settings import BLAS_FROM
from nextpick.search.vectors.filtered_scan import offer_products
from nextpick.search.vectors.sample import Sample, nth_best_scores, share_above
from nextpick.store.index_cache import IndexCache

WIDEST_ALONE = 1 / 5
WIDEST_IN_A_BATCH = 1 / 10
"""To list a larger share of the entries costs more than a pass in float32."""
_LISTED_PER_KEPT = 12
"""That pass also has a heap, each place in which costs as much as listing so many."""
_SEARCHED_AT_ONCE = 4 * QUERIES_IN_A_PASS
"""This bounds the memory of FAISS's lists."""


class _SampleRank:
    """Which of the sample's best scores is just below a query's best in the whole catalogue.

    That differs between models, so it is learned from the searches. It changes no answer.
    """

    _MISSED_SHARE = 0.01
    _STEP = 1.1
    _MOST_STEPS = 4

    def __init__(self) -> None:
        self._factor = 1.5

    def __call__(self, depth: int) -> int:
        return min(math.ceil(self._factor * depth**0.7) + 1, shortlist_width(depth))

    def learn(self, n_queries: int, n_missed: int) -> None:
        steps = min(n_missed - self._MISSED_SHARE * n_queries, self._MOST_STEPS)
        self._factor = min(max(self._factor * self._STEP**steps, 0.1), 10)


class CodedScan:
    def __init__(
        self, vectors: Floats, max_norm: float, fallback: Scan, index_cache: IndexCache
    ) -> None:
        self._vectors = vectors
        self._max_norm = max_norm
        self._fallback = fallback
        self._codes = VectorCodes.build(vectors, max_norm, index_cache)
        self._sample = Sample.of(vectors, index_cache)
        self._rank = _SampleRank()

    def __call__(self, queries: Queries, depth: int, n_excluded: int) -> Shortlist:
        points, allowed = queries.points, queries.allowed
        width = shortlist_width(depth)
        n_entries = len(self._vectors)
        widest = WIDEST_ALONE if len(points) < BLAS_FROM else WIDEST_IN_A_BATCH
        if width > widest * n_entries:
            return self._fallback(queries, depth, n_excluded)
        coded, share_listed = _prepare(
            self._sample, self._codes.levels, self._max_norm, points, allowed, self._rank(depth)
        )
        if share_listed > widest + _LISTED_PER_KEPT * width / n_entries:
            return self._fallback(queries, depth, n_excluded)

        rows = np.empty((len(points), width), np.int32)
        bounds = np.empty(rows.shape)
        n_missed = 0
        for first in range(0, len(points), _SEARCHED_AT_ONCE):
            listed = self._codes.search(coded.weights[first : first + _SEARCHED_AT_ONCE])
            n_missed += _sift(
                self._vectors, points, allowed, coded, listed, first, depth, rows, bounds
            )
        self._rank.learn(len(points), n_missed)
        return Shortlist(rows, bounds)


@kernel
def _prepare(
    sample: Sample,
    levels: TwoD[Floats],
    max_norm: float,
    points: TwoD[Floats],
    allowed: TwoD[Words],
    rank: int,
) -> tuple[CodedQueries, float]:
    """The queries for FAISS, and about what share of the entries it would list for them."""
    thresholds = nth_best_scores(sample, points, allowed, rank).astype(np.float64)
    coded = code_queries(points, thresholds, levels, max_norm)
    total_share = 0.0
    for q in range(len(points)):
        if coded.thresholds[q] == np.inf:
            return coded, np.inf
        least_listed = coded.thresholds[q] - coded.usual_excesses[q]
        total_share += share_above(sample, points, q, least_listed)
    return coded, total_share / len(points)


@kernel
def _sift(
    vectors: TwoD[Floats],
    points: TwoD[Floats],
    allowed: TwoD[Words],
    coded: CodedQueries,
    listed: Listed,
    first: int,
    depth: int,
    rows: Out[TwoD[Rows]],
    bounds: Out[TwoD[Doubles]],
) -> int:
    """Write the shortlists of the queries from ``first`` on. Counts the thresholds too high."""
    _, thresholds, scales, usual_excesses = coded
    starts, listed_rows, sums = listed
    heap_keys = np.empty(rows.shape[1], np.float32)
    chosen = np.empty(len(listed_rows), np.int32)
    n_missed = 0
    for q in range(first, first + len(starts) - 1):
        bits, heap_rows = allowed[q], rows[q]
        heap_keys[:] = -np.inf
        heap_rows[:] = NO_ROW
        # Those likely to beat the threshold come first. Most others cannot then beat the heap.
        highest = np.inf
        lowest = usual_excesses[q] / scales[q]
        for _ in range(2):
            count = 0
            for at in range(starts[q - first], starts[q - first + 1]):
                row = listed_rows[at]
                chosen[count] = row
                count += (lowest <= sums[at]) & (sums[at] < highest) & allows(bits, row)
            offer_products(vectors, points, q, chosen, count, heap_keys, heap_rows)
            highest = lowest
            lowest = (heap_keys[0] - thresholds[q]) / scales[q]

        sort_best_first(heap_keys, heap_rows)
        # The scale is the product of the two norms.
        rounding = rounding_error(points.shape[1], scales[q], 1.0)
        for at in range(len(heap_keys)):
            bounds[q, at] = max(heap_keys[at] + rounding, thresholds[q])
        n_missed += thresholds[q] >= heap_keys[depth - 1]
    return n_missed
