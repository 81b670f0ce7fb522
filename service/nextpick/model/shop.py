"""The facts that a model keeps about the shop, apart from anything learned."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from nextpick.arrays import Bools, Doubles, Longs, Rows, TwoD
from nextpick.emails import normal_user_id
from nextpick.model.attributes import Attributes, NumberColumn
from nextpick.model.history import History
from nextpick.model.ids import UNKNOWN, Texts, Vocabulary
from nextpick.model.inventory import Inventory, LeftOut
from nextpick.model.links import Links
from nextpick.model.products import Products
from nextpick.terms import Task


@dataclass(frozen=True, eq=False)
class Catalog:
    """The items, or the bundles: all that the model has a row for, on offer or not."""

    ids: Vocabulary
    titles: Texts
    """One for each entry; empty where there is none."""
    inventory: Inventory
    history: History
    left_out: LeftOut = field(default_factory=LeftOut)
    attributes: Attributes = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def bought(self) -> Links:
        return self.history.bought

    def popularity(self) -> Longs:
        return self.history.popularity()

    def prices(self) -> Doubles:
        """NaN where there is none."""
        column = self.attributes.get("price")
        return column.numbers if isinstance(column, NumberColumn) else np.full(len(self), np.nan)

    def inventory_of(self, ids: list[str]) -> Inventory:
        """What the tables said of these ids, whether or not they have a row."""
        left_out = self.left_out.inventory.take(self.left_out.ids.find(ids))
        return self.inventory.take(self.ids.find(ids)).union(left_out)

    def with_deleted(self, ids: list[str]) -> "Catalog":
        def marked(inventory: Inventory, vocabulary: Vocabulary) -> Inventory:
            is_named = np.isin(np.arange(len(vocabulary)), vocabulary.find(ids))
            return replace(inventory, deleted=inventory.deleted | is_named)

        rowless = self.left_out.ids.extended(compress(ids, self.ids.find(ids) == UNKNOWN))
        left_out = LeftOut(rowless, marked(self.inventory_of(rowless.tolist()), rowless))
        return replace(self, inventory=marked(self.inventory, self.ids), left_out=left_out)

    def reindex(self, ids: Vocabulary, user_rows: Rows, n_users: int) -> "Catalog":
        """These facts for the entries ``ids``, with old user ``u`` now in ``user_rows[u]``."""
        old_rows = self.ids.find(ids)
        known = old_rows != UNKNOWN
        titles = np.full(len(ids), "", object)
        titles[known] = self.titles.take(old_rows[known])
        new_rows = ids.find(self.ids)
        history = self.history.renumber(user_rows, new_rows, n_users, len(ids))
        dropped = self.ids.take(np.flatnonzero(new_rows == UNKNOWN).astype(np.int32))
        rowless = self.left_out.ids.extended(dropped)
        left_out = LeftOut(rowless, self.inventory_of(rowless.tolist()))
        inventory = self.inventory.take(old_rows)
        attributes = {name: column.take(old_rows) for name, column in self.attributes.items()}
        return Catalog(ids, Texts.of(titles), inventory, history, left_out, attributes)


@dataclass(frozen=True, eq=False)
class Shop:
    users: Vocabulary
    tags: Vocabulary
    items: Catalog
    bundles: Catalog
    bundle_items: Links
    item_tags: Links
    user_tags: Links
    """The tags that each user gave."""
    found_bundles: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))
    """For each bundle, whether training found it in the orders. By default, none."""
    found_evidence: TwoD[Doubles] = field(default_factory=lambda: np.zeros((0, 3)))
    """The orders, lift and revenue of each found bundle, or none. ``reindex`` does not keep it."""
    paid_prices: Doubles = field(default_factory=lambda: np.zeros(0))
    """What each item lately sold for, or none. In a found bundle, this stands in for a price that
    the item lacks. ``reindex`` does not keep it."""

    products: Products | None = None
    """``None`` unless a model was trained with variants merged. ``reindex`` does not keep it."""

    emails: bool = False
    """Whether user ids are e-mail addresses, whose letter case makes no difference."""
    guest_ids: frozenset[str] = frozenset()
    """The user ids under which the shop files its guests."""

    def __post_init__(self) -> None:
        if not self.found_bundles.size:
            object.__setattr__(self, "found_bundles", np.zeros(len(self.bundles), np.bool_))

    @classmethod
    def empty(cls) -> Self:
        no_ids, no_links = Vocabulary.of([]), Links.empty(0)
        catalog = Catalog(no_ids, Texts.of([]), Inventory.of_all(0), History.of(no_links, 0))
        return cls(no_ids, no_ids, catalog, catalog, no_links, no_links, no_links)

    def catalog(self, task: Task) -> Catalog:
        return self.items if task == "items" else self.bundles

    def spelled(self, user_id: str) -> str:
        """As ``users`` would have it."""
        return normal_user_id(user_id) if self.emails else user_id

    def user_of(self, user_id: str | None) -> str:
        """Whom a request is for: empty if it names nobody, or only a guest."""
        spelled = self.spelled(user_id or "")
        return "" if spelled in self.guest_ids else spelled

    def find_users(self, user_ids: Texts | Iterable[str]) -> Rows:
        """The row of each, however it is spelled, or ``UNKNOWN``."""
        if not self.emails:
            return self.users.find(user_ids)
        given = user_ids.tolist() if isinstance(user_ids, Texts) else user_ids
        return self.users.find(map(normal_user_id, given))

    def is_found(self, bundles: Rows) -> Bools:
        """Which of these rows are of bundles that training found. An added one's is not."""
        is_found = bundles < len(self.found_bundles)
        is_found[is_found] = self.found_bundles[bundles[is_found]]
        return is_found

    def paid_for(self, items: Rows) -> Doubles:
        """The ``paid_prices`` of these rows, or NaN."""
        prices = np.full(len(items), np.nan)
        is_known = items < len(self.paid_prices)
        prices[is_known] = self.paid_prices[items[is_known]]
        return prices

    def by_product(self) -> Self:
        """As its model knows it: whoever has a variant has the product."""
        return self.with_catalog("items", history=self.products.history) if self.products else self

    def known_users(self, task: Task) -> Bools:
        """Who has bought what a model of this task learns from. The rest get the popular list."""
        return self.items.bought.counts() + self.catalog(task).bought.counts() > 0

    def parts(self, task: Task) -> Links:
        """What entries are made of: an item's tags, or a bundle's items."""
        return self.item_tags if task == "items" else self.bundle_items

    def with_catalog(self, task: Task, **changes: Any) -> Self:
        """With other values in some fields of one catalogue."""
        catalog: Any = replace(self.catalog(task), **changes)
        return replace(self, **{task: catalog})

    def reindex(
        self, users: Vocabulary, entries: Mapping[Task, Vocabulary], tags: Vocabulary | None = None
    ) -> "Shop":
        """These facts over other ids. What concerns an id that they lack is left out."""
        tags = self.tags if tags is None else tags
        user_rows, tag_rows = users.find(self.users), tags.find(self.tags)
        item_ids = entries.get("items", self.items.ids)
        bundle_ids = entries.get("bundles", self.bundles.ids)
        item_rows, bundle_rows = item_ids.find(self.items.ids), bundle_ids.find(self.bundles.ids)
        return Shop(
            users=users,
            tags=tags,
            items=self.items.reindex(item_ids, user_rows, len(users)),
            bundles=self.bundles.reindex(bundle_ids, user_rows, len(users)),
            bundle_items=self.bundle_items.renumber(bundle_rows, item_rows, len(bundle_ids)),
            item_tags=self.item_tags.renumber(item_rows, tag_rows, len(item_ids)),
            user_tags=self.user_tags.renumber(user_rows, tag_rows, len(users)),
            found_bundles=np.isin(np.arange(len(bundle_ids)), bundle_rows[self.found_bundles]),
            emails=self.emails,
            guest_ids=self.guest_ids,
        )
