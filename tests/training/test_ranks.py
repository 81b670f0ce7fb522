"""Training on several processes."""

import gc
import os
import signal
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch

from nextpick.engine import Engine
from nextpick.store.store import Store
from nextpick_training.distributed.draws import Draws
from nextpick_training.distributed.share import divide
from nextpick_training.evaluation.validation import Validation
from nextpick_training.fitting.team import Team
from nextpick_training.settings import TrainConfig
from support.ranks import launcher
from support.shops import tiny_dataset

CASES = {
    "boxes": ("items", 40, {"negatives": 7}),
    "three layers and BPR": ("items", 40, {"negatives": 7, "layers": 3, "loss": "bpr"}),
    "boxes, a rank with no users": ("items", 2, {"layers": 1}),
    "vectors": ("bundles", 40, {"negatives": 7, "overlap_above": 2}),
    "attention": ("bundles", 40, {"overlap_above": 2, "attention": True, "dropout": 0.0}),
    "boundary": ("bundles", 40, {"overlap": "items", "overlap_above": 2, "loss": "boundary"}),
    "vectors and BPR": ("bundles", 40, {"negatives": 7, "loss": "bpr"}),
    "vectors, a rank with no users": ("bundles", 2, {"hidden_share": 0.0}),
}
TRAIN = ["train", "shop", "--store", "models", "--config", "settings.toml"]
SETTINGS = (
    "dimension = 8\nnegatives = 8\nmax_epochs = 20\ncheck_every = 20\nunvalidated_epochs = 20\n"
)


@pytest.fixture(scope="module")
def run():
    with launcher() as run:
        yield run


@pytest.fixture(scope="module")
def learned(run, tmp_path_factory):
    """The folders in which one rank and three have saved each case."""
    folders = {size: tmp_path_factory.mktemp("ranks") for size in (1, 3)}
    for size, folder in folders.items():
        assert run(folder, size, "learn", CASES) == [(0, "")] * size
    return folders


@pytest.fixture
def folder(tmp_path):
    """Even users buy even items and bundles, and odd users odd ones."""
    random = np.random.default_rng(0)

    def pairs(n_owners, n_each, n_entries):
        chosen = (random.permutation(n_entries // 2)[:n_each] for _ in range(n_owners))
        return "".join(f"{n},{2 * own + n % 2}\n" for n, row in enumerate(chosen) for own in row)

    shop = tmp_path / "shop"
    shop.mkdir()
    (shop / "user_items.csv").write_text("user_id,item_id\n" + pairs(60, 5, 30))
    (shop / "user_bundles.csv").write_text("user_id,bundle_id\n" + pairs(60, 2, 12))
    (shop / "bundle_items.csv").write_text("bundle_id,item_id\n" + pairs(12, 3, 30))
    (tmp_path / "settings.toml").write_text(f"[items]\n{SETTINGS}[bundles]\n{SETTINGS}runs = 2")
    return tmp_path


def versions(folder):
    return Store(folder / "models").versions()


@pytest.mark.parametrize("case", CASES)
def test_three_ranks_find_the_gradients_and_the_model_of_one(learned, case):
    alone, together = (dict(np.load(learned[size] / f"{case}.npz")) for size in (1, 3))
    gradients = [name for name in alone if name.startswith("gradient")]
    assert set(alone) == set(together)
    assert np.abs(alone[gradients[0]]).max() > 1e-3
    for name in gradients:
        # The gradient of the attention's last bias is nothing but rounding.
        tolerance = max(1e-4 * np.abs(alone[name]).max(), 1e-6 * name.endswith("2.bias"))
        np.testing.assert_allclose(together[name], alone[name], atol=tolerance, err_msg=name)
    # The weights pass through 16 bits on the way.
    for name in set(alone) - set(gradients):
        np.testing.assert_allclose(together[name], alone[name], rtol=5e-3, atol=5e-3, err_msg=name)


def test_torchrun_publishes_one_version_that_knows_the_users_of_both_ranks(folder):
    # Ranks that meet through a file open no port but on loopback.
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-endpoint=meeting"]
    done = subprocess.run(
        [*torchrun, *meeting, "--local-addr=127.0.0.1", "-m", "nextpick", *TRAIN, "--paper"],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Published and activated") == len(versions(folder)) == 1
    engine = Engine.open(folder / "models")
    for user in range(60):
        results = engine.recommend("items", user_id=str(user), k=3)["results"]
        assert {int(own["id"]) % 2 for own in results} == {user % 2}


def test_a_budget_an_update_and_a_version_held_back_are_rank_0s_business(run, folder):
    def train(*options):
        leader, follower = run(folder, 2, "command", *TRAIN, *options)
        assert follower == (0, "")
        return leader

    assert train().code == 0
    assert "updated" in train("--update").output
    assert "the time budget cut short" in train("--minutes", "0", "--no-activate").output
    held_back = train("--only", "items", "--paper")
    assert held_back.code == 3
    assert "not activated" in held_back.output
    assert len(versions(folder)) == 4
    assert not (folder / "no-store").exists()


@pytest.mark.parametrize(
    ("victim", "killer", "method"),
    [
        (0, 0, "nextpick_training.publish.read_dataset"),
        (2, 0, "nextpick_training.publish.read_dataset"),
        (0, 0, "nextpick_training.fitting.adam.Adam.step"),
        (2, 2, "nextpick_training.fitting.adam.Adam.step"),
        (2, 2, "nextpick_training.fitting.learner.Learner._whole_layer"),
        (2, 0, "nextpick_training.fitting.pipeline.summarise"),
    ],
)
def test_a_rank_that_dies_ends_the_others_and_nothing_is_published(
    run, folder, victim, killer, method
):
    ranks = run(folder, 3, "command_with_death", victim, killer, method, *TRAIN, "--paper")
    assert ranks[victim].code == -signal.SIGKILL
    # The others learn of it from rank 0, which is gone too unless it has let them go.
    assert ranks[1].code in (0, 1)
    survivor = ranks[0 if victim else 1]
    assert survivor.code == 1
    assert survivor.output.endswith(
        f"error: rank {victim} has stopped or cannot be reached, so nothing is published\n"
    )
    assert "Traceback" not in survivor.output
    assert not versions(folder)


@pytest.mark.parametrize(
    ("file", "text", "problem"),
    [
        ("shop/user_items.csv", "who,what\n1,2\n", "user_id"),
        ("settings.toml", "[items]\ndimension = 4\nlearning_rate = 1e30\n", "diverged"),
    ],
)
def test_a_mistake_is_reported_once(run, folder, file, text, problem):
    (folder / file).write_text(text)
    leader, follower = run(folder, 2, "command", *TRAIN)
    assert (leader.code, follower) == (1, (0, ""))
    assert leader.output.count("error:") == 1
    assert problem in leader.output.splitlines()[-1]
    assert not versions(folder)


def test_users_are_divided_by_their_edges():
    edges = np.array([5000] * 10 + [0] * 700)
    heavy, light = divide(edges, 2)
    assert (heavy.start, heavy.stop, light.stop) == (0, light.start, len(edges))
    assert len(heavy) <= 10


def test_any_rows_of_a_draw_are_those_of_the_whole():
    draw = Draws(0, torch.device("cpu")).next()
    for read in (draw.uniform, draw.normal, lambda *where: draw.integers(1000, *where)):
        assert torch.equal(read(range(5, 8), 3), read(range(9), 3)[5:8])
    numbers = draw.normal(range(10_000))
    assert (numbers.mean().item(), numbers.std().item()) == pytest.approx((0, 1), abs=0.03)


def test_validation_keeps_none_of_the_users_rows(request):
    """They are gigabytes in a large shop, and training collects garbage rarely."""
    data = tiny_dataset()
    learned = Team("items", data, TrainConfig(), torch.device("cpu"), seed=0).finish()
    users = weakref.ref(learned.users)
    gc.disable()
    request.addfinalizer(gc.enable)
    Validation(data.facts(), "items", data.shop.items.bought, "cpu").of(learned)
    del learned
    assert users() is None
