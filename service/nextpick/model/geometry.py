"""What the rows of a model's tables are. A row, whether of a user or of an entry, is a *point*.

Either task may have either geometry. They are named tuples, so that kernels can take them.
"""

from typing import NamedTuple

import numpy as np

from nextpick.arrays import Array
from nextpick.terms import GeometryName

BETA_RANGE = (1e-6, 1e6)


class Boxes(NamedTuple):
    """A point is a box's ``lo`` and then its ``hi``. A score is the log volume that two share."""

    beta: float
    """The Gumbel scale."""

    @property
    def name(self) -> GeometryName:
        return "boxes"

    def width(self, dimension: int) -> int:
        """How many numbers a point has."""
        return 2 * dimension

    def message_widths(self, dimension: int) -> dict[str, int]:
        """The kinds of node that send into the last layer, and the numbers in each message."""
        return dict.fromkeys(["users", "items", "tags"], 3 * dimension)

    def centres(self, points: Array) -> Array:
        lo, hi = np.hsplit(points, 2)
        centres: Array = (lo + hi) / 2
        return centres

    def typical(self, points: Array) -> Array:
        """A point that is no closer to users than most of ``points`` are."""
        # The mean centre lies among all the boxes and would be close to everyone, so it moves out
        # to where they are.
        centres = self.centres(points)
        mean_centre = centres.mean(axis=0)
        usual_length = np.linalg.norm(centres, axis=1).mean()
        stretch = usual_length / (np.linalg.norm(mean_centre) or np.inf)
        typical: Array = points.mean(axis=0) + np.tile(mean_centre * (stretch - 1), 2)
        return typical

    @property
    def scores_likeness(self) -> bool:
        """Whether two entries' score says how alike they are. If not, their directions' does."""
        return True


class Vectors(NamedTuple):
    """A score is an inner product. The methods are those of ``Boxes``."""

    @property
    def name(self) -> GeometryName:
        return "vectors"

    def width(self, dimension: int) -> int:
        return dimension

    def message_widths(self, dimension: int) -> dict[str, int]:
        return dict.fromkeys(["items", "bundles", "tags"], dimension)

    def centres(self, points: Array) -> Array:
        return points

    def typical(self, points: Array) -> Array:
        mean: Array = points.mean(axis=0)
        return mean

    @property
    def scores_likeness(self) -> bool:
        return False


Geometry = Boxes | Vectors
