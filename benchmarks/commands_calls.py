"""The calls that `commands.py` times, and how each is made in Python and over HTTP."""

import http.client
import json
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from harness import K
from nextpick import Engine, Request
from nextpick.client import Client
from nextpick.model.shop import Shop
from nextpick.schema.limits import MAX_UPDATES

PLAIN, PLAIN_BUNDLES, EVENT, JSON = "Items", "Bundles", "One event", "JSON"
"""The calls' baselines."""
FEED = "A price feed, 1% of it new"


class Call(NamedTuple):
    name: str
    baseline: str | None
    path: str
    draw: Callable[[], dict | None] = lambda: None
    """Gives a body, or ``None`` for a GET."""


class Draws:
    """Parts of requests. Items are drawn as often as they sell."""

    def __init__(self, shop: Shop) -> None:
        self.shop = shop
        self.random = np.random.default_rng(0)
        self._numbers = count()
        self._buyers = np.flatnonzero(shop.items.bought.counts()).astype(np.int32)

    def users(self, size: int) -> list[str]:
        return self.shop.users.take(self.random.choice(self._buyers, size))

    def items(self, size: int) -> list[str]:
        return self.shop.items.ids.take(self.random.choice(self.shop.items.bought.targets, size))

    def new_id(self) -> str:
        return f"new {next(self._numbers)}"

    def request(self, **fields: object) -> dict:
        return {"user_id": self.users(1)[0], "k": K, **fields}


def list_calls(draws: Draws) -> Iterator[Call]:
    request, items, attributes = draws.request, draws.items, draws.shop.items.attributes

    def within_prices() -> dict:
        """Each range is new, so that no remembered filter serves it."""
        price = {"at_least": draws.random.uniform(5, 15), "at_most": draws.random.uniform(40, 90)}
        return request(filter={"where": {"price": price}})

    def of_brands() -> dict:
        brands = draws.random.choice(attributes["brand"].texts.tolist(), 2).tolist()
        return request(filter={"where": {"brand": brands}})

    def to_rerank() -> dict:
        return {"user_id": draws.users(1)[0], "ids": items(100)}

    fields = {
        "`cart` of 2": lambda: request(cart=items(2)),
        "`only_seen`": lambda: request(only_seen=True),
        "`details`": lambda: request(details=True),
        "`placement`": lambda: request(placement="home"),
    }
    if "price" in attributes:
        fields["`filter.where`, a price range"] = within_prices
    yield Call(PLAIN, None, "/recommend/items", request)
    for name, draw in fields.items():
        yield Call(name, PLAIN, "/recommend/items", draw)
    if "brand" in attributes:
        yield Call("`filter.where`, two brands", PLAIN, "/recommend/items", of_brands)
        yield Call("`max_per`", PLAIN, "/recommend/items", lambda: request(max_per={"brand": 2}))
    yield Call("`/similar`", PLAIN, "/similar/items", lambda: {"id": items(1)[0], "k": K})
    yield Call("`/rerank`, 100 ids", PLAIN, "/rerank/items", to_rerank)
    yield Call(
        "A batch of 100",
        PLAIN,
        "/recommend/items/batch",
        lambda: {"requests": [request() for _ in range(100)]},
    )
    yield Call(PLAIN_BUNDLES, None, "/recommend/bundles", request)
    for name, draw in fields.items():
        yield Call(f"Bundles, {name}", PLAIN_BUNDLES, "/recommend/bundles", draw)


def other_calls(draws: Draws) -> Iterator[Call]:
    """In this order, since some take back what others did."""
    shop, random = draws.shop, draws.random
    buyers, accounts, hidden, added = [], [], [], []

    def noted(ids: list[str], id: str) -> str:
        ids.append(id)
        return id

    def last_of(ids: list[str]) -> str:
        return ids[-1] if ids else draws.new_id()

    def one_of(ids: list[str]) -> str:
        return ids.pop() if ids else draws.new_id()

    def order(size: int) -> dict:
        own = {"user_id": noted(buyers, draws.new_id()), "order_id": draws.new_id()}
        line = own | {"quantity": 2, "price": 9.5}
        return {"events": [line | {"item_id": item} for item in draws.items(size)]}

    def new_item() -> dict:
        fields = {"title": "Pour-over kettle", "price": 39.5, "brand": "Alder", "available": True}
        return {"items": [{"id": noted(added, draws.new_id()), **fields}]}

    def new_price() -> dict:
        return {"items": [{"id": draws.items(1)[0], "price": random.uniform(1, 100)}]}

    fed = shop.items.ids.take(np.arange(min(len(shop.items), MAX_UPDATES), dtype=np.int32))
    feed = [{"id": id, "price": 10.5 + n % 90, "available": True} for n, id in enumerate(fed)]

    def new_feed() -> dict:
        for place in random.integers(len(feed), size=len(feed) // 100):
            feed[place] = feed[place] | {"price": feed[place]["price"] + 1}
        return {"items": feed.copy()}

    def merge() -> dict:
        return {"from": one_of(buyers), "into": noted(accounts, draws.new_id())}

    def hide() -> dict:
        return {"items": [noted(hidden, draws.items(1)[0])]}

    yield Call("`/report`, of 10,000 lists", None, "/report")
    yield Call(EVENT, None, "/events", partial(order, 1))
    yield Call("`/events`, an order of 100", EVENT, "/events", partial(order, 100))
    yield Call("`/users/merge`", EVENT, "/users/merge", merge)
    yield Call("`/users/lookup`", EVENT, "/users/lookup", lambda: {"user_id": last_of(accounts)})
    yield Call("`/users/forget`", EVENT, "/users/forget", lambda: {"user_id": one_of(accounts)})
    yield Call("`/catalog/hide`", EVENT, "/catalog/hide", hide)
    yield Call("`/catalog/hidden`", EVENT, "/catalog/hidden")
    yield Call("`/catalog/unhide`", EVENT, "/catalog/unhide", lambda: {"items": [one_of(hidden)]})
    yield Call("`/catalog/add`, a price", EVENT, "/catalog/add", new_price)
    yield Call("`/catalog/add`, a new item", EVENT, "/catalog/add", new_item)
    yield Call("`/catalog/remove`", EVENT, "/catalog/remove", lambda: {"items": [one_of(added)]})
    yield Call(FEED, JSON, "/catalog/add", new_feed)


def in_python(caller: Engine | Client, path: str, body: dict | None) -> object:
    match path.split("/")[1:]:
        case [_, task, "batch"]:
            requests = [Request(**own) for own in body["requests"]]
            return list(caller.recommend_many(task, requests))
        case [("recommend" | "similar" | "rerank") as method, task]:
            return getattr(caller, method)(task, **body)
        case ["events"]:
            return caller.record(body["events"])
        case ["users", "merge"]:
            return caller.merge(body["from"], into=body["into"])
        case [*_, method]:
            return getattr(caller, method)(**body or {})


def over_http(connection: http.client.HTTPConnection, path: str, body: dict | None) -> object:
    method, text = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
    connection.request(method, path, text, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    content = reply.read()
    assert reply.status == 200, content
    return json.loads(content)


def as_json(_: str, body: dict) -> object:
    return json.loads(json.dumps(body))


def show_lists(client: Client, draws: Draws) -> None:
    """For the report: 10,000 lists, of which a tenth get a click and a purchase."""
    events = []
    for _ in range(100):
        requests = [{"user_id": draws.new_id(), "placement": "home"} for _ in range(100)]
        answers = client.recommend_many("items", requests)
        for request, answer in zip(requests[::10], answers[::10], strict=True):
            pair = {"user_id": request["user_id"], "item_id": draws.items(1)[0]}
            click = pair | {"type": "click", "recommendation_id": answer["recommendation_id"]}
            events += [click, pair | {"order_id": draws.new_id(), "price": 9.5}]
    client.record(events)
