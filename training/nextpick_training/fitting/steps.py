"""The steps of a run, with their forecasts.

The seconds are those of one thread of a slow machine, and ``benchmarks/steps.py`` prints
them beside the true ones. Only their proportions matter, since a schedule measures its own pace.
"""

import numpy as np

from nextpick.model.shop import Shop
from nextpick.terms import TASKS, Task
from nextpick_training.data.dataset import Dataset
from nextpick_training.fitting.schedule import Step
from nextpick_training.models.ranker.build import Design
from nextpick_training.settings import TrainConfig

_MILLION = 1e6
_COSTLY_SIGNALS = {
    "linear": 1.0,
    "linear_by_order": 1.0,
    "linear_with_content": 1.0,
    "two_steps": 0.3,
}
"""Those that a ranker can do without, the most useful first, and their costs beside the first's."""


def cutting(data: Dataset) -> Step:
    has_found = data.shop.found_bundles.any()
    seconds = _million_lines(data) * (3 if has_found else 0.4)
    return Step("cutting the data", seconds, is_optional=True)


def publishing(data: Dataset) -> Step:
    """With the gate, and the end of the process."""
    links = _million_links(data.shop, "items")
    return Step("publishing", 0.7 + 0.5 * _million_lines(data) + 0.15 * links)


class TaskSteps:
    """All that may be done for one task. No run does all of it."""

    def __init__(
        self, task: Task, data: Dataset, settings: TrainConfig, design: Design | None
    ) -> None:
        self._task = task
        self._runs = settings.runs(task)
        own = settings.of(task)
        shop = data.shop
        n_entries = len(shop.catalog(task))
        pairs = sum(len(shop.catalog(other).bought) for other in {"items", task}) / _MILLION
        users = len(shop.users) / _MILLION
        links = _million_links(shop, task)

        edges = pairs + len(shop.parts(task)) / _MILLION
        boxes = 0.01 + 0.6 * edges + 8 * (users + n_entries / _MILLION)
        self._epoch = boxes * own.dimension / 64 * (1 if task == "items" else 0.4)
        check = 0.03 + min(len(shop.users), 3_000) * (2e-5 + 4e-9 * n_entries)

        names = [signal.name for signal in design.signals] if design else []
        linear = 1.1 * min(n_entries / 3_000, 1) ** 2 + 2 * pairs + 0.1 * links
        self.cheap_signals = self._step("signals", 0.05 + 1.5 * pairs + 0.05 * links)
        self.costly_signals = {
            name: self._step(f"the signal {name!r}", cost * linear, is_optional=True)
            for name, cost in _COSTLY_SIGNALS.items()
            if name in names
        }
        self.joining = self._step("joining the signals", 0.05 + 0.12 * links)
        self.signals = [self.cheap_signals, *self.costly_signals.values(), self.joining]
        self.crowding = self._step("spreading the product pages' lists", 2 * check, True)

        # The ranker's samples are capped, and a large shop fills them in fewer backtests.
        has_found = shop.found_bundles.any()
        examples = min(10 * pairs + 150 * users, 6) * (0.6 if has_found else 1)
        backtest = sum(step.usual for step in self.signals) + examples
        learning = 0.2 + 1.3 * examples
        n_backtests = 3 if has_found or users > 0.025 else 6
        label = f"{task}: the ranker's networks"
        self.validated_networks = Step(
            label, backtest, n_backtests, backtest, learning + backtest + 12 * check
        )
        self.unvalidated_networks = Step(
            label, backtest, n_backtests - 1, backtest, learning, is_optional=True
        )
        self.refreshing = self._step("learning from the new orders", 0.1 + examples / 4, True)

        epochs = min(int(np.clip(25 / max(pairs, 0.01), 40, 120)), own.max_epochs)
        self.validating = self._geometry("validating", epochs, check / own.check_every)
        self.scoring = self._step("scoring", 4 * check)
        self.final_fit = self.final_fit_of(epochs // 3)
        self.checks = self._step("measuring", 2 * check), self._step("checking", 3 * check)

    def final_fit_of(self, epochs: int) -> Step:
        return self._geometry("final fit", epochs, 0)

    def _geometry(self, label: str, epochs: int, check: float) -> Step:
        label = f"{self._task}: {label}"
        start = 0.05 + 1.5 * self._epoch
        return Step(label, start, self._runs * epochs, self._epoch + check, self._epoch / 2)

    def _step(self, label: str, seconds: float, is_optional: bool = False) -> Step:
        return Step(f"{self._task}: {label}", seconds, is_optional=is_optional)


def _million_lines(data: Dataset) -> float:
    return sum(len(data.interactions[task]) for task in TASKS) / _MILLION


def _million_links(shop: Shop, task: Task) -> float:
    """In one signal."""
    catalog = shop.catalog(task)
    return min(200 * len(catalog), max(8_000_000, 16 * len(catalog))) / _MILLION
