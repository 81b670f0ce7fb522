"""The quick scan over boxes: five vector operations for each dimension of 64 items."""

from dataclasses import dataclass

import numpy as np

from nextpick.arrays import Array, Bytes, Doubles, Floats, HalfWords, Longs, Out, Rows, ThreeD, TwoD
from nextpick.kernels import simd
from nextpick.kernels.heap import NO_ROW
from nextpick.kernels.jit import inline, kernel
from nextpick.kernels.selection import keep_largest, key_of, sort_descending, unpack, value_of
from nextpick.search.boxes.codes import NO_CODES, BoxCodes
from nextpick.search.boxes.tiles import (
    LEAST_SCORE_OFFSET,
    PRODUCT_CAP,
    RENORMALISE_EVERY,
    TILE,
    BoxTiles,
    shortlist_width,
)
from nextpick.search.scan import Queries, Shortlist

_LOG2_E = 1.4426950408889634
_PREFETCH_BYTES = 8192
"""How far ahead of the scan memory is fetched."""
_CACHE_LINE_BYTES = 64
_MAX_QUANTISED_DEPTH = 200
"""Deeper lists from the codes would cost more in rescoring than they save."""
_FROM_CODES, _FROM_MEMORY, _FROM_CACHE = range(3)


@dataclass(frozen=True, eq=False)
class BoxScan:
    tiles: BoxTiles
    quantised: BoxCodes | None = None

    def __call__(self, queries: Queries, depth: int, n_excluded: int) -> Shortlist:
        tiles = self.tiles
        width = shortlist_width(depth)
        user_factors = tiles.user_factors(queries.points)
        codes = NO_CODES
        if self.quantised and len(queries.points) == 1 and depth <= _MAX_QUANTISED_DEPTH:
            codes = self.quantised
            # The looser bound lets more through: of a million, about 250 for a trained user, and
            # 650 for a visitor with a long history. What is listed in vain costs little.
            width *= 2 * max(len(tiles.factors).bit_length() - 7, 2)
        rows, negated_costs = _scan(tiles.factors, codes, user_factors, queries, width)
        return tiles.shortlist(rows, negated_costs)


@inline
def _costs(
    factors: Array, codes: Bytes, steps: Floats, tile: int, users: Floats, q: int, source: int
) -> object:
    """The cost of each item in a tile. The arrays come singly, as a tuple would be slow here."""
    dimensions = factors.shape[1]
    product = simd.splat(np.float32(1))
    # Each renormalisation adds an exponent with float32's bias of 127.
    exponents = simd.splat(np.float32(-127 * (dimensions // RENORMALISE_EVERY)))
    for first in range(0, dimensions, RENORMALISE_EVERY):
        for step in range(RENORMALISE_EVERY):
            k = np.uint64(first + step)
            at = (tile * dimensions + first + step) * TILE
            a_u = simd.splat(users[q, k, 0])
            b_u = simd.splat(users[q, k, 1])
            if source == _FROM_CODES:
                for line in range(0, 2 * TILE, _CACHE_LINE_BYTES):
                    simd.prefetch(codes, 2 * at + _PREFETCH_BYTES + line)
                a_codes = simd.load_bytes(codes, 2 * at)
                b_codes = simd.load_bytes(codes, 2 * at + TILE)
                a = simd.multiply_add(a_codes, simd.splat(steps[k, 0]), a_u)
                b = simd.multiply_add(b_codes, simd.splat(steps[k, 1]), b_u)
            else:
                if source == _FROM_MEMORY:
                    for line in range(0, TILE, _CACHE_LINE_BYTES // 4):
                        simd.prefetch(factors, at + _PREFETCH_BYTES // 4 + line)
                packed = simd.load(factors, at)
                a = simd.add(packed, a_u)
                b = simd.add(simd.low_half(packed), b_u)
            term = simd.multiply_add(a, b, simd.splat(users[q, k, 2]))
            product = simd.multiply(product, term)
        product = simd.minimum(product, simd.splat(np.float32(PRODUCT_CAP)))
        exponents = simd.add(exponents, simd.exponent(product))
        product = simd.mantissa(product)
    # log₂(1 + f) ≥ f·(1.278 − 0.278·f) from 0 to 1, and is within 0.02 of it.
    f = simd.add(product, simd.splat(np.float32(-1)))
    slope = simd.multiply_add(f, simd.splat(np.float32(-0.278)), simd.splat(np.float32(1.278)))
    return simd.multiply_add(f, slope, exponents)


@kernel
def _keep_cheapest(kept: Out[TwoD[Longs]], q: int, size: int, count: int) -> np.float32:
    """Move the ``count`` cheapest of ``size`` to the front, and give the highest of their costs."""
    keep_largest(kept[q], size, count)
    return -value_of(kept[q, :count].min())


@kernel
def _scan(
    factors: ThreeD[HalfWords],
    quantised: BoxCodes,
    user_factors: ThreeD[Floats],
    queries: Queries,
    width: int,
) -> tuple[Rows, Doubles]:
    """Each query's ``width`` cheapest rows, and their negated costs."""
    codes, steps = quantised
    allowed = queries.allowed
    spans, offset_rows, offset_values = queries.score_offsets
    n_queries = len(user_factors)
    kept = np.empty((n_queries, 2 * width + TILE), np.int64)
    n_kept = np.zeros(n_queries, np.int64)
    highest_kept = np.full(n_queries, np.inf, np.float32)
    lane_costs = np.empty(TILE, np.float32)
    next_offsets = spans[:, 0].copy()

    # Tiles are the outer loop, so a batch reads memory once and then works from the first cache.
    for tile in range(len(factors)):
        for q in range(n_queries):
            # This query's score offsets in this tile.
            start = stop = next_offsets[q]
            while stop < spans[q, 1] and offset_rows[stop] < (tile + 1) * TILE:
                stop += 1
            next_offsets[q] = stop
            if not allowed[q, tile]:
                continue

            # With a constant source, each of these compiles to a loop with no branch.
            if len(codes):
                costs = _costs(factors, codes, steps, tile, user_factors, q, _FROM_CODES)
            elif q == 0:
                costs = _costs(factors, codes, steps, tile, user_factors, q, _FROM_MEMORY)
            else:
                costs = _costs(factors, codes, steps, tile, user_factors, q, _FROM_CACHE)
            if stop > start:
                simd.store(lane_costs, 0, costs)
                for place in range(start, stop):
                    lane = offset_rows[place] & (TILE - 1)
                    lane_costs[lane] -= max(offset_values[place], LEAST_SCORE_OFFSET) * _LOG2_E
                costs = simd.load(lane_costs, 0)

            hits = simd.below(costs, simd.splat(highest_kept[q])) & allowed[q, tile]
            if hits:
                simd.store(lane_costs, 0, costs)
                count = n_kept[q]
                while hits:
                    lane = simd.lowest_bit(hits)
                    hits &= hits - np.uint64(1)
                    kept[q, count] = key_of(-lane_costs[lane], tile * TILE + lane)
                    count += 1
                if count >= 2 * width:
                    highest_kept[q] = _keep_cheapest(kept, q, count, width)
                    count = width
                n_kept[q] = count

    rows = np.full((n_queries, width), NO_ROW, np.int32)
    negated_costs = np.full((n_queries, width), -np.inf)
    for q in range(n_queries):
        count = keep_largest(kept[q], n_kept[q], width)
        sort_descending(kept[q], count)
        unpack(kept[q], count, rows[q], negated_costs[q], 0)
    return rows, negated_costs
