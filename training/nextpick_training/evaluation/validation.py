"""Judges embeddings on the pairs that training held out."""

from collections.abc import Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np

from nextpick.arrays import Bools
from nextpick.device import validation_device
from nextpick.engine import Engine
from nextpick.model.inventory import Inventory
from nextpick.model.learned import Embeddings
from nextpick.model.links import Links
from nextpick.model.model import Model
from nextpick.model.shop import Shop
from nextpick.terms import TASKS, Device, Task
from nextpick_training.evaluation.metrics import (
    Figures,
    accuracy,
    mean_figures,
    popularity_engine,
    top_lists,
)

CUTOFF = 20
MOST_USERS = 3_000
_SURGE = 3
"""Sales surge when an entry's share of the held-out pairs is this many times its usual share."""
_FEWEST_IN_A_SURGE = 3


def objective(figures: Mapping[str, float]) -> float:
    """What every choice on validation maximises."""
    return figures[f"recall@{CUTOFF}"] + figures[f"ndcg@{CUTOFF}"]


class Validation:
    def __init__(self, shop: Shop, task: Task, held_out: Links, device: Device) -> None:
        self.shop = with_everything_allowed(shop)
        self.task = task
        self.held_out = held_out
        self.device = validation_device(device)
        # The order is of all the users, so that a part of the pairs has mostly the same ones.
        order = np.random.default_rng(0).permutation(held_out.size).astype(np.int32)
        self.users = order[held_out.counts()[order] > 0][:MOST_USERS]
        entry_ids = shop.catalog(task).ids
        user_ids = shop.users.take(self.users)
        self._truth = {
            user_id: set(entry_ids.take(held_out[user]))
            for user_id, user in zip(user_ids, self.users.tolist(), strict=True)
        }
        self._lists = WeakKeyDictionary[Embeddings, dict[str, list[str]]]()

    def of(self, learned: Embeddings) -> Figures:
        lists = self._lists.setdefault(learned, {})
        if users := [user for user in self._truth if user not in lists]:
            engine = Engine(Model(self.shop, {self.task: learned}), self.device)
            lists.update(zip(users, top_lists(engine, self.task, users, CUTOFF), strict=True))
        return self._figures([lists[user] for user in self._truth])

    def of_popularity(self, learned: Embeddings) -> Figures:
        engine = popularity_engine(Model(self.shop, {self.task: learned}), self.task)
        return self._figures(top_lists(engine, self.task, self._truth, CUTOFF))

    def without_surges(self) -> "Validation | None":
        """On the pairs of entries that sell much as they did in training, if there are any."""
        usual_sales = self.shop.catalog(self.task).popularity()
        sales = np.bincount(self.held_out.targets, minlength=len(usual_sales))
        expected = usual_sales * sales.sum() / max(usual_sales.sum(), 1)
        surged = (sales > _SURGE * expected) & (sales >= _FEWEST_IN_A_SURGE)
        return self.only(~surged)

    def only(self, is_kept: Bools) -> "Validation | None":
        """On the pairs of these entries, if there are any."""
        pairs = self.held_out.where(is_kept[self.held_out.targets])
        if not len(pairs):
            return None
        part = Validation(self.shop, self.task, pairs, self.device)
        part._lists = self._lists
        return part

    def _figures(self, lists: list[list[str]]) -> Figures:
        return mean_figures(accuracy(lists, self._truth, CUTOFF), CUTOFF)


def with_everything_allowed(shop: Shop) -> Shop:
    """A shop in which a list leaves out only the user's own training pairs.

    An item that is discontinued, or that came in one of the user's bundles, still shows whether
    the model learned their taste. Views are dropped: the engine would place their users anew, and
    what is being judged is the points that were trained.
    """
    for task in TASKS:
        catalog = shop.catalog(task)
        history = replace(catalog.history, viewed=Links.empty(len(shop.users)))
        shop = shop.with_catalog(task, inventory=Inventory.of_all(len(catalog)), history=history)
    return without_overlap_cap(replace(shop, bundle_items=Links.empty(len(shop.bundles))))


def without_overlap_cap(shop: Shop) -> Shop:
    """Found bundles are taken for the shop's own."""
    none_found = np.zeros(len(shop.bundles), np.bool_)
    return replace(shop, found_bundles=none_found, found_evidence=shop.found_evidence[:0])
