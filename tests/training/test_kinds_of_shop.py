"""One recipe for every shop, whatever its data lacks, and whatever it alone can teach."""

from dataclasses import replace

import numpy as np
import pytest

from nextpick import Engine
from nextpick_training import train_and_publish
from nextpick_training.fitting.pipeline import train
from nextpick_training.fitting.ranker import spread_of, unlearned_networks
from nextpick_training.models.ranker.build import Design, build_ranker
from nextpick_training.models.ranker.crowding import MOST_LISTS, with_crowding
from nextpick_training.models.ranker.records import Records
from nextpick_training.terms import BEST_SELLERS, MODEL
from support.exports import QUICK, write_csv
from support.shops import (
    AISLES,
    SHELF,
    Line,
    aisle_lines,
    aisle_of,
    dataset_of,
    ids_in,
    write_lines,
)

LINES = aisle_lines()
KITS = {
    f"{aisle}-kit{n}": [f"{aisle}-{3 * n + at}" for at in range(3)]
    for aisle in AISLES
    for n in range(5)
}
CJK_TITLES = {
    f"{aisle}-{n}": f"{name}の{chr(0x4E00 + SHELF * number + n)}"
    for number, (aisle, name) in enumerate(
        zip(AISLES, ["緑茶", "毛糸", "種子", "自転車", "絵具", "金魚"], strict=True)
    )
    for n in range(SHELF)
}


def changed(**fields):
    return [line._replace(**fields) for line in LINES]


SHOPS = {
    "bare pairs": (changed(day=None, order=""), "new_to_them first_look"),
    "orders and no times": (changed(day=None), "new_to_them next_order cart first_look"),
    "times and no orders": (changed(order=""), "new_to_them next_item next_order cart first_look"),
    "a single timestamp": (changed(day=3, order=""), "new_to_them first_look"),
    "one order for each user": (aisle_lines(400, orders=1, size=4), "first_look"),
    "a fifth is dated in the future": (
        [line._replace(day=line.day + 30_000 * (line.day % 10 < 2)) for line in LINES],
        "new_to_them next_item next_order cart first_look",
    ),
    "only views before the last weeks": (
        [line._replace(type="view") if line.day < 80 else line for line in LINES],
        "",
    ),
}
"""The lines of each, and kinds of list that it must be validated on."""


def assert_keeps_to_the_aisle(engine, task, own_entry):
    for number, aisle in enumerate(AISLES):
        answers = [
            engine.recommend(task, user_id=f"{aisle}-u{number}", k=3, explain=True),
            engine.recommend(task, user_id=f"{aisle}-u{number}", k=3, exclude_seen=False),
            engine.recommend(task, history={"items": [f"{aisle}-0"]}, k=3, explain=True),
            engine.recommend(task, cart=[f"{aisle}-0"], k=3, explain=True),
            engine.similar(task, id=f"{aisle}-{own_entry}", k=3),
        ]
        assert [list(map(aisle_of, ids_in(own))) for own in answers] == [[aisle] * 3] * 5
    assert len(ids_in(engine.recommend(task))) == 10


@pytest.mark.parametrize("shop", SHOPS)
def test_a_shop_with_no_tags_or_titles(tmp_path, shop):
    lines, measures = SHOPS[shop]
    model, provenance = train(dataset_of(tmp_path, lines), QUICK)
    assert_keeps_to_the_aisle(Engine(model), "items", "0")
    lists = provenance.metrics["items"].get("lists", {})
    for measure in measures.split():
        assert lists[measure][MODEL]["recall@20"] > 2 * lists[measure][BEST_SELLERS]["recall@20"]


def test_bundles_that_have_never_sold(tmp_path):
    model, _ = train(dataset_of(tmp_path, LINES, bundles=KITS), QUICK, only="bundles")
    assert_keeps_to_the_aisle(Engine(model), "bundles", "kit0")


def test_cjk_titles_alone_show_what_is_alike(tmp_path):
    """Nobody has bought more than one thing."""
    data = dataset_of(tmp_path, aisle_lines(600, orders=1, size=1), titles=CJK_TITLES)
    assert_keeps_to_the_aisle(Engine(train(data, QUICK)[0]), "items", "0")


def test_goods_that_each_sell_once(store, tmp_path):
    sales = [line._replace(id=f"{line.id}-sold{n}") for n, line in enumerate(LINES)]
    stock = [f"{aisle}-{n}" for aisle in AISLES for n in range(SHELF)]
    stock += [f"{id}-another" for id in stock]
    ids = stock + [line.id for line in sales]
    folder = write_lines(tmp_path / "shop", sales, tags={id: [aisle_of(id)] for id in ids})
    products = [(id, " no".join(id.split("-")[:2]), id in stock) for id in ids]
    write_csv(folder / "items.csv", "item_id title available", products)
    assert train_and_publish(folder, store.root, config=QUICK, quiet=True).held_back is None
    assert_keeps_to_the_aisle(Engine.open(store.root), "items", "0")


def test_five_rows(tmp_path):
    rows = [("ann", "tea", 1), ("ann", "pot", 1), ("bob", "tea", 2), ("cy", "mat", 3)]
    data = dataset_of(tmp_path, [Line(*row) for row in [*rows, ("di", "mat", 4)]])
    engine = Engine(train(data, QUICK)[0])
    for request in ({"user_id": "bob"}, {"history": {"items": ["tea"]}}, {"cart": ["tea"]}):
        assert ids_in(engine.recommend("items", **request)) == ["pot", "mat"]
    assert ids_in(engine.recommend("items", user_id="bob", only_seen=True)) == ["tea"]
    assert ids_in(engine.recommend("items")) == ["mat", "tea", "pot"]


def test_a_few_sales_in_the_future_do_not_lead_for_strangers(tmp_path):
    lines = [Line(f"u{n}", "steady", n) for n in range(50)]
    lines += [Line(f"v{n}", "misdated", 30_000) for n in range(2)]
    engine = Engine(train(dataset_of(tmp_path, lines), QUICK)[0])
    assert ids_in(engine.recommend("items")) == ["steady", "misdated"]


def test_what_everyone_buys_does_not_stand_beside_everything(tmp_path):
    """Nearly every order has a carrier bag, which the signals alone would show on most pages."""
    random = np.random.default_rng(0)
    lines = []
    for user in range(1500):
        ids = [f"{user % 40}-{n}" for n in random.choice(25, 4, replace=False)]
        lines += [Line(f"u{user}", id) for id in ids + ["bag"] * (random.random() < 0.98)]
    data = dataset_of(tmp_path, lines)
    model, _ = train(data, QUICK.for_paper(), refit=False)

    def share_with_the_bag(learned):
        engine = Engine(replace(model, embeddings={"items": learned}))
        pages = [ids_in(engine.similar("items", id=line.id)) for line in lines[::25]]
        return np.mean(["bag" in ids for ids in pages])

    geometry, records = model.embeddings["items"], Records(data, "items")
    built = build_ranker(records, Design.of(records), records.is_new)
    networks = unlearned_networks(built, "items", spread_of(geometry, data, "items"))
    crowded = built.joined_to(geometry, networks)
    assert share_with_the_bag(crowded) > 3 * MOST_LISTS
    assert 0 < share_with_the_bag(with_crowding(crowded, model.shop, "items", 0)) < 1.5 * MOST_LISTS


def test_guests_teach_what_goes_together(tmp_path):
    """No two users have an item in common, so only the guests show that a0 goes with b0."""
    users = [Line(f"u{n}", f"{side}{n}") for n in range(400) for side in "ab"]
    guests = [Line("", f"{side}{n // 2}", order=f"o{n}") for n in range(800) for side in "ab"]

    def recall(lines):
        provenance = train(dataset_of(tmp_path, lines), QUICK, refit=False)[1]
        return provenance.metrics["items"]["validation"]["recall@20"]

    assert recall(users + guests) > 0.9
    assert recall(users) < 0.2


def test_items_that_give_bundles_away_are_used(tmp_path):
    """Each buyer of a bundle has three of its four items."""
    random = np.random.default_rng(0)
    bundles = {f"b{n}": [f"i{at}" for at in random.integers(3000, size=4)] for n in range(600)}
    sales = [Line(f"u{n // 3}", f"b{random.integers(600)}") for n in range(1500)]
    lines = [sale._replace(id=item) for sale in sales for item in bundles[sale.id][:3]]
    data = dataset_of(tmp_path, lines, bundles=bundles, bundle_lines=sales)
    metrics = train(data, QUICK, only="bundles", refit=False)[1].metrics["bundles"]
    assert metrics["validation"]["ndcg@20"] > 0.85 > metrics["unblended"]["ndcg@20"]


def test_users_who_walk_along_the_catalogue_get_their_next_steps(tmp_path):
    random = np.random.default_rng(0)
    walks = random.integers(300, size=(300, 1)) + random.integers(1, 6, (300, 20)).cumsum(axis=1)
    walks %= 300
    lines = [Line(f"u{user}", f"i{item}", day) for (user, day), item in np.ndenumerate(walks)]
    model, provenance = train(dataset_of(tmp_path, lines), QUICK)
    metrics = provenance.metrics["items"]
    assert metrics["validation"]["recall@20"] > metrics["unblended"]["recall@20"] + 0.2

    engine = Engine(model)
    steps = [
        (int(id[1:]) - walks[user, -1]) % 300
        for user in range(100)
        for id in ids_in(engine.recommend("items", user_id=f"u{user}", k=3))
    ]
    assert np.mean(np.array(steps) <= 10) > 0.8
