"""``nextpick evaluate``."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from nextpick.cli.options import DEFAULT_STORE, DeviceOption, JsonOption, StoreOption, TaskOption
from nextpick.errors import SettingError
from nextpick_training.cli.output import print_table
from nextpick_training.cli.task import chosen_task
from nextpick_training.terms import MODEL, Measure


def evaluate(
    file: Annotated[Path, typer.Argument(help="A table of held-out pairs, or orders.")],
    task: TaskOption = None,
    k: Annotated[str, typer.Option("--k", help="List lengths, with commas between.")] = "10,20",
    measure: Annotated[
        Measure | None, typer.Option("--list", help="Score this kind of list, beside simple rules.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
    device: DeviceOption = "auto",
) -> None:
    """Score the active version on held-out pairs, through the engine that serves.

    Example: nextpick evaluate lastfm/user_items.test.csv --k 20
    """
    from nextpick.engine import Engine
    from nextpick.live.state import NoLiveState
    from nextpick.schema import MAX_K
    from nextpick_training.bundles.held_out import held_out_pairs
    from nextpick_training.evaluation import report

    parts = [part.strip() for part in k.split(",")]
    if not all(part.isdecimal() and 1 <= int(part) <= MAX_K for part in parts):
        raise SettingError(f"--k takes numbers from 1 to {MAX_K:,}, such as 10,20, not {k!r}")
    engine = Engine.open(store, device=device, live=NoLiveState())
    task = chosen_task(engine, task)
    if measure:
        _print_list(
            report.evaluate_list(engine, task, measure, file, sorted(map(int, parts))), as_json
        )
        return
    users, entries = held_out_pairs(file, engine.model.shop, task)
    result = report.evaluate(engine, task, users, entries, sorted(map(int, parts)))
    for count, problem in (
        (result["pairs_trained_on"], "were trained on, and so are never recommended"),
        (result["pairs_outside_catalog"], "name an id that is not in the catalogue"),
        (result["pairs_not_on_offer"], "name an entry that is sold out or deleted"),
    ):
        if count:
            total = result["pairs"]
            typer.echo(f"warning: {count:,} of {total:,} pairs {problem}; they miss", err=True)
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        print(f"{task} of {engine.version}: {result['pairs']:,} pairs, {result['users']:,} users")
        _print_report(result)


def _print_list(result: dict[str, Any], as_json: bool) -> None:
    for count, problem in (
        (result["rows_not_later"], "are older than the version's latest purchase; they flatter it"),
        (result["rows_outside_catalog"], "name an id that is not in the catalogue; they miss"),
    ):
        if count:
            typer.echo(f"warning: {count:,} of {result['rows']:,} rows {problem}", err=True)
    if as_json:
        print(json.dumps(result, indent=2))
        return
    print("{task} of {model_version}: {list}, {requests:,} requests".format(**result))
    print_table({MODEL: result} | result["rules"], [name for name in result if "@" in name])


def _print_report(result: dict[str, Any]) -> None:
    popularity = result["popularity"]
    names = [name for name in result if "@" in name]
    columns = {"model": result, "95% interval": result["intervals"], "popularity": popularity}
    print_table(columns, names)
    median = result["light_up_to"]
    about = {"cold": "none", "light": f"1 to {median}", "heavy": f"over {median}"}
    for name, group in result["groups"].items():
        print(f"{name}: {group['users']:,} users with {about[name]} in training")
        columns = {"model": group, "popularity": popularity["groups"][name]}
        print_table(columns, [name for name in names if name.startswith(("recall", "ndcg"))])
