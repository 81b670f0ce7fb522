"""`train --update`: what comes in, what is kept, and when it gives way to a whole run."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from nextpick import Engine, Request
from nextpick.model.ids import UNKNOWN
from nextpick.model.version import Version
from nextpick.store.store import Store
from nextpick_training import train_and_publish
from nextpick_training.cli.train import print_metrics
from nextpick_training.data import read_dataset
from nextpick_training.fitting import update
from nextpick_training.fitting.ranker import Outline
from nextpick_training.fitting.run import Run
from nextpick_training.fitting.update import CannotUpdateError, Update
from support.exports import DAY, QUICK, SKUS, START, Export, export_of, train_on, write_csv
from support.live import Writer
from support.shops import Line, ids_in, write_lines

NO_RANKER = QUICK.for_paper()
TODAY = export_of(range(41))
EVENING = START + 40 * DAY + 1000
WITH_NEWS = Export(
    TODAY.orders
    + [
        (f"new{n}", sku, EVENING + place)
        for n in range(12)
        for place, sku in enumerate(["TEAPOT", "COSY"])
    ]
    + [("newcomer", sku, EVENING + n) for n, sku in enumerate(SKUS[1:20:6])],
    [*TODAY.products, ("TEAPOT", "Teapot", 1), ("COSY", "Cosy", 1)],
)


@pytest.fixture(scope="module")
def updated(trained_once, tmp_path_factory):
    store = Store(shutil.copytree(trained_once.root, tmp_path_factory.mktemp("next") / "models"))
    assert train_on(WITH_NEWS, store, update=True).held_back is None
    return store


def metrics_of(store, version=None):
    return store.manifest(version or store.active()).metrics["items"]


def test_the_lists_have_the_new_day(updated):
    engine = Engine.open(updated.root)
    assert ids_in(engine.recommend("items", history={"items": ["TEAPOT"]}, k=1)) == ["COSY"]
    for_newcomer = ids_in(engine.recommend("items", user_id="newcomer", k=5))
    assert set(for_newcomer) <= set(SKUS[25::6])


def test_the_manifest_says_whose_figures_it_has(updated, trained_once, capsys):
    metrics, whole = metrics_of(updated), metrics_of(trained_once)
    assert metrics["inherited_from"] == trained_once.active()
    assert metrics["validation"] == whole["validation"]
    assert "final_fit" in whole.keys() - metrics.keys()
    print_metrics(str(updated.root), updated.active())
    assert f"its figures are those of {trained_once.active()}" in capsys.readouterr().out


def test_an_update_with_nothing_new_changes_no_list(updated, tmp_path):
    store = Store(shutil.copytree(updated.root, tmp_path / "models"))
    train_on(WITH_NEWS, store, update=True)
    again, first = Engine.open(store.root), Engine.open(updated.root)
    assert again.manifest.metrics["items"]["inherited_from"] == updated.history()[1]
    for user in ("c0", "c1", "newcomer"):
        own, expected = (e.recommend("items", user_id=user)["results"] for e in (again, first))
        assert [r["score"] for r in own] == pytest.approx([r["score"] for r in expected], rel=1e-5)
        assert [r["id"] for r in own] == [r["id"] for r in expected]


def test_updates_learn_a_new_habit(store, tmp_path, monkeypatch):
    """From the 41st day, customers buy again what they bought last. It comes in two sizes."""
    folder = tmp_path / "shop"
    folder.mkdir()
    sizes = [(f"{sku}-{size}", sku) for sku in SKUS for size in "SL"]
    write_csv(folder / "items.csv", "item_id group_id", sizes)
    orders = [(user, f"{item}-L", time) for user, item, time in TODAY.orders]
    latest = {user: item for user, item, _ in orders}

    def share_with_their_latest_first(store, days):
        again = [(user, item, START + day * DAY) for day in days for user, item in latest.items()]
        write_csv(folder / "user_items.csv", "user_id item_id timestamp", orders + again)
        train_and_publish(folder, store.root, config=QUICK, update=True, quiet=True)
        requests = [Request(user_id=user, exclude_seen=False, k=1) for user in latest]
        answers = Engine.open(store.root).recommend_many("items", requests)
        return np.mean(
            [ids_in(own) == [id] for own, id in zip(answers, latest.values(), strict=True)]
        )

    share_with_their_latest_first(store, [])
    control = Store(shutil.copytree(store.root, tmp_path / "control"))
    for days in ([41], [41, 42]):
        refreshed = share_with_their_latest_first(store, days)
    assert "inherited_from" in metrics_of(store)
    monkeypatch.setattr(update, "refreshed_networks", lambda *_: {})
    kept = share_with_their_latest_first(control, [41, 42])
    assert refreshed > 0.9 > 0.7 > kept


def test_guests_orders_that_the_version_knows_are_not_learned_again(store, tmp_path):
    """No customer has signed in for the last month."""
    random = np.random.default_rng(0)
    lines = []
    for order, day in enumerate(np.linspace(-365, 0, 2000)):
        user = f"u{order % 480}" if day < -30 else ""
        items = random.choice(12, 3, replace=False)
        lines += [Line(user, f"{order % 8}-{item}", day, f"order{order}") for item in items]
    folder = write_lines(tmp_path / "shop", lines)

    def cart_weights():
        train_and_publish(folder, store.root, config=QUICK, update=True, quiet=True)
        return Engine.open(store.root).model.embeddings["items"].ranker.networks["cart"].hidden

    assert np.array_equal(cart_weights(), cart_weights())
    assert "inherited_from" in metrics_of(store)


def test_a_broken_export_is_held_back(serving):
    published = train_on(TODAY.with_stock(lambda n: n % 2), serving, update=True)
    assert "inherited_from" in metrics_of(serving, published.version)
    assert "offers 60 items, down" in published.held_back


def test_nothing_is_left_of_a_forgotten_user_who_had_left_the_tables_before(serving, store):
    """Not even in the networks' weights: all is as if the first run had never been."""
    without_them = replace(TODAY, orders=[row for row in TODAY.orders if row[0] != "c7"])
    train_on(without_them, serving, update=True)
    assert "inherited_from" in metrics_of(serving)
    Writer(serving).forget("c7")
    after = serving.manifest(train_on(without_them, serving, update=True).version)
    assert "forgotten" in after.metrics["items"]["not_updated"]
    afresh = store.manifest(train_on(without_them, store).version)
    assert after.checksums == afresh.checksums


def test_updates_go_on_after_the_whole_run_that_a_forgetting_takes(store):
    def reason():
        train_on(TODAY, store, config=NO_RANKER, update=True)
        return metrics_of(store).get("not_updated")

    assert reason() == "no version is active"
    Writer(store).forget("c7")
    assert "forgotten" in reason()
    assert reason() is None
    Writer(store).forget("someone who only read the newsletter")
    assert reason() is None


def test_a_forgotten_user_who_has_come_back_takes_a_whole_run(store):
    """They are in the data before and after, but their first orders must go."""
    writer = Writer(store)
    train_on(TODAY, store, config=NO_RANKER)
    writer.forget("c7")
    writer.buy("c7", SKUS[0])
    train_on(TODAY, store, config=NO_RANKER, update=True)
    assert store.load().model.shop.users.find(["c7"]) != UNKNOWN
    assert "forgotten" in metrics_of(store)["not_updated"]


def test_small_changes_add_up_to_a_whole_run(store):
    first = train_on(export_of(range(20)), store, config=NO_RANKER).version
    train_on(export_of(range(25)), store, config=NO_RANKER, update=True)
    assert metrics_of(store)["inherited_from"] == first
    train_on(export_of(range(30)), store, config=NO_RANKER, update=True)
    assert metrics_of(store)["not_updated"].endswith(f"purchases have changed since {first}")
    assert "inherited_from" not in metrics_of(store)


def in_orders(folder):
    rows = [(user, item, time, f"{user}-{time // DAY // 10}") for user, item, time in TODAY.orders]
    write_csv(folder / "user_items.csv", "user_id item_id timestamp order_id", rows)


def without_times(folder):
    write_csv(folder / "user_items.csv", "user_id item_id", [row[:2] for row in TODAY.orders])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"manifest": {"origin": "imported"}}, "was imported"),
        ({"manifest": {"origin": "demo"}}, "is the demo's"),
        ({"manifest": {"format": 1}}, "has format 1"),
        ({"manifest": {"metrics": {"items": {"epochs": 3}}}}, "was not validated"),
        ({"task": "bundles"}, "has no bundles"),
        ({"run": {"settings": NO_RANKER}}, "has other settings"),
        ({"run": {"refit": False}}, "--no-refit"),
        ({"tables": in_orders}, "other signals or kinds of list"),
        ({"tables": without_times}, "other signals or kinds of list"),
    ],
)
def test_why_a_version_cannot_be_updated(trained_once, tmp_path, change, reason):
    folder = TODAY.write(tmp_path / "shop")
    change.get("tables", str)(folder)
    data, _ = read_dataset(folder)
    active = trained_once.load()
    active = Version(active.manifest.model_copy(update=change.get("manifest")), active.model)
    settings = QUICK.for_size(data.shop)
    run = Run(data, **{"settings": settings} | change.get("run", {}))
    with pytest.raises(CannotUpdateError, match=reason):
        Update(active, {}).inheritance(
            run, change.get("task", "items"), Outline.of(data, "items"), data.shop
        )
