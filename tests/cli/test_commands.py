"""The commands, as a user runs them."""

import csv
import json
import os
import shlex
import socket
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from pyarrow import parquet

from nextpick import Engine
from nextpick.cli import main
from nextpick.device import choose_device
from nextpick_training.fitting.tuning import SPACES
from support.corner_shop import corner_shop
from support.models import ladder, ladder_arrays, publish, write_tables
from support.processes import free_port, nextpick


@pytest.fixture
def attempt(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, which has done the slow imports already."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["nextpick", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return subprocess.CompletedProcess(sys.argv, exit.value.code or 0, *capsys.readouterr())

    return command


@pytest.fixture
def run(attempt):
    def command(*arguments):
        done = attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return command


def test_train_list_and_roll_back(store, run, attempt, tmp_path):
    write_tables(
        tmp_path / "shop",
        user_items="user_id,item_id u,a u,b v,b v,c w,a",
        user_items__valid="user_id,item_id w,b",
        user_bundles="user_id,bundle_id u,x v,y",
        bundle_items="bundle_id,item_id x,a y,c",
    )
    (tmp_path / "quick.toml").write_text("[items]\nmax_epochs = 3\n[bundles]\ndimension = 8\n")
    summary = run("train", "shop", "--config", "quick.toml", "--paper", "--seed", 5)
    assert "items: 3 epochs, not validated" in summary
    assert "Published and activated" in summary
    done = nextpick("train", "shop", "--only", "items", cwd=tmp_path)
    assert done.returncode == 3
    assert "not activated: it has no bundles" in done.stdout
    assert "leaked" not in done.stderr
    first, second = json.loads(run("models", "list", "--json"))
    assert (first["active"], second["active"]) == (True, False)
    assert first["tasks"]["bundles"]["dimension"] == 8
    run("models", "activate", second["version"])
    assert f"* {second['version']}" in run("models", "list")
    assert first["version"] in run("models", "rollback")

    (tmp_path / "wild.toml").write_text("[items]\nlearning_rate = 1e30\n")
    done = attempt("train", "shop", "--config", "wild.toml")
    assert (done.returncode, len(store.versions())) == (1, 2)
    assert "diverged" in done.stderr.splitlines()[-1]


def test_tune_then_train_then_a_half_written_export(store, run, attempt, tmp_path, monkeypatch):
    rows = [f"u{u},b{(u + 3 * n) % 30}" for u in range(100) for n in range(5)]
    contents = "bundle_id,item_id " + " ".join(f"b{n},i{n % 3}" for n in range(30))
    write_tables(
        tmp_path / "shop",
        user_bundles=" ".join(["user_id,bundle_id", *rows]),
        bundle_items=contents,
    )
    assert "tuned.toml" in run("tune", "shop", "--minutes", 0)
    tuned = tomllib.loads((tmp_path / "tuned.toml").read_text())["bundles"]
    assert tuned.keys() == SPACES["bundles"].keys()
    assert "popularity" in run("train", "shop", "--config", "tuned.toml")
    first = store.active()
    assert tuned.items() < store.manifest(first).settings["bundles"].items()

    write_tables(tmp_path / "shop", user_bundles=" ".join(["user_id,bundle_id", *rows[:250]]))
    done = attempt("train", "shop", "--paper", "--store", store.root)
    assert (done.returncode, store.active(), len(store.versions())) == (3, first, 2)
    assert "its data has 250 purchases of bundles, down from 500" in done.stdout

    advice = shlex.split(done.stdout.partition("To activate it: nextpick")[2])
    monkeypatch.chdir(tmp_path / "shop")  # Where the default store is another.
    run(*advice)
    assert store.active() != first


def test_import_evaluate_and_export_arrays(run, attempt, tmp_path):
    np.savez(tmp_path / "in.npz", **ladder_arrays())
    write_tables(
        tmp_path / "shop",
        user_items="user_id,item_id u,A",
        items="item_id,title A, B,Boots C, D, E, F,",
        user_items__test="user_id,item_id u,C u,A",
    )
    run("import", "in.npz", "--data", "shop")
    (best,) = Engine.open(tmp_path / "models").recommend("items", user_id="u", k=1)["results"]
    assert (best["id"], best["title"]) == ("B", "Boots")

    arguments = "shop/user_items.test.csv", "--task", "items", "--k", "1,2", "--json"
    done = attempt("evaluate", *arguments)
    figures = json.loads(done.stdout)
    assert (figures["recall@1"], figures["recall@2"], figures["pairs_trained_on"]) == (0, 0.5, 1)
    assert "1 of 2 pairs were trained on" in done.stderr

    run("export", "out.npz", "--arrays")
    with np.load(tmp_path / "out.npz") as written:
        assert set(written) == set(ladder_arrays())
        for name, array in ladder_arrays().items():
            np.testing.assert_array_equal(written[name], array)


def test_export_lists(store, run, tmp_path):
    publish(store, ladder(["=1+1", "007", "'q", 'a,"b"'], {"u": [], "-v": ["=1+1"], "w": []}))
    run("export", "all.csv", "--task", "bundles", "--k", 4)
    with (tmp_path / "all.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["user_id", "rank", "id", "source", "score"]
    assert [row[:3] for row in rows[:4]] == [
        ["'-v", "1", "007"],
        ["'-v", "2", "''q"],
        ["'-v", "3", 'a,"b"'],
        ["u", "1", "'=1+1"],
    ]

    (tmp_path / "users.csv").write_text("user_id\nw\nnew\nu\n")
    found = []
    for shard in ("0/2", "1/2"):
        request = json.dumps({"exclude": ["007"], "offset": 1, "k": 1})
        options = "--users", "users.csv", "--request", request, "--shard", shard
        run("export", "part.parquet", "--task", "bundles", *options)
        found += [
            tuple(r.values()) for r in parquet.read_table(tmp_path / "part.parquet").to_pylist()
        ]
    assert found == [
        ("w", 2, "'q", "model", 8),
        ("u", 2, "'q", "model", 8),
        ("new", 2, "'q", "popular", 0),
    ]


def test_a_task_is_needed_only_where_there_are_two(store, run, attempt, tmp_path, task):
    (tmp_path / "later.csv").write_text(f"user_id,{task[:-1]}_id\nu,A\n")
    publish(store, ladder())
    for arguments in (("export", "lists.csv"), ("evaluate", "later.csv")):
        assert "add --task items or --task bundles" in attempt(*arguments).stderr

    publish(store, ladder(tasks=[task]))
    run("export", "lists.csv", "--k", 1)
    assert (tmp_path / "lists.csv").read_text().replace('"', "").splitlines()[1][:5] == "u,1,A"
    figures = json.loads(attempt("evaluate", "later.csv", "--k", 1, "--json").stdout)
    assert (figures["task"], figures["recall@1"]) == (task, 1)


def test_found_bundles_do_not_make_a_task_needed(store, run, tmp_path):
    publish(store, corner_shop())
    for options, is_of_bundles in (((), False), (("--task", "bundles"), True)):
        run("export", "lists.csv", *options)
        assert ("found-" in (tmp_path / "lists.csv").read_text()) == is_of_bundles


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train nowhere", "nowhere"),
        ("train . --config nothing.toml", "nothing.toml"),
        ("train . --config typo.toml", "items.dimention"),
        ("train . --only things", "things"),
        ("train", "Missing argument"),
        ("import nothing.npz", "nothing.npz"),
        ("models activate v9", "no version 'v9'"),
        ("models rollback --store empty", "no active model"),
        ("evaluate x.csv --task items --k 0", "--k"),
        ("evaluate x.csv --task bundles", "no bundles model"),
        ("evaluate x.csv --task items --list carts", "new_to_them"),
        ("export x.txt", ".csv or .parquet"),
        ("export no/x.csv --task items", "no folder no"),
        ("export x.csv --task items --shard 2/2", "--shard"),
        ("export x.csv --task items --request {", "JSON"),
        ("serve --redis-url localhost", "--redis-url"),
        ("serve --port BUSY", "already in use"),
        ("serve --device cuda", "cuda"),
        ("demo", "a model of your own"),
    ],
)
def test_a_mistake_gets_one_line(store, tmp_path, arguments, cause):
    if "cuda" in arguments and choose_device("auto") == "cuda":
        pytest.skip("there is a GPU")
    publish(store, ladder(tasks=["items"]))
    (tmp_path / "typo.toml").write_text("[items]\ndimention = 3\n")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        arguments = arguments.replace("BUSY", str(busy.getsockname()[1]))
        env = os.environ | {"NEXTPICK_PORT": str(free_port())}
        done = nextpick(*arguments.split(), cwd=tmp_path, env=env)
    (line,) = done.stderr.splitlines()
    assert done.returncode != 0
    assert cause in line


@pytest.mark.parametrize(
    ("arguments", "library"),
    [
        ("models list", "numba"),
        ("experiment start --against popular", "numba"),
        ("state show", "numba"),
        ("evaluate later.csv --task items", "torch"),
        ("import arrays.npz", "torch"),
    ],
)
def test_a_command_does_not_wait_for_a_library_that_it_has_no_use_for(
    store, tmp_path, arguments, library
):
    publish(store, ladder())
    (tmp_path / "later.csv").write_text("user_id,item_id\nann,tea\n")
    np.savez(tmp_path / "arrays.npz", **ladder_arrays())
    code = f"import sys; sys.modules['{library}'] = None; from nextpick.cli import main; main()"
    command = [sys.executable, "-c", code, *arguments.split(), "--store", store.root]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode in (0, 3), done.stderr


def test_help_loads_no_heavy_library():
    code = "import sys; from nextpick.cli import build; build(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "nextpick_training.cli" in loaded
    assert not {"numpy", "torch", "numba", "faiss", "duckdb", "fastapi"} & set(loaded)
