"""What ``--update`` keeps of the active version, and when it can keep nothing.

It keeps what validation chose: the ranker's networks, and the number of epochs. The networks go on
learning from the new orders. All else is made from today's data alone.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from nextpick.model.ids import UNKNOWN
from nextpick.model.model import Model
from nextpick.model.ranker import ListKind, Network
from nextpick.model.shop import Shop
from nextpick.model.version import Version
from nextpick.terms import Task
from nextpick_training.bundles.found import without_found_bundles
from nextpick_training.data.dataset import Dataset
from nextpick_training.fitting.ranker import Outline
from nextpick_training.fitting.refresh import refreshed_networks
from nextpick_training.fitting.run import Run
from nextpick_training.models.ranker.stacking import Balance

_MOST_CHANGED = 0.25
"""The share of the purchases that may have come, or gone, since the last whole run."""
_NOT_INHERITED = ("final_fit", "cut_short", "not_updated")


class CannotUpdateError(Exception):
    """Its text completes "not an update, because"."""


@dataclass(frozen=True)
class Inheritance:
    task: Task
    metrics: dict[str, Any]
    old: Model
    networks: dict[ListKind, Network]
    """Beside the old geometry."""

    @property
    def epochs(self) -> int:
        return int(self.metrics["epochs"])

    def refreshed(self, data: Dataset, seed: int) -> Self:
        """With networks that have learned from what is new in ``data``."""
        blend = self.metrics["blend"]
        balances = {kind: Balance(**own) for kind, own in blend["balances"].items()}
        changed = refreshed_networks(self.old, self.task, balances, blend["spread"], data, seed)
        return replace(self, networks=self.networks | changed)

    def networks_for(self, spread: float) -> dict[ListKind, Network]:
        """The new geometry counts as much as the old one did."""
        scale = self.metrics["blend"]["spread"] / spread
        return {
            kind: network._replace(geometry_weight=scale * network.geometry_weight)
            for kind, network in self.networks.items()
        }


def digest_of_forgettings(forgotten: Mapping[str, float]) -> str:
    """It changes whenever a user is forgotten. Only the times go into it."""
    times = sorted(forgotten.values())
    return hashlib.sha256(json.dumps(times).encode()).hexdigest()[:16] if times else ""


class Update(NamedTuple):
    active: Version | None
    forgotten: Mapping[str, float]
    """Everyone who has been forgotten, and when."""

    def inheritance(self, run: Run, task: Task, outline: Outline | None, shop: Shop) -> Inheritance:
        """``shop`` is today's, with its variants. Raises ``CannotUpdateError``."""
        active = self._usable_version()
        manifest = active.manifest
        name = manifest.version
        metrics: dict[str, Any] = manifest.metrics.get(task, {})
        _require(task in active.model.embeddings, f"{name} has no {task}")
        has_lost_users = metrics.get("has_lost_users") or bool(
            (shop.users.find(active.model.shop.users) == UNKNOWN).any()
        )
        _require(
            not self._may_know_someone_forgotten(active, has_lost_users),
            f"a user has been forgotten, from whom {name} may have learned",
        )
        _require(run.refit and manifest.settings["refit"], "--no-refit leaves nothing to update")
        settings = run.settings.of(task).model_dump(exclude_none=True)
        _require(settings == manifest.settings[task], f"{name} has other settings")
        _require(
            "validation" in metrics,
            f"{name} was not validated for {task}, which takes one whole run to its end",
        )
        _require(
            outline is None or outline.summary() == metrics["blend"].get("outline"),
            f"the data supports other signals or kinds of list than that of {name}",
        )

        changed = metrics.get("changed_share", 0) + _changed_share(active.model.shop, shop, task)
        whole_run = metrics.get("inherited_from", name)
        _require(
            changed <= _MOST_CHANGED,
            f"{min(changed, 1):.0%} of the purchases have changed since {whole_run}",
        )
        kept = {key: own for key, own in metrics.items() if key not in _NOT_INHERITED}
        ranker = active.model.embeddings[task].ranker
        lineage = {
            "inherited_from": whole_run,
            "changed_share": changed,
            "has_lost_users": has_lost_users,
        }
        return Inheritance(task, kept | lineage, active.model, ranker.networks if ranker else {})

    def _may_know_someone_forgotten(self, active: Version, has_lost_users: bool) -> bool:
        """Users who have left the data since the whole run are still in the networks' weights.

        No list of them is kept, so any of them may be the one who was forgotten.
        """
        if active.manifest.forgettings == digest_of_forgettings(self.forgotten):
            return False
        rows = active.model.shop.find_users(self.forgotten)
        return has_lost_users or bool((rows != UNKNOWN).any())

    def _usable_version(self) -> Version:
        if self.active is None:
            raise CannotUpdateError("no version is active")
        manifest = self.active.manifest
        name = manifest.version
        _require(manifest.origin != "imported", f"{name} was imported")
        _require(manifest.origin != "demo", f"{name} is the demo's")
        _require(manifest.format > 1, f"{name} has format 1")
        return self.active


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise CannotUpdateError(otherwise)


def _changed_share(old: Shop, new: Shop, task: Task) -> float:
    """Of the pairs that ``task`` learns from. Found bundles' sales follow from those of items."""
    old = without_found_bundles(old)
    users = new.users.find(old.users)
    shares = []
    for own in {"items", task}:
        before = old.catalog(own)
        now = new.catalog(own)
        sources = users[before.bought.sources()]
        targets = now.ids.find(before.ids)[before.bought.targets]
        is_known = (sources != UNKNOWN) & (targets != UNKNOWN)
        n_same = int(now.bought.holds(sources[is_known], targets[is_known]).sum())
        most = max(len(before.bought), len(now.bought))
        shares.append((most - n_same) / max(most, 1))
    return max(shares)
