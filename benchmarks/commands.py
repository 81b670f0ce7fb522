"""How long each endpoint, field and command takes through Python, HTTP and the command line.

    python benchmarks/commands.py --shop TABLES STORE --shop TABLES STORE --imported 1000000

Each store is copied first. `large_shop.py` writes tables to train a large one on.
"""

import argparse
import http.client
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from commands_calls import (
    FEED,
    JSON,
    Call,
    Draws,
    as_json,
    in_python,
    list_calls,
    other_calls,
    over_http,
    show_lists,
)
from harness import NEXTPICK, K, output_of, scratch_store, table
from load import redis_server, service
from nextpick import Engine
from nextpick.client import Client
from nextpick.store.store import Store

MOST_CALLS, LEAST_CALLS, SECONDS_A_ROW = 40, 3, 0.3
PYTHON, OPEN, DUCKDB, NUMPY = "Python", "`Engine.open`", "DuckDB", "NumPy"
"""The commands' baselines."""

_READ_TABLES = """
import duckdb, pathlib, sys
for n, file in enumerate(pathlib.Path(sys.argv[1]).glob("*.csv")):
    duckdb.execute(f"create table t{n} as from read_csv(?, all_varchar = true)", [str(file)])
"""
_COPY_ARRAYS = "import numpy, sys; numpy.savez(sys.argv[2], **numpy.load(sys.argv[1]))"
_OPEN_ENGINE = "import nextpick, sys; nextpick.Engine.open(sys.argv[1], device='cpu')"


class Timing(NamedTuple):
    name: str
    baseline: str | None
    seconds: dict[str, float]
    """By the way in: ``Engine``, ``HTTP``, ``Client`` or ``command``."""

    @property
    def compared(self) -> float:
        return self.seconds.get("HTTP") or next(iter(self.seconds.values()))


class Sweep:
    def __init__(self, store: Path, tables: Path | None, options: argparse.Namespace) -> None:
        self._store, self._tables, self._options = store, tables, options
        self._scratch = store.parent
        self._engine = Engine.open(store, device="cpu")
        self._draws = Draws(self._engine.model.shop)
        self._service: subprocess.Popen | None = None

    def timings(self) -> Iterator[Timing]:
        start = self._now()
        with service(self._store, "--cache-ttl", 0) as (port, self._service):
            yield Timing("`serve`, until ready", None, {"command": self._now() - start})
            yield from self._calls(port)
        self._service = None
        with redis_server() as redis:
            for name, baseline, command in self._commands(redis):
                if self._is_wanted(name):
                    yield Timing(name, baseline, {"command": self._seconds(output_of, command)})

    def _calls(self, port: int) -> Iterator[Timing]:
        with (
            Client(f"http://127.0.0.1:{port}", timeout=60) as client,
            closing(http.client.HTTPConnection("127.0.0.1", port)) as connection,
        ):
            remote = {"HTTP": partial(over_http, connection), "Client": partial(in_python, client)}
            every_way = {"Engine": partial(in_python, self._engine), **remote}
            for call in list_calls(self._draws):
                yield from self._timed(call, remote if "placement" in call.name else every_way)
            show_lists(client, self._draws)
            connection.close()  # It has been idle for long.
            for call in other_calls(self._draws):
                if call.name == FEED:
                    yield from self._timed(call._replace(name=JSON, baseline=None), {"": as_json})
                yield from self._timed(call, remote)

    def _timed(self, call: Call, ways: dict[str, Callable]) -> Iterator[Timing]:
        """The ways take turns, so that a busy moment hits all alike. The first turn warms up."""
        if not self._is_wanted(call.name):
            return
        turns: list[list[float]] = []
        while len(turns) <= LEAST_CALLS or (
            len(turns) <= MOST_CALLS and np.sum(turns[1:]) < SECONDS_A_ROW * len(ways)
        ):
            turns.append([self._seconds(way, call.path, call.draw()) for way in ways.values()])
        medians = map(statistics.median, zip(*turns[1:], strict=True))
        yield Timing(call.name, call.baseline, dict(zip(ways, medians, strict=True)))

    def _commands(self, redis: str) -> Iterator[tuple[str, str | None, list]]:
        scratch, python = self._scratch, [sys.executable, "-c"]

        def nextpick(*arguments: object) -> list:
            return [*NEXTPICK, *arguments, "--store", self._store]

        yield PYTHON, None, [*python, "import numpy"]
        yield "`--help`", PYTHON, [*NEXTPICK, "--help"]
        for words in (
            "models list --json",
            "experiment start --against popular",
            "report --json",
            "experiment stop",
            "state show",
            "state retention 730",
        ):
            yield f"`{words}`", PYTHON, nextpick(*words.split())
        yield "`state move`, to Redis", PYTHON, nextpick("state", "move", redis, "--allow-unsynced")
        yield "`state adopt`", PYTHON, nextpick("state", "adopt")
        yield "`state copy`, from Redis", PYTHON, nextpick("state", "copy", "store")

        orders = self._write_orders()
        lists = "export", scratch / "lists.csv", "--task", "items", "--k", K, "--users", orders
        yield OPEN, None, [*python, _OPEN_ENGINE, self._store]
        yield "`export`, 1,000 users", OPEN, nextpick(*lists)
        yield "`export` with `details`", OPEN, nextpick(*lists, "--request", '{"details": true}')
        yield "`evaluate`, 1,000 users", OPEN, nextpick("evaluate", orders, "--task", "items")
        if self._draws.shop.found_bundles.any():
            yield "`evaluate --list cart`", OPEN, nextpick("evaluate", orders, "--list", "cart")
            yield "`evaluate --task bundles`", OPEN, nextpick("evaluate", orders, "--task=bundles")
            yield "`bundles suggest`", OPEN, nextpick("bundles", "suggest", scratch / "found.csv")

        arrays = scratch / "arrays.npz"
        yield "`export --arrays`", NUMPY, nextpick("export", arrays, "--arrays")
        yield NUMPY, None, [*python, _COPY_ARRAYS, arrays, scratch / "copy.npz"]
        yield "`import`", NUMPY, nextpick("import", arrays, "--no-activate")
        newest = Store(self._store).oldest_first()[-1]
        yield "`models activate`", PYTHON, nextpick("models", "activate", newest)
        yield "`models rollback`", PYTHON, nextpick("models", "rollback")
        yield "`models prune`", PYTHON, nextpick("models", "prune", "--keep", 0)
        for file in self._store.glob("state.sqlite*"):
            file.unlink()
        yield "`state reset`", PYTHON, nextpick("state", "reset")

        if self._tables:
            tables = scratch / "tables"
            shutil.copytree(self._tables, tables, ignore=shutil.ignore_patterns("nextpick.toml"))
            found = nextpick("bundles", "suggest", scratch / "new.csv", "--data", tables)
            yield DUCKDB, None, [*python, _READ_TABLES, tables]
            yield "`init`", DUCKDB, [*NEXTPICK, "init", tables]
            yield "`check`", DUCKDB, [*NEXTPICK, "check", tables]
            yield "`bundles suggest --data`", DUCKDB, found

    def _write_orders(self) -> Path:
        """An order for each of 1,000 users, which holds a bundle's items."""
        shop, path = self._draws.shop, self._scratch / "orders.csv"
        bundles = self._draws.random.integers(len(shop.bundles), size=1000, dtype=np.int32)
        contents, users = shop.bundle_items.take(bundles), self._draws.users(1000)
        lines = zip(contents.sources(), shop.items.ids.take(contents.targets), strict=True)
        rows = (f"{users[order]},{item},{order}\n" for order, item in lines)
        path.write_text("user_id,item_id,order_id\n" + "".join(rows))
        return path

    def _is_wanted(self, name: str) -> bool:
        return bool(re.search(self._options.only, name))

    def _seconds(self, work: Callable, *arguments: object) -> float:
        start = self._now()
        work(*arguments)
        return self._now() - start

    def _now(self) -> float:
        if not self._options.cpu_clock:
            return time.perf_counter()
        seconds = time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        # This is how Linux numbers the clock of another process's CPU time.
        return seconds + (time.clock_gettime(~self._service.pid << 3 | 2) if self._service else 0)


def column(source: str, tables: Path | None, options: argparse.Namespace) -> dict[str, Timing]:
    with TemporaryDirectory() as scratch:
        os.environ["NEXTPICK_CACHE_DIR"] = f"{scratch}/cache"
        sweep = Sweep(scratch_store(source, scratch), tables, options)
        return {timing.name: timing for timing in sweep.timings()}


def cell(name: str, timings: dict[str, Timing]) -> str:
    if name not in timings:
        return ""
    _, baseline, seconds = timings[name]
    text = " / ".join(f"{own * 1000:,.{2 if own < 0.01 else 0}f}" for own in seconds.values())
    if baseline not in timings:
        return text
    return f"{text}, **{timings[name].compared / timings[baseline].compared:.1f}×**"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shop", nargs=2, action="append", default=[], metavar=("TABLES", "STORE"))
    parser.add_argument("--imported", help="a store, or how many entries to generate one with")
    parser.add_argument("--only", default="", help="such as 'catalog|events'")
    parser.add_argument("--cpu-clock", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    sources = {store: Path(tables) for tables, store in options.shop}
    sources |= {options.imported: None} if options.imported else {}
    columns = [column(source, tables, options) for source, tables in sources.items()]
    baselines = {name: timing.baseline for own in columns for name, timing in own.items()}
    rows = (
        [name, baseline or "", *(cell(name, own) for own in columns)]
        for name, baseline in baselines.items()
    )
    table(["ms", "Against", *(Path(source).name for source in sources)], rows)


if __name__ == "__main__":
    main()
