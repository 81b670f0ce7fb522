"""What the benchmarks share: generated models, timing and printing."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

D, K, BETA, USERS = 64, 20, 0.2, 5_000
NEXTPICK = [sys.executable, "-m", "nextpick"]
ON_THE_CPU_CLOCK = [
    sys.executable,
    "-c",
    "import time; time.monotonic = time.process_time; from nextpick.cli import main; main()",
]


def output_of(command: Iterable[object]) -> str:
    """A command that fails ends the benchmark, with its error."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def nextpick(*arguments: object) -> str:
    return output_of([*NEXTPICK, *arguments])


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def timed_nextpick(*arguments: object, threads: int | None = None, cpu_clock: bool = False) -> Cost:
    """From the process's start to its end. A version that is held back is no failure.

    With ``cpu_clock``, the process takes its CPU time for the time that has passed.
    """
    from nextpick_training.cli.output import HELD_BACK

    limit = {"OMP_NUM_THREADS": str(threads)} if threads else {}
    command = [*(ON_THE_CPU_CLOCK if cpu_clock else NEXTPICK), *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=sys.stderr, env=os.environ | limit)
    _, status, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) not in (0, HELD_BACK):
        sys.exit(f"nextpick ended with {code}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10)


def generated_arrays(entries: int, users: int = USERS, seed: int = 0) -> dict[str, np.ndarray]:
    """Unit centres and offsets up to 0.1, as training gives them, and normal vectors."""
    random = np.random.default_rng(seed)
    arrays = {"beta": np.array(BETA), "user_ids": np.arange(users)}
    arrays["item_ids"] = arrays["bundle_ids"] = np.arange(entries)
    for boxes, vectors, count in (("user", "user", users), ("item", "bundle", entries)):
        centres = random.standard_normal((count, D), np.float32)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
        offsets = random.random((count, D), np.float32) / 10
        arrays[f"{boxes}_lo"], arrays[f"{boxes}_hi"] = centres - offsets, centres + offsets
        arrays[f"{vectors}_vectors"] = random.standard_normal((count, D), np.float32)
    return arrays


def generated_store(folder: Path, entries: int, seen: int = 20) -> Path:
    """A store whose users have each seen ``seen`` items and bundles.

    Each item has one of a thousand tags, and every other item a common one. Bundle n holds item n.
    """
    from dataclasses import replace

    from nextpick.model.exchange import model_from_arrays
    from nextpick.model.history import History
    from nextpick.model.ids import Vocabulary
    from nextpick.model.links import Links
    from nextpick.model.manifest import Provenance
    from nextpick.store.store import Store

    model = model_from_arrays(generated_arrays(entries))
    picks = np.random.default_rng(1).integers(entries, size=USERS * seen)
    links, shop = Links.of(np.arange(USERS).repeat(seen), picks, USERS), model.shop
    catalogs = {
        task: replace(shop.catalog(task), history=History.of(links, entries))
        for task in model.embeddings
    }
    rows, tags = np.arange(entries), Vocabulary.of(["common", *(f"tag {n}" for n in range(1000))])
    given = np.r_[np.random.default_rng(2).integers(1, 1001, entries), rows[::2] * 0]
    parts = {
        "item_tags": Links.of(np.r_[rows, rows[::2]], given, entries),
        "bundle_items": Links.of(rows, rows, entries),
    }
    model = replace(model, shop=replace(shop, tags=tags, **catalogs, **parts))
    Store(folder).publish(model, Provenance(origin="imported"))
    return folder


def scratch_store(source: str, scratch: str) -> Path:
    """A copy of a store, or a generated one where ``source`` is a number of entries."""
    folder = Path(scratch, "store")
    return (
        generated_store(folder, int(source))
        if source.isdecimal()
        else shutil.copytree(source, folder)
    )


def median_seconds(call: Callable[[int], object], seconds: float = 1.0) -> float:
    """The median time of ``call(n)`` for n = 1, 2, …, after ``call(0)`` to warm up."""
    call(0)
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call(len(times) + 1)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    for row in (header, ["---"] * len(header)):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
