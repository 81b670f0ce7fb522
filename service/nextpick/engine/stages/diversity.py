"""Reorders the best results for variety, by maximal marginal relevance."""

import numpy as np

from nextpick.arrays import Doubles, Floats, Longs, TwoD
from nextpick.kernels.jit import kernel
from nextpick.model.scores import inner_product

POOL = 200
"""How many of the best are reordered. It is fixed, so that pages agree with each other."""
FOUND_POOL = 50
"""The same for bundles that were found in orders. Those that overlap are skipped, so the 200th of a
list would be about the 3,000th by score."""


@kernel
def varied_order(directions: TwoD[Floats], scores: Doubles, weight: float, count: int) -> Longs:
    """The first ``count`` picks from results that come best first.

    Each pick has the most of (1 − weight)·relevance − weight·likeness. Relevance is the score
    scaled from 0 to 1, and likeness is the greatest cosine with an earlier pick.
    """
    picks = np.zeros(min(count, len(scores)), np.int64)
    if not len(picks):
        return picks
    span = scores[0] - scores[-1]
    relevances = (scores - scores[-1]) / span if span else np.ones(len(scores))
    # A merit only falls, so a result is compared with further picks only while it could win.
    merits = (1 - weight) * relevances + weight
    n_compared = np.zeros(len(scores), np.int64)
    for turn in range(1, len(picks)):
        merits[picks[turn - 1]] = best = -np.inf
        for at in range(len(scores)):
            while merits[at] > best and n_compared[at] < turn:
                likeness = inner_product(directions[at], directions[picks[n_compared[at]]])
                merits[at] = min(merits[at], (1 - weight) * relevances[at] - weight * likeness)
                n_compared[at] += 1
            if merits[at] > best:
                picks[turn] = at
                best = merits[at]
    return picks
