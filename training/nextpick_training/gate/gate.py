"""Runs every check on a new version, and gives the first reason to hold it back."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from nextpick.errors import ModelError, StoreError
from nextpick.live.log import SharedState
from nextpick.model.manifest import Manifest, Provenance
from nextpick.model.model import Model
from nextpick.model.version import Version
from nextpick.store.store import Store
from nextpick.terms import Task
from nextpick_training.data import Dataset
from nextpick_training.gate import accuracy, budget, offer, purchases
from nextpick_training.gate.preview import Preview, own_tasks


@dataclass(frozen=True)
class Candidate:
    """A version that is about to be published."""

    model: Model
    provenance: Provenance
    tables: Dataset | None
    """All that the tables and the events hold. ``None`` for an import without tables."""


class Gate:
    def __init__(self, candidate: Candidate, store: Store, live: SharedState) -> None:
        self._candidate = candidate
        self._store = store
        self._live = live
        self._reasons: dict[tuple[str, ...], str | None] = {}

    def reason_to_hold_back(self, history: Sequence[str]) -> str | None:
        """For a store with this history. To ask again about the same history costs nothing."""
        key = tuple(history)
        if key not in self._reasons:
            self._reasons[key] = next(self._objections(history), None)
        return self._reasons[key]

    def _objections(self, history: Sequence[str]) -> Iterator[str]:
        active = next(loadable(self._store, history), None)
        if active and active.manifest.origin == "demo":
            # Nothing is worse for a shop than the products of a shop that does not exist.
            return
        candidate = self._candidate
        new = Preview(candidate.model, candidate.provenance, self._live.catalog)
        yield from offer.empty_lists(new)
        yield from accuracy.failed_refit(candidate.provenance)
        if active is None:
            return

        for task in _lost_tasks(candidate.model, active.model):
            yield f"it has no {task}, which the active version {active.manifest.version} serves"
        if earlier := self._to_compare_with(active, history):
            yield from self._losses(new, earlier)
        yield from budget.cut_too_short(candidate.model, candidate.provenance, active)
        validated = self._last_validated(history) or active.manifest
        yield from accuracy.below_popularity(candidate.provenance, validated)
        yield from accuracy.below_simple_rules(candidate.provenance, validated)
        yield from accuracy.below_active(candidate.provenance, validated)

    def _last_validated(self, history: Sequence[str]) -> Manifest | None:
        """Of those that have been in service. An update has the figures of its whole run."""
        for version in history:
            with suppress(ModelError, StoreError):
                manifest = self._store.manifest(version)
                has_figures = any("validation" in own for own in manifest.metrics.values())
                if has_figures and manifest.origin != "demo":
                    return manifest
        return None

    def _to_compare_with(self, active: Version, history: Sequence[str]) -> Version | None:
        """Bare arrays say nothing of what the shop sells, so tables are held to the last tables."""
        if active.manifest.data:
            return active
        for version in loadable(self._store, history) if self._candidate.tables else ():
            if version.manifest.data and version.manifest.origin != "demo":
                return version
        return None

    def _losses(self, new: Preview, active: Version) -> Iterator[str]:
        old = Preview(active.model, active.manifest, self._live.catalog)
        yield from offer.respelled_ids(new, old)
        yield from offer.fewer_offered(new, old)
        if self._candidate.provenance.origin == "imported":
            yield from offer.unknown_ids(new, old)
        if tables := self._candidate.tables:
            yield from offer.less_described(new, old)
            yield from offer.back_on_offer(new, old)
            last_held_back = self._last_held_back(active.manifest)
            yield from purchases.lost(tables, active, last_held_back, self._live.forgotten)

    def _last_held_back(self, active: Manifest) -> Manifest | None:
        """The newest version, if it came after the active one."""
        with suppress(ModelError, StoreError):
            newest = self._store.manifest(self._store.oldest_first()[-1])
            if newest.created > active.created:
                return newest
        return None


def _lost_tasks(new: Model, old: Model) -> list[Task]:
    """Found bundles do not make up for the tables', but they may join those that were added."""
    had_listed_bundles = old.shop.bundles.inventory.listed.any()
    kept = own_tasks(new) if had_listed_bundles else list(new.embeddings)
    return [task for task in own_tasks(old) if task not in kept]


def loadable(store: Store, versions: Sequence[str]) -> Iterator[Version]:
    """These versions, less those that are pruned or damaged. A service passes over them too."""
    present = set(store.versions())
    for version in dict.fromkeys(versions):
        if version in present:
            with suppress(ModelError):
                yield store.load(version)
