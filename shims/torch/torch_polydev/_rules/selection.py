"""Ops that pick elements out. Where the result's size depends on values, the host reads it."""

import math

import torch
from torch import Tensor

from .registry import counting, require, rule


def true_places(mask: Tensor, count: int | None = None) -> Tensor:
    """The first `count` places at which a vector is true, or all. Those that it lacks are -1."""
    require(len(mask) < 2**31 - 1)
    ranks = mask.cumsum(0, dtype=torch.int32)
    if count is None:
        count = int(ranks[-1]) if len(mask) else 0
    # The other elements all go to a spare place at the start.
    places = ranks.new_full([count + 1], -1)
    places[ranks * (mask & (ranks <= count))] = counting(len(mask), mask, torch.int32)
    return places[1:].long()


def _coordinates(places: Tensor, shape: torch.Size) -> Tensor:
    if not shape or 0 in shape:
        return places.new_empty(len(places), len(shape))
    columns = [places // math.prod(shape[at + 1 :]) % size for at, size in enumerate(shape)]
    return torch.stack(columns, 1)


@rule("nonzero", "nonzero.out")
def nonzero(x: Tensor) -> Tensor:
    return _coordinates(true_places(x.bool().flatten()), x.shape)


@rule("nonzero_static", "nonzero_static.out")
def nonzero_static(x: Tensor, *, size: int, fill_value: int) -> Tensor:
    require(size >= 0)
    places = true_places(x.bool().flatten(), size)
    return _coordinates(places, x.shape).masked_fill(places[:, None] < 0, fill_value)


@rule("masked_select", "masked_select.out")
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    require(mask.dtype == torch.bool)
    x, mask = torch.broadcast_tensors(x, mask.to(x.device))
    return x.flatten()[true_places(mask.flatten())]


@rule("take", "take.out")
def take(x: Tensor, index: Tensor) -> Tensor:
    require(index.dtype == torch.int64)
    return x.flatten()[index.flatten()].view(index.shape)


@rule("trace")
def trace(x: Tensor) -> Tensor:
    require(x.dim() == 2)
    return x.diagonal().sum()


@rule("roll")
def roll(x: Tensor, shifts: list[int], dims: list[int]) -> Tensor:
    rolled = x if dims else x.flatten()
    require(shifts)
    for shift, dim in zip(shifts, dims or [0], strict=True):
        size = rolled.size(dim)
        rolled = rolled.index_select(dim, (counting(size, x) - shift) % max(size, 1))
    return rolled.reshape(x.shape)


@rule("repeat_interleave.Tensor")
def repeat_interleave(repeats: Tensor, *, output_size: int | None) -> Tensor:
    require(repeats.dim() == 1 and repeats.dtype in (torch.int32, torch.int64))
    if len(repeats) == 0:
        return repeats
    ends = repeats.cumsum(0)
    if output_size is None:
        output_size, least = torch.stack([ends[-1], repeats.min()]).tolist()
        require(least >= 0)
    else:
        is_right = (ends[-1] == output_size) & (repeats.min() >= 0)
        torch._assert_async(is_right, "`repeats` that are negative or not of `output_size`")
    starts = repeats.new_zeros(output_size + 1, dtype=torch.int32)
    starts.index_put_((ends,), starts.new_ones([]), accumulate=True)
    return starts[:-1].cumsum(0, dtype=repeats.dtype)


def _runs(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Of the runs of equal rows: their starts, the run that each row is in, and their lengths."""
    changes = (rows[1:] != rows[:-1]).any(1)
    is_start = torch.cat([changes.new_ones(min(len(rows), 1)), changes])
    starts = true_places(is_start)
    return starts, is_start.cumsum(0) - 1, starts.diff(append=starts.new_full([1], len(rows)))


def _unique(x: Tensor, dim: int | None, sorts: bool) -> tuple[Tensor, Tensor, Tensor]:
    slices = x.flatten() if dim is None else x.movedim(dim, 0)
    width = math.prod(slices.shape[1:])
    # Each column costs a sort.
    require(width > 0 and (width <= 256 or not sorts))
    rows, order = slices.reshape(-1, width), counting(len(slices), x)
    for column in reversed(rows.unbind(1)) if sorts else ():
        order = order[column[order].argsort(stable=True)]
    starts, groups, counts = _runs(rows[order])
    inverse = torch.empty_like(groups).scatter_(0, order, groups)
    values = slices[order[starts]].movedim(0, dim or 0)
    return values, inverse.view(x.shape) if dim is None else inverse, counts


def _wanted(results: tuple[Tensor, ...], *flags: bool) -> tuple[Tensor, ...]:
    pairs = zip(results, (True, *flags), strict=False)
    return tuple(it if wanted else it.new_empty(0) for it, wanted in pairs)


@rule("_unique", "_unique2")
def unique(x: Tensor, _sorted: bool, *flags: bool) -> tuple[Tensor, ...]:
    return _wanted(_unique(x, None, sorts=True), *flags)


@rule("unique_dim")
def unique_slices(x: Tensor, dim: int, *_flags: bool) -> tuple[Tensor, ...]:
    return _unique(x, dim, sorts=True)


@rule("unique_consecutive")
def unique_consecutive(
    x: Tensor, inverse: bool, counts: bool, dim: int | None
) -> tuple[Tensor, ...]:
    if x.dim() == 0 and dim in (0, -1):
        dim = None
    results = _unique(x, dim, sorts=False)
    return _wanted(results, inverse, counts) if dim is None else results
