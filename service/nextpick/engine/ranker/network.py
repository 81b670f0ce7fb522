"""From the candidates' features to their logits, and to their score offsets."""

from typing import NamedTuple

import numpy as np

from nextpick.arrays import Doubles, Floats, Longs, Rows, TwoD
from nextpick.engine.ranker.candidates import MOST_CANDIDATES
from nextpick.engine.ranker.features import FIRST_OF_ENTRY, FIRST_OF_PURCHASE, Candidates
from nextpick.engine.ranker.new_entries import LEAST_HANDICAP
from nextpick.kernels import simd
from nextpick.kernels.jit import inline, kernel
from nextpick.model.ranker import IS_NEW, IS_YOUNG, UNITS_AT_ONCE, Network
from nextpick.search.score_offsets import find_row


@inline
def _add_unit(total: object, unit: object, weight: np.float32) -> object:
    active = simd.maximum(unit, simd.splat(np.float32(0)))
    return simd.multiply_add(active, simd.splat(weight), total)


@kernel
def logits_of(network: Network, candidates: Candidates) -> TwoD[Floats]:
    """64 candidates at a time, each in a lane of its own."""
    inputs, lows, highs, hidden, hidden_biases, outputs, direct, bias, _ = network
    counts, _, features = candidates
    logits = np.empty((len(counts), MOST_CANDIDATES), np.float32)
    tile = np.empty((len(inputs), simd.WIDTH), np.float32)
    for q, count in enumerate(counts):
        for slot in range(0, count, simd.WIDTH):
            total = simd.splat(np.float32(bias))
            for k in range(len(inputs)):
                x = simd.load(
                    features, (q * features.shape[1] + inputs[k]) * MOST_CANDIDATES + slot
                )
                x = simd.minimum(simd.maximum(x, simd.splat(lows[k])), simd.splat(highs[k]))
                simd.store(tile, k * simd.WIDTH, x)
                total = simd.multiply_add(x, simd.splat(direct[k]), total)

            # Several units share each load, and their sums do not wait for each other.
            for unit in range(0, len(outputs), UNITS_AT_ONCE):
                a = simd.splat(hidden_biases[unit])
                b = simd.splat(hidden_biases[unit + 1])
                c = simd.splat(hidden_biases[unit + 2])
                d = simd.splat(hidden_biases[unit + 3])
                for k in range(len(inputs)):
                    x = simd.load(tile, k * simd.WIDTH)
                    a = simd.multiply_add(x, simd.splat(hidden[unit, k]), a)
                    b = simd.multiply_add(x, simd.splat(hidden[unit + 1, k]), b)
                    c = simd.multiply_add(x, simd.splat(hidden[unit + 2, k]), c)
                    d = simd.multiply_add(x, simd.splat(hidden[unit + 3, k]), d)
                total = _add_unit(total, a, outputs[unit])
                total = _add_unit(total, b, outputs[unit + 1])
                total = _add_unit(total, c, outputs[unit + 2])
                total = _add_unit(total, d, outputs[unit + 3])
            simd.store(logits, q * MOST_CANDIDATES + slot, total)
    return logits


class Adjustments(NamedTuple):
    """What is done to logits by rule. The arrays are those of ``EntryTable``, for every row."""

    originals: Rows
    handicaps: Floats
    crowding: Floats
    new_handicap: float
    likeness_feature: int
    """Which feature says how like the visitor's entries a new one is, the latest above all."""


LIKENESS_BONUS = 5.0
LIKENESS_POWER = 4
"""In a first look, a new entry gains the bonus times this power of its likeness."""
COPY_LIKENESS = 0.9
COPY_BONUS = 100.0
"""There it also gains this for each unit of likeness above ``COPY_LIKENESS``."""
NEW_AHEAD_PENALTY = 0.25
MOST_NEW_PENALTY = 2.5


@inline
def _spread_out(logits: Doubles, new_slots: Longs) -> None:
    """Keep a new range from filling a list: each pays for the new entries that are ahead of it."""
    before = logits[new_slots]
    for at, slot in enumerate(new_slots):
        n_ahead = -1
        for other in before:
            n_ahead += other >= before[at]
        logits[slot] -= min(NEW_AHEAD_PENALTY * max(n_ahead - 1, 0), MOST_NEW_PENALTY)


@kernel
def offsets_of(
    candidates: Candidates,
    logits: TwoD[Floats],
    adjustments: Adjustments,
    is_first_look: bool,
    geometry_weight: float,
) -> tuple[Longs, Rows, Doubles]:
    """The positive ones, as the fields of ``ScoreOffsets``."""
    originals, handicaps, crowding, new_handicap, likeness_feature = adjustments
    if is_first_look:
        # Its gain goes by likeness instead, or it would stand on unrelated pages.
        new_handicap = max(new_handicap, 0.0)
    counts, all_rows, features = candidates
    spans = np.empty((len(counts), 2), np.int64)
    offset_rows = np.empty(counts.sum(), np.int32)
    offsets = np.empty(counts.sum())
    end = 0
    for q, count in enumerate(counts):
        spans[q, 0] = end
        rows = all_rows[q]
        own = logits[q, :count].astype(np.float64)
        new_slots = np.flatnonzero(features[q, FIRST_OF_ENTRY + IS_NEW, :count])
        for slot in new_slots:
            is_unsold = not features[q, FIRST_OF_ENTRY + IS_YOUNG, slot]
            if is_unsold:
                own[slot] -= new_handicap
            original = find_row(rows, 0, count, originals[rows[slot]])
            if original >= 0 and not features[q, FIRST_OF_PURCHASE, original]:
                own[slot] = max(own[slot], logits[q, original] - handicaps[rows[slot]])
                if is_unsold:
                    own[slot] = min(own[slot], logits[q, original] - LEAST_HANDICAP)
            if is_first_look:
                likeness = min(features[q, likeness_feature, slot], 1.0)
                own[slot] += LIKENESS_BONUS * likeness**LIKENESS_POWER
                own[slot] += COPY_BONUS * max(likeness - COPY_LIKENESS, 0)
        _spread_out(own, new_slots)
        for at, row in enumerate(rows[:count]):
            logit = own[at] - (crowding[row] if is_first_look else 0)
            offset_rows[end] = row
            offsets[end] = logit / geometry_weight
            end += int(logit > 0)
        spans[q, 1] = end
    return spans, offset_rows[:end], offsets[:end]
