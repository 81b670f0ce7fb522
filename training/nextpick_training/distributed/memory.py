"""Keeps a process small: on a large shop, and as rank 0, which holds the data and the models."""

import ctypes
import tempfile
from dataclasses import replace

import numpy as np

from nextpick.arrays import Array
from nextpick.model.learned import Embeddings

_SMALL = 1 << 24


def set_aside(learned: Embeddings) -> Embeddings:
    """With the users' rows in temporary files."""
    layer = replace(learned.layer, users=in_a_file(learned.layer.users))
    return replace(learned, users=in_a_file(learned.users), layer=layer)


def return_freed_memory() -> None:
    """glibc keeps freed arrays of up to 32 MiB for reuse, and larger ones cannot reuse them."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def in_a_file(rows: Array) -> Array:
    """A copy that takes no memory until it is read. A small array stays as it is."""
    if rows.nbytes < _SMALL:
        return rows
    with tempfile.TemporaryFile() as file:
        file.write(rows.data)
        file.flush()
        return np.asarray(np.memmap(file, rows.dtype, "r", shape=rows.shape))
