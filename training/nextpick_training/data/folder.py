"""Reads a whole data folder."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextpick.errors import DataError
from nextpick.model.ids import Vocabulary
from nextpick.model.links import Links
from nextpick.model.shop import Catalog, Shop
from nextpick.terms import TASKS, Task
from nextpick_training.data.activity import Activity, describe_orders, read_activity
from nextpick_training.data.attributes import describe_attributes
from nextpick_training.data.catalog_table import (
    CatalogTable,
    descriptions_by_id,
    read_catalog_table,
    require_coverage,
)
from nextpick_training.data.cleaning.columns import text_buffers
from nextpick_training.data.cleaning.oddities import find_oddities, remark_on
from nextpick_training.data.cleaning.rows import read_rows
from nextpick_training.data.dataset import Dataset
from nextpick_training.data.guests import with_guests
from nextpick_training.data.indexed import Ids, IndexedTable, index
from nextpick_training.data.mapping import SETTINGS_FILE
from nextpick_training.data.report import FolderReport, TableReport
from nextpick_training.data.sources import Source, find_sources, missing_table, unread_files
from nextpick_training.data.tables import TABLES

_ID_COLUMN: dict[Task, str] = {"items": "item_id", "bundles": "bundle_id"}


def read_dataset(folder: Path) -> tuple[Dataset, FolderReport]:
    """Every table but the ``.test`` ones."""
    try:
        return _read_dataset(folder)
    except DataError as error:
        if f" {SETTINGS_FILE}: " not in str(error) or (folder / SETTINGS_FILE).exists():
            raise
        command = shlex.join(["nextpick", "init", str(folder)])
        raise DataError(f"{error}; or to have that file written, run: {command}") from None


def _read_dataset(folder: Path) -> tuple[Dataset, FolderReport]:
    try:
        sources = find_sources(folder)
        _require_tables(folder, sources)
    except OSError as error:
        raise DataError(f"{folder} cannot be read: {error.strerror}") from None
    files, guests, outsized = with_guests([read_rows(source) for source in sources])
    ids, tables = index(files)
    _require_rows(tables, ids)

    with ThreadPoolExecutor() as pool:
        finding_oddities = pool.submit(find_oddities, ids, tables)
        activities = {task: _read_activity(tables, ids, task) for task in TASKS}
        catalog_tables = {
            task: read_catalog_table(tables.get(task), len(ids[_ID_COLUMN[task]])) for task in TASKS
        }
        links = _read_links(tables, ids)
        data = _assemble(ids, activities, catalog_tables, links)
    oddities = outsized + finding_oddities.result()
    rules = sources[0].id_rules
    shop = replace(data.shop, emails=rules.emails, guest_ids=frozenset(guests))
    data = replace(data, shop=shop, not_products=rules.not_products)

    reports = {name: _report_links(tables[name], own) for name, own in links.items()}
    for task in TASKS:
        entry_ids = ids[_ID_COLUMN[task]]
        catalog_table = catalog_tables[task]
        if catalog_table.inventory.complete and len(entry_ids):
            require_coverage(
                tables[task], catalog_table.inventory, data.interactions[task], entry_ids
            )
        if task in tables:
            reports[task] = _report_catalog_table(tables[task], catalog_table)
            what = f"{task} whose rows disagree on title or available"
            oddities += remark_on(what, entry_ids, catalog_table.disputed)
        if (name := f"user_{task}") in tables:
            reports[name] = _report_activity(tables[name], activities[task])
    totals = {
        "users": len(data.shop.users),
        "items": len(data.shop.items),
        "bundles": len(data.shop.bundles),
        "tags": len(data.shop.tags),
    }
    in_order = {name: reports[name] for name in tables}
    return data, FolderReport(in_order, totals, oddities, unread_files(folder, sources))


def _require_tables(folder: Path, sources: list[Source]) -> None:
    found = {source.table.name for source in sources}
    if not found & {"user_items", "user_bundles", "bundle_items"}:
        why = "has no user_items, user_bundles or bundle_items table"
        raise missing_table(folder, TABLES["user_items"], why)
    if "user_bundles" in found and "bundle_items" not in found:
        why = "has user_bundles, but no bundle_items table to say what the bundles hold"
        raise missing_table(folder, TABLES["bundle_items"], why)


def _require_rows(tables: dict[str, IndexedTable], ids: Ids) -> None:
    """Refuses what a failed export leaves behind.

    A shop may have no sales or returns yet, so a header will do for a table of users' rows. A file
    that describes items or bundles needs rows as soon as there are any to describe.
    """
    for indexed in tables.values():
        subject = indexed.table.ids[0]
        for file in indexed.files:
            source = file.rows.source
            lacks_header = not file.rows.report.used and source.form != "json"
            lacks_rows = file.rows.is_empty and subject != "user_id" and len(ids[subject]) > 0
            if lacks_header or lacks_rows:
                fault = "has a header and no rows" if file.rows.report.used else "is empty"
                raise DataError(
                    f"{source.name} {fault}, as after a failed export; export it again, or take "
                    "it out if the shop has no such data"
                )


def _read_activity(tables: dict[str, IndexedTable], ids: Ids, task: Task) -> Activity:
    if f"user_{task}" in tables:
        return read_activity(tables[f"user_{task}"], ids)
    return Activity.empty(len(ids["user_id"]), len(ids[_ID_COLUMN[task]]))


def _read_links(tables: dict[str, IndexedTable], ids: Ids) -> dict[str, Links]:
    """The tables that are only sets of pairs."""
    links = {}
    for name, table in tables.items():
        if name in ("item_tags", "bundle_items"):
            links[name] = table.links(ids)
        elif name.endswith(".valid"):
            links[name] = read_activity(table, ids).history.bought
    return links


def _assemble(
    ids: Ids,
    activities: dict[Task, Activity],
    catalog_tables: dict[Task, CatalogTable],
    links: dict[str, Links],
) -> Dataset:
    catalogs = {
        task: Catalog(
            ids=_vocabulary(ids[_ID_COLUMN[task]]),
            titles=text_buffers(catalog_table.titles),
            inventory=catalog_table.inventory,
            history=activities[task].history,
            attributes=catalog_table.attributes,
        )
        for task, catalog_table in catalog_tables.items()
    }
    shop = Shop(
        users=_vocabulary(ids["user_id"]),
        tags=_vocabulary(ids["tag"]),
        items=catalogs["items"],
        bundles=catalogs["bundles"],
        bundle_items=links.get("bundle_items", Links.empty(len(ids["bundle_id"]))),
        item_tags=links.get("item_tags", Links.empty(len(ids["item_id"]))),
        user_tags=Links.empty(len(ids["user_id"])),
    )
    valid = {task: links[name] for task in TASKS if (name := f"user_{task}.valid") in links}
    interactions = {task: activity.interactions for task, activity in activities.items()}
    described = {
        task: descriptions_by_id(catalog_table, ids[_ID_COLUMN[task]])
        for task, catalog_table in catalog_tables.items()
    }
    return Dataset(shop, interactions, activities["items"].taggings, valid, described)


def _vocabulary(ids: pa.Array) -> Vocabulary:
    texts = text_buffers(ids)
    return Vocabulary(texts.data, texts.offsets)


def _report_links(table: IndexedTable, links: Links) -> TableReport:
    n_written = len(table.column(table.table.required[1]))
    return _report(table, n_written - len(links), f"{len(links):,} pairs")


def _report_catalog_table(table: IndexedTable, catalog_table: CatalogTable) -> TableReport:
    n_entries = np.count_nonzero(catalog_table.in_table)
    result = f"{n_entries:,} {table.table.name}"
    result += f", {np.count_nonzero(catalog_table.inventory.sold_out):,} unavailable"
    details = [describe_attributes(catalog_table.attributes)]
    if n_unlisted := np.count_nonzero(~catalog_table.inventory.listed):
        details.append(
            f"{n_unlisted:,} more are only in other tables, and are not offered unless added"
        )
    return _report(table, len(table) - int(n_entries), result, *details)


def _report_activity(table: IndexedTable, activity: Activity) -> TableReport:
    result = f"{len(activity.history.bought):,} pairs"
    if len(activity.taggings):
        result += f", {len(activity.taggings):,} taggings"
    return _report(table, activity.n_merged, result, describe_orders(activity))


def _report(table: IndexedTable, n_merged: int, result: str, *details: str) -> TableReport:
    files = [file.rows.report for file in table.files]
    return TableReport(files, n_merged, result, list(filter(None, details)))
