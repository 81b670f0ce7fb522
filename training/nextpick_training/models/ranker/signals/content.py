"""The TF-IDF cosine of two entries' titles, of their descriptions, and of their parts."""

from functools import partial

import numpy as np
from scipy import sparse

from nextpick.kernels.heap import NO_ROW
from nextpick.model import ranker
from nextpick_training.models.ops.sparse import Matrix
from nextpick_training.models.ranker.records import Records
from nextpick_training.models.ranker.signals.signal import Signal


def _cosines(field: int, records: Records) -> Matrix:
    rows, cosines = records.lookalikes
    # The links of a new or young entry are made by the engine's own code, as an added one's are.
    is_proven = ~(records.is_new | records.is_young)
    is_link = (rows != NO_ROW) & (cosines[:, :, field] > 0) & is_proven[:, None]
    pairs = np.nonzero(is_link)[0], rows[is_link]
    shape = (records.n_entries, records.n_entries)
    return records.from_entries(sparse.csr_array((cosines[is_link, field], pairs), shape=shape))


def _only_for_new_entries(records: Records) -> Matrix:
    return sparse.csr_array((records.node_starts[-1], records.n_entries), dtype=np.float32)


def _has_parts(records: Records) -> int:
    return int(records.parts.nnz)


def _has_content(records: Records) -> bool:
    return records.has_content


TITLE = Signal(
    "title", partial(_cosines, ranker.TITLE), lambda own: len(own.words.titles.terms), 0.08, "alike"
)
DESCRIPTION = Signal(
    "description",
    partial(_cosines, ranker.DESCRIPTION),
    lambda own: len(own.words.descriptions.terms),
    0.04,
    "alike",
)
PARTS = Signal("parts", partial(_cosines, ranker.PARTS), _has_parts, 0.03, "alike")
SHARE = Signal("share", _only_for_new_entries, _has_content, 0, "alike")
LIKENESS = Signal("likeness", _only_for_new_entries, _has_content, 0.01, "alike")
