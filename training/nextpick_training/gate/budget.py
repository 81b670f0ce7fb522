"""A run with no time to validate has no figures, so it is judged by what it had to leave out."""

from collections.abc import Iterator
from typing import Any

from nextpick.model.manifest import Provenance
from nextpick.model.model import Model
from nextpick.model.version import Version
from nextpick.terms import Task
from nextpick_training.gate.preview import own_tasks


def cut_too_short(model: Model, provenance: Provenance, active: Version) -> Iterator[str]:
    """Most of a list's accuracy is in the learned networks, or without those in the epochs."""
    name = active.manifest.version
    for task in own_tasks(model):
        new: dict[str, Any] = provenance.metrics.get(task, {})
        old: dict[str, Any] = active.manifest.metrics.get(task, {})
        if not (old and new.get("cut_short")) or _has_networks(model, task):
            continue
        epochs = new.get("epochs_run", new["epochs"])
        has_ranker = model.embeddings[task].ranker is not None
        if has_ranker and _has_networks(active.model, task):
            lack = f"no time to learn the ranker's networks for {task}, which {name} has"
        elif "validation" in old and 2 * epochs < old["epochs"]:
            lack = f"time for {epochs} epochs for {task}, where {name} needed {old['epochs']}"
        else:
            continue
        yield f"the budget left {lack}, so its lists would be worse; give it more --minutes"


def _has_networks(model: Model, task: Task) -> bool:
    """One that is set, rather than learned, has no hidden units."""
    ranker = model.embeddings[task].ranker
    return bool(ranker and len(ranker.networks["new_to_them"].outputs))
