"""Which of a user's nodes link to each result, and by which signal. Explanations start here."""

from typing import NamedTuple

import numpy as np

from nextpick.arrays import Bytes, Floats, Longs, Rows, TwoD
from nextpick.engine.ranker.candidates import Tables, link_range, plan_walk
from nextpick.engine.ranker.sources import Sources
from nextpick.kernels.jit import inline, kernel, kernel_reordered
from nextpick.search.score_offsets import find_row

_SIEVE = 4096


class Evidence(NamedTuple):
    """One line for each of some sources, and one column for each result."""

    priors: TwoD[Floats]
    """What the node adds to the result's prior."""
    shares: TwoD[Floats]
    """The link's share of the strength of all the node's links."""
    signals: TwoD[Rows]
    """The signal that adds most to it, by the given weights."""


def find_evidence(
    tables: Tables,
    sources: Sources,
    by_time: bool,
    signal_weights: Floats,
    places: Longs,
    rows: Rows,
) -> Evidence:
    """For these places in the only profile of ``sources``."""
    return Evidence(*_find_evidence(tables, sources, by_time, signal_weights, places, rows))


@kernel_reordered
def _total(strengths: Floats, start: int, stop: int) -> np.float32:
    total = np.float32(0)
    for link in range(np.uint64(start), np.uint64(stop)):
        total += strengths[link]
    return total


@inline
def _main_signal(codes: Bytes, link: int, signal_weights: Floats) -> int:
    main = 0
    most = -np.inf
    for signal, weight in enumerate(signal_weights):
        root = np.float32(codes[link * len(signal_weights) + signal])
        if weight * root * root > most:
            main = signal
            most = weight * root * root
    return main


@kernel
def _find_evidence(
    tables: Tables,
    sources: Sources,
    by_time: bool,
    signal_weights: Floats,
    places: Longs,
    rows: Rows,
) -> tuple[Floats, Floats, Rows]:
    nodes, importances, n_links = plan_walk(tables, sources, 0, by_time)
    priors = np.zeros((len(places), len(rows)), np.float32)
    shares = np.zeros((len(places), len(rows)), np.float32)
    signals = np.zeros((len(places), len(rows)), np.int32)
    totals = np.full(len(places), 1e-30, np.float32)
    order = rows.argsort()
    ascending = rows[order]
    # Most links lead to no result, which the low bits of their rows show.
    may_be_result = np.zeros(_SIEVE, np.bool_)
    for row in rows:
        may_be_result[row & (_SIEVE - 1)] = True

    for links in (tables.neighbours, tables.trained.new_links, tables.added.new_links):
        offsets, targets, strengths, codes = links
        for source, place in enumerate(places):
            start, stop = link_range(offsets, nodes[place], len(targets))
            totals[source] += _total(strengths, int(np.int64(start)), int(np.int64(stop)))
            start, stop = link_range(offsets, nodes[place], n_links[place])
            for link in range(start, stop):
                if not may_be_result[np.uint32(targets[link] & (_SIEVE - 1))]:
                    continue
                at = find_row(ascending, 0, len(rows), targets[link])
                # Variants of one product are several results with one row.
                while at >= 0 and ascending[at] == targets[link]:
                    result = order[at]
                    # A young entry has two links: by its sales, and by its looks.
                    if strengths[link] > shares[source, result]:
                        signals[source, result] = _main_signal(
                            codes, int(np.int64(link)), signal_weights
                        )
                    priors[source, result] += importances[place] * strengths[link]
                    shares[source, result] += strengths[link]
                    at -= 1
    for source, result in np.ndindex(shares.shape):
        shares[source, result] /= totals[source]
    return priors, shares, signals
