"""The ranker's solvers and learners, against plain computations and known answers."""

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.optimize import approx_fprime

from nextpick.engine.ranker.candidates import MOST_CANDIDATES
from nextpick.engine.ranker.features import PRIOR, Candidates
from nextpick.engine.ranker.network import logits_of
from nextpick_training.models.ranker import ease, products, stacking
from nextpick_training.models.ranker.gradient import STEPS_PER_UNIT, Sample, gradient_of
from nextpick_training.models.ranker.networks import NetworkLearner, nudged
from nextpick_training.models.ranker.rules import PRIOR_WEIGHT


def largest(matrix, keep):
    return np.where(matrix >= np.sort(matrix, axis=1)[:, [-keep]], matrix, 0).clip(0)


def test_a_cut_product():
    left, right = (sparse.random_array((40, 40), density=0.2, rng=n, format="csr") for n in (0, 1))
    expected = (left @ right).toarray()
    np.fill_diagonal(expected, 0)
    found = products.top_k_product(left, right, 5, skip_diagonal=True).toarray()
    np.testing.assert_allclose(found, largest(expected, 5), rtol=1e-5)


def ridge_regressions(rows, n_targets, ridge, dropout):
    gram = rows.T.astype(np.float64) @ rows
    weights = np.zeros((len(gram), n_targets))
    for target in range(n_targets):
        others = np.delete(np.arange(len(gram)), target)
        penalties = np.diag(ridge + dropout * gram[others, others])
        weights[others, target] = np.linalg.solve(
            gram[np.ix_(others, others)] + penalties, gram[others, target]
        )
    return weights


@pytest.mark.parametrize("dropout", [0, 1.5])
def test_ease_is_a_ridge_regression_for_each_column(dropout):
    rows = (np.random.default_rng(0).random((80, 12)) < 0.3).astype(np.float32)
    found = ease.ease(sparse.csr_array(rows), 9, ridge=3, dropout=dropout, k=3).toarray()
    np.testing.assert_allclose(found, largest(ridge_regressions(rows, 9, 3, dropout), 3), atol=1e-4)


def test_in_blocks_every_column_gets_nearly_its_exact_weights(monkeypatch):
    """Twenty clusters of ten columns, in no order, some far rarer than others, with stray links."""
    random = np.random.default_rng(0)
    column_clusters = random.permutation(200) // 10
    row_clusters = np.arange(20).repeat(np.linspace(40, 300, 20).astype(int))
    chances = np.where(row_clusters[:, None] == column_clusters, 0.4, 0.001)
    rows = (random.random(chances.shape) < chances).astype(np.float32)
    monkeypatch.setattr(ease, "BLOCK_SIZES", {200: 64})
    found = ease.ease(sparse.csr_array(rows), 200, ridge=5, dropout=0.5, k=20).toarray()

    exact = ridge_regressions(rows, 200, 5, 0.5).clip(0)
    is_kin = column_clusters[:, None] == column_clusters
    errors = np.linalg.norm((found - exact) * is_kin, axis=1) / np.linalg.norm(exact, axis=1)
    assert np.quantile(errors, 0.95) < 0.02
    assert errors.max() < 0.3
    assert (found * ~is_kin).max() < 2 * (exact * ~is_kin).max()


N_FEATURES = 6
RISING, PEAKED, NOISE, BARRED, CONSTANT = (n for n in range(N_FEATURES) if n != PRIOR)
N_CANDIDATES = 20


def random_features(n_examples, seed):
    features = np.random.default_rng(seed).uniform(0, 4, (n_examples, N_CANDIDATES, N_FEATURES))
    features[..., CONSTANT] = 1
    return (np.rint(features * STEPS_PER_UNIT) / STEPS_PER_UNIT).astype(np.float32)


def true_logits(features):
    """No straight line fits the peak."""
    peak = -abs(features[..., PEAKED] - 2)
    return PRIOR_WEIGHT * features[..., PRIOR] + features[..., RISING] + peak - 5


def sample_by_the_rule(n_examples):
    """Each example wants one candidate, or none of them. Most with a low prior are left out."""
    random = np.random.default_rng(1)
    features = random_features(n_examples, seed=0)
    logits = np.pad(true_logits(features), [(0, 0), (0, 1)])
    logits += random.gumbel(size=logits.shape)
    gains = (logits == logits.max(axis=1, keepdims=True))[:, :-1]
    features[..., BARRED] = gains
    chances = np.where(gains | (features[..., PRIOR] > 2), 1, 0.3).astype(np.float32)
    is_kept = random.random(chances.shape) < chances
    return Sample(
        starts=np.append(0, is_kept.sum(axis=1).cumsum()),
        features=(features[is_kept] * STEPS_PER_UNIT).astype(np.uint16),
        log_chances=np.log(chances[is_kept]),
        gains=gains[is_kept].astype(np.float32),
        total_gains=np.ones(n_examples, np.float32),
    )


def served_logits(network, features):
    n_examples, count, _ = features.shape
    table = np.zeros((n_examples, N_FEATURES, MOST_CANDIDATES), np.float32)
    table[..., :count] = features.transpose(0, 2, 1)
    rows = np.zeros((n_examples, MOST_CANDIDATES), np.int32)
    return logits_of(network, Candidates(np.full(n_examples, count), rows, table))[:, :count]


@pytest.fixture(scope="module")
def learner():
    sample = sample_by_the_rule(8000)
    learner = NetworkLearner(sample, np.arange(N_FEATURES) != BARRED, np.random.default_rng(0))
    learner.learn(sample, epochs=6, rate=0.02)
    return learner


def test_the_learner_finds_a_known_rule(learner):
    """Errors are weighted by chance, since little can be learned of what is never chosen."""
    assert sorted(learner.network().inputs) == sorted([PRIOR, RISING, PEAKED, NOISE])
    features = random_features(200, seed=2)
    expected = true_logits(features)
    errors = served_logits(learner.network(), features) - expected
    assert np.average(errors**2, weights=np.exp(expected)) ** 0.5 < 0.25


def test_a_few_examples_move_a_balanced_network_by_little(learner):
    balance = stacking.Balance(0.5, 0.8, -7)
    served = balance.applied_to(learner.network(), spread=2)
    features = random_features(200, seed=2)

    def distance(n_examples):
        sample = sample_by_the_rule(n_examples)
        network = nudged(balance.taken_from(served), sample, np.random.default_rng(0))
        logits = served_logits(balance.applied_to(network, spread=2), features)
        return np.abs(logits - served_logits(served, features)).mean()

    assert 0 < distance(2) < 0.01 < distance(60) < 0.2


def plain_logits(learner, layer, outputs, features):
    """In float64, and with gradients."""
    read, lows, highs, means, deviations = learner._inputs
    centred = torch.from_numpy(features[..., read].clip(lows, highs) - means).double()
    units = (centred / torch.from_numpy(deviations)) @ layer[:, :-1].T + layer[:, -1]
    return PRIOR_WEIGHT * centred[..., PRIOR] + units[..., :-1].relu() @ outputs + units[..., -1]


def weights_of(learner):
    return [torch.from_numpy(own).double().requires_grad_() for own in learner._weights]


def test_the_engine_computes_the_learners_logits_even_beyond_the_range_that_it_saw(learner):
    features = np.random.default_rng(3).uniform(-2, 9, (3, MOST_CANDIDATES - 5, N_FEATURES))
    expected = plain_logits(learner, *weights_of(learner), features).detach()
    np.testing.assert_allclose(served_logits(learner.network(), features), expected, atol=1e-4)


def test_the_networks_gradient(learner):
    """Of more candidates than pass through the kernel together."""
    sample = sample_by_the_rule(100)
    examples = np.random.default_rng(0).permutation(100)[:90]
    weights = weights_of(learner)
    for example in examples:
        own = slice(*sample.starts[example : example + 2])
        logits = plain_logits(learner, *weights, sample.features[own] / STEPS_PER_UNIT)
        odds = (logits - torch.from_numpy(sample.log_chances[own])).exp()
        gains = torch.from_numpy(sample.gains[own]).double()
        (odds.sum().log1p() - gains @ logits).backward()
    prior_weight = PRIOR_WEIGHT * float(learner._inputs.deviations[PRIOR])
    found = gradient_of(learner._weights, learner._inputs, prior_weight, sample, examples)
    for own, expected in zip(found, weights, strict=True):
        np.testing.assert_allclose(own, expected.grad, atol=1e-3)


def columns_under(balance, n_examples):
    """Geometric scores, logits and what was chosen. The last ten entries are no candidates."""
    random = np.random.default_rng(0)
    geometry = random.normal(size=(n_examples, 40))
    logits = random.normal(-6, 2, geometry.shape)
    logits[:, -10:] = -1e6
    lifts = (logits - balance.floor).clip(0)
    noisy = balance.geometry_weight * geometry + balance.logit_weight * lifts
    noisy += random.gumbel(size=noisy.shape)
    return geometry, logits, (noisy == noisy.max(axis=1, keepdims=True)).astype(float)


def test_the_stacking_gradient():
    columns = columns_under(stacking.Balance(1, 1, -6), 20)
    at = np.array([0.7, 0.4, -7])
    expected = approx_fprime(at, lambda own: stacking._loss(own, *columns)[0], 1e-7)
    np.testing.assert_allclose(stacking._loss(at, *columns)[1], expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("truth", [(1.5, 0.6, -6), (0.3, 1.2, -7)])
def test_stacking_finds_a_known_balance(monkeypatch, truth):
    geometry, logits, gains = columns_under(stacking.Balance(*truth), 3000)
    monkeypatch.setattr(stacking, "_columns", lambda *_: (7 * geometry, logits, gains))
    found = stacking.find_balance(None, "new_to_them", None, [], spread=7)
    assert found == pytest.approx(truth, rel=0.15)


def test_a_balance_is_folded_into_the_network(learner):
    features = random_features(5, seed=4)
    balanced = stacking.Balance(1.5, 0.6, -6).applied_to(learner.network(), spread=3)
    expected = 0.6 * (served_logits(learner.network(), features) + 6)
    np.testing.assert_allclose(served_logits(balanced, features), expected, atol=1e-4)
    assert balanced.geometry_weight == 0.5


def test_rows_are_cut_and_sorted_with_ties_to_the_lower_column():
    table = np.random.default_rng(0).integers(-1, 5, (30, 300)).astype(np.float32)
    for k in (1, 7, 150, 400):
        offsets, columns, _ = products.strongest_first(products.top_k(sparse.csr_array(table), k))
        for row, found in zip(table, np.split(columns, offsets[1:-1]), strict=True):
            expected = np.argsort(-row, kind="stable")[: min(k, np.count_nonzero(row > 0))]
            assert found.tolist() == expected.tolist()


def test_threads_change_no_weight(monkeypatch):
    rows = sparse.random_array((2000, 600), density=0.02, rng=0, format="csr", dtype=np.float32)
    monkeypatch.setattr(ease, "BLOCK_SIZES", {600: 64})
    usual = torch.get_num_threads()
    found = []
    for n_threads in (1, 3):
        torch.set_num_threads(n_threads)
        found.append(ease.ease(rows, 600, ridge=1, dropout=0.5, k=10).toarray())
    torch.set_num_threads(usual)
    assert found[0].any(axis=1).all()
    np.testing.assert_array_equal(*found)


def test_a_cut_product_does_not_depend_on_what_memory_held():
    """The order of a row's entries decides how the next product rounds."""
    table = sparse.random_array((300, 300), density=0.2, rng=0, format="csr", dtype=np.float32)
    random = np.random.default_rng(0)
    orders = set()
    for _ in range(10):
        litter = [random.integers(1 << 30, size=300 * 64, dtype=np.int32) for _ in range(20)]
        del litter
        orders.add(products.top_k_product(table, table, 64).indices.tobytes())
    assert len(orders) == 1
