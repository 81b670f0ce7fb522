"""The tables behind the quick bound on a box score.

With a = exp(lo/β)/√g and b = exp(−hi/β)/√g, and x = (a_u + a_i)(b_u + b_i) in each dimension,

    score = d·log β − Σ log(x + r(x)),  where r(x) = 1/log1p(1/x) − x.

r rises with x towards ½, and x ≥ m = (√(a_u b_u) + min over items of √(a_i b_i))². So putting r(m)
for r(x) bounds the score from above, and so does any rounding of a or b downwards.

a and b are a box's *factors*. A scan multiplies the terms x + r(m) over the dimensions. An item's
*cost* is at most log₂ of that product, less its score offset / log 2, so the cheapest items have
the highest bounds.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from nextpick.arrays import Array, Doubles, Floats, HalfWords, Out, Rows, ThreeD, TwoD
from nextpick.kernels import fastmath
from nextpick.kernels.jit import inline, kernel
from nextpick.model.scores import G
from nextpick.search.scan import Shortlist
from nextpick.store.index_cache import IndexCache

TILE = 64
"""Items in a tile, which holds 32 bits for each item in each dimension."""
RENORMALISE_EVERY = 8
"""Terms multiplied between two renormalisations. Dimensions are padded to a multiple of it."""
MAX_LOG_FACTOR = 40.0
"""The greatest |log a| or |log b| that an item may have, which keeps x within float32."""
PRODUCT_CAP = 2.0**78
"""No term is below 2⁻⁷, so a product that overflowed between renormalisations is above this."""
LEAST_SCORE_OFFSET = -1e30
"""A lower one is raised to this inside a scan, to keep its cost finite."""

_SHIFT = -math.log(G) / 2


def shortlist_width(depth: int) -> int:
    return 2 * depth + 32


@dataclass(frozen=True, eq=False)
class BoxTiles:
    factors: Array
    """uint32 of shape (tiles, padded d, 64). Each is a as a float32, whose low half is b."""
    centre: Doubles
    """Subtracted from the coordinates, which changes no score."""
    least_root: Doubles
    """The least √(a·b) of any item, in each dimension."""
    beta: float

    @classmethod
    def build(cls, items: Floats, beta: float, index_cache: IndexCache) -> Self | None:
        """``None`` where a and b cannot hold these boxes."""
        extent = index_cache.get("box-extent-1", lambda: _extent(items))
        lowest, highest, widest = extent
        centre = (lowest + highest) / 2
        if ((highest - centre) / beta).max() + _SHIFT > MAX_LOG_FACTOR:
            return None
        factors = index_cache.get("box-tiles-1", lambda: _tiles_of(items, centre, beta))
        least_root = np.exp(_SHIFT - widest / (2 * beta))
        return cls(factors, centre, least_root, beta)

    def user_factors(self, users: Floats) -> Floats:
        """Each user's a, b and r(m), of shape (users, padded d, 3)."""
        return _user_factors(users, self.centre, self.least_root, self.beta)

    def shortlist(self, rows: Rows, negated_costs: Doubles) -> Shortlist:
        ceiling = len(self.centre) * math.log(self.beta)
        return Shortlist(rows, _bounds(negated_costs, self.factors.shape[1], ceiling))


@kernel
def _bounds(negated_costs: TwoD[Doubles], dimensions: int, ceiling: float) -> Doubles:
    bounds = negated_costs.copy()
    for q, at in np.ndindex(bounds.shape):
        negated = negated_costs[q, at]
        if negated > -np.inf:
            # Each dimension rounds nine times and a cost thrice, by 2⁻²⁴ of what is rounded.
            rounding = 3e-6 * dimensions + 2e-7 * abs(negated)
            bounds[q, at] = ceiling + negated * math.log(2) + rounding
    return bounds


@kernel
def _extent(items: TwoD[Floats]) -> Doubles:
    """The lowest coordinate, the highest, and the greatest width, in each dimension."""
    d = items.shape[1] // 2
    least = np.full(2 * d, np.inf, np.float32)
    greatest = np.full(2 * d, -np.inf, np.float32)
    extent = np.full((3, d), -np.inf)
    for i in range(np.uint64(len(items))):
        # Written out, since `min` and `max` would not be vectorised.
        for k in range(np.uint64(2 * d)):
            x = items[i, k]
            low = least[k]
            high = greatest[k]
            least[k] = x if x < low else low
            greatest[k] = x if x > high else high
        for k in range(np.uint64(d)):
            width = np.float64(items[i, k + np.uint64(d)]) - items[i, k]
            widest = extent[2, k]
            extent[2, k] = width if width > widest else widest
    for k in range(d):
        extent[0, k] = min(least[k], least[d + k])
        extent[1, k] = max(greatest[k], greatest[d + k])
    return extent


@kernel
def _padded(d: int) -> int:
    return math.ceil(d / RENORMALISE_EVERY) * RENORMALISE_EVERY


@inline
def _factor(distance: float, beta: float) -> np.float32:
    return np.float32(math.exp(min(distance / beta + _SHIFT, MAX_LOG_FACTOR)))


@inline
def _item_factor_bits(distance: float, scale: float) -> np.uint32:
    """A little low, by more than float32's exp can be out."""
    return np.float32(fastmath.exp(np.float32(distance * scale + (_SHIFT - 1e-5)))).view(np.uint32)


def _tiles_of(items: Floats, centre: Doubles, beta: float) -> Array:
    # NumPy asks for huge pages, which Numba does not, and those are quicker to fill.
    factors = np.zeros((math.ceil(len(items) / TILE), _padded(len(centre)), TILE), np.uint32)
    _pack(items, centre, beta, factors)
    return factors


@kernel
def _pack(
    items: TwoD[Floats], centre: Doubles, beta: float, factors: Out[ThreeD[HalfWords]]
) -> None:
    d = np.uint64(len(centre))
    scale = 1 / beta
    packed = np.empty(d, np.uint32)
    for i in range(np.uint64(len(items))):
        for k in range(d):
            a = _item_factor_bits(items[i, k] - centre[k], scale)
            b = np.uint32(_item_factor_bits(centre[k] - items[i, d + k], scale) >> 16)
            # The greatest number up to a that ends in b, so that reading a needs no mask.
            packed[k] = ((a - b) & 0xFFFF0000) | b
        tile, lane = divmod(i, np.uint64(TILE))
        for k in range(d):
            factors[tile, k, lane] = packed[k]


@kernel
def _user_factors(users: TwoD[Floats], centre: Doubles, least_root: Doubles, beta: float) -> Floats:
    d = len(centre)
    user_factors = np.zeros((len(users), _padded(d), 3), np.float32)
    user_factors[:, d:, 2] = 1  # A dimension that is padding multiplies by one.
    for q in range(len(users)):
        for k in range(d):
            a = _factor(users[q, k] - centre[k], beta)
            b = _factor(centre[k] - users[q, d + k], beta)
            m = (math.sqrt(np.float64(a) * b) + least_root[k]) ** 2
            user_factors[q, k, 0] = a
            user_factors[q, k, 1] = b
            # The difference cancels for a large m, where the series is as tight.
            r = 0.5 - 1 / (12 * m) if m > 10 else 1 / math.log1p(1 / m) - m
            user_factors[q, k, 2] = r
    return user_factors
