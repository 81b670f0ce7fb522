"""Joins the signals into one table of links, so that a request walks each row once."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nextpick.arrays import Array, Bytes, Floats, Longs, Rows
from nextpick.engine.scoring.profiles import BUNDLE, ITEM
from nextpick.kernels.jit import kernel
from nextpick.kernels.selection import keep_largest, key_of, sort_descending, unpack
from nextpick.model.links import WeightedLinks
from nextpick.model.ranker import CONTENT_SIGNALS, MAX_SIGNALS, Neighbours
from nextpick_training.models.ops.sparse import Matrix, to_matrix
from nextpick_training.models.ranker.products import (
    as_links,
    merged,
    offsets_of,
    scale_rows,
    top_k_product,
)
from nextpick_training.models.ranker.records import Records
from nextpick_training.models.ranker.signals.signal import Signal
from nextpick_training.threads import in_threads

_USUAL_PEAK = 1 / 8
"""A signal is scaled until a typical row's largest value is this."""
_AT_ONCE = 1 << 19
"""About so many of the signals' values are joined at a time."""


def neighbours_of(records: Records, signals: Sequence[Signal], appeal: Array) -> Neighbours:
    """A link's strength is the weighted sum of its signals, times the ``appeal`` of its target."""
    tables = [as_links(_values(records, signal)) for signal in signals]
    weights = np.array([signal.weight for signal in signals], np.float32)
    appeal = appeal.astype(np.float32)
    values_before = np.sum([table.offsets for table in tables], axis=0)
    most = 2 * records.row_length

    def join(nodes: tuple[int, int]) -> Neighbours:
        return Neighbours(*_join(_stacked(tables, *nodes), weights, appeal, most))

    bounds = values_before.searchsorted(np.arange(_AT_ONCE, values_before[-1], _AT_ONCE))
    pieces = in_threads(join, list(pairwise([0, *bounds.tolist(), len(values_before) - 1])))
    tables.clear()
    return Neighbours(
        offsets=offsets_of(np.concatenate([np.diff(piece.offsets) for piece in pieces])),
        targets=np.concatenate([piece.targets for piece in pieces]),
        strengths=np.concatenate([piece.strengths for piece in pieces]),
        codes=np.concatenate([*(piece.codes for piece in pieces), np.zeros(MAX_SIGNALS, np.uint8)]),
    )


def _stacked(tables: Sequence[WeightedLinks], first: int, last: int) -> WeightedLinks:
    """These rows of the first table, then of the second, and so on."""
    spans = [(table, slice(table.offsets[first], table.offsets[last])) for table in tables]
    return WeightedLinks(
        offsets_of(np.concatenate([np.diff(table.offsets[first : last + 1]) for table in tables])),
        np.concatenate([table.targets[span] for table, span in spans]),
        np.concatenate([table.weights[span] for table, span in spans]),
    )


@kernel
def _join(
    stacked: WeightedLinks, weights: Floats, appeal: Floats, most: int
) -> tuple[Longs, Rows, Floats, Bytes]:
    """Each node's ``most`` strongest links, as the fields of ``Neighbours`` with no padding."""
    starts, entries, values = stacked
    n_signals = len(weights)
    n_nodes = (len(starts) - 1) // n_signals
    capacity = min(len(entries), most * n_nodes)
    offsets = np.zeros(n_nodes + 1, np.int64)
    targets = np.empty(capacity, np.int32)
    strengths = np.empty(capacity, np.float32)
    # The values of links that are dropped go to a line of their own, which spares a branch.
    codes = np.zeros((1 + capacity, n_signals), np.uint8)

    sums = np.zeros(len(appeal), np.float32)
    lines = np.zeros(len(appeal), np.uint32)
    keys = np.empty(len(entries) + 1, np.int64)
    for node in range(n_nodes):
        for signal in range(n_signals):
            row = signal * n_nodes + node
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                sums[np.uint32(entries[at])] += weights[signal] * values[at]
        n_keys = 0
        for row in range(node, len(starts) - 1, n_nodes):
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                entry = np.uint32(entries[at])
                strength = sums[entry] * appeal[entry]
                keys[np.uint64(n_keys)] = key_of(strength, entries[at])
                n_keys += strength > 0
                sums[entry] = 0
        count = keep_largest(keys, n_keys, most)
        sort_descending(keys, count)
        unpack(keys, count, targets, strengths, offsets[node])
        offsets[node + 1] = offsets[node] + count

        for link in range(offsets[node], offsets[node + 1]):
            lines[np.uint32(targets[link])] = 1 + link
        for signal in range(n_signals):
            row = signal * n_nodes + node
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                root = np.sqrt(min(values[at], np.float32(1)))
                codes[lines[np.uint32(entries[at])], signal] = np.rint(np.float32(255) * root)
        for link in range(offsets[node], offsets[node + 1]):
            lines[np.uint32(targets[link])] = 0
    end = offsets[-1]
    return offsets, targets[:end].copy(), strengths[:end].copy(), codes[1 : 1 + end].flatten()


def _values(records: Records, signal: Signal) -> Matrix:
    matrix = signal.build(records)
    if matrix.nnz and signal.name not in CONTENT_SIGNALS:
        scaled = matrix.data * np.float32(_USUAL_PEAK / _peak(records, matrix))
        matrix.data = np.minimum(scaled, 1, out=scaled)
    if records.task == "bundles" or not len(records.shop.bundle_items):
        return matrix
    # Among items, a bundle has the mean of its items' links.
    contents = scale_rows(to_matrix(records.shop.bundle_items, records.n_entries), 2)
    first = records.node_starts[ITEM]
    means = top_k_product(contents, matrix[first : first + records.n_entries], records.row_length)
    return merged(matrix, records.from_nodes(BUNDLE, means))


def _peak(records: Records, matrix: Matrix) -> float:
    """The mean of each row's largest value, in which a node counts as often as users have it."""
    uses = np.ones(matrix.shape[0])
    for kind, table in ((records.entry_kind, records.bought), (records.part_kind, records.context)):
        uses[records.node_starts[kind] : records.node_starts[kind + 1]] += table.sum(axis=0)
    is_filled = np.diff(matrix.indptr) > 0
    peaks = np.maximum.reduceat(matrix.data, matrix.indptr[:-1][is_filled])
    return float(np.average(peaks, weights=uses[is_filled]))
