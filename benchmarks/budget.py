"""What `nextpick train --minutes` takes and gives, from the process's start to its end."""

import tempfile
from pathlib import Path

from harness import table, timed_nextpick
from lists import load_split, shown, split_parser
from lists_protocols import PROTOCOLS, measure
from nextpick import Engine


def main() -> None:
    arguments = split_parser(__doc__, ("gowalla", "online-retail", "beauty", "tafeng"))
    arguments.add_argument("--seconds", type=float, nargs="+", default=[15, 31, 60])
    arguments.add_argument(
        "--cpu-clock",
        action="store_true",
        help="count CPU seconds: for one thread on a busy machine",
    )
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.sets:
            split = load_split(name, options.keep or Path(scratch), options.source, options.earlier)
            tables = Path(scratch, name)
            split.write(tables)
            questions = PROTOCOLS[name](split)
            rows = []
            for budget in options.seconds:
                store = Path(scratch, f"{name}-{budget}")
                chosen = "--store", store, "--minutes", budget / 60, "--seed", options.seed
                cost = timed_nextpick("train", tables, *chosen, cpu_clock=options.cpu_clock)
                seconds = cost.cpu_seconds if options.cpu_clock else cost.seconds
                engine = Engine.open(store)
                cut_short = engine.manifest.metrics["items"].get("cut_short", [])
                figures = map(shown, measure(engine, questions).values())
                rows.append([f"{budget:g} s", f"{seconds:.1f} s", *figures, ", ".join(cut_short)])
            print(f"\n### {name}\n")
            lists = [f"{question.name}, @{question.k}" for question in questions]
            table(["Budget", "Taken", *lists, "Cut short, for items"], rows)


if __name__ == "__main__":
    main()
