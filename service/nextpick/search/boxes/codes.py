"""The tiles quantised to half the size, for a lone user, whose scan waits on memory alone.

Each a and b is rounded down to one byte, so the bound still holds, about 0.8 looser.
"""

import math
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Array, Bytes, Floats, HalfWords, Out, ThreeD, TwoD
from nextpick.kernels.jit import kernel
from nextpick.search.boxes.tiles import TILE
from nextpick.store.index_cache import IndexCache

WORTHWHILE_BYTES = 20 << 20
"""Smaller tiles stay in the processor's cache, where codes gain nothing."""
_SAMPLED_TILES = 128


class BoxCodes(NamedTuple):
    codes: ThreeD[Bytes]
    """Of shape (tiles, padded d, 128): the 64 codes of a, then those of b."""
    steps: TwoD[Floats]
    """What one unit of a code is worth, of shape (padded d, 2)."""

    @classmethod
    def build(cls, factors: Array, index_cache: IndexCache) -> "BoxCodes | None":
        if factors.nbytes < WORTHWHILE_BYTES:
            return None
        steps = index_cache.get("box-steps-1", lambda: _steps(factors))

        def codes() -> Bytes:
            return _encode(factors, steps, np.empty((*factors.shape[:2], 2 * TILE), np.uint8))

        return cls(index_cache.get("box-codes-1", codes), steps)


NO_CODES = BoxCodes(np.zeros((0, 0, 0), np.uint8), np.zeros((0, 0), np.float32))


def _unpack(factors: Array) -> Floats:
    """a and b, of shape (tiles, padded d, 2, 64)."""
    a = factors
    b = factors << 16
    return np.stack([a, b], axis=2).view(np.float32)


def _steps(factors: Array) -> Floats:
    sample = _unpack(factors[:: math.ceil(len(factors) / _SAMPLED_TILES)])
    # Cutting off the rare large values leaves finer steps for all the others.
    largest = np.quantile(sample, 0.997, axis=(0, 3))
    steps: Floats = (largest / 255).clip(min=1e-30).astype(np.float32)
    return steps


@kernel
def _encode(factors: ThreeD[HalfWords], steps: TwoD[Floats], codes: Out[ThreeD[Bytes]]) -> Bytes:
    n_tiles, dimensions, _ = factors.shape
    # A little low, so that no rounding makes a code too high.
    scales = ((1 - 1e-6) / steps).astype(np.float32)
    for tile, k in np.ndindex(n_tiles, dimensions):
        a_scale = scales[k, 0]
        b_scale = scales[k, 1]
        for lane in range(TILE):
            a = np.uint32(factors[tile, k, lane]).view(np.float32)
            b = np.uint32(factors[tile, k, lane] << 16).view(np.float32)
            codes[tile, k, lane] = np.int32(min(a * a_scale, np.float32(255)))
            codes[tile, k, TILE + lane] = np.int32(min(b * b_scale, np.float32(255)))
    return codes
