"""What bundles hold. A found bundle holds products, and each request gets its own variants."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from nextpick.arrays import Bools, Doubles, Longs, Rows, Words
from nextpick.engine.catalog.attributes import Numbers, bundle_prices, prices_at, prices_in_found
from nextpick.engine.catalog.live_catalog import LiveCatalog
from nextpick.engine.catalog.variants import Variants
from nextpick.engine.scoring.profiles import CodeLists
from nextpick.engine.stages.usual_variants import usual_first
from nextpick.kernels.bitset import pack
from nextpick.lazy import lazy
from nextpick.model.ids import UNKNOWN
from nextpick.model.links import Links
from nextpick.schema import Listing, Range, Request, Result
from nextpick.search.scan import Ranking

_MARGIN = 1e-5
"""More than rounding moves a sum of prices."""


class BundleContents:
    def __init__(self, catalog: LiveCatalog, variants: Variants, offered_items: Bools) -> None:
        self._catalog = catalog
        self._variants = variants
        self._offered_items = offered_items

    @lazy
    def have_choices(self) -> bool:
        """Whether what some bundles hold, and so their prices, can depend on the request."""
        return bool(self._variants.sharing and self._catalog.shop.found_bundles.any())

    def of(self, ranking: Ranking, requests: Sequence[Listing], profiles: CodeLists) -> Links:
        """From each place in the ranking to the items that its request gets, in no order."""
        contents = self._catalog.parts["bundles"].of_entry.take(ranking.rows)
        if not self.have_choices:
            return contents
        items, places = contents.targets, contents.sources()
        is_choice = self._has_variants[items] & self._catalog.shop.is_found(ranking.rows)[places]
        if is_choice.any():
            askers = ranking.starts.searchsorted(places[is_choice], "right") - 1
            items[is_choice] = self._variants_for(askers, items[is_choice], requests, profiles)
        return contents

    def add_to(
        self, results: list[Result], ranking: Ranking, requests: Sequence[Listing], contents: Links
    ) -> None:
        """``items``, for found bundles and with ``details``; and what a cart still lacks."""
        ids = self._catalog.ids["items"].take(contents.targets)
        is_found = self._catalog.shop.is_found(ranking.rows).tolist()
        offsets = contents.offsets.tolist()
        for request, span in zip(requests, pairwise(ranking.starts.tolist()), strict=True):
            details = request.details
            cart = request.cart if isinstance(request, Request) else None
            in_cart = set(cart or ())
            for place in range(*span):
                result = results[place]
                if details or is_found[place]:
                    result["items"] = sorted(ids[offsets[place] : offsets[place + 1]])
                if details and cart is not None:
                    result["missing"] = [id for id in result["items"] if id not in in_cart]

    def prices(self, rows: Rows, contents: Links) -> Doubles:
        """With the variants that ``of`` chose, which may differ in price."""
        items, stated = self._catalog.attributes["items"], self._catalog.stated["bundles"].columns
        return bundle_prices(self._catalog.shop, items, stated, rows, contents)

    def prices_for(self, wanted: Range, request: Listing, profile: Longs) -> Numbers:
        """Of all the bundles. Each is as in ``prices`` wherever that could matter to ``wanted``."""
        column = self._catalog.attributes["bundles"]["price"]
        assert isinstance(column, Numbers)
        least, most = self._price_bounds
        low = -np.inf if wanted.at_least is None else wanted.at_least
        high = np.inf if wanted.at_most is None else wanted.at_most
        in_doubt = ((least <= low) & (low <= most)) | ((least <= high) & (high <= most))
        rows = self._rows_with_choices[in_doubt]
        contents = self.of(_ranking_of(rows, [0, len(rows)]), [request], CodeLists.of([profile]))
        return column.with_values(rows, self.prices(rows, contents), len(column.values))

    @lazy
    def _price_bounds(self) -> tuple[Doubles, Doubles]:
        """Of ``_rows_with_choices``, whichever variants they get. Infinite if one has no price."""
        catalog, rows, sharing = self._catalog, self._rows_with_choices, self._variants.sharing
        assert sharing
        contents = catalog.parts["bundles"].of_entry.take(rows)
        held = np.flatnonzero(np.bincount(contents.targets)).astype(np.int32)
        held_prices = prices_in_found(catalog.shop, catalog.attributes["items"], held)
        products = held[self._has_variants[held]]
        variants = Links(*sharing.variants).take(products)
        prices = prices_in_found(catalog.shop, catalog.attributes["items"], variants.targets)
        stated = prices_at(catalog.stated["bundles"].columns, rows)

        def bound(extreme: np.ufunc, side: int) -> Doubles:
            of_items = np.zeros(len(sharing.product_rows))
            of_items[held] = held_prices
            of_items[products] = extreme.reduceat(prices, variants.offsets[:-1])
            sums = np.bincount(contents.sources(), of_items[contents.targets], len(rows))
            sums = np.where(np.isnan(stated), sums, stated)
            margins = _MARGIN * (1 + abs(sums))
            return np.where(np.isnan(sums), side * np.inf, sums + side * margins)

        return bound(np.minimum, -1), bound(np.maximum, 1)

    @lazy
    def _rows_with_choices(self) -> Rows:
        """The found bundles that hold a product with variants, in ascending order."""
        contents = self._catalog.parts["bundles"].of_entry
        with_variants = contents.where(self._has_variants[contents.targets])
        holders = np.flatnonzero(with_variants.counts()).astype(np.int32)
        rows: Rows = holders[self._catalog.shop.is_found(holders)]
        return rows

    @lazy
    def _has_variants(self) -> Bools:
        assert self._variants.sharing
        return np.diff(self._variants.sharing.variants.offsets) > 1

    def _variants_for(
        self, askers: Longs, products: Rows, requests: Sequence[Listing], profiles: CodeLists
    ) -> Rows:
        """Of each product's variants on offer, one that its request names, or the usual one.

        ``askers`` are places in ``requests``.
        """
        sharing = self._variants.sharing
        assert sharing
        wanted = Links.of(askers, products, len(requests))
        offered = self._offered_bits[None].repeat(len(requests), axis=0)
        usual = usual_first(sharing, profiles, offered, _ranking_of(wanted.targets, wanted.offsets))
        best_first = [self._named_items(requests), Links(usual.starts, usual.rows), wanted]
        items = np.concatenate([own.targets for own in best_first])
        owners = np.concatenate([own.sources() for own in best_first]).astype(np.int64)
        pairs, firsts = np.unique(owners << 32 | sharing.product_rows[items], return_index=True)
        return items[firsts[pairs.searchsorted(askers << 32 | products)]]

    def _named_items(self, requests: Sequence[Listing]) -> Links:
        """For each, those on offer that are in the cart, or that a bundle must hold."""
        ids: list[str] = []
        offsets = [0]
        for request in requests:
            ids += (request.cart if isinstance(request, Request) else None) or ()
            ids += request.filter.contains_items if request.filter else ()
            offsets.append(len(ids))
        named = Links(np.array(offsets), self._catalog.ids["items"].find(ids))
        return named.where((named.targets != UNKNOWN) & self._offered_items[named.targets])

    @lazy
    def _offered_bits(self) -> Words:
        return pack(self._offered_items)


def _ranking_of(rows: Rows, starts: ArrayLike) -> Ranking:
    return Ranking(np.asarray(starts), rows, np.zeros(len(rows)))
