"""The parts of `SyncBatchNorm`, which PyTorch has only for CUDA. They count in float32 or more."""

import torch
from torch import Tensor

from .registry import rule


def _wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _other_axes(x: Tensor) -> list[int]:
    return [0, *range(2, x.dim())]


def _per_channel(values: Tensor, x: Tensor) -> Tensor:
    return values.view(-1, *[1] * (x.dim() - 2))


@rule("batch_norm_stats")
def statistics(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(_wide(x), _other_axes(x), correction=0)
    return mean, (variance + eps).rsqrt()


@rule("batch_norm_gather_stats", "batch_norm_gather_stats_with_counts")
def gather_statistics(
    _x: Tensor,
    means: Tensor,
    scales: Tensor,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor | int,
) -> tuple[Tensor, Tensor]:
    counts = torch.as_tensor(counts, dtype=means.dtype, device=means.device).expand(len(means))
    total = counts.sum()
    shares = (counts / total)[:, None]
    mean = (means * shares).sum(0)
    spreads = (scales**-2 - eps + (means - mean) ** 2).where(shares > 0, 0)
    variance = (spreads * shares).sum(0)
    for old, new in ((running_mean, mean), (running_variance, variance * total / (total - 1))):
        if old is not None:
            old.copy_(_wide(old).lerp(new, momentum))
    return mean, (variance + eps).rsqrt()


@rule("batch_norm_elemt", "batch_norm_elemt.out")
def normalize(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, scale: Tensor, _eps: float
) -> Tensor:
    y = (x - _per_channel(mean, x)) * _per_channel(scale if weight is None else scale * weight, x)
    return (y if bias is None else y + _per_channel(bias, x)).to(x.dtype)


@rule("batch_norm_backward_reduce")
def gradient_sums(
    gradient: Tensor, x: Tensor, mean: Tensor, scale: Tensor, weight: Tensor | None, *wanted: bool
) -> tuple[Tensor | None, ...]:
    plain = _wide(gradient).sum(_other_axes(x))
    centred = (gradient * (x - _per_channel(mean, x))).sum(_other_axes(x))
    dtype = plain.dtype if weight is None else weight.dtype
    sums = plain, centred, (centred * scale).to(dtype), plain.to(dtype, copy=True)
    return tuple(it if flag else None for it, flag in zip(sums, (wanted[0], *wanted), strict=True))


@rule("batch_norm_backward_elemt")
def input_gradient(
    gradient: Tensor,
    x: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    plain: Tensor,
    centred: Tensor,
    counts: Tensor,
) -> Tensor:
    total = counts.sum()
    slope = _per_channel(centred * scale**2 / total, x)
    rest = gradient - _per_channel(plain / total, x) - (x - _per_channel(mean, x)) * slope
    return (rest * _per_channel(scale if weight is None else scale * weight, x)).to(x.dtype)
