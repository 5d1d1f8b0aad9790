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
def _weights(name: str, old: int, new: int, corners: bool, scale: float | None, dtype: torch.dtype) -> Tensor:
    """The matrix `[old, new]` that resamples one axis: what the CPU makes of each unit impulse."""
    impulses = torch.eye(old, dtype=dtype, device="cpu").view(1, old, 1, old)
    resampled: Tensor = overload_named(name)(impulses, [1, new], corners, None, scale)
    return resampled.reshape(old, new)


def _matrices(name: str, like: Tensor, old: Any, new: list[int], corners: bool, scales: Any) -> list[Tensor]:
    return [
        _weights(name, before, after, corners, scale, like.dtype).to(like.device)
        for before, after, scale in zip(old[2:], new, scales, strict=True)
    ]


def _add_resampling(name: str) -> None:
    @rule(f"{name}.out")
    @widened
    def forward(x: Tensor, size: list[int], corners: bool, *scales: float | None) -> Tensor:
        down, across = _matrices(name, x, x.shape, size, corners, scales)
        return down.T @ (x @ across)

    @rule(f"{name}_backward.grad_input")
    @widened
    def backward(gradient: Tensor, size: list[int], shape: list[int], corners: bool, *scales: float | None) -> Tensor:
        down, across = _matrices(name, gradient, shape, size, corners, scales)
        return down @ (gradient @ across.T)


for _name in ("upsample_bicubic2d", "_upsample_bicubic2d_aa", "_upsample_bilinear2d_aa", "_upsample_lanczos2d_aa"):
    _add_resampling(_name)
