"""Divides a table's columns into overlapping blocks of related ones, at a linear cost.

Every column is *solved* in one block. A block grows from the commonest unsolved column into a
*core* of unsolved ones, and the rest of it is the columns that are most related to that core.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Bools, Doubles, Floats, Longs, Out, Rows
from nextpick.kernels.jit import inline, kernel
from nextpick.kernels.selection import index_of, keep_largest, key_of
from nextpick.model.links import WeightedLinks
from nextpick_training.models.ops.sparse import Matrix
from nextpick_training.models.ranker.products import as_links, cosine_neighbours

_CORE_SHARE = 0.6
_FIRST_STEP = 8
_MOST_NEIGHBOURS = 64
_ENOUGH_RELATIVES = 0.8
_MOST_WAITING = 0.2


class Block(NamedTuple):
    columns: Rows
    n_solved: int
    """The first so many are solved here."""


class _Workspace(NamedTuple):
    """An element for every column. The first two are zero between two blocks."""

    closeness: Out[Floats]
    """To the core."""
    is_member: Out[Bools]
    touched: Out[Rows]
    keys: Out[Longs]


def blocks_of(by_column: Matrix, size: int) -> Iterator[Block]:
    """Of at most ``size`` columns. A column in fewer than two rows is in none."""
    counts = np.diff(by_column.indptr)
    used = np.flatnonzero(counts > 1).astype(np.int32)
    if len(used) <= size:
        if len(used):
            yield Block(used, len(used))
        return

    used = used[np.argsort(-counts[used], kind="stable")]
    neighbours = cosine_neighbours(by_column[used], min(_MOST_NEIGHBOURS, size // 8), power=0.7)
    related = as_links(neighbours + neighbours.T)
    del neighbours
    space = _Workspace(
        closeness=np.zeros(len(used), np.float32),
        is_member=np.zeros(len(used), np.bool_),
        touched=np.empty(len(used), np.int32),
        keys=np.empty(len(used), np.int64),
    )
    is_unsolved = np.ones(len(used), np.bool_)
    for first in range(len(used)):
        while is_unsolved[first]:
            core, rest, shares = _grow(related, is_unsolved, first, size, space)
            # A column whose relatives are mostly outside this block waits for a later one.
            is_solved = shares >= min(_ENOUGH_RELATIVES, np.quantile(shares, _MOST_WAITING))
            is_solved[0] = True
            is_unsolved[core[is_solved]] = False
            columns = np.concatenate([core[is_solved], core[~is_solved], rest])
            yield Block(used[columns], int(is_solved.sum()))


@inline
def _admit_closest(
    space: _Workspace, n_touched: int, is_eligible: Bools | None, members: Rows
) -> int:
    """Fill ``members`` as far as the touched columns go. Returns how many joined."""
    closeness, is_member, touched, keys = space
    n_keys = 0
    for column in touched[:n_touched]:
        keys[n_keys] = key_of(closeness[column], column)
        n_keys += ~is_member[column] & (True if is_eligible is None else is_eligible[column])
    count = keep_largest(keys, n_keys, len(members))
    for at in range(count):
        members[at] = index_of(keys[at])
        is_member[members[at]] = True
    return count


@inline
def _shares_inside(related: WeightedLinks, core: Rows, is_member: Bools) -> Doubles:
    offsets, relatives, strengths = related
    shares = np.empty(len(core))
    for at, column in enumerate(core):
        inside = total = 1e-30
        for link in range(offsets[column], offsets[column + 1]):
            inside += strengths[link] ** 2 * is_member[relatives[link]]
            total += strengths[link] ** 2
        shares[at] = inside / total
    return shares


@kernel
def _grow(
    related: WeightedLinks, is_unsolved: Bools, first: int, size: int, space: _Workspace
) -> tuple[Rows, Rows, Doubles]:
    """The core, which takes in the closest unsolved columns in ever larger steps, and the rest.

    Also returns, for each of the core, the share of its relatives that the block holds.
    """
    offsets, relatives, strengths = related
    closeness, is_member, touched, _ = space
    members = np.empty(size, np.int32)
    n_core = n_touched = 0
    commonest = first
    while True:
        step = min(max(n_core, _FIRST_STEP) if n_core else 1, int(_CORE_SHARE * size) - n_core)
        joining = members[n_core : n_core + step]
        n_joined = _admit_closest(space, n_touched, is_unsolved, joining)
        # Where too few are related to the core, the commonest make up the number.
        while n_joined < step and commonest < len(is_unsolved):
            if is_unsolved[commonest] and not is_member[commonest]:
                joining[n_joined] = commonest
                is_member[commonest] = True
                n_joined += 1
            commonest += 1
        if not n_joined:
            break
        n_core += n_joined
        for column in joining[:n_joined]:
            for link in range(offsets[column], offsets[column + 1]):
                if closeness[relatives[link]] == 0:
                    touched[n_touched] = relatives[link]
                    n_touched += 1
                closeness[relatives[link]] += strengths[link]

    n_members = n_core + _admit_closest(space, n_touched, None, members[n_core:])
    shares = _shares_inside(related, members[:n_core], is_member)
    closeness[touched[:n_touched]] = 0
    is_member[members[:n_members]] = False
    return members[:n_core], members[n_core:n_members], shares
