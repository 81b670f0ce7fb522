"""The body of ``/catalog/add``.

Its entries are dictionaries. A price feed has 100,000, and null differs from a field left out.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Required, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    model_validator,
    with_config,
)
from typing_extensions import TypedDict

from nextpick.descriptions import plain_text
from nextpick.schema import MAX_IDS, Body, Id, Ids, Tags
from nextpick.schema.fields import Number, example
from nextpick.schema.limits import MAX_MARKUP_LENGTH, MAX_UPDATES
from nextpick.terms import (
    BLANKS,
    MAX_ATTRIBUTE_LENGTH,
    MAX_ID_LENGTH,
    MAX_TITLE_LENGTH,
    RESERVED_FIELDS,
    TASKS,
    Task,
)

Line = Mapping[str, Any]
"""A ``NewItem`` or a ``NewBundle``, with the shop's own columns."""

_PLACING_FIELDS = frozenset({"title", "description", "tags", "items", "group_id"})
_LARGEST = 1e15
"""Beyond this, a number would lose digits."""


def _trimmed(text: str) -> str | None:
    return text.strip(BLANKS) or None


Title = Annotated[str, StringConstraints(strict=True, max_length=MAX_TITLE_LENGTH)]
Description = Annotated[
    str, StringConstraints(strict=True, max_length=MAX_MARKUP_LENGTH), AfterValidator(plain_text)
]
Text = Annotated[
    str, StringConstraints(strict=True, max_length=MAX_ATTRIBUTE_LENGTH), AfterValidator(_trimmed)
]
Price = Annotated[Number, Field(ge=0, lt=_LARGEST)]
_OWN_VALUE = TypeAdapter[Any](Text | Annotated[Number, Field(gt=-_LARGEST, lt=_LARGEST)] | None)


class _NewEntry(TypedDict, total=False):
    id: Required[Id]
    title: Title | None
    description: Description | None
    available: Annotated[bool, Field(strict=True)] | None
    price: Price | None
    url: Text | None
    image: Text | None


@with_config(ConfigDict(extra="allow"))
class NewItem(_NewEntry, total=False):
    """Further fields are the shop's own columns.

    What is left out stays as it was. Null takes an attribute's value away.
    """

    tags: Tags | None
    group_id: Id | None
    brand: Text | None


@with_config(ConfigDict(extra="allow"))
class NewBundle(_NewEntry, total=False):
    """As an item. Without a price, it costs the sum of its items."""

    items: Ids | None


def _with_own_columns(standard_fields: frozenset[str]) -> AfterValidator:
    def check(line: dict[str, Any]) -> dict[str, Any]:
        if standard_fields.issuperset(line):
            return line
        for name in line.keys() - standard_fields:
            if name in RESERVED_FIELDS or len(name) > MAX_ID_LENGTH:
                raise ValueError(f"{name[:40]!r} is not a field of this entry")
            try:
                line[name] = _OWN_VALUE.validate_python(line[name])
            except ValidationError:
                raise ValueError(
                    f"{name!r} must be null, a number of up to 15 digits, "
                    f"or a text of up to {MAX_ATTRIBUTE_LENGTH:,} characters"
                ) from None
        return line

    return AfterValidator(check)


def adds_entry(line: Line) -> bool:
    """Whether it puts its id in the catalogue, rather than only updating values.

    A price feed also reports on products that were deleted, or never sold here.
    """
    for name in _PLACING_FIELDS.intersection(line):
        if line[name] is not None:
            return True
    return line.get("available") is None and line.keys() <= RESERVED_FIELDS


_Item = Annotated[NewItem, _with_own_columns(frozenset(NewItem.__annotations__))]
_Bundle = Annotated[NewBundle, _with_own_columns(frozenset(NewBundle.__annotations__))]


class Additions(Body):
    model_config = example(
        items=[{"id": "new-1", "title": "Pour-over kettle", "tags": ["coffee"], "price": 39.5}],
        bundles=[{"id": "new-set", "title": "Morning set", "items": ["new-1", "i0001"]}],
    )

    items: list[_Item] = Field(default=[], max_length=MAX_UPDATES, fail_fast=True)
    bundles: list[_Bundle] = Field(default=[], max_length=MAX_UPDATES, fail_fast=True)

    def lines(self, task: Task) -> list[Line]:
        lines: list[Line] = getattr(self, task)
        return lines

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        for task in TASKS:
            lines = self.lines(task)
            if len(lines) > MAX_IDS and sum(map(adds_entry, lines)) > MAX_IDS:
                raise ValueError(
                    f"a call adds at most {MAX_IDS:,} {task}; only a feed of prices, stock "
                    "and other values may be longer"
                )
        return self
