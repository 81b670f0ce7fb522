"""Changes to the catalogue as changes to cells, and how those cells are read back.

| Key                  | Field                  | Value                             |
|----------------------|------------------------|-----------------------------------|
| ``hidden:TASK``      | id                     |                                   |
| ``unhidden:TASK``    | id                     |                                   |
| ``feed:TASK``        | ``ids``                | the latest feed, as JSON Lines    |
| ``stock:TASK``       | id                     | ``1`` in stock, or ``0`` sold out |
| ``added:TASK``       | id                     |                                   |
| ``title:TASK``       | id                     | the title                         |
| ``description:TASK`` | id                     | the description                   |
| ``parts:TASK``       | id                     | its tags or items, as JSON        |
| ``price:TASK``       | id                     | a number or null, as JSON         |
| ``attribute:TASK``   | id and name, as JSON   | a text, a number or null, as JSON |
| ``catalog``          | ``changed``            |                                   |

Where a value is empty, the cell's position is the point. Each fact has a cell of its own, so
writers never conflict. ``live/additions.py`` makes the changes that add and remove.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from nextpick.live.backends.protocol import Cell, Change
from nextpick.live.catalog_state import SLICE, UNMENTIONED, CatalogState, EntryState, TaskState
from nextpick.live_schema import Hiding
from nextpick.schema import Entries
from nextpick.terms import TASKS

_REVISION = "catalog"
CHANGED = Change(_REVISION, put={"changed": ""})


class _Fact(NamedTuple):
    """One that has a cell for each id, and where an ``EntryState`` keeps it."""

    value_field: str | None = None
    read: Callable[[str], object] = str
    """From the cell's text to that value."""
    position_field: str | None = None

    def places(self) -> tuple[int | None, int | None]:
        fields = EntryState._fields
        return (
            fields.index(self.value_field) if self.value_field else None,
            fields.index(self.position_field) if self.position_field else None,
        )


_ENTRY_FACTS = {
    "hidden": _Fact("hidden_by_name", lambda _: True),
    "unhidden": _Fact(position_field="unhidden_at"),
    "stock": _Fact("in_stock", "1".__eq__, "stock_stated_at"),
    "added": _Fact(position_field="added_at"),
    "title": _Fact("title"),
    "description": _Fact("description"),
    "parts": _Fact("parts", lambda text: tuple(orjson.loads(text))),
    "price": _Fact("price", orjson.loads, "price_stated_at"),
}
_FACTS = (*_ENTRY_FACTS, "feed", "attribute")
_ATTRIBUTES = EntryState._fields.index("attributes")
_UNHIDDEN_AT = EntryState._fields.index("unhidden_at")
_SUBJECTS = {f"{fact}:{task}": (fact, task) for fact in _FACTS for task in TASKS}

KEYS = [_REVISION, *_SUBJECTS]


def hide(body: Hiding) -> list[Change]:
    changes = [CHANGED]
    for task in TASKS:
        ids = getattr(body, task)
        if body.replace:
            # As one cell, a feed of any length is one row to write and one comparison to follow.
            changes.append(Change(f"feed:{task}", put={"ids": _feed_text(ids)}))
        else:
            changes.append(Change(f"hidden:{task}", put=dict.fromkeys(ids, "")))
    return changes


def _feed_text(ids: list[str]) -> str:
    lines = (orjson.dumps(ids[start : start + SLICE]) for start in range(0, len(ids), SLICE))
    return b"\n".join(lines).decode()


def unhide(body: Entries) -> list[Change]:
    changes = [CHANGED]
    for task in TASKS:
        ids = getattr(body, task)
        changes.append(Change(f"hidden:{task}", drop=ids))
        changes.append(Change(f"unhidden:{task}", put=dict.fromkeys(ids, "")))
        changes.append(Change(f"stock:{task}", put=dict.fromkeys(ids, "1")))
    return changes


def json_text(value: object) -> str:
    return orjson.dumps(value).decode()


def attribute_field(id: str, name: str) -> str:
    return json_text([id, name])


def read_catalog(cells: Iterable[Cell]) -> CatalogState:
    """The state that these cells hold. Those of other keys are passed over."""
    drafts = {task: _Draft(TaskState()) for task in TASKS}
    revision = 0
    writes = defaultdict[tuple[int, str], dict[str, str]](dict)
    for key, field, position, value in cells:
        writes[position, key][field] = value
    # In the order of writing, since an unhide lifts only a feed that came before it.
    for position, key in sorted(writes):
        if key == _REVISION:
            revision = position
        elif key in _SUBJECTS:
            fact, task = _SUBJECTS[key]
            drafts[task].put(fact, writes[position, key], position)
    return CatalogState(revision, {task: draft.finish() for task, draft in drafts.items()})


def follow_catalog(state: CatalogState, commits: Iterable[tuple[int, Change]]) -> CatalogState:
    """``state`` after these changes, each with its position. Other keys' are passed over.

    Changes that say nothing new give ``state`` itself, so that cached answers stay good.
    """
    drafts = {task: _Draft(own) for task, own in state.tasks.items()}
    revision = state.revision
    for position, change in commits:
        if change.key in _SUBJECTS:
            fact, task = _SUBJECTS[change.key]
            revision = position
            for field in change.drop:
                drafts[task].drop(fact, field)
            drafts[task].put(fact, change.put, position)
    tasks = {task: draft.finish() for task, draft in drafts.items()}
    return state if tasks == state.tasks else CatalogState(revision, tasks)


class _Draft:
    """The next state of one task, while changes are applied to it."""

    def __init__(self, before: TaskState) -> None:
        self._before = before
        self._entries: dict[str, list[Any]] = {}
        """The fields of each ``EntryState`` that has been touched."""
        self._feed = before.feed
        self._feed_is_new = False
        self._unhidden: set[str] = set()

    def put(self, fact: str, cells: Mapping[str, str], position: int) -> None:
        """``cells`` are the values by field."""
        if fact == "feed":
            for text in cells.values():
                self._replace_feed(text, position)
        elif fact == "attribute":
            for field, text in cells.items():
                id, name = orjson.loads(field)
                entry = self._entry(id)
                entry[_ATTRIBUTES] = {**entry[_ATTRIBUTES], name: orjson.loads(text)}
        else:
            self._put_entry_fact(_ENTRY_FACTS[fact], cells, position)
        if fact == "unhidden":
            self._unhidden.update(cells)

    def drop(self, fact: str, field: str) -> None:
        if fact == "attribute":
            id, dropped = orjson.loads(field)
            entry = self._entry(id)
            entry[_ATTRIBUTES] = {
                name: own for name, own in entry[_ATTRIBUTES].items() if name != dropped
            }
            return
        for place in _ENTRY_FACTS[fact].places():
            if place is not None:
                self._entry(field)[place] = UNMENTIONED[place]

    def finish(self) -> TaskState:
        before = self._before
        lifted = frozenset[str]() if self._feed_is_new else before.lifted
        if newly_lifted := self._unhidden & self._feed:
            lifted |= newly_lifted
        same_lifted = lifted is before.lifted or lifted == before.lifted
        olds = before.entries.take(self._entries, UNMENTIONED)
        news = map(EntryState._make, self._entries.values())
        changed = {
            id: new for id, old, new in zip(self._entries, olds, news, strict=True) if new != old
        }
        if not changed and self._feed is before.feed and same_lifted:
            return before
        entries = before.entries.updated(changed)
        return replace(before, entries=entries, feed=self._feed, lifted=lifted)

    def _put_entry_fact(self, fact: _Fact, cells: Mapping[str, str], position: int) -> None:
        value_place, position_place = fact.places()
        for id, text in cells.items():
            entry = self._entry(id)
            if value_place is not None:
                entry[value_place] = fact.read(text)
            if position_place is not None:
                entry[position_place] = position

    def _entry(self, id: str) -> list[Any]:
        entry = self._entries.get(id)
        if entry is None:
            entry = self._entries[id] = list(self._before.entries.get(id, UNMENTIONED))
        return entry

    def _replace_feed(self, text: str, position: int) -> None:
        feed = frozenset(id for line in text.split("\n") if line for id in orjson.loads(line))
        before = self._before.feed
        unchanged = len(feed) == len(before) and all(id in before for id in feed)
        self._feed = before if unchanged else feed
        self._feed_is_new = True
        # Writes that arrive together share a position, and of those the unhide counts as later.
        self._unhidden = {
            id for id in self._unhidden if self._entries[id][_UNHIDDEN_AT] == position
        }
