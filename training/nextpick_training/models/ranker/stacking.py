"""Weighs a network against the geometry, on examples that neither has learned from."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from nextpick.arrays import Doubles, Floats, TwoD
from nextpick.engine.pipeline import Pipeline
from nextpick.engine.ranker.network import logits_of
from nextpick.kernels.jit import kernel
from nextpick.model.ranker import ListKind, Network
from nextpick.search.exact import score_table
from nextpick.search.score_offsets import ScoreOffsets
from nextpick_training.evaluation.examples import Example
from nextpick_training.models.ranker.samples import candidates_of, gains_of, wanted_by
from nextpick_training.threads import batches_of, in_threads

_RIVALS = 50
"""The best entries by the geometry alone are weighed beside the candidates."""
_NO_CHANCE = -1e6
_START = np.array([0.5, 0.8, -9.0])
"""A ``Balance``."""
_BOUNDS = [(0.03, 30.0), (0.05, 2.0), (-16.0, 0.0)]
_PULL = np.array([1.0, 4.0, 0.2])
"""Towards ``_START``, which matters only where the examples are few."""


class Balance(NamedTuple):
    """An entry's chance goes with exp(a·geometry + b·max(logit − floor, 0))."""

    geometry_weight: float
    """The a, for geometric scores in units of their spread."""
    logit_weight: float
    floor: float

    def applied_to(self, network: Network, spread: float) -> Network:
        scale = np.float32(self.logit_weight)
        return network._replace(
            outputs=network.outputs * scale,
            direct=network.direct * scale,
            bias=(network.bias - self.floor) * self.logit_weight,
            geometry_weight=self.geometry_weight / spread,
        )

    def taken_from(self, network: Network) -> Network:
        """The inverse of ``applied_to``."""
        scale = np.float32(self.logit_weight)
        return network._replace(
            outputs=network.outputs / scale,
            direct=network.direct / scale,
            bias=network.bias / self.logit_weight + self.floor,
            geometry_weight=1.0,
        )


def find_balance(
    pipeline: Pipeline, kind: ListKind, network: Network, examples: Sequence[Example], spread: float
) -> Balance:
    """The one under which what was wanted is likeliest."""
    geometry, logits, gains = _columns(pipeline, kind, network, examples)
    columns = geometry / spread, logits, gains
    found = minimize(_loss, _START, columns, "L-BFGS-B", jac=True, bounds=_BOUNDS)
    return Balance(*found.x.tolist())


def _columns(
    pipeline: Pipeline, kind: ListKind, network: Network, examples: Sequence[Example]
) -> tuple[Doubles, Doubles, Doubles]:
    """For each example, the geometric scores, logits and gains of some entries, then padding."""
    batches = in_threads(partial(_lines, pipeline, kind, network), batches_of(examples))
    lines = list(chain(*batches))
    shape = (len(lines), max((len(scores) for scores, _, _ in lines), default=1))
    geometry = np.full(shape, _NO_CHANCE)
    logits = np.full(shape, _NO_CHANCE)
    gains = np.zeros(shape)
    for number, (own_scores, own_logits, own_gains) in enumerate(lines):
        filled = number, slice(len(own_scores))
        geometry[filled] = own_scores
        logits[filled] = own_logits
        gains[filled] = own_gains
    return geometry, logits, gains


def _lines(
    pipeline: Pipeline, kind: ListKind, network: Network, examples: Sequence[Example]
) -> list[tuple[Doubles, Doubles, Floats]]:
    """For those examples that wanted one of their candidates or rivals."""
    requests = [own.request.model_copy(update={"k": _RIVALS}) for own in examples]
    users = pipeline.identify(requests, [own.state for own in examples])
    tastes = pipeline.score.tastes(users, requests)
    unranked = tastes._replace(score_offsets=ScoreOffsets.none(len(requests)))
    rivals = pipeline.rank(requests, users, unranked)
    wanted, _ = wanted_by(pipeline, examples)
    space = pipeline.space

    lines = []
    for numbers, candidates in candidates_of(pipeline, kind, examples, users):
        found = numbers.tolist(), candidates.counts, candidates.rows, logits_of(network, candidates)
        for number, count, candidate_rows, candidate_logits in zip(*found, strict=True):
            rows = np.union1d(candidate_rows[:count], rivals.one(number)[0])
            gains = gains_of(wanted, number, rows)
            if not gains.any():
                continue
            point = tastes.points.points[number : number + 1]
            scores = score_table(space.trained.searcher.geometry, point, space.points(rows))[0]
            logits = np.full(len(rows), _NO_CHANCE)
            logits[rows.searchsorted(candidate_rows[:count])] = candidate_logits[:count]
            lines.append((scores - scores.max(), logits, gains))
    return lines


def _loss(
    parameters: Doubles, geometry: Doubles, logits: Doubles, gains: Doubles
) -> tuple[float, Doubles]:
    """The negative log-likelihood, and its gradient."""
    loss, gradient = _log_loss(parameters, geometry, logits, gains)
    distance = parameters - _START
    return float(loss + _PULL @ distance**2), gradient + 2 * _PULL * distance


@kernel
def _log_loss(
    parameters: Doubles, geometry: TwoD[Doubles], logits: TwoD[Doubles], gains: TwoD[Doubles]
) -> tuple[float, Doubles]:
    geometry_weight, logit_weight, floor = parameters
    loss = 0.0
    gradient = np.zeros(3)
    lifts = np.empty(geometry.shape[1])
    odds = np.empty(geometry.shape[1])
    for line in range(len(geometry)):
        best = -np.inf
        for at in range(len(odds)):
            lifts[at] = max(logits[line, at] - floor, 0.0)
            odds[at] = geometry_weight * geometry[line, at] + logit_weight * lifts[at]
            best = max(best, odds[at])
        total = total_gain = 0.0
        for at in range(len(odds)):
            loss -= gains[line, at] * (odds[at] - best)
            odds[at] = np.exp(max(odds[at] - best, -100.0))
            total += odds[at]
            total_gain += gains[line, at]
        loss += total_gain * np.log(total)
        for at in range(len(odds)):
            slope = odds[at] * total_gain / total - gains[line, at]
            gradient[0] += slope * geometry[line, at]
            gradient[1] += slope * lifts[at]
            gradient[2] -= slope * logit_weight * (lifts[at] > 0)
    return loss, gradient
