"""One task's attributes as they are now, with a value for every row.

A live value takes the place of the tables'. For a price, the later of the two counts.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from nextpick.arrays import Array, Doubles, Rows
from nextpick.engine.catalog.id_table import IdTable
from nextpick.engine.catalog.parts import Parts
from nextpick.live.catalog_state import EntryState, Value
from nextpick.model.attributes import Attributes, Column, NumberColumn, TextColumn
from nextpick.model.ids import UNKNOWN
from nextpick.model.links import Links
from nextpick.model.shop import Shop
from nextpick.terms import STANDARD_ATTRIBUTES, Task

Missing = TypeVar("Missing")

_PRICE_DECIMALS = 6
"""A sum is rounded to these, so that 0.1 and 0.2 cost at most 0.3, in whichever order."""


@dataclass(frozen=True, eq=False)
class Numbers:
    values: Doubles
    """NaN where an entry has none."""

    def at(self, rows: Rows) -> Sequence[float | None]:
        return numbers_or_none(self.values[rows])

    def with_values(self, rows: Rows, values: Doubles, size: int) -> "Numbers":
        if size == len(self.values) and np.array_equal(self.values[rows], values, equal_nan=True):
            return self
        patched = _padded(self.values, size, np.nan)
        patched[rows] = values
        return Numbers(patched)

    def is_empty(self) -> bool:
        return bool(np.isnan(self.values).all())


@dataclass(frozen=True, eq=False)
class Labels:
    codes: Rows
    """Rows of ``texts``, or ``UNKNOWN`` where an entry has none."""
    texts: IdTable

    def at(self, rows: Rows) -> Sequence[str | None]:
        return _texts_of(self.codes[rows], self.texts, None)

    def with_texts(self, rows: Rows, given: list[str], size: int) -> "Labels":
        """An empty text is no value."""
        old = _texts_at(self.codes, self.texts, rows)
        if size == len(self.codes) and old == given:
            return self
        texts = self.texts.with_mentions(list(filter(None, given)), list(filter(None, old)))
        codes = _padded(self.codes, size, UNKNOWN)
        codes[rows] = texts.find(given)
        return Labels(codes, texts)

    def is_empty(self) -> bool:
        return bool((self.codes == UNKNOWN).all())


LiveAttributes = Mapping[str, Numbers | Labels]
"""By name. A column that an update does not change stays the same object."""

Statement = tuple[EntryState, EntryState]
"""What was said of a row before an update, and what is said after it."""


@dataclass(frozen=True, eq=False)
class StatedAttributes:
    """What the tables and the live state say. Nothing in it is summed or inherited."""

    columns: LiveAttributes
    """The tables' columns, and each further standard one while some entry has a value in it."""
    _task: Task
    _tables: Attributes
    _tables_read: int

    @classmethod
    def of(cls, task: Task, tables: Attributes, tables_read: int) -> Self:
        columns = {name: _live_column(column) for name, column in tables.items()}
        return cls(columns, task, tables, tables_read)

    def updated(self, rows: Rows, statements: Sequence[Statement], size: int) -> "StatedAttributes":
        """After something else has been said of ``rows``, of ``size`` in all."""
        changed = _changed_places(statements)
        columns = {}
        for name in dict.fromkeys([*self._tables, *STANDARD_ATTRIBUTES[self._task]]):
            places = changed.get(name, [])
            if not places and name not in self.columns:
                continue
            entries = [statements[place][1] for place in places]
            column = self._column(name, rows[places], entries, size)
            if name in self._tables or column is self.columns.get(name) or not column.is_empty():
                columns[name] = column
        return StatedAttributes(columns, self._task, self._tables, self._tables_read)

    def _column(
        self, name: str, rows: Rows, entries: list[EntryState], size: int
    ) -> Numbers | Labels:
        table = self._tables.get(name) or _empty_column(name)
        column = self.columns.get(name) or _live_column(table)
        if isinstance(table, TextColumn):
            assert isinstance(column, Labels)
            in_table = _texts_at(table.codes, IdTable(table.texts), rows)
            texts = [
                _as_text(entry.attributes.get(name, own))
                for entry, own in zip(entries, in_table, strict=True)
            ]
            return column.with_texts(rows, texts, size)

        assert isinstance(column, Numbers)
        numbers = table.take(np.where(rows < len(table.numbers), rows, UNKNOWN)).numbers
        if name == "price":
            stated_at = np.array([entry.price_stated_at for entry in entries], np.int64)
            is_live = np.isnan(numbers) | (stated_at > self._tables_read)
            values = np.where(is_live, np.array([entry.price for entry in entries], float), numbers)
        else:
            given = zip(entries, numbers.tolist(), strict=True)
            values = np.array([as_number(entry.attributes.get(name, own)) for entry, own in given])
        return column.with_values(rows, values, size)


def with_summed_prices(
    shop: Shop,
    items: LiveAttributes,
    stated: LiveAttributes,
    contents: Parts,
    before: LiveAttributes,
    rows: Rows,
) -> LiveAttributes:
    """The bundles' attributes, in which one without a price costs the sum of its items.

    ``stated`` has no sums. ``before`` is what they were, and only the prices of ``rows`` may have
    changed since.
    """
    if "price" not in items and not len(shop.paid_prices):
        return stated
    values = bundle_prices(shop, items, stated, rows, contents.of_entry.take(rows))
    prices = before.get("price") or Numbers(np.zeros(0))
    assert isinstance(prices, Numbers)
    others = {name: column for name, column in stated.items() if name != "price"}
    return {"price": prices.with_values(rows, values, contents.of_entry.size), **others}


def bundle_prices(
    shop: Shop, items: LiveAttributes, stated: LiveAttributes, rows: Rows, contents: Links
) -> Doubles:
    """Each one's ``stated`` price, or else the sum of its row of ``contents``."""
    item_prices = prices_at(items, contents.targets)
    in_found = shop.is_found(rows)[contents.sources()]
    item_prices[in_found] = prices_in_found(shop, items, contents.targets[in_found])
    sums = np.bincount(contents.sources(), item_prices, len(rows)).round(_PRICE_DECIMALS)
    own_prices = prices_at(stated, rows)
    return np.where(np.isnan(own_prices) & (contents.counts() > 0), sums, own_prices)


def prices_in_found(shop: Shop, items: LiveAttributes, rows: Rows) -> Doubles:
    """What these items count for in a found bundle: their price, or else what was paid."""
    prices = prices_at(items, rows)
    return np.where(np.isnan(prices), shop.paid_for(rows), prices)


def prices_at(attributes: LiveAttributes, rows: Rows) -> Doubles:
    column = attributes.get("price")
    return column.values[rows] if isinstance(column, Numbers) else np.full(len(rows), np.nan)


def stored_column(column: Numbers | Labels) -> Column:
    """As a version keeps it."""
    if isinstance(column, Numbers):
        return NumberColumn(column.values)
    if not len(column.texts.new_ids):
        return TextColumn(column.codes, column.texts.trained)
    every_row = np.arange(len(column.codes), dtype=np.int32)
    return TextColumn.of(_texts_at(column.codes, column.texts, every_row))


def _changed_places(statements: Sequence[Statement]) -> dict[str, list[int]]:
    """For each attribute, the statements that say something else of it now."""
    places: dict[str, list[int]] = {"price": []}
    for place, (old, new) in enumerate(statements):
        if old.price_stated_at != new.price_stated_at or old.price != new.price:
            places["price"].append(place)
        if old.attributes is not new.attributes:
            for name in {name for name, _ in old.attributes.items() ^ new.attributes.items()}:
                places.setdefault(name, []).append(place)
    return places


def _live_column(column: Column) -> Numbers | Labels:
    if isinstance(column, NumberColumn):
        return Numbers(column.numbers)
    return Labels(column.codes, IdTable(column.texts))


def _empty_column(name: str) -> Column:
    return NumberColumn(np.zeros(0)) if name == "price" else TextColumn.of([])


def _texts_at(codes: Rows, texts: IdTable, rows: Rows) -> list[str]:
    """Empty where there is none, as for a row past the end."""
    own_codes = np.full(len(rows), UNKNOWN, codes.dtype)
    is_inside = rows < len(codes)
    own_codes[is_inside] = codes[rows[is_inside]]
    return _texts_of(own_codes, texts, "")


def _texts_of(codes: Rows, texts: IdTable, missing: Missing) -> list[str | Missing]:
    found = iter(texts.take(codes[codes != UNKNOWN]))
    return [missing if code == UNKNOWN else next(found) for code in codes.tolist()]


def _as_text(value: Value) -> str:
    return f"{value:.15g}" if isinstance(value, float) else value or ""


def numbers_or_none(values: Doubles) -> Sequence[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def as_number(value: Value) -> float:
    """NaN unless it is a finite number, or the text of one."""
    try:
        number = math.nan if value is None else float(value)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def _padded(values: Array, size: int, missing: float) -> Array:
    """A copy."""
    return np.append(values, np.full(size - len(values), missing, values.dtype))
