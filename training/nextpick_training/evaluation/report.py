"""Scores a published version on a file of held-out pairs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.arrays import Bools, Doubles
from nextpick.engine import Engine
from nextpick.errors import DataError
from nextpick.model.ids import UNKNOWN, Texts
from nextpick.model.shop import Catalog
from nextpick.terms import Task
from nextpick_training.bundles.held_out import held_out_interactions
from nextpick_training.evaluation.examples import Examples, shoppers_of
from nextpick_training.evaluation.lists import score_list
from nextpick_training.evaluation.metrics import (
    Truth,
    accuracy,
    popularity_engine,
    top_lists,
)
from nextpick_training.gate.window import latest_time
from nextpick_training.terms import MODEL, Measure
from nextpick_training.variants.scoring import offered_products, product_ids

_RESAMPLES = 1000
_MOST_REQUESTS = 20_000
_NEEDS: dict[Measure, str] = {
    "new_to_them": "a known user who buys something new",
    "next_item": "a user who buys something new",
    "next_order": "a known user's order",
    "cart": "an order of 2 to 50 items with an order_id or a timestamp",
    "first_look": "a user with two purchases",
    "new_products": "a known user who buys what the version has no sale of",
}


def evaluate(
    engine: Engine, task: Task, users: Texts, entries: Texts, cutoffs: Sequence[int]
) -> dict[str, Any]:
    """Every pair counts, even one that the engine could never return."""
    shop = engine.require(task).model.shop.by_product()
    catalog = shop.catalog(task)
    products = product_ids(shop, task, entries.tolist())
    pairs = sorted(set(zip(map(shop.spelled, users.tolist()), products, strict=True)))
    if not pairs:
        raise DataError("there are no pairs to evaluate on")
    truth: dict[str, set[str]] = {}
    for user, entry in pairs:
        truth.setdefault(user, set()).add(entry)
    user_rows = shop.users.find(user for user, _ in pairs)
    entry_rows = catalog.ids.find(entry for _, entry in pairs)
    offered = offered_products(engine, task)

    # An unknown user's row is −1, which the appended zero serves.
    n_bought = np.append(catalog.bought.counts(), 0)[shop.users.find(truth)]
    median = int(np.median(n_bought[n_bought > 0])) if n_bought.any() else 0
    groups = {
        "cold": n_bought == 0,
        "light": (n_bought > 0) & (n_bought <= median),
        "heavy": n_bought > median,
    }
    popular = popularity_engine(engine.model, task)
    return {
        "task": task,
        "model_version": engine.version,
        "users": len(truth),
        "pairs": len(pairs),
        "pairs_trained_on": int(catalog.bought.holds(user_rows, entry_rows).sum()),
        "pairs_outside_catalog": int((entry_rows == UNKNOWN).sum()),
        "pairs_not_on_offer": int((~offered[entry_rows[entry_rows != UNKNOWN]]).sum()),
        "light_up_to": median,
        **_report(engine, task, truth, cutoffs, groups),
        "popularity": _report(popular, task, truth, cutoffs, groups),
    }


def evaluate_list(
    engine: Engine, task: Task, measure: Measure, file: Path, cutoffs: Sequence[int]
) -> dict[str, Any]:
    """One kind of list, on a file of what was bought after the version's data."""
    shop = engine.require(task).model.shop.by_product()
    later, user_ids, entry_ids = held_out_interactions(file, shop, task)
    entry_ids = Texts.of(product_ids(shop, task, entry_ids.tolist()))
    shoppers = shoppers_of(shop, task, later, user_ids, entry_ids, _MOST_REQUESTS)
    maker = Examples(shop, task, shoppers, in_time=True, k=max(cutoffs))
    examples = maker.of(measure, _MOST_REQUESTS)
    if not examples:
        raise DataError(
            f"{file.name} has nothing to score {measure} on, which needs {_NEEDS[measure]}"
        )
    figures = score_list(engine, task, measure, examples, cutoffs)
    for own in figures.values():
        del own["recall_error"]
    is_unknown = shop.catalog(task).ids.find(entry_ids) == UNKNOWN
    return {
        "task": task,
        "model_version": engine.version,
        "list": measure,
        "requests": len(examples),
        "rows": len(later),
        "rows_not_later": int(np.count_nonzero(later.times < latest_time(shop))),
        "rows_outside_catalog": int(is_unknown[later.entries].sum()),
        **figures.pop(MODEL),
        "rules": figures,
    }


def _report(
    engine: Engine, task: Task, truth: Truth, cutoffs: Sequence[int], groups: dict[str, Bools]
) -> dict[str, Any]:
    shop = engine.model.shop.by_product()
    catalog = shop.catalog(task)
    n_offered = int(offered_products(engine, task).sum())
    longest = [product_ids(shop, task, ids) for ids in top_lists(engine, task, truth, max(cutoffs))]
    by_user: dict[str, Doubles] = {}
    coverage = {}
    for k in cutoffs:
        lists = [ids[:k] for ids in longest]
        by_user |= accuracy(lists, truth, k)
        by_user[f"popularity_bias@{k}"] = _popularity_bias(catalog, lists)
        coverage[f"coverage@{k}"] = len(set().union(*lists)) / max(n_offered, 1)

    def means(members: Bools) -> dict[str, float]:
        return {name: float(values[members].mean()) for name, values in by_user.items()}

    intervals = _intervals(np.stack(list(by_user.values())))
    return {
        **means(np.ones(len(truth), np.bool_)),
        **coverage,
        "intervals": dict(zip(by_user, intervals, strict=True)),
        "groups": {
            name: {"users": int(members.sum()), **means(members)}
            for name, members in groups.items()
            if members.any()
        },
    }


def _popularity_bias(catalog: Catalog, lists: list[list[str]]) -> Doubles:
    """For each list, the mean share of all purchases that less popular entries have."""
    counts = catalog.popularity()
    ascending = np.sort(counts)
    purchases_below = np.append(0, ascending.cumsum())[ascending.searchsorted(counts)]
    share_below = purchases_below / max(counts.sum(), 1)

    shown = catalog.ids.find(id for ids in lists for id in ids)
    lengths = np.array([len(ids) for ids in lists])
    list_of_shown = np.repeat(np.arange(len(lists)), lengths)
    totals = np.bincount(list_of_shown, share_below[shown], len(lists))
    return np.asarray(totals / lengths.clip(1))


def _intervals(by_user: Doubles) -> list[list[float]]:
    """A 95% bootstrap interval for the mean of each row."""
    random = np.random.default_rng(0)
    n_users = by_user.shape[1]
    means = []
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(random.integers(n_users, size=n_users), minlength=n_users)
        means.append(by_user @ times_drawn / n_users)
    intervals: list[list[float]] = np.percentile(means, [2.5, 97.5], axis=0).T.tolist()
    return intervals
