"""Keeps a version's networks up to date, on the orders that have come since it was trained.

The version is its own backtest: its signals know none of those orders, and are built already.
"""

import time
from dataclasses import replace

import numpy as np

from nextpick.engine import Engine
from nextpick.engine.ranker.features import FIRST_OF_ENTRY
from nextpick.model.ids import Texts
from nextpick.model.model import Model
from nextpick.model.ranker import IS_NEW, ListKind, Network
from nextpick.terms import Task
from nextpick_training.data.dataset import Dataset
from nextpick_training.evaluation.examples import Examples, shoppers_of
from nextpick_training.evaluation.metrics import without_geometry
from nextpick_training.evaluation.validation import CUTOFF, with_everything_allowed
from nextpick_training.fitting.ranker import MEASURES
from nextpick_training.gate.window import latest_time
from nextpick_training.models.ranker.gradient import Sample
from nextpick_training.models.ranker.networks import nudged
from nextpick_training.models.ranker.samples import sample_of
from nextpick_training.models.ranker.stacking import Balance
from nextpick_training.variants.scoring import product_ids

_MOST_EXAMPLES = 4_000


def refreshed_networks(
    old: Model,
    task: Task,
    balances: dict[ListKind, Balance],
    spread: float,
    data: Dataset,
    seed: int,
) -> dict[ListKind, Network]:
    """Those that change, for a geometry with this spread. ``data`` is today's."""
    ranker = old.embeddings[task].ranker
    assert ranker
    # The shop has no guests' orders, and the recipe's time leaves out strays.
    known_until = np.fmax(latest_time(old.shop), ranker.recipe.latest_time)
    examples = _examples_since(known_until, old, task, data)
    shop = with_everything_allowed(old.shop)
    ranker_alone = replace(without_geometry(shop, task), ranker=ranker)
    pipeline = Engine(Model(shop, {task: ranker_alone}), "cpu").pipeline(task)

    random = np.random.default_rng(seed)
    networks: dict[ListKind, Network] = {}
    for kind, balance in balances.items():
        # A first look is learned from users whom the signals do not know at all.
        if kind == "first_look":
            continue
        own_examples = examples.to_learn_from(MEASURES[kind], _MOST_EXAMPLES)
        samples = sample_of(pipeline, kind, own_examples, random)
        if not samples:
            continue
        sample = _without_new_entries(Sample.joined(samples))
        if sample.gains.any():
            network = nudged(balance.taken_from(ranker.networks[kind]), sample, random)
            networks[kind] = balance.applied_to(network, spread)
    return networks


def _examples_since(start: float, old: Model, task: Task, data: Dataset) -> Examples:
    table = data.interactions[task]
    later = table[(start < table.times) & (table.times <= time.time())]
    shop = old.shop.by_product()
    entry_ids = Texts.of(product_ids(shop, task, data.shop.catalog(task).ids.tolist()))
    shoppers = shoppers_of(shop, task, later, data.shop.users, entry_ids, _MOST_EXAMPLES)
    return Examples(shop, task, shoppers, in_time=True, k=CUTOFF)


def _without_new_entries(sample: Sample) -> Sample:
    """Their worth is learned from hidden entries. Most of those that never sold never will."""
    starts, features, log_chances, gains, total_gains = sample
    is_kept = features[:, FIRST_OF_ENTRY + IS_NEW] == 0
    examples = np.arange(len(total_gains)).repeat(np.diff(starts))
    lost_gains = np.bincount(examples, gains * ~is_kept, len(total_gains))
    return Sample(
        np.append(0, is_kept.cumsum())[starts],
        features[is_kept],
        log_chances[is_kept],
        gains[is_kept],
        (total_gains - lost_gains).clip(0).astype(np.float32),
    )
