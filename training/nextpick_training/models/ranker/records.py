"""One task's data, in the forms that the signals are built from. Both tasks have the same."""

import time
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from nextpick.arrays import Array, Bools, Doubles, Longs, Rows
from nextpick.engine.ranker.content import Lookalikes, find_lookalikes
from nextpick.engine.scoring.profiles import ITEM, KINDS, TAG, decode
from nextpick.model.learned import node_starts
from nextpick.model.links import Links
from nextpick.model.ranker import ContentIndex, Timelines
from nextpick.terms import DAY, Task
from nextpick_training.bundles.orders import Orders
from nextpick_training.data.dataset import Dataset
from nextpick_training.data.history import guest_orders_of
from nextpick_training.data.sorting import run_starts
from nextpick_training.models.ops.sparse import Matrix, to_matrix
from nextpick_training.models.ranker.content_index import EntryWords, content_index, finding_only
from nextpick_training.models.ranker.products import merged, scale_rows
from nextpick_training.models.ranker.timelines import users_of, whole_timelines
from nextpick_training.models.ranker.youth import just_launched, outsold_by_a_lookalike
from nextpick_training.threads import in_threads, row_ranges

ORDER_HALF_LIFE = 0.2
OLD_ORDER_WEIGHT = 0.1
_STRAY_SHARE = 0.05
_MOST_STRAY_ORDERS = 20
_LONG_PAUSE = 14 * DAY
_LONGEST_ROW = 200
_MOST_LOOKALIKES = 48
_LONGEST_ORDER = 64
"""A row of n entries costs n², so a longer order is dealt into rows of about this many."""


class Sales(NamedTuple):
    """One line for each entry of each order, by users and by guests."""

    entries: Rows
    orders: Longs
    times: Doubles
    """−inf where there is none."""


class Records:
    """A user's *context* is the tags that they gave, or for bundles their items. An entry's *parts*
    are of that same kind: its tags, or its items."""

    def __init__(self, data: Dataset, task: Task, words: EntryWords | None = None) -> None:
        shop = data.facts()
        self.shop = shop
        self.task = task
        self.has_found = task == "bundles" and bool(shop.found_bundles.any())
        self.history = shop.catalog(task).history
        self.n_entries = len(shop.catalog(task))
        self.node_starts = node_starts(shop)
        self.entry_kind = KINDS[task]
        self.words = words or EntryWords.of(data, task)
        self.timelines = whole_timelines(data)
        self.bought = to_matrix(self.history.bought, self.n_entries)
        self.popularity = self.history.popularity()
        self._item_lines = data.interactions["items"]
        self.guests = guest_orders_of(data.interactions[task])

        if task == "items":
            self.part_kind = TAG
            self.context = to_matrix(shop.user_tags, len(shop.tags))
            self.parts = _weighted_tags(data, to_matrix(shop.item_tags, len(shop.tags)))
        else:
            self.part_kind = ITEM
            self.context = to_matrix(shop.items.bought, len(shop.items))
            self.parts = to_matrix(shop.bundle_items, len(shop.items))

        # Rows shorten on a large catalogue, so that the ranker stays in proportion to the data.
        budget = max(8_000_000, 2 * (self.bought.nnz + self.context.nnz))
        n_nodes = self.n_entries + self.parts.shape[1]
        self.row_length = int(np.clip(budget // n_nodes, 16, _LONGEST_ROW))

    @cached_property
    def buyer_rows(self) -> Matrix:
        """Users and guests' orders × entries and context. A long row counts for less."""
        users = scale_rows(sparse.hstack([self.bought, self.context], format="csr"), 0.5)
        guests = _short_rows(self.guests.entries, users.shape[1])
        return sparse.vstack([users, guests], format="csr")

    @cached_property
    def item_orders(self) -> Orders:
        return Orders.of(self._item_lines)

    @cached_property
    def order_rows(self) -> Matrix:
        """Orders × entries. A long order counts for less, and so does an old one."""
        entries, orders, _ = self.sales
        n_orders = orders.max(initial=-1) + 1
        weights = np.ones(n_orders)
        if self.has_times:
            freshness = self._freshness + OLD_ORDER_WEIGHT
            weights[orders] = np.sqrt(freshness / freshness.mean())
        return _short_rows(Links.of(orders, entries, n_orders), self.n_entries, weights)

    @cached_property
    def share_later(self) -> Doubles:
        """For each of ``sales``, the share of them that came later: an age that suits any shop."""
        times = np.minimum(self.sales.times, self.latest_time)
        return 1 - np.searchsorted(np.sort(times), times, "right") / len(times)

    @property
    def _freshness(self) -> Doubles:
        return 0.5 ** (self.share_later / ORDER_HALF_LIFE)

    @cached_property
    def own_timelines(self) -> Timelines:
        """With the lines of this task alone, and of what each user still likes."""
        kinds, rows = decode(self.timelines.nodes)
        is_liked = self.history.bought.union(self.history.viewed).holds(
            users_of(self.timelines), rows
        )
        return self.timelines.where((kinds == self.entry_kind) & is_liked)

    @cached_property
    def sales(self) -> Sales:
        """A user's purchases that have neither a time nor an order are left out."""
        lines = self.own_timelines
        lines = lines.where(
            (lines.quantities > 0) & (np.isfinite(lines.times) | (lines.orders != 0))
        )
        is_first = run_starts(users_of(lines)) | run_starts(lines.times) | run_starts(lines.orders)
        guests, guest_times = self.guests
        guest_orders = guests.sources()
        return Sales(
            entries=np.append(decode(lines.nodes)[1], guests.targets),
            orders=np.append(is_first.cumsum() - 1, is_first.sum() + guest_orders),
            times=np.append(lines.times, np.nan_to_num(guest_times, nan=-np.inf)[guest_orders]),
        )

    @cached_property
    def latest_time(self) -> float:
        """−inf without times. A time in the future is wrong, and does not count.

        Nor do a few orders after a long pause, such as a test order on top of an old export.
        """
        times = self.sales.times[run_starts(self.sales.orders)]
        times = np.sort(times[np.isfinite(times) & (times <= time.time())])
        most_strays = min(int(_STRAY_SHARE * len(times)), _MOST_STRAY_ORDERS)
        last_few = times[-1 - most_strays :]
        is_pause = np.diff(last_few) > _LONG_PAUSE
        before_any_pause = last_few[:-1][is_pause].min(initial=np.inf)
        return float(min(before_any_pause, times.max(initial=-np.inf)))

    @cached_property
    def has_times(self) -> bool:
        """Whether most sales have a time, and not all the same one."""
        times = self.sales.times[np.isfinite(self.sales.times)]
        return bool(2 * len(times) > self.popularity.sum() and times.min() < times.max())

    @cached_property
    def has_orders(self) -> bool:
        """Whether there are orders of several entries, which are not just all that a user has."""
        sizes = np.bincount(self.sales.orders)
        n_users = np.count_nonzero(self.history.bought.counts())
        # Without order ids, a few rows that share a time are chance, as when films are rated.
        has_ids = self.own_timelines.orders.any() or len(self.guests.entries) > 0
        least = 1 if has_ids else max(sizes.sum() / 3, 1)
        return bool(sizes[sizes > 1].sum() >= least and len(sizes) > n_users)

    @cached_property
    def repeat_share(self) -> float:
        """Of users' purchases, those of something that they had bought before."""
        counts = self.history.order_counts
        return float((counts.sum() - len(counts)) / max(counts.sum(), 1))

    @cached_property
    def is_new(self) -> Bools:
        """The entries that nobody has bought, sent back or disliked."""
        is_new: Bools = (self.popularity == 0) & (self._rejections == 0)
        return is_new

    @cached_property
    def is_young(self) -> Bools:
        """The entries that began to sell so lately that their lookalikes say more of them."""
        if self.has_found or not (self.has_times and self.has_content):
            return np.zeros(self.n_entries, np.bool_)
        entries, _, times = self.sales
        is_launched = just_launched(self.popularity, entries, np.minimum(times, self.latest_time))
        fresh_sales = np.bincount(entries, self._freshness, self.n_entries).astype(np.float64)
        is_outsold = outsold_by_a_lookalike(
            is_launched, self._content_of_sold, self.popularity, fresh_sales
        )
        is_young: Bools = is_outsold & (self._rejections < self.popularity)
        return is_young

    @cached_property
    def _rejections(self) -> Longs:
        rejected = np.append(self.history.returned.targets, self.history.disliked.targets)
        return np.bincount(rejected, minlength=self.n_entries)

    @cached_property
    def _content_of_sold(self) -> ContentIndex:
        return content_index(self.words, self.parts, self.popularity)

    @cached_property
    def content(self) -> ContentIndex:
        """A young entry is nobody's lookalike, since an older one tells more."""
        if not self.is_young.any():
            return self._content_of_sold
        return finding_only(self._content_of_sold, self.popularity * ~self.is_young)

    @property
    def has_content(self) -> bool:
        return len(self.words.vocabulary) > 0 or self.parts.nnz > 0

    @cached_property
    def lookalikes(self) -> Lookalikes:
        everything = np.arange(self.n_entries, dtype=np.int32)
        count = min(self.row_length // 2, _MOST_LOOKALIKES) if len(self.content.idf) else 1
        index = self.content

        def find(rows: slice) -> Lookalikes:
            offsets = index.vectors.offsets[rows.start : rows.stop + 1]
            vectors = index.vectors._replace(offsets=offsets)
            return find_lookalikes(index, vectors, everything[rows], count)

        pieces = in_threads(find, row_ranges(index.vectors.offsets))
        return Lookalikes(*map(np.concatenate, zip(*pieces, strict=True)))

    def from_nodes(self, kind: int, block: Matrix) -> Matrix:
        """``block`` as the rows of one kind of node, among all the nodes × entries."""
        n_nodes = self.node_starts[-1]
        rows_before = self.node_starts[kind]
        rows_after = n_nodes - rows_before - block.shape[0]
        offsets = np.pad(block.indptr, (rows_before, rows_after), "edge")
        shape = (n_nodes, self.n_entries)
        return sparse.csr_array((block.data, block.indices, offsets), shape=shape)

    def from_entries(self, block: Matrix) -> Matrix:
        return self.from_nodes(self.entry_kind, block)

    def from_parts(self, block: Matrix) -> Matrix:
        return self.from_nodes(self.part_kind, block)

    def from_entries_and_parts(self, block: Matrix) -> Matrix:
        """``block`` has a row for each entry, and then perhaps for each part."""
        if block.shape[0] == self.n_entries:
            return self.from_entries(block)
        entries, parts = block[: self.n_entries], block[self.n_entries :]
        return merged(self.from_entries(entries), self.from_parts(parts))


def _short_rows(orders: Links, n_columns: int, order_weights: Array | float = 1) -> Matrix:
    """Weighted as users' rows are, and with each long order dealt at random into several rows."""
    n_rows = -(-orders.counts() // _LONGEST_ORDER)
    first_rows = n_rows.cumsum() - n_rows
    order_of_line = orders.sources()
    dealt = np.random.default_rng(0).integers(n_rows[order_of_line])
    rows = (first_rows[order_of_line] + dealt).astype(np.int32)
    weights: Array = (order_weights * orders.counts() ** -0.25)[order_of_line].astype(np.float32)
    return sparse.csr_array((weights, (rows, orders.targets)), shape=(n_rows.sum(), n_columns))


def _weighted_tags(data: Dataset, item_tags: Matrix) -> Matrix:
    """A tag that several users gave an item says more about it."""
    _, items, tags = data.taggings.T
    votes = sparse.csr_array((np.ones(len(items), np.float32), (items, tags)), item_tags.shape)
    weighted = item_tags.maximum(votes)
    weighted.data = np.log2(1 + weighted.data)
    return weighted
