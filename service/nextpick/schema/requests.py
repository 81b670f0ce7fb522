"""Requests for lists."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import ConfigDict, Discriminator, Field, Tag, model_validator

from nextpick.schema.fields import (
    Amount,
    AttributeName,
    Body,
    Entries,
    Id,
    Ids,
    Labels,
    Number,
    Placement,
    Tags,
    example,
)
from nextpick.schema.limits import (
    MAX_BATCH,
    MAX_BATCH_DEPTH,
    MAX_CONDITIONS,
    MAX_DEPTH,
    MAX_IDS,
    MAX_K,
)

_DETAILS = "Adds each result's attributes as fields, and a bundle's `items`."


class Range(Body):
    """Both ends are included."""

    at_least: Number | None = None
    at_most: Number | None = None


def _kind_of_condition(value: object) -> str:
    return "range" if isinstance(value, Range | Mapping) else "list"


Condition = Annotated[
    Annotated[Range, Tag("range")] | Annotated[Labels, Tag("list")],
    Discriminator(_kind_of_condition),
]
Cap = Annotated[int, Field(ge=1, strict=True)]


class Filter(Body):
    """A bundle has every tag of any of its items. What is required but unknown matches nothing."""

    all_tags: Tags = []
    any_tags: Tags = []
    no_tags: Tags = []
    contains_items: Ids = Field(default=[], description="For bundles: it holds all of these.")
    where: dict[AttributeName, Condition] = Field(
        default={},
        max_length=MAX_CONDITIONS,
        description="For each attribute, a range for a number or a list for text. An entry "
        "without the attribute does not pass.",
    )


class Placed(Body):
    """The field that has a list recorded."""

    placement: Placement | None = Field(
        default=None,
        description="Where it is shown, such as `home`. The list is recorded, takes part in any "
        "experiment, and has `recommendation_id` and `arm`.",
    )


class Listing(Placed):
    """The fields that page and filter any list."""

    k: int = Field(default=10, ge=1, le=MAX_K, strict=True, description="How many results.")
    offset: int = Field(
        default=0,
        ge=0,
        lt=MAX_DEPTH,
        strict=True,
        description=f"How many to skip. `offset + k` is at most {MAX_DEPTH:,}.",
    )
    exclude: Ids | None = Field(default=None, description="Ids to leave out.")
    candidates: Ids | None = Field(default=None, description="Rank only these; `[]` gives none.")
    filter: Filter | None = None
    diversity: float = Field(
        default=0.0, ge=0, le=1, strict=True, description="Reorders the best for variety."
    )
    max_per: Annotated[dict[AttributeName, Cap | None], Field(max_length=MAX_CONDITIONS)] | None = (
        Field(
            default=None,
            description="How often one value of an attribute may occur, over all pages. `group_id` "
            "is 1 unless it is given; null is no limit.",
        )
    )
    details: bool = Field(default=False, strict=True, description=_DETAILS)

    @property
    def depth(self) -> int:
        return self.offset + self.k

    @model_validator(mode="after")
    def _check_depth(self) -> Self:
        if self.offset + self.k > MAX_DEPTH:
            raise ValueError(f"offset + k must be at most {MAX_DEPTH:,}")
        return self


class Shopper(Body):
    """The fields that say whom a list is for, and what to favour."""

    user_id: Id | None = Field(default=None, description="An unknown user is not an error.")
    history: Entries | None = Field(
        default=None, description="What the visitor just did, oldest first."
    )
    cart: Ids | None = Field(
        default=None, description="Items on the page or in the basket. The list goes with them."
    )
    interests: Tags | None = Field(default=None, description="Tags that the visitor likes.")
    boost: Annotated[dict[Id, Amount], Field(max_length=MAX_IDS)] | None = Field(
        default=None, description="Added to scores, in standard deviations of this model's scores."
    )


class Request(Shopper, Listing):
    """Every field is optional. An integer stands for its decimal text wherever an id is due."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"user_id": "u0001", "k": 3},
                {"user_id": "u0001", "k": 10, "offset": 10, "exclude": ["i0007"]},
                {"user_id": "u0001", "cart": ["i0001"], "k": 3},
                {"history": {"items": ["i0001"]}, "interests": ["coffee"], "explain": True},
                {"filter": {"where": {"price": {"at_most": 50}}}, "max_per": {"brand": 2}},
                {"user_id": "u0001", "filter": {"no_tags": ["Pro"]}, "diversity": 0.5},
            ]
        },
    )

    exclude_seen: bool = Field(
        default=True,
        strict=True,
        description="Leave out what the user has or dislikes, the items of their bundles, "
        "`history`, and bundles with nothing new in them. False predicts the next order.",
    )
    only_seen: bool = Field(
        default=False, strict=True, description="Buy it again: only what the user has bought."
    )
    explain: bool = Field(default=False, strict=True, description="Adds `because` to each result.")


class SimilarRequest(Listing):
    model_config = ConfigDict(json_schema_extra={"examples": [{"id": "i0001", "k": 3}]})

    id: Id = Field(description="The entry whose like is wanted. It is never among the results.")
    user_id: Id | None = Field(
        default=None, description="With `placement`: who is shown it. It decides only their arm."
    )


class RerankRequest(Shopper, Placed):
    model_config = example(ids=["i0003", "i0001", "i0002"], user_id="u0001")

    ids: Ids = Field(description="Such as a page of search results. Each comes back once.")
    details: bool = Field(default=False, strict=True, description=_DETAILS)

    @property
    def depth(self) -> int:
        return len(self.ids)

    def as_request(self) -> Request:
        """For the same scores. Unlike a request that is sent, it may ask for over ``MAX_K``."""
        shopper = {name: getattr(self, name) for name in Shopper.model_fields}
        return Request.model_construct(
            **shopper, candidates=self.ids, k=self.depth, exclude_seen=False, details=self.details
        )


AnyRequest = Request | SimilarRequest | RerankRequest


class BatchRequest(Body):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"requests": [{"user_id": "u0001"}, {"user_id": "u0002", "k": 3}]}]
        },
    )

    requests: list[Request] = Field(max_length=MAX_BATCH, fail_fast=True)

    @model_validator(mode="after")
    def _check_depth(self) -> Self:
        if sum(request.depth for request in self.requests) > MAX_BATCH_DEPTH:
            raise ValueError(f"offset + k must add up to at most {MAX_BATCH_DEPTH:,} in a batch")
        return self
