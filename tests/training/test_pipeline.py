from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from nextpick import Engine
from nextpick.errors import DataError, ModelError
from nextpick.model.geometry import Vectors
from nextpick.model.ids import Texts
from nextpick.model.learned import Embeddings, Layer
from nextpick.model.links import Links
from nextpick_training.data import read_dataset, read_pairs
from nextpick_training.datasets.demo_shop import write_shop
from nextpick_training.evaluation.metrics import popularity_engine
from nextpick_training.evaluation.report import evaluate
from nextpick_training.evaluation.validation import Validation
from nextpick_training.fitting import tuning
from nextpick_training.fitting.geometry import Fitted, GeometryFitter
from nextpick_training.fitting.pipeline import train
from nextpick_training.fitting.split import split_data
from nextpick_training.models.shcbr.ensemble import average
from nextpick_training.settings import TrainConfig
from support.models import ladder, with_sold_out, write_tables
from support.shops import aisle_lines, dataset_of, tiny_dataset


def settings(**fields):
    fields = {"dimension": 16, "negatives": 16, "max_epochs": 30} | fields
    return TrainConfig.model_validate({"items": fields, "bundles": fields | {"runs": 1}})


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    write_shop(folder)
    return read_dataset(folder)[0]


def measure(engine, task, truth, cutoffs):
    users, entries = zip(*((user, entry) for user in truth for entry in truth[user]), strict=True)
    return evaluate(engine, task, Texts.of(users), Texts.of(entries), cutoffs)


@pytest.mark.parametrize("tags", [True, False])
def test_both_models_learn_the_shop(demo, device, tags):
    if not tags:
        demo = replace(demo, shop=replace(demo.shop, item_tags=Links.empty(len(demo.shop.items))))
    _, provenance = train(demo, settings().for_paper(), device=device, refit=False)
    assert list(provenance.metrics) == ["items", "bundles"]
    for metrics in provenance.metrics.values():
        assert metrics["validation"]["recall@20"] > 2.5 * metrics["popularity"]["recall@20"]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """With enough of both tasks for each to have a learned ranker."""
    lines = aisle_lines()
    bundles = {f"{line.id}-kit": [line.id] for line in lines}
    sales = [line._replace(id=f"{line.id}-kit", order="") for line in aisle_lines(size=1, seed=1)]
    return dataset_of(tmp_path_factory.mktemp("small"), lines, bundles=bundles, bundle_lines=sales)


def test_a_seed_fixes_the_result_whatever_the_callers_torch_settings(small, device, task):
    chosen = settings(max_epochs=3)
    chosen = chosen.model_copy(update={"bundles": chosen.bundles.model_copy(update={"runs": 2})})

    def learned(seed):
        embeddings = train(small, chosen, seed=seed, only=task, device=device)[0].embeddings
        assert list(embeddings) == [task]
        own = embeddings[task]
        return own.entries, own.users, own.ranker.networks["new_to_them"].outputs

    with torch.autocast("cpu"), torch.no_grad():
        within = learned(3)
    assert torch.utils.deterministic.fill_uninitialized_memory
    assert not torch.are_deterministic_algorithms_enabled()
    for first, again, other in zip(within, learned(3), learned(4), strict=True):
        np.testing.assert_array_equal(first, again)
        assert not np.allclose(first, other)


def test_runs_that_agree_up_to_a_rotation_average_to_the_same_scores():
    random = np.random.default_rng(0)
    users, entries, turn = (random.normal(size=(n, 4)).astype(np.float32) for n in (9, 7, 4))
    turn = np.linalg.qr(turn).Q
    runs = [
        Embeddings(
            users @ t,
            entries @ t,
            np.ones(9, bool),
            Vectors(),
            Layer(items=users @ t, bundles=users @ t, tags=users @ t),
        )
        for t in (turn, turn.T, -turn)
    ]
    mean = average(runs)
    for table in (mean.users, mean.layer.items):
        np.testing.assert_allclose(table @ mean.entries.T, users @ entries.T, atol=1e-4)


def test_tuning_gives_the_best_trials_settings(monkeypatch):
    """Here a fit scores by how near its learning rate is to 0.006, and takes a second."""
    clock = SimpleNamespace(now=0)

    def validated(self, data, validation):
        clock.now += 1
        distance = abs(np.log(self.settings.items.learning_rate / 0.006))
        return Fitted({"recall@20": 1 - distance, "ndcg@20": 0}, {})

    monkeypatch.setattr(GeometryFitter, "validated", validated)
    monkeypatch.setattr(Validation, "of", lambda self, figures: figures)
    monkeypatch.setattr(tuning, "time", SimpleNamespace(monotonic=lambda: clock.now))
    trials = []
    best = tuning.tune(tiny_dataset(users=60, items=40), 20, "items", 0, "cpu", trials.append)
    assert [trial.number for trial in trials] == list(range(20))
    assert trials[0].objective == pytest.approx(1 - np.log(0.03 / 0.006))
    found = 1 - abs(np.log(best["items"]["learning_rate"] / 0.006))
    assert found == max(trial.objective for trial in trials) > trials[0].objective + 0.5


@pytest.mark.parametrize("n_users", [30, 60, 200], ids=["unvalidated", "tiny", "small"])
@pytest.mark.parametrize("seed", range(2))
def test_the_boxes_alone_keep_two_separate_groups_of_shoppers_apart(tmp_path, n_users, seed):
    """Even users buy even items, and odd users odd ones."""
    random = np.random.default_rng(seed)
    pairs = [
        f"{user},{2 * item + user % 2}"
        for user in range(n_users)
        for item in random.permutation(15)[:5]
    ]
    write_tables(tmp_path, user_items=" ".join(["user_id,item_id", *pairs]))
    model, _ = train(read_dataset(tmp_path)[0], TrainConfig().for_paper(), seed=seed)
    engine = Engine(model)
    for user in range(n_users):
        results = engine.recommend("items", user_id=str(user), k=3)["results"]
        assert {int(own["id"]) % 2 for own in results} == {user % 2}


def test_early_stopping_keeps_the_best_epoch(demo):
    chosen = settings(max_epochs=400, check_every=2, patience=6, learning_rate=0.2)
    model, provenance = train(demo, chosen.for_paper(), only="bundles", refit=False)
    metrics = provenance.metrics["bundles"]
    best = max(metrics["curve"], key=lambda point: point["recall@20"] + point["ndcg@20"])
    assert metrics["curve"][-1]["epoch"] - 6 == best["epoch"] == metrics["epochs"]
    split = split_data(demo, ["items", "bundles"], 0)
    held_out = split.held_out["bundles"]
    users = demo.shop.users.take(held_out.sources())
    truth = {}
    for user, bundle in zip(users, demo.shop.bundles.ids.take(held_out.targets), strict=True):
        truth.setdefault(user, set()).add(bundle)
    validation = Validation(split.cuts["bundles"].before.facts(), "bundles", held_out, "cpu")
    model = replace(model, shop=validation.shop)
    served = measure(Engine(model), "bundles", truth, [20])
    for name in ("recall@20", "ndcg@20"):
        assert served[name] == pytest.approx(metrics["validation"][name]) == best[name]


@pytest.mark.parametrize(("refit", "left"), [(True, ["c"]), (False, ["b", "c"])])
def test_validation_pairs_count_only_after_a_refit(tmp_path, refit, left):
    write_tables(
        tmp_path,
        user_items="user_id,item_id u,a u,b v,b v,c",
        user_items__valid="user_id,item_id u,b",
        user_items__test='"never read',
    )
    model, _ = train(read_dataset(tmp_path)[0], settings(max_epochs=2), refit=refit)
    assert sorted(r["id"] for r in Engine(model).recommend("items", user_id="u")["results"]) == left


@pytest.mark.parametrize(
    ("tables", "task", "expected"),
    [
        ({"user_items": "user_id,item_id u,a"}, "items", []),
        ({"user_items": "user_id,item_id u,a", "items": "item_id a b"}, "items", ["b"]),
        ({"user_items": "user_id,item_id u,a u,b v,a"}, "items", []),
        (
            {
                "user_bundles": "user_id,bundle_id u,x",
                "bundle_items": "bundle_id,item_id x,a y,a y,b",
            },
            "bundles",
            ["y"],
        ),
    ],
)
def test_the_smallest_shops(tmp_path, tables, task, expected):
    model, provenance = train(read_dataset(write_tables(tmp_path, **tables))[0])
    answer = Engine(model).recommend(task, user_id="u")
    assert (list(model.embeddings), answer["source"]) == ([task], "model")
    assert [result["id"] for result in answer["results"]] == expected
    assert "validation" not in provenance.metrics[task]


@pytest.mark.parametrize("sold", [0, 1, 20, 200])
def test_bundles_that_hardly_sold_are_recommended_through_their_items(demo, sold):
    shop = demo.shop
    unsold = demo.where("bundles", np.arange(len(shop.bundles.bought)) < sold)
    model, _ = train(unsold, settings(), only="bundles")
    sales = enumerate(shop.users.tolist())
    truth = {u: set(shop.bundles.ids.take(shop.bundles.bought[n])) for n, u in sales if n > sold}
    assert measure(Engine(model), "bundles", truth, [20])["recall@20"] > 0.6


def test_a_task_without_data_is_named(tmp_path):
    data, _ = read_dataset(write_tables(tmp_path, user_items="user_id,item_id u,a"))
    with pytest.raises(DataError, match="bundles need rows in bundle_items"):
        train(data, only="bundles")


def test_divergence_is_an_error(task):
    with pytest.raises(ModelError, match=f"training for {task} diverged"):
        train(tiny_dataset(), settings(learning_rate=1e30), only=task)


def test_metrics_by_hand(task):
    truth = {"u": {"B", "D", "gone"}, "cold": {"A"}}
    figures = measure(Engine(ladder(seen={"u": "A"})), task, truth, [1, 3])
    expected = {
        "recall@1": (1 / 3 + 1) / 2,
        "ndcg@1": 1,
        "recall@3": (2 / 3 + 1) / 2,
        "ndcg@3": ((1 + 1 / 2) / (1 + 1 / np.log2(3) + 1 / 2) + 1) / 2,
        "hit_rate@3": 1,
        "coverage@3": 4 / 6,
        "popularity_bias@3": 0,
        "pairs_outside_catalog": 1,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert figures["intervals"]["recall@3"] == pytest.approx([2 / 3, 1])
    assert {n: g["recall@3"] for n, g in figures["groups"].items()} == {"cold": 1, "light": 2 / 3}


def test_what_is_not_on_offer_is_a_miss_and_no_part_of_coverage(task):
    model = ladder()
    engine = Engine(replace(model, shop=with_sold_out(model.shop, task, [0, 1])))
    figures = measure(engine, task, {"u": {"A", "C"}}, [4])
    for own in (figures, figures["popularity"]):
        assert (own["recall@4"], own["coverage@4"]) == (0.5, 1)
    assert figures["pairs_not_on_offer"] == 1


def test_only_purchases_that_were_kept_are_validated_and_evaluated_on(tmp_path):
    rows = [f"u{u},i{(u + n) % 40},purchase" for u in range(100) for n in range(5)]
    rows += [f"u{u},{kind},{kind}" for u in range(100) for kind in ("view", "cart", "dislike")]
    rows += [f"u{u},sent-back,{kind}" for u in range(100) for kind in ("purchase", "return")]
    table = " ".join(["user_id,item_id,event_type", *rows])
    data, _ = read_dataset(write_tables(tmp_path, user_items=table, user_items__test=table))
    held_out = split_data(data, ["items"], 0).held_out["items"]
    assert len(held_out) == 50
    assert {id[0] for id in data.shop.items.ids.take(held_out.targets)} == {"i"}

    model, _ = train(data, settings(max_epochs=2))
    users, items = read_pairs(tmp_path / "user_items.test.csv", "items")
    figures = evaluate(Engine(model), "items", users, items, [5])
    assert (figures["pairs"], figures["pairs_trained_on"]) == (500, 500)
    popular = popularity_engine(model, "items").recommend("items", user_id="u0")
    assert popular["source"] == "popular"


def test_popularity_bias_by_hand(task):
    """A and B hold 3 and 1 of the four interactions, so a quarter lie below A and none below B."""
    engine = Engine(ladder(seen={"u": "AB", "v": "A", "w": "A"}))
    figures = measure(engine, task, {"cold": {"F"}}, [1, 2])["popularity"]
    assert (figures["popularity_bias@1"], figures["popularity_bias@2"]) == (1 / 4, 1 / 8)
