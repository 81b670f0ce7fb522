"""Search indexes: arrays that are built from a version once, and mapped by every worker.

Kernels read them without checking bounds. So they are kept in this machine's cache folder, where
the author of a store cannot put any.
"""

import hashlib
import logging
import os
import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nextpick.arrays import Array
from nextpick.files import in_use, map_array, replacing, write_array
from nextpick.model.checksums import quick_checksum
from nextpick.model.manifest import Manifest
from nextpick.store.index_folders import evict_least_recently_opened, index_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class IndexCache:
    folder: Path | None = None
    """With no folder, indexes are built in memory."""
    parent: "IndexCache | None" = None
    """A version's folder counts as in use for as long as its cache is referred to."""

    @classmethod
    def of_version(cls, manifest: Manifest) -> "IndexCache":
        """The cache of a version that has been checked against this manifest."""
        # The manifest holds every array's checksum, so no other model has the same digest.
        digest = hashlib.sha256(manifest.dump()).hexdigest()
        using = ExitStack()
        try:
            folder = index_folder(manifest.version, digest)
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            using.enter_context(in_use(folder))
        except OSError as error:
            log.warning("Workers cannot share search indexes; set NEXTPICK_CACHE_DIR: %s", error)
            return cls()
        cache = cls(folder)
        weakref.finalize(cache, using.close)
        with suppress(OSError):
            os.utime(folder)
            evict_least_recently_opened()
        return cache

    def within(self, name: str) -> "IndexCache":
        return IndexCache(self.folder and self.folder / name, self)

    def get(self, name: str, build: Callable[[], Array]) -> Array:
        """The index kept as ``name``, which is built if it is absent or damaged.

        Change the name whenever the array's meaning changes.
        """
        if self.folder is None:
            return build()
        path = self.folder / f"{name}.npy"
        built = None
        try:
            if (mapped := _map_if_whole(path)) is not None:
                return mapped
            self.folder.mkdir(parents=True, exist_ok=True)
            with path.with_suffix(".lock").open("ab") as lock:
                # Unlike flock's, this lock is not inherited, so a fork cannot wait on itself.
                os.lockf(lock.fileno(), os.F_LOCK, 0)
                if (mapped := _map_if_whole(path)) is not None:
                    return mapped
                built = np.asarray(build(), order="C")
                _save(path, built)
                return map_array(path)
        except OSError as error:
            log.info("Keeping the index %s in this process's memory: %s", name, error)
            return build() if built is None else built


def _save(path: Path, array: Array) -> None:
    """Nothing waits for the disk. What a power cut damages fails its checksum, and is rebuilt."""
    with replacing(path, durable=False) as file:
        write_array(file, array)
    with replacing(path.with_suffix(".checksum"), durable=False) as file:
        file.write(quick_checksum(array))


def _map_if_whole(path: Path) -> Array | None:
    with suppress(OSError, ValueError):
        expected = path.with_suffix(".checksum").read_bytes()
        array = map_array(path)
        if quick_checksum(array) == expected:
            return array
    return None
