"""Adding and removing entries, as changes to the cells that ``live/catalog.py`` describes."""

from collections.abc import Mapping, Sequence

from nextpick.errors import RequestError
from nextpick.live.backends.protocol import END, Change
from nextpick.live.catalog import CHANGED, attribute_field, json_text
from nextpick.live.catalog_state import UNMENTIONED, CatalogState, EntryState, TaskState
from nextpick.live_schema.additions import Additions, Line, adds_entry
from nextpick.model.attributes import Attributes, NumberColumn
from nextpick.schema import Entries
from nextpick.terms import RESERVED_FIELDS, STANDARD_ATTRIBUTES, TASKS, Task

_NOTHING_KNOWN = CatalogState()
_FACTS_BY_ID = ("added", "title", "description", "parts", "stock", "price")


def check_own_columns(body: Additions, columns: Mapping[Task, Attributes]) -> None:
    """Refuse a field that is not one of the version's ``columns``, and text for a number."""
    for task in TASKS:
        standard = RESERVED_FIELDS.union(STANDARD_ATTRIBUTES[task])
        for place, line in enumerate(body.lines(task)):
            if standard.issuperset(line):
                continue
            for name in line.keys() - standard:
                column = columns[task].get(name)
                if column is None:
                    known = ", ".join(dict.fromkeys([*STANDARD_ATTRIBUTES[task], *columns[task]]))
                    raise RequestError(
                        f"{task}.{place}: {name!r} is not a field, nor an attribute of the "
                        f"{task} in service, which are {known}"
                    )
                if isinstance(column, NumberColumn) and isinstance(line[name], str):
                    raise RequestError(f"{task}.{place}: {name} holds numbers, and this is text")


def add(
    body: Additions, known: CatalogState = _NOTHING_KNOWN, tables_read: int = END
) -> list[Change]:
    """The changes that say something new, if ``known`` is what the log holds. There may be none.

    ``tables_read`` is the latest position at which a training began to read tables. Those may have
    contradicted an earlier price, stock or addition, so to repeat one of these is news.
    """
    changes = []
    for task in TASKS:
        cells = _new_cells(body.lines(task), known.tasks[task], tables_read)
        changes += [Change(f"{fact}:{task}", put=own) for fact, own in cells.items() if own]
    return [CHANGED, *changes] if changes else []


def remove(body: Entries, known: CatalogState) -> list[Change]:
    """Drops all that ``add`` has stored of these ids. ``known`` is what the log holds."""
    changes = []
    for task in TASKS:
        entries = known.tasks[task].entries
        ids = [id for id in getattr(body, task) if id in entries]
        if ids:
            fields = [attribute_field(id, name) for id in ids for name in entries[id].attributes]
            changes += [Change(f"{fact}:{task}", drop=ids) for fact in _FACTS_BY_ID]
            changes.append(Change(f"attribute:{task}", drop=fields))
    return [CHANGED, *changes] if changes else []


def _new_cells(
    lines: Sequence[Line], known: TaskState, tables_read: int
) -> dict[str, dict[str, str]]:
    """By fact and field."""
    cells: dict[str, dict[str, str]] = {fact: {} for fact in (*_FACTS_BY_ID, "attribute")}
    seen: set[str] = set()
    for line in lines:
        id = line["id"]
        # An id's second line may have to undo its first, so nothing in it counts as a repeat.
        entry = UNMENTIONED if id in seen else known.entries.get(id, UNMENTIONED)
        seen.add(id)
        if entry.added_at <= tables_read and adds_entry(line):
            cells["added"][id] = ""
        _put_news(cells, line, entry, tables_read)
    return cells


def _put_news(
    cells: dict[str, dict[str, str]], line: Line, entry: EntryState, tables_read: int
) -> None:
    id = line["id"]
    for name, value in line.items():
        if name == "price":
            if value != entry.price or entry.price_stated_at <= tables_read:
                cells["price"][id] = json_text(value)
        elif name not in RESERVED_FIELDS:
            if name not in entry.attributes or value != entry.attributes[name]:
                cells["attribute"][attribute_field(id, name)] = json_text(value)
        elif name == "id" or value is None:
            continue
        elif name == "available":
            if value != entry.in_stock or entry.stock_stated_at <= tables_read:
                cells["stock"][id] = "1" if value else "0"
        elif name in ("tags", "items"):
            if (parts := tuple(dict.fromkeys(value))) != entry.parts:
                cells["parts"][id] = json_text(parts)
        elif value != getattr(entry, name):
            cells[name][id] = value
