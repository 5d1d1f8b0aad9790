"""Padding, and the kinds of resampling that weigh more than two neighbours."""

import functools
from typing import Any

import torch
from torch import Tensor

from .registry import counting, overload_named, require, rule, widened


def _sources(reflects: bool, x: Tensor, padding: list[int]) -> list[tuple[int, Tensor]]:
    """Each padded axis, and where along it each element of the result comes from."""
    require(x.dim() - len(padding) // 2 in (1, 2))
    sources = []
    for axis, (before, after) in enumerate(zip(padding[::2], padding[1::2], strict=True), 1):
        last = x.size(-axis) - 1
        require(last >= 0 and last + before + after >= 0)
        require(not reflects or max(before, after) <= last)
        places = counting(last + 1 + before + after, x) - before
        places = last - (last - places.abs()).abs() if reflects else places.clamp(0, last)
        sources.append((-axis, places))
    return sources


def _pad(reflects: bool, x: Tensor, padding: list[int]) -> Tensor:
    for axis, places in _sources(reflects, x, padding):
        x = x.index_select(axis, places)
    return x


def _pad_gradient(reflects: bool, gradient: Tensor, x: Tensor, padding: list[int]) -> Tensor:
    for axis, places in _sources(reflects, x, padding):
        shape = list(gradient.shape)
        shape[axis] = x.size(axis)
        gradient = gradient.new_zeros(shape).index_add_(axis, places, gradient)
    return gradient


for _kind in ("reflection", "replication"):
    _names = [f"{_kind}_pad{axes}d" for axes in (1, 2, 3)]
    rule(_names[1], *(f"{it}.out" for it in _names))(functools.partial(_pad, _kind == "reflection"))
    rule(*(f"{it}_backward{overload}" for it in _names for overload in ("", ".grad_input")))(
        functools.partial(_pad_gradient, _kind == "reflection")
    )


@functools.lru_cache(maxsize=16)
def _taps(
    name: str,
    old: int,
    new: int,
    corners: bool,
    scale: float | None,
    dtype: torch.dtype,
    back: bool,
) -> tuple[Tensor, Tensor]:
    """The places and weights of each result along an axis, from what the CPU makes of impulses."""
    impulses = torch.eye(old, dtype=dtype, device="cpu").view(1, old, 1, old)
    matrix = overload_named(name)(impulses, [1, new], corners, None, scale).reshape(old, new)
    matrix = matrix if back else matrix.T
    places = matrix.abs().topk(int(matrix.count_nonzero(1).max())).indices
    weights = matrix.gather(1, places)
    # A spare tap repeats the heaviest, so that it fetches no NaN from afar.
    return places.where(weights != 0, places[:, :1]), weights


def _add_resampling(name: str) -> None:
    def resample(x: Tensor, old: Any, new: Any, corners: bool, scales: Any, back: bool) -> Tensor:
        for before, after, scale in zip(old[2:], new, scales, strict=True):
            places, weights = _taps(name, before, after, corners, scale, x.dtype, back)
            x = (x.mT[..., places.to(x.device)] * weights.to(x.device)).sum(-1)
        return x

    @rule(f"{name}.out")
    @widened
    def forward(x: Tensor, size: list[int], corners: bool, *scales: float | None) -> Tensor:
        return resample(x, x.shape, size, corners, scales, back=False)

    @rule(f"{name}_backward.grad_input")
    @widened
    def backward(
        gradient: Tensor, size: list[int], shape: list[int], corners: bool, *scales: float | None
    ) -> Tensor:
        return resample(gradient, shape, size, corners, scales, back=True)


for _name in (
    "upsample_bicubic2d",
    "_upsample_bicubic2d_aa",
    "_upsample_bilinear2d_aa",
    "_upsample_lanczos2d_aa",
):
    _add_resampling(_name)
