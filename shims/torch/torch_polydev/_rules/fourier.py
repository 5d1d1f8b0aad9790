"""Fourier transforms, as matrix products. A long one is split into many short ones."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from .registry import NARROW, overload_named, require, rule

_LONGEST_UNSPLIT = 64
# The matrix for a prime length grows with its square.
_LONGEST_PRIME = 1024

_library = torch.library.Library("aten", "IMPL")


@functools.lru_cache(maxsize=16)
def _roots(rows: int, columns: int, length: int, sign: int, dtype: torch.dtype) -> Tensor:
    """`exp(sign * 2 pi i * row * column / length)`, on the CPU."""
    row, column = (torch.arange(it, dtype=torch.float64, device="cpu") for it in (rows, columns))
    return (torch.outer(row, column) % length * (sign * 2j * math.pi / length)).exp().to(dtype)


@functools.lru_cache(maxsize=16)
def _matrix(length: int, sign: int, dtype: torch.dtype) -> Tensor:
    """The transform of real and imaginary parts that take turns in a row."""
    roots = _roots(length, length, length, sign, dtype)
    return torch.view_as_real(torch.stack([roots, roots * 1j], 1)).view(2 * length, 2 * length)


def _along_last(x: Tensor, sign: int) -> Tensor:
    length = x.size(-1)
    rows = max(it for it in range(1, math.isqrt(length) + 1) if length % it == 0)
    if length <= _LONGEST_UNSPLIT or rows == 1:
        require(length <= _LONGEST_PRIME)
        pairs = torch.view_as_real(x).reshape(-1, 2 * length) @ _matrix(length, sign, x.dtype).to(
            x.device
        )
        return torch.view_as_complex(pairs.view(*x.shape, 2))
    columns = _along_last(x.reshape(-1, rows, length // rows).mT, sign)
    columns = columns * _roots(length // rows, rows, length, sign, x.dtype).to(x.device)
    return _along_last(columns.mT, sign).mT.reshape(x.shape)


def _transform(x: Tensor, dims: list[int], sign: int) -> Tensor:
    x = x.to(torch.complex128 if x.dtype.to_real() == torch.float64 else torch.complex64)
    for dim in dims:
        x = _along_last(x.movedim(dim, -1), sign).movedim(-1, dim)
    return x


def _scaled(x: Tensor, dims: list[int], normalization: int) -> Tensor:
    """0 is by nothing, 1 by the root of the count, and 2 by the count."""
    return (
        x * math.prod(x.size(dim) for dim in dims) ** (-normalization / 2) if normalization else x
    )


@rule("_fft_c2c", "_fft_c2c.out")
def complex_to_complex(x: Tensor, dims: list[int], normalization: int, forward: bool) -> Tensor:
    return _scaled(_transform(x, dims, -1 if forward else 1), dims, normalization).to(x.dtype)


@rule("_fft_r2c", "_fft_r2c.out")
def real_to_complex(x: Tensor, dims: list[int], normalization: int, onesided: bool) -> Tensor:
    y = _scaled(_transform(x, dims, -1), dims, normalization)
    y = y.narrow(dims[-1], 0, x.size(dims[-1]) // 2 + 1) if onesided else y
    return y.to(torch.complex32) if x.dtype == torch.float16 else y


@rule("_fft_c2r", "_fft_c2r.out")
def complex_to_real(x: Tensor, dims: list[int], normalization: int, length: int) -> Tensor:
    half = _transform(x, dims[:-1], 1).movedim(dims[-1], -1)
    mirrored = half[..., 1 : (length + 1) // 2].flip(-1).conj_physical()
    whole = _along_last(torch.cat([half[..., : length // 2 + 1], mirrored], -1), 1)
    return _scaled(whole.movedim(-1, dims[-1]).real, dims, normalization).to(x.dtype.to_real())


def _admit_narrow_floats(name: str) -> None:
    """`torch.fft` refuses them on any device but CUDA, before it reaches the ops above."""
    op = overload_named(name)

    def transform(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        real = x.dtype.to_real()
        if real in NARROW:
            x = x.to(torch.complex64 if x.is_complex() else torch.float32)
        y: Tensor = op._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, x, *args, **kwargs)
        if real == torch.float16 and y.is_complex():
            return y.to(torch.complex32)
        return y.to(real) if real in NARROW and not y.is_complex() else y

    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        _library.impl(name, transform, key)


for _kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    for _axes in ("", "2", "n"):
        _admit_narrow_floats(f"fft_{_kind}{_axes}")
