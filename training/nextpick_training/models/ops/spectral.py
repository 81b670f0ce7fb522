"""Places a graph's nodes by its leading eigenvectors."""

from collections.abc import Callable

import torch
from torch import Tensor

from nextpick_training.distributed.share import Share

_ROUNDS = 3
_PRODUCTS_IN_A_ROUND = 3
_SHIFT = 0.5
"""Added to every eigenvalue. Users against items have negative ones as large as the positive."""
_REGULARISER = 0.25
"""Of the mean degree, added to each. Without it, the leading directions are lone nodes."""
_SHARPNESS = 12
"""A tiny graph has about as many directions as nodes. If all were equally long, neighbours would be
no closer than strangers. So each is as long as its shifted eigenvalue to this power."""
_FEW_NODES_A_DIRECTION = 16
"""With more, the power falls towards 0, since every leading direction then tells something."""


def spectral_embedding(
    product: Callable[[Tensor], Tensor], degrees: Tensor, noise: Tensor, share: Share
) -> Tensor:
    """By subspace iteration from ``noise``. ``product`` multiplies by the adjacency matrix."""
    n_nodes = share.n_all_users + len(share.shared_rows(degrees))
    mean_degree = share.group.add_up(share.counted_rows(degrees).sum()) / n_nodes
    scales = (degrees + _REGULARISER * mean_degree).rsqrt()[:, None]
    sharpness = _SHARPNESS * min(_FEW_NODES_A_DIRECTION * noise.shape[1] / n_nodes, 1)
    places = noise
    for power in [0] * (_ROUNDS - 1) + [sharpness / _PRODUCTS_IN_A_ROUND]:
        for _ in range(_PRODUCTS_IN_A_ROUND):
            places = product(places * scales).mul_(scales).add_(places, alpha=_SHIFT)
        places = _rescaled(places, power, share)
    return places


def _rescaled(columns: Tensor, power: float, share: Share) -> Tensor:
    """Their singular values become shares of the largest, to this power. At 0, orthonormal."""
    counted = share.counted_rows(columns)
    gram = share.group.add_up((counted.T @ counted).double())
    squares, vectors = torch.linalg.eigh(gram)
    lengths = squares.clamp(min=1e-6 * squares[-1].item()).sqrt()
    scales = (lengths / lengths[-1]) ** power / lengths
    rescaled: Tensor = columns @ ((vectors * scales) @ vectors.T).to(columns.dtype)
    return rescaled
