"""Immutable versions and a pointer to the active one, in a folder or on S3."""

import os
import re
import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeVar

from nextpick.errors import ModelError, SettingError, StoreError
from nextpick.files import read_small
from nextpick.model.manifest import FILE as MANIFEST
from nextpick.model.manifest import Manifest, Provenance
from nextpick.store import leases
from nextpick.store.experiment import POPULAR, Experiment
from nextpick.store.local import LocalStorage
from nextpick.store.pointer import Pointer, poll_pointer, read_pointer, update_pointer
from nextpick.store.prune import Pruning, plan
from nextpick.store.s3 import RemoteStorage
from nextpick.store.storage import FILE_NAME, VERSION_NAME, Storage, no_version

# A model needs Numba, for which a command that only lists or points should not wait.
if TYPE_CHECKING:
    from nextpick.model.model import Model
    from nextpick.model.shop import Shop
    from nextpick.model.version import Version

Content = TypeVar("Content")

# One slash, since a URL that has been through ``Path`` has lost the other.
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+]+:/")
_SIMULATED = "simulated.txt"


Judge = Callable[[Sequence[str]], str | None]
"""From a store's history to the reason why a new version should not be activated, if any."""


@dataclass(frozen=True)
class Publication:
    version: str
    held_back: str | None
    """Why the version was not activated, or ``None`` if it was."""


class Store:
    """Any number of processes may read and write at once. Readers need no right to write."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        """``location`` is a folder, or ``s3://BUCKET/PREFIX``."""
        location = os.fspath(location)
        remote = RemoteStorage(location) if _URL.match(location) else None
        self._local = remote.copy if remote else LocalStorage(Path(location))
        self._storage: Storage = remote or self._local
        self.is_remote = remote is not None
        self.name = self._storage.name
        self.root = self._local.root
        """A folder on this machine: the store itself, or the local copy of a remote one."""

    def folder(self, version: str) -> Path:
        """A version's files on this machine. From S3, the first call copies them."""
        with _naming(version):
            return self._storage.folder(version)

    def versions(self) -> list[str]:
        return self._storage.versions()

    def oldest_first(self) -> list[str]:
        """The versions by age. Their names give that only to the second."""
        versions = self.versions()
        seconds = Counter(version[:15] for version in versions)

        def age(version: str) -> tuple[str, float]:
            if seconds[version[:15]] > 1:
                with suppress(ModelError, StoreError):
                    return version[:15], self.manifest(version).created.timestamp()
            return version[:15], 0.0

        return sorted(versions, key=age)

    def pointer(self) -> Pointer:
        """From S3 it may be a second old, and while S3 is down it is the last that was seen."""
        return poll_pointer(self._storage)

    def history(self) -> list[str]:
        """The active version, then those that ``rollback`` would return to."""
        return self.pointer().history

    def active(self) -> str:
        return self.active_in(self.pointer())

    def active_in(self, pointer: Pointer) -> str:
        if pointer.history:
            return pointer.history[0]
        raise StoreError(
            f"{self.name} has no active model; run `nextpick train DATA` or `nextpick demo`"
        )

    def manifest(self, version: str) -> Manifest:
        with _naming(version):
            if not self.is_remote or version in self._local.versions():
                _plain_manifest(self._local.folder(version))
                return Manifest.read(self._local.folder(version))
            with TemporaryDirectory() as folder:
                Path(folder, MANIFEST).write_bytes(self._stored_manifest(version))
                return Manifest.read(Path(folder))

    def held_back(self, version: str) -> str | None:
        """Why a version was not activated. ``None`` if it was, whether at once or by hand."""
        reason = self._storage.read(_held_back_note(version))
        return None if reason is None else _printable(reason.decode(errors="replace"))

    def summaries(self, versions: Iterable[str]) -> list[dict[str, Any]]:
        """The main facts of each version, or its ``problem``."""
        active = self.history()[:1]
        summaries = []
        for version in versions:
            summary: dict[str, Any] = {"version": version, "active": version in active}
            try:
                shown = {"created", "origin", "tasks", "metrics"}
                summary |= self.manifest(version).model_dump(mode="json", include=shown)
                summary["held_back"] = None if version in active else self.held_back(version)
            except (ModelError, StoreError) as error:
                summary |= {"problem": str(error), "metrics": {}, "held_back": None}
            summaries.append(summary)
        return summaries

    def load(self, version: str | None = None) -> "Version":
        """A version, by default the active one, checked in full."""
        from nextpick.model.version import read_version

        return self._read(version, read_version)

    def load_shop(self, version: str | None = None) -> "Shop":
        """Only a version's facts. What was learned is neither read nor checked."""
        from nextpick.model.version import read_shop

        return self._read(version, read_shop)

    def read_note(self, name: str) -> bytes | None:
        """A small file kept with the store, or ``None`` if it was never written."""
        return self._storage.poll(_note(name))

    def write_note(self, name: str, content: bytes) -> None:
        self._storage.write(_note(name), content)

    def is_simulated(self) -> bool:
        """Whether its events are the demo's simulated shoppers'. It then takes no new version."""
        return self.read_note(_SIMULATED) is not None

    def mark_simulated(self) -> None:
        self.write_note(_SIMULATED, b"The shoppers of this store are simulated.\n")

    @contextmanager
    def using(self, version: str) -> Iterator[None]:
        """Keep a version from ``prune``. It never raises, even on a read-only store."""
        with ExitStack() as held:
            if VERSION_NAME.fullmatch(version):
                held.enter_context(leases.holding(self._storage, version))
            with suppress(OSError, ModelError, StoreError):
                self.folder(version)
                held.enter_context(self._local.holding(version))
            yield

    def check_writable(self) -> None:
        """Fail now, rather than after an hour of training."""
        self._refuse_if_simulated()
        self._storage.check_writable()
        read_pointer(self._storage)

    def publish(
        self,
        model: "Model",
        provenance: Provenance,
        activate: bool = True,
        judge: Judge = lambda history: None,
    ) -> Publication:
        """Add a version. It appears whole or not at all.

        ``judge`` is asked as the pointer changes, so it sees the very version that would be
        replaced, even when another training has just finished.
        """
        from nextpick.model.version import write_version

        self._refuse_if_simulated()
        held_back: str | None = None

        def activate_if_fit(pointer: Pointer) -> None:
            nonlocal held_back
            held_back = judge(pointer.history)
            if held_back is None:
                self._put_first(pointer, version)

        with self._local.drafting() as draft:
            version = write_version(draft, model, provenance).version
            with self._storage.adding(draft, version):
                if activate:
                    update_pointer(self._storage, activate_if_fit)
                else:
                    held_back = judge(self.history()) or "activation was turned off"
                if held_back is not None:
                    self._storage.write(_held_back_note(version), held_back.encode())
        return Publication(version, held_back)

    def activate(self, version: str) -> None:
        self.load(version)
        update_pointer(self._storage, lambda pointer: self._put_first(pointer, version))
        self._forget_reason(version)

    def rollback(self) -> str:
        """Return to the version that was active before this one, and name it."""
        earlier: list[str] = []

        def step_back(pointer: Pointer) -> None:
            earlier[:] = pointer.history[1:]
            if not earlier:
                raise StoreError("no version was active before this one, or it has been pruned")
            self.load(earlier[0])
            pointer.history = earlier[1:]
            self._put_first(pointer, earlier[0])

        self.active()
        update_pointer(self._storage, step_back)
        return earlier[0]

    def experiments(self) -> list[Experiment]:
        """The latest first. From S3 they may be a second old."""
        return self.pointer().experiments

    def running_experiment(self) -> Experiment | None:
        return self.pointer().running_experiment

    def start_experiment(
        self, against: str, share: float = 0.5, now: datetime | None = None
    ) -> Experiment:
        """``against`` is a version or ``POPULAR``, and ``share`` is its share of the users."""
        if not 0 < share < 1:
            raise SettingError(f"the share must be between 0 and 1, such as 0.5, not {share:g}")
        active = self.active_in(read_pointer(self._storage))
        if against != POPULAR:
            own_tasks = self.load(against).manifest.tasks
            if lacking := self.manifest(active).tasks.keys() - own_tasks.keys():
                raise StoreError(f"version {against} has no {min(lacking)} model, and {active} has")
        experiment = Experiment(
            id=1 + secrets.randbelow(2**32 - 1),
            against=against,
            share=share,
            first_active=active,
            started=now or datetime.now(UTC),
        )

        def start(pointer: Pointer) -> None:
            if running := pointer.running_experiment:
                raise StoreError(
                    f"an experiment against {running.against} is running; "
                    "end it with `nextpick experiment stop`"
                )
            if against != POPULAR:
                self._require_stored(pointer, against)
            pointer.experiments.insert(0, experiment)

        update_pointer(self._storage, start)
        return experiment

    def stop_experiment(self, now: datetime | None = None) -> Experiment:
        stopped: list[Experiment] = []

        def stop(pointer: Pointer) -> None:
            if not (running := pointer.running_experiment):
                raise StoreError("no experiment is running")
            stopped[:] = [running.model_copy(update={"stopped": now or datetime.now(UTC)})]
            pointer.experiments[:1] = stopped

        self.active()
        update_pointer(self._storage, stop)
        return stopped[0]

    def prune(self, keep: int = 3, rollbacks: int = 1, dry_run: bool = False) -> Pruning:
        """Delete every version but the newest, the active, those to roll back to and those in use.

        The rest leave the history too, so ``rollback`` only ever meets versions that exist.
        """
        chosen = Pruning([], {})

        def choose(pointer: Pointer) -> None:
            nonlocal chosen
            # Leases are listed second, since a publisher takes one before its version appears.
            versions = self.oldest_first()
            in_use = leases.leased(self._storage) | set(filter(self._local.is_held, versions))
            chosen = plan(versions, pointer, in_use, keep, rollbacks)
            pointer.history[1:] = [v for v in pointer.history[1:] if v in chosen.kept]
            pointer.pruning = chosen.removed

        def finish(pointer: Pointer) -> None:
            pointer.pruning = [v for v in pointer.pruning if v not in chosen.removed]

        if dry_run or not self.versions():
            choose(read_pointer(self._storage))
            return chosen
        with self._local.locked():
            update_pointer(self._storage, choose)
            for version in chosen.removed:
                self._forget_reason(version)
                self._storage.remove(version)
            update_pointer(self._storage, finish)
            leases.delete_lapsed(self._storage)
            self._storage.sweep()
        return chosen

    def _refuse_if_simulated(self) -> None:
        if self.is_simulated():
            raise StoreError(f"{self.name} holds the demo's simulated shoppers; name another store")

    def _read(self, version: str | None, reader: Callable[[Path], Content]) -> Content:
        name = version or self.active_in(read_pointer(self._storage))

        def attempt() -> Content:
            folder = self._storage.folder(name)
            _plain_manifest(folder)
            return reader(folder)

        with _naming(name):
            try:
                return attempt()
            except ModelError:
                if not self._storage.mend(name):
                    raise
                return attempt()

    def _stored_manifest(self, version: str) -> bytes:
        key = f"versions/{version}/{MANIFEST}"
        if VERSION_NAME.fullmatch(version) and (content := self._storage.read(key)) is not None:
            return content
        raise no_version(self._storage, version)

    def _put_first(self, pointer: Pointer, version: str) -> None:
        self._require_stored(pointer, version)
        pointer.history.insert(0, version)
        if (running := pointer.running_experiment) and version != running.first_active:
            pointer.experiments[0] = running.model_copy(update={"active_changed": True})

    def _require_stored(self, pointer: Pointer, version: str) -> None:
        # A local copy can outlive its version, and on S3 no lock keeps `prune` waiting.
        self._stored_manifest(version)
        if version in pointer.pruning:
            raise StoreError(f"version {version} is being pruned")

    def _forget_reason(self, version: str) -> None:
        self._storage.delete(_held_back_note(version))


def _held_back_note(version: str) -> str:
    return _note(f"held-back-{version}")


def _note(name: str) -> str:
    if not FILE_NAME.fullmatch(name):
        raise StoreError(f"{name!r} cannot be the name of a note")
    return f"notes/{name}"


def _plain_manifest(folder: Path) -> bytes:
    try:
        return read_small(folder / MANIFEST)
    except OSError as error:
        raise ModelError(f"{MANIFEST} cannot be read: {error.strerror}") from error


@contextmanager
def _naming(version: str) -> Iterator[None]:
    try:
        yield
    except (ModelError, RecursionError) as error:
        # The manifest's own text can be in the message, and JSON can be nested without end.
        problem = (
            str(error) if isinstance(error, ModelError) else f"{MANIFEST} is nested too deeply"
        )
        raise ModelError(f"version {version} is unusable: {_printable(problem)}") from error


def _printable(text: str) -> str:
    """Text from a store, as one short line that is safe for a terminal."""
    return "".join(c if c.isprintable() else " " for c in text[:500])
