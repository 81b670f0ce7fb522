"""One model being trained, an epoch at a time."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextpick.arrays import Array, Floats
from nextpick.errors import ModelError
from nextpick.model.learned import Embeddings, Layer
from nextpick.terms import Task
from nextpick_training.distributed.draws import Draws
from nextpick_training.distributed.memory import in_a_file
from nextpick_training.distributed.share import Share
from nextpick_training.fitting.adam import Adam
from nextpick_training.fitting.loss import SampledLoss
from nextpick_training.models.boxgnn import BoxGNN, TagGraph
from nextpick_training.models.graph_model import GraphModel
from nextpick_training.models.shcbr.hypergraph import Hypergraph
from nextpick_training.models.shcbr.model import SHCBR
from nextpick_training.settings import TrainConfig


@contextmanager
def repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch, make it deterministic and keep it to float32. All is put back afterwards."""
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    deterministic: Any = torch.utils.deterministic
    usual_mode = torch.get_deterministic_debug_mode()
    was_filling = deterministic.fill_uninitialized_memory
    # use_deterministic_algorithms does the same, and takes seconds to import torch's compiler.
    torch.set_deterministic_debug_mode("error")
    deterministic.fill_uninitialized_memory = False
    try:
        with (
            torch.random.fork_rng([device] if device.type == "cuda" else []),
            torch.autocast(device.type, enabled=False),
            torch.enable_grad(),
        ):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_deterministic_debug_mode(usual_mode)
        deterministic.fill_uninitialized_memory = was_filling


class Learner:
    """An epoch is one step on all the data.

    Every step propagates over the whole graph, so small batches would make an epoch quadratic in
    the data. With one step it is linear, and each row gets as many updates in a large shop as in
    a small one.

    Each rank has a learner for its own users, and all of them must make the same calls.
    """

    def __init__(
        self,
        graph: TagGraph | Hypergraph,
        share: Share,
        settings: TrainConfig,
        device: torch.device,
        seed: int,
        earlier: "Learner | None" = None,
    ) -> None:
        """It goes on from the best weights of ``earlier``, which has the same nodes."""
        self._share = share
        self._draws = Draws(seed, device)
        self._task: Task
        model: GraphModel
        if isinstance(graph, TagGraph):
            self._task = "items"
            model = BoxGNN(graph, share, settings.items, self._draws)
        else:
            self._task = "bundles"
            model = SHCBR(graph, share, settings.bundles, self._draws)
        task_settings = settings.of(self._task)
        self._averaging = task_settings.averaging
        self._is_warm = earlier is not None
        if earlier:
            model.load_state_dict(earlier._best_weights())
        else:
            model.start()
        self.model = model
        self._loss = SampledLoss(model.targets, model.n_entries, share, task_settings, device)
        rates = model.rates(task_settings.learning_rate)
        n_targets = sum(share.group.counts(len(model.targets)))
        # A row's gradient shrinks as the data grows, and ε must shrink with it.
        self._optimiser = Adam(rates, epsilon=5e-4 / n_targets)
        averaged = {own.weights for own in rates if own.is_averaged}
        self._average = {
            name: weights.detach().clone()
            for name, weights in model.named_parameters()
            if weights in averaged
        }
        self._best: dict[str, Array] = {}
        self.epochs = 0

    def epoch(self) -> float:
        """Take one step, and return the loss before it."""
        table, chosen, penalty, _ = self.model.train()()
        loss = self._loss(table, self.model.geometry, chosen, self._draws.next())
        del table
        if penalty is not None:
            loss = loss + penalty
        self.epochs += 1
        value = self._share.group.add_up(loss.detach().clone()).item()
        self._require_below(value, math.inf)
        loss.backward()
        self._add_up_gradients()
        self._optimiser.step()
        # Random first weights are left out of the average. Trained ones steady it, while Adam's
        # first steps are still rough.
        step = 1 - self._averaging if self._is_warm else max(1 - self._averaging, 1 / self.epochs)
        for name, average in self._average.items():
            average.lerp_(self.model.get_parameter(name).detach(), step)
        return value

    def keep_best(self) -> None:
        """The moving average of the weights is the best so far. 16 bits are enough to keep it."""
        weights = self._weights().items()
        self._best = {name: in_a_file(own.half().numpy(force=True)) for name, own in weights}

    def embeddings(self) -> Embeddings:
        """What the moving average gives now, with nothing dropped or hidden.

        Rank 0 gets all the users, here and from ``finish``.
        """
        return self._with_all_users(self._embed(self._weights(), keep_layer=False))

    def finish(self) -> Embeddings:
        """What the best weights give, or else the latest, with the last layer.

        No epoch can follow. Only the best weights are kept, for a later learner.
        """
        del self._optimiser, self._loss
        self.model.load_state_dict(self._best_weights() or self._weights())
        self._average.clear()
        finished = self._embed({}, keep_layer=True)
        del self.model
        # The layer goes first and alone, so that a rank's part is let go before the next arrives.
        finished = replace(finished, layer=self._whole_layer(finished.layer))
        return self._with_all_users(finished)

    def _add_up_gradients(self) -> None:
        """Of what every rank has. The copies then take the same step, and stay alike."""
        node_tables = set(self.model.node_tables())
        for weights in self.model.parameters():
            if weights.grad is not None:
                is_by_node = weights in node_tables
                shared = self._share.shared_rows(weights.grad) if is_by_node else weights.grad
                self._share.group.add_up(shared)

    def _best_weights(self) -> dict[str, Tensor]:
        return {name: torch.tensor(own) for name, own in self._best.items()}

    def _weights(self) -> dict[str, Tensor]:
        return self.model.state_dict() | self._average

    @torch.no_grad()
    def _embed(self, weights: dict[str, Tensor], keep_layer: bool) -> Embeddings:
        model = self.model.eval()
        result = torch.func.functional_call(model, weights, (keep_layer,))
        table = result.table.cpu().numpy()
        size = torch.tensor(np.abs([table.min(), table.max()]).max()).nan_to_num(math.inf)
        self._require_below(self._share.group.take_extreme(size, greatest=True).item(), 1e4)
        n_users = len(self._share.users)
        return Embeddings(
            users=table[:n_users],
            entries=table[n_users : n_users + model.n_entries],
            trained=model.trained_users,
            geometry=model.geometry,
            layer=result.layer or Layer(),
        )

    def _with_all_users(self, own: Embeddings) -> Embeddings:
        gather = self._share.group.gather
        entries = self._apart(own.entries)
        return replace(own, users=gather(own.users), trained=gather(own.trained), entries=entries)

    def _whole_layer(self, own: Layer) -> Layer:
        users = self._share.group.gather(own.users)
        return replace(own, users=users, items=self._apart(own.items), tags=self._apart(own.tags))

    def _apart(self, shared_rows: Floats) -> Floats:
        """A view would keep the rank's own users in memory, beside the gathered ones."""
        return shared_rows.copy() if self._share.group.followers else shared_rows

    def _require_below(self, value: float, limit: float) -> None:
        if not value < limit:
            raise ModelError(
                f"training for {self._task} diverged by epoch {self.epochs}; lower learning_rate"
            )
