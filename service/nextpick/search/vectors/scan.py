"""Scans over vectors, on FAISS."""

from contextlib import nullcontext
from dataclasses import dataclass

import faiss
import numpy as np

from nextpick.arrays import Floats, Longs
from nextpick.search.scan import Queries, Scan, Shortlist, is_narrow
from nextpick.search.vectors.bounds import VectorBounds, overfetch
from nextpick.search.vectors.coded_scan import CodedScan
from nextpick.search.vectors.codes import MOST_DIMENSIONS, USUAL_NORMS
from nextpick.search.vectors.faiss_settings import BLAS_FROM, blas_for_small_batches, one_thread
from nextpick.search.vectors.filtered_scan import FilteredScan
from nextpick.store.index_cache import IndexCache

CODED_FROM = 10_000
"""With fewer entries, too large a share of them passes the codes' bound."""


def _flat_search(vectors: Floats, points: Floats, width: int) -> tuple[Floats, Longs]:
    """What ``IndexFlatIP.search`` does, without the index's own copy of the vectors."""
    scores = np.empty((len(points), width), np.float32)
    rows = np.empty((len(points), width), np.int64)
    n_vectors, d = vectors.shape
    blas = blas_for_small_batches(d) if len(points) >= BLAS_FROM else nullcontext()
    with one_thread(), blas:
        faiss.knn_inner_product(
            faiss.swig_ptr(points),
            faiss.swig_ptr(vectors),
            d,
            len(points),
            n_vectors,
            width,
            faiss.swig_ptr(scores),
            faiss.swig_ptr(rows),
        )
    return scores, rows


@dataclass(frozen=True, eq=False)
class FlatScan:
    """One pass in float32 for the whole batch. It ignores filters and fetches extra to make up."""

    vectors: Floats
    bounds: VectorBounds

    def __call__(self, queries: Queries, depth: int, n_excluded: int) -> Shortlist:
        width = overfetch(depth, n_excluded, len(self.vectors))
        scores, rows = _flat_search(self.vectors, queries.points, width)
        return self.bounds.shortlist(queries.points, scores, rows)


@dataclass(frozen=True, eq=False)
class UnlessNarrow:
    """FAISS reads every entry, so a narrow filter is quicker without it."""

    scan: Scan
    filtered: FilteredScan

    def __call__(self, queries: Queries, depth: int, n_excluded: int) -> Shortlist:
        n_entries = len(self.filtered.vectors)
        scan = self.filtered if is_narrow(n_entries - n_excluded, n_entries) else self.scan
        return scan(queries, depth, n_excluded)


def vector_scans(vectors: Floats, bounds: VectorBounds, index_cache: IndexCache) -> list[Scan]:
    flat = FlatScan(vectors, bounds)
    filtered = FilteredScan(vectors, bounds)
    n_entries, d = vectors.shape
    is_usual = USUAL_NORMS[0] < bounds.max_norm < USUAL_NORMS[1]
    if n_entries < CODED_FROM or d > MOST_DIMENSIONS or not is_usual:
        return [UnlessNarrow(flat, filtered), filtered]
    coded = UnlessNarrow(CodedScan(vectors, bounds.max_norm, flat, index_cache), filtered)
    return [coded, coded, filtered]
