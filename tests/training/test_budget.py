"""`train --minutes`, on a machine that is slower than the forecasts."""

import pytest

from nextpick import Engine
from nextpick.errors import SettingError
from nextpick.store.store import Store
from support.exports import DAY, SKUS, START, Export, command, export_of, train_on, write_csv
from support.shops import ids_in
from support.slow_machine import SlowMachine

SLOWNESS = 6
YESTERDAY = export_of(range(40))
LATEST = Export(
    YESTERDAY.orders
    + [(f"late{n}", sku, START + 40 * DAY) for n in range(9) for sku in ("TEAPOT", "COSY")],
    [*YESTERDAY.products, ("TEAPOT", "Teapot", 1), ("COSY", "Cosy", 1)],
)


def share_to_their_taste(engine):
    """Each user keeps to one sixth of the range."""
    lists = {n: ids_in(engine.recommend("items", user_id=f"c{n}", k=5)) for n in range(60)}
    return sum(id in SKUS[n % 6 :: 6] for n, ids in lists.items() for id in ids) / 300


def test_a_short_run_ends_in_time_and_knows_the_latest_orders(store, monkeypatch):
    machine = SlowMachine(monkeypatch, SLOWNESS)
    assert train_on(LATEST, store, minutes=0.2).held_back is None
    assert machine.now < 1.2 * 12

    engine = Engine.open(store.root)
    assert share_to_their_taste(engine) > 0.85
    assert ids_in(engine.recommend("items", cart=["TEAPOT"], k=1)) == ["COSY"]
    assert "TEAPOT" not in ids_in(engine.recommend("items", user_id="late0", k=200))
    network = engine.model.embeddings["items"].ranker.networks["new_to_them"]
    assert len(network.outputs), "its network is learned"
    metrics = engine.manifest.metrics["items"]
    assert "validation" in metrics["cut_short"]
    assert "signals" not in metrics["cut_short"]
    assert "validation" not in metrics


def test_a_generous_budget_gives_the_default_run(trained_once, store, monkeypatch):
    SlowMachine(monkeypatch, SLOWNESS)
    budgeted = store.manifest(train_on(YESTERDAY, store, minutes=30).version)
    default = trained_once.manifest(trained_once.active())
    assert budgeted.checksums == default.checksums
    assert budgeted.metrics == default.metrics


def test_without_a_refit_a_short_run_learns_nothing_from_validation(tmp_path, monkeypatch):
    SlowMachine(monkeypatch, SLOWNESS)
    folder = YESTERDAY.write(tmp_path / "shop")
    manifests = []
    for other_taste in (1, 2):
        store = Store(tmp_path / f"models-{other_taste}")
        pairs = [(user, SKUS[(int(user[1:]) + other_taste) % 6]) for user, _, _ in YESTERDAY.orders]
        write_csv(folder / "user_items.valid.csv", "user_id item_id", pairs)
        published = train_on(YESTERDAY, store, minutes=0.2, refit=False)
        manifests.append(store.manifest(published.version))
    first, second = manifests
    assert "validation" in first.metrics["items"]["cut_short"]
    assert len(store.load().model.embeddings["items"].ranker.networks["new_to_them"].outputs)
    assert first.checksums == second.checksums


def test_no_time_at_all_still_gives_good_lists_and_says_so(store, tmp_path):
    done = command(store, "train", LATEST.write(tmp_path / "shop"), "--minutes", 0)
    assert done.exit_code == 0
    assert "the time budget cut short validation, signals" in done.stdout
    assert "the budget was too small" in done.stderr
    engine = Engine.open(store.root)
    assert share_to_their_taste(engine) > 0.85
    assert ids_in(engine.recommend("items", cart=["TEAPOT"], k=1)) == ["COSY"]


@pytest.mark.parametrize("update", [[], ["--update"]])
def test_no_time_at_all_does_not_replace_a_better_version(serving, tmp_path, update):
    before = serving.active()
    settings = tmp_path / "quick.toml"
    settings.write_text("[items]\ndimension = 8\nnegatives = 16\nmax_epochs = 10")
    arguments = "train", LATEST.write(tmp_path / "shop"), "--config", settings, *update
    done = command(serving, *arguments, "--minutes", 0)
    assert done.exit_code == 3
    assert "cut short validation, signals, the ranker's networks" in done.stdout
    assert "no time to learn the ranker's networks for items" in done.stdout
    assert serving.active() == before

    serving.activate(serving.oldest_first()[-1])
    assert command(serving, *arguments, "--minutes", 0).exit_code == 0


def test_a_short_run_with_time_for_the_networks_replaces_a_validated_one(serving, monkeypatch):
    SlowMachine(monkeypatch, SLOWNESS)
    assert train_on(LATEST, serving, minutes=0.2).held_back is None
    engine = Engine.open(serving.root)
    assert "validation" in engine.manifest.metrics["items"]["cut_short"]
    assert share_to_their_taste(engine) > 0.85


@pytest.mark.parametrize("update", [False, True])
def test_without_a_ranker_too_few_epochs_are_held_back(store, update):
    train_on(YESTERDAY, store, paper=True)
    reason = train_on(LATEST, store, paper=True, update=update, minutes=0).held_back
    assert "time for 0 epochs for items" in reason


def test_a_ranker_that_was_turned_off_is_not_blamed_on_the_budget(serving):
    reason = train_on(LATEST, serving, paper=True, minutes=0).held_back
    assert "time for 0 epochs for items" in reason


@pytest.mark.parametrize("minutes", [-1, float("nan")])
def test_a_budget_below_zero_or_not_a_number_is_refused(store, minutes):
    with pytest.raises(SettingError, match="0 minutes or more"):
        train_on(YESTERDAY, store, minutes=minutes)
