"""Where points lie, whatever their size, for comparing them by the cosine."""

import math

import numpy as np

from nextpick.arrays import Floats, TwoD
from nextpick.kernels.jit import kernel
from nextpick.model.geometry import Geometry


def directions(points: Floats, geometry: Geometry) -> Floats:
    """The points' centres at unit length. Zero stays zero."""
    return _directions(points, points.shape[1] // geometry.width(1))


@kernel
def _directions(points: TwoD[Floats], d: int) -> Floats:
    """A centre is midway between two corners. A vector is both of its corners."""
    units = np.empty((len(points), d), np.float32)
    last_corner = np.uint64(points.shape[1] - d)
    centre = np.empty(d)
    for row in range(np.uint64(len(points))):
        squared_length = 0.0
        for k in range(np.uint64(d)):
            centre[k] = (np.float64(points[row, k]) + points[row, last_corner + k]) / 2
            squared_length += centre[k] ** 2
        length = max(math.sqrt(squared_length), 1e-300)
        for k in range(np.uint64(d)):
            units[row, k] = centre[k] / length
    return units
