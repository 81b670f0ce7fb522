"""Puts the bundles that are found into a data set, with their sales, and takes them out again."""

import hashlib
import json
from dataclasses import replace
from itertools import chain, compress

import numpy as np

from nextpick.arrays import Bools
from nextpick.model.attributes import TextColumn
from nextpick.model.ids import UNKNOWN, Vocabulary
from nextpick.model.links import Links
from nextpick.model.shop import Catalog, Shop
from nextpick_training.bundles.orders import Orders
from nextpick_training.bundles.sales import sales_of
from nextpick_training.bundles.sets import ItemSet, find_sets
from nextpick_training.bundles.sizes import are_sizes
from nextpick_training.data.dataset import Dataset
from nextpick_training.data.live.overlap import join_once
from nextpick_training.data.shops.suspects import find_suspects


def has_own_bundles(shop: Shop) -> bool:
    """In its tables. To add one while serving does not end the finding."""
    return bool(_is_defined(shop).any())


def find_bundles(data: Dataset) -> dict[str, ItemSet]:
    """By id. ``data`` is by product. A set that the shop has as a bundle of its own is left out."""
    shop = data.shop
    orders = Orders.of(data.interactions["items"])
    if not orders.are_real():
        return {}
    own_rows = np.flatnonzero(_is_defined(shop)).astype(np.int32)
    own_sets = {tuple(shop.bundle_items[row].tolist()) for row in own_rows.tolist()}
    own_ids = set(shop.bundles.ids.take(own_rows))
    keys = _product_keys(shop.items)
    titles = shop.items.titles.tolist()
    sets = {
        _id_of([keys[item] for item in own]): own
        for own in find_sets(orders, _for_sale(data))
        if not are_sizes([titles[item] for item in own])
    }
    sets = {id: own for id, own in sets.items() if id not in own_ids and own not in own_sets}
    # Guests alone give the models no user to learn from.
    return sets if np.isin(shop.items.bought.targets, list(chain(*sets.values()))).any() else {}


def with_found(data: Dataset, sets: dict[str, ItemSet]) -> Dataset:
    """With these as its found bundles. Each order that holds one is a sale of it."""
    if not sets:
        return data
    # Events, or an addition with a title, may have named one already.
    data = _without(
        data, np.isin(np.arange(len(data.shop.bundles)), data.shop.bundles.ids.find(sets))
    )
    shop = data.shop
    ids = shop.bundles.ids.extended(sets)
    rows = ids.find(sets)
    sizes = list(map(len, sets.values()))
    members = list(chain(*sets.values()))
    data = data.with_shop(_with_bundles(shop, ids))

    is_found = np.isin(np.arange(len(ids)), rows)
    inventory = data.shop.bundles.inventory
    contents = data.shop.bundle_items.union(Links.of(rows.repeat(sizes), members, len(ids)))
    shop = replace(data.shop, bundle_items=contents, found_bundles=is_found).with_catalog(
        "bundles", inventory=replace(inventory, listed=inventory.listed | is_found)
    )
    sales = sales_of(Orders.of(data.interactions["items"]), shop, rows)
    joined = join_once(data.interactions["bundles"], sales)
    return replace(data, shop=shop).with_interactions("bundles", joined)


def without_found(data: Dataset) -> Dataset:
    return _without(data, data.shop.found_bundles)


def without_found_bundles(shop: Shop) -> Shop:
    if not shop.found_bundles.any():
        return shop
    return _with_bundles(shop, _ids_where(shop, ~shop.found_bundles))


def _is_defined(shop: Shop) -> Bools:
    return shop.bundles.inventory.listed & (shop.bundle_items.counts() > 0) & ~shop.found_bundles


def _for_sale(data: Dataset) -> Bools:
    """Not postage, nor what has been deleted. What was added while serving has a title."""
    items = data.shop.items
    is_for_sale: Bools = items.inventory.listed | (np.diff(items.titles.offsets) > 0)
    is_for_sale[[suspect.row for suspect in find_suspects(data)]] = False
    return is_for_sale


def _product_keys(items: Catalog) -> list[str]:
    """A product's first variant may change from one night to the next, and its group does not."""
    keys = [f"item {id}" for id in items.ids.tolist()]
    groups = items.attributes.get("group_id")
    if isinstance(groups, TextColumn):
        grouped = np.flatnonzero(groups.codes != UNKNOWN)
        for row, group in zip(grouped, groups.texts.take(groups.codes[grouped]), strict=True):
            keys[row] = f"group {group}"
    return keys


def _id_of(keys: list[str]) -> str:
    return f"found-{hashlib.sha256(json.dumps(sorted(keys)).encode()).hexdigest()[:16]}"


def _without(data: Dataset, bundles: Bools) -> Dataset:
    if not bundles.any():
        return data
    table = data.interactions["bundles"]
    kept = replace(
        data, interactions=data.interactions | {"bundles": table[~bundles[table.entries]]}
    )
    return kept.with_shop(_with_bundles(data.shop, _ids_where(data.shop, ~bundles)))


def _ids_where(shop: Shop, bundles: Bools) -> Vocabulary:
    return Vocabulary.of(compress(shop.bundles.ids.tolist(), bundles))


def _with_bundles(shop: Shop, ids: Vocabulary) -> Shop:
    """Only the bundles change. An id that goes is not remembered as left out."""
    changed = shop.reindex(shop.users, {"bundles": ids})
    changed = replace(changed, items=shop.items, products=shop.products)
    return changed.with_catalog("bundles", left_out=shop.bundles.left_out)
