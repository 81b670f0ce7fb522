"""``nextpick import`` and ``nextpick export``."""

import re
from contextlib import closing
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nextpick.cli.options import (
    DEFAULT_STORE,
    DeviceOption,
    StateUrlOption,
    StoreOption,
    TaskOption,
)
from nextpick.errors import SettingError, first_problem
from nextpick_training.cli.output import report_publication
from nextpick_training.cli.task import chosen_task

if TYPE_CHECKING:
    from nextpick.schema import Request, RerankRequest


def import_arrays(
    arrays: Annotated[Path, typer.Argument(help="An .npz file of ids with vectors or boxes.")],
    data: Annotated[
        Path | None, typer.Option(help="Tables that add seen pairs, tags, titles and contents.")
    ] = None,
    activate: Annotated[bool, typer.Option(help="Put the new version in service.")] = True,
    store: StoreOption = DEFAULT_STORE,
    state_url: StateUrlOption = None,
) -> None:
    """Publish and activate embeddings made elsewhere.

    Exit code 3 means published, but held back.

    Example: nextpick import arrays.npz --data my-shop
    """
    from nextpick_training import import_and_publish

    publication = import_and_publish(
        arrays, store, data=data, activate=activate, state_url=state_url
    )
    report_publication(store, publication, activate)


def export(
    out: Annotated[Path, typer.Argument(help="A .csv or .parquet file; with --arrays, .npz.")],
    task: TaskOption = None,
    k: Annotated[int | None, typer.Option("--k", help="Each list's length. Default: 10.")] = None,
    users: Annotated[Path | None, typer.Option(help="Only these users.")] = None,
    request: Annotated[
        str | None, typer.Option(help="Further request fields, as JSON. With `ids`, a rerank.")
    ] = None,
    shard: Annotated[str | None, typer.Option(help="I/N: part I of N, counted from 0.")] = None,
    version: Annotated[str | None, typer.Option(help="Default: the active one.")] = None,
    arrays: Annotated[
        bool, typer.Option("--arrays", help="Write the vectors and boxes, for `import`.")
    ] = False,
    store: StoreOption = DEFAULT_STORE,
    state_url: StateUrlOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Write every user's list, or the model's arrays.

    Example: nextpick export lists.csv --task bundles --k 20
    """
    if not out.parent.is_dir():
        raise SettingError(f"cannot write {out}: there is no folder {out.parent}")
    if arrays:
        if out.suffix != ".npz" or any(o is not None for o in (task, k, users, request, shard)):
            raise SettingError("--arrays writes the whole model to an .npz file, with no options")
        _export_arrays(out, store, version, state_url)
        return
    if out.suffix.lower() not in (".csv", ".parquet"):
        raise SettingError("export needs a .csv or .parquet file, or else --arrays")
    template = _template(request or "{}", k)
    part = _shard(shard or "0/1")

    from rich.console import Console

    from nextpick.engine import Engine
    from nextpick_training.data import read_users
    from nextpick_training.export import write_lists
    from nextpick_training.progress import progress_bars

    engine = Engine.open(store, version, device=device, state_url=state_url)
    task = chosen_task(engine, task)
    # Shards are cut before forgotten users go, so that no forgetting moves a user between them.
    if users:
        ids = list(dict.fromkeys(read_users(users).tolist()))[part]
    else:
        ids = list(compress(engine.model.shop.users.tolist()[part], engine.remembered()[part]))
    with progress_bars(Console(stderr=True)) as progress:
        bar = progress.add_task("users", total=len(ids))
        rows = write_lists(out, engine, task, ids, template, lambda n: progress.advance(bar, n))
    print(f"Wrote {rows:,} rows for {len(ids):,} users to {out}, from {engine.version}")


def _export_arrays(out: Path, store: str, version: str | None, state_url: str | None) -> None:
    from nextpick.engine import Engine
    from nextpick.live.log import Log
    from nextpick.model.exchange import HiddenByState, write_arrays
    from nextpick.store.store import Store

    engine = Engine.open(store, version, device="cpu", state_url=state_url)
    with closing(Log(Store(store), state_url)) as log:
        live = log.shared_state()
    offered = engine.view(live.catalog).offer.offered
    hiding = HiddenByState(live.id, engine.view(live.catalog.without_hiding()).offer.offered)
    write_arrays(out, engine.model, engine.remembered(), offered, hiding)
    if any(own.ranker or own.blend.weights.size for own in engine.model.embeddings.values()):
        typer.echo("warning: the arrays hold the vectors and boxes, and not the ranker", err=True)
    print(f"Wrote {out}")


def _template(text: str, k: int | None) -> "Request | RerankRequest":
    from pydantic import JsonValue, TypeAdapter, ValidationError

    from nextpick.schema import Request, RerankRequest

    try:
        fields = TypeAdapter(dict[str, JsonValue]).validate_json(text)
        if k is not None:
            fields["k"] = k
        request = (RerankRequest if "ids" in fields else Request).model_validate(fields)
    except ValidationError as error:
        raise SettingError(f"the request is invalid: {first_problem(error)}") from error
    if request.user_id is not None:
        raise SettingError("--request cannot hold user_id; list the users with --users")
    return request


def _shard(text: str) -> slice:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or int(found[1]) >= int(found[2]):
        raise SettingError(f"--shard takes I/N with I from 0 to N − 1, such as 0/4, not {text!r}")
    return slice(int(found[1]), None, int(found[2]))
