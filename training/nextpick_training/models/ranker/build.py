"""Builds a ranker's tables from data. Its networks are learned elsewhere, and suit any of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nextpick.arrays import Array, Bools, Floats, Rows
from nextpick.engine.ranker.new_entries import (
    Resemblances,
    links_of,
    originals_of,
    points_of,
    resemblances_of,
)
from nextpick.kernels.heap import NO_ROW
from nextpick.model.ids import Texts
from nextpick.model.learned import Embeddings
from nextpick.model.ranker import (
    CONTENT_SIGNALS,
    ENTRY_FEATURES,
    FAST,
    FLAT,
    LIKENESS,
    MAX_SIGNALS,
    MOST_BEST_SELLERS,
    PLAIN_FEATURES,
    SECOND_HOP,
    SHARE,
    SLOW,
    EntryTable,
    ListKind,
    Neighbours,
    Network,
    Ranker,
    Recipe,
    feature_names,
)
from nextpick_training.models.ranker.neighbours import neighbours_of
from nextpick_training.models.ranker.popularity import (
    current_sales,
    entry_features,
    with_unsold_bundles,
)
from nextpick_training.models.ranker.products import as_links, as_matrix
from nextpick_training.models.ranker.records import Records
from nextpick_training.models.ranker.signals import SIGNALS, SIGNALS_WITH_FOUND
from nextpick_training.models.ranker.signals.signal import Signal
from nextpick_training.models.ranker.timelines import latest_lines

_SCALES = {
    "prior": 2.0**16,
    "best_prior": 2.0**16,
    "nearest_likeness": 4.0,
    "sales_lately": 16.0,
    "sales_recently": 16.0,
    "sales_just_now": 8.0,
    "age": 32.0,
    "idleness": 256.0,
    "repeat_rate": 64.0,
    "orders_slowly_decayed": 8.0,
    "orders_decayed": 8.0,
    "orders_quickly_decayed": 8.0,
    "share_of_orders": 32.0,
    "views_decayed": 8.0,
    "repeats": 32.0,
}
"""Each is one over the least value that tells anything. The rest are 1."""
_SUM_SCALE = 256.0
_CONTENT_SUM_SCALE = 16.0
_NEW_BONUS = 1.2
"""In the logit. A new entry must be shown before anything can be learned of it."""
_USUAL_NEW_SHARE = 0.15
"""Where more than this share of the entries has never sold, most of those never will."""


class Design(NamedTuple):
    """What must be the same at every cut, for one network to serve them all."""

    signals: Sequence[Signal]
    summed: Rows
    has_times: bool

    @classmethod
    def of(cls, records: Records) -> "Design":
        signals = SIGNALS_WITH_FOUND if records.has_found else SIGNALS
        used = [own for own in signals if own.name in CONTENT_SIGNALS or own.is_supported(records)]
        summed = {FAST * MAX_SIGNALS + LIKENESS}
        for number, signal in enumerate(used):
            weightings = [FLAT, SLOW, FAST, SECOND_HOP] if records.has_times else [FLAT, SECOND_HOP]
            if records.has_orders and not records.has_times:
                weightings.append(FAST)
            if number == SHARE:
                weightings = [SECOND_HOP]
            if number != LIKENESS and signal.is_supported(records):
                summed.update(weighting * MAX_SIGNALS + number for weighting in weightings)
        return cls(used, np.array(sorted(summed), np.int32), records.has_times)

    def feature_names(self) -> list[str]:
        return feature_names([signal.name for signal in self.signals], self.summed)


class Built(NamedTuple):
    ranker: Ranker
    new_rows: Rows
    resemblances: Resemblances
    """Of ``new_rows``."""
    first_entry_node: int

    def joined_to(self, learned: Embeddings, networks: dict[ListKind, Network]) -> Embeddings:
        """With the ranker, and with each new entry's point among its lookalikes'."""
        entries = learned.entries
        if len(self.new_rows):
            entries = entries.copy()
            entries[self.new_rows] = points_of(
                self.resemblances, learned, self.first_entry_node, entries[self.new_rows]
            )
        return replace(learned, entries=entries, ranker=replace(self.ranker, networks=networks))


def build_ranker(
    records: Records, design: Design, is_new: Bools, neighbours: Neighbours | None = None
) -> Built:
    """With no networks yet. ``is_new`` marks some or all of the entries that have never sold.
    The young ones are new too, and also keep what their own sales say.

    The ``neighbours`` do not depend on that, so those of another build from these records serve.
    """
    features = entry_features(records)
    sales = current_sales(records)
    is_sold = records.popularity > 0
    recipe = _recipe(records, design, sales, is_new)

    first_node = int(records.node_starts[records.entry_kind])
    new_rows = np.flatnonzero(is_new | records.is_young).astype(np.int32)
    index = records.content
    vectors = as_links(as_matrix(index.vectors, len(index.idf))[new_rows])
    first_part_node = int(records.node_starts[records.part_kind])
    resemblances = resemblances_of(vectors, new_rows, index, features, first_node, first_part_node)
    # One that has never sold has only its lookalikes' features, as if it were added while serving.
    features[is_new] = 0
    features[new_rows] = np.maximum(features[new_rows], resemblances.features)
    originals = np.full(records.n_entries, NO_ROW, np.int32)
    handicaps = np.zeros(records.n_entries, np.float32)
    originals[new_rows], handicaps[new_rows] = originals_of(resemblances, first_node)
    own_nodes = first_node + new_rows.astype(np.int64)
    new_links = links_of(resemblances, new_rows, own_nodes, first_node, recipe.signal_weights)

    if neighbours is None:
        neighbours = neighbours_of(records, design.signals, _appeal(records, features) * is_sold)
    ranker = Ranker(
        signals=Texts.of(signal.name for signal in design.signals),
        reasons=Texts.of(signal.reason for signal in design.signals),
        neighbours=neighbours,
        entries=EntryTable(features, new_links, originals, handicaps, np.zeros_like(handicaps)),
        words=records.words.vocabulary,
        content=index,
        timelines=latest_lines(records.timelines),
        current_sales=with_unsold_bundles(sales, records),
        recipe=recipe,
        networks={},
    )
    return Built(ranker, new_rows, resemblances, first_node)


def _appeal(records: Records, features: Floats) -> Array:
    """Above 1 for an entry that sells better now than it has on the whole."""
    if not records.has_times:
        return np.ones(records.n_entries)
    usual = records.popularity / records.popularity[records.popularity > 0].mean()
    lately = features[:, ENTRY_FEATURES.index("sales_lately")]
    appeal: Array = ((lately + 0.1) / (usual + 0.1)) ** 0.5
    return appeal


def _recipe(records: Records, design: Design, sales: Array, is_new: Bools) -> Recipe:
    best_sellers = np.argsort(-sales, kind="stable")[:MOST_BEST_SELLERS]
    signals = design.summed % MAX_SIGNALS
    sum_scales = np.where(signals < len(CONTENT_SIGNALS), _CONTENT_SUM_SCALE, _SUM_SCALE)
    sum_scales[signals == LIKENESS] = 1
    n_sold = max(int(np.count_nonzero(records.popularity)), 1)
    surplus = np.count_nonzero(is_new) / (_USUAL_NEW_SHARE * n_sold)
    # That an entry has not sold says little while there have been few sales.
    evidence = 1 + records.popularity.sum() / records.n_entries
    return Recipe(
        signal_weights=np.array([signal.weight for signal in design.signals], np.float32),
        source_weights=np.array([0.2, 0.6, 1] if design.has_times else [1, 0, 0], np.float32),
        repeat_weight=20 * records.repeat_share,
        best_sellers=best_sellers[sales[best_sellers] > 0].astype(np.int32),
        summed=design.summed,
        scales=np.array(
            [*(_SCALES.get(name, 1) for name in PLAIN_FEATURES), *sum_scales], np.float32
        ),
        latest_time=records.latest_time,
        new_handicap=float(np.log(np.clip(surplus, 1, min(evidence, 12)))) - _NEW_BONUS,
    )
