"""From a shop's files to a version in its store: read, train or import, judge, and publish."""

import math
import os
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
from rich.console import Console

from nextpick.device import choose_training_device
from nextpick.engine.catalog.offer import with_deletions
from nextpick.errors import SettingError
from nextpick.live.catalog_state import CatalogState
from nextpick.live.log import Log, SharedState
from nextpick.live.tables_read import note_tables_read
from nextpick.model.exchange import model_from_arrays, read_arrays
from nextpick.model.ids import UNKNOWN, Vocabulary
from nextpick.model.manifest import Provenance
from nextpick.model.model import Model
from nextpick.model.shop import Shop
from nextpick.store.store import Publication, Store
from nextpick.terms import FOUND_ID, TASKS, Device, Task
from nextpick_training.data import read_dataset
from nextpick_training.data.live import add_live, forget, merge_live, read_live, with_counts_of
from nextpick_training.fitting.schedule import Schedule
from nextpick_training.gate import Candidate, Gate
from nextpick_training.gate.gate import loadable
from nextpick_training.progress import showing_time_left
from nextpick_training.settings import TrainConfig
from nextpick_training.summary import summarise

AnyPath = str | os.PathLike[str]

_EXAMPLES = 5
_ALLOWED_OVERRUN = 1.2


def train_and_publish(
    data: AnyPath,
    store: AnyPath = "models",
    *,
    config: TrainConfig | AnyPath | None = None,
    only: Task | None = None,
    paper: bool = False,
    seed: int = 0,
    minutes: float | None = None,
    update: bool = False,
    refit: bool = True,
    activate: bool = True,
    state_url: str | None = None,
    device: Device = "auto",
    origin: Literal["trained", "demo"] = "trained",
    quiet: bool = False,
    started: float | None = None,
) -> Publication:
    """Train on a folder of tables and the store's events, and publish one version.

        published = train_and_publish("my-shop", "models", seed=1)
        if published.held_back:
            print(f"{published.version} is not in service: {published.held_back}")

    The keywords are the options of ``nextpick train``. ``config`` is a TOML file or the settings
    themselves. Any later version replaces one whose ``origin`` is ``"demo"``. ``quiet`` silences
    the report on the data and the progress, which go to stderr. ``minutes`` count from ``started``,
    a time of ``time.monotonic``, or else from this call.

    Raises ``NextpickError``, and publishes nothing, if the data or the store cannot be used.
    """
    started = time.monotonic() if started is None else started
    deadline = _deadline(started, minutes)
    settings = _settings(config, paper)
    device = choose_training_device(device)
    models = Store(store)
    console = Console(stderr=True, quiet=quiet)

    tables_read = _position(models, state_url)
    tables, report = read_dataset(Path(data))
    models.check_writable()
    console.print(report, soft_wrap=True)
    merged = merge_live(tables, models, state_url)
    del tables
    _warn_of_unknown_ids(merged.unknown_ids, console)

    # Loading torch takes seconds, which neither an import nor a mistake should wait for.
    from nextpick_training.distributed.launch import dismiss_followers
    from nextpick_training.fitting.pipeline import train
    from nextpick_training.fitting.update import Update, digest_of_forgettings

    active = next(loadable(models, models.history()), None) if update else None
    with showing_time_left(console, started) as show:
        model, provenance = train(
            merged.data,
            settings,
            only=only,
            seed=seed,
            refit=refit,
            device=device,
            schedule=Schedule(deadline, show),
            update=Update(active, merged.forgotten) if update else None,
        )
    dismiss_followers()
    model = replace(model, shop=merged.table_values.restore(model.shop))
    provenance.origin = origin
    provenance.forgettings = digest_of_forgettings(merged.forgotten)
    provenance.tables_read = tables_read
    provenance.events_read = merged.events_read
    candidate = Candidate(model, provenance, merged.data.with_valid())
    # The state is read again, since training may have taken hours.
    publication = _publish(candidate, models, _shared_state(models, state_url), activate, console)
    seconds = time.monotonic() - started
    if seconds > _ALLOWED_OVERRUN * (deadline - started):
        _warn(console, f"the budget was too small: this run took {seconds / 60:.2g} minutes")
    return publication


def import_and_publish(
    arrays: AnyPath,
    store: AnyPath = "models",
    *,
    data: AnyPath | None = None,
    activate: bool = True,
    state_url: str | None = None,
    quiet: bool = False,
) -> Publication:
    """Publish the embeddings of an ``.npz`` file. The keywords are ``nextpick import``'s options.

    ``data`` is a folder of tables that adds purchases, titles, tags, stock and bundle contents.
    """
    models = Store(store)
    console = Console(stderr=True, quiet=quiet)
    provenance = Provenance(origin="imported", tables_read=_position(models, state_url))
    given = read_arrays(Path(arrays))
    tables = None
    facts = None
    if data is None:
        state = _shared_state(models, state_url)
    else:
        tables, _ = read_dataset(Path(data))
        live = read_live(models, state_url, tables)
        state = live.state
        tables = forget(tables, state.forgotten)
        merged = add_live(tables, live).data
        tables = tables.with_valid()
        facts = with_counts_of(merged.with_valid(), tables)
        provenance.events_read = state.position
        provenance.data = summarise(facts, tables.fingerprint())
    model = _without_users(model_from_arrays(given, facts, state.id), state.forgotten)
    if facts:
        _warn_of_entries_left_out(model, facts, console)
    return _publish(Candidate(model, provenance, tables), models, state, activate, console)


def _publish(
    candidate: Candidate, store: Store, live: SharedState, activate: bool, console: Console
) -> Publication:
    history = (own for own in loadable(store, store.history()) if own.manifest.origin != "demo")
    shop = with_deletions(candidate.model.shop, history, live.catalog)
    candidate = replace(candidate, model=replace(candidate.model, shop=shop))
    _warn_of_unlisted_additions(shop, live.catalog, console)

    gate = Gate(candidate, store, live)
    # Judged now, so that other writers wait for the gate only if one of them has just come first.
    gate.reason_to_hold_back(store.history())
    return store.publish(candidate.model, candidate.provenance, activate, gate.reason_to_hold_back)


def _position(store: Store, state_url: str | None) -> int:
    """Taken before the files are read, so that what is said of stock meanwhile outlasts them."""
    with closing(Log(store, state_url)) as log:
        position = log.position()
    note_tables_read(store, position)
    return position


def _shared_state(store: Store, state_url: str | None) -> SharedState:
    with closing(Log(store, state_url)) as log:
        return log.shared_state()


def _without_users(model: Model, user_ids: Iterable[str]) -> Model:
    """An imported model with no row for these users."""
    users = model.shop.users
    kept = np.setdiff1d(np.arange(len(users), dtype=np.int32), model.shop.find_users(user_ids))
    if len(kept) == len(users):
        return model
    embeddings = {
        task: replace(learned, users=learned.users[kept], trained=learned.trained[kept])
        for task, learned in model.embeddings.items()
    }
    return Model(model.shop.reindex(Vocabulary.of(users.take(kept)), {}), embeddings)


def _deadline(started: float, minutes: float | None) -> float:
    if minutes is None:
        return math.inf
    if not minutes >= 0:
        raise SettingError(f"the budget must be 0 minutes or more, not {minutes}")
    return started + 60 * minutes


def _settings(config: TrainConfig | AnyPath | None, paper: bool) -> TrainConfig:
    if not isinstance(config, TrainConfig):
        config = TrainConfig() if config is None else TrainConfig.read(Path(config))
    return config.for_paper() if paper else config


def _warn_of_unknown_ids(unknown_ids: dict[Task, list[str]], console: Console) -> None:
    for task, ids in unknown_ids.items():
        unknown = [id for id in ids if not FOUND_ID.fullmatch(id)]
        _warn_of_ids(console, f"{task} that only events name, and that are never offered", unknown)


def _warn_of_unlisted_additions(shop: Shop, state: CatalogState, console: Console) -> None:
    for task in TASKS:
        own = state.tasks[task]
        added = sorted(id for id in own.added() if not own.hides(id))
        inventory = shop.catalog(task).inventory_of(added)
        ids = list(compress(added, ~inventory.listed & ~inventory.deleted))
        if inventory.complete:
            problem = f"added {task} that the table lacks, and that stay until removed"
            _warn_of_ids(console, problem, ids)


def _warn_of_entries_left_out(model: Model, facts: Shop, console: Console) -> None:
    for task, learned in model.embeddings.items():
        rows = model.shop.catalog(task).ids.find(facts.catalog(task).ids)
        if count := np.count_nonzero(rows == UNKNOWN) + len(learned.absent):
            _warn(console, f"{count:,} {task} of the tables are not in the arrays")


def _warn_of_ids(console: Console, problem: str, ids: list[str]) -> None:
    if ids:
        examples = ", ".join(map(repr, ids[:_EXAMPLES]))
        _warn(console, f"{problem}: {len(ids):,}, such as {examples}")


def _warn(console: Console, message: str) -> None:
    console.print(f"warning: {message}", markup=False, highlight=False, emoji=False, soft_wrap=True)
