"""Which entries have sold so little, so far, that their lookalikes say more of them."""

import numpy as np

from nextpick.arrays import Bools, Doubles, Longs, Rows
from nextpick.engine.ranker.content import find_lookalikes
from nextpick.engine.ranker.new_entries import LOOKALIKES
from nextpick.kernels.heap import NO_ROW
from nextpick.model.ranker import ContentIndex
from nextpick_training.models.ranker.products import as_links, as_matrix

_ENOUGH_BUYERS = 20
_ENOUGH_OF_A_LOOKALIKES = 0.2
"""Beside a best-seller, a product with a few dozen buyers is still too little known to be shown."""
_LATEST_SHARE = 0.1
_NEARLY_AS_ALIKE = 0.9


def just_launched(popularity: Longs, entries: Rows, times: Doubles) -> Bools:
    """Those whose buyers are all among the latest of these sales."""
    is_latest = times > np.quantile(times, 1 - _LATEST_SHARE, method="lower")
    n_latest = np.bincount(entries[is_latest], minlength=len(popularity))
    n_earlier = np.bincount(entries[~is_latest], minlength=len(popularity))
    # A buyer who is in none of the sales bought at a time that is not known.
    is_recent = (n_earlier == 0) & (n_latest >= popularity)
    is_launched: Bools = (popularity > 0) & is_recent
    return is_launched


def outsold_by_a_lookalike(
    is_launched: Bools, index: ContentIndex, popularity: Longs, sales: Doubles
) -> Bools:
    """The launched entries with few buyers, of which a close lookalike is proven and sells better.

    The rest go by their own sales: a range of a new kind, or the successor of a fading product.
    """
    rows = np.flatnonzero(is_launched).astype(np.int32)
    vectors = as_links(as_matrix(index.vectors, len(index.idf))[rows])
    lookalikes, cosines = find_lookalikes(index, vectors, rows, LOOKALIKES)
    likeness = cosines.sum(axis=2)
    is_close = (lookalikes != NO_ROW) & (likeness >= _NEARLY_AS_ALIKE * likeness[:, :1])
    enough_buyers = min(_ENOUGH_BUYERS, np.median(popularity[popularity > 0]))
    is_proven = ~is_launched | (popularity >= enough_buyers)
    is_ahead = is_proven[lookalikes] & (sales[lookalikes] > sales[rows, None])
    enough_beside = np.maximum(enough_buyers, _ENOUGH_OF_A_LOOKALIKES * popularity[lookalikes])
    has_few_buyers = popularity[rows, None] < enough_beside
    is_outsold = np.zeros_like(is_launched)
    is_outsold[rows] = (is_close & is_ahead & has_few_buyers).any(axis=1)
    return is_outsold
