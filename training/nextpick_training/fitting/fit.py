"""Fits one task, in one of two ways.

A *whole* fit validates a geometry and a ranker on a cut, and then fits again on all the data. A
*direct* fit does only the latter. It serves an update, a budget that is too small for a whole
fit, and a shop that is too small to cut.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from nextpick.model.learned import Embeddings
from nextpick.model.ranker import ListKind, Network
from nextpick.terms import Task
from nextpick_training.evaluation.validation import Validation, without_overlap_cap
from nextpick_training.fitting.final_check import FinalCheck
from nextpick_training.fitting.geometry import Fitted, GeometryFitter
from nextpick_training.fitting.ranker import Outline, RankerFitter, spread_of, unlearned_networks
from nextpick_training.fitting.run import Run
from nextpick_training.fitting.schedule import Step
from nextpick_training.fitting.signals import Signals, build_signals
from nextpick_training.fitting.steps import TaskSteps
from nextpick_training.fitting.update import Inheritance
from nextpick_training.models.ranker.crowding import with_crowding
from nextpick_training.models.ranker.records import Records

_Networks = Callable[[float], dict[ListKind, Network]]
"""Gives them for a geometry whose scores have this spread."""


class Fitter:
    """Making one plans a whole fit. ``inherit`` and ``shorten`` plan a direct one in its place."""

    def __init__(self, run: Run, task: Task) -> None:
        self.task = task
        self._run = run
        self._schedule = run.schedule
        self._settings = run.settings.of(task)
        self._data = run.final_data_for(task)
        self.outline = Outline.of(self._data, task) if self._settings.blend else None
        # Bundles are found anew at each cut, so validation's may be other ones, or none at all.
        warm_start = not self._data.shop.found_bundles.any()
        self._geometry = GeometryFitter(
            task, run.settings, run.seed, run.device, run.schedule.has_time, warm_start
        )
        self._inheritance: Inheritance | None = None
        self._signals: Signals | None = None
        self._is_whole = True
        self._was_shortened = False
        self._spread = 1.0

        steps = TaskSteps(
            task, self._data, run.settings, self.outline.design if self.outline else None
        )
        self._steps = steps
        self._final_fit = steps.final_fit
        self._whole_steps = [steps.validating, steps.scoring]
        if run.refit:
            self._whole_steps += [steps.final_fit, *steps.checks]
        if self.outline:
            self._whole_steps.append(steps.validated_networks)
            self._schedule.plan(*steps.signals, steps.crowding)
        self._schedule.plan(*self._whole_steps)

    def inherit(self, inheritance: Inheritance) -> None:
        self._inheritance = inheritance
        # Beside a ranker, later epochs add too little to be worth an update's time.
        most_epochs = self._unvalidated_epochs if self.outline else inheritance.epochs
        self._plan_direct_fit(min(inheritance.epochs, most_epochs))
        if self._can_refresh:
            self._schedule.plan(self._steps.refreshing)

    def set_validation_optional(self, is_optional: bool) -> None:
        """While it is, other steps leave no time for it."""
        for step in self._whole_steps:
            step.is_optional = is_optional and step is not self._final_fit

    def shorten(self) -> None:
        """Give up validation, for lack of time."""
        if self._is_whole:
            self._was_shortened = True
            self._plan_direct_fit(self._unvalidated_epochs)
            if self.outline:
                self._schedule.plan(self._steps.unvalidated_networks)

    def build_signals(self) -> Signals | None:
        """Of all the data, unless they have been built. Otherwise the fit builds them last."""
        if self.outline and not self._signals:
            records = Records(self._data, self.task, self.outline.words)
            self._signals = build_signals(records, self.outline.design, self._steps, self._schedule)
        return self._signals

    def fit(self) -> Fitted:
        if self._is_whole and self.task not in self._run.split.cuts:
            self._plan_direct_fit(self._unvalidated_epochs)
        learned, metrics = self._fit_whole() if self._is_whole else self._fit_directly()
        if metrics.get("blend"):
            metrics["blend"] = metrics["blend"] | {"spread": self._spread}
        if cut_short := self._cut_short():
            metrics["cut_short"] = cut_short
        return Fitted(learned, metrics)

    @property
    def _unvalidated_epochs(self) -> int:
        return min(self._settings.unvalidated_epochs, self._settings.max_epochs)

    @property
    def _can_refresh(self) -> bool:
        """Times tell which orders are new. Found bundles that were not found again have none."""
        return bool(self.outline and self.outline.design.has_times and not self.outline.has_found)

    def _plan_direct_fit(self, epochs: int) -> None:
        self._is_whole = False
        self._epochs = epochs
        self._final_fit = self._steps.final_fit_of(epochs)
        self._schedule.drop(*self._whole_steps)
        self._schedule.plan(self._final_fit)

    def _fit_whole(self) -> Fitted:
        run = self._run
        doing = self._schedule.doing
        cut = run.split.cuts[self.task]
        validation = Validation(
            cut.before.facts(), self.task, run.split.held_out[self.task], run.device
        )
        with doing(self._steps.validating):
            learned, metrics = self._geometry.validated(cut.before, validation)
            metrics |= {"unblended": validation.of(learned), "blend": None}
        ranker = self._ranker_fitter()
        if ranker:
            with doing(self._steps.validated_networks):
                learned, ranker_metrics = ranker.fit(learned, run.refit)
            metrics |= ranker_metrics
        with doing(self._steps.scoring):
            metrics |= _validation_metrics(learned, validation)
        networks = ranker.networks if ranker else None
        if not run.refit:
            return Fitted(self._with_ranker(learned, networks), metrics)

        measuring, checking = self._steps.checks
        with doing(measuring):
            check = FinalCheck(validation, cut.before, learned, self._data.shop)
        del learned  # The final fit needs its memory.
        epochs = self._geometry.final_epochs(metrics["epochs"])
        self._final_fit.rounds = epochs * run.settings.runs(self.task)
        final = self._with_ranker(self._fit_geometry(epochs), networks)
        with doing(checking):
            metrics["final_fit"] = check.of(final)
        return Fitted(final, metrics)

    def _fit_directly(self) -> Fitted:
        inherited = self._inheritance
        networks: _Networks | None = None
        if inherited and self._signals and not self._signals.are_complete:
            inherited = None
            self._was_shortened = True
            self._schedule.give_up(self._steps.refreshing, self._steps.validated_networks)
        elif inherited:
            networks = self._refreshed(inherited).networks_for
        elif self._was_shortened:
            networks = self._unvalidated_networks()
        learned = self._with_ranker(self._fit_geometry(self._epochs), networks)
        epochs = min(self._epochs, self._final_fit.rounds_begun)
        if inherited:
            return Fitted(learned, inherited.metrics | {"epochs_run": epochs})
        return Fitted(learned, {"epochs": epochs})

    def _refreshed(self, inherited: Inheritance) -> Inheritance:
        step = self._steps.refreshing
        if not (self._can_refresh and self._schedule.admits(step)):
            return inherited
        with self._schedule.doing(step):
            return inherited.refreshed(self._data, self._run.seed)

    def _unvalidated_networks(self) -> _Networks | None:
        step = self._steps.unvalidated_networks
        if not (self._signals and self._schedule.admits(self._run.cutting, step)):
            return None
        if not self._signals.are_complete:
            self._schedule.give_up(step)
            return None
        if not (ranker := self._ranker_fitter()):
            self._schedule.drop(step)
            return None
        with self._schedule.doing(step):
            ranker.fit_unvalidated(self._run.refit)
        return ranker.networks

    def _ranker_fitter(self) -> RankerFitter | None:
        cut = self._run.split.cuts.get(self.task)
        if self.outline is None or cut is None:
            return None
        return RankerFitter(self.outline, cut, self._run.seed, self._schedule.has_time)

    def _fit_geometry(self, epochs: int) -> Embeddings:
        with self._schedule.doing(self._final_fit):
            return self._geometry.final(self._data, epochs)

    def _with_ranker(self, learned: Embeddings, networks: _Networks | None) -> Embeddings:
        """Without ``networks``, the signals count as they do in the prior."""
        signals = self.build_signals()
        if signals is None:
            return learned
        built = signals.built
        networks = networks or partial(unlearned_networks, built, self.task)
        self._spread = spread_of(learned, self._data, self.task)
        ranked = built.joined_to(learned, networks(self._spread))
        if not self._schedule.admits(self._steps.crowding):
            return ranked
        with self._schedule.doing(self._steps.crowding):
            shop = without_overlap_cap(self._data.facts())
            return with_crowding(ranked, shop, self.task, self._run.seed)

    def _cut_short(self) -> list[str]:
        """In words, what there was too little time for."""
        steps = self._steps
        parts: dict[str, Sequence[Step]] = {
            "signals": steps.signals,
            "the ranker's networks": [steps.validated_networks, steps.unvalidated_networks],
            "learning from the new orders": [steps.refreshing],
            "epochs": [steps.validating, self._final_fit],
            "variety across product pages": [steps.crowding],
        }
        names = [name for name, own in parts.items() if any(step.was_cut_short for step in own)]
        return ["validation", *names] if self._was_shortened else names


def _validation_metrics(learned: Embeddings, validation: Validation) -> dict[str, Any]:
    steady = validation.without_surges()
    return {
        "validation_users": len(validation.users),
        "validation": validation.of(learned),
        "popularity": validation.of_popularity(learned),
        "surge_share": 1 - (len(steady.held_out) if steady else 0) / len(validation.held_out),
        "without_surges": steady
        and {"validation": steady.of(learned), "popularity": steady.of_popularity(learned)},
    }
