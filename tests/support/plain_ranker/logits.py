"""The candidates' features, and their logits."""

from itertools import pairwise

import numpy as np

from nextpick.engine.ranker.candidates import LEADER_LINKS
from nextpick.engine.ranker.network import (
    COPY_BONUS,
    COPY_LIKENESS,
    LIKENESS_BONUS,
    LIKENESS_POWER,
    MOST_NEW_PENALTY,
    NEW_AHEAD_PENALTY,
)
from nextpick.engine.ranker.new_entries import LEAST_HANDICAP
from nextpick.model.ranker import PURCHASE_FEATURES, WEIGHTINGS
from support.plain_ranker.candidates import first_links
from support.plain_ranker.cuts import require_apart


def features_of(sources, walk, candidates, ranker, tables, catalogue):
    """By name, in the order that the networks know, with one value for each candidate."""
    numbers, priors, leaders = candidates
    values = {"prior": priors[numbers], "best_prior": max(priors[leaders], default=0)}
    values |= {name: column[numbers] for name, column in tables.features.items()}
    purchases = [sources.purchases.get((catalogue.task, catalogue.ids[n]), {}) for n in numbers]
    values |= {name: [own.get(name, 0) for own in purchases] for name in PURCHASE_FEATURES}
    values |= sources.user

    sums = np.zeros((len(catalogue.ids), len(tables.signals), len(WEIGHTINGS)))
    for node, links in walk.followed:
        sums[links.targets, :, :-1] += links.signals[:, :, None] * sources.weights[node]
    for leader in leaders:
        share = priors[leader] / priors[leaders].sum()
        for links in tables.links_from((catalogue.task, catalogue.ids[leader])):
            links = first_links(links, LEADER_LINKS)
            sums[links.targets, :, -1] += share * links.signals
    for s, signal in enumerate(tables.signals):
        values |= {f"{signal}.{name}": sums[numbers, s, w] for w, name in enumerate(WEIGHTINGS)}

    scales = zip(ranker.feature_names(), ranker.recipe.scales.tolist(), strict=True)
    ones = np.ones(len(numbers))
    return {name: _rough_log2(1 + scale * ones * values[name]) for name, scale in scales}


def _rough_log2(x):
    """Exact at the powers of two, and straight between them."""
    whole = np.floor(np.log2(x))
    return whole + x / 2**whole - 1


def logits_of(features, numbers, kind, network, ranker, tables):
    """By number."""
    columns = np.array(list(features.values())).T
    x = columns[:, network.inputs].clip(network.lows, network.highs)
    units = np.maximum(x @ network.hidden.T + network.hidden_biases, 0)
    plain = network.bias + x @ network.direct + units @ network.outputs

    places = {number: place for place, number in enumerate(numbers)}
    logits = plain.copy()
    for place in np.flatnonzero(features["is_new"]):
        is_unsold = not features["is_young"][place]
        is_a_gain = ranker.recipe.new_handicap < 0
        if is_unsold and not (is_a_gain and kind == "first_look"):
            logits[place] -= ranker.recipe.new_handicap
        original, handicap = tables.copies.get(numbers[place], (None, 0))
        if original in places and not features["bought"][places[original]]:
            logits[place] = max(logits[place], plain[places[original]] - handicap)
            if is_unsold:
                logits[place] = min(logits[place], plain[places[original]] - LEAST_HANDICAP)
        if kind == "first_look":
            likeness = min(features["likeness.fast"][place], 1)
            logits[place] += LIKENESS_BONUS * likeness**LIKENESS_POWER
            logits[place] += COPY_BONUS * max(likeness - COPY_LIKENESS, 0)
    is_new = features["is_new"] > 0
    new = logits[is_new]
    leading = np.unique(new)[::-1][: int(MOST_NEW_PENALTY / NEW_AHEAD_PENALTY) + 3]
    for higher, lower in pairwise(leading):
        require_apart(higher, lower)
    # A matrix product may round equal lines differently.
    n_ahead = (new >= new[:, None] - 1e-12).sum(axis=1) - 1
    logits[is_new] -= np.clip(NEW_AHEAD_PENALTY * (n_ahead - 1), 0, MOST_NEW_PENALTY)
    if kind == "first_look":
        logits -= tables.crowding[numbers]
    return dict(zip(numbers, logits, strict=True))
