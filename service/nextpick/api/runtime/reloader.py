"""Keeps one worker on the store's active version."""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from nextpick.errors import NextpickError
from nextpick.store.experiment import Experiment
from nextpick.store.pointer import Pointer
from nextpick.store.store import Store

log = logging.getLogger(__name__)

_POLL = 0.1
_RETRY_AFTER = 30.0

_Listing = list[tuple[str, int, int]]
"""The name, size and time of each of a version's files."""


class _Failure(NamedTuple):
    files: _Listing
    time: float


class Reloader:
    """Loads versions on a thread of its own. One that fails to load changes nothing."""

    def __init__(
        self,
        store: Store,
        load: Callable[[str], None],
        follow_experiment: Callable[[Experiment | None], None],
    ) -> None:
        """``load`` puts a version in service, or raises."""
        self._store = store
        self._load = load
        self._follow_experiment = follow_experiment
        self._serving: str | None = None
        self._failures: dict[str, _Failure] = {}
        self._stopping = threading.Event()
        self.tried = threading.Event()
        """Set once the first attempt has ended, either way."""
        self.problem = "the model is still loading"
        """Why the active version is not served, while it is not."""

    def run(self, prepare: Callable[[], None]) -> None:
        while not self._stopping.is_set():
            try:
                prepare()
                pointer = self._store.pointer()
                served_before = self._serving
                self._follow_active(pointer)
                # A load reads the experiment itself, and may find a newer one than this pointer's.
                if self._serving == served_before:
                    self._follow_experiment(pointer.running_experiment)
            except Exception as error:
                self._report(error)
            self.tried.set()
            self._stopping.wait(_POLL)

    def stop(self) -> None:
        self._stopping.set()

    def _follow_active(self, pointer: Pointer) -> None:
        active = self._store.active_in(pointer)
        # A worker that starts while the active version is damaged joins the others on an older one.
        candidates = [active] if self._serving else pointer.history
        for version in candidates:
            if version == self._serving or self._try(version):
                return

    def _try(self, version: str) -> bool:
        files: _Listing = []
        last = self._failures.get(version)
        try:
            files = _list_files(self._store.folder(version))
            # A version that is still being copied in is tried again as soon as it changes.
            if last and last.files == files and time.monotonic() < last.time + _RETRY_AFTER:
                return False
            self._load(version)
        except Exception as error:
            if last is None or last.files != files:
                self._report(error)
            self._failures[version] = _Failure(files, time.monotonic())
            return False
        self._serving = version
        self.problem = ""
        self._failures.pop(version, None)
        log.info("Serving version %s", version)
        return True

    def _report(self, error: Exception) -> None:
        problem = str(error) or type(error).__name__
        if problem != self.problem:
            self.problem = problem
            going_on = f"; still serving {self._serving}" if self._serving else ""
            expected = isinstance(error, NextpickError | OSError)
            log.error("%s%s", problem, going_on, exc_info=None if expected else error)


def _list_files(folder: Path) -> _Listing:
    return sorted((p.name, p.stat().st_size, p.stat().st_ctime_ns) for p in folder.iterdir())
