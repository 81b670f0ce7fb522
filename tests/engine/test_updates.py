"""An engine that follows each change to the catalogue agrees with one that has just started."""

import inspect
import random

import pytest
from pydantic import ValidationError

from nextpick import Engine, Request
from nextpick.client import Client
from nextpick.engine.ranker.candidates import MOST_NEW
from nextpick.engine.scoring import entry_space
from nextpick.errors import UnknownIdError
from nextpick.persistent_map import PersistentMap
from nextpick.recommender import Recommender
from nextpick.schema import SimilarRequest
from nextpick.search.searcher import Searcher
from support.catalogs import MemoryLive
from support.models import ladder, with_attributes

ITEMS = [*(f"new{n}" for n in range(150)), *(f"i{n:04}" for n in range(1, 13))]
BUNDLES = [*(f"set{n}" for n in range(90)), "b001", "b002", "b003"]
TAGS = ["coffee", "yoga", "pro", "alder", "sale", "gift"]
ITEM_ATTRIBUTES = {
    "brand": ["Alder", "Yew"],
    "group_id": ["i0001", "i0196", "g1", "g2", *[None] * 8],
}


def change(chance, live):
    def entries(ids, field, parts, attributes):
        for id in chance.sample(ids, chance.choice([1, 3, 70])):
            fields = {
                "title": f"{id} {chance.random()}",
                "available": chance.random() < 0.8,
                field: chance.sample(parts, chance.randint(0, 3)),
                "description": chance.choice(["A <b>tamper</b>", "For yoga", ""]),
                "price": chance.choice([None, 0.1, 0.2, 19.99, 300]),
                **{name: chance.choice([None, *values]) for name, values in attributes.items()},
            }
            yield {"id": id} | {name: own for name, own in fields.items() if chance.random() < 0.6}

    named = {"items": chance.sample(ITEMS, 4), "bundles": chance.sample(BUNDLES, 2)}
    match chance.randrange(7):
        case 0:
            live.hide(**named, replace=chance.random() < 0.6)
        case 1:
            live.unhide(**named)
        case 2:
            live.remove(items=chance.sample(ITEMS, 60), bundles=chance.sample(BUNDLES, 20))
        case 3 | 4:
            live.add(items=list(entries(ITEMS, "tags", TAGS, ITEM_ATTRIBUTES)))
        case _:
            live.add(
                bundles=list(
                    entries(BUNDLES, "items", [*ITEMS[-18:], "ghost"], {"url": ["/a", "/b"]})
                )
            )


def everything(engine, chance):
    history = {"items": [*chance.sample(ITEMS, 3), "ghost"], "bundles": chance.sample(BUNDLES, 2)}
    requests = [
        Request(k=1000, details=True),
        Request(
            user_id="u0003", filter={"where": {"price": {"at_most": 20}}}, max_per={"price": 2}
        ),
        Request(k=7, offset=470, boost={"new3": 1.0, "set3": 1.0}),
        Request(user_id="u0002", k=1000),
        Request(user_id="u0002", k=5, filter={"any_tags": ["sale", "gift"]}, explain=True),
        Request(history=history, interests=["gift"], k=1000),
        Request(history=history, k=4, diversity=0.5, filter={"no_tags": ["coffee"]}),
    ]
    answers = [list(engine.recommend_many(task, requests)) for task in engine.tasks]
    for task, ids in (("items", ITEMS), ("bundles", BUNDLES)):
        try:
            answers.append(engine.similar(task, id=chance.choice(ids), k=20))
        except UnknownIdError as error:
            answers.append(str(error))
    return answers


def test_through_any_changes_and_back(model, monkeypatch):
    chance, live, states = random.Random(0), MemoryLive(), []
    follower = Engine(model, live=live)
    for step in range(40):
        states.append(live.state)
        if step % 8 == 7:
            # A batch from before a write, or a state that was restored from a backup.
            live.state = chance.choice(states)
        else:
            change(chance, live)
        with monkeypatch.context() as patch:
            patch.setattr(entry_space, "SEGMENT_SIZE", 64)
            followed = everything(follower, random.Random(step))
        assert followed == everything(Engine(model, live=live), random.Random(step))
    assert len(follower.view().pipelines["items"].space.added) > 1


@pytest.mark.parametrize("kind", ["ranked", "blended"])
def test_a_change_rebuilds_only_what_it_touches(models, kind):
    live = MemoryLive()
    for start in (0, 10_000):
        live.add(items=[{"id": f"n{n}", "tags": ["coffee"]} for n in range(start, start + 10_000)])
    engine = Engine(models[kind], live=live)

    def built():
        view = engine.view()
        return [view.catalog.parts["items"].of_entry, *view.pipelines["items"].space.added]

    def n_rebuilt():
        return sum(new is not old for new, old in zip(built(), before, strict=True))

    before = built()
    live.hide(items=["n8"])
    assert n_rebuilt() == 0
    live.add(items=[{"id": "n7", "title": "Seven"}])
    assert engine.recommend("items", candidates=["n7", "n8"])["results"][0]["title"] == "Seven"
    # A ranker places an entry by its title too, so that entry's segment is built again.
    assert n_rebuilt() == (kind == "ranked")
    live.add(items=[{"id": "n7", "tags": ["yoga"]}])
    assert (n_rebuilt(), len(before)) == (2, 4)


def test_of_thousands_of_equal_additions_few_are_scored(timeless_model, monkeypatch):
    names = [f"size{n}" for n in range(3000)]
    live = MemoryLive().add(items=[{"id": id, "tags": ["coffee"]} for id in names])
    engine = Engine(with_attributes(timeless_model, "items"), live=live)
    boost = {"size9": 0.5, "size1": -0.5, "size2000": 0.25}
    request = {"interests": ["coffee"], "candidates": names, "exclude": ["size10"]}
    in_order = sorted(set(names) - {"size10", *boost})

    def best(**more):
        return [r["id"] for r in engine.recommend("items", k=5, **request, **more)["results"]]

    assert best(boost=boost) == ["size9", "size2000", *in_order[:3]]
    asked, search = [], Searcher.search
    monkeypatch.setattr(Searcher, "search", lambda own, q: asked.append(q) or search(own, q))
    assert best(offset=2) == sorted(set(names) - {"size10"})[2:7]
    assert sum(queries.n_allowed[0] for queries in asked) == 7


def test_of_thousands_of_equal_additions_a_ranker_scores_few(models, monkeypatch):
    """It has candidates among them, which need not be the first by id."""
    names = [f"size{n}" for n in range(3000)]
    live = MemoryLive().add(items=[{"id": id, "tags": ["coffee"]} for id in names])
    engine, request = Engine(models["ranked"], live=live), {"interests": ["coffee"]}
    candidates = engine.recommend("items", candidates=names, k=MOST_NEW + 5, **request)["results"]
    rest = [result["id"] for result in candidates if result["score"] == candidates[-1]["score"]]
    ahead = {result["id"] for result in candidates} - set(rest)
    assert ahead
    assert rest == sorted(set(names) - ahead)[: len(rest)]

    asked, search = [], Searcher.search
    monkeypatch.setattr(Searcher, "search", lambda own, q: asked.append(q) or search(own, q))
    assert engine.recommend("items", candidates=names, k=5, **request)["results"] == candidates[:5]
    assert sum(queries.n_allowed[0] for queries in asked) <= MOST_NEW + 5


def test_a_persistent_map_against_dicts():
    chance, versions = random.Random(0), [(PersistentMap(), {})]
    for _ in range(30):
        mapped, plain = chance.choice(versions)
        changes = {str(chance.randrange(3000)): chance.randrange(3) for _ in range(400)}
        versions.append((mapped.updated(changes), plain | changes))
    for mapped, plain in versions:
        other_mapped, other = chance.choice(versions)
        assert (dict(mapped), len(mapped)) == (plain, len(plain))
        assert set(mapped.changes_since(other_mapped, -1)) == {
            (key, other.get(key, -1), plain.get(key, -1))
            for key, _ in plain.items() ^ other.items()
        }
        assert mapped.take(["7", "absent"], -1) == [plain.get("7", -1), -1]


@pytest.mark.parametrize("owner", [Engine, Client])
@pytest.mark.parametrize(("method", "body"), [("recommend", Request), ("similar", SimilarRequest)])
def test_the_keywords_are_the_fields(owner, method, body):
    parameters = inspect.signature(getattr(owner, method)).parameters.values()
    keywords = {own.name: own.default for own in parameters if own.kind is own.KEYWORD_ONLY}
    assert keywords == {
        name: inspect.Parameter.empty if field.is_required() else field.default
        for name, field in body.model_fields.items()
    }


@pytest.mark.parametrize(("method", "body"), [("recommend", Request), ("similar", SimilarRequest)])
def test_every_keyword_reaches_the_request(method, body):
    class Echo(Recommender):
        def _answer_one(self, task, request):
            return request

    required = {name: "A" for name, field in body.model_fields.items() if field.is_required()}
    assert getattr(Echo(), method)("items", **required).model_fields_set == set(body.model_fields)


def test_an_unknown_keyword_is_a_validation_error():
    with pytest.raises(ValidationError, match="userid"):
        Engine(ladder()).recommend("items", userid="u")
