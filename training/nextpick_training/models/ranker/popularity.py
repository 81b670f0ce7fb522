"""The signals of an entry by itself: how well it sells, how lately, and how often again."""

import numpy as np

from nextpick.arrays import Array, Doubles, Floats
from nextpick.model.ranker import ENTRY_FEATURES
from nextpick.terms import DAY
from nextpick_training.bundles.sales import sets_held
from nextpick_training.models.ranker.records import Records

HALF_LIVES = {"sales_lately": 1 / 5, "sales_recently": 1 / 20, "sales_just_now": 1 / 80}
"""As shares of all the sales, which suits a month of data as well as ten years."""
_LATEST_SHARE = 0.05
_LATEST_PER_ENTRY = 0.25
"""Where most entries have sold only once, a shorter half-life would list the last few baskets."""
_SHORTEST_DAYS = 7
_LONGEST_DAYS = 180


def entry_features(records: Records) -> Floats:
    """``is_new`` and ``nearest_likeness`` stay 0, and so do those of time if there are no times."""
    n_entries = records.n_entries
    history = records.history
    repeaters = np.bincount(history.bought.targets, history.order_counts > 1, n_entries)
    buyers = np.bincount(history.bought.targets, minlength=n_entries)
    usual_rate = repeaters.sum() / max(buyers.sum(), 1)
    features: dict[str, Array] = {
        "is_young": records.is_young,
        "buyers": records.popularity,
        # An entry with few buyers is taken to be much like the rest.
        "repeat_rate": (repeaters + 10 * usual_rate) / (buyers + 10),
    }
    if records.has_times:
        features |= _features_of_time(records)
    nothing = np.zeros(n_entries)
    return np.stack([features.get(name, nothing) for name in ENTRY_FEATURES], 1, dtype=np.float32)


def _features_of_time(records: Records) -> dict[str, Array]:
    entries, orders, _ = records.sales
    n_entries = records.n_entries
    share_later = records.share_later
    # One huge order is no trend.
    line_weights = np.bincount(orders)[orders] ** -0.5

    features = {}
    for name, half_life in HALF_LIVES.items():
        sales = np.bincount(entries, line_weights * 0.5 ** (share_later / half_life), n_entries)
        features[name] = sales * np.count_nonzero(records.popularity) / sales.sum()
    features["age"] = np.zeros(n_entries)
    np.maximum.at(features["age"], entries, share_later)
    features["idleness"] = np.ones(n_entries)
    np.minimum.at(features["idleness"], entries, share_later)
    return features


def current_sales(records: Records) -> Doubles:
    """Each entry's buyers and guests' orders, each of which counts half for every half-life since.

    The half-life is the time that the latest twentieth of the sales took, within limits.
    """
    if not records.has_times:
        return records.popularity.astype(np.float64)
    history = records.history
    guests, guest_times = records.guests
    entries = np.append(history.bought.targets, guests.targets)
    times = np.append(history.last_times, guest_times[guests.sources()])
    days = ((records.latest_time - times) / DAY).clip(0)
    n_sold = np.count_nonzero(np.bincount(entries))
    latest_share = max(_LATEST_SHARE, _LATEST_PER_ENTRY * n_sold / len(entries))
    half_life = np.clip(np.nanquantile(days, latest_share), _SHORTEST_DAYS, _LONGEST_DAYS)
    # However old a sale is, it puts its entry ahead of those that have none.
    weights = np.fmax(0.5 ** (days / half_life), 1e-9)
    return np.bincount(entries, weights, records.n_entries).astype(np.float64)


def with_unsold_bundles(sales: Doubles, records: Records) -> Doubles:
    """A bundle with no sale of its own comes after the rest, by the orders that hold its items."""
    if records.task != "bundles" or sales.all():
        return sales
    shop = records.shop
    unsold = np.flatnonzero(sales == 0).astype(np.int32)
    held = sets_held(records.item_orders.items, shop.bundle_items.take(unsold), len(shop.items))
    n_orders = np.bincount(held.targets, minlength=len(unsold))
    above_all = n_orders.max() + 1.0
    filled = sales.copy()
    filled[unsold] = n_orders * sales[sales > 0].min(initial=above_all) / above_all
    return filled
