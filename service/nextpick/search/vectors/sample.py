"""A few of the vectors, whose scores foretell those of the whole catalogue."""

import math
from typing import Any, NamedTuple

import numpy as np

from nextpick.arrays import Floats, Rows, ThreeD, TwoD, Words
from nextpick.kernels import simd
from nextpick.kernels.bitset import allows
from nextpick.kernels.heap import NO_ROW, offer
from nextpick.kernels.jit import inline
from nextpick.store.index_cache import IndexCache

_LONGEST_PER_ROOT = 10
"""A larger sample gives a closer threshold. This many times √entries balances the two costs."""
_N_RANDOM = 256


class Sample(NamedTuple):
    """In tiles of 64 vectors, with one line for each dimension."""

    longest_rows: Rows
    longest: ThreeD[Floats]
    """These hold far more than their share of any query's best."""
    random: ThreeD[Floats]

    @classmethod
    def of(cls, vectors: Floats, index_cache: IndexCache) -> "Sample":
        longest = index_cache.get("longest-1", lambda: _longest_rows(vectors))
        random = np.random.default_rng(0).integers(len(vectors), size=_N_RANDOM)
        return cls(longest, _tiles(vectors[longest]), _tiles(vectors[random]))


def _longest_rows(vectors: Floats) -> Rows:
    """Longest first."""
    count = min(int(_LONGEST_PER_ROOT * math.sqrt(len(vectors))), len(vectors))
    shortness = -np.einsum("ij,ij->i", vectors, vectors)
    rows = shortness.argpartition(count - 1)[:count]
    return np.array(rows[shortness[rows].argsort()], np.int32)


def _tiles(vectors: Floats) -> Floats:
    padded = np.pad(vectors, [(0, -len(vectors) % simd.WIDTH), (0, 0)])
    return padded.reshape(-1, simd.WIDTH, vectors.shape[1]).transpose(0, 2, 1).copy()


@inline
def _scores(tiles: Floats, tile: int, points: Floats, q: int) -> Any:
    d = points.shape[1]
    scores = simd.splat(np.float32(0))
    for k in range(d):
        line = simd.load(tiles, (tile * d + k) * simd.WIDTH)
        scores = simd.multiply_add(line, simd.splat(points[q, k]), scores)
    return scores


@inline
def nth_best_scores(sample: Sample, points: TwoD[Floats], allowed: TwoD[Words], n: int) -> Floats:
    """Each query's, among the longest that it allows. With fewer than ``n`` of them, −inf."""
    longest_rows, tiles, _ = sample
    best_scores = np.full((len(points), n), -np.inf, np.float32)
    best_rows = np.full((len(points), n), NO_ROW, np.int32)
    tile_scores = np.empty(simd.WIDTH, np.float32)
    for tile in range(len(tiles)):
        for q in range(len(points)):
            scores = _scores(tiles, tile, points, q)
            better = simd.below(simd.splat(best_scores[q, 0]), scores)
            if not better:
                continue
            simd.store(tile_scores, 0, scores)
            bits, heap_keys, heap_rows = allowed[q], best_scores[q], best_rows[q]
            while better:
                lane = simd.lowest_bit(better)
                better &= better - np.uint64(1)
                at = tile * simd.WIDTH + lane
                if at < len(longest_rows) and allows(bits, longest_rows[at]):
                    offer(heap_keys, heap_rows, tile_scores[lane], at)
    return best_scores[:, 0].copy()


@inline
def share_above(sample: Sample, points: TwoD[Floats], q: int, score: float) -> float:
    """About what share of all the entries score more than this."""
    tiles = sample.random
    least = simd.splat(np.float32(score))
    count = 0
    for tile in range(len(tiles)):
        count += simd.count_bits(simd.below(least, _scores(tiles, tile, points, q)))
    return count / _N_RANDOM
