"""Searches for settings on validation, with Optuna."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from nextpick.errors import DataError, ModelError
from nextpick.terms import TASKS, Device, Task
from nextpick_training.data.dataset import Dataset
from nextpick_training.evaluation.validation import Validation, objective
from nextpick_training.fitting.geometry import GeometryFitter
from nextpick_training.fitting.pipeline import trainable_tasks
from nextpick_training.fitting.schedule import Schedule, Step
from nextpick_training.fitting.split import Split, split_data
from nextpick_training.settings import TrainConfig

_SHARED = {
    "learning_rate": FloatDistribution(0.004, 0.15, log=True),
    "negatives": IntDistribution(32, 512, log=True),
    "negative_power": FloatDistribution(0, 1),
    "user_power": FloatDistribution(0, 0.8),
}
SPACES: dict[Task, dict[str, BaseDistribution]] = {
    "items": {
        **_SHARED,
        "layers": IntDistribution(1, 4),
        "beta": FloatDistribution(0.1, 0.5, log=True),
        "node_dropout": FloatDistribution(0, 0.6),
    },
    "bundles": {
        **_SHARED,
        "own_weight": FloatDistribution(0, 0.5),
        "dropout": FloatDistribution(0, 0.5),
        "hidden_share": FloatDistribution(0.05, 0.6),
        "l2": FloatDistribution(1e-3, 0.5, log=True),
    },
}


class Trial(NamedTuple):
    task: Task
    number: int
    """0 is the defaults."""
    objective: float
    best_objective: float


def tune(
    data: Dataset,
    seconds: float,
    only: Task | None,
    seed: int,
    device: Device,
    report: Callable[[Trial], None],
) -> dict[Task, dict[str, Any]]:
    """Each task's best settings. ``report`` is told of each trial that finishes.

    The first trial is the defaults and always runs to its end, so the result is never worse.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    end = time.monotonic() + seconds
    split = split_data(data, TASKS, seed)
    tasks = [task for task in trainable_tasks(split.training.shop, only) if task in split.held_out]
    if not tasks:
        raise DataError("there are too few pairs to hold any out, so there is nothing to tune on")
    best = {}
    for n_done, task in enumerate(tasks):
        share_of_time = (end - time.monotonic()) / (len(tasks) - n_done)
        best[task] = _search(task, split, time.monotonic() + share_of_time, seed, device, report)
    return best


def _search(
    task: Task,
    split: Split,
    until: float,
    seed: int,
    device: Device,
    report: Callable[[Trial], None],
) -> dict[str, Any]:
    cut = split.cuts[task]
    validation = Validation(cut.before.facts(), task, split.held_out[task], device)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=5)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    shop = split.training.shop
    study.enqueue_trial(TrainConfig().for_size(shop).of(task).model_dump(include=set(SPACES[task])))
    while not study.trials[0].state.is_finished() or time.monotonic() < until:
        trial = study.ask(SPACES[task])
        is_defaults = trial.number == 0
        settings = TrainConfig.model_validate({task: trial.params}).for_size(shop).for_paper()
        schedule = Schedule(math.inf if is_defaults else until)
        geometry = GeometryFitter(task, settings, seed, device, schedule.has_time)
        step = Step("a trial", 0)
        try:
            with schedule.doing(step):
                learned = geometry.validated(cut.before, validation).embeddings
        except ModelError:
            if is_defaults:
                raise
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            continue
        if step.was_cut_short:
            break
        value = objective(validation.of(learned))
        study.tell(trial, value)
        report(Trial(task, trial.number, value, study.best_value))
    return study.best_params
