"""Ids, titles, parts and attributes: a version's, with what was added while serving.

A catalogue never changes. ``updated`` gives the next, at a cost in proportion to the change.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple, Self

import numpy as np

from nextpick.arrays import Rows
from nextpick.engine.catalog.attributes import (
    LiveAttributes,
    StatedAttributes,
    Statement,
    with_summed_prices,
)
from nextpick.engine.catalog.contents import BundlesByContents
from nextpick.engine.catalog.id_table import IdTable
from nextpick.engine.catalog.inheritance import VariantInheritance
from nextpick.engine.catalog.parts import Parts
from nextpick.live.catalog_state import SLICE, UNMENTIONED, CatalogState, EntryState, TaskState
from nextpick.model.ids import UNKNOWN
from nextpick.model.links import Links
from nextpick.model.products import shared_title
from nextpick.model.shop import Shop
from nextpick.persistent_map import PersistentMap
from nextpick.store.index_cache import IndexCache
from nextpick.terms import TASKS, Kind, Task

PART_KINDS: dict[Task, Kind] = {"items": "tags", "bundles": "items"}


class Difference(NamedTuple):
    """What one update changed, for the items or for the bundles."""

    restated: Rows
    """The rows that are new or of which something else is said now, in ascending order."""
    remade: Rows
    """The rows that are new or have other parts, in ascending order."""
    retitled: Rows
    """The rows that have another title or description."""


class _Edit(NamedTuple):
    id: str
    old: EntryState
    new: EntryState

    def undoing(self) -> "_Edit":
        return _Edit(self.id, self.new, self.old)


@dataclass(frozen=True, eq=False)
class LiveCatalog:
    shop: Shop
    state: CatalogState
    ids: Mapping[Kind, IdTable]
    """An item that only an added bundle names has a row too, to be hidden and filtered on."""
    parts: Mapping[Task, Parts]
    contents: BundlesByContents
    attributes: Mapping[Task, LiveAttributes]
    """A bundle without a price has the sum of its items' here, and a variant what it inherits."""
    stated: Mapping[Task, StatedAttributes]
    _new_titles: Mapping[Task, PersistentMap[str | None]]
    _inheritance: VariantInheritance
    _group_titles: dict[int, str] = field(default_factory=dict)
    """Those that have been asked for."""

    @classmethod
    def of(cls, shop: Shop, index_cache: IndexCache, tables_read: int) -> Self:
        """With nothing said of it yet."""
        ids: dict[Kind, IdTable] = {
            "items": IdTable(shop.items.ids),
            "bundles": IdTable(shop.bundles.ids),
            "tags": IdTable(shop.tags),
        }
        parts = {
            task: Parts.of(shop.parts(task), ids[PART_KINDS[task]].size, index_cache.within(task))
            for task in TASKS
        }
        contents = BundlesByContents.of(shop, index_cache.within("bundles"))
        stated = {
            task: StatedAttributes.of(task, shop.catalog(task).attributes, tables_read)
            for task in TASKS
        }
        every_bundle = np.arange(len(shop.bundles), dtype=np.int32)
        items, bundles = stated["items"].columns, stated["bundles"].columns
        attributes: dict[Task, LiveAttributes] = {
            "items": items,
            "bundles": with_summed_prices(shop, items, bundles, parts["bundles"], {}, every_bundle),
        }
        inheritance = VariantInheritance.of(items, contents.item_buyers)
        titles: dict[Task, PersistentMap[str | None]] = dict.fromkeys(TASKS, PersistentMap())
        return cls(
            shop, CatalogState(), ids, parts, contents, attributes, stated, titles, inheritance
        )

    def titles(self, task: Task, rows: Rows, ids: list[str]) -> list[str]:
        """Of these rows, whose ids are given. An added variant with none has its product's."""
        titles = self.own_titles(task, rows, ids)
        if task == "bundles" or not self._inheritance.has_untitled:
            return titles
        pairs = zip(rows.tolist(), titles, strict=True)
        return [title or self._product_title(row) for row, title in pairs]

    def own_titles(self, task: Task, rows: Rows, ids: list[str]) -> list[str]:
        """Empty where there is none."""
        trained, new_titles = self.shop.catalog(task).titles, self._new_titles[task]
        if not trained.data.size:
            titles = [""] * len(rows)
        elif not len(self.ids[task].new_ids):
            titles = trained.take(rows)
        else:
            known = iter(trained.take(rows[rows < len(trained)]))
            titles = [next(known) if row < len(trained) else "" for row in rows.tolist()]
        if not new_titles:
            return titles
        given = map(new_titles.get, ids)
        return [old if new is None else new for old, new in zip(titles, given, strict=True)]

    def descriptions(self, task: Task, ids: list[str]) -> list[str]:
        """Those that were added, since a version keeps none. Empty where there is none."""
        entries = self.state.tasks[task].entries
        return [entries.get(id, UNMENTIONED).description or "" for id in ids]

    def updated(self, state: CatalogState) -> tuple["LiveCatalog", dict[Task, Difference]]:
        """The catalogue in another state, which may be an earlier one."""
        changed, edits = {}, {}
        for task in TASKS:
            changed[task], edits[task] = _changes(self.state.tasks[task], state.tasks[task])
        gained = _new_mentions(edits)
        lost = _new_mentions({task: [edit.undoing() for edit in edits[task]] for task in TASKS})
        ids = {kind: own.with_mentions(gained[kind], lost[kind]) for kind, own in self.ids.items()}

        parts, stated, differences = {}, {}, {}
        inheritance = self._inheritance
        for task in TASKS:
            remade, new_parts = self._new_parts(task, edits[task], ids)
            sizes = ids[task].size, ids[PART_KINDS[task]].size
            parts[task] = self.parts[task].with_rows(remade, new_parts, *sizes)
            fed = state.tasks[task].fed_otherwise(self.state.tasks[task])
            restated = _rows_of(chain(changed[task], fed, gained[task], lost[task]), ids[task])
            statements = self._statements(task, restated, ids[task], state)
            stated[task] = self.stated[task].updated(restated, statements, ids[task].size)
            if task == "items":
                columns = stated[task].columns
                inheritance = inheritance.updated(columns, restated, statements, ids[task])
            retitled = (
                id
                for id, old, new in edits[task]
                if (new.title, new.description) != (old.title, old.description)
            )
            differences[task] = Difference(restated, remade, _rows_of(retitled, ids[task]))

        old_contents, new_contents = self.parts["bundles"].of_entry, parts["bundles"].of_entry
        contents = self.contents.with_rows(
            differences["bundles"].remade, old_contents, new_contents, ids["items"].size
        )
        titles = {
            task: self._new_titles[task].updated(
                {id: new.title for id, old, new in edits[task] if new.title != old.title}
            )
            for task in TASKS
        }
        repriced = self._repriced_bundles(inheritance, parts["bundles"], differences)
        items, before = inheritance.columns, self.attributes["bundles"]
        bundles = with_summed_prices(
            self.shop, items, stated["bundles"].columns, parts["bundles"], before, repriced
        )
        attributes: dict[Task, LiveAttributes] = {"items": items, "bundles": bundles}
        catalog = LiveCatalog(
            self.shop, state, ids, parts, contents, attributes, stated, titles, inheritance
        )
        return catalog, differences

    def _product_title(self, row: int) -> str:
        group = self._inheritance.group_to_name(row)
        if group == UNKNOWN:
            return ""
        if group not in self._group_titles:
            members = self._inheritance.members_of(group)
            titles = self.own_titles("items", members, self.ids["items"].take(members))
            self._group_titles[group] = shared_title(titles)
        return self._group_titles[group]

    def _statements(
        self, task: Task, rows: Rows, ids: IdTable, state: CatalogState
    ) -> list[Statement]:
        """A row that no addition names has nothing, as on a worker that never gave it one."""
        statements: list[Statement] = []
        for start in range(0, len(rows), SLICE):
            some = rows[start : start + SLICE]
            wanted = ids.take(some)
            old = _entries_of(some, wanted, self.ids[task], self.state.tasks[task])
            new = _entries_of(some, wanted, ids, state.tasks[task])
            statements += zip(old, new, strict=True)
        return statements

    def _repriced_bundles(
        self, items: VariantInheritance, contents: Parts, differences: Mapping[Task, Difference]
    ) -> Rows:
        """All whose prices may have changed."""
        rows = differences["bundles"].restated
        if items.columns.get("price") is self.attributes["items"].get("price"):
            return rows
        repriced_items = np.append(differences["items"].restated, items.price_heirs)
        return np.union1d(rows, contents.holders.take(repriced_items).targets)

    def _new_parts(
        self, task: Task, edits: list[_Edit], ids: Mapping[Kind, IdTable]
    ) -> tuple[Rows, Links]:
        """The rows that are new or have other parts, and those parts."""
        relinked = [edit for edit in edits if edit.new.parts != edit.old.parts]
        rows = ids[task].find((edit.id for edit in relinked), even_unmentioned=True)
        first_unmet = ids[task].first_new_row + len(self.ids[task].new_ids)
        remade = np.union1d(rows, np.arange(first_unmet, ids[task].size, dtype=np.int32))

        given = [edit.new.parts or () for edit in relinked]
        sources = np.repeat(remade.searchsorted(rows), np.array(list(map(len, given)), np.int64))
        targets = ids[PART_KINDS[task]].find(part for own in given for part in own)
        new_parts = Links.of(sources, targets, len(remade))

        # An entry whose added parts are gone has the version's again.
        trained_parts = self.shop.parts(task)
        ungiven = np.array([edit.new.parts is None for edit in relinked], np.bool_)
        restored = np.sort(rows[ungiven & (rows < trained_parts.size)])
        places = remade.searchsorted(restored).astype(np.int32)
        return remade, new_parts.with_rows(places, trained_parts.take(restored))


def _changes(before: TaskState, after: TaskState) -> tuple[list[str], list[_Edit]]:
    """The ids whose entries differ, and the edits of those that are added in either state."""
    ids, edits = [], []
    for id, old, new in after.entries.changes_since(before.entries, UNMENTIONED):
        ids.append(id)
        if old.added_at or new.added_at:
            edits.append(_Edit(id, old, new))
    return ids, edits


def _entries_of(rows: Rows, wanted: list[str], ids: IdTable, state: TaskState) -> list[EntryState]:
    """``wanted`` are the ids of these rows."""
    entries = state.entries.take(wanted, UNMENTIONED)
    added = np.flatnonzero(rows >= len(ids.trained))
    has_no_row = ids.find(wanted[place] for place in added.tolist()) == UNKNOWN
    for place in added[has_no_row].tolist():
        entries[place] = UNMENTIONED
    return entries


def _rows_of(wanted: Iterator[str], ids: IdTable) -> Rows:
    """Of those that have one, in ascending order."""
    found = [np.empty(0, np.int32)]
    while some := list(islice(wanted, SLICE)):
        rows = ids.find(some, even_unmentioned=True)
        found.append(rows[rows != UNKNOWN])
    return np.unique(np.concatenate(found))


def _new_mentions(edits: Mapping[Task, list[_Edit]]) -> dict[Kind, list[str]]:
    """The ids that these edits begin to name, each as often as they do."""
    mentions: dict[Kind, list[str]] = {"items": [], "bundles": [], "tags": []}
    for task in TASKS:
        for id, old, new in edits[task]:
            if new.added_at and not old.added_at:
                mentions[task].append(id)
            if new.parts and new.parts != old.parts:
                mentions[PART_KINDS[task]] += new.parts
    return mentions
