"""Reads a test file. For found bundles it may be one of orders, which are all that a shop has."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nextpick.errors import DataError
from nextpick.model.ids import UNKNOWN, Texts
from nextpick.model.shop import Shop
from nextpick.terms import Task
from nextpick_training.bundles.orders import Orders
from nextpick_training.bundles.sales import sales_of
from nextpick_training.data.interactions import GUEST, Interactions
from nextpick_training.data.single import read_interactions, read_pairs
from nextpick_training.data.sources import MissingColumnError


def held_out_pairs(file: Path, shop: Shop, task: Task) -> tuple[Texts, Texts]:
    """As ``read_pairs``."""
    try:
        return read_pairs(file, task)
    except MissingColumnError:
        if not _may_be_orders(shop, task):
            raise
    sales, user_ids, bundle_ids = _found_sales(file, shop)
    sales = sales[sales.users != GUEST]
    return Texts.of(user_ids.take(sales.users)), Texts.of(bundle_ids.take(sales.entries))


def held_out_interactions(file: Path, shop: Shop, task: Task) -> tuple[Interactions, Texts, Texts]:
    """As ``read_interactions``."""
    try:
        return read_interactions(file, task)
    except MissingColumnError:
        if not _may_be_orders(shop, task):
            raise
    return _found_sales(file, shop)


def _may_be_orders(shop: Shop, task: Task) -> bool:
    return task == "bundles" and bool(shop.found_bundles.any())


def _found_sales(file: Path, shop: Shop) -> tuple[Interactions, Texts, Texts]:
    lines, user_ids, item_ids = read_interactions(file, "items")
    items = shop.items.ids.find(item_ids)[lines.entries]
    lines = replace(lines, entries=items)[items != UNKNOWN]
    if shop.products:
        lines = replace(lines, entries=shop.products.rows[lines.entries])
    orders = Orders.of(lines[lines.sort().rows])
    sales = sales_of(orders, shop, np.flatnonzero(shop.found_bundles).astype(np.int32))
    if not len(sales):
        raise DataError(
            f"no order in {file.name} holds all the products of a found bundle; "
            "an order is the rows with one order_id, or one user's rows with one timestamp"
        )
    return sales.distinct(), user_ids, shop.bundles.ids
