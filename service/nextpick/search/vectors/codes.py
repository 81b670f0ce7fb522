"""Vectors at four bits a dimension, in a FAISS fast-scan index.

Each coordinate is rounded to one of 16 levels. A further code is at least how far that moved the
whole vector, so for a query q of unit length, q·x ≤ q·(rounded x) + that error. FAISS sums the
right side from one table of 16 bytes for each code, and lists the sums above 0. The last code is
always 1, so that each query can subtract a threshold of its own.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import faiss
import numpy as np

from nextpick.arrays import Bytes, Doubles, Floats, Longs, TwoD, Words
from nextpick.kernels.jit import inline, kernel, kernel_reordered
from nextpick.model.scores import inner_product
from nextpick.search.vectors.faiss_settings import one_thread
from nextpick.store.index_cache import IndexCache

LEVELS = 16
MOST_DIMENSIONS = 252
"""With more, FAISS would coarsen its tables to keep their sum within 16 bits."""
USUAL_NORMS = (1e-15, 1e15)
"""Between these, products of vectors are far from both ends of float32."""
QUERIES_IN_A_PASS = 6
"""So many share one pass over the codes."""
_SAMPLE_SIZE = 32_768
_FITTING_ROUNDS = 60
_ERROR_QUANTILES = 1 - np.linspace(1, 0, LEVELS + 1)[1:] ** 3
"""They crowd at the top, so that few entries are given the largest error."""
_MEDIAN_ERROR = int(np.searchsorted(_ERROR_QUANTILES, 0.5))


class CodedQueries(NamedTuple):
    """An entry with the sum s scores at most ``threshold + s * scale``, and one that FAISS does not
    list at most ``threshold``. Where the codes cannot tell, that is +inf."""

    weights: TwoD[Floats]
    thresholds: Doubles
    scales: Doubles
    usual_excesses: Doubles
    """By how much a typical entry's bound is above its score."""


class Listed(NamedTuple):
    """Query ``q`` has ``rows[starts[q]:starts[q + 1]]``, in no order."""

    starts: Words
    rows: Longs
    sums: Floats


@dataclass(frozen=True, eq=False)
class VectorCodes:
    levels: Floats
    """For each code, ascending, in units of the longest vector."""
    _index: Any

    @classmethod
    def build(cls, vectors: Floats, max_norm: float, index_cache: IndexCache) -> Self:
        levels = index_cache.get("levels-1", lambda: _levels(vectors, max_norm))
        table = index_cache.get("codes-3", lambda: _encode(vectors, levels, 1 / max_norm))
        codes, error_levels = table[: -4 * LEVELS], table[-4 * LEVELS :].copy().view(np.float32)
        levels = np.vstack([levels, error_levels, np.ones_like(error_levels)])
        return cls(levels, _fast_scan_index(levels, codes))

    def search(self, weights: Floats) -> Listed:
        """The entries whose sums are above 0."""
        found = faiss.RangeSearchResult(len(weights))
        with one_thread():
            self._index.range_search_c(len(weights), faiss.swig_ptr(weights), 0.0, found)
        starts = faiss.rev_swig_ptr(found.lims, len(weights) + 1).copy()
        total = int(starts[-1])
        rows = faiss.rev_swig_ptr(found.labels, total).copy()
        return Listed(starts, rows, faiss.rev_swig_ptr(found.distances, total).copy())


@inline
def code_queries(
    points: Floats, thresholds: Doubles, levels: Floats, max_norm: float
) -> CodedQueries:
    """Queries that list every entry whose score may be above about its threshold."""
    n_queries, d = points.shape
    weights = np.zeros((n_queries, d + 2), np.float32)
    weights[:, d] = 1
    reached = np.full(n_queries, np.inf)
    scales = np.ones(n_queries)
    usual_excesses = np.full(n_queries, np.inf)
    # This covers float32: here, in FAISS and in the codes.
    rounding = 2e-6 * (d + 4)
    for q in range(n_queries):
        norm = math.sqrt(inner_product(points[q], points[q]))
        if not USUAL_NORMS[0] < norm < USUAL_NORMS[1]:
            continue
        for k in range(d):
            weights[q, k] = points[q, k] / norm
        least_sum = 0.0
        greatest_sum = 0.0
        widest = 0.0
        for k in range(d + 1):
            first = float(weights[q, k]) * levels[k, 0]
            last = float(weights[q, k]) * levels[k, -1]
            least_sum += min(first, last)
            greatest_sum += max(first, last)
            widest = max(widest, abs(last - first))
        if widest < rounding:
            continue

        # FAISS rounds each table's values to the nearest 255th of the widest table's range.
        slack = (d + 1) / 2 * widest / 255 + rounding
        scales[q] = norm * max_norm
        # It also holds the threshold in 16 bits, which would wrap outside the range of the sums.
        lowered = min(max(thresholds[q] / scales[q] - slack, least_sum + rounding), greatest_sum)
        weights[q, d + 1] = -lowered
        reached[q] = (lowered + slack) * scales[q]
        usual_excesses[q] = (levels[d, _MEDIAN_ERROR] + slack) * scales[q]
    return CodedQueries(weights, reached, scales, usual_excesses)


def _levels(vectors: Floats, max_norm: float) -> Floats:
    """They fit the longer half of a sample, since it is long vectors that come near the best."""
    sample = vectors[:: math.ceil(len(vectors) / _SAMPLE_SIZE)] / np.float32(max_norm)
    longer = sample[np.linalg.norm(sample, axis=1).argsort()[len(sample) // 2 :]]
    return _fit_levels(np.sort(np.ascontiguousarray(longer.T)))


@kernel
def _fit_levels(ordered: TwoD[Floats]) -> Floats:
    """Lloyd's algorithm on each line of ascending values."""
    n_values = ordered.shape[1]
    all_levels = np.empty((len(ordered), LEVELS), np.float32)
    for k, values in enumerate(ordered):
        totals = np.zeros(n_values + 1)
        totals[1:] = values.astype(np.float64).cumsum()
        levels = np.linspace(values[0], values[-1], LEVELS)
        for _ in range(_FITTING_ROUNDS):
            start = 0
            for level in range(LEVELS):
                stop = n_values
                if level + 1 < LEVELS:
                    stop = np.searchsorted(values, (levels[level] + levels[level + 1]) / 2)
                if stop > start:
                    levels[level] = (totals[stop] - totals[start]) / (stop - start)
                    start = stop
        all_levels[k] = np.sort(levels)
    return all_levels


@inline
def _error_levels(errors: Floats) -> Floats:
    sample = np.sort(errors[:: math.ceil(len(errors) / _SAMPLE_SIZE)])
    levels = sample[(_ERROR_QUANTILES * (len(sample) - 1)).astype(np.int64)]
    levels[-1] = errors.max()
    return levels


@kernel_reordered
def _encode(vectors: TwoD[Floats], levels: TwoD[Floats], scale: float) -> Bytes:
    """The codes of one vector after another, and then the bytes of the error's levels."""
    n_vectors, d = vectors.shape
    size = (d + 3) // 2
    table = np.zeros(n_vectors * size + 4 * LEVELS, np.uint8)
    errors = np.empty(n_vectors, np.float32)
    by_level = np.ascontiguousarray(levels.T)
    borders = (by_level[:-1] + by_level[1:]) * np.float32(0.5)
    codes = np.zeros(2 * size, np.int32)
    for row in range(np.uint64(n_vectors)):
        squared_error = np.float32(0)
        for k in range(np.uint64(d)):
            value = vectors[row, k] * np.float32(scale)
            code = np.int32(0)
            rounded = by_level[0, k]
            for level in range(LEVELS - 1):
                is_above = value > borders[level, k]
                next_level = by_level[level + 1, k]
                code = np.int32(code + np.int32(is_above))
                rounded = next_level if is_above else rounded
            codes[k] = code
            squared_error += (value - rounded) * (value - rounded)
        errors[row] = math.sqrt(squared_error)
        own = table[row * np.uint64(size) :]
        for at in range(size):
            own[at] = codes[2 * at] | codes[2 * at + 1] << 4

    error_levels = _error_levels(errors)
    for row in range(n_vectors):
        n_below = 0
        for level in range(LEVELS - 1):
            n_below += errors[row] > error_levels[level]
        table[row * size + d // 2] |= n_below << 4 * (d & 1)
    table[n_vectors * size :] = error_levels.view(np.uint8)
    return table


def _fast_scan_index(levels: Floats, codes: Bytes) -> Any:
    """An inverted file of one list, since FAISS's plain fast scan has no range search."""
    n_codes = len(levels)
    quantizer = faiss.IndexFlatIP(n_codes)
    quantizer.add(np.zeros((1, n_codes), np.float32))
    plain = faiss.IndexIVFPQ(quantizer, n_codes, 1, n_codes, 4, faiss.METRIC_INNER_PRODUCT)
    plain.by_residual = False
    faiss.copy_array_to_vector(levels.ravel(), plain.pq.centroids)
    plain.is_trained = True
    rows = np.arange(len(codes) // plain.code_size)
    plain.invlists.add_entries(0, len(rows), faiss.swig_ptr(rows), faiss.swig_ptr(codes))
    plain.ntotal = len(rows)
    with one_thread():
        index = faiss.IndexIVFPQFastScan(plain)
    index.orig_invlists = None
    index.referenced_objects = [quantizer]
    index.qbs2 = QUERIES_IN_A_PASS
    return index
