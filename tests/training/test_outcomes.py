"""The lists that a shop would show, from three generated shops that are each trained once."""

import shutil
import time
from collections import Counter

import numpy as np
import pytest

from nextpick import Engine
from nextpick.store.store import Store
from nextpick_training import train_and_publish
from nextpick_training.datasets.demo_catalog import HOBBIES, ITEM_IDS, KIT_IDS, PRODUCTS
from nextpick_training.datasets.demo_shop import write_shop
from nextpick_training.settings import TrainConfig
from support.exports import DAY, START, write_csv
from support.live import Writer
from support.shops import Line, aisle_of, ids_in, write_lines

SMALL = {"dimension": 16, "negatives": 16, "max_epochs": 20}
SETTINGS = TrainConfig.model_validate({"items": SMALL, "bundles": SMALL | {"runs": 1}})


def trained(folder):
    store = Store(folder.with_name("models"))
    assert train_and_publish(folder, store.root, config=SETTINGS, quiet=True).held_back is None
    return store


def top(engine, task="items", **request):
    return ids_in(engine.recommend(task, **request))


@pytest.fixture
def after(tmp_path):
    """An engine on a copy of a store, once `write` has been given its `Writer`."""

    def engine(store, write):
        copy = Store(shutil.copytree(store.root, tmp_path / str(len(list(tmp_path.iterdir())))))
        writer = Writer(copy)
        write(writer)
        writer.log.close()
        return Engine.open(copy.root)

    return engine


# The demo

TWINNED = {"trained": PRODUCTS[0::61], "sold once": PRODUCTS[15::61], "added": PRODUCTS[30::61]}


def twin_of(item):
    return f"twin-{ITEM_IDS[item]}"


@pytest.fixture(scope="module")
def demo_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "shop"
    write_shop(folder)
    with (folder / "items.csv").open("a") as items, (folder / "item_tags.csv").open("a") as tags:
        for item in TWINNED["trained"] + TWINNED["sold once"]:
            items.write(f"{twin_of(item)},{item.title},1.00,{twin_of(item)},{item.range.brand}\n")
            tags.writelines(f"{twin_of(item)},{tag}\n" for tag in item.range)
    with (folder / "user_items.csv").open("a") as orders:
        for twin in map(twin_of, TWINNED["sold once"]):
            orders.write(f",{twin},2025-12-31 12:00:00,order of {twin},1,1.00,purchase\n")
    store = trained(folder)
    twins = [{"id": twin_of(i), "title": i.title, "tags": list(i.range)} for i in TWINNED["added"]]
    writer = Writer(store)
    writer.add(items=twins)
    writer.log.close()
    return store


@pytest.fixture(scope="module")
def demo(demo_store):
    return Engine.open(demo_store.root)


@pytest.mark.parametrize("way", TWINNED)
def test_a_twin_ranks_near_its_original(demo, way):
    places = []
    for user in range(1, 301):
        ids = top(demo, user_id=f"u{user:04}", k=600)
        places += [ids.index(twin_of(i)) for i in TWINNED[way] if ITEM_IDS[i] in ids[:10]]
    assert len(places) > 20
    assert np.median(places) < 20
    assert np.percentile(places, 90) < 60


@pytest.mark.parametrize("way", TWINNED)
def test_a_twin_heads_its_originals_similar_items(demo, way):
    firsts = [ids_in(demo.similar("items", id=ITEM_IDS[item]))[0] for item in TWINNED[way]]
    assert firsts == [twin_of(item) for item in TWINNED[way]]


@pytest.mark.parametrize("way", TWINNED)
def test_a_twins_own_page_shows_its_hobby(demo, way):
    for twinned in TWINNED[way]:
        hobby = {id for item, id in ITEM_IDS.items() if item.range.hobby == twinned.range.hobby}
        assert len(hobby.intersection(ids_in(demo.similar("items", id=twin_of(twinned))))) >= 8


@pytest.mark.parametrize("tag", [*list(HOBBIES)[::3], "birch", "pro"])
def test_an_interest_alone_gives_what_has_the_tag(demo, task, tag):
    entries = ITEM_IDS if task == "items" else KIT_IDS
    tagged = {id for entry, id in entries.items() if tag in map(str.lower, entry.range)}
    shown = [id.removeprefix("twin-") for id in top(demo, task, interests=[tag])]
    assert sum(id in tagged for id in shown) >= 8


@pytest.mark.parametrize(("exclude_seen", "least_share"), [(True, 0.75), (False, 0.4)])
def test_a_cart_of_something_new_to_a_customer_gets_its_own_kind(demo, exclude_seen, least_share):
    """Where repeats are allowed, what they buy in most orders has a place too."""
    hobbies = {id: item.range.hobby for item, id in ITEM_IDS.items()}
    shares = []
    for number, item in enumerate(PRODUCTS[::5], 1):
        user = f"u{number:04}"
        usual = {hobbies.get(id) for id in top(demo, user_id=user, only_seen=True, k=100)}
        if item.range.hobby not in usual:
            ids = top(demo, user_id=user, cart=[ITEM_IDS[item]], exclude_seen=exclude_seen, k=4)
            shares += [hobbies[id.removeprefix("twin-")] == item.range.hobby for id in ids]
    assert len(shares) > 100
    assert np.mean(shares) > least_share


# A cinema

GENRES = ["horror", "western", "musical", "crime", "war", "cartoon"]
FILMS = 30
HITS = [f"hit-{n}" for n in range(5)]
SEQUELS = {f"{genre}-{n}": f"{genre}-{n + 10}" for genre in GENRES for n in (2, 5)}
SILENT = [f"{genre}-{n}" for genre in GENRES for n in (17, 27)]
"""Little-seen films of every genre, which have only a tag in common."""
LAST_DAY = 400


def cinema_lines():
    """Most people see the hits. Each keeps to one genre, though half switch to another midway.

    The lower a film's number, the more see it. Some go on to a sequel. A quarter of all
    choices are of any genre.
    """
    random = np.random.default_rng(0)
    odds = 1 / np.arange(3, FILMS + 3)
    lines = []
    for user in range(600):
        first, second = random.choice(GENRES, 2, replace=False)
        numbers = random.choice(FILMS, 10, replace=False, p=odds / odds.sum())
        films = [f"{second if user % 2 and at >= 5 else first}-{n}" for at, n in enumerate(numbers)]
        for at in np.flatnonzero(random.random(10) < 0.25):
            films[at] = f"{random.choice(GENRES)}-{numbers[at]}"
        for film in [film for film in films if film in SEQUELS and random.random() < 0.4]:
            films.insert(films.index(film) + 1, SEQUELS[film])
        for hit in HITS:
            if random.random() < 0.8:
                films.insert(random.integers(len(films)), hit)
        films = list(dict.fromkeys(films))
        days = np.sort(random.uniform(0, 100, len(films))) + random.uniform(0, LAST_DAY - 100)
        lines += [Line(f"u{user}", film, day) for film, day in zip(films, days, strict=True)]
    return lines


@pytest.fixture(scope="module")
def cinema_store(tmp_path_factory):
    films = [f"{genre}-{n}" for genre in GENRES for n in range(FILMS)] + HITS
    titles = {film: f"The Name{n} Story{n}" for n, film in enumerate(films)}
    titles |= {sequel: f"{titles[film]} 2" for film, sequel in SEQUELS.items()}
    tags = {film: [aisle_of(film)] + ["silent"] * (film in SILENT) for film in films}
    folder = tmp_path_factory.mktemp("cinema") / "shop"
    return trained(write_lines(folder, cinema_lines(), titles=titles, tags=tags))


@pytest.fixture(scope="module")
def cinema(cinema_store):
    return Engine.open(cinema_store.root)


def count_of(genre, ids):
    return sum(aisle_of(id) == genre for id in ids)


@pytest.mark.parametrize("request_kind", ["history", "similar"])
def test_one_film_leads_to_its_genre_and_not_to_one_best_seller(cinema, request_kind):
    def list_for(film):
        if request_kind == "similar":
            return ids_in(cinema.similar("items", id=film))
        return top(cinema, history={"items": [film]})

    assert set(top(cinema, k=5)) == set(HITS)
    lists = {f"{genre}-{n}": list_for(f"{genre}-{n}") for genre in GENRES for n in range(FILMS)}
    shares = [count_of(aisle_of(film), ids) for film, ids in lists.items()]
    ((_, commonest),) = Counter(id for ids in lists.values() for id in ids).most_common(1)
    assert np.mean(shares) > 8
    assert commonest < 0.25 * len(lists)


def test_three_horror_films_give_horror(cinema):
    ids = top(cinema, history={"items": ["horror-7", "horror-20", "horror-25"]})
    assert count_of("horror", ids) >= 8


def test_an_interest_that_is_nobodys_taste(cinema):
    assert len(set(top(cinema, interests=["silent"])).intersection(SILENT)) >= 8


def test_a_sequel_is_among_the_first_similar_films(cinema):
    for film, sequel in SEQUELS.items():
        assert sequel in ids_in(cinema.similar("items", id=film, k=5))


def causes(engine, **request):
    results = engine.recommend("items", explain=True, **request)["results"]
    return {own["id"]: [(c["id"], c["reason"]) for c in own["because"]] for own in results}


def test_a_film_is_no_reason_for_what_everyone_is_shown(cinema):
    """A visitor has seen a horror film. The hits owe it nothing, other genres only by chance."""
    candidates = HITS + [f"{genre}-{n}" for genre in GENRES for n in (0, 1)]
    explained = {"hit": [], "horror": [], "other": []}
    for film in [f"horror-{n}" for n in range(2, 22)]:
        found = causes(cinema, history={"items": [film]}, candidates=candidates, k=20)
        for id, own in found.items():
            explained.get(aisle_of(id), explained["other"]).append(bool(own))
    assert not any(explained["hit"])
    assert np.mean(explained["other"]) < 0.15
    assert np.mean(explained["horror"]) > 0.8


def test_each_result_names_the_film_of_its_own_genre_first(cinema):
    seen = {"horror": "horror-3", "western": "western-3"}
    candidates = [f"{genre}-{n}" for genre in seen for n in (0, 1, 4, 6)]
    found = causes(cinema, history={"items": list(seen.values())}, candidates=candidates)
    named = {id: [cause for cause, _ in own[:1]] for id, own in found.items()}
    assert named == {id: [seen[aisle_of(id)]] for id in candidates}


HORROR = [f"horror-{n}" for n in (3, 6, 8, 9)]
WESTERNS = [f"western-{n}" for n in (3, 6, 8, 9)]


def test_the_end_of_a_history_counts_most(cinema):
    for earlier, later in [(HORROR, WESTERNS), (WESTERNS, HORROR)]:
        ids = top(cinema, history={"items": earlier + later}, exclude=HITS)
        assert count_of(aisle_of(later[0]), ids) >= 7


def test_the_latest_events_count_most_in_whatever_order_they_arrive(cinema_store, after):
    def write(writer):
        for user, recent, old in [("ann", HORROR, WESTERNS), ("bob", WESTERNS, HORROR)]:
            for n in range(4):
                writer.buy(user, [recent[n]], timestamp=time.time() - (4 - n) * DAY)
                writer.buy(user, [old[n]], timestamp=1_000_000_000 + n * DAY)

    engine = after(cinema_store, write)
    assert count_of("horror", top(engine, user_id="ann", exclude=HITS)) >= 7
    assert count_of("western", top(engine, user_id="bob", exclude=HITS)) >= 7


def test_a_long_gap_ages_what_came_before_it(cinema_store, after):
    def write(writer):
        for user, gap in [("soon", 1), ("late", 700)]:
            for n, film in enumerate(HORROR):
                writer.buy(user, [film], timestamp=START + (LAST_DAY - 30 + 10 * n) * DAY)
            writer.buy(user, ["musical-3"], timestamp=START + (LAST_DAY + gap) * DAY)

    def places_of_musicals(user):
        ids = top(engine, user_id=user, exclude=HITS, k=200)
        return [at for at, id in enumerate(ids) if aisle_of(id) == "musical"]

    engine = after(cinema_store, write)
    assert np.mean(places_of_musicals("late")) < np.mean(places_of_musicals("soon")) - 5


def test_buying_a_film_again_brings_its_genre_back(cinema_store, after):
    def write(writer):
        for user in ("once", "twice"):
            for n, film in enumerate(HORROR + WESTERNS):
                writer.buy(user, [film], timestamp=START + (LAST_DAY - 20 + 2 * n) * DAY)
        for n, film in enumerate(HORROR[:2]):
            writer.buy("twice", [film], timestamp=START + (LAST_DAY + n) * DAY)

    engine = after(cinema_store, write)
    once, twice = (
        count_of("horror", top(engine, user_id=user, exclude=HITS)) for user in ("once", "twice")
    )
    assert twice >= once + 3


def test_a_view_from_long_ago_counts_less_than_a_purchase_now(cinema_store, after):
    def write(writer):
        for user in ("now", "then"):
            writer.buy(user, HORROR[:2], timestamp=START + LAST_DAY * DAY)
            writer.buy(user, HORROR[2:], timestamp=START + (LAST_DAY + 1) * DAY)
        for n, film in enumerate(["musical-3", "musical-4"]):
            writer.buy("now", [film], timestamp=time.time() - n * DAY)
            writer.buy("then", [film], timestamp=1_000_000_000 - n * DAY, type="view")

    engine = after(cinema_store, write)
    now, then = (top(engine, user_id=user, exclude=HITS) for user in ("now", "then"))
    assert count_of("musical", now) >= count_of("musical", then) + 3


# A grocer

RECIPES = [("oil", "flour", "cocoa"), ("pasta", "pesto", "cheese"), ("rice", "curry", "naan")]
RECIPES += [("tortilla", "salsa", "beans"), ("oats", "honey", "raisins"), ("tea", "milk", "scones")]
BRANDS = 8
STAPLES = 30
SHOPPERS = 300


def staples_of(user):
    return [f"staple-{(user + step) % STAPLES}" for step in (0, 1 + user // STAPLES)]


def grocer_lines():
    """An order is one brand of each thing in a recipe, and most often the shopper's two staples.

    Each shopper cooks two recipes, so the brands of one thing share their buyers and no order.
    Fifty orders also have a gadget, which always comes back.
    """
    random = np.random.default_rng(0)
    lines = []
    for user in range(SHOPPERS):
        recipes = random.choice(len(RECIPES), 2, replace=False)
        for order, day in enumerate(np.sort(random.uniform(0, 200, 6))):
            ids = [
                f"{thing}-{random.integers(BRANDS)}" for thing in RECIPES[random.choice(recipes)]
            ]
            ids += [id for id in staples_of(user) if random.random() < 0.8]
            lines += [Line(f"u{user}", id, day, f"{user}-{order}") for id in ids]
    last_oils = {line.user: line for line in lines if aisle_of(line.id) == "oil"}
    for line in sorted(last_oils.values(), key=lambda line: line.day)[-50:]:
        sale = line._replace(id="gadget")
        lines += [sale, sale._replace(day=line.day + 0.5, type="return")]
    return lines


@pytest.fixture(scope="module")
def grocer_store(tmp_path_factory):
    lines = grocer_lines()
    titles = {line.id: line.id.replace("-", " brand") for line in lines}
    tags = {id: [aisle_of(id)] for id in titles}
    folder = tmp_path_factory.mktemp("grocer") / "shop"
    return trained(write_lines(folder, lines, titles=titles, tags=tags))


@pytest.fixture(scope="module")
def grocer(grocer_store):
    return Engine.open(grocer_store.root)


@pytest.mark.parametrize("user_id", [None, "u7"])
def test_a_cart_gets_what_goes_with_it_and_not_more_of_the_same(grocer, user_id):
    for first, second, third in RECIPES:
        ids = top(grocer, cart=[f"{first}-0", f"{second}-1"], k=5, user_id=user_id)
        assert count_of(first, ids) + count_of(second, ids) <= 1
        assert count_of(third, ids) >= 3


def test_a_carts_reason_is_bought_together(grocer):
    carts = [[f"{recipe[0]}-{brand}"] for recipe in RECIPES for brand in range(BRANDS)]
    results = [own for cart in carts for own in causes(grocer, cart=cart, k=5).values()]
    reasons = [reason for own in results for _, reason in own]
    assert len(reasons) > 0.75 * len(results)
    assert reasons.count("bought_together") > 0.95 * len(reasons)


@pytest.mark.parametrize("field", [{"exclude_seen": False}, {"only_seen": True}], ids=str)
def test_the_next_order_starts_with_what_they_always_buy(grocer, field):
    found = [
        id in top(grocer, user_id=f"u{user}", k=3, **field)
        for user in range(100)
        for id in staples_of(user)
    ]
    assert np.mean(found) > 0.9


def test_only_seen_is_what_they_bought_and_kept_and_the_default_is_the_rest(grocer):
    lines = grocer_lines()
    user = lines[-1].user
    kept = {line.id for line in lines if line.user == user} - {"gadget"}
    found = causes(grocer, user_id=user, only_seen=True, k=100)
    assert {id: own[0] for id, own in found.items()} == {id: (id, "bought_before") for id in kept}
    assert not kept.intersection(top(grocer, user_id=user, k=200))


def test_a_new_habit_reaches_the_next_order(grocer_store, after):
    def write(writer):
        for week in range(1, 5):
            writer.buy("u0", ["staple-20", "tea-0"], timestamp=START + (200 + 7 * week) * DAY)

    assert "staple-20" in top(after(grocer_store, write), user_id="u0", exclude_seen=False, k=3)


def test_what_every_buyer_returned_is_not_promoted(grocer):
    """It sold well in the latest weeks, and always with oil."""
    lists = [top(grocer), top(grocer, cart=["oil-0"]), ids_in(grocer.similar("items", id="oil-0"))]
    for exclude_seen in (True, False):
        lists += [top(grocer, user_id=f"u{n}", exclude_seen=exclude_seen) for n in range(SHOPPERS)]
    assert not [ids for ids in lists if "gadget" in ids]


# Smaller shops


@pytest.mark.parametrize("other_sales", [0, 1500], ids=["alone", "amid other sales"])
def test_strangers_get_what_sells_now(tmp_path, other_sales):
    random = np.random.default_rng(0)
    lines = [Line(f"then{n}", "old", -1095 + n / 5) for n in range(150)]
    lines += [Line(f"now{n}", "new", -n * 0.3) for n in range(100)]
    for n in range(other_sales):
        lines.append(Line(f"u{n}", f"other-{n % 30}", random.uniform(-1095, 0)))
    engine = Engine.open(trained(write_lines(tmp_path / "shop", lines)).root)
    assert top(engine, k=1) == top(engine, user_id="stranger", k=1) == ["new"]
    assert ("old" in top(engine)) == (not other_sales)


@pytest.mark.parametrize("days_later", [20, 90, 5000])
def test_one_purchase_long_after_the_rest_leaves_what_sells_now(tmp_path, days_later):
    days = np.linspace(-365, 0, 2000) - days_later
    lines = [Line(f"u{n}", f"other-{n % 30}", day) for n, day in enumerate(days)]
    lines += [Line(f"all-year{n}", "bunting", day) for n, day in enumerate(days[:-200:6])]
    lines += [Line(f"now{n}", "paper chain", day) for n, day in enumerate(days[-40:])]
    lines.append(Line("tester", "test product", 0))
    engine = Engine.open(trained(write_lines(tmp_path / "shop", lines)).root)
    assert top(engine, k=1) == ["paper chain"]
    assert "test product" not in top(engine, k=10)


def test_a_shop_that_reopened_moves_on(tmp_path):
    """Its sales since are under a twentieth of all."""
    days = np.append(np.linspace(-1825, -45, 6000), np.linspace(-30, 0, 100))
    lines = [Line(f"u{n}", f"other-{n % 300}", day) for n, day in enumerate(days)]
    lines += [Line(f"then{n}", "at reopening", -30 + n / 10) for n in range(32)]
    lines += [Line(f"now{n}", "this week", -n / 10) for n in range(30)]
    engine = Engine.open(trained(write_lines(tmp_path / "shop", lines)).root)
    assert top(engine, k=1) == ["this week"]


def test_one_star_is_no_recommendation(tmp_path):
    """Fifteen tea drinkers gave the pot one star, and three liked the cup."""
    rows = [(f"critic{n}", *rated) for n in range(15) for rated in [("tea", 5), ("pot", 1)]]
    rows += [(f"critic{n}", "cup", 5) for n in range(3)]
    rows += [("al", "tea", 5), ("bo", "mat", 5), ("cy", "mat", 4)]
    folder = tmp_path / "shop"
    folder.mkdir()
    write_csv(folder / "user_items.csv", "user_id item_id rating", rows)
    (folder / "nextpick.toml").write_text("[user_items]\nat_least = { rating = 4 }")
    engine = Engine.open(trained(folder).root)
    assert top(engine)[-1] == "pot"
    assert top(engine, user_id="al")[0] == "cup"
    for n in range(15):
        assert "pot" not in top(engine, user_id=f"critic{n}")
        assert top(engine, user_id=f"critic{n}", exclude_seen=False)[0] != "pot"
