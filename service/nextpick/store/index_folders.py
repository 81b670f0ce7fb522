"""The folders in this machine's cache that hold versions' search indexes, and their removal."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from nextpick.files import cache_folder, remove, unused

SPARE_VERSIONS = 2
"""How many versions that no process is using keep their indexes."""


def index_folder(version: str, digest: str) -> Path:
    return _all_versions() / f"{version}.{digest[:32]}"


def discard_indexes(version: str) -> None:
    """Delete a version's indexes from this machine, unless they are in use."""
    with suppress(OSError):
        _remove_unused(_all_versions().glob(f"{version}.*"))


def evict_least_recently_opened() -> None:
    idle = []
    for folder in _all_versions().iterdir():
        with suppress(OSError), unused(folder):
            idle.append((folder.stat().st_mtime_ns, folder))
    latest_first = [folder for _, folder in sorted(idle, reverse=True)]
    _remove_unused(latest_first[SPARE_VERSIONS:])


def _all_versions() -> Path:
    return cache_folder() / "indexes"


def _remove_unused(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError), unused(folder):
            remove(folder)
