"""Rows and scores as results, with ids and titles, and with the details that are asked for."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import numpy as np

from nextpick.arrays import Longs, Rows
from nextpick.engine.catalog.attributes import numbers_or_none
from nextpick.engine.catalog.live_catalog import LiveCatalog
from nextpick.engine.scoring.profiles import CodeLists
from nextpick.engine.stages.bundle_contents import BundleContents
from nextpick.model.links import Links
from nextpick.schema import Listing, Result
from nextpick.search.scan import Ranking
from nextpick.terms import Task


class Describe:
    def __init__(self, task: Task, catalog: LiveCatalog, contents: BundleContents) -> None:
        self._task = task
        self._catalog = catalog
        self._contents = contents
        self._has_found = task == "bundles" and bool(catalog.shop.found_bundles.any())

    def __call__(
        self, ranking: Ranking, requests: Sequence[Listing], profiles: CodeLists
    ) -> list[list[Result]]:
        ids = self._catalog.ids[self._task].take(ranking.rows)
        titles = self._catalog.titles(self._task, ranking.rows, ids)
        results: list[Result] = [
            {"id": id, "score": score, "title": title} if title else {"id": id, "score": score}
            for id, score, title in zip(ids, ranking.scores.tolist(), titles, strict=True)
        ]
        has_details = any(request.details for request in requests)
        contents = None
        if self._has_found or (has_details and self._task == "bundles"):
            contents = self._contents.of(ranking, requests, profiles)
        if has_details:
            is_detailed = np.repeat([own.details for own in requests], np.diff(ranking.starts))
            self._add_attributes(results, ranking.rows, np.flatnonzero(is_detailed), contents)
        if contents is not None:
            self._contents.add_to(results, ranking, requests, contents)
        return [results[start:stop] for start, stop in pairwise(ranking.starts.tolist())]

    def _add_attributes(
        self, results: list[Result], rows: Rows, places: Longs, contents: Links | None
    ) -> None:
        """To the results at ``places``."""
        fields = cast(list[dict[str, Any]], [results[place] for place in places.tolist()])
        for name, column in self._catalog.attributes[self._task].items():
            values: Sequence[float | str | None]
            if name == "price" and contents is not None and self._contents.have_choices:
                values = numbers_or_none(self._contents.prices(rows, contents)[places])
            else:
                values = column.at(rows[places])
            for result, value in zip(fields, values, strict=True):
                if value is not None:
                    result[name] = value
