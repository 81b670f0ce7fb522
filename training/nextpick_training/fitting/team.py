"""A learner on every rank, driven as one. Rank 0 decides, and tells the others what to call."""

from itertools import count
from weakref import WeakSet

import torch

from nextpick.model.learned import Embeddings
from nextpick.terms import Task
from nextpick_training.data.dataset import Dataset
from nextpick_training.distributed import messages
from nextpick_training.distributed.launch import current_group
from nextpick_training.distributed.memory import return_freed_memory
from nextpick_training.distributed.share import Share, divide
from nextpick_training.fitting.learner import Learner
from nextpick_training.models.boxgnn import TagGraph
from nextpick_training.models.shcbr.hypergraph import Hypergraph
from nextpick_training.settings import TrainConfig

_MANY_NODES = 250_000
"""With fewer, freed memory is not worth the time that it takes to get it back."""
_numbers = count()
_in_use = WeakSet["Team"]()
"""The other ranks keep a learner for as long as rank 0 keeps its team."""


class Team:
    """Rank 0's side. Its methods are those of ``Learner``, and its results cover all the users."""

    def __init__(
        self,
        task: Task,
        data: Dataset,
        settings: TrainConfig,
        device: torch.device,
        seed: int,
        earlier: "Team | None" = None,
    ) -> None:
        self._group = current_group()
        self._number = next(_numbers)
        shop = data.facts()
        n_users = len(shop.users)
        self._is_large = n_users + len(shop.catalog(task)) > _MANY_NODES
        graph = TagGraph.of(shop) if task == "items" else Hypergraph.of(shop, settings.bundles)
        # The earlier weights of each user are on one rank, so the user stays there.
        self._users_of_ranks: list[range] = (
            earlier._users_of_ranks if earlier else divide(graph.edges_of_users(), self._group.size)
        )
        for rank in self._group.followers:
            users = self._users_of_ranks[rank]
            start = {
                "call": "start",
                "team": self._number,
                "in_use": [team._number for team in _in_use],
                "earlier": earlier and earlier._number,
                "task": task,
                "graph": vars(graph.part(users)),
                "users": [users.start, users.stop],
                "n_all_users": n_users,
                "settings": settings.model_dump(),
                "device": device.type,
                "seed": seed,
            }
            messages.send(self._group, rank, start)
        _in_use.add(self)
        share = Share(self._group, self._users_of_ranks[0], n_users)
        own_earlier = earlier.own if earlier else None
        self.own: Learner = Learner(
            graph.part(share.users), share, settings, device, seed, own_earlier
        )

    @property
    def epochs(self) -> int:
        return self.own.epochs

    def epoch(self) -> float:
        self._tell("epoch")
        return self.own.epoch()

    def keep_best(self) -> None:
        self._tell("keep_best")
        self.own.keep_best()

    def embeddings(self) -> Embeddings:
        self._tell("embeddings")
        return self.own.embeddings()

    def finish(self) -> Embeddings:
        self._tell("finish")
        finished = self.own.finish()
        self._shrink()
        return finished

    def _tell(self, call: str) -> None:
        for rank in self._group.followers:
            messages.send(self._group, rank, {"call": call, "team": self._number})
        self._shrink()

    def _shrink(self) -> None:
        if self._group.followers or self._is_large:
            return_freed_memory()
