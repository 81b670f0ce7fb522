"""One task's entries, trained and added, searched as one.

The trained entries are one segment. Added ones fill further segments of a bounded size, so that a
change rebuilds only the segments that it touches.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from nextpick.arrays import Doubles, Floats, Rows
from nextpick.engine.catalog.id_table import IdTable
from nextpick.engine.ranker.served import ServedRanker
from nextpick.engine.scoring.neighbours import NEIGHBOURS
from nextpick.engine.scoring.ties import exclude_surplus, tied_groups
from nextpick.lazy import lazy
from nextpick.model.directions import directions
from nextpick.model.geometry import Geometry
from nextpick.search.backends import open_searcher
from nextpick.search.scan import Queries, Ranking
from nextpick.search.searcher import Searcher
from nextpick.store.index_cache import IndexCache
from nextpick.terms import Device

SEGMENT_SIZE = 8192
"""A multiple of 64."""


class Segment:
    def __init__(
        self,
        points: Floats,
        geometry: Geometry,
        device: Device,
        index_cache: IndexCache,
        first_row: int = 0,
        ids: list[str] | None = None,
    ) -> None:
        """``ids`` are given where the rows are not in their order."""
        self.points, self.first_row = points, first_row
        self._geometry, self._device, self._index_cache = geometry, device, index_cache
        ids = ids or []
        by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__), np.int32)
        self.rows_by_id: Rows = by_id + np.int32(first_row)
        self._id_ranks = by_id.argsort().astype(np.int32)
        self._tied_groups = tied_groups(points, by_id)
        self.searcher = self._open(points, index_cache)

    @lazy
    def likeness_searcher(self) -> Searcher:
        """Compares entries with each other."""
        if self._geometry.scores_likeness:
            return self.searcher
        unit = self._index_cache.get("unit-2", lambda: directions(self.points, self._geometry))
        return self._open(unit, self._index_cache.within("unit-2"))

    def search(self, queries: Queries, by_likeness: bool) -> Ranking:
        """``queries`` are over the rows of every segment, and so is the answer."""
        stop = self.first_row + len(self.points)
        allowed = queries.allowed[:, self.first_row // 64 : -(-stop // 64)].copy()
        score_offsets = queries.score_offsets.between(self.first_row, stop)
        if len(self._tied_groups.targets):
            exclude_surplus(self._tied_groups, score_offsets, queries.counts, allowed)
        n_allowed = np.bitwise_count(allowed).sum(axis=1, dtype=np.int64)
        counts = np.minimum(queries.counts, n_allowed)
        searcher = self.likeness_searcher if by_likeness else self.searcher
        ranking = searcher.search(
            Queries(queries.points, allowed, n_allowed, counts, score_offsets)
        )
        if len(self.rows_by_id):
            return ranking._replace(rows=self.rows_by_id[ranking.rows])
        return ranking

    def _open(self, points: Floats, index_cache: IndexCache) -> Searcher:
        searcher = open_searcher(points, self._geometry, self._device, index_cache)
        return replace(searcher, id_ranks=self._id_ranks)


@dataclass(frozen=True, eq=False)
class EntrySpace:
    ids: IdTable
    trained: Segment
    added: tuple[Segment, ...] = ()
    neighbours: Rows = field(default_factory=lambda: np.zeros((0, NEIGHBOURS), np.int32))
    """For each added row, the trained ones whose blend it borrows."""
    ranker: ServedRanker | None = None

    def with_neighbours(self, rows: Rows, neighbours: Rows) -> "EntrySpace":
        padding = [(0, len(self.ids.new_ids) - len(self.neighbours)), (0, 0)]
        all_neighbours = np.pad(self.neighbours, padding)
        all_neighbours[rows - self.ids.first_new_row] = neighbours
        return replace(self, neighbours=all_neighbours)

    def with_points(self, rows: Rows, points: Floats) -> "EntrySpace":
        """For some added ``rows``, among them any that are new."""
        ids = self.ids
        places = rows - ids.first_new_row
        segments = dict(enumerate(self.added))
        for number in np.unique(places // SEGMENT_SIZE).tolist():
            start = number * SEGMENT_SIZE
            own_ids = ids.new_ids[start : start + SEGMENT_SIZE].tolist()
            own_points = np.empty((len(own_ids), points.shape[1]), np.float32)
            if number in segments:
                own_points[: len(segments[number].points)] = segments[number].points
            here = places // SEGMENT_SIZE == number
            own_points[places[here] - start] = points[here]
            geometry, first_row = self.trained.searcher.geometry, ids.first_new_row + start
            segments[number] = Segment(
                own_points, geometry, "cpu", IndexCache(), first_row, own_ids
            )
        return replace(self, added=tuple(segments.values()))

    def points(self, rows: Rows) -> Floats:
        points = self.trained.points.take(rows, axis=0, mode="clip")
        for segment in self.added:
            places = rows - segment.first_row
            here = (places >= 0) & (places < len(segment.points))
            points[here] = segment.points[places[here]]
        return points

    def likeness_points(self, rows: Rows) -> Floats:
        """What to search with, for the entries that are like these."""
        points, geometry = self.points(rows), self.trained.searcher.geometry
        return points if geometry.scores_likeness else directions(points, geometry)

    def search(self, queries: Queries, by_likeness: bool = False) -> Ranking:
        """The true best of what each query allows: highest score first, then lowest id."""
        if not self.added:
            searcher = self.trained.likeness_searcher if by_likeness else self.trained.searcher
            return searcher.search(queries)
        rankings = [own.search(queries, by_likeness) for own in (self.trained, *self.added)]
        lists = []
        for q, count in enumerate(queries.counts.tolist()):
            rows, scores = zip(*(ranking.one(q) for ranking in rankings), strict=True)
            lists.append(self.best(np.concatenate(rows), np.concatenate(scores), count))
        return Ranking.of(lists)

    def best(self, rows: Rows, scores: Doubles, count: int) -> tuple[Rows, Doubles]:
        """The best ``count`` of these rows, in order."""
        order = np.argsort(-scores)
        if 0 < count < len(order):
            order = order[scores[order] >= scores[order[count - 1]]]
        if (scores[order[1:]] == scores[order[:-1]]).any():
            by_id = order[np.array(self.ids.take(rows[order]), object).argsort()]
            order = by_id[np.argsort(-scores[by_id], kind="stable")]
        return rows[order[:count]], scores[order[:count]]
