"""Ops that write or count at indices, beyond what one scatter does."""

import torch
from torch import Tensor

from .registry import NARROW, require, rule


def _identity(reduce: str, dtype: torch.dtype) -> float:
    if reduce not in ("amax", "amin"):
        return reduce == "prod"
    if dtype == torch.bool:
        return reduce == "amin"
    if dtype.is_floating_point:
        return -torch.inf if reduce == "amax" else torch.inf
    return torch.iinfo(dtype).min if reduce == "amax" else torch.iinfo(dtype).max


@rule("scatter_reduce.two_out")
def scatter_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool
) -> Tensor:
    require(reduce == "mean" or not include_self)
    if not include_self:
        x = x.scatter(dim, index, _identity(reduce, x.dtype))
    if reduce != "mean":
        return x.scatter_reduce(dim, index, source, reduce)
    counts = torch.full_like(x, include_self, dtype=torch.int32)
    counts.scatter_add_(dim, index, torch.ones_like(index, dtype=torch.int32)).clamp_min_(1)
    if x.is_floating_point():
        wide = torch.promote_types(x.dtype, torch.float32)
        return (x.to(wide).scatter_add(dim, index, source.to(wide)) / counts).to(x.dtype)
    return (x.scatter_add(dim, index, source) // counts).to(x.dtype)


@rule("index_reduce.out")
def index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool
) -> Tensor:
    source = torch.atleast_1d(source)
    shape = [1] * source.dim()
    shape[dim] = source.size(dim)
    index = index.view(shape).expand(source.shape)
    return x.scatter_reduce(dim, index, source, reduce, include_self=include_self)


@rule("put_")
def put(x: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Tensor:
    require(index.dtype == torch.int64 and index.numel() == source.numel())
    return x.flatten().index_put((index.flatten(),), source.flatten(), accumulate).view(x.shape)


@rule("masked_scatter_")
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    require(mask.dtype == torch.bool and source.dtype == x.dtype and source.numel() > 0)
    mask = mask.expand(x.shape)
    ranks = (mask.flatten().cumsum(0) - 1).clamp_min(0)
    return torch.where(mask, source.flatten()[ranks].view(x.shape), x)


@rule("max_unpool2d", "max_unpool2d.out", "max_unpool3d", "max_unpool3d.out")
def max_unpool(x: Tensor, places: Tensor, size: list[int], *window: list[int]) -> Tensor:
    """Only the op of three axes has a `window`, which is its strides and its padding."""
    axes = len(size)
    require(not window or (min(window[0]) > 0 and all(len(it) == 3 for it in window)))
    require(places.shape == x.shape and places.dtype == torch.int64 and x.dim() - axes in (1, 2))
    out = x.new_zeros(*x.shape[:-axes], *size)
    out.flatten(-axes).scatter_(-1, places.flatten(-axes), x.flatten(-axes))
    return out


def _tally(bins: Tensor, size: int, weights: Tensor | None = None) -> Tensor:
    weights = bins.new_ones([], dtype=torch.int32) if weights is None else weights
    return weights.new_zeros(size).index_put_((bins,), weights, accumulate=True)


@rule("bincount")
def bincount(x: Tensor, weights: Tensor | None, least_size: int) -> Tensor:
    require(x.dim() == 1 and not x.is_floating_point() and least_size >= 0)
    require(weights is None or weights.shape == x.shape)
    least, most = torch.stack(x.aminmax()).tolist() if len(x) else (0, -1)
    require(least >= 0)
    size = max(most + 1, least_size)
    if weights is None or len(x) == 0:
        return _tally(x.long(), size).long()
    return _tally(x.long(), size, weights if weights.dtype == torch.float32 else weights.double())


@rule("histc", "histc.out")
def histc(x: Tensor, bins: int, low: float, high: float) -> Tensor:
    values = x.flatten()
    if low == high and len(values):
        low, high = torch.stack(values.aminmax()).tolist()
    if low == high:
        low, high = low - 1, high + 1
    require(bins > 0 and 0 < high - low < torch.inf)
    if x.is_floating_point():
        values = values.float() if x.dtype in NARROW else values
        places = ((values - low) * bins / (high - low)).long()
    else:
        values = values.long()
        places = ((values - low) * bins // (high - low)).long()
    # What lies outside goes to a spare bin.
    places = places.clamp(0, bins - 1).where((values >= low) & (values <= high), bins)
    return _tally(places, bins + 1)[:bins].to(x.dtype)


@rule("embedding_renorm_")
def embedding_renorm(table: Tensor, indices: Tensor, most: float, order: float) -> Tensor:
    indices = indices.flatten()
    rows = table[indices]
    norms = torch.linalg.vector_norm(rows, order, 1, keepdim=True)
    return table.index_put_((indices,), rows.where(norms <= most, rows * (most / (norms + 1e-7))))
