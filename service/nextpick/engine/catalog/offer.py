"""What is on offer. This is the only place that decides it.

An entry is offered when it *exists* and is not *withdrawn*, and a bundle only while none of its
items is withdrawn. ``docs/catalog.md`` states the rule as a table.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from nextpick.arrays import Bools, Longs, Rows
from nextpick.engine.catalog.live_catalog import Difference, LiveCatalog
from nextpick.engine.catalog.variants import Variants
from nextpick.live.catalog_state import SLICE, UNMENTIONED, CatalogState, TaskState
from nextpick.model.inventory import Inventory
from nextpick.model.model import Model
from nextpick.model.shop import Shop
from nextpick.model.version import Version
from nextpick.terms import FOUND_ID, TASKS, Task


class Statements(NamedTuple):
    """What has been said of some entries while serving. An ``_at`` is a position, or 0."""

    hidden: Bools
    added_at: Longs
    stock_stated_at: Longs
    in_stock: Bools

    @classmethod
    def of(cls, state: TaskState, ids: list[str]) -> Self:
        entries = state.entries.take(ids, UNMENTIONED)
        hidden = np.array([entry.hidden_by_name for entry in entries], np.bool_)
        if state.feed:
            hidden |= np.array(list(map(state.feed_hides, ids)), np.bool_)
        return cls(
            hidden=hidden,
            added_at=np.array([entry.added_at for entry in entries], np.int64),
            stock_stated_at=np.array([entry.stock_stated_at for entry in entries], np.int64),
            in_stock=np.array([entry.in_stock for entry in entries], np.bool_),
        )


_NO_STATEMENTS = Statements.of(TaskState(), ["any"])
"""It broadcasts to any number of entries."""


class Standing(NamedTuple):
    exists: Bools
    withdrawn: Bools


def standing(tables: Inventory, live: Statements, tables_read: int) -> Standing:
    """The rule. Where the tables and a statement disagree, the later of the two counts."""
    deleted_since_added = tables.deleted & (live.added_at <= tables_read)
    exists = (tables.listed | (live.added_at > 0)) & ~deleted_since_added

    tables_state_stock = tables.in_stock | tables.sold_out
    tables_are_later = tables_state_stock & (live.stock_stated_at <= tables_read)
    sold_out = np.where(tables_are_later, tables.sold_out, ~live.in_stock)

    not_in_catalogue = (tables.complete | tables.deleted) & ~exists
    return Standing(exists, live.hidden | sold_out | not_in_catalogue)


def with_deletions(shop: Shop, history: Iterable[Version], state: CatalogState) -> Shop:
    """The shop, with a mark on each added entry that has gone from its complete table.

    Without the mark, an old addition or a new title would keep a deleted product on offer. A table
    is compared with the last complete one in ``history``, which is latest first.
    """
    waiting = [task for task in TASKS if shop.catalog(task).inventory.complete]
    for earlier in history if waiting else ():
        for task in [own for own in waiting if earlier.model.shop.catalog(own).inventory.complete]:
            ids = list(state.tasks[task].added())
            now = shop.catalog(task).inventory_of(ids)
            before = earlier.model.shop.catalog(task).inventory_of(ids)
            added_at = Statements.of(state.tasks[task], ids).added_at
            still_deleted = before.deleted & (added_at <= earlier.manifest.tables_read)
            deleted = ~now.listed & (before.listed | still_deleted)
            marked = shop.catalog(task).with_deleted(list(compress(ids, deleted)))
            shop = shop.with_catalog(task, inventory=marked.inventory, left_out=marked.left_out)
            waiting.remove(task)
        if not waiting:
            break
    return shop


@dataclass(frozen=True, eq=False)
class Offer:
    """The rule's outcome for every row of one catalogue."""

    offered: Mapping[Task, Bools]
    _standings: Mapping[Task, Standing]
    _variants: Variants
    _model: Model
    _tables_read: int

    @classmethod
    def of(cls, model: Model, catalog: LiveCatalog, variants: Variants, tables_read: int) -> Self:
        """For a catalogue of which nothing has been said yet."""
        standings, offered = {}, {}
        for task in TASKS:
            standings[task] = standing(model.shop.catalog(task).inventory, _NO_STATEMENTS, 0)
            every_row = np.arange(catalog.ids[task].size, dtype=np.int32)
            offered[task] = _is_offered(task, every_row, standings, catalog, variants, model)
        return cls(offered, standings, variants, model, tables_read)

    def updated(
        self, catalog: LiveCatalog, differences: Mapping[Task, Difference], variants: Variants
    ) -> "Offer":
        standings, offered = dict(self._standings), dict(self.offered)
        changed = {task: differences[task].restated for task in TASKS}
        for task, rows in changed.items():
            old, new = standings[task], self._standing_of(task, rows, catalog)
            size = catalog.ids[task].size
            standings[task] = Standing(
                _patched(old.exists, rows, new.exists, size),
                _patched(old.withdrawn, rows, new.withdrawn, size),
            )

        holders = variants.bundles_holding(changed["items"], catalog)
        if variants is not self._variants:
            holders = np.append(
                holders, np.flatnonzero(catalog.shop.found_bundles).astype(np.int32)
            )
        changed["bundles"] = np.union1d(changed["bundles"], holders)
        for task, rows in changed.items():
            flags = _is_offered(task, rows, standings, catalog, variants, self._model)
            offered[task] = _patched(offered[task], rows, flags, catalog.ids[task].size)
        return replace(self, offered=offered, _standings=standings, _variants=variants)

    def _standing_of(self, task: Task, rows: Rows, catalog: LiveCatalog) -> Standing:
        exists, withdrawn = np.empty((2, len(rows)), np.bool_)
        for start in range(0, len(rows), SLICE):
            some = slice(start, start + SLICE)
            ids = catalog.ids[task].take(rows[some])
            tables = catalog.shop.catalog(task).inventory_of(ids)
            live = Statements.of(catalog.state.tasks[task], ids)
            exists[some], withdrawn[some] = standing(tables, live, self._tables_read)
            # An id that the model lacks has a point only once it is added.
            exists[some] &= (rows[some] < len(catalog.ids[task].trained)) | (live.added_at > 0)
            if task == "bundles":
                exists[some] &= tables.listed | ~_are_no_longer_found(rows[some], ids, catalog)
        return Standing(exists, withdrawn)

    def exists(self, task: Task, row: int) -> bool:
        return bool(self._standings[task].exists[row])


def _are_no_longer_found(rows: Rows, ids: list[str], catalog: LiveCatalog) -> Bools:
    """A title that was given to a found bundle outlives it, and is no bundle by itself."""
    is_empty: Bools = catalog.parts["bundles"].of_entry.take(rows).counts() == 0
    return is_empty & np.array([bool(FOUND_ID.fullmatch(id)) for id in ids], np.bool_)


def _is_offered(
    task: Task,
    rows: Rows,
    standings: Mapping[Task, Standing],
    catalog: LiveCatalog,
    variants: Variants,
    model: Model,
) -> Bools:
    exists, withdrawn = standings[task]
    offered: Bools = exists[rows] & ~withdrawn[rows]
    if task == "bundles":
        contents = catalog.parts[task].of_entry.take(rows)
        withdrawn_items = standings["items"].withdrawn
        is_withdrawn = withdrawn_items[contents.targets]
        # A found bundle holds products, and any variant of each will do.
        in_doubt = is_withdrawn & catalog.shop.is_found(rows)[contents.sources()]
        if in_doubt.any():
            is_withdrawn[in_doubt] = ~variants.have_any(
                contents.targets[in_doubt], ~withdrawn_items
            )
        offered[contents.sources()[is_withdrawn]] = False
    if task in model.embeddings:
        offered &= ~np.isin(rows, model.embeddings[task].absent)
    return offered


def _patched(flags: Bools, rows: Rows, values: Bools, size: int) -> Bools:
    """``flags`` with these values, and padded to ``size``. They are copied only if they change."""
    if size == len(flags) and np.array_equal(flags[rows], values):
        return flags
    patched = np.pad(flags, (0, size - len(flags)))
    patched[rows] = values
    return patched
