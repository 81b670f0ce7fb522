"""What the fitting loop needs of a model."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from nextpick.arrays import Bools
from nextpick.model.geometry import Geometry
from nextpick.model.learned import Layer
from nextpick.model.links import Links


class Pass(NamedTuple):
    table: Tensor
    """A vector or a box for each user, then for each entry. Further rows may follow."""
    chosen: Tensor | None = None
    """Which of the targets this pass is judged on; ``None`` for all."""
    penalty: Tensor | None = None
    layer: Layer | None = None


class Rates(NamedTuple):
    """How some weights learn."""

    weights: Tensor
    step_size: float
    decays: tuple[float, float] = (0.9, 0.98)
    """Adam's β₁ and β₂. A slower decay would be lost in the rounding of its moments."""
    is_averaged: bool = True


class GraphModel(nn.Module, ABC):
    """One rank's part of a model. Its users are that rank's own."""

    geometry: Geometry
    targets: Links
    """The pairs that should score highly."""
    n_entries: int
    trained_users: Bools
    """The users of whom the graph knows something."""

    @abstractmethod
    def forward(self, keep_layer: bool = False) -> Pass:
        """Propagate over the whole graph. ``keep_layer`` asks for what places newcomers."""

    @abstractmethod
    def node_tables(self) -> list[Tensor]:
        """The weights that have a row for each node. Every rank has all of the others."""

    def start(self) -> None:
        """Improve on the random first weights, where the model has a way to."""

    def rates(self, step_size: float) -> list[Rates]:
        return [Rates(weights, step_size) for weights in self.parameters()]
