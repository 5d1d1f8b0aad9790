"""Ops that are about the order of elements: medians, modes and searches."""

import functools

import torch
from torch import Tensor

from .registry import counting, require, rule, widened

Found = tuple[Tensor, Tensor]


def _sorted_rows(x: Tensor, dim: int) -> Found:
    rows = torch.atleast_1d(x).movedim(dim, -1)
    require(rows.size(-1) > 0)
    return torch.sort(rows, stable=True)


def _at_rank(x: Tensor, rows: Found, rank: Tensor | int, dim: int, keepdim: bool) -> Found:
    values, places = (
        it[..., rank : rank + 1] if isinstance(rank, int) else it.gather(-1, rank) for it in rows
    )
    shape = x.shape if x.dim() == 0 else values.movedim(-1, dim).shape
    if not keepdim:
        shape = values.shape[:-1]
    return values.reshape(shape), places.reshape(shape)


@rule("kthvalue.values")
def kthvalue(x: Tensor, k: int, dim: int, keepdim: bool) -> Found:
    rows = _sorted_rows(x, dim)
    require(1 <= k <= rows[0].size(-1))
    return _at_rank(x, rows, k - 1, dim, keepdim)


def _median(skips_nan: bool, x: Tensor, dim: int, keepdim: bool) -> Found:
    rows = _sorted_rows(x, dim)
    # NaN sorts last.
    length, numbers = rows[0].size(-1), (rows[0] == rows[0]).sum(-1, keepdim=True)
    middle = (numbers - 1).clamp_min(0) // 2
    return _at_rank(
        x, rows, middle if skips_nan else middle.where(numbers == length, numbers), dim, keepdim
    )


def _whole_median(skips_nan: bool, x: Tensor) -> Tensor:
    return _median(skips_nan, x.flatten(), 0, False)[0]


for _name, _skips_nan in (("median", False), ("nanmedian", True)):
    rule(f"{_name}.dim_values")(functools.partial(_median, _skips_nan))
    rule(_name)(functools.partial(_whole_median, _skips_nan))


@rule("mode", "mode.values")
def mode(x: Tensor, dim: int, keepdim: bool) -> Found:
    rows = _sorted_rows(x, dim)
    ranks = counting(rows[0].size(-1), x)
    starts = (ranks * (rows[0] != rows[0].roll(1, -1))).cummax(-1).values
    return _at_rank(x, rows, (ranks - starts).argmax(-1, keepdim=True), dim, keepdim)


@rule(
    "searchsorted.Tensor",
    "searchsorted.Tensor_out",
    "searchsorted.Scalar",
    "searchsorted.Scalar_out",
)
def searchsorted(
    edges: Tensor,
    values: Tensor | float,
    *,
    out_int32: bool,
    right: bool,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    require(side in (None, "right") or (side == "left" and not right))
    common = torch.result_type(edges, values)
    values = torch.as_tensor(values, dtype=common, device=edges.device)
    require(edges.dim() == 1 or (values.dim() > 1 and edges.shape[:-1] == values.shape[:-1]))
    if sorter is not None:
        require(sorter.shape == edges.shape and sorter.dtype == torch.int64)
        edges = edges.gather(-1, sorter)
    size, sought = edges.size(-1), values.flatten() if edges.dim() == 1 else values
    passed = torch.zeros_like(sought, dtype=torch.int64)
    for bit in reversed(range(size.bit_length())):
        further = (passed + (1 << bit)).clamp_max(size)
        edge = edges.gather(-1, further - 1).to(common)
        stops = edge > sought if right or side == "right" else edge >= sought
        if edge.is_floating_point():
            stops |= edge.isnan() & ~sought.isnan()
        passed = passed.where(stops, further)
    return passed.reshape(values.shape).to(torch.int32 if out_int32 else torch.int64)


@rule("bucketize.Tensor", "bucketize.Tensor_out", "bucketize.Scalar")
def bucketize(values: Tensor | float, edges: Tensor, *, out_int32: bool, right: bool) -> Tensor:
    require(edges.dim() == 1)
    return searchsorted(edges, values, out_int32=out_int32, right=right)


@rule("isin.Tensor_Tensor_out", "isin.Tensor_Scalar_out", "isin.Scalar_Tensor_out")
def isin(x: Tensor | float, known: Tensor | float, *, assume_unique: bool, invert: bool) -> Tensor:
    if not isinstance(known, Tensor):
        found = torch.as_tensor(x) == known
    elif not isinstance(x, Tensor) or known.numel() <= 32:
        found = (known.flatten() == (x[..., None] if isinstance(x, Tensor) else x)).any(-1)
    else:
        known = known.flatten().sort().values
        places = torch.searchsorted(known.nan_to_num(torch.inf, torch.inf, -torch.inf), x)
        found = known[places.clamp_max(len(known) - 1)] == x
    return ~found if invert else found


@rule("_logcumsumexp", "_logcumsumexp.out")
@widened
def logcumsumexp(x: Tensor, dim: int) -> Tensor:
    """Each pass doubles the reach of the sums, so none is shifted by a far larger later element."""
    sums = torch.atleast_1d(x).movedim(dim, 0).clone()
    for bit in range((len(sums) - 1).bit_length()):
        reach = 1 << bit
        sums[reach:] = torch.logaddexp(sums[reach:], sums[:-reach])
    return torch.movedim(sums, 0, dim).reshape(x.shape)
