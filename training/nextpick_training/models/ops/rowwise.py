"""Row-by-row functions, run in blocks that stay in the processor's cache."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from nextpick_training.threads import in_threads

Result = TypeVar("Result")
_BLOCK = {"cpu": 1 << 18, "cuda": 1 << 25}


def blocks(rows: int, width: int, device: torch.device) -> list[slice]:
    """Slices of ``rows``, each a good amount of work for the device at ``width`` numbers a row."""
    step = max(1, _BLOCK[device.type] // width)
    return [slice(start, start + step) for start in range(0, rows, step)]


def for_blocks(work: Callable[[slice], Result], table: Tensor) -> list[Result]:
    """``work`` on each block of the table's rows. On a CPU, the threads take a block each."""
    slices = blocks(len(table), table.shape[1], table.device)
    return in_threads(work, slices) if table.is_cpu else [work(block) for block in slices]


class _Rowwise(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, function: Callable[..., Tensor], n_tables: int, *inputs: Tensor
    ) -> Tensor:
        tables = inputs[:n_tables]
        context.function = function
        context.weights = inputs[n_tables:]
        context.save_for_backward(*tables)
        first_row = function(*(table[:1] for table in tables))
        result = first_row.new_empty(len(tables[0]), first_row.shape[1])

        @torch.no_grad()
        def fill(block: slice) -> None:
            result[block] = function(*(table[block] for table in tables))

        for_blocks(fill, result)
        return result

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        tables = context.saved_tensors
        weights = context.weights
        needs_gradient = context.needs_input_grad[2 : 2 + len(tables)]
        gradients: list[Tensor | None] = []
        for table, is_needed in zip(tables, needs_gradient, strict=True):
            if not is_needed:
                gradients.append(None)
            elif not gradients and table.shape == upstream[0].shape:
                # A block of it is read before it is written, and a large shop is spared a table.
                gradients.append(upstream[0].contiguous())
            else:
                gradients.append(torch.empty_like(table))

        def fill(block: slice) -> Sequence[Tensor]:
            """Returns the block's share of the weights' gradients."""
            parts = [table.detach()[block].requires_grad_() for table in tables]
            with torch.enable_grad():
                result = context.function(*parts)
            found = torch.autograd.grad(result, [*parts, *weights], upstream[0][block])
            for gradient, part in zip(gradients, found, strict=False):
                if gradient is not None:
                    gradient[block] = part
            return found[len(tables) :]

        shares = for_blocks(fill, upstream[0])
        weight_gradients = [torch.stack(own).sum(0) for own in zip(*shares, strict=True)]
        return None, None, *gradients, *weight_gradients


def rowwise(
    function: Callable[..., Tensor], *tables: Tensor, weights: Sequence[Tensor] = ()
) -> Tensor:
    """``function(*tables)``, keeping only those for backward. ``weights`` are those it uses.

    Backward may write over the result's gradient, so nothing else may need that.
    """
    result: Tensor = _Rowwise.apply(function, len(tables), *tables, *weights)  # type: ignore[no-untyped-call]
    return result
