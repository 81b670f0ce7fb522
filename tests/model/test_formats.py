"""What was stored must open in every later release. Add an archive for each new format.

An archive holds a store of random data, with events, a hidden item and bundle, an added item and a
forgotten user, and the answers that it gave when it was made.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from nextpick import Engine
from nextpick.errors import ModelError
from nextpick.files import checksum
from nextpick.model.manifest import Manifest, Provenance
from nextpick.store.store import Store
from support.models import ladder, overwrite, publish

NOTHING_NEW = {"0001": {"0014", "0018"}, "0002": {"0003", "0008", "0014", "0015", "0016", "0018"}}
"""The stored answers hold these bundles, which have nothing new for the user and are left out."""


@pytest.mark.parametrize("archive", ["format-1.tar.gz"])
@pytest.mark.filterwarnings("ignore:Python 3.14 will:DeprecationWarning")
def test_an_old_store_gives_the_same_answers(tmp_path, archive):
    shutil.unpack_archive(Path(__file__).with_name(archive), tmp_path)
    engine, cases = (
        Engine.open(tmp_path / "models"),
        json.loads((tmp_path / "answers.json").read_text()),
    )
    assert {case["answer"]["source"] for case in cases} == {"model", "history", "popular"}
    for case in cases:
        if case["task"] == "bundles":
            outgrown = NOTHING_NEW.get(case["request"]["user_id"], ())
            results = case["answer"]["results"]
            results[:] = [result for result in results if result["id"] not in outgrown]
        for result in case["answer"]["results"]:
            result["score"] = pytest.approx(result["score"], rel=1e-5)
        assert engine.recommend(case["task"], **case["request"]) == case["answer"]


@pytest.mark.filterwarnings("ignore:Python 3.14 will:DeprecationWarning")
def test_rollback_crosses_the_formats(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.tar.gz"), tmp_path)
    store = Store(tmp_path / "models")

    def served():
        engine = Engine.open(store.root)
        answers = [engine.recommend(task, user_id="0002")["results"] for task in engine.tasks]
        return engine.manifest.format, answers

    old, (_, answers) = store.load(), served()
    provenance = Provenance(**old.manifest.model_dump(include=set(Provenance.model_fields)))
    store.activate(store.publish(old.model, provenance).version)
    assert served() == (2, answers)
    assert store.rollback() == old.manifest.version
    assert served() == (1, answers)


def rewrite_manifest(store, version, change):
    manifest = Manifest.read(store.folder(version))
    change(manifest)
    overwrite(store.folder(version) / "manifest.json", manifest.dump())


def test_components_are_optional_both_ways(store):
    version = publish(store, ladder(seen={"u": "A"}))
    expected = Engine.open(store.root).recommend("items", user_id="u")

    def as_an_earlier_release(manifest):
        for name in ("shop.items.quantities", "shop.items.listed", "items.blend.power"):
            del manifest.checksums[f"{name}.npy"]
            manifest.needs.remove(name)

    def as_a_later_release(manifest):
        path = store.folder(version) / "shop.items.prices.npy"
        np.save(path, np.arange(6.0))
        manifest.checksums[path.name] = checksum(path)

    for change in (as_an_earlier_release, as_a_later_release):
        rewrite_manifest(store, version, change)
        assert Engine.open(store.root).recommend("items", user_id="u") == expected
    rewrite_manifest(store, version, lambda manifest: manifest.needs.append("shop.items.prices"))
    for load in (store.load, store.load_shop):
        with pytest.raises(ModelError, match=r"needs the component shop\.items\.prices"):
            load()
