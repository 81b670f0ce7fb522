"""What may not stand in one list together: too many of one value, or bundles that overlap."""

from collections.abc import Sequence

import numpy as np

from nextpick.arrays import Longs, Rows, Words
from nextpick.engine.catalog.attributes import Labels, Numbers
from nextpick.engine.catalog.live_catalog import LiveCatalog
from nextpick.engine.catalog.variants import Variants
from nextpick.engine.stages.pick import NO_KEY, Overlap, pick
from nextpick.engine.stages.where import Where, having
from nextpick.model.ids import UNKNOWN
from nextpick.schema import Listing
from nextpick.schema.limits import MAX_DEPTH
from nextpick.search.scan import Ranking
from nextpick.terms import Task

_SPARE_PER_RESULT = 5
_MOST_SPARE = 500

MostPer = dict[str, int]
"""How often a list may have one value of each of these attributes."""


class Caps:
    def __init__(self, task: Task, catalog: LiveCatalog, variants: Variants, where: Where) -> None:
        self._where = where
        has_groups = task == "items" and len(variants.groups.codes) > 0
        self._usual: MostPer = {"group_id": 1} if has_groups else {}
        has_equals = task == "bundles" and catalog.contents.has_equals
        self._hashes = catalog.contents.hashes.view(np.int64) if has_equals else None
        is_found = catalog.shop.found_bundles
        self.has_found = task == "bundles" and bool(is_found.any())
        self._overlap = Overlap(
            is_found if self.has_found else is_found[:0], variants.bundle_products
        )
        self.always_apply = has_groups or has_equals or self.has_found
        self._often_skip = self.has_found or (has_groups and not catalog.shop.products)

    def most_per(self, request: Listing) -> MostPer:
        if not request.max_per:
            return self._usual
        asked = self._usual | request.max_per
        if not self._usual:
            asked.pop("group_id", None)  # Every shop may name it, since it has a default.
        for name in asked:
            self._where.column(name, "max_per")
        # No list is longer, and a greater number might not fit a kernel's integers.
        return {name: min(most, MAX_DEPTH) for name, most in asked.items() if most is not None}

    def first_depth(self, request: Listing, length: int) -> int:
        """How many of the best to search for, so that one search mostly fills the list."""
        if request.max_per or self._often_skip:
            return length + min(_SPARE_PER_RESULT * length, _MOST_SPARE)
        return length

    def apply(self, ranking: Ranking, caps: Sequence[MostPer], lengths: Longs) -> Ranking:
        """Each list takes its entries in order, and skips those that it has no room for."""
        names = list(set[str]().union(*caps))
        n_caps = len(names) + (self._hashes is not None)
        keys = np.empty((n_caps, len(ranking.rows)), np.int64)
        most = np.ones((n_caps, len(caps)), np.int64)
        for cap, name in enumerate(names):
            keys[cap] = _keys(self._where.column(name, "max_per"), ranking.rows)
            most[cap] = [own.get(name, 0) for own in caps]
        if self._hashes is not None:
            keys[-1] = self._hashes[ranking.rows]
        return Ranking(*pick(ranking, lengths, keys, most, self._overlap))

    def exclude_crowded_out(self, bits: Words, caps: MostPer, taken: Rows) -> None:
        """Clear the entries with a value of which the list is full."""
        for name, most in caps.items():
            column = self._where.column(name, "max_per")
            values = column.codes if isinstance(column, Labels) else column.values
            counted = taken[_keys(column, taken) != NO_KEY]
            distinct, counts = np.unique(values[counted], return_counts=True)
            if full := distinct[counts == most].tolist():
                bits &= ~having(column, full)


def _keys(column: Numbers | Labels, rows: Rows) -> Longs | Rows:
    """Equal for equal values. An entry without the attribute counts against nothing."""
    if isinstance(column, Labels):
        return column.codes[rows] - np.int32(UNKNOWN)
    values = column.values[rows] + 0.0  # −0 becomes 0.
    return np.where(np.isnan(values), NO_KEY, ~values.view(np.int64))
