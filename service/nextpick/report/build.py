"""The report, from the log of lists and the live state."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import numpy as np

from nextpick.live.location import require_store
from nextpick.live.log import Log
from nextpick.live.showings.log import read_showings
from nextpick.live.showings.rows import NOBODY
from nextpick.live_schema.report import Report
from nextpick.model.shop import Shop
from nextpick.report.activity import RecordedActivity
from nextpick.report.assignment import Assignment
from nextpick.report.attribution import credit
from nextpick.report.outcomes import experiment_report
from nextpick.report.products import products_in
from nextpick.report.returns import Line, less_returns
from nextpick.report.rows import Place, Tally, count_lists
from nextpick.store.experiment import Experiment
from nextpick.store.store import Store


class _Lists(NamedTuple):
    """All that a report needs of the log of lists."""

    counts: Counter[Place]
    lost: int
    interruptions: int
    assignment: Assignment | None = None
    without_user: int = 0
    """Of the experiment's."""


def build_report(store: Store, state_url: str | None = None, shop: Shop | None = None) -> Report:
    """It only reads. ``shop`` is the active version's, for a caller who has it loaded."""
    require_store(store)
    experiment = next(iter(store.experiments()), None)
    # The lists are a few large arrays, which need no GIL, and the events are many small objects.
    with ThreadPoolExecutor(1, "report-lists") as thread, closing(Log(store, state_url)) as log:
        reading = thread.submit(_read_lists, store, state_url, experiment)
        shop = shop or (store.load_shop() if store.history() else Shop.empty())
        product_of = products_in(shop, log)
        activity = RecordedActivity(log, shop)

        tally = Tally()
        n_stray_clicks = 0
        for (origin, day), count in activity.count_clicks().items():
            if origin:
                tally.add_clicks((origin, day), count)
            else:
                n_stray_clicks += count

        purchases: dict[str, Sequence[Line]] = {}
        n_unpriced = 0
        for buyer in activity.buyers():
            kept = less_returns(buyer.purchases, buyer.returns)
            for credited in credit(buyer.clicks, kept, product_of) if buyer.clicks else ():
                tally.add_purchase(credited)
                n_unpriced += not credited.has_price
            if experiment and buyer.user_id:
                purchases[buyer.user_id] = kept
        lists = reading.result()

    for place, count in lists.counts.items():
        tally.add_lists(place, count)
    placements, days = tally.rows()
    tested = None
    if experiment and lists.assignment:
        assignment = lists.assignment.merged(activity.accounts)
        tested = experiment_report(experiment, assignment, purchases, lists.without_user)
    return Report(
        simulated=store.is_simulated(),
        placements=placements,
        days=days,
        experiment=tested,
        lost_lists=lists.lost,
        interruptions=lists.interruptions,
        warnings=_warnings(lists, n_stray_clicks, n_unpriced),
    )


def _read_lists(store: Store, state_url: str | None, experiment: Experiment | None) -> _Lists:
    showings = read_showings(store, state_url)
    lists = _Lists(count_lists(showings), showings.lost, showings.interruptions)
    if not experiment:
        return lists
    in_experiment = np.array([own.experiment == experiment.id for own in showings.labels], np.bool_)
    userless = np.flatnonzero(showings.users == NOBODY)
    shed = userless[in_experiment[showings.codes[userless]]]
    assignment = Assignment.of(showings, experiment.id)
    return lists._replace(assignment=assignment, without_user=int(showings.counts[shed].sum()))


def _warnings(lists: _Lists, n_stray_clicks: int, n_unpriced: int) -> list[str]:
    counted = {
        "Credited purchases that have no price, and so add no revenue": n_unpriced,
        "Clicks that are left out, since they have no valid recommendation_id": n_stray_clicks,
        "Lists that were shown and could not be recorded": lists.lost,
        "Times that a worker was killed, and may have lost a second of lists": lists.interruptions,
    }
    return [f"{what}: {count:,}." for what, count in counted.items() if count]
