"""Gives found bundles their titles, their prices and the evidence for them."""

from dataclasses import replace

import numpy as np

from nextpick.arrays import Doubles, Rows, TwoD
from nextpick.model.ids import Texts
from nextpick.model.links import Links
from nextpick.model.shop import Shop
from nextpick_training.bundles.orders import Orders
from nextpick_training.bundles.sales import sets_held
from nextpick_training.data.dataset import Dataset

_LATEST_PRICES = 15
"""An item without a price has the median of so many that were paid."""


def described(data: Dataset) -> Dataset:
    shop = data.shop
    rows = np.flatnonzero(shop.found_bundles).astype(np.int32)
    if not len(rows):
        return data
    contents = shop.bundle_items.take(rows)
    orders = Orders.of(data.interactions["items"])
    listed = shop.items.prices()
    paid = _prices_paid(orders, len(shop.items))
    shop = replace(
        shop.with_catalog("bundles", titles=_titles(shop, rows)),
        found_evidence=_evidence(orders, contents, np.where(np.isnan(listed), paid, listed)),
        paid_prices=paid[:0] if np.isnan(paid).all() else paid,
    )
    return replace(data, shop=shop)


def _titles(shop: Shop, rows: Rows) -> Texts:
    items = zip(shop.items.titles.tolist(), shop.items.ids.tolist(), strict=True)
    names = [title or id for title, id in items]
    titles = shop.bundles.titles.tolist()
    for row in rows.tolist():
        titles[row] = " + ".join(names[item] for item in shop.bundle_items[row].tolist())
    return Texts.of(titles)


def _prices_paid(orders: Orders, n_items: int) -> Doubles:
    """NaN for an item that nobody has paid for."""
    is_paid = orders.prices > 0
    items = orders.items.targets[is_paid]
    ages = orders.ages()[orders.items.sources()[is_paid]]
    latest_first = np.lexsort((ages, items))
    items, paid = items[latest_first], orders.prices[is_paid][latest_first]
    is_recent = np.arange(len(items)) - items.searchsorted(items) < _LATEST_PRICES
    items, paid = items[is_recent], paid[is_recent]

    counts = np.bincount(items, minlength=n_items)
    middles = counts.cumsum() - counts + (counts - 1) // 2
    prices = np.full(n_items, np.nan)
    prices[counts > 0] = paid[np.lexsort((paid, items))][middles[counts > 0]]
    return prices


def _evidence(orders: Orders, contents: Links, item_prices: Doubles) -> TwoD[Doubles]:
    """The columns of ``Shop.found_evidence``."""
    sales = sets_held(orders.items, contents, len(item_prices))
    n_orders = np.bincount(sales.targets, minlength=contents.size)
    shares = np.bincount(orders.items.targets) / len(orders)
    by_chance = len(orders) * np.multiply.reduceat(shares[contents.targets], contents.offsets[:-1])

    sold = contents.take(sales.targets)
    lines = orders.items.places(sales.sources()[sold.sources()], sold.targets)
    paid = orders.prices[lines]
    amounts = orders.quantities[lines] * np.where(np.isnan(paid), item_prices[sold.targets], paid)
    revenues = np.bincount(sales.targets[sold.sources()], amounts, contents.size)
    return np.stack([n_orders, n_orders / by_chance, revenues], axis=1)
