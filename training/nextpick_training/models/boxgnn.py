"""BoxGNN: a box for every user, item and tag, propagated over the graph that joins them."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from nextpick.model.geometry import Boxes
from nextpick.model.learned import Layer
from nextpick.model.links import Links
from nextpick.model.shop import Shop
from nextpick_training.distributed.draws import Draws
from nextpick_training.distributed.share import Share
from nextpick_training.models.graph import Graph
from nextpick_training.models.graph_model import GraphModel, Pass, Rates
from nextpick_training.models.offsets import OffsetFlow, Rule
from nextpick_training.models.ops.rowwise import rowwise
from nextpick_training.models.ops.sparse import Matrix, Pattern, symmetric, to_matrix
from nextpick_training.models.ops.spectral import spectral_embedding
from nextpick_training.settings import BoxSettings

MAX_LOGIT = 20.0
"""Keeps the attention weights, and their sums, within float32."""
_OFFSETS_TURN = 4
"""The offsets learn in every so many epochs. They are costly to propagate, and move slowly."""
_FIRST_LENGTH = 0.5
_DECAYS = (0.8, 0.95)


@dataclass(frozen=True, eq=False)
class TagGraph(Graph):
    user_tags: Links

    @classmethod
    def of(cls, shop: Shop) -> Self:
        return cls(
            n_items=len(shop.items),
            n_tags=len(shop.tags),
            item_tags=shop.item_tags,
            user_items=shop.items.bought,
            user_tags=shop.user_tags,
        )


def adjacency(graph: TagGraph, share: Share) -> Matrix:
    """Users, then items, then tags, each joined to its neighbours and to itself.

    This is one rank's part. The ranks' parts add up to the whole.
    """

    def to_themselves(n_nodes: int) -> Links:
        return Links(np.arange(n_nodes + 1), np.arange(n_nodes, dtype=np.int32))

    user_items = to_matrix(graph.user_items, graph.n_items)
    user_tags = to_matrix(graph.user_tags, graph.n_tags)
    item_tags = to_matrix(share.if_leading(graph.item_tags), graph.n_tags)
    loops = [
        to_matrix(to_themselves(len(share.users)), len(share.users)),
        to_matrix(share.if_leading(to_themselves(graph.n_items)), graph.n_items),
        to_matrix(share.if_leading(to_themselves(graph.n_tags)), graph.n_tags),
    ]
    rows = [
        [loops[0], user_items, user_tags],
        [user_items.T, loops[1], item_tags],
        [user_tags.T, item_tags.T, loops[2]],
    ]
    return sparse.block_array(rows, format="csr")


class BoxGNN(GraphModel):
    def __init__(self, graph: TagGraph, share: Share, settings: BoxSettings, draws: Draws) -> None:
        super().__init__()
        device = draws.device
        self.geometry = Boxes(settings.beta)
        self.targets = graph.user_items
        self.n_entries = graph.n_items
        self.trained_users = self.targets.counts() > 0
        self._share = share
        self._settings = settings
        self._draws = draws
        edges = adjacency(graph, share)
        self._graph = Pattern.of(edges, device)
        self._degrees = share.summed(self._graph.offsets.diff().long())

        first_item = len(share.users)
        first_tag = first_item + graph.n_items
        users = slice(first_item)
        items = slice(first_item, first_tag)
        tags = slice(first_tag, None)
        self._kind_starts = first_item, first_tag

        def rule(nodes: slice, neighbours: slice, greatest: bool) -> Rule:
            pattern = Pattern.of(edges[nodes, neighbours], device)
            return Rule(nodes, neighbours, pattern, greatest, is_shared=nodes is not users)

        # These are Eq. 9 (its two halves), Eq. 15 and Eq. 12.
        rules = [
            rule(users, items, greatest=False),
            rule(users, tags, greatest=True),
            rule(items, slice(None), greatest=True),
            rule(tags, slice(None), greatest=False),
        ]
        trained_rows = torch.from_numpy(np.flatnonzero(self.trained_users)).to(device)
        self._offset_flow = OffsetFlow(rules, trained_rows, share)

        d = settings.dimension
        self.centres = nn.Parameter(self._uniform(d).sub_(0.5).mul_(0.2))
        self.offsets = nn.Parameter(self._uniform(d).sub_(0.5).mul_(0.1))
        self.attention = nn.Sequential(nn.Linear(d, d), nn.ReLU(), nn.Linear(d, d))
        self._steps = 0
        self._held_offsets = torch.empty(0)
        self.to(device)

    @torch.no_grad()
    def start(self) -> None:
        """Nodes that are close in the graph start close together."""
        normal = partial(self._draws.next().normal, width=self._settings.dimension)
        noise = self._share.drawn(normal, len(self._degrees))
        places = spectral_embedding(self._sums, self._degrees, noise, self._share)
        self.centres.copy_(functional.normalize(places).mul_(_FIRST_LENGTH))

    def node_tables(self) -> list[Tensor]:
        return [self.centres, self.offsets]

    def rates(self, step_size: float) -> list[Rates]:
        # One offset or one attention weight moves a great many boxes, so they take smaller steps.
        return [
            Rates(self.centres, step_size, _DECAYS),
            Rates(self.offsets, step_size * 0.13, _DECAYS, is_averaged=False),
            *(Rates(own, step_size * 0.05, _DECAYS) for own in self.attention.parameters()),
        ]

    def forward(self, keep_layer: bool = False) -> Pass:
        layers = self._settings.layers
        offsets = self._final_offsets()
        kept_nodes = self._kept_nodes()
        weights = list(self.attention.parameters())
        # A neighbour's attention logit depends on that neighbour alone. So Eq. 3 is A(w ⊙ c) / Aw:
        # one sparse product, and no tensor of edges × d.
        messages = rowwise(self._first_message, self.centres, kept_nodes, weights=weights)
        for _ in range(layers - 1):
            sums = self._sums(messages)
            del messages
            messages = rowwise(self._next_message, sums, weights=weights)
        sums = self._sums(messages)
        layer = None
        if keep_layer:
            sent_offsets = self._offset_flow.after(layers - 1, self.offsets)
            layer = self._layer(messages, sent_offsets, offsets)
        del messages
        return Pass(rowwise(_corners, sums, offsets), layer=layer)

    def _uniform(self, width: int) -> Tensor:
        """New random numbers for each node."""
        uniform = partial(self._draws.next().uniform, width=width)
        return self._share.drawn(uniform, len(self._degrees))

    def _kept_nodes(self) -> Tensor:
        """Node dropout's factors."""
        if not self.training:
            return torch.ones_like(self.centres[:, :1])
        dropout = self._settings.node_dropout
        return (self._uniform(1) >= dropout) / (1 - dropout)

    def _sums(self, rows: Tensor) -> Tensor:
        """Over each node and its neighbours."""
        return self._share.summed(symmetric(self._graph.times, rows))

    def _final_offsets(self) -> Tensor:
        """In training, the offsets stand still between their turns."""
        is_their_turn = self._steps % _OFFSETS_TURN == 0
        self._steps += self.training
        if self.training and not is_their_turn:
            return self._held_offsets
        offsets = self._offset_flow.after(self._settings.layers, self.offsets)
        if self.training:
            self._held_offsets = offsets.detach()
        return offsets

    def _layer(self, messages: Tensor, sent_offsets: Tensor, final_offsets: Tensor) -> Layer:
        table = torch.cat([messages, sent_offsets], 1)
        # A node with no neighbours has learned nothing to pass on.
        table[self._degrees == 1] = 0
        users, items, tags = np.split(table.cpu().numpy(), self._kind_starts)
        first_item, first_tag = self._kind_starts
        usual = final_offsets[first_item:first_tag].mean(0).cpu().numpy()
        return Layer(users=users, items=items, tags=tags, usual_half_widths=usual)

    def _first_message(self, centres: Tensor, kept_nodes: Tensor) -> Tensor:
        return self._message(centres * kept_nodes)

    def _next_message(self, sums: Tensor) -> Tensor:
        return self._message(_centre(sums))

    def _message(self, centres: Tensor) -> Tensor:
        weights = functional.hardtanh(self.attention(centres), -MAX_LOGIT, MAX_LOGIT).exp()
        return torch.cat([weights * centres, weights], 1)


def _centre(sums: Tensor) -> Tensor:
    weighted, weights = sums.chunk(2, 1)
    means = weighted * weights.reciprocal()
    return means * (means * means).sum(1, keepdim=True).add(1e-24).rsqrt()


def _corners(sums: Tensor, offsets: Tensor) -> Tensor:
    centres = _centre(sums)
    half_widths = offsets.relu()
    return torch.cat([centres - half_widths, centres + half_widths], 1)
