"""`nextpick train --update` beside a whole run, on the same last night of Online Retail.

Each update learns from the orders since the one before, so every night is run. With `--every 7`
there is one update a week.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from harness import table, timed_nextpick
from lists import load_split, shown, split_parser
from lists_protocols import measure, online_retail
from lists_splits import Split
from nextpick import Engine
from nextpick.store.store import Store


def nights_ago(split: Split, nights: int) -> Split:
    """The export as it was then."""
    last_day = date.fromisoformat(max(row["timestamp"] for row in split.train)[:10])
    end = str(last_day - timedelta(nights - 1))
    orders = [row for row in split.train if row["timestamp"] < end]
    sold = {row["item_id"] for row in orders}
    items = [row for row in split.items if row["item_id"] in sold]
    return replace(split, train=orders, items=items) if nights else split


def replay(split: Split, folder: Path, nights: list[int], seed: int) -> tuple[Engine, float]:
    """A whole run on the first of these nights, then updates. Gives the last, and its seconds."""
    store = Store(folder / "store")
    for night in nights:
        nights_ago(split, night).write(folder / "tables")
        update = ["--update"] if night != nights[0] else []
        options = "--store", store.root, "--seed", seed, *update
        seconds = timed_nextpick("train", folder / "tables", *options).cpu_seconds
        store.prune(keep=1)
    engine = Engine.open(store.root)
    assert engine.version == store.oldest_first()[-1], "it was held back"
    assert all(
        ("inherited_from" in own) == bool(update) for own in engine.manifest.metrics.values()
    )
    return engine, seconds


def main() -> None:
    arguments = split_parser(__doc__, ("online-retail",))
    arguments.add_argument("--days", type=int, nargs="+", default=[1, 30])
    arguments.add_argument("--every", type=int, default=1, help="days between updates")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = options.keep or Path(scratch)
        split = load_split("online-retail", work, options.source, options.earlier)
        questions = online_retail(split)

        def row(name: str, nights: list[int]) -> list[str]:
            engine, seconds = replay(split, Path(scratch, name), nights, options.seed)
            return [name, f"{seconds:.1f}", *map(shown, measure(engine, questions).values())]

        def rows() -> Iterator[list[str]]:
            yield row("A whole run", [0])
            for days in options.days:
                nights = [*range(days, 0, -options.every), 0]
                yield row(f"An update, day {days} after a whole run", nights)

        table(["Run", "CPU seconds", *(f"{own.name}, @{own.k}" for own in questions)], rows())


if __name__ == "__main__":
    main()
