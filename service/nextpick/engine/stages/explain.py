"""Why a result is there: the nodes without which its score would be lower."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from nextpick.arrays import Bools, Doubles, Floats, Longs, Rows
from nextpick.engine.catalog.live_catalog import LiveCatalog
from nextpick.engine.catalog.variants import Variants
from nextpick.engine.ranker.served import Purpose, ServedRanker
from nextpick.engine.ranker.timeline import repeated
from nextpick.engine.scoring.entry_space import EntrySpace
from nextpick.engine.scoring.profiles import (
    BUNDLE,
    KINDS,
    LIKED,
    CodeLists,
    Users,
    decode,
    with_flags,
)
from nextpick.engine.scoring.task_model import TaskModel
from nextpick.engine.stages.allow import Allow
from nextpick.engine.stages.identify import Identify
from nextpick.engine.stages.score import Score, Tastes
from nextpick.engine.stages.trials import (
    CAUSES,
    NO_TRIAL,
    as_met,
    heaviest_first,
    linked_trials,
    nameable_places,
    owned_places,
    score_falls,
    strongest,
    without_each,
)
from nextpick.model.directions import directions
from nextpick.model.ids import UNKNOWN
from nextpick.schema import Cause, Request
from nextpick.terms import Task

_CAUSE_TYPES: tuple[Literal["item", "bundle", "tag"], ...] = ("item", "bundle", "tag")
_MOST_TRIALS = 128
_FEWEST_TRIALS = 4
_TRIAL_BUDGET = 65_536
"""A trial costs in proportion to the profile, so trials times nodes stay within this."""
_SIFT_BUDGET = 65_536
"""For choosing the trials. Looking at a node costs one for each result and each item in it."""
_LEAST_SIFT_COST = 32
_TRIALS_AT_ONCE = 16
"""Bounds the memory of a blend's score offsets."""
_LINKED_TRIALS = (12, 24)
"""With a ranker, there are half as many trials as results, within this range."""
_LEAST_FALL = 0.05
"""In a ranker's logit, for a node to have mattered."""


class _Case(NamedTuple):
    """One request's user and results."""

    user: Users
    met: Longs
    """The profile, with the user's own variant in place of each product."""
    rows: Rows
    """The products' rows."""
    entries: Floats
    scores: Doubles
    """Without boosts."""


@dataclass(frozen=True, eq=False)
class Explain:
    model: TaskModel
    catalog: LiveCatalog
    offered: Mapping[Task, Bools]
    variants: Variants
    space: EntrySpace
    identify: Identify
    allow: Allow
    score: Score

    def __call__(
        self, request: Request, users: Users, tastes: Tastes, q: int, rows: Rows, scores: Doubles
    ) -> list[list[Cause]]:
        """For each of request ``q``'s ``rows``, the nodes whose removal lowers its score most."""
        if not tastes.points.has_point[q]:
            return [[] for _ in rows]
        ranker = self.space.ranker
        # To a ranker, each repeat in a history is an order.
        fresh = (
            users.fresh.only(q) if ranker else CodeLists.of([_latest_of_each(users.fresh.one(q))])
        )
        events = repeated(users.events, q, 1)
        profile = users.profiles.only(q)
        user = Users(users.rows[q : q + 1], fresh, profile, events, users.by_variant.only(q))

        met = profile.codes
        if sharing := self.variants.sharing:
            met = as_met(profile.codes, user.by_variant.codes, sharing.product_rows)
            rows = sharing.product_rows[rows] if self.model.task == "items" else rows
        if len(tastes.boosts.rows):
            scores = scores - tastes.boosts.only(q).at(rows[None])[0]
        case = _Case(user, met, rows, self.space.points(rows), scores)
        offered = self.offered["items"], self.offered["bundles"]
        places = nameable_places(profile.codes, fresh.codes, met, *offered)
        if ranker:
            return self._by_links(ranker, case, tastes.purposes[q], places)
        return self._by_closeness(request, case, places)

    def _by_links(
        self, ranker: ServedRanker, case: _Case, purpose: Purpose, places: Longs
    ) -> list[list[Cause]]:
        """Only a node with a strong link to a result can be its cause, and the link says why."""
        user, met, rows, _, _ = case
        profile = user.profiles.codes
        sources = ranker.sources(user)
        places = heaviest_first(places, sources.weights)[: _SIFT_BUDGET // len(rows)]
        priors, link_shares, signals = ranker.evidence(sources, purpose, places, rows)
        most_trials = min(max(len(rows) // 2, _LINKED_TRIALS[0]), _LINKED_TRIALS[1])
        n_trials = _n_trials(len(profile) + len(user.fresh.codes), most_trials)
        sales_shares = self.model.popular.shares(rows)
        tried, is_linked = linked_trials(priors, link_shares, sales_shares, n_trials)

        tried_places = places[tried]
        falls = self._falls(case, purpose, profile[tried_places], is_linked)
        least_fall = _LEAST_FALL / ranker.network(purpose.kind).geometry_weight
        causes = self._name(met[tried_places])
        tried_signals = signals[tried].tolist()
        lists = [
            [
                causes[trial] | {"reason": ranker.reasons[tried_signals[trial][result]]}
                for trial in trials
                if trial != NO_TRIAL
            ]
            for result, trials in enumerate(strongest(falls, least_fall).tolist())
        ]

        repeats, own_places = owned_places(profile, KINDS[self.model.task], rows)
        for result, cause in zip(repeats.tolist(), self._name(met[own_places]), strict=True):
            lists[result] = [cause | {"reason": "bought_before"}, *lists[result][: CAUSES - 1]]
        return lists

    def _by_closeness(self, request: Request, case: _Case, places: Longs) -> list[list[Cause]]:
        user, met, rows, entries, _ = case
        profile = user.profiles.codes
        n_trials = _n_trials(len(profile), _MOST_TRIALS)
        if len(places) > n_trials:
            places = places[self._likeliest(profile[places], rows, entries, n_trials)]

        falls = np.empty((len(places), len(rows)))
        for start in range(0, len(places), _TRIALS_AT_ONCE):
            nodes = profile[places[start : start + _TRIALS_AT_ONCE]]
            every_pair = np.ones((len(nodes), len(rows)), np.bool_)
            falls[start : start + len(nodes)] = self._falls(case, None, nodes, every_pair)
        if (is_all_they_have := np.isinf(falls)).any():
            falls[is_all_they_have & self._as_high_for_strangers(request, user, rows)] = 0
        causes = self._name(met[places])
        return [
            [causes[trial] for trial in trials if trial != NO_TRIAL]
            for trials in strongest(falls, 1e-4 * self.model.spread).tolist()
        ]

    def _falls(self, case: _Case, purpose: Purpose | None, nodes: Longs, asked: Bools) -> Doubles:
        """How much lower each result's score is without each node, where that is ``asked``."""
        user, _, rows, entries, scores = case
        if not len(nodes):
            return np.zeros(asked.shape)
        fresh = CodeLists(*without_each(user.fresh.codes, nodes))
        events = repeated(user.events, 0, len(nodes))
        trials = self.identify.users(user.rows.repeat(len(nodes)), fresh, events)
        points, _, score_offsets, _ = self.score.tastes(trials, purpose=purpose, only=rows)
        geometry = self.model.learned.geometry
        return score_falls(geometry, points, score_offsets, rows, entries, scores, asked)

    def _as_high_for_strangers(self, request: Request, user: Users, rows: Rows) -> Bools:
        """Which results would stand as high for someone of whom nothing is known."""
        allowed = self.allow([request], user.by_variant)
        best_sellers = self.model.popular.best(allowed.bits[0], request.depth)
        places = {row: place for place, row in enumerate(best_sellers.tolist())}
        own_places = enumerate(rows.tolist(), request.offset)
        return np.array([places.get(row, np.inf) <= place for place, row in own_places])

    def _likeliest(self, nodes: Longs, rows: Rows, entries: Floats, count: int) -> list[int]:
        """Which of the nodes, each alone, come closest to some result or add most to it."""
        kinds, node_rows = decode(nodes)
        n_parts = np.zeros(len(nodes), np.int64)
        contents = self.catalog.parts["bundles"].of_entry
        bundles = node_rows[kinds == BUNDLE]
        n_parts[kinds == BUNDLE] = contents.offsets[bundles + 1] - contents.offsets[bundles]
        costs = np.maximum(len(rows), _LEAST_SIFT_COST) + n_parts
        nodes = nodes[: max(count, np.searchsorted(costs.cumsum(), _SIFT_BUDGET))]
        alone = CodeLists(np.arange(len(nodes) + 1), with_flags(nodes, LIKED))
        visitors = self.identify.users(np.full(len(nodes), UNKNOWN, np.int32), alone)
        points, _, score_offsets, _ = self.score.tastes(visitors)
        geometry = self.model.learned.geometry
        closeness = directions(points.points, geometry) @ directions(entries, geometry).T
        merits = np.hstack([closeness, score_offsets.at(rows[None])])
        best_first = np.argsort(-merits, axis=0, kind="stable")[:count].ravel()
        return list(dict.fromkeys(best_first.tolist()))[:count]

    def _name(self, nodes: Longs) -> list[Cause]:
        if not len(nodes):
            return []
        kinds, rows = decode(nodes)
        numbers = kinds.tolist()
        named = {
            number: iter(self._of_kind(number, rows[kinds == number])) for number in set(numbers)
        }
        return [next(named[number]) for number in numbers]

    def _of_kind(self, number: int, rows: Rows) -> list[Cause]:
        kind = list(KINDS)[number]
        name = _CAUSE_TYPES[number]
        ids = self.catalog.ids[kind].take(rows)
        titles = [""] * len(ids) if kind == "tags" else self.catalog.titles(kind, rows, ids)
        return [
            {"type": name, "id": id, "title": title} if title else {"type": name, "id": id}
            for id, title in zip(ids, titles, strict=True)
        ]


def _n_trials(n_nodes: int, most: int) -> int:
    return min(max(_TRIAL_BUDGET // max(n_nodes, 1), _FEWEST_TRIALS), most)


def _latest_of_each(codes: Longs) -> Longs:
    """Without repeats, and in the same order."""
    places_from_end = np.unique(codes[::-1], return_index=True)[1]
    return codes[np.sort(len(codes) - 1 - places_from_end)]
