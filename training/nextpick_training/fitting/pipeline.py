"""A data set in, a model and its provenance out."""

import math

import torch

from nextpick.device import choose_training_device
from nextpick.errors import DataError, DeviceError
from nextpick.model.manifest import Provenance
from nextpick.model.model import Model
from nextpick.model.shop import Shop
from nextpick.terms import TASKS, Device, Task
from nextpick_training.bundles.describe import described
from nextpick_training.bundles.found import find_bundles, has_own_bundles, with_found
from nextpick_training.bundles.nodes import with_found_nodes
from nextpick_training.data.dataset import Dataset
from nextpick_training.distributed.launch import current_group
from nextpick_training.distributed.memory import set_aside
from nextpick_training.fitting.fit import Fitter
from nextpick_training.fitting.geometry import Fitted
from nextpick_training.fitting.run import Run
from nextpick_training.fitting.schedule import Schedule
from nextpick_training.fitting.steps import publishing
from nextpick_training.fitting.update import CannotUpdateError, Update
from nextpick_training.settings import TrainConfig
from nextpick_training.summary import summarise
from nextpick_training.variants.merge import merge_variants
from nextpick_training.variants.spread import spread_over_variants


def train(
    data: Dataset,
    settings: TrainConfig | None = None,
    *,
    only: Task | None = None,
    seed: int = 0,
    refit: bool = True,
    device: Device = "auto",
    schedule: Schedule | None = None,
    update: Update | None = None,
) -> tuple[Model, Provenance]:
    """Train each task that the data supports."""
    settings = settings or TrainConfig()
    device = choose_training_device(device)
    schedule = schedule or Schedule()
    merged = merge_variants(data)
    by_product = merged.data if only == "items" else _with_found(merged.data, settings)
    if by_product.shop.found_bundles.any() and not has_own_bundles(by_product.shop):
        settings = settings.for_found_bundles()
    settings = settings.for_size(by_product.shop)
    run = Run(by_product, settings, seed, device, refit, schedule)
    tasks = trainable_tasks((by_product if refit else run.final_data).shop, only)
    last_step = publishing(by_product)
    schedule.plan(last_step)
    try:
        fits = _fit(run, tasks, update, data)
    except torch.OutOfMemoryError as error:
        raise DeviceError("the GPU has too little free memory; try --device cpu") from error
    with schedule.doing(last_step):
        used = described(run.final_data)
        embeddings = {task: fit.embeddings for task, fit in fits.items()}
        if "items" in embeddings:
            embeddings["items"] = with_found_nodes(embeddings["items"], used.shop)
        model = spread_over_variants(Model(used.facts(), embeddings), merged, data)
    provenance = Provenance(
        origin="trained",
        settings={
            "seed": seed,
            "refit": refit,
            "device": device,
            **{task: settings.of(task).model_dump(exclude_none=True) for task in tasks},
        },
        metrics={task: fit.metrics for task, fit in fits.items()},
        data=summarise(model.shop, data.fingerprint()),
    )
    return model, provenance


def _fit(run: Run, tasks: list[Task], update: Update | None, data: Dataset) -> dict[Task, Fitted]:
    fitters = [Fitter(run, task) for task in tasks]
    not_updated = _inherit(fitters, run, update, data.with_valid().shop) if update else {}
    if not update or not_updated:
        run.schedule.plan(run.cutting)
    if math.isfinite(run.schedule.deadline):
        _keep_to_the_budget(fitters, run.schedule)
    fits = {}
    for fitter in fitters:
        fit = fitter.fit()
        if current_group().followers and fitter is not fitters[-1]:
            fit = fit._replace(embeddings=set_aside(fit.embeddings))
        fits[fitter.task] = fit
    for task, reason in not_updated.items():
        fits[task].metrics["not_updated"] = reason
    return fits


def _inherit(fitters: list[Fitter], run: Run, update: Update, shop: Shop) -> dict[Task, str]:
    """Gives the reason of each task that cannot."""
    reasons = {}
    for fitter in fitters:
        try:
            fitter.inherit(update.inheritance(run, fitter.task, fitter.outline, shop))
        except CannotUpdateError as reason:
            reasons[fitter.task] = str(reason)
    return reasons


def _keep_to_the_budget(fitters: list[Fitter], schedule: Schedule) -> None:
    """The signals buy the most accuracy in a second, and measure the machine. So they go first."""
    for fitter in fitters:
        fitter.set_validation_optional(True)
    for fitter in fitters:
        fitter.build_signals()
    for fitter in reversed(fitters):
        fitter.set_validation_optional(False)
        if not schedule.has_time_for_all():
            fitter.shorten()


def _with_found(data: Dataset, settings: TrainConfig) -> Dataset:
    find = settings.bundles.find
    if find is None:
        find = not has_own_bundles(data.shop)
    return with_found(data, find_bundles(data)) if find else data


def trainable_tasks(shop: Shop, only: Task | None) -> list[Task]:
    obstacles = {task: _obstacle(shop, task) for task in ([only] if only else TASKS)}
    if all(obstacles.values()):
        raise DataError(f"nothing to train: {'; '.join(map(str, obstacles.values()))}")
    return [task for task, obstacle in obstacles.items() if not obstacle]


def _obstacle(shop: Shop, task: Task) -> str | None:
    """Why a task cannot be trained, if it cannot."""
    if task == "items":
        return None if len(shop.items.bought) else "items need training rows in user_items"
    if not len(shop.bundle_items):
        return "bundles need rows in bundle_items, or orders in which to find them"
    if len(shop.bundles.bought) or shop.items.popularity()[shop.bundle_items.targets].any():
        return None
    return "bundles need training rows in user_bundles, or users who have some of their items"
