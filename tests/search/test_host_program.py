"""An engine inside someone else's program, which has its own settings, threads and forks."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from nextpick import Engine, Request
from nextpick.lazy import lazy
from support.models import random_arrays

faiss = pytest.importorskip("faiss")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

ARRAYS = random_arrays(0, 2000, 8, users=16)
REQUESTS = [Request(user_id=user) for user in range(16)]


def use(engine):
    """Every path through FAISS: one query, a batch, and a narrow filter."""
    return [
        engine.recommend("bundles", user_id=0),
        list(engine.recommend_many("bundles", REQUESTS)),
        engine.recommend("bundles", user_id=0, candidates=list(range(300))),
    ]


def passes_in_a_child(check):
    child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            os._exit(0 if check() else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@pytest.fixture(autouse=True)
def with_codes(monkeypatch):
    monkeypatch.setattr("nextpick.search.vectors.scan.CODED_FROM", 1)
    monkeypatch.setattr("nextpick.search.vectors.coded_scan.WIDEST_ALONE", 1)
    monkeypatch.setattr("nextpick.search.vectors.coded_scan.WIDEST_IN_A_BATCH", 0)


@pytest.fixture
def three_threads():
    usual = torch.get_num_threads()
    torch.set_num_threads(3)
    faiss.omp_set_num_threads(3)
    yield
    faiss.omp_set_num_threads(usual)
    torch.set_num_threads(usual)


def test_the_callers_thread_counts_are_left_alone(three_threads):
    use(Engine.from_arrays("cpu", **ARRAYS))
    assert (torch.get_num_threads(), faiss.omp_get_max_threads()) == (3, 3)


def test_searches_that_overlap_restore_the_blas_threshold_once(monkeypatch):
    engine = Engine.from_arrays("cpu", **ARRAYS)
    usual = faiss.cvar.distance_compute_blas_threshold
    search = faiss.knn_inner_product
    arrived = threading.Semaphore(0)
    gates = []
    thresholds = []

    def waiting_search(*arguments):
        gate = threading.Event()
        gates.append(gate)
        arrived.release()
        gate.wait(20)
        thresholds.append(faiss.cvar.distance_compute_blas_threshold)
        search(*arguments)

    monkeypatch.setattr(faiss, "knn_inner_product", waiting_search)
    with ThreadPoolExecutor(2) as threads:
        searches = []
        for _ in range(2):
            searches.append(threads.submit(list, engine.recommend_many("bundles", REQUESTS)))
            assert arrived.acquire(timeout=20)
        child_is_right = passes_in_a_child(
            lambda: faiss.cvar.distance_compute_blas_threshold == usual
        )
        # The first to start is the first to finish.
        for gate, answers in zip(gates, searches, strict=True):
            gate.set()
            answers.result()
    assert max(thresholds) < usual == faiss.cvar.distance_compute_blas_threshold
    assert child_is_right


def test_a_child_searches_after_its_parent_has_used_openmp(three_threads):
    """OpenMP's threads are not inherited, and a child that waits for them hangs."""
    engine = Engine.from_arrays("cpu", **ARRAYS)
    expected = use(engine)
    faiss.knn(ARRAYS["bundle_vectors"], ARRAYS["bundle_vectors"], 1)
    torch.ones(1 << 20).exp()
    assert passes_in_a_child(
        lambda: use(engine) == use(Engine.from_arrays("cpu", **ARRAYS)) == expected
    )


def test_a_child_computes_what_a_thread_of_its_parent_was_computing():
    parent = os.getpid()
    computing = threading.Event()
    finish = threading.Event()

    class Owner:
        @lazy
        def value(self):
            if os.getpid() == parent:
                computing.set()
                finish.wait(20)
            return []

    owner = Owner()
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(lambda: owner.value)
        computing.wait()
        child_is_right = passes_in_a_child(lambda: owner.value == [])
        finish.set()
    assert child_is_right
    assert first.result() is owner.value
