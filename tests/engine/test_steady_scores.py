"""What must leave a ranker's scores alone, to the last bit."""

import random

import numpy as np
import pytest

from nextpick import Engine, Request
from nextpick.engine.ranker.new_entries import MOST_LINKS
from nextpick.model.ranker import IS_NEW
from nextpick.schema import SimilarRequest
from nextpick.terms import TASKS
from support.catalogs import MemoryLive
from support.ranked_shop import random_additions

WHO = [
    {"user_id": "u0"},
    {"user_id": "u7", "exclude_seen": False},
    {"user_id": "u7", "cart": ["i003", "i006"]},
    {"history": {"items": ["i003"], "bundles": ["b004"]}},
    {"interests": ["tag0", "tag1"]},
    {},
]


@pytest.fixture(params=[*WHO, None], ids=str)
def scores(request, task):
    """Of one visitor's list, or of similar entries."""

    def ask(engine, **listing):
        listing = {"k": 1000} | listing
        if request.param is None:
            answer = engine.similar(task, id=f"{task[0]}005", **listing)
        else:
            answer = engine.recommend(task, **request.param, **listing)
        return {result["id"]: result["score"] for result in answer["results"]}

    return ask


@pytest.fixture(scope="module")
def engine(ranked_shop):
    return Engine(ranked_shop.model)


@pytest.fixture(scope="module")
def additions(ranked_shop):
    return random_additions(random.Random(0), ranked_shop.model.shop, 3 * MOST_LINKS)


def assert_unchanged(found, before):
    """Of equal bundles a list has one, so it may hold one that ``before`` lacks."""
    shared = found.keys() & before.keys()
    assert shared
    assert {id: found[id] for id in shared} == {id: before[id] for id in shared}


def test_filters_and_paging_change_no_score(engine, scores):
    before = scores(engine)
    best = list(before)
    for listing in (
        {"exclude": best[: len(best) // 2]},
        {"candidates": best[1::3]},
        {"filter": {"no_tags": ["tag2"], "any_tags": ["tag3", "tag4", "tag5"]}},
        {"k": 3, "offset": 2},
        {"k": 9, "diversity": 0.5},
    ):
        assert_unchanged(scores(engine, **listing), before)


def test_hides_change_no_score(engine, scores, task):
    before = scores(engine)
    live = MemoryLive().hide(**{task: list(before)[: len(before) // 2]})
    live.hide(items=["i003", "i005"], bundles=["b004", "b005"])
    assert_unchanged(scores(Engine(engine.model, live=live)), before)


def test_additions_change_the_scores_of_new_entries_alone(engine, scores, task, additions):
    is_new = engine.model.embeddings[task].ranker.entries.features[:, IS_NEW] > 0
    proven = engine.model.shop.catalog(task).ids.take(np.flatnonzero(~is_new).astype(np.int32))
    after = Engine(engine.model, live=MemoryLive().add(**additions))
    assert scores(after, candidates=proven) == scores(engine, candidates=proven)


def test_the_order_of_additions_changes_no_list(ranked_shop, additions):
    def lists(chance):
        live = MemoryLive()
        engine = Engine(ranked_shop.model, live=live)
        entries = [(task, own) for task in TASKS for own in additions[task]]
        chance.shuffle(entries)
        for start in range(0, len(entries), 16):
            some = entries[start : start + 16]
            live.add(**{task: [own for kind, own in some if kind == task] for task in TASKS})
            engine.view()
        history = {task: [own["id"] for own in additions[task][:3]] for task in TASKS}
        requests = [Request(**who, k=1000) for who in [*WHO, {"history": history}]]
        requests.append(Request(history=history, explain=True))
        return [
            list(engine.recommend_many(task, [*requests, SimilarRequest(id=id, k=1000)]))
            for task, (id, *_) in history.items()
        ]

    assert lists(random.Random(0)) == lists(random.Random(1))
