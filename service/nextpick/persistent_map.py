"""An immutable mapping whose updates and differences cost in proportion to what changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, compress
from operator import is_not
from typing import Any, TypeVar

Value = TypeVar("Value")

_BUCKETS = 1024


class PersistentMap(Mapping[str, Value]):
    """Keys are spread over buckets, and an update copies only the buckets that it touches."""

    def __init__(self) -> None:
        self._buckets: list[dict[str, Value]] = [{}] * _BUCKETS
        self._size = 0

    def __getitem__(self, key: str) -> Value:
        return self._buckets[hash(key) % _BUCKETS][key]

    def get(self, key: str, default: Any = None) -> Any:
        return self._buckets[hash(key) % _BUCKETS].get(key, default)

    def take(self, keys: Iterable[str], default: Value) -> list[Value]:
        buckets = self._buckets
        return [buckets[hash(key) % _BUCKETS].get(key, default) for key in keys]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self._buckets)

    def __len__(self) -> int:
        return self._size

    def updated(self, changes: Mapping[str, Value]) -> "PersistentMap[Value]":
        if not changes:
            return self
        by_bucket: defaultdict[int, dict[str, Value]] = defaultdict(dict)
        for key, value in changes.items():
            by_bucket[hash(key) % _BUCKETS][key] = value

        following = PersistentMap[Value]()
        following._buckets = self._buckets.copy()
        for number, own in by_bucket.items():
            following._buckets[number] = self._buckets[number] | own
        following._size = sum(map(len, following._buckets))
        return following

    def changes_since(
        self, other: "PersistentMap[Value]", default: Value
    ) -> Iterator[tuple[str, Value, Value]]:
        """Each key whose value differs, with the other's and this one's, or else ``default``."""
        unshared = map(is_not, self._buckets, other._buckets)
        for own, others in compress(zip(self._buckets, other._buckets, strict=True), unshared):
            for key, value in own.items():
                old = others.get(key, default)
                if old is not value and old != value:
                    yield key, old, value
            for key in others.keys() - own.keys():
                yield key, others[key], default
