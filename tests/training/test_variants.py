"""A clothes shop with 40 products in five sizes, from its tables to the lists on its pages."""

import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from pyarrow import parquet

from nextpick import Engine
from nextpick.store.store import Store
from nextpick_training import train_and_publish
from support.exports import DAY, QUICK, START, command, write_csv
from support.shops import ids_in

STYLES = ["surf", "ski", "golf", "yoga"]
GARMENTS = ["tee", "cap", "sock", "vest", "coat", "belt", "glove", "short", "scarf", "boot"]
SIZES = ["XS", "S", "M", "L", "XL"]
PRODUCTS = [f"{style}-{garment}" for style in STYLES for garment in GARMENTS]
USERS = [f"{style}-{size}-{n}" for style in STYLES for size in SIZES for n in range(12)]
"""Each keeps to one style and one size."""
SOLD_OUT = {"surf-tee-M", *(f"surf-boot-{size}" for size in SIZES)}
NEVER_SOLD = "ski-coat-XXL"


def product_of(item):
    return item.rpartition("-")[0]


def size_of(item):
    return item.rpartition("-")[2]


def price_of(item):
    return 10 * (1 + GARMENTS.index(item.split("-")[1])) + 5 * (size_of(item) == "XL")


def write_shop(folder, sizes_in):
    random = np.random.default_rng(0)
    bought = {}
    lines = []
    for user in USERS:
        style, size, _ = user.split("-")
        garments = random.choice(GARMENTS, 4, replace=False)
        bought[user] = [f"{style}-{garment}-{size}" for garment in garments]
        days = np.sort(random.integers(100, size=2)).repeat(2)
        for n, (item, day) in enumerate(zip(bought[user], days, strict=True)):
            lines.append((user, item, START + day * DAY, f"{user}-{n // 2}"))

    def row(item):
        product, size = product_of(item), size_of(item)
        title = product.replace("-", " ") + (f" - {size}" if sizes_in == "titles" else "")
        brand = "=Alder" if GARMENTS.index(item.split("-")[1]) < 7 else "Birch"
        return item, title, product, price_of(item), brand, int(item not in SOLD_OUT), size, "mill"

    items = [f"{product}-{size}" for product in PRODUCTS for size in SIZES] + [NEVER_SOLD]
    folder.mkdir()
    write_csv(folder / "user_items.csv", "user_id item_id timestamp order_id", lines)
    header = "item_id title group_id price brand available size source"
    write_csv(folder / "items.csv", header, map(row, items))
    outfits = [(style, f"{style}-{own}-L") for style in STYLES for own in ("cap", "vest")]
    write_csv(folder / "bundle_items.csv", "bundle_id item_id", outfits)
    if sizes_in == "a column":
        (folder / "nextpick.toml").write_text('[items]\nattributes = ["size", "source"]\n')
    return bought


def trained(tmp_path_factory, sizes_in):
    folder = tmp_path_factory.mktemp("clothes")
    bought = write_shop(folder / "shop", sizes_in)
    store = Store(folder / "models")
    publication = train_and_publish(folder / "shop", store.root, config=QUICK, quiet=True)
    assert publication.held_back is None
    return SimpleNamespace(store=store, engine=Engine.open(store.root), bought=bought)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return trained(tmp_path_factory, "a column")


def top(shop, **request):
    return ids_in(shop.engine.recommend("items", **request))


def assert_ten_new_products_in_the_usual_size(shop):
    for user in USERS[::7]:
        style, size, _ = user.split("-")
        items = top(shop, user_id=user)
        products = list(map(product_of, items))
        assert len(set(products)) == 10
        assert not set(products) & set(map(product_of, shop.bought[user]))
        assert not set(items) & SOLD_OUT
        assert all(product.startswith(style) for product in products[:5])
        assert {size_of(item) for item in items if product_of(item) != "surf-tee"} == {size}


def test_ten_new_products_in_the_usual_size(shop):
    assert_ten_new_products_in_the_usual_size(shop)


def test_titles_tell_the_size_where_no_column_does(tmp_path_factory):
    assert_ten_new_products_in_the_usual_size(trained(tmp_path_factory, "titles"))


def test_a_product_is_shown_while_any_size_is_in_stock(shop):
    items = top(shop, history={"items": ["surf-cap-M"]}, k=100)
    assert sorted(map(product_of, items)) == sorted(set(PRODUCTS) - {"surf-cap", "surf-boot"})
    assert "surf-tee-M" not in items


def test_a_size_that_never_sold_is_as_good_as_the_others(shop):
    def ranked(size):
        where = {"size": [size], "group_id": ["ski-coat"]}
        return shop.engine.recommend("items", cart=["ski-cap-S"], filter={"where": where})

    (new,), (usual,) = ranked("XXL")["results"], ranked("S")["results"]
    assert (new["id"], new["score"]) == (NEVER_SOLD, usual["score"])
    assert top(shop, cart=[NEVER_SOLD], k=5) != top(shop, k=5)
    assert all(item.startswith("ski") for item in top(shop, cart=[NEVER_SOLD], k=5))


def test_a_product_page_shows_other_products_in_its_size(shop):
    similar = ids_in(shop.engine.similar("items", id="golf-tee-L", k=9))
    for items in similar, top(shop, cart=["golf-tee-L"], k=9):
        assert sorted(items) == sorted(f"golf-{garment}-L" for garment in GARMENTS[1:])


def test_buy_it_again_is_the_very_size(shop):
    user = "yoga-XL-3"
    assert sorted(top(shop, user_id=user, only_seen=True)) == sorted(shop.bought[user])


def test_a_cause_is_the_size_that_was_bought(shop):
    has_cause = []
    for user in USERS[::7]:
        results = shop.engine.recommend("items", user_id=user, k=3, explain=True)["results"]
        causes = {cause["id"] for result in results for cause in result["because"]}
        assert causes <= set(shop.bought[user])
        has_cause.append(bool(causes))
    assert np.mean(has_cause) > 0.5


def test_a_budget_and_a_cap_hold_over_pages(shop):
    request = {
        "user_id": "ski-XL-0",
        "filter": {"where": {"price": {"at_most": 90}}},
        "max_per": {"brand": 4},
        "details": True,
    }
    results = shop.engine.recommend("items", **request, k=20)["results"]
    assert sorted(result["brand"] for result in results) == ["=Alder"] * 4 + ["Birch"] * 4
    assert all(result["price"] == price_of(result["id"]) <= 90 for result in results)
    pages = [top(shop, **request, k=3, offset=offset) for offset in (0, 3, 6, 9)]
    assert [item for page in pages for item in page] == [result["id"] for result in results]


def test_a_search_page_is_reranked_for_the_shopper(shop):
    ids = ["unheard-of", "ski-cap-M", "surf-boot-M", "yoga-cap-S", "yoga-cap-M", "ski-cap-M"]
    results = shop.engine.rerank("items", ids=ids, user_id="yoga-M-0")["results"]
    in_order = ["yoga-cap-M", "yoga-cap-S", "ski-cap-M", "unheard-of", "surf-boot-M"]
    assert [result["id"] for result in results] == in_order
    assert [result["score"] is None for result in results] == [False] * 3 + [True] * 2


def test_a_shops_own_bundle_keeps_its_sizes_and_costs_their_sum(shop):
    answer = shop.engine.recommend("bundles", cart=["golf-cap-L"], details=True, k=1)
    (result,) = answer["results"]
    assert (result["id"], result["price"]) == ("golf", 20 + 40)
    assert (result["items"], result["missing"]) == (["golf-cap-L", "golf-vest-L"], ["golf-vest-L"])


def exported(shop, path, task, **request):
    (users := path.with_name("users.csv")).write_text("user_id\nyoga-M-0\n")
    options = "--task", task, "--users", users, "--request", json.dumps(request)
    assert command(shop.store, "export", path, *options).exit_code == 0
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pylist()
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_an_export_has_the_details_of_the_answer(shop, tmp_path):
    request = {"k": 3, "details": True, "filter": {"where": {"brand": ["=Alder"]}}}
    results = shop.engine.recommend("items", user_id="yoga-M-0", **request)["results"]
    rows = exported(shop, tmp_path / "lists.parquet", "items", **request)
    for rank, (row, result) in enumerate(zip(rows, results, strict=True), 1):
        own = {"user_id": "yoga-M-0", "rank": rank, "source": "model", "source_": "mill"}
        assert row == result | own
    rows = exported(shop, tmp_path / "lists.csv", "items", **request)
    assert [row["brand"] for row in rows] == ["'=Alder"] * 3


def test_an_export_reranks_and_lists_what_a_cart_lacks(shop, tmp_path):
    request = {"ids": ["none", "ski", "yoga"], "cart": ["ski-cap-L"], "details": True}
    rows = exported(shop, tmp_path / "lists.csv", "bundles", **request)
    assert [(row["rank"], row["id"], row["missing"]) for row in rows] == [
        ("1", "ski", '["ski-vest-L"]'),
        ("2", "yoga", '["yoga-cap-L","yoga-vest-L"]'),
        ("3", "none", ""),
    ]


@pytest.mark.parametrize("options", [[], ["--list", "new_to_them"]])
def test_any_size_of_the_right_product_is_a_hit(shop, tmp_path, options):
    (best,) = top(shop, user_id="ski-M-0", k=1)
    write_csv(tmp_path / "later.csv", "user_id item_id", [("ski-M-0", f"{product_of(best)}-XL")])
    arguments = tmp_path / "later.csv", "--task", "items", "--k", 1, "--json", *options
    assert json.loads(command(shop.store, "evaluate", *arguments).stdout)["recall@1"] == 1


def test_a_first_visit_leads_with_the_bundle_whose_items_sell_together(shop):
    def orders_holding(style):
        pair = {f"{style}-cap", f"{style}-vest"}
        orders = [items[at : at + 2] for items in shop.bought.values() for at in (0, 2)]
        return sum(set(map(product_of, order)) == pair for order in orders)

    results = shop.engine.recommend("bundles")["results"]
    scores = {result["id"]: result["score"] for result in results}
    assert scores == {style: orders_holding(style) for style in STYLES}
    assert len(set(scores.values())) > 1
