"""A *new* entry is known by its lookalikes and its parts. Nobody has bought it yet, or it is
*young*: it has had only its first few sales. In the ranker, a *sold* entry is any other.

Whether it is a row of a table or was added while serving, it takes this one path.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from nextpick.arrays import Array, Bytes, Floats, Longs, Rows, ThreeD, TwoD
from nextpick.engine.ranker.content import find_lookalikes
from nextpick.kernels.heap import NO_ROW, offer, sort_best_first
from nextpick.kernels.jit import kernel
from nextpick.model.geometry import Boxes
from nextpick.model.learned import Embeddings
from nextpick.model.links import WeightedLinks
from nextpick.model.ranker import (
    CONTENT_SIGNALS,
    ENTRY_FEATURES,
    HOLDS,
    IS_NEW,
    LIKENESS,
    MAX_SIGNALS,
    N_FIELDS,
    NEAREST_LIKENESS,
    SHARE,
    ContentIndex,
    Neighbours,
)

LOOKALIKES = 24
MOST_PARTS = 8
MOST_LINKS = 32
"""From one node to new entries."""
_SHARPNESS = 4
"""A lookalike's share goes with this power of its likeness."""
_LEAST_COPY = 0.8
"""From this likeness on, a new entry nearly copies a sold one."""
_COMMONPLACE = 0.95
_COMMONPLACE_FACTOR = 0.7
_HANDICAP_SLOPE = 15.0
LEAST_HANDICAP = 0.1


class Resemblances(NamedTuple):
    """One line for each of some new entries."""

    nodes: TwoD[Rows]
    """Its lookalikes' nodes and then its parts', each padded with ``NO_ROW``."""
    codes: ThreeD[Bytes]
    """The content signals of each."""
    features: TwoD[Floats]
    tie_keys: Rows
    """Of equally strong links, the one to the lower key comes first."""

    @classmethod
    def blank(cls, size: int) -> Self:
        width = LOOKALIKES + MOST_PARTS
        features = np.zeros((size, len(ENTRY_FEATURES)), np.float32)
        features[:, IS_NEW] = 1
        codes = np.zeros((size, width, len(CONTENT_SIGNALS)), np.uint8)
        return cls(
            np.full((size, width), NO_ROW, np.int32), codes, features, np.zeros(size, np.int32)
        )

    def with_lines(self, places: Array, lines: "Resemblances", size: int) -> "Resemblances":
        """With ``lines`` at ``places``, and blank ones up to ``size``."""
        padding = Resemblances.blank(size - len(self.nodes))
        pairs: Iterator[Any] = zip(self, padding, strict=True)
        joined: list[Array] = [np.concatenate(pair) for pair in pairs]
        for array, values in zip(joined, lines, strict=True):
            array[places] = values
        return Resemblances(*joined)

    def mean_of_lookalikes(self, table: Floats, first_node: int) -> Floats:
        """For each entry, the mean of its lookalikes' lines of ``table``, by their shares."""
        return _mean_of_lookalikes(self.nodes, self.codes, table, first_node)


def to_codes(values: Array) -> Bytes:
    codes: Bytes = np.rint(255 * np.sqrt(values.clip(0, 1))).astype(np.uint8)
    return codes


def resemblances_of(
    vectors: WeightedLinks,
    tie_keys: Rows,
    index: ContentIndex,
    entry_features: Floats,
    first_entry_node: int,
    first_part_node: int,
) -> Resemblances:
    found = Resemblances.blank(len(tie_keys))._replace(tie_keys=tie_keys)
    values = np.zeros(found.codes.shape, np.float32)
    owners = np.repeat(np.arange(len(tie_keys)), np.diff(vectors.offsets))
    fields = np.searchsorted(index.field_starts, vectors.targets, "right") - 1

    rows, cosines = find_lookalikes(index, vectors, np.full_like(tie_keys, NO_ROW), LOOKALIKES)
    has_field = np.zeros((len(tie_keys), N_FIELDS), np.bool_)
    is_held = index.postings.offsets[vectors.targets + 1] > index.postings.offsets[vectors.targets]
    has_field[owners[is_held], fields[is_held]] = True
    likeness = cosines.sum(axis=2) / has_field.sum(axis=1, keepdims=True).clip(1)
    # What is as like two dozen entries as any one of them, such as a genre, copies none.
    likeness[likeness[:, -1] >= _COMMONPLACE * likeness[:, 0]] *= _COMMONPLACE_FACTOR
    shares = likeness.astype(np.float64) ** _SHARPNESS
    found.nodes[:, :LOOKALIKES] = np.where(rows == NO_ROW, NO_ROW, first_entry_node + rows)
    values[:, :LOOKALIKES, :N_FIELDS] = cosines
    values[:, :LOOKALIKES, LIKENESS] = likeness
    values[:, :LOOKALIKES, SHARE] = shares / shares.sum(axis=1, keepdims=True).clip(1e-300)

    parts = np.flatnonzero(fields == N_FIELDS - 1)
    parts = parts[np.lexsort((-vectors.weights[parts], owners[parts]))]
    ranks = np.arange(len(parts)) - np.searchsorted(owners[parts], owners[parts])
    parts = parts[ranks < MOST_PARTS]
    places = owners[parts], LOOKALIKES + ranks[ranks < MOST_PARTS]
    found.nodes[places] = first_part_node + vectors.targets[parts] - index.field_starts[-2]
    values[*places, HOLDS] = vectors.weights[parts]

    found.codes[:] = to_codes(values)
    found.features[:] = found.mean_of_lookalikes(entry_features, first_entry_node)
    found.features[:, IS_NEW] = 1
    found.features[:, NEAREST_LIKENESS] = likeness[:, 0]
    return found


def points_of(
    found: Resemblances, learned: Embeddings, first_entry_node: int, otherwise: Floats
) -> Floats:
    """Each box's place among its lookalikes, or if it has none, its line of ``otherwise``.

    A bundle stays where it is, since SHCBR places one well by its items alone.
    """
    if not isinstance(learned.geometry, Boxes):
        return otherwise
    means = found.mean_of_lookalikes(learned.entries, first_entry_node)
    # BoxGNN's centres all have unit length, and a mean of them is shorter.
    centres = learned.geometry.centres(means)
    lengths = np.linalg.norm(centres, axis=1, keepdims=True).clip(1e-9)
    means += np.tile(centres / lengths - centres, 2)
    return np.where(found.nodes[:, :1] == NO_ROW, otherwise, means)


def originals_of(found: Resemblances, first_entry_node: int) -> tuple[Rows, Floats]:
    """The entry that each nearly copies, and its handicap. Copies of one entry share its chance."""
    likeness = found.features[:, NEAREST_LIKENESS]
    is_copy = likeness >= _LEAST_COPY
    originals = np.where(is_copy, found.nodes[:, 0] - first_entry_node, NO_ROW)
    n_copies = np.bincount(originals + 1)[originals + 1]
    handicaps = LEAST_HANDICAP + _HANDICAP_SLOPE * (1 - likeness) + np.log(n_copies)
    return originals.astype(np.int32), handicaps.astype(np.float32)


def links_of(
    found: Resemblances, rows: Rows, own_nodes: Longs, first_entry_node: int, signal_weights: Floats
) -> Neighbours:
    """From each entry's own node to its lookalikes, and from those and its parts back to it."""
    return Neighbours(*_links_of(found, rows, own_nodes, first_entry_node, signal_weights))


@kernel
def _mean_of_lookalikes(
    nodes: TwoD[Rows], codes: ThreeD[Bytes], table: TwoD[Floats], first_node: int
) -> Floats:
    means = np.zeros((len(nodes), table.shape[1]), np.float32)
    for n in range(len(nodes)):
        shares = codes[n, :LOOKALIKES, SHARE].astype(np.float32) ** 2
        total = shares.sum()
        for at in np.flatnonzero(shares):
            for k in range(table.shape[1]):
                means[n, k] += table[nodes[n, at] - first_node, k] * (shares[at] / total)
    return means


@kernel
def _links_of(
    found: Resemblances, rows: Rows, own_nodes: Longs, first_entry_node: int, signal_weights: Floats
) -> tuple[Longs, Rows, Floats, Bytes]:
    nodes, codes, _, tie_keys = found
    width = nodes.shape[1]
    n_nodes = max(own_nodes.max(), nodes.max()) + 1 if len(rows) else 0
    offsets = np.zeros(n_nodes + 1, np.int64)
    for n, at in np.ndindex(nodes.shape):
        if nodes[n, at] != NO_ROW:
            offsets[nodes[n, at] + 1] += 1
            offsets[own_nodes[n] + 1] += at < LOOKALIKES
    offsets = np.minimum(offsets, MOST_LINKS).cumsum()

    # Each node's links are a heap, in which a link is known by its entry's rank and its place.
    by_key = np.argsort(tie_keys, kind="mergesort")
    strengths = np.full(offsets[-1], -np.inf, np.float32)
    links = np.full(offsets[-1], NO_ROW, np.int32)
    for rank, n in enumerate(by_key):
        for at in range(width):
            if nodes[n, at] == NO_ROW:
                continue
            strength = np.float32(0)
            for signal in range(codes.shape[2]):
                strength += signal_weights[signal] * np.float32(codes[n, at, signal] / 255) ** 2
            for node in (np.int64(nodes[n, at]), own_nodes[n] if at < LOOKALIKES else NO_ROW):
                if node != NO_ROW and strength > strengths[offsets[node]]:
                    own = slice(offsets[node], offsets[node + 1])
                    offer(strengths[own], links[own], float(strength), rank * width + at)

    targets = np.empty(len(links), np.int32)
    link_codes = np.zeros(len(links) * len(signal_weights) + MAX_SIGNALS, np.uint8)
    for node in np.flatnonzero(offsets[1:] > offsets[:-1]):
        own = slice(offsets[node], offsets[node + 1])
        sort_best_first(strengths[own], links[own])
        for link in range(own.start, own.stop):
            n = by_key[links[link] // width]
            at = links[link] % width
            targets[link] = nodes[n, at] - first_entry_node if node == own_nodes[n] else rows[n]
            for signal in range(codes.shape[2]):
                link_codes[link * len(signal_weights) + signal] = codes[n, at, signal]
    return offsets, targets, strengths, link_codes
