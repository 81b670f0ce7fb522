"""``ARRAYS.npz``: embeddings made elsewhere, or wanted elsewhere."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nextpick.arrays import Array, Bools, Floats, Rows
from nextpick.errors import DataError
from nextpick.files import replacing
from nextpick.model.geometry import Boxes, Geometry, Vectors
from nextpick.model.ids import Vocabulary
from nextpick.model.inventory import Inventory
from nextpick.model.learned import Embeddings
from nextpick.model.links import Links
from nextpick.model.model import Model
from nextpick.model.shop import Shop
from nextpick.terms import BLANKS, MAX_ID_LENGTH, TASKS, GeometryName, Task

_IDS: dict[Task, str] = {"items": "item_ids", "bundles": "bundle_ids"}
_AVAILABLE: dict[Task, str] = {"items": "item_available", "bundles": "bundle_available"}
_HIDDEN: dict[Task, str] = {"items": "item_hidden", "bundles": "bundle_hidden"}
_HIDDEN_BY = "hidden_by"
_CONTENTS = "bundle_items"
_FOUND = "bundle_found"


class HiddenByState(NamedTuple):
    """The part that a store's live state has in what is not on offer."""

    state_id: str
    offered_without: Mapping[Task, Bools]
    """What would be on offer if nothing were hidden."""


class _Layout(NamedTuple):
    """The names of one task's arrays. Side by side, those of a list make the points."""

    users: list[str]
    entries: list[str]
    user_mask: str


_LAYOUTS: dict[tuple[Task, GeometryName], _Layout] = {
    ("items", "boxes"): _Layout(["user_lo", "user_hi"], ["item_lo", "item_hi"], "user_has_box"),
    ("items", "vectors"): _Layout(["user_vectors"], ["item_vectors"], "user_has_vector"),
    ("bundles", "vectors"): _Layout(["user_vectors"], ["bundle_vectors"], "user_has_vector"),
}


def read_arrays(path: Path) -> dict[str, Array]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            return {name: np.asarray(archive[name]) for name in archive.files}
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(
            f"{path} is not an .npz file of plain arrays (save ids with dtype=str): {error}"
        ) from error


def write_arrays(
    path: Path,
    model: Model,
    chosen_users: Bools,
    offered: Mapping[Task, Bools],
    hiding: HiddenByState | None = None,
) -> None:
    """Entries that are not ``offered`` are written too, and marked as unavailable."""
    shop = model.shop
    has_point = np.any([learned.trained for learned in model.embeddings.values()], axis=0)
    users = np.flatnonzero(has_point & chosen_users).astype(np.int32)
    arrays: dict[str, Array] = {"user_ids": np.array(shop.users.take(users), dtype=str)}
    for task, learned in model.embeddings.items():
        layout = _LAYOUTS[task, learned.geometry.name]
        entries = np.delete(np.arange(len(learned.entries), dtype=np.int32), learned.absent)
        arrays[_IDS[task]] = np.array(shop.catalog(task).ids.take(entries), dtype=str)
        arrays |= _split(learned.users[users], layout.users)
        points = learned.entries[entries] if len(learned.absent) else learned.entries
        arrays |= _split(points, layout.entries)
        arrays |= {name: np.array(value) for name, value in learned.geometry._asdict().items()}
        if not learned.trained[users].all():
            arrays[layout.user_mask] = learned.trained[users]
        if not offered[task][entries].all():
            arrays[_AVAILABLE[task]] = offered[task][entries]
        if task == "bundles" and shop.found_bundles.any():
            arrays[_FOUND] = shop.found_bundles[entries]
        if hiding and (hidden := (hiding.offered_without[task] & ~offered[task])[entries]).any():
            arrays[_HIDDEN[task]] = hidden
            arrays[_HIDDEN_BY] = np.array(hiding.state_id)
    if "bundles" in model.embeddings and len(contents := shop.bundle_items):
        pairs = shop.bundles.ids.take(contents.sources()), shop.items.ids.take(contents.targets)
        arrays[_CONTENTS] = np.array(pairs, dtype=str).T
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def _split(points: Floats, names: list[str]) -> dict[str, Array]:
    return dict(zip(names, np.hsplit(points, len(names)), strict=True))


def model_from_arrays(
    arrays: Mapping[str, ArrayLike], facts: Shop | None = None, state_id: str = ""
) -> Model:
    """A model from the arrays of ``ARRAYS.npz``. Raises ``DataError`` or ``ModelError``.

    ``facts`` adds histories, titles, tags, bundle contents and stock. For a task that the arrays
    hold, an entry that they lack is not in the model. What the live state ``state_id`` was hiding
    is left to it, so that it comes back when that hiding ends.
    """
    try:
        given = {name: np.asarray(array) for name, array in arrays.items()}
    except ValueError as error:
        raise DataError(f"an array is ragged: {error}") from error
    geometries = _geometries(given)
    facts = facts or Shop.empty()
    if _CONTENTS in given and (_FOUND in given or not len(facts.bundle_items)):
        facts = _with_contents(facts, given[_CONTENTS], _found_ids(given, facts))
    user_ids = _once_each(list(map(facts.spelled, _ids(given, "user_ids"))), "user_ids")
    entry_ids = {task: _ids(given, _IDS[task]) for task in geometries}

    vocabularies = {task: Vocabulary.of(ids) for task, ids in entry_ids.items()}
    if "items" in vocabularies:
        # A bundle is withdrawn with any of its items, even one that has no point.
        in_bundles = facts.items.ids.take(np.unique(facts.bundle_items.targets))
        vocabularies["items"] = vocabularies["items"].extended(in_bundles)
    shop = facts.reindex(facts.users.extended(user_ids), vocabularies)

    user_rows, embeddings = shop.users.find(user_ids), {}
    for task, geometry in geometries.items():
        layout, catalog = _LAYOUTS[task, geometry.name], shop.catalog(task)
        entry_rows = catalog.ids.find(entry_ids[task])
        shapes = {name: _get(given, name).shape for name in layout.users + layout.entries}
        if len({shape[1:] for shape in shapes.values()}) > 1:
            raise DataError(f"the arrays for {task} differ in dimension: {shapes}")
        trained = np.zeros(len(shop.users), np.bool_)
        trained[user_rows] = _mask(given, layout.user_mask, len(user_rows))
        embeddings[task] = Embeddings(
            users=_points(given, layout.users, user_rows, len(shop.users)),
            entries=_points(given, layout.entries, entry_rows, len(catalog)),
            trained=trained,
            geometry=geometry,
            absent=np.delete(np.arange(len(catalog), dtype=np.int32), entry_rows),
        )
        available = _mask(given, _AVAILABLE[task], len(entry_rows))
        if _HIDDEN[task] in given and str(_get(given, _HIDDEN_BY)) == state_id:
            available = available | _mask(given, _HIDDEN[task], len(entry_rows))
        inventory = _inventory(catalog.inventory, entry_rows, available)
        shop = shop.with_catalog(task, inventory=inventory)
    return Model(shop, embeddings)


def _geometries(given: dict[str, Array]) -> dict[Task, Geometry]:
    """Of each task that the arrays hold."""
    geometries: dict[Task, Geometry] = {}
    if given.keys() & {"item_lo", "item_hi", "user_lo", "user_hi"}:
        if "item_vectors" in given:
            raise DataError("the arrays hold both item_vectors and boxes; leave one of them out")
        geometries["items"] = Boxes(_beta(given))
    elif "item_vectors" in given:
        geometries["items"] = Vectors()
    if "bundle_vectors" in given or ("user_vectors" in given and "item_vectors" not in given):
        geometries["bundles"] = Vectors()
    if not geometries:
        raise DataError(
            "the arrays need user_ids and user_vectors, with item_ids and item_vectors or with "
            "bundle_ids and bundle_vectors; or user_ids, item_ids, user_lo, user_hi, item_lo, "
            f"item_hi and beta; found {sorted(given)}"
        )
    return {task: geometries[task] for task in TASKS if task in geometries}


def _found_ids(given: dict[str, Array], facts: Shop) -> set[str]:
    """Less those that the tables have made the shop's own."""
    if _FOUND not in given:
        return set()
    ids = _ids(given, _IDS["bundles"])
    own = facts.bundles.ids.take(np.unique(facts.bundle_items.sources()))
    return set(compress(ids, _mask(given, _FOUND, len(ids)))).difference(own)


def _with_contents(facts: Shop, pairs: Array, found_ids: set[str]) -> Shop:
    """The tables' contents take the place of ``pairs``, but they lack the found bundles."""
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise DataError(f"{_CONTENTS} must be pairs of ids, not of shape {pairs.shape}")
    bundles = _texts(pairs[:, 0], _CONTENTS)
    items = _texts(pairs[:, 1], _CONTENTS)
    if len(facts.bundle_items):
        is_wanted = [id in found_ids for id in bundles]
        bundles, items = list(compress(bundles, is_wanted)), list(compress(items, is_wanted))
    bundle_ids = facts.bundles.ids.extended(bundles)
    item_ids = facts.items.ids.extended(items)
    shop = facts.reindex(facts.users, {"bundles": bundle_ids, "items": item_ids})
    contents = Links.of(bundle_ids.find(bundles), item_ids.find(items), len(bundle_ids))
    found = np.isin(np.arange(len(bundle_ids)), bundle_ids.find(found_ids))
    inventory = replace(shop.bundles.inventory, listed=shop.bundles.inventory.listed | found)
    shop = replace(shop, bundle_items=shop.bundle_items.union(contents), found_bundles=found)
    return shop.with_catalog("bundles", inventory=inventory)


def _inventory(of_tables: Inventory, rows: Rows, available: Bools) -> Inventory:
    """The arrays count as one more table, which lists ``rows`` and may mark some sold out."""
    listed, sold_out = of_tables.listed.copy(), of_tables.sold_out.copy()
    if not of_tables.complete:
        listed[rows] = True
    sold_out[rows[~available]] = True
    return replace(
        of_tables, listed=listed, sold_out=sold_out, in_stock=of_tables.in_stock & ~sold_out
    )


def _get(given: dict[str, Array], name: str) -> Array:
    if name not in given:
        raise DataError(f"the array {name} is missing; found {sorted(given)}")
    return given[name]


def _ids(given: dict[str, Array], name: str) -> list[str]:
    return _once_each(_texts(_get(given, name), name), name)


def _once_each(ids: list[str], name: str) -> list[str]:
    if len(set(ids)) < len(ids):
        repeated = next(id for id, count in Counter(ids).items() if count > 1)
        raise DataError(f"{name} holds {repeated!r} twice")
    return ids


def _texts(array: Array, name: str) -> list[str]:
    if array.ndim != 1 or (array.size and array.dtype.kind not in "USTiu"):
        raise DataError(
            f"{name} must be a list of text or integers, not {array.dtype} of shape {array.shape}"
        )
    try:
        texts = array.astype(np.dtypes.StringDType()).tolist()
        ids: list[str] = [text.strip(BLANKS) for text in texts]
    except (UnicodeError, TypeError) as error:
        raise DataError(f"{name} holds an id that is not valid Unicode") from error
    for length in set(map(len, ids)):
        if not 1 <= length <= MAX_ID_LENGTH:
            raise DataError(f"{name}: an id has {length} characters, not 1 to {MAX_ID_LENGTH}")
    return ids


def _points(given: dict[str, Array], names: list[str], rows: Rows, size: int) -> Floats:
    for name in names:
        array = given[name]
        if array.ndim != 2 or len(array) != len(rows) or array.dtype.kind not in "fiu":
            raise DataError(
                f"{name} must be numbers with one row for each of its {len(rows):,} ids, "
                f"not {array.dtype} of shape {array.shape}"
            )
    points = np.zeros((size, len(names) * given[names[0]].shape[1]), np.float32)
    # What overflows becomes infinite, and the model then refuses it by id.
    with np.errstate(over="ignore"):
        for name, columns in _split(points, names).items():
            columns[rows] = given[name]
    return points


def _mask(given: dict[str, Array], name: str, size: int) -> Bools:
    """An optional array of booleans, all true by default."""
    mask = given.get(name, np.ones(size, np.bool_))
    if mask.shape != (size,) or mask.dtype != np.bool_:
        raise DataError(f"{name} must hold one boolean for each of its {size:,} ids")
    return mask


def _beta(given: dict[str, Array]) -> float:
    beta = _get(given, "beta")
    if beta.size != 1 or beta.dtype.kind not in "fiu":
        raise DataError("beta must be one number")
    return float(beta.item())
