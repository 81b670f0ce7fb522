"""Training settings. The defaults are one recipe for every data set."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nextpick.errors import DataError, first_problem
from nextpick.model.shop import Shop
from nextpick.terms import MAX_DIMENSION, Task


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class FitSettings(_Strict):
    dimension: int = Field(default=64, ge=1, le=MAX_DIMENSION)
    learning_rate: float = Field(default=0.02, gt=0)
    loss: Literal["softmax", "bpr", "boundary"] = "softmax"
    alpha: float = Field(default=0.9, gt=0, lt=1)
    negatives: int = Field(default=128, ge=1, le=10_000)
    negative_power: float = Field(default=0.6, ge=0, le=1)
    user_power: float = Field(default=0.5, ge=0, le=1)
    averaging: float = Field(default=0.9, ge=0, lt=1)
    max_epochs: int = Field(default=400, ge=1)
    check_every: int = Field(default=10, ge=1)
    patience: int = Field(default=60, ge=1)
    unvalidated_epochs: int = Field(default=100, ge=1)
    blend: bool = True
    """Whether there is a ranker."""

    def with_defaults(self, defaults: Mapping[str, object]) -> Self:
        """What was set stays."""
        given = self.model_dump(exclude_unset=True)
        return self.model_copy(update={**defaults, **given})


class BoxSettings(FitSettings):
    loss: Literal["softmax", "bpr"] = "softmax"
    learning_rate: float = Field(default=0.06, gt=0)
    negatives: int = Field(default=64, ge=1, le=10_000)
    averaging: float = Field(default=0.8, ge=0, lt=1)
    patience: int = Field(default=20, ge=1)
    unvalidated_epochs: int = Field(default=30, ge=1)
    layers: int = Field(default=2, ge=1, le=8)
    beta: float = Field(default=0.25, ge=0.05, le=10)
    node_dropout: float = Field(default=0.4, ge=0, lt=1)


class VectorSettings(FitSettings):
    learning_rate: float = Field(default=0.015, gt=0)
    negatives: int = Field(default=256, ge=1, le=10_000)
    user_power: float = Field(default=0.25, ge=0, le=1)
    own_weight: float = Field(default=0.05, ge=0)
    dropout: float = Field(default=0.15, ge=0, lt=1)
    hidden_share: float = Field(default=0.2, ge=0, lt=1)
    l2: float = Field(default=0.02, ge=0)
    overlap: Literal["sales", "items", "none"] = "sales"
    overlap_above: int = Field(default=10, ge=0, le=10**6)
    attention: bool = False
    runs: int = Field(default=3, ge=1, le=16)
    find: bool | None = None
    """Whether to find bundles in the orders. By default, only where the shop has none."""


_FOR_FOUND_BUNDLES = {"runs": 1, "max_epochs": 30, "unvalidated_epochs": 30, "overlap": "none"}
"""They are many, and the ranker knows more of them than longer training would teach SHCBR."""
_FOR_TINY_SHOPS = {"unvalidated_epochs": 10}
"""More would learn their pairs by heart, with no validation to stop it."""
_FOR_SMALL_SHOPS = {"layers": 3, "learning_rate": 0.03, "averaging": 0.95, "patience": 50}
"""Long steps would soon learn their few pairs by heart, and they can afford many short ones."""
_FOR_LARGE_SHOPS = {"patience": 10}
"""Their curves are smooth, and their epochs costly."""
_TINY_SHOP_PAIRS = 500
_SMALL_SHOP_PAIRS = 100_000
_LARGE_SHOP_PAIRS = 500_000


class TrainConfig(_Strict):
    items: BoxSettings = BoxSettings()
    bundles: VectorSettings = VectorSettings()

    def of(self, task: Task) -> FitSettings:
        return self.items if task == "items" else self.bundles

    def runs(self, task: Task) -> int:
        return 1 if task == "items" else self.bundles.runs

    def for_paper(self) -> "TrainConfig":
        """BoxGNN and SHCBR alone: one run of each, with no ranker."""
        return TrainConfig(
            items=self.items.model_copy(update={"blend": False}),
            bundles=self.bundles.model_copy(update={"blend": False, "runs": 1}),
        )

    def for_found_bundles(self) -> "TrainConfig":
        """With other defaults, where all the bundles are found ones."""
        return TrainConfig(items=self.items, bundles=self.bundles.with_defaults(_FOR_FOUND_BUNDLES))

    def for_size(self, shop: Shop) -> "TrainConfig":
        """With other defaults for a task that learns from few pairs, or from many."""
        n_item_pairs = len(shop.items.bought)
        items = self.items
        bundles = self.bundles
        if n_item_pairs < _TINY_SHOP_PAIRS:
            items = items.with_defaults(_FOR_TINY_SHOPS)
        if n_item_pairs < _SMALL_SHOP_PAIRS:
            items = items.with_defaults(_FOR_SMALL_SHOPS)
        if n_item_pairs >= _LARGE_SHOP_PAIRS:
            items = items.with_defaults(_FOR_LARGE_SHOPS)
        if n_item_pairs + len(shop.bundles.bought) >= _LARGE_SHOP_PAIRS:
            bundles = bundles.with_defaults(_FOR_LARGE_SHOPS)
        return TrainConfig(items=items, bundles=bundles)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except ValidationError as error:
            raise DataError(f"{path}: {first_problem(error)}") from error
        except ValueError as error:
            raise DataError(f"{path} is not TOML: {error}") from error
