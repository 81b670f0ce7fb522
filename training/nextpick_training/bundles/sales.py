"""The orders that hold all of a set's items. They are its sales."""

import numpy as np

from nextpick.arrays import Longs, Rows
from nextpick.kernels.jit import kernel
from nextpick.model.links import LinkArrays, Links, linked
from nextpick.model.shop import Shop
from nextpick_training.bundles.orders import Orders
from nextpick_training.data.interactions import Interactions


def sales_of(orders: Orders, shop: Shop, bundles: Rows) -> Interactions:
    held = sets_held(orders.items, shop.bundle_items.take(bundles), len(shop.items))
    heads = orders.heads[held.sources()]
    return Interactions.of(
        heads.users, bundles[held.targets], heads.order_ids, times=heads.times, orders=heads.orders
    )


def sets_held(orders: Links, contents: Links, n_items: int) -> Links:
    """From each order to the sets that it holds. Only the sets of each line's item are tried of
    which that is the rarest, so a long order costs no more for each line than a short one."""
    n_orders = np.bincount(orders.targets, minlength=n_items)
    rarest_first = np.lexsort((n_orders[contents.targets], contents.sources()))
    filled = np.flatnonzero(contents.counts())
    rarest = contents.targets[rarest_first[contents.offsets[filled]]]
    by_rarest_item = Links.of(rarest, filled, n_items)
    order_rows, sets = _held(orders.arrays, contents.arrays, by_rarest_item.arrays)
    return Links.of(order_rows, sets, orders.size)


@kernel
def _held(
    orders: LinkArrays, contents: LinkArrays, by_rarest_item: LinkArrays
) -> tuple[Longs, Longs]:
    last_order = np.full(len(by_rarest_item.offsets) - 1, -1)
    order_rows = []
    sets = []
    for order in range(len(orders.offsets) - 1):
        items = linked(orders, order)
        last_order[items] = order
        for item in items:
            for own in linked(by_rarest_item, item):
                is_held = True
                for member in linked(contents, own):
                    is_held &= last_order[member] == order
                if is_held:
                    order_rows.append(order)
                    sets.append(own)
    return np.array(order_rows, np.int64), np.array(sets, np.int64)
