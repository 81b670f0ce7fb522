import hashlib
import os

import pytest

from nextpick.errors import ModelError
from nextpick.model import checksums
from nextpick.model.checksums import sha256_of
from support.models import ladder, overwrite, publish


@pytest.fixture(autouse=True)
def remembered(tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTPICK_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(checksums, "REMEMBERED_FROM", 1)
    return tmp_path / "cache" / "checksums"


def test_what_this_machine_published_is_not_hashed_again(store, monkeypatch):
    version = publish(store, ladder())
    monkeypatch.setattr(checksums, "checksum", pytest.fail)
    assert store.load().manifest.version == version


def test_damage_is_found_though_it_leaves_no_trace_on_the_files_times(store, monkeypatch):
    path = store.folder(publish(store, ladder())) / "items.entries.npy"
    before, fstat = path.stat(), os.fstat
    path.chmod(0o600)
    path.write_bytes(path.read_bytes()[:-1] + b"\x01")

    def untouched(descriptor):
        found = fstat(descriptor)
        return before if found.st_ino == before.st_ino else found

    monkeypatch.setattr(os, "fstat", untouched)
    with pytest.raises(ModelError, match=r"items\.entries\.npy does not match its checksum"):
        store.load()


def test_another_file_is_hashed_though_its_quick_checksum_is_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(checksums, "quick_checksum", lambda array: b"")
    for name in ("one", "two"):
        (tmp_path / name).write_text(name)
    sha256_of(tmp_path / "one")
    (tmp_path / "two").replace(tmp_path / "one")
    assert sha256_of(tmp_path / "one") == hashlib.sha256(b"two").hexdigest()


def test_few_are_kept_and_a_damaged_one_is_not_used(store, remembered, monkeypatch):
    monkeypatch.setattr(checksums, "MOST_REMEMBERED", 3)
    path = store.folder(publish(store, ladder())) / "items.entries.npy"
    expected = sha256_of(path)
    assert len(list(remembered.iterdir())) == 3
    for own in remembered.iterdir():
        own.write_text("")
    assert sha256_of(path) == expected == hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_shop_alone_is_read_and_checked_without_what_was_learned(store):
    folder = store.folder(publish(store, ladder()))
    expected = store.load().model.shop.items.ids.tolist()
    overwrite(folder / "items.entries.npy", b"damaged")
    assert store.load_shop().items.ids.tolist() == expected
    overwrite(folder / "shop.items.ids.data.npy", b"damaged")
    with pytest.raises(ModelError, match="does not match its checksum"):
        store.load_shop()
