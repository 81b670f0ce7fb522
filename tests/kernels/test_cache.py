"""Compiled kernels are reused exactly when they are still right. Each test has its own package."""

import errno
import importlib
import os
import stat
import sys
import tempfile
from pathlib import Path

import numba
import pytest

from nextpick.files import cache_folder

HEADER = """
from typing import NamedTuple
import numpy as np
from nextpick.kernels.jit import by_class, inline, kernel
"""
PAIR = """
class Pair(NamedTuple):
    {}: int
    {}: int
"""
BY_CLASS = """
from toy.far import Other, Pair, one, two
choose = by_class({{Pair: {}, Other: {}}})
"""
CHOICES = (
    PAIR.format("a", "b")
    + """
class Other(NamedTuple):
    a: int
@inline
def one(pair): return 1
@inline
def two(pair): return 2
"""
)
INTRINSIC = """
from numba import extending, types
@extending.intrinsic
def helper(context):
    return types.int64(), lambda context, *_: context.get_constant(types.int64, {})
"""


def helper(result):
    return f"@inline\ndef helper(): return {result}\n"


def main(imports, result, parameters=""):
    return f"{imports}\n@kernel\ndef run({parameters}) -> int: return {result}\n"


UPGRADES = {
    "a helper": (
        {"main": main("from toy.near import helper", "helper()"), "near": helper(1)},
        {"near": helper(2)},
    ),
    "a helper's helper, through modules": (
        {
            "main": main("import toy.near", "toy.near.helper()"),
            "near": "from toy import far\n" + helper("far.helper()"),
            "far": helper(1),
        },
        {"far": helper(2)},
    ),
    "an intrinsic": (
        {"main": main("from toy.near import helper", "helper()"), "near": INTRINSIC.format(1)},
        {"near": INTRINSIC.format(2)},
    ),
    "a number, through a module": (
        {"main": main("from toy import far", "far.N"), "far": "N = 1"},
        {"far": "N = 2"},
    ),
    "a tuple": (
        {"main": main("from toy.far import N", "N[1][0]"), "far": "N = (0, (1, 0))"},
        {"far": "N = (0, (2, 0))"},
    ),
    "an array": (
        {"main": main("from toy.far import N", "N[0]"), "far": "N = np.array([1])"},
        {"far": "N = np.array([2])"},
    ),
    "a helper's default": (
        {
            "main": main("from toy.near import helper", "helper()"),
            "near": "from toy.far import N\n@inline\ndef helper(n=N): return n",
            "far": "N = 1",
        },
        {"far": "N = 2"},
    ),
    "the fields of a tuple that is made": (
        {"main": main("from toy.far import Pair", "Pair(1, 2).a"), "far": PAIR.format("a", "b")},
        {"far": PAIR.format("b", "a")},
    ),
    "the fields of an argument": (
        {
            # Numba's dispatcher would take the class for the last start's of that name.
            "main": main("from toy.far import Pair", "pair.a", "pair: Pair")
            + "call = lambda: run.get_overload(run.signatures[0])(Pair(1, 2))",
            "far": PAIR.format("a", "b"),
        },
        {"far": PAIR.format("b", "a")},
    ),
    "the choice by class": (
        {
            "main": main("from toy.near import Pair, choose", "choose(Pair(0, 0))"),
            "near": BY_CLASS.format("one", "two"),
            "far": CHOICES,
        },
        {"near": BY_CLASS.format("two", "one")},
    ),
}
PLAIN = UPGRADES["a helper"][0]


class Package:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "__init__.py").touch()

    def install(self, modules):
        for name, source in modules.items():
            (self.folder / f"{name}.py").write_text(HEADER + source)

    def unload(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]

    def start(self):
        """The kernel's result as a new process gets it, and whether it came from the cache."""
        self.unload()
        importlib.invalidate_caches()
        # The digest of a file is kept for the life of a process.
        sys.modules["nextpick.kernels.fingerprint"]._file_digest.cache_clear()
        module = importlib.import_module("toy.main")
        call = getattr(module, "call", module.run)
        return call(), bool(module.run.stats.cache_hits)


@pytest.fixture
def package(tmp_path, monkeypatch):
    importlib.import_module("nextpick.kernels.jit")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    package = Package(tmp_path / "toy")
    yield package
    package.unload()


@pytest.fixture
def no_home(package, tmp_path, monkeypatch):
    """Files where the folders should be stop even root from writing."""
    (package.folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.delenv("NEXTPICK_CACHE_DIR", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    return tmp_path / "tmp" / f"nextpick-cache-{os.geteuid()}"


@pytest.mark.parametrize("changed", UPGRADES)
def test_an_upgrade_that_leaves_the_kernels_own_file_alone(package, changed):
    before, after = UPGRADES[changed]
    package.install(before)
    assert package.start() == (1, False)
    assert package.start() == (1, True)
    package.install(after)
    assert package.start() == (2, False)


def test_a_read_only_install_with_no_home_compiles_once(package, no_home):
    package.install(PLAIN)
    assert [package.start(), package.start()] == [(1, False), (1, True)]
    assert (cache_folder(), numba.config.CACHE_DIR) == (no_home, "")


@pytest.fixture
def image(package, no_home, tmp_path, monkeypatch):
    """A read-only cache. Only a mount stops root from writing, so the check is told so too."""
    folder = tmp_path / "image"
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder))
    package.install(PLAIN)
    package.start()
    folder.chmod(0o555)
    monkeypatch.setattr(os, "access", lambda path, _: path != folder)
    return folder


def test_the_kernels_in_a_read_only_image_are_used(package, no_home, image):
    assert package.start() == (1, True)
    copy = Path(numba.config.CACHE_DIR)
    assert copy.parent == no_home
    assert copy.stat().st_mode & stat.S_IWUSR


def test_a_copy_of_an_images_kernels_that_is_half_done_is_finished(package, no_home, image):
    package.start()
    (code,) = no_home.rglob("*.nbc")
    code.unlink()
    numba.config.CACHE_DIR = str(image)
    assert package.start() == (1, True)


def test_a_temporary_folder_that_others_can_write_is_not_used(package, no_home):
    no_home.mkdir()
    no_home.chmod(0o777)
    package.install(PLAIN)
    assert [package.start(), package.start()] == [(1, False), (1, False)]
    assert list(no_home.iterdir()) == []


def test_a_full_disk_only_stops_the_saving(package, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    package.install(PLAIN)
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full)
        assert package.start() == (1, False)
    assert [package.start(), package.start()] == [(1, False), (1, True)]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
def test_a_cache_file_that_was_cut_short_is_replaced(package, files):
    package.install(PLAIN)
    package.start()
    (path,) = package.folder.rglob(files)
    path.write_bytes(path.read_bytes()[:40])
    assert [package.start(), package.start()] == [(1, False), (1, True)]
