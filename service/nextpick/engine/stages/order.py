"""From the best by score to the page that was asked for: caps, variety, then the offset."""

from collections.abc import Callable, Sequence

import numpy as np

from nextpick.arrays import Doubles, Longs, Rows
from nextpick.engine.catalog.variants import Sharing
from nextpick.engine.scoring.entry_space import EntrySpace
from nextpick.engine.stages.allowed import Allowed, exclude
from nextpick.engine.stages.caps import Caps
from nextpick.engine.stages.diversity import FOUND_POOL, POOL, varied_order
from nextpick.kernels.jit import kernel
from nextpick.model.directions import directions
from nextpick.model.geometry import Geometry
from nextpick.schema import Listing
from nextpick.search.scan import Ranking

Search = Callable[[Allowed, Longs], Ranking]
"""Gives each request's best of what is allowed: as many as is asked for each, or more."""

_GROWTH = 4


class Order:
    def __init__(
        self, space: EntrySpace, geometry: Geometry, caps: Caps, sharing: Sharing | None
    ) -> None:
        self._space = space
        self._geometry = geometry
        self._caps = caps
        self._sharing = sharing
        self._pool = FOUND_POOL if caps.has_found else POOL

    def __call__(self, requests: Sequence[Listing], allowed: Allowed, search: Search) -> Ranking:
        """It uses up ``allowed``."""
        lengths = [max(own.offset + own.k, self._pool if own.diversity else 0) for own in requests]
        ranking = self._within_caps(requests, lengths, allowed, search)
        pages = {
            q: self._page(*ranking.one(q), request)
            for q, request in enumerate(requests)
            if request.offset or request.diversity
        }
        return ranking.with_lists(pages)

    def _within_caps(
        self, requests: Sequence[Listing], lengths: list[int], allowed: Allowed, search: Search
    ) -> Ranking:
        """Search again and again, until each list is full or nothing else is allowed."""
        caps = list(map(self._caps.most_per, requests))
        depths = list(map(self._caps.first_depth, requests, lengths))
        counts = np.minimum(depths, allowed.counts)
        found = search(allowed, counts)
        if depths == lengths and not (self._caps.always_apply or self._sharing):
            return found

        wanted = np.array(lengths)
        ranking = self._caps.apply(found, caps, wanted)
        while short := _short_lists(ranking.starts, wanted, found.starts, allowed.counts).tolist():
            counts = np.zeros_like(counts)
            for q in short:
                bits = allowed.bits[q]
                exclude(bits, found.one(q)[0])
                self._caps.exclude_crowded_out(bits, caps[q], ranking.one(q)[0])
                allowed.counts[q] = np.bitwise_count(bits).sum()
                depths[q] *= _GROWTH
                counts[q] = min(depths[q], allowed.counts[q])
            found = search(allowed, counts)
            longer = {q: _joined(ranking.one(q), found.one(q)) for q in short}
            ranking = self._caps.apply(ranking.with_lists(longer), caps, wanted)
        return ranking

    def _page(self, rows: Rows, scores: Doubles, request: Listing) -> tuple[Rows, Doubles]:
        if not request.diversity:
            return rows[request.offset : request.depth], scores[request.offset : request.depth]
        pool = rows[: self._pool]
        products = self._sharing.product_rows[pool] if self._sharing else pool
        units = directions(self._space.points(products), self._geometry)
        picks = varied_order(units, scores[: len(pool)], request.diversity, request.depth)
        order = np.arange(len(rows))
        order[: len(picks)] = picks
        page = order[request.offset : request.depth]
        return rows[page], scores[page]


@kernel
def _short_lists(starts: Longs, lengths: Longs, found_starts: Longs, n_allowed: Longs) -> Longs:
    """Those that are not full, though the last search left some entries that they allow."""
    n_found = np.diff(found_starts)
    return np.flatnonzero((np.diff(starts) < lengths) & (n_found > 0) & (n_found < n_allowed))


def _joined(first: tuple[Rows, Doubles], second: tuple[Rows, Doubles]) -> tuple[Rows, Doubles]:
    return np.append(first[0], second[0]), np.append(first[1], second[1])
