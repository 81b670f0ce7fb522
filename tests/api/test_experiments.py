"""Placements and experiments, as a site's requests meet them."""

from dataclasses import replace

import numpy as np
import pytest

from nextpick import Engine
from nextpick.api.http.handlers.users import _contents
from nextpick.api.runtime.catalog_updater import Served
from nextpick.api.runtime.challenger import ChallengerLoader
from nextpick.api.runtime.reloader import Reloader
from nextpick.client import Client
from nextpick.errors import RequestError, SettingError, StoreError
from nextpick.live.catalog_state import CatalogState
from nextpick.live.showings.log import read_showings
from nextpick.model.attributes import NumberColumn
from nextpick.model.inventory import Inventory
from nextpick.recommendation_ids import new_recommendation_id, origin_of
from support.exports import command
from support.live import buy, write
from support.models import ladder, publish, with_attributes, with_sold_out
from support.processes import wait_for
from support.results import small_model
from support.shops import ids_in

USERS = [f"u{n}" for n in range(60)]
SEEN = dict.fromkeys(USERS, "F") | {"early": "EF", "first": "DEF"}
"""So the best-sellers are F, E and D."""


def listed(answer):
    return "".join(ids_in(answer))


def lists_by_arm(service, **request):
    """Each request may reach another worker."""
    found = {}
    for user in USERS:
        answer = service.post("items", user_id=user, placement="home", **request).json()
        assert origin_of(answer["recommendation_id"]) == ("home", answer["arm"])
        found.setdefault((answer["arm"], listed(answer)), []).append(user)
    return found


def wait_for_experiment(service, times):
    wait_for(lambda: service.log.count("Serving the experiment") >= times)


@pytest.mark.parametrize("placement", ["home", '<Öl> & "co"', "🛒" * 64])
def test_an_id_names_its_list_unless_it_is_damaged(placement):
    id = new_recommendation_id(placement, "challenger")
    assert origin_of(id) == (placement, "challenger")
    assert id.replace("-", "").replace("_", "").isalnum()
    assert [origin_of(own) for own in (id[:-1], id.lower(), id + "x", "", "é" * 40)] == [None] * 5


def test_shares_are_kept_and_each_experiment_divides_afresh(store):
    publish(store, ladder())
    first = store.start_experiment("popular", 0.2).model_copy(update={"id": 1})
    second = first.model_copy(update={"id": 2})
    arms = np.array([[own.arm_of(str(n)) for n in range(20_000)] for own in (first, second)])
    is_challenger = arms == "challenger"
    assert is_challenger.mean(axis=1) == pytest.approx([0.2, 0.2], abs=0.01)
    assert is_challenger.all(axis=0).mean() == pytest.approx(0.04, abs=0.005)


def test_starting_stopping_and_pruning(store):
    with pytest.raises(StoreError, match="no active model"):
        command(store, "experiment", "start", "--against", "popular")
    items_only = publish(store, ladder(tasks=["items"]))
    old, _, _ = (publish(store, ladder()) for _ in range(3))
    for options, error, cause in [
        (["--against", "latest"], StoreError, "has no version 'latest'"),
        (["--against", items_only], StoreError, "has no bundles model"),
        (["--against", old, "--share", 50], SettingError, "between 0 and 1"),
    ]:
        with pytest.raises(error, match=cause):
            command(store, "experiment", "start", *options)

    assert "50% of users" in command(store, "experiment", "start", "--against", old).stdout
    with pytest.raises(StoreError, match="is running"):
        command(store, "experiment", "start", "--against", "popular")
    assert store.prune(keep=0, rollbacks=0).kept[old] == "in an experiment"
    command(store, "experiment", "stop")
    with pytest.raises(StoreError, match="no experiment is running"):
        command(store, "experiment", "stop")
    assert store.prune(keep=0, rollbacks=0).removed == [old]


def test_what_is_new_in_a_challenger_keeps_its_attributes_and_contents(store):
    publish(store, with_attributes(ladder("CD"), "items", price=[3, 4], brand=["Oak", ""]))
    newer = with_attributes(small_model(), "items", price=[9] * 6, brand=["Elm"] * 6)
    store.start_experiment(publish(store, newer, activate=False))
    active, loader = Engine.open(store.root), ChallengerLoader(store, "cpu")
    challenger = loader.load(active)
    loader.close()

    answer = challenger.engine.recommend("items", user_id="u", k=4, details=True)
    facts = [(own["id"], own["price"], own.get("brand")) for own in answer["results"]]
    assert facts == [("A", 9, "Elm"), ("B", 9, "Elm"), ("C", 3, "Oak"), ("D", 4, None)]
    # So an order of these is credited to a click on the bundle.
    assert _contents(Served(active, CatalogState(), challenger), "A") == ["A", "C"]


def test_an_experiment_that_starts_during_a_load_is_not_taken_for_stopped(store):
    publish(store, ladder())
    followed = []

    def follow_experiment(running):
        followed.append(running)
        reloader.stop()

    reloader = Reloader(store, lambda _: store.start_experiment("popular"), follow_experiment)
    reloader.run(prepare=lambda: None)
    assert [running and running.against for running in followed] == ["popular"]


def test_only_the_service_takes_a_placement():
    with pytest.raises(RequestError, match="placement needs the service"):
        Engine(ladder()).recommend("items", placement="home")


def test_against_best_sellers_on_two_workers_through_a_nightly_training(store, serve):
    publish(store, ladder(seen=SEEN))
    service = serve("--workers", 2)
    assert list(lists_by_arm(service)) == [("active", "ABCDE")]

    experiment = store.start_experiment("popular")
    wait_for_experiment(service, 2)
    challengers = [user for user in USERS if experiment.arm_of(user) == "challenger"]
    others = [user for user in USERS if user not in challengers]
    expected = {("challenger", "EDABC"): challengers, ("active", "ABCDE"): others}
    assert lists_by_arm(service) == lists_by_arm(service) == expected

    with Client(service.url) as client:
        user = challengers[0]
        unplaced = client.recommend("items", user_id=user)
        assert listed(unplaced) == "ABCDE"
        assert unplaced.keys() == {"results", "model_version", "source"}
        assert client.recommend("items", placement="home")["arm"] == "active"
        assert listed(client.similar("items", id="E", user_id=user, placement="page")) == "FDABC"
        assert listed(client.rerank("items", ids=["A", "E"], user_id=user, placement="s")) == "EA"
        requests = [{"user_id": own, "placement": "mail"} for own in (user, others[0], user)]
        answers = client.recommend_many("bundles", requests)
        assert [answer["arm"] for answer in answers] == ["challenger", "active", "challenger"]
        assert len({answer["recommendation_id"] for answer in answers}) == 3
        client.merge(others[0] + " on a phone", into=user)
        answer = client.recommend("items", user_id=others[0] + " on a phone", placement="home")
        assert (answer["arm"], listed(answer)) == ("challenger", "EDABC")

    write(service, "/catalog/hide", items=["D"])
    service.wait_for_version(publish(store, ladder("BACDEF", seen=SEEN)), workers=2)
    expected = {("challenger", "EAB"): challengers, ("active", "BAE"): others}
    assert lists_by_arm(service, exclude=["C"]) == expected

    store.stop_experiment()
    service.stop()
    showings = read_showings(store)
    counts = np.bincount(showings.codes, showings.counts).tolist()
    by_label = dict(zip(showings.labels, counts, strict=True))
    assert by_label["home", "active", 0] == len(USERS) + 1
    assert by_label["home", "challenger", experiment.id] == 3 * len(challengers) + 1
    assert by_label["home", "active", experiment.id] == 3 * len(others)


def test_an_older_version_has_todays_stock_and_prices_and_forgets(store, serve):
    def priced(model, prices):
        attributes = {"price": NumberColumn(np.array(prices, float))}
        inventory = replace(Inventory.of_all(len(prices)), complete=True)
        shop = model.shop.with_catalog("items", attributes=attributes, inventory=inventory)
        return replace(model, shop=shop)

    old = publish(store, priced(ladder("EDCBAF", seen=SEEN), [1] * 6))
    # C has been deleted since, D has sold out, E costs more, and G is new.
    seen = dict.fromkeys(USERS, "F")
    new = priced(ladder("ABDEFG", seen=seen), [1, 1, 1, 99, 1, 1])
    publish(store, replace(new, shop=with_sold_out(new.shop, "items", [2])))
    experiment = store.start_experiment(old, 0.3)
    service = serve()

    assert lists_by_arm(service).keys() == {("active", "ABEG"), ("challenger", "EBA")}
    cheap = {"where": {"price": {"at_most": 50}}}
    assert lists_by_arm(service, filter=cheap).keys() == {("active", "ABG"), ("challenger", "BA")}

    user = next(f"u{n}" for n in range(60) if experiment.arm_of(f"u{n}") == "challenger")
    with Client(service.url) as client:
        assert listed(client.similar("items", id="G", user_id=user, placement="page", k=1)) == "F"
        buy(service, user, "B")
        answer = client.recommend("items", user_id=user, placement="home")
        assert (listed(answer), answer["model_version"]) == ("EA", old)
        client.forget(user)
        assert client.recommend("items", user_id=user, placement="home")["source"] == "popular"

        store.stop_experiment()
        wait_for(lambda: client.recommend("items", user_id=user, placement="p")["arm"] == "active")
