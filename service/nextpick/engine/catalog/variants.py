"""Which items are variants of each other now, and in what they differ."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nextpick.arrays import Bools, Doubles, Longs, Rows, TwoD, Words
from nextpick.engine.catalog.attributes import Labels, LiveAttributes, Numbers
from nextpick.engine.catalog.inheritance import INHERITED
from nextpick.engine.catalog.live_catalog import LiveCatalog
from nextpick.kernels.bitset import pack
from nextpick.kernels.jit import kernel
from nextpick.model.ids import UNKNOWN
from nextpick.model.links import LinkArrays, Links
from nextpick.store.index_cache import IndexCache

_NOT_OPTIONS = ("group_id", *INHERITED)
"""Any other attribute may be one that a shopper chooses by, such as a size."""
_NO_ROWS = np.empty(0, np.int32)


class Groups(NamedTuple):
    """The items that have the same ``group_id``. Empty if no two have."""

    codes: Rows
    """For each item, its group or ``UNKNOWN``."""
    members: LinkArrays
    """From a group to its items, in the order of ``_best_selling_first``."""


_NO_GROUPS = Groups(_NO_ROWS, LinkArrays(np.zeros(1, np.int64), _NO_ROWS))


class Sharing(NamedTuple):
    """The items that have one score. In an imported model each has its own, unless it is added."""

    product_rows: Rows
    variants: LinkArrays
    """From a product's row to all its variants, in the order of ``_best_selling_first``."""
    is_product: Words
    has_variants: Words
    options: TwoD[Doubles]
    """For each option, each item's value or NaN."""


@dataclass(frozen=True, eq=False)
class Variants:
    groups: Groups
    sharing: Sharing | None
    """``None`` if every item is a product."""
    bundle_products: LinkArrays
    """The bundles' contents, with each item's product in its place."""
    _sources: tuple[object, ...]
    """What of the catalogue these follow from."""
    _best_selling: Rows
    """The trained items by their buyers, and then by their ids."""

    @classmethod
    def of(cls, catalog: LiveCatalog, index_cache: IndexCache) -> Self:

        def best_selling() -> Rows:
            return np.argsort(-catalog.shop.items.popularity(), kind="stable").astype(np.int32)

        return cls._of(catalog, index_cache.get("best-selling-items-1", best_selling))

    @classmethod
    def _of(cls, catalog: LiveCatalog, best_selling: Rows) -> Self:
        groups = _groups(catalog, best_selling)
        sharing = _sharing(catalog, groups, best_selling)
        contents = catalog.parts["bundles"].of_entry.arrays
        if sharing:
            contents = contents._replace(targets=sharing.product_rows[contents.targets])
        return cls(groups, sharing, contents, _sources(catalog), best_selling)

    def updated(self, catalog: LiveCatalog) -> "Variants":
        sources = _sources(catalog)
        if list(map(id, sources)) == list(map(id, self._sources)):
            return self
        return Variants._of(catalog, self._best_selling)

    def products_of(self, items: Rows) -> Rows:
        """Each item's product's row. ``UNKNOWN`` stays so."""
        if not self.sharing:
            return items
        return np.where(items == UNKNOWN, items, self.sharing.product_rows[items])

    def have_any(self, products: Rows, items: Bools) -> Bools:
        """Which of these products have a variant that ``items`` marks."""
        if not self.sharing:
            return items[products]
        variants = Links(*self.sharing.variants).take(products)
        return variants.where(items[variants.targets]).counts() > 0

    def bundles_holding(self, items: Rows, catalog: LiveCatalog) -> Rows:
        """Any of these items, in ascending order. A found bundle holds every variant."""
        holders = catalog.parts["bundles"].holders
        known = items[items != UNKNOWN]
        of_products = holders.take(self.products_of(known)).targets
        return np.union1d(
            holders.take(known).targets, of_products[catalog.shop.is_found(of_products)]
        )


def _sources(catalog: LiveCatalog) -> tuple[object, ...]:
    attributes = catalog.attributes["items"]
    contents = catalog.parts["bundles"].of_entry
    return catalog.ids["items"], contents, attributes.get("group_id"), *_options(attributes)


def _options(attributes: LiveAttributes) -> list[Numbers | Labels]:
    return [column for name, column in attributes.items() if name not in _NOT_OPTIONS]


def _groups(catalog: LiveCatalog, best_selling: Rows) -> Groups:
    column = catalog.attributes["items"].get("group_id")
    if not isinstance(column, Labels):
        return _NO_GROUPS
    rows = _best_selling_first(catalog, best_selling)
    grouped = rows[column.codes[rows] != UNKNOWN]
    members = LinkArrays(*_rows_by_key(grouped, column.codes, column.texts.size))
    has_repeats = np.diff(members.offsets).max(initial=0) > 1
    return Groups(column.codes, members) if has_repeats else _NO_GROUPS


def _sharing(catalog: LiveCatalog, groups: Groups, best_selling: Rows) -> Sharing | None:
    ids = catalog.ids["items"]
    products = catalog.shop.products
    if not (products or len(groups.codes)):
        return None
    every_row = np.arange(ids.size, dtype=np.int32)
    product_rows = every_row.copy()
    title_ends = np.full(ids.size, UNKNOWN, np.int32)
    if products:
        product_rows[: len(products.rows)] = products.rows
        title_ends[: len(products.rows)] = products.title_ends

    # An added item joins the product of its group's first member.
    added = ids.first_new_row + np.flatnonzero(groups.codes[ids.first_new_row :] != UNKNOWN)
    first_members = groups.members.targets[groups.members.offsets[groups.codes[added]]]
    product_rows[added] = product_rows[first_members]
    is_product = product_rows == every_row
    if is_product.all():
        return None

    rows = _best_selling_first(catalog, best_selling)
    variants = LinkArrays(*_rows_by_key(rows, product_rows, ids.size))
    columns = [*_options(catalog.attributes["items"]), Labels(title_ends, ids)]
    options = np.stack([_as_numbers(column) for column in columns])
    has_variants = np.diff(variants.offsets) > 1
    return Sharing(product_rows, variants, pack(is_product), pack(has_variants), options)


def _best_selling_first(catalog: LiveCatalog, trained: Rows) -> Rows:
    """The trained items, and then the added ones by their ids."""
    # The order of added rows differs from one worker to the next, and that of their ids does not.
    ids = catalog.ids["items"]
    added = np.argsort(ids.new_ids).astype(np.int32) + np.int32(ids.first_new_row)
    return np.append(trained, added)


def _as_numbers(column: Numbers | Labels) -> Doubles:
    if isinstance(column, Numbers):
        return column.values
    return np.where(column.codes == UNKNOWN, np.nan, column.codes)


@kernel
def _rows_by_key(rows: Rows, keys: Rows, n_keys: int) -> tuple[Longs, Rows]:
    """From each key to those of ``rows`` that have it, in the same order."""
    offsets = np.zeros(n_keys + 1, np.int64)
    for row in rows:
        offsets[keys[row] + 1] += 1
    offsets = offsets.cumsum()
    ends = offsets[:-1].copy()
    by_key = np.empty(len(rows), np.int32)
    for row in rows:
        by_key[ends[keys[row]]] = row
        ends[keys[row]] += 1
    return offsets, by_key
