"""Each kind of list that a shop shows, on the public sets, beside simple rules."""

import argparse
import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from harness import nextpick, table, timed_nextpick
from lists_protocols import PROTOCOLS, Figures, Question
from lists_rules import Sales
from lists_splits import Split, earlier, with_added_items, with_unsold_items
from nextpick import Engine
from nextpick.live import additions
from nextpick.live.log import Log
from nextpick.live_schema import Additions
from nextpick.store.store import Store
from public import parser

VARIANTS = {
    "beauty-added": ("beauty", with_added_items),
    "beauty-unsold": ("beauty", with_unsold_items),
}


def load_split(name: str, work: Path, source: str | None, is_earlier: bool) -> Split:
    """Of one of ``PROTOCOLS``. The public set is written under ``work``, unless it is there."""
    public_name, vary = VARIANTS.get(name, (name, None))
    folder = work / "public" / public_name
    if not folder.exists():
        nextpick("dataset", public_name, folder, *(["--from", source] if source else []))
    split = Split.read(folder)
    if is_earlier:
        split = earlier(public_name, split)
    return vary(split) if vary else split


def trained(split: Split, folder: Path, config: Path | None, seed: int) -> tuple[Engine, float]:
    """With the training's CPU seconds. A store of the same settings and seed is reused."""
    settings = hashlib.sha256(config.read_bytes()).hexdigest()[:8] if config else "default"
    store = folder / f"store-{settings}-seed-{seed}"
    record = folder / f"{store.name}.seconds"
    if not (store.exists() and record.exists()):
        split.write(folder / "tables")
        options = ["--store", store, "--seed", seed, *(["--config", config] if config else [])]
        seconds = timed_nextpick("train", folder / "tables", *options).cpu_seconds
        if split.additions:
            with closing(Log(Store(store))) as log:
                log.commit(additions.add(Additions(items=split.additions)))
        record.write_text(f"{seconds:.1f}")
    return Engine.open(store, Store(store).oldest_first()[-1]), float(record.read_text())


def rows(questions: list[Question], engine: Engine, sales: Sales) -> Iterator[list[str]]:
    for question in questions:
        figures = question.score(question.lists(engine))
        simple = [
            f"{name}: {shown(question.score_rule(rule, sales))}"
            for name, rule in question.rules.items()
        ]
        yield [
            f"{question.name}, @{question.k}",
            f"{len(question.requests):,}",
            " / ".join(figures),
            shown(figures),
            ". ".join(simple),
        ]


def shown(figures: Figures) -> str:
    return " / ".join(f"{value:.4f}" for value in figures.values())


def split_parser(description: str, sets: tuple[str, ...]) -> argparse.ArgumentParser:
    arguments = parser(description, sets)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--keep", type=Path, help="a folder that keeps and reuses the stores")
    arguments.add_argument(
        "--earlier", action="store_true", help="use no test data: for choosing settings"
    )
    return arguments


def trained_splits(
    options: argparse.Namespace, config: Path | None = None
) -> Iterator[tuple[str, Split, Engine, Path]]:
    """Each set's name, split, engine and folder. It prints the set's heading first."""
    part = "earlier" if options.earlier else "test"
    with tempfile.TemporaryDirectory() as scratch:
        work = options.keep or Path(scratch)
        for name in options.sets:
            split = load_split(name, work, options.source, options.earlier)
            folder = work / part / name
            engine, seconds = trained(split, folder, config, options.seed)
            print(f"\n### {name}, {part} split: trained in {seconds:.0f} s of CPU\n")
            yield name, split, engine, folder


def main() -> None:
    arguments = split_parser(__doc__, tuple(PROTOCOLS))
    arguments.add_argument("--config", type=Path, help="settings for `nextpick train`")
    options = arguments.parse_args()
    for name, split, engine, _ in trained_splits(options, options.config):
        header = ["List", "Requests", "Figures", "nextpick", "Simple rules"]
        table(header, rows(PROTOCOLS[name](split), engine, Sales(split.train)))


if __name__ == "__main__":
    main()
