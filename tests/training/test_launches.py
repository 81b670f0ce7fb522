"""The lists around products that have had only their first few sales."""

import numpy as np
import pytest

from nextpick import Engine
from nextpick.store.store import Store
from nextpick_training import train_and_publish
from nextpick_training.data import read_dataset
from nextpick_training.models.ranker.records import Records
from support.live import Writer
from support.shops import Line, ids_in, write_lines

TITLES = {f"{kind}-{n}": f"kind{kind} model{kind}x{n}" for kind in range(8) for n in range(12)}
COLOURS = ["red", "blue", "green", "black", "white"]


def usual_trade(n_users, first_day=-365, last_day=0):
    random = np.random.default_rng(0)
    return [
        Line(f"u{user}", f"{user % 8}-{n}", random.uniform(first_day, last_day))
        for user in range(n_users)
        for n in random.choice(12, 4, replace=False)
    ]


def trained_and_added_to(folder, new_item):
    store = Store(folder.with_name("models"))
    train_and_publish(folder, store.root, quiet=True)
    writer = Writer(store)
    writer.add(items=[new_item])
    writer.log.close()
    return Engine.open(store.root)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    lines = usual_trade(500)
    lines += [line._replace(day=line.day - 30) for line in lines[::3]]
    titles = TITLES | {f"yoga-{colour}": f"yoga mat {colour}" for colour in [*COLOURS, "pink"]}
    lines += [Line(f"{c}{n}", f"yoga-{c}", -1 - n) for c in COLOURS for n in range(2)]

    folder = write_lines(tmp_path_factory.mktemp("launches") / "shop", lines, titles)
    return trained_and_added_to(folder, {"id": "yoga-orange", "title": "yoga mat orange"})


@pytest.mark.parametrize("unsold", ["yoga-pink", "yoga-orange"], ids=["a row", "added"])
def test_an_unsold_colour_stands_beside_a_range_that_was_just_launched(shop, unsold):
    assert unsold in ids_in(shop.similar("items", id="yoga-red"))
    assert unsold in ids_in(shop.recommend("items", user_id="red0"))
    assert "yoga-red" in ids_in(shop.similar("items", id=unsold))


@pytest.mark.parametrize("asking", [{"user_id": "red0"}, {"history": {"items": ["yoga-blue"]}}])
def test_an_added_colour_scores_as_one_that_came_as_a_row(shop, asking):
    answer = shop.recommend("items", candidates=["yoga-pink", "yoga-orange"], **asking)
    first, second = (result["score"] for result in answer["results"])
    assert first == pytest.approx(second, rel=1e-5)


@pytest.fixture(scope="module", params=[0, 100], ids=["all sold", "with dead stock"])
def tote_shop(tmp_path_factory, request):
    """Four in ten buy one of five bags. Green came lately and has 21 buyers, and blue is added."""
    random = np.random.default_rng(0)
    lines = usual_trade(2400)
    lines += [Line(f"u{n}", f"bag{n % 5}", -random.uniform(0, 365)) for n in range(960)]
    lines += [Line(f"u{1000 + n}", "green", -1 - n) for n in range(21)]
    titles = TITLES | {f"bag{n}": f"tote{n} canvas{n} bag red" for n in range(5)}
    titles["green"] = "tote1 canvas1 bag green"
    titles |= {f"unsold{n}": f"unsold{n}" for n in range(request.param)}

    folder = write_lines(tmp_path_factory.mktemp("totes") / "shop", lines, titles)
    return trained_and_added_to(folder, {"id": "blue", "title": "tote0 canvas0 bag blue"})


@pytest.mark.parametrize(("colour", "original"), [("blue", "bag0"), ("green", "bag1")])
def test_a_new_colour_leads_its_originals_page_and_keeps_off_others(tote_shop, colour, original):
    assert colour in ids_in(tote_shop.similar("items", id=original, k=2))
    pages = [ids_in(tote_shop.similar("items", id=id, k=14)) for id in TITLES]
    # The originals, which sell to everyone, are on a quarter to a half of them.
    assert np.mean([colour in ids for ids in pages]) < 0.45


def young_items(folder, lines, titles):
    data, _ = read_dataset(write_lines(folder / "shop", lines, titles))
    return np.array(data.shop.items.ids.tolist())[Records(data, "items").is_young].tolist()


@pytest.mark.parametrize(("n_returns", "young"), [(1, ["twin"]), (2, [])])
def test_a_twin_stays_young_until_half_its_buyers_return_it(tmp_path, n_returns, young):
    lines = usual_trade(400)
    lines += [Line(f"buyer{n}", "twin", -2, f"order{n}") for n in range(4)]
    lines += [Line(f"buyer{n}", "twin", -1, f"order{n}", "return") for n in range(n_returns)]
    assert young_items(tmp_path, lines, TITLES | {"twin": TITLES["0-0"]}) == young


@pytest.mark.parametrize(("first_day", "young"), [(-60, ["successor"]), (-360, [])])
def test_the_successor_of_a_faded_product_goes_by_its_own_sales(tmp_path, first_day, young):
    lines = usual_trade(400)
    lines += [Line(f"then{n}", "original", first_day + n) for n in range(30)]
    lines += [Line(f"now{n}", "successor", -n) for n in range(5)]
    titles = TITLES | dict.fromkeys(["original", "successor"], "slim phone case")
    assert young_items(tmp_path, lines, titles) == young


@pytest.mark.parametrize(("n_buyers", "young"), [(39, ["green"]), (41, [])])
def test_a_best_sellers_colour_is_young_up_to_a_fifth_of_its_buyers(tmp_path, n_buyers, young):
    lines = usual_trade(400)
    lines += [Line(f"then{n}", "red", -n) for n in range(200)]
    lines += [Line(f"now{n}", "green", -n / 4) for n in range(n_buyers)]
    titles = TITLES | {"red": "canvas bag red", "green": "canvas bag green"}
    assert young_items(tmp_path, lines, titles) == young


@pytest.mark.parametrize("n_later", [0, 25])
def test_orders_that_were_imported_under_one_date_are_no_launch(tmp_path, n_later):
    lines = [line._replace(day=-30) for line in usual_trade(400)]
    lines += [*usual_trade(n_later, first_day=-29), Line("last", "0-0", 0)]
    assert young_items(tmp_path, lines, TITLES) == []
