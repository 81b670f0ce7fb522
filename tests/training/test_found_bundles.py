"""A shop that has orders and no bundles, from training to its lists and its next night."""

import csv
import json
import shutil
from dataclasses import replace
from itertools import combinations_with_replacement
from types import SimpleNamespace

import pytest

from nextpick import Engine
from nextpick.errors import DataError, SettingError
from nextpick.schema import Request
from nextpick.store.store import Store
from nextpick_training import import_and_publish, train_and_publish
from nextpick_training.data import read_dataset
from nextpick_training.evaluation.examples import Example
from nextpick_training.evaluation.lists import score_list
from nextpick_training.evaluation.validation import with_everything_allowed
from nextpick_training.fitting.geometry import GeometryFitter
from nextpick_training.settings import TrainConfig
from support.exports import DAY, QUICK, command, write_csv
from support.kit_shop import KITS, OTHERS, PAID, SIZES, kit_orders, write_kit_shop
from support.live import Writer
from support.shops import ids_in

ORDERS = kit_orders()
MANY_KITS = {f"kit{n}": [f"kit{n}-{part}" for part in "abc"] for n in range(80)}
NO_RANKER = QUICK.for_paper()


def train(folder, store, config=NO_RANKER, **options):
    return train_and_publish(folder, store.root, config=config, quiet=True, **options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("kits")
    folder, store = write_kit_shop(root / "shop", ORDERS), Store(root / "models")
    assert train(folder, store, QUICK).held_back is None
    engine = Engine.open(store.root)
    results = engine.recommend("bundles", k=100, details=True)["results"]
    kits = {name: own for name, kit in KITS.items() for own in results if kit[-1] in own["items"]}
    return SimpleNamespace(folder=folder, store=store, engine=engine, kits=kits)


@pytest.fixture
def serving(trained, tmp_path):
    return Store(shutil.copytree(trained.store.root, tmp_path / "models"))


@pytest.fixture
def unranked(trained, store):
    """To train again with a ranker would be slow, and without one a change of settings."""
    train(trained.folder, store)
    return store


def bundles(store, **request):
    return ids_in(Engine.open(store.root).recommend("bundles", k=100, **request))


def test_a_cart_is_compared_with_a_rule_that_knows_what_is_in_it(trained):
    model = trained.engine.model
    shop = with_everything_allowed(model.shop)
    shop = replace(shop, found_evidence=shop.found_evidence[:0])
    examples = [
        Example(Request(cart=[KITS[name][-1]], k=1), None, {kit["id"]: 1.0})
        for name, kit in trained.kits.items()
    ]
    figures = score_list(Engine(replace(model, shop=shop)), "bundles", "cart", examples)
    assert figures["sets that hold it"]["recall@1"] > 0.8
    assert figures["best-sellers"]["recall@1"] < 0.2


def test_each_has_a_title_and_a_price(trained):
    tea, camp = trained.kits["tea"], trained.kits["camp"]
    assert (tea["title"], tea["price"]) == ("Kettle + Tea-Cosy + Teapot", 34.5)
    assert camp["price"] == 100 + 4 * PAID
    assert "revenue" not in tea


def test_its_price_follows_its_items_though_some_go_by_what_was_paid(trained, serving):
    Writer(serving).add(items=[{"id": "tent", "price": 50}, {"id": "gas", "price": 6}])
    where = {"price": {"at_least": 56 + 3 * PAID, "at_most": 56 + 3 * PAID}}
    assert bundles(serving, filter={"where": where}) == [trained.kits["camp"]["id"]]


@pytest.mark.parametrize("prices", [(1, 10, 40), (1, None, 40)])
def test_a_range_goes_by_the_price_of_the_size_that_each_gets(trained, serving, prices):
    sizes = zip(SIZES["shirt"], prices, strict=True)
    Writer(serving).add(items=[{"id": id, "price": price} for id, price in sizes])
    engine = Engine.open(serving.root)
    run, shown = trained.kits["run"]["id"], set()
    for shirt in SIZES["shirt"]:
        request = {"history": {"items": [shirt]}, "candidates": [run], "details": True}
        (result,) = engine.recommend("bundles", **request)["results"]
        shown.add(result["price"])
        for low, high in combinations_with_replacement([0, 6, 7.5, 15, 20, 45, 50], 2):
            where = {"price": {"at_least": low, "at_most": high}}
            passing = ids_in(engine.recommend("bundles", filter={"where": where}, **request))
            assert passing == [run] * (low <= result["price"] <= high)
    assert shown == {2 * PAID + (price or PAID) for price in prices}


def test_a_range_holds_for_one_that_was_given_a_size_of_its_own(trained, serving):
    run = trained.kits["run"]["id"]
    Writer(serving).add(
        items=[{"id": "socks-S", "price": 30}],
        bundles=[{"id": run, "items": ["shirt-L", "socks-S"]}],
    )
    for low, expected in ((30, [run]), (40, [])):
        where = {"price": {"at_least": low}}
        assert bundles(serving, candidates=[run], filter={"where": where}) == expected


def test_a_regulars_next_order_begins_with_their_favourite(trained):
    names = list(KITS)
    answers = [
        trained.engine.recommend("bundles", user_id=f"u{n}", exclude_seen=False, k=1)
        for n in range(150)
    ]
    favourites = [[trained.kits[names[n % len(names)]]["id"]] for n in range(150)]
    assert sum(map(list.__eq__, map(ids_in, answers), favourites)) > 80


def test_a_cart_is_completed_in_its_own_size(trained):
    (result,) = trained.engine.recommend("bundles", cart=["shirt-M"], k=1, details=True)["results"]
    assert result["items"] == ["bottle", "shirt-M", "shorts"]
    assert result["missing"] == ["bottle", "shorts"]


def test_each_request_of_a_batch_gets_its_own_sizes(trained):
    bodies = [{"cart": [shirt], "details": True} for shirt in SIZES["shirt"]]
    bodies += [{"candidates": []}, *({"history": {"items": [own]}} for own in SIZES["shirt"])]
    bodies = [body | {"k": 100} for body in bodies]
    together = list(trained.engine.recommend_many("bundles", [Request(**own) for own in bodies]))
    assert together == [trained.engine.recommend("bundles", **own) for own in bodies]
    runs = [own for answer in together for own in answer["results"] if "shorts" in own["items"]]
    assert [own["items"][1] for own in runs] == 2 * SIZES["shirt"]
    assert ["price" in own for own in runs] == 3 * [True] + 3 * [False]


def test_lists_of_items_are_as_if_nothing_had_been_found(trained, store):
    train(trained.folder, store, QUICK, only="items")
    alone = Engine.open(store.root)
    assert not len(alone.model.shop.bundles)
    requests = [{"user_id": f"u{n}", "only_seen": n % 2 == 0} for n in range(30)]
    for request in [*requests, {"interests": ["camp"]}]:
        expected = alone.recommend("items", **request)["results"]
        assert trained.engine.recommend("items", **request)["results"] == expected


def test_an_order_of_all_its_items_is_its_sale_until_one_goes_back(trained, serving):
    run, writer = trained.kits["run"]["id"], Writer(serving)
    writer.buy("apart", ["shirt-S", "shorts"], order_id="a")
    writer.buy("apart", ["bottle"], order_id="b")
    writer.buy("new", ["shirt-S", "shorts"], order_id="c")
    assert run in bundles(serving, user_id="new")
    writer.buy("new", ["bottle"], order_id="c")
    assert bundles(serving, user_id="new", only_seen=True) == [run]
    assert bundles(serving, user_id="new", exclude_seen=False)[0] == run
    assert run not in bundles(serving, user_id="new")
    assert bundles(serving, user_id="apart", only_seen=True) == []

    writer.buy("new", ["shorts"], order_id="c", type="return")
    assert bundles(serving, user_id="new", only_seen=True) == []
    assert run in bundles(serving, user_id="new")


def test_they_are_evaluated_on_later_orders(trained, tmp_path):
    def evaluate(rows, *options):
        (tmp_path / "later.csv").write_text("\n".join(rows))
        arguments = tmp_path / "later.csv", "--task", "bundles", "--k", "100", "--json", *options
        return json.loads(command(trained.store, "evaluate", *arguments).stdout)

    def order(user, id, items, quantity=1):
        return [f"{user},{item},{id},{quantity}" for item in items]

    header = "user_id,item_id,order_id,quantity"
    unsold = [
        *order("apart", "a", ["shirt-S", "shorts"]),
        *order("apart", "b", ["bottle", "never-sold"]),
        *order("sent-back", "c", KITS["tea"]),
        *order("sent-back", "c", ["kettle"], -1),
    ]
    orders = [
        *order("ann", "d", ["shirt-S", "shorts", "bottle"]),
        *order("bob", "e", ["shirt-M", "shorts", "bottle", *KITS["tea"]]),
        *order("", "f", KITS["tea"]),
    ]
    run, tea = trained.kits["run"]["id"], trained.kits["tea"]["id"]
    figures = evaluate([header, *unsold, *orders])
    assert (figures["users"], figures["pairs"], figures["recall@100"]) == (2, 3, 1)
    assert figures == evaluate(["user_id,bundle_id", f"ann,{run}", f"bob,{run}", f"bob,{tea}"])
    carts = evaluate([header, *unsold, *orders], "--list", "cart")
    assert (carts["rows"], carts["recall@100"]) == (4, 1)
    with pytest.raises(DataError, match=r"no order in later\.csv holds all"):
        evaluate([header, *unsold])


def test_what_was_said_of_them_outlasts_a_training(trained, unranked):
    tea, camp, run = (trained.kits[name]["id"] for name in ("tea", "camp", "run"))
    writer = Writer(unranked)
    writer.hide(bundles=[tea])
    writer.add(bundles=[{"id": camp, "title": "Weekend away"}, {"id": "own", "items": ["milk"]}])
    writer.add(bundles=[{"id": camp, "price": 99}])
    writer.buy("new", KITS["camp"], order_id="c")
    writer.events({"user_id": "new", "bundle_id": camp, "order_id": "c"})
    assert train(trained.folder, unranked).held_back is None
    results = Engine.open(unranked.root).recommend("bundles", k=100)["results"]
    titles = {own["id"]: own.get("title") for own in results}
    assert (tea in titles, run in titles, "own" in titles) == (False, True, True)
    assert titles[camp] == "Weekend away"
    assert bundles(unranked, filter={"where": {"price": {"at_least": 99, "at_most": 99}}}) == [camp]
    assert bundles(unranked, user_id="new", only_seen=True) == [camp]


def test_a_title_puts_none_on_offer_that_is_no_longer_found(serving):
    gone = "found-0123456789abcdef"
    Writer(serving).add(bundles=[{"id": gone, "title": "Weekend away"}])
    assert gone not in bundles(serving)
    Writer(serving).add(bundles=[{"id": gone, "items": ["milk", "eggs"]}])
    assert gone in bundles(serving)


def test_they_come_and_go_without_holding_a_version_back(trained, unranked, tmp_path):
    """The same purchases, in orders of one line."""
    singles = [
        (user, f"{order}-{item}", time, [item])
        for user, order, time, items in ORDERS
        for item in items
    ]
    assert train(write_kit_shop(tmp_path / "singles", singles), unranked).held_back is None
    assert Engine.open(unranked.root).tasks == ["items"]
    Writer(unranked).add(bundles=[{"id": "own", "items": ["milk", "eggs"]}])
    train(tmp_path / "singles", unranked)
    assert bundles(unranked) == ["own"]
    assert train(trained.folder, unranked).held_back is None
    assert len(bundles(unranked)) == len(KITS) + 1


def test_the_first_one_may_be_found_only_in_the_latest_orders(store, tmp_path):
    """Validation then has the shop's own bundles alone, and the final fit one more."""
    plain = kit_orders(kits={})
    night = plain[-1][2] + DAY
    latest = [(f"u{n}", f"n{n}", night + n, KITS["tea"]) for n in range(20)]
    folder = write_kit_shop(tmp_path / "shop", plain + latest)
    contents = [(f"own{n // 2}", item) for n, item in enumerate(OTHERS)]
    write_csv(folder / "bundle_items.csv", "bundle_id item_id", contents)
    sales = [(user, f"own{n % 20}", time) for n, (user, _, time, _) in enumerate(plain) if user]
    write_csv(folder / "user_bundles.csv", "user_id bundle_id timestamp", sales)
    finding = NO_RANKER.bundles.model_copy(update={"find": True})

    published = train(folder, store, TrainConfig(bundles=finding), only="bundles")
    assert "validation" in store.manifest(published.version).metrics["bundles"]
    assert sum(id.startswith("found-") for id in bundles(store)) == 1


def test_a_bad_model_of_them_is_held_back(store, monkeypatch):
    final = GeometryFitter.final

    def faulty(self, *arguments):
        learned = final(self, *arguments)
        return replace(learned, entries=-learned.entries)

    monkeypatch.setattr(GeometryFitter, "final", faulty)
    folder = write_kit_shop(
        store.root.parent / "many", kit_orders(2500, 500, kits=MANY_KITS), kits=MANY_KITS
    )
    assert "final fit for bundles went wrong" in train(folder, store, only="bundles").held_back


def test_an_update_brings_new_ones_with_their_variants_and_tags(serving, tmp_path):
    kits = KITS | {"bath": ["towel", "soap", "socks"]}
    night = ORDERS[-1][2] + DAY
    orders = [(f"new{n}", f"n{n}", night + n, ["towel", "soap", "socks-M"]) for n in range(20)]
    folder = write_kit_shop(tmp_path / "shop", ORDERS + orders, kits=kits)
    write_csv(folder / "item_tags.csv", "item_id tag", [("tent", "camp"), ("soap", "bath")])
    assert train(folder, serving, QUICK, update=True).held_back is None

    engine = Engine.open(serving.root)
    assert "inherited_from" in engine.manifest.metrics["items"]
    (result,) = engine.recommend("bundles", cart=["towel"], k=1)["results"]
    assert {id.split("-")[0] for id in result["items"]} == set(kits["bath"])
    with_towel = ids_in(engine.recommend("items", cart=["towel"], k=2))
    assert {id.split("-")[0] for id in with_towel} == {"soap", "socks"}
    assert ids_in(engine.recommend("items", filter={"any_tags": ["bath"]})) == ["soap"]


def test_they_are_still_found_ones_after_an_import(trained, serving, tmp_path):
    command(serving, "export", tmp_path / "arrays.npz", "--arrays")
    import_and_publish(tmp_path / "arrays.npz", serving.root, data=trained.folder, quiet=True)
    engine = Engine.open(serving.root)
    assert engine.manifest.origin == "imported"
    (result,) = engine.recommend("bundles", cart=["kettle"], k=1)["results"]
    assert result["items"] == trained.kits["tea"]["items"]
    assert train(trained.folder, serving).held_back is None


def test_a_shop_with_its_own_gets_them_by_a_setting(trained, store, tmp_path):
    folder = shutil.copytree(trained.folder, tmp_path / "shop")
    own = [("teatime", item) for item in KITS["tea"]] + [("socks", "socks-S"), ("socks", "socks-M")]
    write_csv(folder / "bundle_items.csv", "bundle_id item_id", own)
    train(folder, store)
    assert set(bundles(store)) == {"teatime", "socks"}

    settings = NO_RANKER.model_dump()
    settings["bundles"]["find"] = True
    assert train(folder, store, TrainConfig.model_validate(settings), refit=False).held_back is None
    found = {kit["id"] for name, kit in trained.kits.items() if name != "tea"}
    assert set(bundles(store)) == {"teatime", "socks", *found}

    command(store, "export", tmp_path / "arrays.npz", "--arrays")
    assert not import_and_publish(tmp_path / "arrays.npz", store.root, data=folder).held_back
    assert set(bundles(store, filter={"contains_items": ["tent"]})) == {trained.kits["camp"]["id"]}
    assert "it has no bundles" in train(trained.folder, store).held_back


def test_suggestions_have_their_evidence_and_read_back(trained, tmp_path):
    folder = shutil.copytree(trained.folder, tmp_path / "shop")
    out = folder / "bundle_items.csv"
    command(trained.store, "bundles", "suggest", tmp_path / "found.csv", "--data", folder)
    assert command(trained.store, "bundles", "suggest", out).exit_code == 0
    assert out.read_bytes() == (tmp_path / "found.csv").read_bytes()

    rows = list(csv.DictReader(out.read_text("utf-8-sig").splitlines()))
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]
    (kettle,) = (row for row in rows if row["item_id"] == "kettle")
    n_orders = sum("kettle" in items for *_, items in ORDERS)
    evidence = [float(kettle[name]) for name in ("orders", "lift", "revenue", "price")]
    lift = (len(ORDERS) / n_orders) ** 2
    assert evidence == pytest.approx([n_orders, lift, 3 * PAID * n_orders, 34.5], abs=0.01)

    shop = read_dataset(folder)[0].shop
    for name in ("odd", "camp", "run"):
        (row,) = shop.bundles.ids.find([trained.kits[name]["id"]])
        items = shop.items.ids.take(shop.bundle_items[row])
        assert {"shirt" if id in SIZES["shirt"] else id for id in items} == set(KITS[name])


def test_suggestions_keep_their_edited_titles_and_are_not_overwritten(trained, tmp_path):
    folder = shutil.copytree(trained.folder, tmp_path / "shop")
    out = folder / "bundle_items.csv"
    command(trained.store, "bundles", "suggest", out)
    camp = trained.kits["camp"]
    edited = out.read_text("utf-8").replace(camp["title"], "Camping kit")
    out.write_text(edited, "utf-8")
    with (folder / "nextpick.toml").open("a") as file:
        file.write('\n[[bundles]]\nfile = "bundle_items.csv"\nprice = ""\n')

    bundles = read_dataset(folder)[0].shop.bundles
    assert bundles.titles.take(bundles.ids.find([camp["id"]])) == ["Camping kit"]
    with pytest.raises(SettingError, match="exists, and may have been edited"):
        command(trained.store, "bundles", "suggest", out)
    assert out.read_text("utf-8") == edited
    with pytest.raises(DataError, match="apart from the bundles that you have already"):
        command(trained.store, "bundles", "suggest", tmp_path / "more.csv", "--data", folder)


def test_a_shop_too_small_has_none(store, tmp_path):
    folder = write_kit_shop(tmp_path / "shop", ORDERS[:12])
    assert train(folder, store).held_back is None
    assert Engine.open(store.root).tasks == ["items"]
    with pytest.raises(DataError, match="no found bundles"):
        command(store, "bundles", "suggest", tmp_path / "found.csv")


def test_a_final_fit_of_few_epochs_keeps_what_validation_learned(tmp_path):
    write_kit_shop(tmp_path / "shop", kit_orders())
    config = TrainConfig.model_validate(
        {"items": {"dimension": 8, "negatives": 8, "max_epochs": 3}}
    )
    published = train_and_publish(
        tmp_path / "shop", tmp_path / "models", config=config, paper=True, only="items"
    )
    assert published.held_back is None
