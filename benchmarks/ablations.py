"""What each part of the two models is worth: validation accuracy with one thing changed."""

import tempfile
from contextlib import ExitStack
from unittest.mock import patch

import torch
from scipy import sparse

from harness import table
from nextpick_training.evaluation.validation import Validation
from nextpick_training.fitting.pipeline import train
from nextpick_training.models.boxgnn import BoxGNN
from nextpick_training.models.ops import pairs
from nextpick_training.models.ops.sparse import Pattern, symmetric, to_matrix
from nextpick_training.models.shcbr import model as shcbr
from nextpick_training.settings import TrainConfig
from public import Public, dense_lists, figures, pair, parser


def hard_volume(left, right):
    (lo_u, hi_u), (lo_i, hi_i) = left.chunk(2, -1), right.chunk(2, -1)
    return (hi_u.minimum(hi_i) - lo_u.maximum(lo_i)).clamp(min=1e-4).log().sum(-1)


def without_gumbel(public: Public):
    """Trains and ranks by the plain volume of the intersection."""

    def judge(_, learned):
        users = torch.tensor(learned.users)
        items = torch.tensor(learned.entries)

        def score(rows):
            return torch.stack([hard_volume(users[row], items) for row in rows]).numpy()

        recall, ndcg = figures(dense_lists(public, score, valid), valid)
        return {"recall@20": recall, "ndcg@20": ndcg}

    valid = public.truth("valid")
    return (
        patch.object(pairs, "use_kernel", lambda _: False),
        patch.object(pairs.BoxScorer, "formula", staticmethod(hard_volume)),
        patch.object(Validation, "of", judge),
    )


def without_graph(public: Public):
    """Each node hears only itself."""
    return (patch.object(Pattern, "times", lambda _, dense: dense.clone()),)


def with_random_start(public: Public):
    return (patch.object(BoxGNN, "start", lambda *_: None),)


def without_hypergraph(public: Public):
    """The only hyperedges are sales: no items, and no overlap."""
    whole = shcbr.Incidence.matrix

    def sales_only(incidence):
        h = whole(incidence)
        h.data[h.data == 1] = 0
        h.eliminate_zeros()
        return h

    return (patch.object(shcbr.Incidence, "matrix", sales_only),)


def plain_convolution(public: Public):
    """One step of graph convolution over users, bundles and items, in place of Eq. 7."""
    shop = public.training.shop
    x, z = (to_matrix(links, len(shop.items)) for links in (shop.items.bought, shop.bundle_items))
    y = to_matrix(shop.bundles.bought, len(shop.bundles))
    graph = sparse.block_array([[None, y, x], [y.T, None, z], [x.T, z.T, None]], format="csr")
    scale = torch.tensor(graph.sum(axis=1).clip(1) ** -0.5)[:, None]
    pattern, made = Pattern.of(graph, torch.device("cpu")), shcbr.SHCBR.__init__

    def with_items(self, *arguments):
        made(self, *arguments)
        self.vectors = torch.nn.Parameter(torch.randn(graph.shape[0], self.vectors.shape[1]) * 0.1)

    def forward(self, keep_layer=False):
        spread = symmetric(lambda dense: scale * pattern.times(scale * dense), self.vectors)
        spread = torch.nn.functional.dropout(spread, self._settings.dropout, self.training)
        rows = self._settings.own_weight * self.vectors + spread
        return shcbr.Pass(rows, None, self._settings.l2 * rows.square().sum(1).mean())

    return (patch.multiple(shcbr.SHCBR, __init__=with_items, forward=forward),)


VARIANTS = {
    "items": {
        "As shipped": ({}, None),
        "No graph layers": ({"layers": 0}, without_graph),
        "No Gumbel volume": ({}, without_gumbel),
        "1 layer": ({"layers": 1}, None),
        "2 layers": ({"layers": 2}, None),
        "A random start": ({}, with_random_start),
        "β = 0.1": ({"beta": 0.1}, None),
        "β = 0.5": ({"beta": 0.5}, None),
        "BPR": ({"loss": "bpr"}, None),
        "No node dropout": ({"node_dropout": 0.0}, None),
        "Uniform negatives": ({"negative_power": 0.0}, None),
        "No averaging of weights": ({"averaging": 0.0}, None),
    },
    "bundles": {
        "As shipped": ({}, None),
        "No relational hypergraph": ({"overlap": "none"}, without_hypergraph),
        "Plain graph convolution": ({}, plain_convolution),
        "No self-connection": ({"own_weight": 0.0}, None),
        "No overlap matrices": ({"overlap": "none"}, None),
        "Overlap by items (Eq. 5)": ({"overlap": "items"}, None),
        "Attention (Eq. 9–10)": ({"attention": True}, None),
        "Boundary loss": ({"loss": "boundary"}, None),
        "BPR": ({"loss": "bpr"}, None),
        "No hidden sales": ({"hidden_share": 0.0}, None),
    },
}


def run(public: Public, changes: dict, patches) -> str:
    task, base = public.task, TrainConfig().for_paper()
    settings = base.model_copy(update={task: base.of(task).model_copy(update=changes)})
    with ExitStack() as stack:
        for each in patches(public) if patches else ():
            stack.enter_context(each)
        metrics = train(public.data, settings, only=task, refit=False)[1].metrics[task]
    return pair(metrics["validation"]["recall@20"], metrics["validation"]["ndcg@20"])


def main() -> None:
    options = parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sets = [Public(name, scratch, options.source) for name in options.sets]
        for task, variants in VARIANTS.items():
            if own := [public for public in sets if public.task == task]:
                rows = ([name, *(run(p, *how) for p in own)] for name, how in variants.items())
                table(["Recall@20 / NDCG@20", *(public.name for public in own)], rows)


if __name__ == "__main__":
    main()
