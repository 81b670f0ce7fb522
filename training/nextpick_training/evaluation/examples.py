"""For each kind of list: the requests that a shop would have made after a cut, and what was wanted.

The ranker learns from these, and validation and ``evaluate`` score them.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress, pairwise
from operator import attrgetter
from random import Random
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Floats
from nextpick.live.state import Event, UserState
from nextpick.model.ids import UNKNOWN, Texts
from nextpick.model.shop import Shop
from nextpick.schema import Entries, Request
from nextpick.terms import Task
from nextpick_training.data.interactions import EVENT_TYPES, GUEST, Interactions
from nextpick_training.terms import Measure

LARGEST_CART_ORDER = 50
_MOST_IN_CART = 3
_CHANGES_HANDS_EVERY = 3
_MOST_EVENTS = 100
_MOST_DRAWS = 32
"""From one shopper, for one kind of list."""
_LATER_ORDER_GAIN = 0.6
"""What is wanted one order later counts so much less."""
_UNREAD = 1 << 62
"""A position in the log that no version has read."""


class Example(NamedTuple):
    request: Request
    state: UserState | None
    """What the user did between the cut and the request."""
    truth: dict[str, float]
    """The ids that were wanted, each with how much it counts."""


class HeldOutShopper(NamedTuple):
    """A user, or one order of a guest."""

    id: str | None
    had: list[str]
    """What they had bought before the cut."""
    is_known: bool
    events: list[Event]
    """Since the cut, oldest first."""
    orders: list[list[Event]]
    """The purchases among those. All that have neither a time nor an order id are one order."""

    def baskets(self) -> list[list[str]]:
        """The ids in each order that has an id or a time."""
        real_orders = [own for own in self.orders if own[0].order_id or own[0].time]
        return [list(dict.fromkeys(event.id for event in own)) for own in real_orders]

    def before(self, order: int) -> list[Event]:
        start = self.orders[order][0].time
        return [event for event in self.events if event.time < start][-_MOST_EVENTS:]


def shoppers_of(
    shop: Shop, task: Task, later: Interactions, user_ids: Texts, entry_ids: Texts, most: int
) -> list[HeldOutShopper]:
    """A random few of the buyers of a sorted table, whose rows are places in these ids."""
    spans = list(pairwise(np.flatnonzero(np.append(later.buyer_starts(), True)).tolist()))
    Random(0).shuffle(spans)
    spans = spans[:most]
    order_ids = [*later.order_ids.to_pylist(), None]
    columns = (
        entry_ids.take(later.entries),
        [EVENT_TYPES[type] for type in later.types.tolist()],
        np.nan_to_num(later.times).tolist(),
        [order_ids[order] for order in later.orders.tolist()],
        later.quantities.astype(np.float64).tolist(),
    )
    lines = list(zip(*columns, strict=True))

    users = later.users[[start for start, _ in spans]]
    named = iter(user_ids.take(users[users != GUEST]))
    ids = [None if user == GUEST else next(named) for user in users.tolist()]
    rows = shop.users.find([id or "" for id in ids])
    are_known = np.append(shop.known_users(task), False)[rows].tolist()
    catalog = shop.catalog(task)

    shoppers = []
    for (start, stop), id, row, is_known in zip(spans, ids, rows.tolist(), are_known, strict=True):
        events = [
            Event(task, entry_id, type, time, _UNREAD, order_id, quantity)
            for entry_id, type, time, order_id, quantity in lines[start:stop]
        ]
        events.sort(key=attrgetter("time"))
        by_order: dict[str | float, list[Event]] = {}
        for event in events:
            if event.type == "purchase":
                by_order.setdefault(event.order_id or event.time, []).append(event)
        if by_order:
            had = [] if row == UNKNOWN else catalog.ids.take(catalog.bought[row])
            shoppers.append(HeldOutShopper(id, had, is_known, events, list(by_order.values())))
    return shoppers


class Examples:
    def __init__(
        self,
        shop: Shop,
        task: Task,
        shoppers: Sequence[HeldOutShopper],
        in_time: bool,
        k: int,
        presumed_buyers: Floats | None = None,
    ) -> None:
        """``in_time`` says that the shoppers' events came after all that ``shop`` holds.

        An entry is as rare as ``presumed_buyers`` says, or else as its own buyers do.
        """
        self._shop = shop
        self._task = task
        self._shoppers = shoppers
        self._in_time = in_time
        self._k = k
        self._chance = Random(0)
        catalog = shop.catalog(task)
        ids = list({event.id for shopper in shoppers for event in shopper.events})
        rows = catalog.ids.find(ids)
        buyers = np.append(catalog.popularity(), 0)[rows]
        self._unsold = set(compress(ids, buyers == 0))
        if presumed_buyers is not None:
            buyers = np.append(presumed_buyers, 0)[rows]
        # The few that nearly everyone has count for less again.
        rarities = (buyers + 10.0) ** -0.5 / (1 + 2 * buyers / buyers.max(initial=1))
        self._rarity = dict(zip(ids, rarities.tolist(), strict=True))

    def of(self, measure: Measure, most: int) -> list[Example]:
        """Every shopper gives one before any gives another, so that none takes over."""
        draws: dict[Measure, Callable[[HeldOutShopper], Iterator[Example]]] = {
            "new_to_them": self._new_to_them,
            "next_item": self._next_item,
            "next_order": self._next_order,
            "cart": self._cart if self._task == "items" else self._bundle_cart,
            "first_look": self._first_look,
            "new_products": self._new_products,
        }
        waiting = [draws[measure](shopper) for shopper in self._shoppers]
        examples: list[Example] = []
        for _ in range(_MOST_DRAWS):
            unfinished = []
            for own in waiting:
                if len(examples) == most:
                    return examples
                if example := next(own, None):
                    unfinished.append(own)
                    if example.truth:
                        examples.append(example)
            waiting = unfinished
        return examples

    def to_learn_from(self, measure: Measure, most: int) -> list[Example]:
        """The same, but some carts change hands.

        Most carts are like their owners' earlier orders. A network that met no other would offer a
        customer their usual things, whatever they had put in the cart.
        """
        examples = self.of(measure, most)
        owned = [n for n, own in enumerate(examples) if own.request.cart and own.request.user_id]
        for previous, n in list(pairwise(owned))[::_CHANGES_HANDS_EVERY]:
            other_user = examples[previous].request.user_id
            request = examples[n].request.model_copy(update={"user_id": other_user})
            examples[n] = examples[n]._replace(request=request)
        return examples

    def _new_to_them(self, shopper: HeldOutShopper) -> Iterator[Example]:
        """All that a known user went on to buy for the first time."""
        if shopper.is_known:
            truth = dict.fromkeys(_new_ids(shopper, 0), 1.0)
            yield Example(Request(user_id=shopper.id, k=self._k), None, truth)

    def _new_products(self, shopper: HeldOutShopper) -> Iterator[Example]:
        """Of those, the ones that nobody had bought."""
        for example in self._new_to_them(shopper):
            yield example._replace(truth={id: 1.0 for id in example.truth if id in self._unsold})

    def _next_item(self, shopper: HeldOutShopper) -> Iterator[Example]:
        """The same, after some live events. The sooner they bought it, the more it counts."""
        for order, state in self._moments(shopper):
            request = Request(user_id=shopper.id, k=self._k)
            yield Example(request, state, _new_ids(shopper, order))

    def _next_order(self, shopper: HeldOutShopper) -> Iterator[Example]:
        for order, state in self._moments(shopper):
            request = Request(user_id=shopper.id, exclude_seen=False, k=self._k)
            yield Example(request, state, {event.id: 1.0 for event in shopper.orders[order]})

    def _cart(self, shopper: HeldOutShopper) -> Iterator[Example]:
        """Up to three items of an order, and at most half. The rest of it is wanted."""
        orders = [own for own in shopper.baskets() if 2 <= len(own) <= LARGEST_CART_ORDER]
        self._chance.shuffle(orders)
        for ids in orders * 4:
            cart = self._chance.sample(
                ids, min(self._chance.randint(1, _MOST_IN_CART), len(ids) // 2)
            )
            user_id = shopper.id if shopper.is_known and self._chance.random() < 0.4 else None
            request = Request(user_id=user_id, cart=cart, exclude_seen=not user_id, k=self._k)
            yield Example(request, None, {id: 1.0 for id in ids if id not in cart})

    def _bundle_cart(self, shopper: HeldOutShopper) -> Iterator[Example]:
        """One item of an order's bundles. Those of them that hold it are wanted."""
        shop = self._shop
        carts = []
        for ids in shopper.baskets():
            rows = shop.bundles.ids.find(ids)
            contents = shop.bundle_items.take(rows[rows != UNKNOWN])
            items = np.unique(contents.targets).tolist()
            if len(items) <= LARGEST_CART_ORDER:
                known = shop.bundles.ids.take(rows[rows != UNKNOWN][contents.sources()])
                for item in self._chance.sample(items, min(len(items), 4)):
                    carts.append((item, list(compress(known, contents.targets == item))))
        self._chance.shuffle(carts)
        for item, holders in carts:
            cart = shop.items.ids.take(np.array([item], np.int32))
            user_id = shopper.id if shopper.is_known and self._chance.random() < 0.4 else None
            request = Request(user_id=user_id, cart=cart, exclude_seen=not user_id, k=self._k)
            yield Example(request, None, dict.fromkeys(holders, 1.0))

    def _first_look(self, shopper: HeldOutShopper) -> Iterator[Example]:
        """A visitor with one to three of a shopper's entries.

        The rarer of the others count most, or best-sellers would be the answer to everything.
        """
        new = list(_new_ids(shopper, 0))
        pool = new + shopper.had
        for _ in range(len(new) if len(pool) > 1 else 0):
            size = min(self._chance.choice([1, 1, 1, 2, 3]), len(pool) - 1)
            history = self._chance.sample(pool, size)
            request = Request(history=Entries(**{self._task: history}), k=self._k)
            yield Example(request, None, {id: self._rarity[id] for id in new if id not in history})

    def _moments(self, shopper: HeldOutShopper) -> Iterator[tuple[int, UserState | None]]:
        """Just before the first order, and then before each of the others, in random order."""
        if shopper.is_known:
            yield 0, None
        n_orders = len(shopper.orders) if self._in_time and shopper.id else 0
        for order in self._chance.sample(range(n_orders), min(n_orders, 4)):
            if events := shopper.before(order):
                yield order, UserState(_UNREAD, 0, events)


def _new_ids(shopper: HeldOutShopper, first_order: int) -> dict[str, float]:
    """What they first bought in this order or a later one, each with its gain."""
    gains = dict.fromkeys(shopper.had, 0.0)
    for number, order in enumerate(shopper.orders):
        gain = (
            max(_LATER_ORDER_GAIN ** (number - first_order), 1e-3) if number >= first_order else 0
        )
        for event in order:
            gains.setdefault(event.id, gain)
    return {id: gain for id, gain in gains.items() if gain}
