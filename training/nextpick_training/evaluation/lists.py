"""Scores one kind of list on its examples, beside the simple rules that a shop could use."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, product

import numpy as np

from nextpick.engine import Engine
from nextpick.engine.pipeline import Pipeline
from nextpick.engine.ranker.served import ServedRanker
from nextpick.model.ranker import LIST_KINDS
from nextpick.terms import Task
from nextpick_training.evaluation.examples import Example
from nextpick_training.evaluation.metrics import Figures, accuracy, mean_figures
from nextpick_training.models.ranker.rules import rule_network
from nextpick_training.terms import BEST_SELLERS, MODEL, Measure
from nextpick_training.threads import batches_of, in_threads
from nextpick_training.variants.scoring import product_ids

_SAME_BUYERS = {"same buyers": "same_buyers.flat"}
_NEW = _SAME_BUYERS | {"what comes next": "comes_next.fast"}
_RULES: dict[Measure, dict[str, str]] = {
    "new_to_them": _NEW,
    "next_item": _NEW,
    "next_order": {"their most bought": "orders", "their latest": "orders_decayed"},
    "cart": {"same orders": "same_order.fast", "sets that hold it": "completes.fast"},
    "first_look": _SAME_BUYERS,
    "new_products": {"same words": "title.flat", "same parts": "parts.flat"},
}
"""Each rule ranks by one of the ranker's features alone."""


def score_list(
    engine: Engine,
    task: Task,
    measure: Measure,
    examples: Sequence[Example],
    cutoffs: Sequence[int] = (),
) -> dict[str, Figures]:
    """For ``MODEL`` and for each rule. Only in a first look are the wanted ids weighted.

    ``cutoffs`` ascend up to the requests' ``k``, which is the default.
    """
    pipeline = engine.pipeline(task)
    lists = defaultdict[str, list[list[str]]](list)
    batches = in_threads(lambda own: [*_lists(pipeline, measure, own)], batches_of(examples))
    for name, own in chain(*batches):
        lists[name] += [product_ids(engine.model.shop, task, ids) for ids in own]
    truth = {str(n): example.truth.keys() for n, example in enumerate(examples)}
    figures = defaultdict[str, Figures](dict)
    for (name, own), k in product(lists.items(), cutoffs or [examples[0].request.k]):
        by_example = accuracy(own, truth, k)
        if measure == "first_look":
            shown = (ids[:k] for ids in own)
            by_example[f"recall@{k}"] = np.array(list(map(_weighted_recall, shown, examples)))
        figures[name] |= mean_figures(by_example, k)
    return dict(figures)


def _weighted_recall(ids: list[str], example: Example) -> float:
    return sum(example.truth.get(id, 0) for id in ids) / sum(example.truth.values())


def _lists(
    pipeline: Pipeline, measure: Measure, examples: Sequence[Example]
) -> Iterator[tuple[str, list[list[str]]]]:
    requests = [example.request for example in examples]
    users = pipeline.identify(requests, [example.state for example in examples])
    tastes = pipeline.score.tastes(users, requests)
    strangers = tastes.points._replace(has_point=np.zeros(len(requests), np.bool_))
    variants = {MODEL: tastes, BEST_SELLERS: tastes._replace(points=strangers)}
    if ranker := pipeline.space.ranker:
        sources = ranker.sources(users)
        for name, rule in _rules(ranker, measure):
            offsets = rule.score_offsets(sources, tastes.purposes).plus(tastes.boosts)
            variants[name] = tastes._replace(score_offsets=offsets)
    for name, own in variants.items():
        ranking = pipeline.rank(requests, users, own)
        yield name, [pipeline.space.ids.take(ranking.one(q)[0]) for q in range(len(requests))]


def _rules(ranker: ServedRanker, measure: Measure) -> Iterator[tuple[str, ServedRanker]]:
    names = ranker.stored.feature_names()
    for name, feature in _RULES[measure].items():
        if feature in names:
            networks = dict.fromkeys(LIST_KINDS, rule_network(feature, names))
            yield name, replace(ranker, stored=replace(ranker.stored, networks=networks))
