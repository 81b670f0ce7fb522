"""Which items are variants of one product, by the ``group_id`` that each has now."""

from collections.abc import Hashable
from functools import cache

from nextpick.live.catalog import read_catalog
from nextpick.live.catalog_state import UNMENTIONED, EntryState, Value
from nextpick.live.log import Log
from nextpick.model.attributes import TextColumn
from nextpick.model.ids import UNKNOWN
from nextpick.model.shop import Shop
from nextpick.report.attribution import ProductOf
from nextpick.terms import Task


def products_in(shop: Shop, log: Log) -> ProductOf:
    """What was said while serving overrides the version. An id need be in neither."""
    column = shop.items.attributes.get("group_id")
    stated = read_catalog(log.read_in_pages("attribute:items")).tasks["items"].entries

    def group_of(id: str) -> Value:
        entry: EntryState = stated.get(id, UNMENTIONED)
        if "group_id" in entry.attributes:
            return entry.attributes["group_id"]
        if not isinstance(column, TextColumn):
            return None
        codes = column.take(shop.items.ids.find([id])).codes
        return None if codes[0] == UNKNOWN else column.texts.take(codes)[0]

    @cache
    def product_of(task: Task, id: str) -> Hashable:
        group = group_of(id) if task == "items" else None
        return ("group", group) if group else (task, id)

    return product_of
