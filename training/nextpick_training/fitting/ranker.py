"""Fits a task's ranker: on earlier cuts of the data, against the geometry, and on the last cut."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nextpick.arrays import Bools
from nextpick.engine import Engine
from nextpick.model.learned import Embeddings
from nextpick.model.model import Model
from nextpick.model.ranker import ENTRY_FEATURES, ListKind, Network
from nextpick.terms import Task
from nextpick_training.data.dataset import Dataset
from nextpick_training.evaluation.metrics import without_geometry
from nextpick_training.fitting.backtest import FEWEST_EXAMPLES, MOST_SHOPPERS, Backtest
from nextpick_training.fitting.cuts import (
    Cut,
    cut_at_random,
    cut_in_time,
    cut_last_steps,
    cut_users,
)
from nextpick_training.models.ranker.build import Built, Design, build_ranker
from nextpick_training.models.ranker.content_index import EntryWords
from nextpick_training.models.ranker.gradient import Sample
from nextpick_training.models.ranker.networks import NetworkLearner
from nextpick_training.models.ranker.records import Records
from nextpick_training.models.ranker.rules import inputs_allowed, with_rules
from nextpick_training.models.ranker.samples import sample_of
from nextpick_training.models.ranker.stacking import Balance, find_balance
from nextpick_training.terms import Measure
from nextpick_training.threads import in_threads

MEASURES: dict[ListKind, Measure] = {
    "new_to_them": "next_item",
    "next_order": "next_order",
    "cart": "cart",
    "first_look": "first_look",
}
"""Whose examples each network learns from."""
_AT_EACH_CUT: dict[ListKind, int] = {
    "new_to_them": MOST_SHOPPERS,
    "next_order": 12_000,
    "cart": 4_000,
}
_OF_VISITORS: dict[ListKind, int] = {"first_look": 8_000}
"""The most examples."""
_MOST_CUTS = 4
_MOST_CUTS_WITH_FOUND = 2
_ENOUGH_EXAMPLES = 30_000
_ENOUGH_VISITORS = 5_000
_FEW_ACTIVE = 0.15
_MOST_STACKED = 2_000
_HIDDEN_SHARE = 0.1
_LEAST_REPEAT_SHARE = 0.01
_EPOCHS = 8
_FIRST_LOOK_BALANCE = Balance(geometry_weight=0.1, logit_weight=1.0, floor=-12.0)
"""For items it is not learned, since a box that is made from one item favours best-sellers."""
_UNVALIDATED_BALANCE = Balance(geometry_weight=0.2, logit_weight=1.0, floor=-12.0)


class Outline(NamedTuple):
    """What all of a shop's data supports, for one task. It is the same at every cut."""

    task: Task
    design: Design
    kinds: list[ListKind]
    words: EntryWords | None
    """``None`` with found bundles, since each cut has its own."""
    has_found: bool
    has_content: bool

    @classmethod
    def of(cls, data: Dataset, task: Task) -> "Outline":
        records = Records(data, task)
        return cls(
            task,
            Design.of(records),
            _supported_kinds(records),
            words=None if records.has_found else records.words,
            has_found=records.has_found,
            has_content=records.has_content and not records.has_found,
        )

    def summary(self) -> dict[str, Any]:
        """Networks suit any data of which this is the same."""
        signals = [signal.name for signal in self.design.signals]
        return {"kinds": self.kinds, "signals": signals, "sums": self.design.summed.tolist()}


class RankerFitter:
    def __init__(
        self, outline: Outline, validation: Cut, seed: int, has_time: Callable[[], bool]
    ) -> None:
        """``has_time`` is asked before each backtest that the fit can do without."""
        self._outline = outline
        self._validation_cut = validation
        self._task = outline.task
        self._seed = seed
        self._has_time = has_time
        self._random = np.random.default_rng(seed)
        self._has_found = outline.has_found
        self._words = outline.words
        self._design = outline.design
        self._has_content = outline.has_content
        self._names = self._design.feature_names()
        self._kinds = outline.kinds
        self._samples = defaultdict[ListKind, list[Sample]](list)
        self._learners: dict[ListKind, NetworkLearner] = {}
        self._balances: dict[ListKind, Balance] = {}

    def fit(self, learned: Embeddings, refit: bool) -> tuple[Embeddings, dict[str, Any]]:
        """``learned`` knows only what came before validation. So does the result, which comes with
        its figures. With ``refit``, the networks then learn from validation too."""
        self._learn_from_earlier_cuts()
        ranked, lists = self._validate(learned, refit)
        # A hidden bundle would keep the vector that its sales gave it, so only items are scored.
        if self._has_content and self._task == "items" and self._has_time():
            assert ranked.ranker
            backtest = self._backtest(self._validation_cut, _HIDDEN_SHARE)
            networks = ranked.ranker.networks
            lists |= backtest.scores(backtest.engine(learned, networks), ["new_products"])
            self._collect(backtest, _AT_EACH_CUT if refit else {})
        if refit:
            self._learn(_AT_EACH_CUT, _EPOCHS / 3, rate=0.004)
        self._samples.clear()

        used = {name.partition(".")[0] for name in self._names if "." in name}
        blend = {
            "signals": sorted(used),
            "balances": {kind: own._asdict() for kind, own in self._balances.items()},
            "outline": self._outline.summary(),
        }
        return ranked, {"blend": blend, "lists": lists}

    def fit_unvalidated(self, refit: bool) -> None:
        """For lack of time. It needs no geometry. With ``refit``, validation's cut comes first."""
        if refit:
            self._collect_at(self._validation_cut, _HIDDEN_SHARE, _AT_EACH_CUT)
        self._learn_from_earlier_cuts()
        self._samples.clear()
        self._balances = {
            kind: _FIRST_LOOK_BALANCE if kind == "first_look" else _UNVALIDATED_BALANCE
            for kind in self._learners
        }

    def networks(self, spread: float) -> dict[ListKind, Network]:
        """The fitted ones, beside a geometry whose scores have this spread."""
        networks = {
            kind: balance.applied_to(self._learners[kind].network(), spread)
            for kind, balance in self._balances.items()
        }
        return with_rules(networks, self._names, spread)

    def _validate(self, learned: Embeddings, refit: bool) -> tuple[Embeddings, dict[str, Any]]:
        """Weigh the networks against the geometry, and score each kind of list."""
        cut = self._validation_cut
        records = Records(cut.before, self._task, self._words)
        as_shipped = build_ranker(records, self._design, records.is_new)
        backtest = Backtest.of(cut, self._task, as_shipped)
        spread = spread_of(learned, cut.before, self._task)
        self._balances = self._find_balances(backtest, learned, spread)
        engine = backtest.engine(learned, self.networks(spread))
        measures = [MEASURES[kind] for kind in self._kinds if kind != "new_to_them"]
        if self._design.has_times:
            measures.insert(0, "next_item")
        lists = backtest.scores(engine, ["new_to_them", *measures])

        if refit and self._has_time():
            is_new = _one_of_a_kind(cut, self._task) & records.is_new
            built = build_ranker(records, self._design, is_new, as_shipped.ranker.neighbours)
            self._collect(replace(backtest, built=built), _AT_EACH_CUT)
        return engine.model.embeddings[self._task], lists

    def _learn_from_earlier_cuts(self) -> None:
        data = self._validation_cut.before
        earliest = data if self._validation_cut.time is not None else None
        most_cuts = _MOST_CUTS_WITH_FOUND if self._has_found else _MOST_CUTS
        for number in range(1, most_cuts + 1):
            if self._samples and not self._has_time():
                break
            seed = self._seed + (number << 32)
            cut = earliest and cut_in_time(earliest, self._task, seed)
            earliest = cut.before if cut else None
            cut = cut or cut_at_random(data, self._task, seed)
            self._collect_at(cut, _HIDDEN_SHARE if number % 2 else 0, _AT_EACH_CUT)
            is_large = len(np.unique(cut.later.users)) > MOST_SHOPPERS
            if is_large or _count(self._samples["new_to_them"]) >= _ENOUGH_EXAMPLES:
                break
        if (
            self._validation_cut.time is not None
            and _active_share(self._validation_cut, self._task) < _FEW_ACTIVE
        ):
            # Cuts in time then show too few of the users, so each is cut at a time of their own.
            cut = self._validation_cut
            for _ in range(2):
                if not self._has_time():
                    break
                cut = cut_last_steps(cut.before, self._task, self._seed)
                self._collect_at(cut, _HIDDEN_SHARE, _AT_EACH_CUT)
        for number in range(most_cuts):
            if not self._has_time():
                break
            visitors = cut_users(data, self._task, self._seed, number)
            self._collect_at(visitors, _HIDDEN_SHARE, _OF_VISITORS)
            if _count(self._samples["first_look"]) >= _ENOUGH_VISITORS:
                break
        self._learn(_AT_EACH_CUT | _OF_VISITORS, _EPOCHS, rate=0.01)

    def _backtest(self, cut: Cut, hidden_share: float) -> Backtest:
        """Some of the entries lose all their past, so that the networks meet new ones.

        Only those count as new. Nobody knows which of the unsold entries existed at the cut, and to
        take those that sold later would teach that everything new sells. That is so only where each
        product is one of a kind.
        """
        table = cut.before.interactions[self._task]
        is_sold = cut.before.shop.catalog(self._task).popularity() > 0
        is_hidden = is_sold & (self._random.random(len(is_sold)) < hidden_share * self._has_content)
        is_new = is_hidden | _one_of_a_kind(cut, self._task)
        if is_hidden.any():
            kept = table[~is_hidden[table.entries]]
            cut = cut._replace(before=cut.before.with_interactions(self._task, kept))
        records = Records(cut.before, self._task, self._words)
        built = build_ranker(records, self._design, is_new & records.is_new)
        # By its own sales, a best-seller's new colour would be rare, and so prized on every page.
        presumed_buyers = built.ranker.entries.features[:, ENTRY_FEATURES.index("buyers")]
        return Backtest.of(cut, self._task, built, presumed_buyers)

    def _collect_at(self, cut: Cut, hidden_share: float, counts: Mapping[ListKind, int]) -> None:
        """So early, there may be no bundles to find."""
        if len(cut.before.shop.catalog(self._task)):
            self._collect(self._backtest(cut, hidden_share), counts)

    def _collect(self, backtest: Backtest, counts: Mapping[ListKind, int]) -> None:
        no_geometry = without_geometry(backtest.shop, self._task)
        engine = backtest.engine(no_geometry, with_rules({}, self._names, spread=1.0))
        for kind in self._kinds:
            examples = backtest.examples.to_learn_from(MEASURES[kind], counts.get(kind, 0))
            samples = sample_of(engine.pipeline(self._task), kind, examples, self._random)
            self._samples[kind] += samples

    def _learn(self, kinds: Mapping[ListKind, int], epochs: float, rate: float) -> None:
        ready = [kind for kind in kinds if _count(self._samples[kind]) >= FEWEST_EXAMPLES]
        for kind in ready:
            sample = Sample.joined(self._samples[kind])
            self._samples[kind] = [sample]
            if kind not in self._learners and sample.gains.any():
                is_allowed = inputs_allowed(kind, self._names)
                self._learners[kind] = NetworkLearner(sample, is_allowed, *self._random.spawn(1))

        def learn(kind: ListKind) -> None:
            self._learners[kind].learn(self._samples[kind][0], epochs, rate)

        in_threads(learn, [kind for kind in ready if kind in self._learners])

    def _find_balances(
        self, backtest: Backtest, learned: Embeddings, spread: float
    ) -> dict[ListKind, Balance]:
        engine = backtest.engine(learned, with_rules({}, self._names, spread))
        pipeline = engine.pipeline(self._task)
        balances: dict[ListKind, Balance] = {}
        for kind, learner in self._learners.items():
            if kind == "first_look" and self._task == "items":
                balances[kind] = _FIRST_LOOK_BALANCE
                continue
            examples = backtest.examples.to_learn_from(MEASURES[kind], _MOST_STACKED)
            balances[kind] = find_balance(pipeline, kind, learner.network(), examples, spread)
        return balances


def unlearned_networks(built: Built, task: Task, spread: float) -> dict[ListKind, Network]:
    """With nothing to learn from, or no time: the signals count as they do in the prior."""
    if task == "bundles" and 2 * len(built.new_rows) > len(built.ranker.current_sales):
        # SHCBR knows a bundle by its items, and a few first sales say little beside that.
        spread /= 8
    return with_rules({}, built.ranker.feature_names(), spread)


def _supported_kinds(records: Records) -> list[ListKind]:
    kinds: list[ListKind] = ["new_to_them"]
    if records.repeat_share > _LEAST_REPEAT_SHARE:
        kinds.append("next_order")
    if records.has_found or (records.has_orders and records.task == "items"):
        kinds.append("cart")
    return [*kinds, "first_look"]


def _one_of_a_kind(cut: Cut, task: Task) -> Bools:
    """What sold after the cut, if most of those sales were of entries that never had before."""
    popularity = cut.before.shop.catalog(task).popularity()
    n_of_sold = np.count_nonzero(popularity[cut.later.entries])
    sold_later = np.zeros(len(popularity), np.bool_)
    sold_later[cut.later.entries] = 2 * n_of_sold < len(cut.later)
    return sold_later


def _active_share(cut: Cut, task: Task) -> float:
    """Of the users with several purchases before the cut, those who came back after it."""
    regulars = np.flatnonzero(cut.before.shop.catalog(task).bought.counts() > 1)
    return float(np.isin(regulars, cut.later.users).sum() / max(len(regulars), 1))


def spread_of(learned: Embeddings, data: Dataset, task: Task) -> float:
    return Engine(Model(data.facts(), {task: replace(learned, ranker=None)}), "cpu").spread(task)


def _count(samples: list[Sample]) -> int:
    return sum(len(sample.total_gains) for sample in samples)
