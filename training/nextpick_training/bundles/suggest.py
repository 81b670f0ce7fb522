"""Found bundles as a table for a merchandiser, which also reads as ``bundle_items``."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from pyarrow import csv

from nextpick.arrays import Doubles, Rows
from nextpick.files import replacing
from nextpick.model.shop import Shop
from nextpick_training.spreadsheet import as_spreadsheet_text

if TYPE_CHECKING:
    from nextpick_training.data.dataset import Dataset


def suggestions_in(data: "Dataset") -> pa.Table:
    """Found now, with no training."""
    # To write a version's own needs none of this, which takes a second to import.
    from nextpick_training.bundles.describe import described
    from nextpick_training.bundles.found import find_bundles, with_found
    from nextpick_training.variants.merge import merge_variants

    merged = merge_variants(data)
    shop = described(with_found(merged.data, find_bundles(merged.data))).shop
    return _table(shop, data.shop, merged.product_of)


def suggestions_of(shop: Shop) -> pa.Table:
    """Those of a version."""
    every_row = np.arange(len(shop.items), dtype=np.int32)
    return _table(shop, shop, shop.products.rows if shop.products else every_row)


def write_suggestions(path: Path, table: pa.Table) -> None:
    with replacing(path) as file:
        # Excel takes a file without the byte order mark for one in the local code page.
        file.write("\ufeff".encode())
        csv.write_csv(as_spreadsheet_text(table), file)


def _table(found: Shop, variants: Shop, product_of: Rows) -> pa.Table:
    """A row for each item of each bundle, those with most orders first."""
    orders, lifts, revenues = found.found_evidence.T
    best_first = np.argsort(-orders, kind="stable")
    rows = np.flatnonzero(found.found_bundles).astype(np.int32)[best_first]
    contents = found.bundle_items.take(rows)
    bundles, places = rows[contents.sources()], best_first[contents.sources()]
    items = _best_variants(variants, product_of, contents.targets)
    listed = variants.items.prices()[items]
    item_prices = np.where(np.isnan(listed), found.paid_for(contents.targets), listed)
    prices = np.bincount(contents.sources(), item_prices).astype(np.float64)
    return pa.table(
        {
            "bundle_id": _texts(found.bundles.ids.take(bundles)),
            "item_id": _texts(variants.items.ids.take(items)),
            "title": _texts(found.bundles.titles.take(bundles)),
            "item_title": _texts(variants.items.titles.take(items)),
            "orders": orders[places].astype(np.int64),
            "lift": _rounded(lifts[places]),
            "revenue": _rounded(revenues[places]),
            "price": _rounded(prices[contents.sources()]),
        }
    )


def _best_variants(shop: Shop, product_of: Rows, products: Rows) -> Rows:
    """For each product, the best-selling variant of those that can be bought."""
    inventory = shop.items.inventory
    best_first = np.lexsort((-shop.items.popularity(), inventory.sold_out, ~inventory.listed))
    distinct, places = np.unique(product_of[best_first], return_index=True)
    return best_first[places[distinct.searchsorted(products)]].astype(np.int32)


def _texts(texts: list[str]) -> pa.Array:
    return pa.array(texts, pa.string())


def _rounded(numbers: Doubles) -> pa.Array:
    return pa.array(numbers.round(2), from_pandas=True)
