"""Fits a task's boxes or vectors: until validation stops improving, and then on all the data."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from nextpick.model.learned import Embeddings
from nextpick.terms import Device, Task
from nextpick_training.data.dataset import Dataset
from nextpick_training.evaluation.validation import Validation, objective
from nextpick_training.fitting.learner import repeatable
from nextpick_training.fitting.team import Team
from nextpick_training.models.shcbr.ensemble import average
from nextpick_training.settings import TrainConfig

_SEED_STRIDE = 7919 << 20
"""Between the seeds of one model's runs, so that they meet no other seed's runs."""
_LEAST_GAIN = 0.02
"""A smaller gain, as a share, is within the noise of validation and not worth waiting for."""
_FEWEST_FURTHER_EPOCHS = 10


class Fitted(NamedTuple):
    embeddings: Embeddings
    metrics: dict[str, Any]


@dataclass
class GeometryFitter:
    task: Task
    settings: TrainConfig
    seed: int
    device: Device
    has_time: Callable[[], bool]
    """Asked before each epoch. Once it has said no, it keeps to that."""
    warm_start: bool = False
    """Whether ``final`` goes on from the weights of ``validated``. It needs the same nodes."""
    _validated_runs: list[Team] = field(default_factory=list)

    def validated(self, data: Dataset, validation: Validation) -> Fitted:
        """With the number of ``epochs`` that was best, and the ``curve`` that shows it."""
        with self._team(data, number=0) as team:
            metrics = self._learn_until_no_gain(team, validation)
            runs = [team.finish()]
        teams = [team]
        while len(runs) < self.settings.runs(self.task) and self.has_time():
            with self._team(data, number=len(runs)) as team:
                if self._learn(team, metrics["epochs"]):
                    team.keep_best()
                    runs.append(team.finish())
                    teams.append(team)
        if self.warm_start:
            self._validated_runs = teams
        return Fitted(average(runs), metrics)

    def final_epochs(self, epochs: int) -> int:
        """How many each run of ``final`` needs, where a fit from the start takes ``epochs``."""
        if not self._validated_runs:
            return epochs
        return min(max(epochs // 3, _FEWEST_FURTHER_EPOCHS), epochs)

    def final(self, data: Dataset, epochs: int) -> Embeddings:
        """Each run goes on from a validated one, if there are any."""
        n_runs = len(self._validated_runs) or self.settings.runs(self.task)
        runs: list[Embeddings] = []
        while len(runs) < n_runs and (not runs or self.has_time()):
            with self._team(data, number=len(runs)) as team:
                if self._learn(team, epochs) or not runs:
                    runs.append(team.finish())
        return average(runs)

    @contextmanager
    def _team(self, data: Dataset, number: int) -> Iterator[Team]:
        """Of the run with this number."""
        seed = self.seed + number * _SEED_STRIDE
        device = torch.device(self.device)
        earlier = self._validated_runs.pop(0) if self._validated_runs else None
        with repeatable(seed, device):
            team = Team(self.task, data, self.settings, device, seed, earlier)
            del earlier  # Its weights are as large as the model.
            yield team

    def _learn(self, team: Team, epochs: int) -> bool:
        """Whether there was time for them all."""
        while team.epochs < epochs and self.has_time():
            team.epoch()
        return team.epochs == epochs

    def _learn_until_no_gain(self, team: Team, validation: Validation) -> dict[str, Any]:
        settings = self.settings.of(self.task)
        curve = []
        best_objective = objective_to_beat = -1.0
        best_epoch = last_gain_epoch = 0
        for epoch in range(1, settings.max_epochs + 1):
            loss = team.epoch()
            is_last = epoch == settings.max_epochs or not self.has_time()
            if epoch % settings.check_every and not is_last:
                continue
            figures = validation.of(team.embeddings())
            curve.append({"epoch": epoch, "loss": loss, **figures})
            value = objective(figures)
            if value > best_objective:
                team.keep_best()
                best_objective = value
                best_epoch = epoch
            if value > objective_to_beat:
                objective_to_beat = value * (1 + _LEAST_GAIN)
                last_gain_epoch = epoch
            if is_last or epoch - last_gain_epoch >= settings.patience:
                break
        return {"epochs": best_epoch, "curve": curve}
