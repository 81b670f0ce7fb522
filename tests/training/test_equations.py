"""The fast forms against the papers' equations, written out literally in float64."""

import copy

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.nn.functional import leaky_relu, softplus

from nextpick.model.geometry import Boxes
from nextpick_training.distributed.draws import Draws
from nextpick_training.distributed.share import Share
from nextpick_training.fitting.adam import Adam
from nextpick_training.fitting.loss import SampledLoss
from nextpick_training.fitting.negatives import Negatives
from nextpick_training.models.boxgnn import BoxGNN, TagGraph
from nextpick_training.models.graph_model import Rates
from nextpick_training.models.ops.pairs import pair_scorer
from nextpick_training.models.shcbr import overlap
from nextpick_training.models.shcbr.hypergraph import Hypergraph
from nextpick_training.models.shcbr.model import SHCBR
from nextpick_training.settings import BoxSettings, VectorSettings
from support.shops import dense, tiny_dataset


@pytest.fixture(params=["kernels", "kernels on threads", "plain torch", "tiny blocks"])
def form(request, monkeypatch):
    """Plain torch is what a GPU runs."""
    torch.manual_seed(0)
    usual_threads = torch.get_num_threads()
    if not request.param.startswith("kernels"):
        for module in ("extremes", "pairs"):
            monkeypatch.setattr(
                f"nextpick_training.models.ops.{module}.use_kernel", lambda _: False
            )
    if request.param == "kernels on threads":
        monkeypatch.setattr("nextpick_training.threads._LEAST_WORK", 2)
        torch.set_num_threads(3)
    if request.param in ("tiny blocks", "kernels on threads"):
        monkeypatch.setattr("nextpick_training.models.ops.rowwise._BLOCK", {"cpu": 20, "cuda": 20})
        monkeypatch.setattr("nextpick_training.fitting.loss._BLOCK", 9)
    yield
    torch.set_num_threads(usual_threads)


def model_of(data, settings, device):
    shop = data.facts()
    share, draws = Share.whole(len(shop.users)), Draws(0, torch.device(device))
    if isinstance(settings, BoxSettings):
        return BoxGNN(TagGraph.of(shop), share, settings, draws)
    return SHCBR(Hypergraph.of(shop, settings), share, settings, draws)


def literal_boxgnn(data, model, layers):
    shop = data.shop
    edges = {(("u", u), ("i", i)) for u in range(len(shop.users)) for i in shop.items.bought[u]}
    edges |= {(("i", i), ("t", t)) for i in range(len(shop.items)) for t in shop.item_tags[i]}
    for u, i, t in data.taggings:
        edges |= {(("u", u), ("t", t)), (("i", i), ("t", t))}
    edges |= {(b, a) for a, b in edges}
    sizes = {"u": len(shop.users), "i": len(shop.items), "t": len(shop.tags)}
    nodes = [(kind, n) for kind, size in sizes.items() for n in range(size)]
    centre = dict(zip(nodes, model.centres, strict=True))
    offset = dict(zip(nodes, model.offsets.relu(), strict=True))

    def next_centre(group):  # Eq. 3
        centres = torch.stack([centre[v] for v in group])
        total = (torch.softmax(model.attention(centres), 0) * centres).sum(0)
        return total / total.norm()

    def next_offset(node, near):
        def of(group):
            return torch.stack([offset[v] for v in group])

        if node[0] == "t":  # Eq. 12
            return of([node, *near]).amin(0)
        if node[0] == "i" or not near:  # Eq. 15
            return of([node, *near]).amax(0)
        shared = of([v for v in near if v[0] == "i"]).amin(0)  # Eq. 9
        return torch.stack([shared, *(offset[v] for v in near if v[0] == "t")]).amax(0)

    around = {node: [b for a, b in edges if a == node] for node in nodes}
    for _ in range(layers):
        centre, offset = (
            {node: next_centre([node, *near]) for node, near in around.items()},
            {node: next_offset(node, near) for node, near in around.items()},
        )
    return torch.stack([torch.cat([centre[v] - offset[v], centre[v] + offset[v]]) for v in nodes])


def literal_shcbr(data, model, settings, hidden):
    shop = data.shop
    x, z = (dense(links, len(shop.items)) for links in (shop.items.bought, shop.bundle_items))
    y = dense(shop.bundles.bought, len(shop.bundles))
    sides = {"sales": (y, y.T), "items": (x, z)}[settings.overlap]
    s_u, s_b = (torch.tensor(side @ side.T > settings.overlap_above).double() for side in sides)
    assert s_u.any()
    for s, vectors in zip((s_u, s_b), model.vectors.split([len(x), len(z)]), strict=True):
        for i in range(len(s) * settings.attention):  # Eq. 9 and 10
            near = s[i].nonzero().flatten()
            pairs = torch.cat([vectors[i].expand(len(near), -1), vectors[near]], 1)
            s[i, near] = leaky_relu(pairs @ model.attention.flatten(), 0.2).softmax(0)
    y = dense(shop.bundles.bought.where(~hidden), len(shop.bundles))
    x, y, z = map(torch.tensor, (x, y, z))
    h = torch.cat([torch.cat([x, s_u, y], 1), torch.cat([z, y.T, s_b], 1)])
    d_v, d_e = (torch.diag(h.sum(axis).clamp(min=1) ** -0.5) for axis in (1, 0))
    spread = d_v @ h @ d_e @ h.T @ d_v @ model.vectors  # Eq. 7 and 8
    table = settings.own_weight * model.vectors + spread
    return table if model.boundary is None else torch.cat([table, model.boundary])


def literal_score(user, entry, geometry):
    if geometry.name == "vectors":
        return user @ entry  # SHCBR's Eq. 15
    beta = geometry.beta
    (lo_u, hi_u), (lo_i, hi_i) = user.chunk(2), entry.chunk(2)
    low = beta * torch.log(torch.exp(lo_u / beta) + torch.exp(lo_i / beta))  # BoxGNN's Eq. 18
    high = -beta * torch.log(torch.exp(-hi_u / beta) + torch.exp(-hi_i / beta))
    sides = beta * torch.log1p(torch.exp((high - low) / beta - 2 * np.euler_gamma))  # Eq. 20
    return sides.prod().log()


def compare(model, twin, fast, table, entries, settings, device):
    """The table, the loss on it and every gradient, with the same negatives on both sides."""
    torch.testing.assert_close(fast.table.double().cpu(), table, rtol=1e-4, atol=1e-5)
    targets, drawn = model.targets, [0, 1, 1, 3, entries - 1]
    sampled = SampledLoss(
        targets, entries, Share.whole(targets.size), settings, torch.device(device)
    )
    samples = torch.tensor(drawn, device=device).int().expand(targets.size, -1)
    sampled.negatives.draw = lambda _: samples
    loss = sampled(fast.table, model.geometry, fast.chosen, None)
    loss.backward()

    odds = (np.bincount(targets.targets, minlength=entries) + 1) ** settings.negative_power
    expected_draws = len(drawn) * odds / odds.sum()
    terms, weights = [], []
    for n, (u, i) in enumerate(zip(targets.sources(), targets.targets, strict=True)):
        if fast.chosen is None or fast.chosen[n]:
            s = [literal_score(table[u], row, model.geometry) for row in table[targets.size :]]
            if settings.loss == "softmax":
                rivals = sum(s[j].exp() / expected_draws[j] for j in drawn if j not in targets[u])
                terms.append(-torch.log(s[i].exp() / (s[i].exp() + rivals)))
            elif settings.loss == "bpr":  # BoxGNN's Eq. 23
                j = drawn[len(terms) % len(drawn)]
                terms.append(-(s[i] - s[j]).sigmoid().log() * (j not in targets[u]))
            else:  # SHCBR's Eq. 16
                above = sum(softplus(s[j] - s[-1]) for j in drawn if j not in targets[u]) / len(
                    drawn
                )
                terms.append((1 - settings.alpha) * softplus(s[-1] - s[i]) + settings.alpha * above)
            weights.append(len(targets[u]) ** -settings.user_power)
    expected = sum(w * term for w, term in zip(weights, terms, strict=True)) / sum(weights)
    expected.backward()
    assert loss.item() == pytest.approx(expected.item(), rel=1e-4)
    for found, wanted in zip(model.parameters(), twin.parameters(), strict=True):
        torch.testing.assert_close(found.grad.double().cpu(), wanted.grad, rtol=2e-3, atol=2e-5)
    assert next(twin.parameters()).grad.abs().max() > 1e-3


@pytest.mark.parametrize("layers", [1, 3])
@pytest.mark.parametrize("seed", [0, 1])
def test_boxgnn(form, device, layers, seed):
    data, settings = tiny_dataset(seed), BoxSettings(dimension=6, layers=layers, negatives=5)
    model = model_of(data, settings, device).eval()
    twin = copy.deepcopy(model).double().cpu()
    table = literal_boxgnn(data, twin, layers)
    compare(model, twin, model(), table, len(data.shop.items), settings, device)
    assert twin.offsets.grad.abs().max() > 1e-3


def test_boxgnn_with_bpr(device):
    data, settings = (
        tiny_dataset(),
        BoxSettings(dimension=6, negatives=5, layers=3, loss="bpr", beta=0.5),
    )
    model = model_of(data, settings, device).eval()
    twin = copy.deepcopy(model).double().cpu()
    compare(model, twin, model(), literal_boxgnn(data, twin, 3), 9, settings, device)


@pytest.mark.parametrize(
    "choices",
    [{}, {"hidden_share": 0.5}, {"overlap": "items"}, {"attention": True}, {"loss": "boundary"}],
)
def test_shcbr(form, device, choices):
    data = tiny_dataset(bundles=8, density=0.5)
    plain = {"dimension": 6, "negatives": 5, "overlap_above": 1, "dropout": 0, "hidden_share": 0}
    settings = VectorSettings(**plain | choices)
    model = model_of(data, settings, device)
    if model.boundary is not None:
        torch.nn.init.normal_(model.boundary)
    twin, fast = copy.deepcopy(model).double().cpu(), model()
    sales, hidden = data.shop.bundles.bought, np.zeros(len(data.shop.bundles.bought), bool)
    if settings.hidden_share:
        hidden = model.targets.where(fast.chosen.cpu().numpy()).holds(
            sales.sources(), sales.targets
        )
    table = literal_shcbr(data, twin, settings, hidden)
    assert fast.penalty.item() == pytest.approx(
        settings.l2 * (table[:15] ** 2).sum(1).mean().item(), 1e-5
    )
    compare(model, twin, fast, table, len(data.shop.bundles), settings, device)


@pytest.mark.parametrize(("beta", "widest"), [(0.05, 0.1), (0.25, 0.1), (0.25, 2), (10, 1)])
def test_box_kernels_far_apart_and_overlapping_in_many_dimensions(beta, widest):
    torch.manual_seed(0)
    centres, offsets = torch.rand(40, 200) * 2 - 1, torch.rand(40, 200) * widest
    table = torch.cat([centres - offsets, centres + offsets], 1)
    exact = table.double().requires_grad_()
    left, right = torch.arange(60).int() // 6, torch.randint(10, 40, (60,)).int()
    upstream = torch.randn(60)
    scorer = pair_scorer(table, Boxes(beta))
    expected = scorer.formula(exact[left], exact[right])
    expected.backward(upstream.double())

    torch.testing.assert_close(scorer.scores(left, right).double(), expected, rtol=1e-5, atol=1e-4)
    scorer.backward(left, right, upstream)
    torch.testing.assert_close(scorer.gradient().double(), exact.grad, rtol=1e-3, atol=1e-3)


def test_negatives_follow_popularity_and_a_users_own_are_marked():
    random = np.random.default_rng(0)
    popularity = random.zipf(1.5, 50).clip(0, 1000)
    owned = random.random((300, 50)) < 0.2
    owned[::7] = False
    negatives = Negatives(
        popularity, Share.whole(300), BoxSettings(negatives=12), torch.device("cpu")
    )
    drawn = negatives.draw(Draws(0, torch.device("cpu")).next())
    assert len(drawn) < 300
    odds = (popularity + 1) ** 0.6
    expected = drawn.numel() * odds / odds.sum()
    assert np.abs(np.bincount(drawn.flatten(), minlength=50) - expected).max() < 1

    pair_users, pair_entries = (torch.tensor(end).int() for end in owned.nonzero())
    users, user_of_pair = pair_users.unique(return_inverse=True)
    entries, is_own = negatives.of_users(drawn, users, user_of_pair, pair_entries)
    np.testing.assert_array_equal(is_own, owned[users.numpy()[:, None], entries.numpy()])


def test_adam_follows_torchs():
    torch.manual_seed(0)
    ours = torch.nn.Parameter(torch.randn(30, 4))
    theirs = copy.deepcopy(ours)
    optimisers = {
        ours: Adam([Rates(ours, 0.05, (0.8, 0.95))], epsilon=1e-3),
        theirs: torch.optim.Adam([theirs], 0.05, (0.8, 0.95), eps=1e-3),
    }
    for target in torch.randn(40, 30, 4) + 3:
        for weights, optimiser in optimisers.items():
            weights.grad = weights.detach() - target
            optimiser.step()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0.02)
    assert ours.mean() > 1


def test_overlaps_in_blocks_and_within_a_budget(monkeypatch):
    members = np.random.default_rng(0).random((300, 40)) < 0.2
    members[:, 0] = True
    matrix, counts = sparse.csr_array(members, dtype=np.float32), members.astype(int)
    monkeypatch.setattr(overlap, "_BLOCK_WORK", 5000)
    np.testing.assert_array_equal(overlap.overlaps(matrix, 4).toarray(), counts @ counts.T > 4)

    monkeypatch.setattr(overlap, "_FREE_WORK", (counts.sum(0)[1:] ** 2).sum())
    expected = counts[:, 1:] @ counts[:, 1:].T > 4
    np.fill_diagonal(expected, counts.sum(1) > 4)
    np.testing.assert_array_equal(overlap.overlaps(matrix, 4).toarray(), expected)
