"""The networks that are set rather than learned, and what the learned ones may not read."""

import math

import numpy as np

from nextpick.arrays import Bools
from nextpick.model.ranker import ListKind, Network

PRIOR_WEIGHT = math.log(2)
"""Makes the feature, which is in bits, a logit."""
_GEOMETRY_WEIGHT = 0.5
"""For each spread of the geometric scores."""
_NO_LIMIT = 64.0
_TRACE = 1e-3
"""A feature that is cut off here says only whether it is there."""
_HOLDER_BONUS = 30.0
_LEANINGS = {"title.flat": 0.04, "parts.flat": 0.08}


def with_rules(
    learned: dict[ListKind, Network], names: list[str], spread: float
) -> dict[ListKind, Network]:
    """Where there was too little to learn from, a logit is the log of the prior."""
    prior = {names.index("prior"): (PRIOR_WEIGHT, _NO_LIMIT)}
    unlearned = _linear_network(prior, _GEOMETRY_WEIGHT / spread)
    networks: dict[ListKind, Network] = {"new_to_them": unlearned, "first_look": unlearned}

    # Whoever names only interests is asking for what has them, and of that what sells.
    terms = {
        names.index("prior"): (PRIOR_WEIGHT / 2, _NO_LIMIT),
        names.index("buyers"): (PRIOR_WEIGHT / 2, _NO_LIMIT),
        names.index("sales_lately"): (PRIOR_WEIGHT / 4, _NO_LIMIT),
        names.index("is_new"): (-1.0, 1.0),
    }
    if "holds.flat" in names:
        terms[names.index("holds.flat")] = (_HOLDER_BONUS / _TRACE, _TRACE)
    networks["interests"] = _linear_network(terms, _GEOMETRY_WEIGHT / spread)
    networks |= learned
    networks["first_look"] = _leaning_to_likeness(networks["first_look"], names)
    return networks


def _leaning_to_likeness(network: Network, names: list[str]) -> Network:
    """Beside a product, shoppers expect its kind, more than its buyers' other purchases show it."""
    leanings = [_LEANINGS.get(names[feature], 0) for feature in network.inputs.tolist()]
    return network._replace(direct=network.direct + np.array(leanings, np.float32))


def inputs_allowed(kind: ListKind, names: list[str]) -> Bools:
    """A first look is learned from entries in no order, which would teach that order is nothing.

    Beside a product or a cart, a young entry is shown as a new one is, so that it can be tried.
    """
    barred: tuple[str, ...] = (".slow", ".fast") if kind == "first_look" else ("likeness.fast",)
    if kind in ("first_look", "cart"):
        barred = (*barred, "is_young")
    return np.array([not name.endswith(barred) for name in names])


def rule_network(feature: str, names: list[str]) -> Network:
    """Ranks by one feature, and equals by their buyers. The geometry counts for next to nothing."""
    terms = {names.index(feature): (1.0, _NO_LIMIT), names.index("buyers"): (0.002, _NO_LIMIT)}
    return _linear_network(terms, geometry_weight=1e-4)


def _linear_network(terms: dict[int, tuple[float, float]], geometry_weight: float) -> Network:
    """With no hidden units. ``terms`` has some features' weights, and the most that each can be."""
    weights, highs = np.array(list(terms.values()), np.float32).T.copy()
    nothing = np.zeros(0, np.float32)
    return Network(
        inputs=np.array(list(terms), np.int32),
        lows=np.zeros(len(terms), np.float32),
        highs=highs,
        hidden=np.zeros((0, len(terms)), np.float32),
        hidden_biases=nothing,
        outputs=nothing,
        direct=weights,
        bias=0.0,
        geometry_weight=geometry_weight,
    )
