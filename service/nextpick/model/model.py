"""A model in memory: the shop's facts, and what was learned for each task."""

from dataclasses import dataclass

import numpy as np

from nextpick.errors import ModelError
from nextpick.model.attributes import Column, NumberColumn
from nextpick.model.checks import (
    check_array,
    check_links,
    check_texts,
    is_finite,
    require,
)
from nextpick.model.geometry import BETA_RANGE, Boxes
from nextpick.model.history import History
from nextpick.model.ids import UNKNOWN
from nextpick.model.inventory import Inventory
from nextpick.model.learned import Embeddings, node_starts
from nextpick.model.links import Links
from nextpick.model.products import Products
from nextpick.model.ranker_checks import check_ranker
from nextpick.model.shop import Shop
from nextpick.model.trades import Trades
from nextpick.terms import MAX_DIMENSION, Task


@dataclass(frozen=True, eq=False)
class Model:
    """Making one raises ``ModelError`` unless it is whole, consistent and finite."""

    shop: Shop
    embeddings: dict[Task, Embeddings]

    def __post_init__(self) -> None:
        check_shop(self.shop)
        require(bool(self.embeddings), "the model has neither items nor bundles")
        for task, embeddings in self.embeddings.items():
            _check_embeddings(task, embeddings, self.shop)
            _check_layer(embeddings, self.shop)
            _check_blend(embeddings, self.shop)
            if embeddings.ranker:
                check_ranker(embeddings.ranker, self.shop, task)


def check_shop(shop: Shop) -> None:
    check_texts("user ids", shop.users, shop.users.offsets.size - 1)
    check_texts("tags", shop.tags, shop.tags.offsets.size - 1)
    for name, catalog in (("item", shop.items), ("bundle", shop.bundles)):
        check_texts(f"{name} ids", catalog.ids, catalog.ids.offsets.size - 1)
        check_texts(f"{name} titles", catalog.titles, len(catalog))
        _check_inventory(name, catalog.inventory, len(catalog))
        left_out = catalog.left_out
        check_texts(f"left-out {name} ids", left_out.ids, left_out.ids.offsets.size - 1)
        _check_inventory(f"left-out {name}", left_out.inventory, len(left_out.ids))
        _check_history(name, catalog.history, len(shop.users), len(catalog))
        for attribute, column in catalog.attributes.items():
            _check_column(f"{name} {attribute}", column, len(catalog))
    check_links("bundle contents", shop.bundle_items, len(shop.bundles), len(shop.items))
    check_array("the found bundles", shop.found_bundles, np.bool_, len(shop.bundles))
    n_described = int(shop.found_bundles.sum()) if shop.found_evidence.size else 0
    check_array("the evidence for bundles", shop.found_evidence, np.float64, n_described, 3)
    if shop.paid_prices.size:
        _check_column("the prices paid", NumberColumn(shop.paid_prices), len(shop.items))
    check_links("item tags", shop.item_tags, len(shop.items), len(shop.tags))
    check_links("user tags", shop.user_tags, len(shop.users), len(shop.tags))
    if shop.products:
        _check_products(shop.products, len(shop.users), len(shop.items))


def _check_products(products: Products, n_users: int, n_items: int) -> None:
    rows = products.rows
    check_links("the products", Links(np.array([0, n_items]), rows), 1, n_items)
    require(np.array_equal(rows[rows], rows), "a product is a variant of another")
    check_array("the ends of titles", products.title_ends, np.int32, n_items)
    _check_history("product", products.history, n_users, n_items)


def _check_column(name: str, column: Column, n_entries: int) -> None:
    if isinstance(column, NumberColumn):
        check_array(name, column.numbers, np.float64, n_entries)
        require(not np.isinf(column.numbers).any(), f"{name} holds infinity")
        return
    codes = column.codes
    check_texts(name, column.texts, len(column.texts))
    check_array(name, codes, np.int32, n_entries)
    require(
        codes.min(initial=0) >= UNKNOWN and codes.max(initial=UNKNOWN) < len(column.texts),
        f"{name} points outside its texts",
    )


def _check_inventory(name: str, inventory: Inventory, n_entries: int) -> None:
    for flags in (inventory.listed, inventory.in_stock, inventory.sold_out, inventory.deleted):
        check_array(f"{name} availability", flags, np.bool_, n_entries)


def _check_trades(name: str, trades: Trades, n_users: int, n_entries: int) -> None:
    for whole_numbers in (trades.users, trades.entries, trades.orders):
        check_array(name, whole_numbers, np.int32, trades.users.size)
    for numbers in (trades.times, trades.quantities):
        check_array(name, numbers, np.float64, trades.users.size)
    for rows, size in ((trades.users, n_users), (trades.entries, n_entries)):
        require(bool(((rows >= 0) & (rows < size)).all()), f"{name} point outside the shop")


def _check_history(name: str, history: History, n_users: int, n_entries: int) -> None:
    check_links(f"bought {name}s", history.bought, n_users, n_entries)
    check_links(f"returned {name}s", history.returned, n_users, n_entries)
    check_links(f"disliked {name}s", history.disliked, n_users, n_entries)
    check_links(f"viewed {name}s", history.viewed, n_users, n_entries)
    _check_trades(f"the returns of {name}s", history.trades, n_users, n_entries)
    check_array(f"guests' orders of {name}s", history.guest_orders, np.int32, n_entries)
    for values in (history.last_times, history.order_counts, history.quantities):
        require(
            values.shape == (len(history.bought),),
            f"the times and counts of {name}s do not match the pairs",
        )


def _check_embeddings(task: Task, learned: Embeddings, shop: Shop) -> None:
    geometry, catalog = learned.geometry, shop.catalog(task)
    if isinstance(geometry, Boxes):
        low, high = BETA_RANGE
        problem = f"beta must be from {low:g} to {high:g}, not {geometry.beta}"
        require(low <= geometry.beta <= high, problem)
    require(len(catalog) > 0, f"the model has no {task}")
    require(
        learned.entries.ndim == 2 and 1 <= learned.dimension <= MAX_DIMENSION,
        f"the dimension for {task} must be from 1 to {MAX_DIMENSION:,}",
    )
    check_array("the trained users", learned.trained, np.bool_, len(shop.users))
    absent = Links(np.array([0, learned.absent.size]), learned.absent)
    check_links(f"absent {task}", absent, 1, len(catalog))

    width = geometry.width(learned.dimension)
    for owner, ids, points in (
        ("user", shop.users, learned.users),
        (task.removesuffix("s"), catalog.ids, learned.entries),
    ):
        check_array(f"the {owner} {geometry.name}", points, np.float32, len(ids), width)
        if not is_finite(points):
            bad_rows = np.flatnonzero(~np.isfinite(points).all(axis=1)).astype(np.int32)
            (first,) = ids.take(bad_rows[:1])
            raise ModelError(f"the {owner} {geometry.name} hold NaN or infinity, for {first!r}")


def _check_layer(learned: Embeddings, shop: Shop) -> None:
    imported = learned.layer.items.size == 0
    widths = {} if imported else learned.geometry.message_widths(learned.dimension)
    for kind in ("users", "items", "bundles", "tags"):
        messages = getattr(learned.layer, kind)
        shape = (len(getattr(shop, kind)), widths[kind]) if kind in widths else (0, 0)
        check_array(f"the last layer of {kind}", messages, np.float32, *shape)
        require(is_finite(messages), f"the last layer of {kind} holds NaN or infinity")
    half_widths = learned.layer.usual_half_widths
    size = learned.dimension if half_widths.size and isinstance(learned.geometry, Boxes) else 0
    check_array("the usual half widths", half_widths, np.float32, size)
    require(is_finite(half_widths), "the usual half widths hold NaN or infinity")


def _check_blend(learned: Embeddings, shop: Shop) -> None:
    blend, n_entries = learned.blend, len(learned.entries)
    n_nodes = int(node_starts(shop)[-1]) + 1
    check_links("the blend's links", blend.links, n_nodes if blend.weights.size else 0, n_entries)
    check_array("the blend's weights", blend.weights, np.float32, len(blend.links))
    check_links(
        "recent pairs", blend.recent, len(shop.users) if len(blend.recent) else 0, n_entries
    )
    for values in (blend.weights, np.array([blend.power, blend.recency])):
        in_range = values.min(initial=0) >= 0 and values.max(initial=0) <= 1e12
        require(in_range, "the blend holds a number that is negative, huge or NaN")
