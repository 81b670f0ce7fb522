"""The signals of time and of repeats: how much each of a user's nodes counts, and how they buy it.

A *source* is a node of the profile whose links are followed.
"""

import math
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats, Longs, TwoD
from nextpick.engine.ranker.timeline import NO_TIME, is_one_step
from nextpick.engine.scoring.profiles import (
    IN_CART,
    JUST_NOW,
    LIKED,
    OWNED,
    SPEAKS,
    CodeLists,
    codes_of,
    place_of,
)
from nextpick.kernels.jit import inline, kernel
from nextpick.model.ranker import FAST, FLAT, PURCHASE_FEATURES, SLOW, USER_FEATURES, Timelines
from nextpick.terms import DAY

SLOW_DECAY = 0.85
FAST_DECAY = 0.4
"""For each step that came later."""
LONG_GAP = 45.0
"""A gap of so many days counts as one more step, and one of three times as many as two."""
ORDER_DECAYS = (0.95, 0.8, 0.5)
"""For each order that came later."""
VIEW_WEIGHT = 0.5
LATEST_BONUS = 1.0
"""The flat weight gains this much of the fast one, so the latest counts most in any shop."""
BESIDE_CART = 0.25
"""The flat weight of a whole profile, where each item of a cart has 1."""

_N_PURCHASE_FEATURES = len(PURCHASE_FEATURES)
_N_USER_FEATURES = len(USER_FEATURES)
_BOUGHT = PURCHASE_FEATURES.index("bought")
_ORDERS = PURCHASE_FEATURES.index("orders")
_DECAYED = PURCHASE_FEATURES.index("orders_slowly_decayed")
_SHARE = PURCHASE_FEATURES.index("share_of_orders")
_ORDERS_SINCE = PURCHASE_FEATURES.index("orders_since")
_DAYS_SINCE = PURCHASE_FEATURES.index("days_since")
_VIEWS = PURCHASE_FEATURES.index("views_decayed")
_QUANTITY = PURCHASE_FEATURES.index("quantity")
NODES = USER_FEATURES.index("nodes")
STEPS = USER_FEATURES.index("steps")
_SLOW_WEIGHT = USER_FEATURES.index("slow_weight")
_FAST_WEIGHT = USER_FEATURES.index("fast_weight")
_DAYS_AWAY = USER_FEATURES.index("days_away")
_REPEATS = USER_FEATURES.index("repeats")

_FURTHEST = 255
_ORDER_WEIGHTS = np.array(ORDER_DECAYS)[:, None] ** np.arange(_FURTHEST + 1)
_STEP_WEIGHTS = np.array([SLOW_DECAY, FAST_DECAY])[:, None] ** np.arange(_FURTHEST + 1)
# Numbers too small for float32's normal range are very slow to compute with.
_ORDER_WEIGHTS[_ORDER_WEIGHTS < 1e-9] = 0
_STEP_WEIGHTS[_STEP_WEIGHTS < 1e-9] = 0


class Sources(NamedTuple):
    profiles: CodeLists
    weights: TwoD[Floats]
    """Flat, slow and fast, for each code of the profiles. One that is no source has zeros."""
    purchase_features: TwoD[Floats]
    """For each code of the profiles."""
    user_features: TwoD[Floats]
    """For each profile."""


def find_sources(
    profiles: CodeLists, fresh: CodeLists, timelines: Timelines, latest_time: float
) -> Sources:
    """``fresh`` has each request's history and cart, which come after its timeline."""
    return Sources(profiles, *_find_sources(profiles, fresh, timelines, latest_time))


@inline
def _speaks(code: int) -> bool:
    return code & (LIKED | SPEAKS) == LIKED | SPEAKS


@inline
def _source_place(profile: Longs, code: int) -> int:
    place = place_of(profile, code)
    return place if place >= 0 and _speaks(profile[place]) else -1


@inline
def _count_purchase(features: Floats, n_later: int, days: float, quantity: float) -> None:
    """Purchases come latest first. One order counts once, whatever its lines."""
    if features[_ORDERS] == 0:
        features[_ORDERS_SINCE] = n_later
        features[_DAYS_SINCE] = days
        features[_QUANTITY] = quantity
    features[_ORDERS] += 1
    for rate in range(len(ORDER_DECAYS)):
        features[_DECAYED + rate] += _ORDER_WEIGHTS[rate, min(n_later, _FURTHEST)]


@inline
def _walk(
    profile: Longs,
    fresh: Longs,
    timelines: Timelines,
    q: int,
    latest_time: float,
    weights: Floats,
    purchases: Floats,
    user: Floats,
) -> int:
    """From the latest thing that the user did to the earliest. Returns the number of orders."""
    starts, nodes, times, orders, quantities = timelines
    history = fresh[fresh & JUST_NOW != 0]
    n_lines = starts[q + 1] - starts[q]
    now = latest_time
    has_met_line = False

    step = age = order = -1
    step_of_order = later_line = -1
    counted_in_step = np.full((len(profile), 2), -1, np.int32)
    for at in range(n_lines + len(history) - 1, -1, -1):
        line = starts[q] + at if at < n_lines else -1
        place = _source_place(profile, nodes[line] if line >= 0 else history[at - n_lines])
        if place < 0:
            continue
        has_time = line >= 0 and times[line] != NO_TIME
        if has_time and not has_met_line:
            now = max(latest_time, times[line])
            user[_DAYS_AWAY] = 0 if step >= 0 else (now - times[line]) / DAY
            has_met_line = True
        if line < 0 or later_line < 0 or not is_one_step(times, orders, line, later_line):
            step += 1
            age += 1
            if has_time and step > 0:
                later_time = times[later_line] if later_line >= 0 else now
                age += int(math.log2(1 + (later_time - times[line]) / DAY / LONG_GAP))
        later_line = line
        is_view = line >= 0 and quantities[line] == 0
        if counted_in_step[place, int(is_view)] == step:
            if not is_view and purchases[place, _ORDERS] == 1:
                purchases[place, _QUANTITY] += quantities[line]
            continue
        counted_in_step[place, int(is_view)] = step

        weight = VIEW_WEIGHT if is_view else 1.0
        slow = _STEP_WEIGHTS[0, min(age, _FURTHEST)]
        weights[place, SLOW] += weight * slow
        weights[place, FAST] += weight * _STEP_WEIGHTS[1, min(age, _FURTHEST)]
        if is_view:
            purchases[place, _VIEWS] += slow
            continue
        order += step != step_of_order
        step_of_order = step
        days = (now - times[line]) / DAY if has_time else 0.0
        _count_purchase(purchases[place], order, days, quantities[line] if line >= 0 else 1.0)
    user[STEPS] = step + 1
    return order + 1


@inline
def _total(weights: Floats, weighting: int) -> float:
    total = 0.0
    for place in range(len(weights)):
        total += weights[place, weighting]
    return total


@inline
def _focus_on_cart(profile: Longs, fresh: Longs, weights: Floats) -> None:
    cart = fresh[fresh & IN_CART != 0]
    if not len(cart):
        return
    shrink = BESIDE_CART / max(_total(weights, FLAT), 1.0)
    for place in range(len(profile)):
        weights[place, FLAT] *= shrink
        weights[place, FAST] = 0
    for code in cart:
        place = place_of(profile, code)
        if place >= 0:
            weights[place, FLAT] = weights[place, FAST] = 1


@kernel
def _find_sources(
    profiles: CodeLists, fresh: CodeLists, timelines: Timelines, latest_time: float
) -> tuple[Floats, Floats, Floats]:
    n_queries = len(profiles.starts) - 1
    all_weights = np.zeros((len(profiles.codes), 3), np.float32)
    all_purchases = np.zeros((len(profiles.codes), _N_PURCHASE_FEATURES), np.float32)
    users = np.zeros((n_queries, _N_USER_FEATURES), np.float32)
    for q in range(n_queries):
        own = slice(profiles.starts[q], profiles.starts[q + 1])
        profile = profiles.codes[own]
        weights = all_weights[own]
        purchases = all_purchases[own]
        user = users[q]
        own_fresh = codes_of(fresh, q)
        n_orders = _walk(profile, own_fresh, timelines, q, latest_time, weights, purchases, user)

        n_purchases = n_repeats = 0.0
        for place, code in enumerate(profile):
            if _speaks(code):
                weights[place, FLAT] = 1 + LATEST_BONUS * min(weights[place, FAST], 1)
                user[NODES] += 1
            count = purchases[place, _ORDERS]
            purchases[place, _BOUGHT] = code & OWNED != 0
            purchases[place, _SHARE] = count / max(n_orders, 1)
            n_purchases += count
            n_repeats += max(count - 1, 0)
        _focus_on_cart(profile, own_fresh, weights)
        user[_SLOW_WEIGHT] = _total(weights, SLOW)
        user[_FAST_WEIGHT] = _total(weights, FAST)
        user[_REPEATS] = n_repeats / max(n_purchases, 1)
    return all_weights, all_purchases, users
