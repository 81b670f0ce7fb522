import errno
import gc
import os
import shutil
import signal
import threading

import numpy as np
import pytest

from nextpick import Engine
from nextpick.model.exchange import model_from_arrays
from nextpick.store import index_cache
from nextpick.store.index_cache import IndexCache
from nextpick.store.index_folders import SPARE_VERSIONS
from support.models import ladder, overwrite, publish, random_arrays


@pytest.fixture(autouse=True)
def indexes(tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTPICK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "indexes"


def cached_versions(indexes):
    return {folder.stem for folder in indexes.iterdir()}


def answers(store):
    engine = Engine.open(store.root, device="cpu")
    return [
        engine.recommend(task, user_id=user) for task in engine.tasks for user in ("0", "nobody")
    ]


def test_workers_map_one_copy(store):
    manifest = store.load(publish(store, ladder())).manifest
    first = IndexCache.of_version(manifest).within("items").get("t", lambda: np.arange(2))
    second = IndexCache.of_version(manifest).within("items").get("t", pytest.fail)
    assert first.tolist() == second.tolist() == [0, 1]
    assert isinstance(second.base, np.memmap)


def test_a_store_is_neither_written_nor_searched_for_indexes(store, indexes, monkeypatch):
    monkeypatch.setattr("nextpick.search.vectors.scan.CODED_FROM", 1)
    publish(store, model_from_arrays(random_arrays(0, 300, 8)))
    stored = set(store.root.rglob("*.npy"))
    expected = answers(store)
    assert set(store.root.rglob("*.npy")) == stored
    assert list(indexes.rglob("codes-*.npy"))

    # The store's author plants wrong indexes, with right checksums, under every likely name.
    for path in indexes.rglob("*.npy"):
        index_cache._save(path, np.full((2, 300), 2**30, np.int32))
    shutil.copytree(indexes, store.root / "derived")
    shutil.move(indexes, store.root / "indexes")
    assert answers(store) == expected


def test_another_model_under_the_same_name_gets_its_own(store):
    manifest = store.load(publish(store, ladder())).manifest
    impostor = manifest.model_copy(update={"checksums": {"items.entries.npy": "0"}})
    IndexCache.of_version(impostor).get("t", lambda: np.arange(9))
    assert IndexCache.of_version(manifest).get("t", lambda: np.arange(1)).tolist() == [0]


def test_a_damaged_index_is_rebuilt(store, indexes):
    publish(store, model_from_arrays(random_arrays(0, 300, 8)))
    expected = answers(store)
    (tiles,) = indexes.rglob("box-tiles*.npy")
    whole = tiles.read_bytes()
    overwrite(tiles, whole[:128] + bytes(len(whole) - 128))
    assert answers(store) == expected
    assert tiles.read_bytes() == whole


def test_only_versions_in_use_and_the_latest_few_are_kept(store, indexes):
    served = publish(store, ladder())
    engine = Engine.open(store.root, device="cpu")
    versions = []
    for _ in range(SPARE_VERSIONS + 3):
        versions.append(publish(store, ladder()))
        Engine.open(store.root, device="cpu")
        gc.collect()
    assert cached_versions(indexes) == {served, *versions[-SPARE_VERSIONS - 1 :]}

    del engine
    gc.collect()
    store.prune(keep=0, rollbacks=0)
    assert cached_versions(indexes) == {versions[-1]}


def test_a_full_disk_or_no_folder_leaves_them_in_memory(store, indexes, monkeypatch):
    publish(store, model_from_arrays(random_arrays(0, 300, 8)))
    expected = answers(store)
    shutil.rmtree(indexes)

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(index_cache, "write_array", full)
    assert answers(store) == expected
    assert not [path for path in indexes.rglob("*.*") if path.is_file() and path.stat().st_size]
    builds = iter([np.arange(2)])
    assert IndexCache(indexes).get("t", builds.__next__).tolist() == [0, 1]

    shutil.rmtree(indexes)
    indexes.touch()
    assert answers(store) == expected


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_is_not_held_up_by_a_build_that_its_dead_parent_began(indexes):
    cache = IndexCache(indexes)
    results, results_in = os.pipe()
    parent = os.fork()
    if parent == 0:
        try:
            building = threading.Event()

            def for_ever():
                building.set()
                threading.Event().wait()

            threading.Thread(target=cache.get, args=["t", for_ever]).start()
            building.wait()
            if os.fork() == 0:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)
                os.write(results_in, cache.get("t", lambda: np.array([7], np.uint8)))
        finally:
            os._exit(0)
    os.close(results_in)
    os.waitpid(parent, 0)
    with os.fdopen(results, "rb") as file:
        assert file.read() == b"\x07"
