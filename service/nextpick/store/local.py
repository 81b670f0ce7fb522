"""A store's files in a folder. Writers take turns through a lock; readers need none."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from nextpick.errors import StoreError
from nextpick.files import in_use, read_small, remove, replacing, sync_folder, unlinked, unused
from nextpick.store.index_folders import discard_indexes
from nextpick.store.storage import VERSION_NAME, Edit, no_version


class LocalStorage:
    """A ``Storage``, and also the local copy of a remote one."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.name = str(root)
        self._lock = FileLock(root / ".lock")

    def path(self, key: str) -> Path:
        """The store itself may be reached through a link. Nothing inside it may."""
        return unlinked(Path(os.path.realpath(self.root), key))

    def read(self, key: str) -> bytes | None:
        with self._failing(f"read {key} in"), suppress(FileNotFoundError):
            # Engines ask after an absent note on every call, and resolving its path is slow.
            os.lstat(f"{self.name}/{key}")
            return read_small(self.path(key))
        return None

    poll = read

    def write(self, key: str, content: bytes) -> None:
        with self._failing():
            path = self.path(key)
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(content)

    def update(self, key: str, edit: Edit) -> None:
        with self.locked():
            before = self.read(key)
            after = edit(before)
            if after is None:
                return
            try:
                self.write(key, after)
            except StoreError:
                # The last step, syncing the folder, can fail when the file is already in place.
                if self.read(key) != before:
                    self.set(key, before)
                raise

    def set(self, key: str, content: bytes | None) -> None:
        """Make ``read`` give this."""
        if content is None:
            self.delete(key)
        else:
            self.write(key, content)

    def delete(self, key: str) -> None:
        folder, _, name = key.rpartition("/")
        with self._failing():
            remove(self.path(folder) / name)

    def modified(self, folder: str) -> dict[str, float]:
        times = {}
        with self._failing(f"read {folder} in"):
            for path in self.path(folder).glob("*"):
                with suppress(FileNotFoundError):
                    times[path.name] = path.lstat().st_mtime
        return times

    def check_writable(self) -> None:
        with self.locked():
            pass

    def versions(self) -> list[str]:
        return sorted(filter(VERSION_NAME.fullmatch, self.modified("versions")))

    def folder(self, version: str) -> Path:
        with self._failing(f"read version {version} in"):
            if not (VERSION_NAME.fullmatch(version) and self.path(f"versions/{version}").is_dir()):
                raise no_version(self, version)
        return self.root / "versions" / version

    def mend(self, version: str) -> bool:
        return False

    @contextmanager
    def drafting(self) -> Iterator[Path]:
        """An empty folder for a version, with the writers' lock held."""
        draft = self.root / ".draft"
        with self.locked():
            remove(draft)  # Under the lock, it can only be what a killed writer left.
            try:
                draft.mkdir()
                yield draft
            finally:
                remove(draft)

    @contextmanager
    def adding(self, draft: Path, version: str) -> Iterator[None]:
        versions = self.path("versions")
        versions.mkdir(exist_ok=True)
        folder = draft.rename(versions / version)
        try:
            sync_folder(versions)
            yield
        except (OSError, StoreError):
            folder.rename(draft)
            raise

    def remove(self, version: str) -> None:
        with self.drafting() as trash, suppress(FileNotFoundError):
            # It leaves the list of versions whole, and only then is taken apart.
            (self.path("versions") / version).rename(trash / version)
        discard_indexes(version)

    def sweep(self) -> None:
        with self.drafting():
            self.delete("derived")  # Stores of format 1 held their own search indexes.

    def holding(self, version: str) -> AbstractContextManager[None]:
        """Show this machine that a version is in use. It needs no right to write."""
        return in_use(self.folder(version))

    def is_held(self, version: str) -> bool:
        try:
            with unused(self.folder(version)):
                return False
        except BlockingIOError:
            return True
        except (OSError, StoreError):
            return False

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._failing():
            self.root.mkdir(parents=True, exist_ok=True)
            with self._lock:
                yield

    @contextmanager
    def _failing(self, action: str = "write to") -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"cannot {action} {self.name}: {error.strerror or error}") from error
