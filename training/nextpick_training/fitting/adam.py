"""Adam, with its moments in 16 bits.

torch's own keeps them in 32, which is gigabytes more on a large shop, and takes seconds to import.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from nextpick_training.models.graph_model import Rates
from nextpick_training.models.ops.rowwise import for_blocks


@dataclass
class _Moments:
    mean: Tensor
    mean_square: Tensor
    steps: int = 0


class Adam:
    def __init__(self, rates: Sequence[Rates], epsilon: float) -> None:
        self._rates = rates
        self._epsilon = epsilon
        self._moments = [_Moments(_zeros(own.weights), _zeros(own.weights)) for own in rates]

    def step(self) -> None:
        """Move the weights that have a gradient, and let go of it."""
        for rates, moments in zip(self._rates, self._moments, strict=True):
            if rates.weights.grad is not None:
                self._move(rates, moments, rates.weights.grad)
                rates.weights.grad = None

    def _move(self, rates: Rates, moments: _Moments, whole_gradient: Tensor) -> None:
        moments.steps += 1
        # With these shares, the moments need no correction for having started at zero.
        mean_share, square_share = (
            (1 - decay) / (1 - decay**moments.steps) for decay in rates.decays
        )
        weights = rates.weights.detach()

        def move(block: slice) -> None:
            gradient = whole_gradient[block]
            mean = moments.mean[block].float().lerp_(gradient, mean_share)
            square = moments.mean_square[block].float().lerp_(gradient.square(), square_share)
            moments.mean[block] = mean
            moments.mean_square[block] = square
            size = square.sqrt_().add_(self._epsilon)
            weights[block].addcdiv_(mean, size, value=-rates.step_size)

        for_blocks(move, weights.view(len(weights), -1))


def _zeros(weights: Tensor) -> Tensor:
    return torch.zeros_like(weights, dtype=torch.bfloat16)
