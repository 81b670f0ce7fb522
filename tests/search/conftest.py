from typing import NamedTuple

import pytest

from nextpick.device import choose_device, gpu_problem
from nextpick.search import backends

GPU = choose_device("auto") == "cuda"


class Backend(NamedTuple):
    task: str
    geometry: str
    device: str
    """Under which an engine uses this back end."""
    interpreted: bool


def pretend_gpu(monkeypatch):
    """Run the GPU's code on CPU tensors, with Triton's interpreter."""
    pytest.importorskip("triton")
    if GPU:
        pytest.skip("the GPU itself is tested instead")
    monkeypatch.setattr("nextpick.engine.engine.choose_device", lambda device, _: device)
    monkeypatch.setattr("nextpick.search.gpu.backends.DEVICE", "cpu")


def pretend_faiss_gpu(monkeypatch, index_class):
    """Put an index that runs on the CPU in the place of FAISS's on the GPU."""
    monkeypatch.setattr("nextpick.search.gpu.backends._faiss_works", lambda: True)
    monkeypatch.setattr("nextpick.search.gpu.faiss_scan._empty_index", index_class)


@pytest.fixture
def faiss_gpu_as(gpu, monkeypatch):
    return lambda index_class: pretend_faiss_gpu(monkeypatch, index_class)


@pytest.fixture
def gpu(monkeypatch):
    """The real GPU, or its stand-in."""
    if not GPU:
        pretend_gpu(monkeypatch)


@pytest.fixture(
    params=[
        "items/numba",
        "items/numba-codes",
        "items/numba-log",
        "items/triton-interpreter",
        "items/triton-gpu",
        "items/faiss",
        "bundles/faiss",
        "bundles/faiss-quantised",
        "bundles/faiss-gpu-logic",
        "bundles/faiss-gpu",
        "bundles/torch-cpu",
        "bundles/torch-gpu",
    ]
)
def backend(request, monkeypatch):
    task, name = request.param.split("/")
    if name.endswith("-gpu") and not GPU:
        pytest.skip("no GPU")
    if "faiss" in name:
        faiss = pytest.importorskip("faiss")
    if name == "numba-log":
        monkeypatch.setattr(backends.BoxTiles, "build", lambda *_: None)
    elif name == "numba-codes":
        monkeypatch.setattr("nextpick.search.boxes.codes.WORTHWHILE_BYTES", 0)
        monkeypatch.setattr("nextpick.search.boxes.scan._MAX_QUANTISED_DEPTH", 1000)
    elif name == "faiss-quantised":
        monkeypatch.setattr("nextpick.search.vectors.scan.CODED_FROM", 1)
        monkeypatch.setattr("nextpick.search.vectors.coded_scan.WIDEST_ALONE", 1)
        monkeypatch.setattr("nextpick.search.vectors.coded_scan.WIDEST_IN_A_BATCH", 1)
    elif name == "faiss-gpu" and gpu_problem("FAISS"):
        pytest.skip(gpu_problem("FAISS"))
    elif name == "torch-gpu":
        monkeypatch.setattr("nextpick.search.gpu.backends._faiss_works", lambda: False)
    elif name in ("triton-interpreter", "torch-cpu", "faiss-gpu-logic"):
        pretend_gpu(monkeypatch)
    if name == "triton-interpreter":
        # The interpreter takes milliseconds for each program, so it gets few and large ones, and no
        # check at load. test_gpu.py has both as they are.
        monkeypatch.setattr("nextpick.search.gpu.triton_scan._TILES", 32)
        monkeypatch.setattr("nextpick.search.gpu.triton_scan._USERS", 32)
        monkeypatch.setattr("nextpick.engine.scoring.task_model.check", lambda *_: None)
    if name == "faiss-gpu-logic":
        pretend_faiss_gpu(monkeypatch, faiss.IndexFlatIP)
    on_cpu = name in ("numba", "numba-codes", "numba-log", "faiss", "faiss-quantised")
    geometry = "boxes" if name.startswith(("numba", "triton")) else "vectors"
    return Backend(task, geometry, "cpu" if on_cpu else "cuda", name == "triton-interpreter")
