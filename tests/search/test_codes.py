"""The four-bit bound on vectors, which rests on how FAISS rounds its tables."""

import numpy as np
import pytest

from nextpick import Engine, Request
from nextpick.search.vectors.bounds import largest_norm
from nextpick.store.index_cache import IndexCache

vector_codes = pytest.importorskip("nextpick.search.vectors.codes")

SHAPES = {
    "normal": lambda random, shape: random.normal(size=shape),
    "heavy tails": lambda random, shape: random.standard_cauchy(shape),
    "far from zero": lambda random, shape: 1 + random.normal(size=shape) / 100,
    "no rounding at all": lambda random, shape: random.integers(-3, 4, shape),
}


def search(codes, points, thresholds, max_norm):
    coded = vector_codes.code_queries(points, thresholds, codes.levels, max_norm)
    return coded, codes.search(coded.weights)


@pytest.mark.parametrize("d", [1, 2, 7, 64, 252])
@pytest.mark.parametrize("draw", SHAPES.values(), ids=SHAPES)
def test_no_bound_is_below_its_score_whatever_the_threshold_and_the_batch(d, draw):
    random = np.random.default_rng(d)
    vectors = draw(random, (501, d)).astype(np.float32)
    max_norm = largest_norm(vectors)
    codes = vector_codes.VectorCodes.build(vectors, max_norm, IndexCache())
    # Along a vector's own rounding error, the bound has nothing to spare but the tables' rounding.
    distances = np.abs(vectors[:20, :, None] / max_norm - codes.levels[:d])
    errors = vectors[:20] / max_norm - codes.levels[np.arange(d), distances.argmin(axis=2)]
    points = np.vstack([random.normal(size=(20, d)), errors * 1e9 + 1e-9]).astype(np.float32)
    scores = points.astype(np.float64) @ vectors.T
    just_below_its_own = np.tile(np.arange(20), 2)

    for thresholds in (
        np.full(40, -np.inf),
        np.full(40, np.inf),
        np.median(scores, axis=1),
        np.nextafter(scores[np.arange(40), just_below_its_own], -np.inf),
    ):
        for batch in np.split(np.arange(40), [1, 3, 6, 10, 21]):
            coded, listed = search(codes, points[batch], thresholds[batch], max_norm)
            assert np.isfinite(coded.thresholds).all()
            bounds = np.tile(coded.thresholds[:, None], len(vectors))
            queries = np.arange(len(batch)).repeat(np.diff(listed.starts).astype(int))
            bounds[queries, listed.rows] += listed.sums * coded.scales[queries]
            assert (bounds >= scores[batch]).all()


def test_faiss_lists_few_entries_besides_those_above_the_threshold():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(10_000, 64)).astype(np.float32)
    points = random.normal(size=(10, 64)).astype(np.float32)
    codes = vector_codes.VectorCodes.build(vectors, largest_norm(vectors), IndexCache())
    twentieth_best = np.sort(points.astype(np.float64) @ vectors.T)[:, -20].copy()
    coded, listed = search(codes, points, twentieth_best, largest_norm(vectors))
    assert coded.thresholds == pytest.approx(twentieth_best)
    assert 20 <= len(listed.rows) / len(points) < len(vectors) / 20


def spy_on_faiss(monkeypatch):
    """Gains the number of entries that FAISS lists for each query."""
    sizes = []
    faiss_search = vector_codes.VectorCodes.search

    def noting(codes, weights):
        listed = faiss_search(codes, weights)
        sizes.extend(np.diff(listed.starts).tolist())
        return listed

    monkeypatch.setattr(vector_codes.VectorCodes, "search", noting)
    return sizes


def engine_of(users, entries):
    return Engine.from_arrays(
        "cpu",
        user_ids=np.arange(len(users)),
        user_vectors=users,
        bundle_ids=np.arange(len(entries)),
        bundle_vectors=entries,
    )


def best_ids(engine, n_users, k):
    answers = engine.recommend_many("bundles", [Request(user_id=n, k=k) for n in range(n_users)])
    return [[int(own["id"]) for own in answer["results"]] for answer in answers]


@pytest.mark.parametrize("sign", [1, -1], ids=["scores above 0", "scores below 0"])
def test_the_threshold_comes_to_suit_the_model_and_changes_no_answer(monkeypatch, sign):
    random = np.random.default_rng(0)
    # Few directions matter, as in a trained model, so the best scores stand far apart.
    mixing = random.normal(size=(4, 16))
    entries = np.c_[random.normal(size=(10_000, 4)) @ mixing, np.full(10_000, 12)]
    users = np.c_[random.normal(size=(64, 4)) @ mixing, np.full(64, 20 * sign)]
    entries, users = entries.astype(np.float32), users.astype(np.float32)
    engine = engine_of(users, entries)
    expected = np.argsort(-users.astype(np.float64) @ entries.T, axis=1)[:, :20].tolist()
    sizes = spy_on_faiss(monkeypatch)
    searches = []
    for _ in range(10):
        assert best_ids(engine, 64, 20) == expected
        searches.append(len(sizes))
        sizes.clear()
    assert min(searches) >= 64, "the codes were not used"
    assert searches[-1] < 70, "many were searched twice"


def test_faiss_is_not_asked_to_list_a_whole_catalogue_of_near_ties(monkeypatch):
    random = np.random.default_rng(0)
    entries = random.normal(size=(10_000, 16)).astype(np.float32)
    entries[10:] /= 1000
    users = random.normal(size=(8, 16)).astype(np.float32)
    engine = engine_of(users, entries)
    sizes = spy_on_faiss(monkeypatch)
    expected = np.argsort(-users.astype(np.float64) @ entries.T, axis=1)[:, :20].tolist()
    assert best_ids(engine, 8, 20) == expected
    assert not sizes
