"""A model as named components, each of one or two arrays. This is all that a version stores.

To store something new, name it in ``components_of``, and read it in ``model_of`` with a default for
the versions that lack it. The format's number need not change.
"""

from collections.abc import Mapping

import numpy as np

from nextpick.model.attributes import Attributes, Column, NumberColumn, TextColumn
from nextpick.model.checks import check_texts
from nextpick.model.geometry import Geometry
from nextpick.model.history import History
from nextpick.model.ids import Texts, Vocabulary
from nextpick.model.inventory import Inventory, LeftOut
from nextpick.model.learned import Blend, Embeddings, Layer
from nextpick.model.model import Model
from nextpick.model.products import Products
from nextpick.model.ranker_format import ranker_components, stored_ranker
from nextpick.model.shop import Catalog, Shop
from nextpick.model.stored import Component, StoredComponents
from nextpick.model.trades import Trades
from nextpick.terms import TASKS, Task


def components_of(model: Model) -> dict[str, Component]:
    components = shop_components(model.shop)
    for task, learned in model.embeddings.items():
        components |= {
            f"{task}.users": learned.users,
            f"{task}.entries": learned.entries,
            f"{task}.trained": learned.trained,
            f"{task}.absent": learned.absent,
            f"{task}.layer.users": learned.layer.users,
            f"{task}.layer.items": learned.layer.items,
            f"{task}.layer.bundles": learned.layer.bundles,
            f"{task}.layer.tags": learned.layer.tags,
            f"{task}.layer.usual_half_widths": learned.layer.usual_half_widths,
            f"{task}.blend.links": learned.blend.links,
            f"{task}.blend.weights": learned.blend.weights,
            f"{task}.blend.recent": learned.blend.recent,
            f"{task}.blend.power": np.array([learned.blend.power], np.float64),
            f"{task}.blend.recency": np.array([learned.blend.recency], np.float64),
        }
        if learned.ranker:
            components |= ranker_components(f"{task}.ranker", learned.ranker)
    return components


def shop_components(shop: Shop) -> dict[str, Component]:
    components: dict[str, Component] = {
        "shop.users": shop.users,
        "shop.tags": shop.tags,
        "shop.bundle_items": shop.bundle_items,
        "shop.item_tags": shop.item_tags,
        "shop.user_tags": shop.user_tags,
    }
    if shop.found_bundles.any():
        components["shop.found_bundles"] = shop.found_bundles
        components["shop.found_evidence"] = shop.found_evidence
        components["shop.paid_prices"] = shop.paid_prices
    if shop.emails:
        components["shop.emails"] = np.array([True])
    if shop.guest_ids:
        components["shop.guest_ids"] = Vocabulary.of(shop.guest_ids)
    for task in TASKS:
        catalog = shop.catalog(task)
        components |= {
            f"shop.{task}.ids": catalog.ids,
            f"shop.{task}.titles": catalog.titles,
            **_inventory_components(f"shop.{task}", catalog.inventory),
            f"shop.{task}.left_out.ids": catalog.left_out.ids,
            **_inventory_components(f"shop.{task}.left_out", catalog.left_out.inventory),
            **_attribute_components(f"shop.{task}.attributes", catalog.attributes),
            **_history_components(f"shop.{task}", catalog.history),
        }
    if shop.products:
        components |= {
            "shop.products.rows": shop.products.rows,
            "shop.products.title_ends": shop.products.title_ends,
            **_history_components("shop.products", shop.products.history),
        }
    return components


def _history_components(name: str, history: History) -> dict[str, Component]:
    return {
        f"{name}.bought": history.bought,
        f"{name}.last_times": history.last_times,
        f"{name}.order_counts": history.order_counts,
        f"{name}.quantities": history.quantities,
        f"{name}.returned": history.returned,
        f"{name}.disliked": history.disliked,
        f"{name}.viewed": history.viewed,
        f"{name}.guest_orders": history.guest_orders,
        **{f"{name}.trades.{part}": own for part, own in history.trades._asdict().items()},
    }


def _inventory_components(name: str, inventory: Inventory) -> dict[str, Component]:
    return {
        f"{name}.listed": inventory.listed,
        f"{name}.in_stock": inventory.in_stock,
        f"{name}.sold_out": inventory.sold_out,
        f"{name}.deleted": inventory.deleted,
        f"{name}.complete": np.array([inventory.complete]),
    }


def _attribute_components(name: str, attributes: Attributes) -> dict[str, Component]:
    """They go by number, since a shop's own names are not fit for files."""
    if not attributes:
        return {}
    components: dict[str, Component] = {name: Texts.of(attributes)}
    for n, column in enumerate(attributes.values()):
        if isinstance(column, NumberColumn):
            components[f"{name}.{n}.numbers"] = column.numbers
        else:
            components[f"{name}.{n}.codes"] = column.codes
            components[f"{name}.{n}.texts"] = column.texts
    return components


def model_of(stored: StoredComponents, geometries: Mapping[Task, Geometry]) -> Model:
    shop = shop_of(stored)
    embeddings = {task: _embeddings(stored, task, own) for task, own in geometries.items()}
    return Model(shop, embeddings)


def shop_of(stored: StoredComponents) -> Shop:
    return Shop(
        users=stored.vocabulary("shop.users"),
        tags=stored.vocabulary("shop.tags"),
        items=_catalog(stored, "shop.items"),
        bundles=_catalog(stored, "shop.bundles"),
        bundle_items=stored.links("shop.bundle_items"),
        item_tags=stored.links("shop.item_tags"),
        user_tags=stored.links("shop.user_tags"),
        found_bundles=stored.array("shop.found_bundles", np.zeros(0, np.bool_)),
        found_evidence=stored.array("shop.found_evidence", np.zeros((0, 3))),
        paid_prices=stored.array("shop.paid_prices", np.zeros(0)),
        products=_products(stored, "shop.products"),
        emails=bool(stored.number("shop.emails", False)),
        guest_ids=frozenset(stored.vocabulary("shop.guest_ids", Vocabulary.of([])).tolist()),
    )


def _catalog(stored: StoredComponents, name: str) -> Catalog:
    ids = stored.vocabulary(f"{name}.ids")
    left_out_ids = stored.vocabulary(f"{name}.left_out.ids", Vocabulary.of([]))
    left_out = LeftOut(left_out_ids, _inventory(stored, f"{name}.left_out", len(left_out_ids)))
    history = _history(stored, name, len(ids))
    inventory = _inventory(stored, name, len(ids))
    attributes = _attributes(stored, f"{name}.attributes")
    return Catalog(ids, stored.texts(f"{name}.titles"), inventory, history, left_out, attributes)


def _products(stored: StoredComponents, name: str) -> Products | None:
    if not stored.has(f"{name}.rows"):
        return None
    rows = stored.array(f"{name}.rows")
    return Products(rows, _history(stored, name, len(rows)), stored.array(f"{name}.title_ends"))


def _history(stored: StoredComponents, name: str, n_entries: int) -> History:
    once = History.of(stored.links(f"{name}.bought"), n_entries)
    return History(
        bought=once.bought,
        last_times=stored.array(f"{name}.last_times", once.last_times),
        order_counts=stored.array(f"{name}.order_counts", once.order_counts),
        quantities=stored.array(f"{name}.quantities", once.quantities),
        returned=stored.links(f"{name}.returned", once.returned),
        disliked=stored.links(f"{name}.disliked", once.disliked),
        viewed=stored.links(f"{name}.viewed", once.viewed),
        guest_orders=stored.array(f"{name}.guest_orders", once.guest_orders),
        trades=Trades._make(
            stored.array(f"{name}.trades.{part}", own)
            for part, own in once.trades._asdict().items()
        ),
    )


def _attributes(stored: StoredComponents, name: str) -> Attributes:
    if not stored.has(f"{name}.offsets"):
        return {}
    names = stored.texts(name)
    check_texts("the names of the attributes", names, len(names))
    attributes: dict[str, Column] = {}
    for n, attribute in enumerate(names.tolist()):
        if stored.has(f"{name}.{n}.numbers"):
            attributes[attribute] = NumberColumn(stored.array(f"{name}.{n}.numbers"))
        else:
            codes = stored.array(f"{name}.{n}.codes")
            attributes[attribute] = TextColumn(codes, stored.vocabulary(f"{name}.{n}.texts"))
    return attributes


def _inventory(stored: StoredComponents, name: str, size: int) -> Inventory:
    everything = Inventory.of_all(size)
    return Inventory(
        listed=stored.array(f"{name}.listed", everything.listed),
        in_stock=stored.array(f"{name}.in_stock", everything.in_stock),
        sold_out=stored.array(f"{name}.sold_out", everything.sold_out),
        deleted=stored.array(f"{name}.deleted", everything.deleted),
        complete=bool(stored.number(f"{name}.complete", everything.complete)),
    )


def _embeddings(stored: StoredComponents, task: Task, geometry: Geometry) -> Embeddings:
    no_layer, no_blend = Layer(), Blend()
    layer = Layer(
        users=stored.array(f"{task}.layer.users", no_layer.users),
        items=stored.array(f"{task}.layer.items", no_layer.items),
        bundles=stored.array(f"{task}.layer.bundles", no_layer.bundles),
        tags=stored.array(f"{task}.layer.tags", no_layer.tags),
        usual_half_widths=stored.array(
            f"{task}.layer.usual_half_widths", no_layer.usual_half_widths
        ),
    )
    blend = Blend(
        links=stored.links(f"{task}.blend.links", no_blend.links),
        weights=stored.array(f"{task}.blend.weights", no_blend.weights),
        recent=stored.links(f"{task}.blend.recent", no_blend.recent),
        power=stored.number(f"{task}.blend.power", no_blend.power),
        recency=stored.number(f"{task}.blend.recency", no_blend.recency),
    )
    return Embeddings(
        users=stored.array(f"{task}.users"),
        entries=stored.array(f"{task}.entries"),
        trained=stored.array(f"{task}.trained"),
        geometry=geometry,
        layer=layer,
        ranker=stored_ranker(stored, f"{task}.ranker"),
        blend=blend,
        absent=stored.array(f"{task}.absent", np.zeros(0, np.int32)),
    )
