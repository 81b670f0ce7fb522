"""SHCBR: a vector for every user and bundle, propagated once over a hypergraph."""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nextpick.model.geometry import Vectors
from nextpick.model.learned import Layer, part_means
from nextpick_training.distributed.draws import Draws
from nextpick_training.distributed.share import Share
from nextpick_training.models.graph_model import GraphModel, Pass
from nextpick_training.models.ops.sparse import Matrix, Pattern, symmetric
from nextpick_training.models.shcbr.hypergraph import Hypergraph, Incidence
from nextpick_training.settings import VectorSettings

_DROPOUT_MASKS = 1024
"""In each pass, every node takes one of so many. That is far less to draw than one for each."""


class _Labelled(NamedTuple):
    """H or its transpose, on a device."""

    pattern: Pattern
    labels: Tensor

    @classmethod
    def of(cls, labelled: Matrix, device: torch.device) -> Self:
        return cls(Pattern.of(labelled, device), torch.from_numpy(labelled.data).to(device))


class SHCBR(GraphModel):
    def __init__(
        self, graph: Hypergraph, share: Share, settings: VectorSettings, draws: Draws
    ) -> None:
        super().__init__()
        device = draws.device
        sales = graph.user_bundles
        self.geometry = Vectors()
        self.targets = graph.user_targets
        self.n_entries = graph.bundle_items.size
        self.trained_users = sales.counts() + graph.user_items.counts() > 0
        self._graph = graph
        self._share = share
        self._settings = settings
        self._draws = draws

        self._incidence = Incidence(graph, share)
        h = self._incidence.matrix()
        self._h = _Labelled.of(h, device)
        self._h_t = _Labelled.of(h.T.tocsr(), device)
        self._overlaps = torch.tensor(np.stack(self._incidence.overlaps()), device=device)
        self._hyperedges_of_nodes = torch.tensor(self._incidence.of_nodes(), device=device)
        sale_places = self.targets.places(sales.sources(), sales.targets)
        self._sale_places = torch.from_numpy(sale_places).to(device)
        self._target_rows = share.group.place(len(self.targets))

        d = settings.dimension
        vectors = share.drawn(partial(draws.next().normal, width=d), h.shape[0])
        self.vectors = nn.Parameter(vectors.mul_(0.1))
        attention = draws.next().normal(range(2), d) * 0.1
        self.attention = nn.Parameter(attention) if settings.attention else None
        self.boundary = nn.Parameter(torch.zeros(1, d)) if settings.loss == "boundary" else None
        self.to(device)

    def node_tables(self) -> list[Tensor]:
        return [self.vectors]

    def forward(self, keep_layer: bool = False) -> Pass:
        settings = self._settings
        summed = self._share.summed
        hidden = None
        # Each pass hides some sales from the graph and is judged on those alone, as it will be
        # judged on sales that have not happened yet.
        sales = self.vectors.new_ones(len(self._sale_places))
        if self.training and settings.hidden_share:
            hidden = self._draws.next().uniform(self._target_rows)[:, 0] < settings.hidden_share
            sales[hidden[self._sale_places]] = 0
        by_label = torch.cat([sales.new_ones(2), sales, self._similarity()])
        h = self._h.pattern
        h_t = self._h_t.pattern
        h_values = by_label.index_select(0, self._h.labels)
        h_t_values = by_label.index_select(0, self._h_t.labels)
        n_nodes, n_hyperedges = self._incidence.shape
        node_degrees = summed(h.times(sales.new_ones(n_hyperedges, 1), h_values))
        edge_degrees = summed(h_t.times(sales.new_ones(n_nodes, 1), h_t_values))
        node_scales = node_degrees.clamp(min=1).rsqrt()
        edge_scales = edge_degrees.clamp(min=1).rsqrt()

        def hyperedges(dense: Tensor) -> Tensor:
            return summed(h_t.times(node_scales * dense, h_t_values)).mul_(edge_scales)

        def propagate(dense: Tensor) -> Tensor:
            """This rank's part of Dv^-½ H De^-½ Hᵀ Dv^-½ E, as two sparse products."""
            return h.times(hyperedges(dense), h_values).mul_(node_scales)

        if settings.attention:
            # H has a gradient of its own then.
            propagated = propagate(self.vectors)
        else:
            propagated = symmetric(propagate, self.vectors)
        table = summed(propagated).mul_(self._kept()).add_(self.vectors, alpha=settings.own_weight)
        penalty = self._penalty(table)
        if self.boundary is not None:
            table = torch.cat([table, self.boundary])
        layer = self._layer(hyperedges(self.vectors)) if keep_layer else None
        return Pass(table, hidden, penalty, layer)

    def _kept(self) -> Tensor | float:
        """Dropout's factors."""
        dropout = self._settings.dropout
        if not self.training or not dropout:
            return 1.0
        n_nodes, d = self.vectors.shape
        masks = (self._draws.next().uniform(range(_DROPOUT_MASKS), d) >= dropout) / (1 - dropout)
        picks = self._share.drawn(partial(self._draws.next().integers, _DROPOUT_MASKS), n_nodes)
        return masks.index_select(0, picks[:, 0])

    def _penalty(self, table: Tensor) -> Tensor:
        """This rank's part of it."""
        total = self._share.counted_rows(table.square().sum(1)).sum()
        penalty: Tensor = self._settings.l2 * total / (self._share.n_all_users + self.n_entries)
        return penalty

    def _similarity(self) -> Tensor:
        """The values of S_U and S_B: ones, or the attention of Eq. 9 and 10."""
        nodes, hyperedges = self._overlaps
        if self.attention is None:
            return self.vectors.new_ones(len(nodes))
        own, other = self.attention @ self.vectors.T
        # The other node may be on another rank, so it is reached through its hyperedge.
        places = self._hyperedges_of_nodes
        other = own.new_zeros(self._incidence.shape[1]).index_add(0, places, other[: len(places)])
        logits = own[nodes] + self._share.summed(other)[hyperedges]
        weights = functional.leaky_relu(logits, 0.2).clamp(-30, 30).exp()
        return weights / torch.zeros_like(own).index_add(0, nodes, weights)[nodes]

    def _layer(self, hyperedges: Tensor) -> Layer:
        # A copy, so that the users' hyperedges are not kept.
        table = hyperedges[self._incidence.first_item :].cpu().numpy().copy()
        items, bundles = np.split(table, [self._graph.n_items])
        tags = part_means(self._graph.item_tags, items, self._graph.n_tags)
        return Layer(items=items, bundles=bundles, tags=tags)
