"""What the rules for special functions share. Those are as accurate as float32 only."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .registry import require, rule

# A function may hold some dozens of terms for each element, so it gets this many at a time.
_CHUNK = 1 << 18

Function = Callable[..., Tensor]


def pointwise(*names: str) -> Callable[[Function], Function]:
    """Adds a rule from a function of float32 vectors. Other arguments reach it as they are."""

    def add(function: Function) -> Function:
        @rule(*names)
        def compute(*args: Any) -> Tensor:
            tensors = [it for it in args if isinstance(it, Tensor)]
            dtype = (
                tensors[0].dtype
                if len(tensors) < len(args)
                else torch.result_type(args[0], args[-1])
            )
            dtype = (
                dtype if dtype.is_floating_point or dtype.is_complex else torch.get_default_dtype()
            )
            require(dtype.is_floating_point and dtype != torch.float64)
            device = max((it.device for it in tensors), key=lambda it: it.type != "cpu")
            tensors = torch.broadcast_tensors(*(it.to(device, torch.float32) for it in tensors))
            results = []
            for chunks in zip(*(it.flatten().split(_CHUNK) for it in tensors), strict=True):
                given = iter(chunks)
                results.append(
                    function(*(next(given) if isinstance(it, Tensor) else it for it in args))
                )
            return torch.cat(results).view(tensors[0].shape).to(dtype)

        return function

    return add


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """The constant term is first."""
    total = torch.full_like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


@functools.cache
def _gauss_legendre() -> Tensor:
    """48 nodes from 0 to 1, and their weights, from the eigenvectors of the Jacobi matrix."""
    degrees = torch.arange(1, 48, dtype=torch.float64, device="cpu")
    nodes, vectors = torch.linalg.eigh(torch.diag(degrees / (4 * degrees**2 - 1).sqrt(), -1))
    return torch.stack([(nodes + 1) / 2, vectors[0] ** 2]).float()


def integral(integrand: Callable[[Tensor], Tensor], end: Tensor) -> Tensor:
    """From 0 to each `end`. The integrand gets a column of points for each."""
    nodes, weights = _gauss_legendre().to(end.device)[..., None]
    return torch.sum(integrand(nodes * end) * weights, 0) * end
