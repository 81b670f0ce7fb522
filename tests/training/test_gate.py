"""Last night's version is in service, and tonight's export is trained into the same store."""

import csv
import json
import shutil
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from nextpick import Engine
from nextpick.errors import DataError
from nextpick.model.manifest import Provenance
from nextpick.model.version import Version
from nextpick_training import import_and_publish, train_and_publish
from nextpick_training.data import read_dataset
from nextpick_training.fitting import fit, ranker
from nextpick_training.fitting.geometry import GeometryFitter
from nextpick_training.gate import Gate, accuracy, purchases
from nextpick_training.models.ranker.rules import with_rules
from nextpick_training.terms import BEST_SELLERS, MODEL
from support import exports
from support.exports import (
    DAY,
    QUICK,
    SKUS,
    START,
    Export,
    command,
    export_of,
    orders_of,
    products_of,
    write_csv,
)
from support.live import Writer
from support.models import ladder, ladder_arrays, overwrite, write_tables

YESTERDAY = export_of(range(40))
TODAY = export_of(range(41))
HALF = len(TODAY.orders) // 2
EVENING = START + 40 * DAY + 1000
WINTER = [f"WINTER-{n}" for n in range(60)]
NO_RANKER = QUICK.for_paper()
"""Most checks read no list's figures, and the ranker takes most of a training's time."""


def train_on(export, store, config=NO_RANKER, **options):
    return exports.train_on(export, store, config=config, **options)


def with_orders(export, orders):
    return replace(export, orders=[*export.orders, *orders])


def with_items(**changes):
    return QUICK.model_copy(update={"items": QUICK.items.model_copy(update=changes)})


def misaligned(export):
    """One column was sorted, and the others were not."""
    users, items, times = zip(*export.orders, strict=True)
    return replace(export, orders=list(zip(sorted(users), items, times, strict=True)))


ORDINARY = {
    "the next day": TODAY,
    "a new best-seller": Export(
        TODAY.orders + [(f"c{n}", "NEW", EVENING) for n in range(250)],
        [*TODAY.products, ("NEW", "New", 9)],
    ),
    "a sale": with_orders(TODAY, [(f"c{n}", s, EVENING) for n in range(300) for s in SKUS[:3]]),
    "a quarter sold out": TODAY.with_stock(lambda n: n % 4),
    "a new season": Export(TODAY.orders, products_of(SKUS[:75] + WINTER)),
    "a window that moves a day": export_of(range(1, 41)),
    "a window that moves a month": export_of(range(30, 70)),
    "many new products with no titles yet": Export(
        TODAY.orders, TODAY.products + [(f"N{n}", "", 1) for n in range(300)]
    ),
}

BROKEN = {
    "every stock count is 0": (TODAY.with_stock(lambda n: 0), "every list of items would be empty"),
    "half of the stock counts are 0": (TODAY.with_stock(lambda n: n % 2), "offers 60 items, down"),
    "the products are cut short": (replace(TODAY, products=TODAY.products[:70]), "offers 70 items"),
    "the titles are gone": (
        replace(TODAY, products=[(sku, "", 1) for sku in SKUS]),
        "have 0 titles, down from 120",
    ),
    "the products file is gone": (replace(TODAY, products=None), "have 0 titles"),
    "the older half of the orders": (
        replace(TODAY, orders=TODAY.orders[:HALF]),
        "of items, down",
    ),
    "the newer half of the orders": (
        replace(TODAY, orders=TODAY.orders[HALF:]),
        "of items, down",
    ),
    "every other order": (replace(TODAY, orders=TODAY.orders[::2]), "of items, down"),
    "lower case in both files": (TODAY.with_ids(str.lower), "spelled otherwise"),
    "other ids in both files": (TODAY.with_ids("x{}".format), "ids do not join"),
    "other user ids": (
        replace(TODAY, orders=[(user.upper(), *rest) for user, *rest in TODAY.orders]),
        "ids do not join",
    ),
    "a column sorted by itself": (misaligned(TODAY), "ids do not join"),
}


@pytest.mark.parametrize("day", ORDINARY)
def test_an_ordinary_day_is_activated(serving, day):
    """With a ranker where the orders differ from today's, and so may the lists' figures."""
    export = ORDINARY[day]
    is_like_today = export is not TODAY and export.orders == TODAY.orders
    published = train_on(export, serving, NO_RANKER if is_like_today else QUICK)
    assert (published.held_back, serving.active()) == (None, published.version)


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_export_is_held_back(serving, fault):
    """Even with no time to validate: these checks read no figures."""
    export, reason = BROKEN[fault]
    before = serving.active()
    assert reason in train_on(export, serving, minutes=0).held_back
    assert serving.active() == before


NUMBERS = [f"{n:05}" if n % 5 == 0 else str(10_000 + n) for n in range(120)]
BARCODES = [str(4_000_000_000_000 + n * 10**9) if n % 5 == 0 else f"A{n}" for n in range(120)]


@pytest.mark.parametrize(
    ("skus", "change"),
    [
        (SKUS, str.lower),
        (NUMBERS, lambda sku: str(int(sku))),
        (BARCODES, lambda sku: f"{int(sku):.5E}" if sku.isdecimal() else sku),
    ],
    ids=["lower case", "leading zeros", "scientific"],
)
def test_respelled_ids_are_held_back_without_an_items_table(store, skus, change):
    export = Export(orders_of(range(40), skus), None)
    train_on(export, store)
    assert "spelled otherwise" in train_on(export.with_ids(change), store).held_back


def test_swapped_columns_are_held_back_even_where_users_and_items_share_ids(store):
    skus = [f"c{n}" for n in range(120)]
    export = Export(orders_of(range(40), skus, users=120, per_day=20), None)
    train_on(export, store)
    swapped = Export([(item, user, time) for user, item, time in export.orders], None)
    assert "ids do not join" in train_on(swapped, store).held_back


def test_lower_case_orders_beside_a_partial_items_table_are_held_back(serving):
    folder = TODAY.with_ids(str.lower, in_products=False).write(serving.root.parent / "shop")
    (folder / "nextpick.toml").write_text("[[items]]\ncomplete = false\n")
    assert (
        "spelled otherwise" in train_and_publish(folder, serving.root, config=NO_RANKER).held_back
    )


def test_a_first_version_with_empty_lists_is_held_back(store):
    assert "would be empty" in train_on(TODAY.with_stock(lambda n: 0), store).held_back
    assert store.history() == []


def test_a_broken_export_stays_held_back_and_the_next_good_one_is_activated(serving):
    for days in (41, 42):
        assert train_on(export_of(range(days)).with_stock(lambda n: n % 2), serving).held_back
    for days in (43, 44):
        export = export_of(range(days))
        assert train_on(replace(export, orders=export.orders[::2]), serving).held_back
    assert train_on(export_of(range(45)), serving).held_back is None


def test_a_shorter_window_is_held_back_only_until_orders_come_in(serving):
    assert train_on(export_of(range(26, 41)), serving).held_back
    assert train_on(export_of(range(26, 41)), serving).held_back
    assert train_on(export_of(range(27, 42)), serving).held_back is None


def test_two_exports_that_are_broken_in_different_ways_are_no_shorter_window(serving):
    assert train_on(replace(TODAY, orders=TODAY.orders[:HALF]), serving).held_back
    assert train_on(export_of(range(22, 42)), serving).held_back


def test_a_window_moves_on_while_the_shop_is_closed(serving):
    tables, _ = read_dataset(export_of(range(20, 40)).write(serving.root.parent / "shop"))

    def reasons_after(days):
        active = serving.load()
        active.manifest.created -= timedelta(days)
        return list(purchases.lost(tables, active, None, []))

    assert reasons_after(days=1)
    assert not reasons_after(days=20)


@pytest.mark.parametrize(("recall_before", "held_back"), [(0.2, True), (0.09, False)])
def test_with_the_same_settings_only_a_winner_is_kept_over_a_loser(
    serving, recall_before, held_back
):
    def with_recall(recall):
        recalls = {"validation": recall, "popularity": 0.1}
        metrics = {name: {"recall@20": r, "recall_error": 0.01} for name, r in recalls.items()}
        return serving.manifest(serving.active()).model_copy(update={"metrics": {"items": metrics}})

    reasons = list(accuracy.below_popularity(with_recall(0.05), with_recall(recall_before)))
    assert bool(reasons) == held_back


def test_an_ended_range_is_held_back_only_until_sales_agree(serving):
    cleared = TODAY.with_stock(lambda n: n < 60)
    assert "offers 60 items" in train_on(cleared, serving).held_back
    next_night = with_orders(cleared, orders_of([41], SKUS[:60], per_day=150))
    assert train_on(next_night, serving).held_back is None


def test_forgetting_half_of_the_users_is_no_fault(serving):
    writer = Writer(serving)
    for n in range(150):
        writer.forget(f"c{n}")
    published = train_on(TODAY, serving)
    assert published.held_back is None
    assert serving.manifest(published.version).data["users"] <= 150


@pytest.mark.parametrize("hidden", [80, 120])
def test_what_is_hidden_counts_against_neither_version(serving, hidden):
    Writer(serving).hide(items=SKUS[:hidden])
    assert train_on(TODAY, serving).held_back is None


def test_a_tiny_shops_noise_is_no_fault(store):
    skus = SKUS[:6]
    for night, in_stock in enumerate([6, 3, 5, 2]):
        export = Export(orders_of(range(night, night + 3), skus, per_day=2), products_of(skus))
        assert train_on(export.with_stock(in_stock.__gt__), store).held_back is None


def test_one_sold_out_item_may_take_every_bundle_with_it(store):
    folder = YESTERDAY.write(store.root.parent / "shop")
    contents = [(f"kit{n}", sku) for n in range(20) for sku in (SKUS[0], SKUS[n + 1])]
    write_csv(folder / "bundle_items.csv", "bundle_id item_id", contents)
    train_on(YESTERDAY, store)
    assert train_on(TODAY.with_stock(lambda n: n > 0), store).held_back is None
    assert Engine.open(store.root).recommend("bundles")["results"] == []
    assert "it has no bundles" in train_on(TODAY, store, only="items").held_back


def test_products_that_were_deleted_long_ago_are_no_fall_in_what_is_offered(store):
    """As after an upgrade: the active version took its `items` table for a part of the range."""
    retired = [(f"c{n}", f"OLD-{n}", START) for n in range(300)]
    folder = with_orders(YESTERDAY, retired).write(store.root.parent / "shop")
    (folder / "nextpick.toml").write_text("[[items]]\ncomplete = false\n")
    train_and_publish(folder, store.root, config=NO_RANKER)
    assert Engine.open(store.root).view().offer.offered["items"].sum() == 420
    (folder / "nextpick.toml").unlink()
    cut_short = Export(TODAY.orders + retired, TODAY.products[:75])
    assert "offers 75 items, down from 120" in train_on(cut_short, store).held_back
    assert train_on(with_orders(TODAY, retired), store).held_back is None


def test_a_format_1_version_took_views_for_purchases(serving):
    manifest = serving.manifest(serving.active())
    active = Version(manifest.model_copy(update={"format": 1}), serving.load().model)
    folder = TODAY.write(serving.root.parent / "shop")
    rows = [(*row, "view" if n % 10 else "purchase") for n, row in enumerate(TODAY.orders)]
    write_csv(folder / "user_items.csv", "user_id item_id timestamp event_type", rows)
    tables, _ = read_dataset(folder)
    assert not list(purchases.lost(tables, active, None, []))
    assert list(purchases.lost(tables, serving.load(), None, []))


def test_bare_arrays_say_nothing_of_what_the_shop_sells(store, tmp_path):
    np.savez(
        tmp_path / "other.npz", **{n: a for n, a in ladder_arrays(SKUS).items() if "vec" not in n}
    )
    import_and_publish(tmp_path / "other.npz", store.root)
    arrays = {name: own for name, own in ladder_arrays(WINTER).items() if "vec" not in name}
    np.savez(tmp_path / "in.npz", **arrays)
    assert import_and_publish(tmp_path / "in.npz", store.root).held_back is None
    assert train_on(TODAY, store).held_back is None


def test_tables_are_held_to_the_last_tables_across_bare_arrays(serving, tmp_path):
    arrays = {name: own for name, own in ladder_arrays(SKUS).items() if "vec" not in name}
    np.savez(tmp_path / "bare.npz", **arrays)
    assert import_and_publish(tmp_path / "bare.npz", serving.root).held_back is None
    assert "of items, down" in train_on(replace(TODAY, orders=TODAY.orders[::2]), serving).held_back


@pytest.mark.parametrize(
    ("items", "reason"),
    [
        ("item_id,in_stock A,1 B,1 C,0", "say nothing of stock, so it offers 1 sold-out items"),
        ("item_id,available A, B, C,", "say nothing of stock"),
        (None, "say nothing of stock"),
        ("item_id,available A,1 B,1 C,1", None),
        ("item_id A B", None),
    ],
)
def test_an_export_that_loses_its_stock_is_held_back(store, tmp_path, items, reason):
    def train(name, **tables):
        orders = "user_id,item_id u,A u,B v,B v,C w,A"
        folder = write_tables(tmp_path / name, user_items=orders, **tables)
        return train_and_publish(folder, store.root, config=NO_RANKER, quiet=True).held_back

    assert train("yesterday", items="item_id,available A,1 B,1 C,0") is None
    held_back = train("today", **({"items": items} if items else {}))
    assert reason in held_back if reason else held_back is None


def test_an_export_that_loses_its_catalogue_is_held_back(store, tmp_path):
    orders = "user_id,item_id u,A u,B v,B v,C w,A"
    whole = write_tables(tmp_path / "whole", user_items=orders, items="item_id A B")
    assert train_and_publish(whole, store.root, config=NO_RANKER, quiet=True).held_back is None
    broken = write_tables(tmp_path / "broken", user_items=orders)
    held_back = train_and_publish(broken, store.root, config=NO_RANKER, quiet=True).held_back
    assert held_back == "it has no complete items table, so it offers 1 that were deleted"


def test_a_shops_own_version_replaces_the_demo(store):
    store.publish(ladder(), Provenance(origin="demo"))
    published = train_on(TODAY, store)
    assert (published.held_back, store.active()) == (None, published.version)


def test_a_final_fit_that_went_wrong_is_held_back(store, monkeypatch):
    final = GeometryFitter.final

    def faulty(*arguments):
        learned = final(*arguments)
        return replace(learned, users=np.roll(learned.users, 1, axis=0))

    monkeypatch.setattr(GeometryFitter, "final", faulty)
    assert "final fit for items went wrong" in train_on(TODAY, store).held_back


def test_a_final_ranker_that_went_wrong_is_held_back(store, monkeypatch):

    def faulty(ranked, *_):
        """Each link leads to the next row, and the geometry is sound."""
        links = ranked.ranker.neighbours
        links = links._replace(targets=(links.targets + 1) % len(SKUS))
        networks = with_rules({}, ranked.ranker.feature_names(), spread=100)
        return replace(ranked, ranker=replace(ranked.ranker, neighbours=links, networks=networks))

    monkeypatch.setattr(fit, "with_crowding", faulty)
    assert "final fit for items went wrong" in train_on(TODAY, store, QUICK).held_back


def test_two_versions_are_compared_only_on_the_same_pairs(serving):
    poor = with_items(dimension=1, max_epochs=1, blend=False)
    first = serving.active()
    assert train_on(YESTERDAY, serving, config=poor).held_back.endswith(f"for {first}")
    assert train_on(TODAY, serving, config=poor).held_back is None


def test_a_model_that_loses_to_popularity_is_held_back_unless_the_active_one_did(store):
    random = np.random.default_rng(0)
    odds = 1 / np.arange(1, 601)
    items = random.choice(600, 6000, p=odds / odds.sum())
    orders = [(f"c{n % 1000}", f"i{item}", START + n) for n, item in enumerate(items)]
    poor = with_items(dimension=1, max_epochs=1, blend=False)
    train_on(Export(orders, None), store, QUICK)
    published = train_on(Export(orders[50:], None), store, config=poor)
    assert published.held_back.endswith("for popularity")
    store.activate(published.version)
    assert train_on(Export(orders[100:], None), store, config=poor).held_back is None


@pytest.mark.parametrize("config", [QUICK, NO_RANKER], ids=["ranker", "no ranker"])
def test_a_sale_may_let_popularity_win(serving, config):
    """For the last week, nearly everything sold is one of fifteen products, whatever the taste."""
    random = np.random.default_rng(0)
    before = [(f"once{n}", SKUS[n % 15], START + 34 * DAY + 200 * n) for n in range(150)]
    sale = [
        (f"c{random.integers(300)}", SKUS[n % 15], START + 40 * DAY + 1500 * n) for n in range(400)
    ]
    published = train_on(with_orders(YESTERDAY, before + sale), serving, config)
    metrics = serving.manifest(published.version).metrics["items"]
    assert metrics["unblended"]["recall@20"] < 0.75 * metrics["popularity"]["recall@20"]
    assert published.held_back is None


def test_a_version_is_held_back_when_one_kind_of_list_collapses(serving, monkeypatch):
    """The network for first looks puts the worst first. Known users' lists are as good as ever.

    The active version has no figures, so those of the one before it count.
    """
    serving.activate(train_on(TODAY, serving, QUICK, minutes=0).version)

    def faulty(learned, names, spread):
        networks = with_rules(learned, names, spread)
        worst_first = with_rules({}, names, spread)["first_look"]
        worst_first = worst_first._replace(direct=-worst_first.direct, bias=100.0)
        return networks | {"first_look": worst_first}

    monkeypatch.setattr(ranker, "with_rules", faulty)
    before = serving.active()
    reason = train_on(TODAY, serving, with_items(max_epochs=11)).held_back
    assert reason.startswith("its first_look recall@20 for items is ")
    assert serving.active() == before


def with_cart(manifest, recall, rule, same_settings=True, surge_share=0, fingerprint=""):
    """With this recall for carts, where `rule` has 0.2."""
    recalls = {MODEL: recall, rule: 0.2}
    cart = {name: {"recall@20": own, "recall_error": 0.01} for name, own in recalls.items()}
    changes = {
        "metrics": {"items": {"lists": {"cart": cart}, "surge_share": surge_share}},
        "settings": manifest.settings | ({} if same_settings else {"items": {}}),
        "data": {"fingerprint": fingerprint},
    }
    return manifest.model_copy(update=changes)


@pytest.mark.parametrize(
    ("before", "now", "rule", "changes", "held_back"),
    [
        (0.4, 0.1, "same orders", {}, True),
        (0.4, 0.18, "same orders", {}, False),
        (0.21, 0.1, "same orders", {}, False),
        (0.21, 0.1, "same orders", {"same_settings": False}, True),
        (0.1, 0.1, "same orders", {"same_settings": False}, False),
        (0.4, 0.1, BEST_SELLERS, {}, True),
        (0.4, 0.1, BEST_SELLERS, {"surge_share": 0.9}, False),
        (0.4, 0.1, "same orders", {"surge_share": 0.9}, True),
    ],
)
def test_when_losing_to_a_simple_rule_counts(trained_once, before, now, rule, changes, held_back):
    manifest = trained_once.manifest(trained_once.active())
    new, active = with_cart(manifest, now, rule, **changes), with_cart(manifest, before, rule)
    assert bool(list(accuracy.below_simple_rules(new, active))) == held_back


@pytest.mark.parametrize(("fingerprint", "held_back"), [("", True), ("other", False)])
def test_lists_are_compared_only_on_the_same_examples(trained_once, fingerprint, held_back):
    manifest = trained_once.manifest(trained_once.active())
    new = with_cart(manifest, 0.3, BEST_SELLERS, fingerprint=fingerprint)
    reasons = list(accuracy.below_active(new, with_cart(manifest, 0.6, BEST_SELLERS)))
    assert bool(reasons) == held_back


def test_a_version_that_finishes_second_is_judged_against_the_first(store, monkeypatch):
    judge = Gate.reason_to_hold_back

    def overtaken(self, history):
        monkeypatch.undo()
        reason = judge(self, history)
        train_on(TODAY, store)
        return reason

    monkeypatch.setattr(Gate, "reason_to_hold_back", overtaken)
    late = train_on(replace(TODAY, orders=TODAY.orders[:HALF]), store)
    assert f"in {store.active()}" in late.held_back


def test_a_damaged_active_version_is_passed_over(serving):
    second = train_on(TODAY, serving).version
    overwrite(serving.folder(second) / "items.entries.npy", b"")
    reason = train_on(TODAY.with_stock(lambda n: n % 2), serving).held_back
    assert reason.endswith(serving.history()[1])


@pytest.mark.parametrize(
    ("ids", "reason"),
    [
        (SKUS, None),
        (SKUS[:50], "offers 50 items, down from 120"),
        ([f"row {n}" for n in range(120)], "knows only 0 of the 120 items"),
    ],
)
def test_an_import_passes_the_same_gate(serving, tmp_path, ids, reason):
    np.savez(tmp_path / "in.npz", **ladder_arrays(ids))
    held_back = import_and_publish(tmp_path / "in.npz", serving.root).held_back
    assert reason in held_back if reason else held_back is None


def test_one_exit_code_and_a_stored_reason(store, tmp_path):
    np.savez(tmp_path / "both.npz", **ladder_arrays())
    np.savez(tmp_path / "none.npz", **ladder_arrays(), item_available=np.zeros(6, bool))
    shop = write_tables(tmp_path / "shop", user_items="user_id,item_id u,A u,B")
    (tmp_path / "quick.toml").write_text("[items]\nmax_epochs = 2\n")
    train = "train", shop, "--config", tmp_path / "quick.toml"
    runs = [
        ("import", tmp_path / "both.npz"),
        ("import", tmp_path / "none.npz"),
        ("import", tmp_path / "both.npz", "--no-activate"),
        train,
        (*train, "--no-activate"),
    ]
    assert [command(store, *run).exit_code for run in runs] == [0, 3, 0, 3, 0]

    listed = json.loads(command(store, "models", "list", "--json").stdout)
    no_bundles = f"it has no bundles, which the active version {store.active()} serves"
    assert [version["held_back"] for version in listed] == [
        None,
        "every list of items would be empty: none of its 6 is on offer",
        "activation was turned off",
        no_bundles,
        no_bundles,
    ]
    assert listed[3]["metrics"] == {"items": {"epochs": 2}}
    assert f"held back: {no_bundles}" in command(store, "models", "list").stdout


SHOPIFY = """
[[user_items]]
file = "orders_export.csv"
user_id = "Email"
item_id = "Lineitem sku"
timestamp = "Created at"

[[items]]
file = "products_export.csv"
item_id = "Variant SKU"
title = "Title"
available = "Variant Inventory Qty"
"""


def rewrite(path, change):
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(change(rows))


def test_a_shopify_export(public_data, store, tmp_path):
    def train(orders=list, products=list):
        folder = tmp_path / "shop"
        folder.mkdir(exist_ok=True)
        (folder / "nextpick.toml").write_text(SHOPIFY)
        for name, change in (("orders_export.csv", orders), ("products_export.csv", products)):
            shutil.copyfile(public_data / "shopify-sample" / name, folder / name)
            rewrite(folder / name, change)
        return train_and_publish(folder, store.root, config=NO_RANKER, quiet=True).held_back

    def no_stock(rows):
        return [row | {"Variant Inventory Qty": "0"} for row in rows if row["Variant SKU"]]

    def sixty_buy_it(rows):
        buyers = sorted({row["Email"] for row in rows if row["Email"]})[:60]
        today = {"Lineitem sku": "NEW", "Created at": max(row["Created at"] for row in rows)}
        return rows + [rows[0] | today | {"Email": buyer} for buyer in buyers]

    assert train() is None
    assert "would be empty" in train(products=no_stock)
    with pytest.raises(DataError, match="products_export"):
        train(lambda rows: [r | {"Lineitem sku": r["Lineitem sku"].lower()} for r in rows])
    assert train(sixty_buy_it, lambda rows: [*rows, rows[0] | {"Variant SKU": "NEW"}]) is None
