"""Which entries pass a request's ``filter``."""

import numpy as np

from nextpick.arrays import Longs, Rows, Words
from nextpick.engine.catalog.live_catalog import LiveCatalog
from nextpick.engine.catalog.variants import Variants
from nextpick.engine.stages.allowed import keep_only
from nextpick.engine.stages.bundle_contents import BundleContents
from nextpick.engine.stages.where import Where, passing_in
from nextpick.errors import RequestError
from nextpick.kernels.bitset import bit, pack, rows_of
from nextpick.kernels.jit import kernel
from nextpick.model.ids import UNKNOWN
from nextpick.model.links import LinkArrays, linked
from nextpick.schema import Filter, Listing, Range
from nextpick.terms import Task


class Filters:
    def __init__(
        self,
        task: Task,
        catalog: LiveCatalog,
        variants: Variants,
        where: Where,
        contents: BundleContents,
    ) -> None:
        self._task = task
        self._catalog = catalog
        self._variants = variants
        self._where = where
        self._contents = contents
        self._have_choices = task == "bundles" and contents.have_choices

    def apply(self, bits: Words, request: Listing, profile: Longs) -> None:
        """Clear those that do not pass. ``profile`` decides what a found bundle costs."""
        wanted = request.filter or Filter()
        for name, condition in wanted.where.items():
            passing = self._where.passing(name, condition)
            if passing is None:
                continue
            if name == "price" and self._have_choices and isinstance(condition, Range):
                prices = self._contents.prices_for(condition, request, profile)
                passing = passing_in(prices, name, condition)
            bits &= passing
        self._by_parts(bits, wanted)

    def _by_parts(self, bits: Words, wanted: Filter) -> None:
        items, tags = self._catalog.ids["items"], self._catalog.ids["tags"]
        if wanted.contains_items:
            if self._task == "items":
                raise RequestError("filter.contains_items applies to bundles only")
            for item in np.unique(items.find(wanted.contains_items)):
                keep_only(bits, self._variants.bundles_holding(np.array([item]), self._catalog))
                if not bits.any():
                    return
        if wanted.all_tags:
            for tag in np.unique(tags.find(wanted.all_tags)):
                bits &= self._tagged(np.array([tag]))
                if not bits.any():
                    return
        if wanted.any_tags:
            bits &= self._tagged(tags.find(wanted.any_tags))
        if wanted.no_tags:
            bits &= ~self._tagged(tags.find(wanted.no_tags))

    def _tagged(self, tags: Rows) -> Words:
        """The entries that have any of ``tags``. A bundle has those of its items."""
        items = self._holders("items", np.unique(tags))
        if self._task == "items":
            return items
        bundles = self._holders("bundles", rows_of(items))
        if self._have_choices:
            # A found bundle has the tags of every variant of its products.
            of_products = self._holders("bundles", self._variants.products_of(rows_of(items)))
            found = pack(self._catalog.shop.found_bundles)
            bundles[: len(found)] |= of_products[: len(found)] & found
        return bundles

    def _holders(self, task: Task, parts: Rows) -> Words:
        holders = self._catalog.parts[task].holders.arrays
        return _linked_bits(holders, parts, self._catalog.ids[task].size)


@kernel
def _linked_bits(links: LinkArrays, rows: Rows, size: int) -> Words:
    bits = np.zeros(-(-size // 64), np.uint64)
    for row in rows:
        if row != UNKNOWN:
            for target in linked(links, row):
                bits[target >> 6] |= bit(target)
    return bits
