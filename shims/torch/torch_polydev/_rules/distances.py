"""Distances between rows, and their gradients."""

import torch
from torch import Tensor

from .registry import require, rule, widened

# The differences of all pairs are held at once, and the CPU needs no such room.
_MOST_DIFFERENCES = 1 << 27


def _differences(rows: Tensor, others: Tensor) -> Tensor:
    left, right = torch.broadcast_tensors(rows.unsqueeze(-2), others.unsqueeze(-3))
    require(rows.dtype == others.dtype and rows.size(-1) == others.size(-1))
    require(left.numel() <= _MOST_DIFFERENCES)
    return torch.sub(left, right)


def _lengths(differences: Tensor, order: float) -> Tensor:
    require(order >= 0)
    if differences.size(-1) == 0:
        return differences.sum(-1)
    lengths: Tensor = torch.linalg.vector_norm(differences, order, -1)
    return lengths


def _slopes(gradient: Tensor, differences: Tensor, order: float, lengths: Tensor) -> Tensor:
    """The gradient of the differences."""
    sizes, lengths = differences.abs(), lengths[..., None]
    shares = sizes == lengths if order == torch.inf else (sizes / lengths) ** (order - 1)
    slopes = (differences.sign() * shares).where(differences != 0, 0)
    return slopes * gradient[..., None] if order > 0 else torch.zeros_like(differences)


@rule("_cdist_forward")
@widened
def cdist(rows: Tensor, others: Tensor, order: float, _mode: int | None) -> Tensor:
    return _lengths(_differences(rows, others), order)


@rule("_cdist_backward")
@widened
def cdist_gradient(
    gradient: Tensor, rows: Tensor, others: Tensor, order: float, lengths: Tensor
) -> Tensor:
    return _slopes(gradient, _differences(rows, others), order, lengths).sum(-2)


def _pairs(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    first, second = torch.triu_indices(len(rows), len(rows), 1, device=rows.device)
    require(len(first) * rows.size(1) <= _MOST_DIFFERENCES)
    return first, second, rows[first] - rows[second]


@rule("_pdist_forward")
@widened
def pdist(rows: Tensor, order: float) -> Tensor:
    return _lengths(_pairs(rows)[2], order)


@rule("_pdist_backward")
@widened
def pdist_gradient(gradient: Tensor, rows: Tensor, order: float, lengths: Tensor) -> Tensor:
    first, second, differences = _pairs(rows)
    slopes = _slopes(gradient, differences, order, lengths)
    return torch.zeros_like(rows).index_add_(0, first, slopes).index_add_(0, second, -slopes)
