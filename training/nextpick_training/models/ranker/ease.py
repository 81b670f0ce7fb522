"""EASE (Steck, 2019): a ridge regression of each column on all the others, in closed form.

One inversion is cubic in the columns, so a large table is solved in overlapping blocks of related
columns, as in Steck's Markov random fields. The inversions' cost is then linear.
"""

import numpy as np
import torch

from nextpick.arrays import Floats, Longs, Out, Rows, TwoD
from nextpick.kernels.jit import kernel
from nextpick.kernels.selection import keep_largest, key_of, unpack
from nextpick.model.links import WeightedLinks
from nextpick_training.models.ops.sparse import Matrix
from nextpick_training.models.ranker.blocks import Block, blocks_of
from nextpick_training.models.ranker.products import as_links, as_matrix, closed_up
from nextpick_training.threads import in_threads

BLOCK_SIZES = {4_000: 2304, 40_000: 1280, 1_000_000: 192}
"""For so many columns. A column's cost goes with the square of its block's size."""
_MOST_BATCHES = 64


def ease(rows: Matrix, n_targets: int, ridge: float, dropout: float, k: int) -> Matrix:
    """From each column, its ``k`` largest weights for the first ``n_targets`` columns.

    A column's penalty is ``ridge`` plus ``dropout`` times its squared length, which has the effect
    of dropping its values at random (Steck, 2020). A column in fewer than two rows has no weights.
    """
    by_column = rows.T.tocsr()
    n_used = max(int(np.count_nonzero(np.diff(by_column.indptr) > 1)), 1)
    column_counts, sizes = np.log(list(BLOCK_SIZES.items())).T
    size = round(np.exp(np.interp(np.log(n_used), column_counts, sizes)))
    blocks = list(blocks_of(by_column, size))

    table = as_links(by_column)
    counts = np.zeros(rows.shape[1], np.int64)
    targets = np.empty(k * len(counts), np.int32)
    weights = np.empty(k * len(counts), np.float32)

    def solve(batch: list[Block]) -> None:
        places = np.zeros(rows.shape[0], np.int32)
        for columns, n_solved in batch:
            gram = torch.from_numpy(_upper_gram(table, columns, places))
            # The factor keeps a float32 factorisation sound however large the counts are.
            gram.diagonal().mul_(1 + dropout + 1e-4).add_(ridge)
            inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram.T)).T.numpy()
            _keep_weights(inverse, columns, n_solved, n_targets, k, counts, targets, weights)

    n_batches = min(len(blocks), _MOST_BATCHES)
    in_threads(solve, [blocks[first::n_batches] for first in range(n_batches)])
    return as_matrix(closed_up(k * np.arange(len(counts)), counts, targets, weights), n_targets)


@kernel
def _upper_gram(by_column: WeightedLinks, columns: Rows, places: Out[Rows]) -> Floats:
    """Of these columns. ``places`` has a zero for each row of the table, and is left so."""
    offsets, rows, values = by_column
    n_entries = (offsets[columns + 1] - offsets[columns]).sum()

    # The block's entries are gathered by row. A row's place is its number among them, from 1.
    entry_places = np.empty(n_entries, np.uint32)
    ends = np.zeros(n_entries + 1, np.uint32)
    touched = np.empty(n_entries + 1, np.uint32)
    n_rows = entry = 0
    for column in columns:
        for at in range(np.uint64(offsets[column]), np.uint64(offsets[column + 1])):
            row = np.uint32(rows[at])
            is_first = places[row] == 0
            touched[n_rows] = row
            n_rows += is_first
            places[row] += is_first * n_rows
            entry_places[entry] = places[row]
            ends[entry_places[entry]] += 1
            entry += 1
    for row in touched[:n_rows]:
        places[row] = 0
    ends = ends[: n_rows + 1].cumsum().astype(np.uint32)

    # From the last column back, each entry meets those of its row that are there already.
    starts = ends.copy()
    met_columns = np.empty(n_entries, np.uint16)
    met_values = np.empty(n_entries, np.float32)
    gram = np.zeros((len(columns), len(columns)), np.float32)
    for own in range(len(columns) - 1, -1, -1):
        sums = gram[own]
        for at in range(offsets[columns[own] + 1] - 1, offsets[columns[own]] - 1, -1):
            entry -= 1
            place = entry_places[entry]
            value = values[at]
            starts[place] -= 1
            met_columns[starts[place]] = own
            met_values[starts[place]] = value
            for other in range(starts[place], ends[place]):
                sums[met_columns[other]] += value * met_values[other]
    return gram


@kernel
def _keep_weights(
    inverse: TwoD[Floats],
    columns: Rows,
    n_solved: int,
    n_targets: int,
    k: int,
    counts: Out[Longs],
    targets: Out[Rows],
    weights: Out[Floats],
) -> None:
    """A column's largest go into its own ``k`` places. Its weight for itself is −1, so never."""
    scales = (columns < n_targets) / -np.diag(inverse)
    keys = np.empty(len(columns), np.int64)
    for own, column in enumerate(columns[:n_solved]):
        n_keys = 0
        for other in range(np.uint64(len(columns))):
            weight = inverse[own, other] * scales[other]
            keys[np.uint64(n_keys)] = key_of(weight, columns[other])
            n_keys += weight > 0
        counts[column] = keep_largest(keys, n_keys, k)
        unpack(keys, counts[column], targets, weights, k * column)
