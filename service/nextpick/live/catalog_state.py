"""What has been said of the catalogue while serving. Every value here is immutable.

``nextpick.engine.catalog.offer`` says what follows from it.
"""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from nextpick.persistent_map import PersistentMap
from nextpick.terms import TASKS, Task

SLICE = 10_000
"""A long feed is handled this many ids at a time. One call over all of it would hold the GIL, and
keep every other request waiting."""

Value = str | float | None
"""Of an attribute. ``None`` says that the entry has none."""


class EntryState(NamedTuple):
    """The latest word on one id. Each ``_at`` is a position in the log, or 0 for never."""

    hidden_by_name: bool = False
    unhidden_at: int = 0
    stock_stated_at: int = 0
    in_stock: bool = True
    added_at: int = 0
    title: str | None = None
    parts: tuple[str, ...] | None = None
    """An item's normalised tags, or a bundle's items. ``None`` keeps what the version has."""
    description: str | None = None
    price_stated_at: int = 0
    price: float | None = None
    attributes: Mapping[str, Value] = {}
    """The others that have been given, by name."""


UNMENTIONED = EntryState()


@dataclass(frozen=True, eq=False)
class TaskState:
    """Of the items, or of the bundles."""

    entries: PersistentMap[EntryState] = field(default_factory=PersistentMap)
    feed: frozenset[str] = frozenset()
    """The ids in the latest stock feed."""
    lifted: frozenset[str] = frozenset()
    """Those of the feed that have been unhidden since."""

    def hides(self, id: str) -> bool:
        entry: EntryState = self.entries.get(id, UNMENTIONED)
        return entry.hidden_by_name or self.feed_hides(id)

    def feed_hides(self, id: str) -> bool:
        return id in self.feed and id not in self.lifted

    def hidden(self) -> list[str]:
        """In ascending order."""
        ids = [id for id in self.feed if id not in self.lifted]
        ids += [id for id, entry in self.entries.items() if entry.hidden_by_name]
        runs = [sorted(ids[start : start + SLICE]) for start in range(0, len(ids), SLICE)]
        return [id for id, _ in groupby(heapq.merge(*runs))]

    def added(self) -> dict[str, EntryState]:
        return {id: entry for id, entry in self.entries.items() if entry.added_at}

    def without_hiding(self) -> "TaskState":
        shown = {
            id: entry._replace(hidden_by_name=False)
            for id, entry in self.entries.items()
            if entry.hidden_by_name
        }
        return TaskState(self.entries.updated(shown))

    def fed_otherwise(self, other: "TaskState") -> Iterator[str]:
        """The ids that the two states' stock feeds may treat differently. One may come twice."""
        for own, others in ((self.feed, other.feed), (self.lifted, other.lifted)):
            if own is not others:
                yield from (id for id in own if id not in others)
                yield from (id for id in others if id not in own)


@dataclass(frozen=True, eq=False)
class CatalogState:
    revision: int = 0
    """A position at which the log held this state. It names the state in cache keys."""
    tasks: Mapping[Task, TaskState] = field(
        default_factory=lambda: dict.fromkeys(TASKS, TaskState())
    )

    def without_hiding(self) -> "CatalogState":
        """As if nothing were hidden, by name or by the feed."""
        return CatalogState(tasks={task: own.without_hiding() for task, own in self.tasks.items()})
