"""Basic arithmetic on complex tensors, through their real and imaginary parts."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .registry import require, rule

Parts = tuple[Any, Any]


def _is_complex(x: Any) -> bool:
    return x.is_complex() if isinstance(x, Tensor) else isinstance(x, complex)


def _parts(x: Any, dtype: torch.dtype) -> Parts:
    """Tensors of at least float32, or numbers."""
    if not isinstance(x, Tensor):
        return x.real, x.imag
    wide = torch.promote_types(dtype.to_real(), torch.float32)
    if not x.is_complex():
        return x.to(wide), 0
    real, imaginary = torch.view_as_real(x).to(wide).unbind(-1)
    return real, imaginary


def _joined(parts: Parts, dtype: torch.dtype) -> Tensor:
    tensors = [it for it in parts if isinstance(it, Tensor)]
    like = max(torch.broadcast_tensors(*tensors), key=lambda it: not it.is_cpu)
    pairs = like.new_empty(*like.shape, 2, dtype=dtype.to_real())
    pairs[..., 0], pairs[..., 1] = parts
    return torch.view_as_complex(pairs)


def _arithmetic(*names: str) -> Callable[[Callable[..., Parts]], None]:
    """Adds a rule from a function of the parts of its arguments."""

    def add(function: Callable[..., Parts]) -> None:
        @rule(*names)
        def compute(*args: Any, **factors: Any) -> Tensor:
            require(any(map(_is_complex, args)))
            dtype = torch.result_type(args[0], args[-1])
            parts = (part for it in (*args, *factors.values()) for part in _parts(it, dtype))
            return _joined(function(*parts), dtype)

    return add


def _product(a: Any, b: Any, c: Any, d: Any) -> Parts:
    if not isinstance(d, Tensor) and d == 0:
        return a * c, b * c
    if not isinstance(b, Tensor) and b == 0:
        return a * c, a * d
    return a * c - b * d, a * d + b * c


def _sum(a: Any, b: Any, c: Any, d: Any, *alpha: Any) -> Parts:
    c, d = _product(c, d, *alpha)
    return a + c, b + d


def _quotient(a: Any, b: Any, c: Any, d: Any) -> Parts:
    if not isinstance(d, Tensor) and d == 0:
        return a / c, b / c
    length = torch.hypot(c, d) if isinstance(c, Tensor) else abs(complex(c, d))
    real, imaginary = _product(a, b, c / length, -d / length)
    return real / length, imaginary / length


_arithmetic("add.out")(_sum)
_arithmetic("sub.out")(lambda a, b, c, d, *alpha: _sum(a, b, -c, -d, *alpha))
_arithmetic("mul.out")(_product)
_arithmetic("div.out")(_quotient)
_arithmetic("neg.out")(lambda a, b: (-a, -b))
_arithmetic("conj_physical.out")(lambda a, b: (a, -b))


@rule("abs.out")
def magnitude(x: Tensor) -> Tensor:
    require(x.is_complex())
    return torch.hypot(x.real, x.imag)


@rule("angle", "angle.out")
def angle(x: Tensor) -> Tensor:
    require(x.is_complex())
    return torch.atan2(x.imag, x.real)


@rule("complex.out")
def from_parts(real: Tensor, imaginary: Tensor) -> Tensor:
    require(real.dtype == imaginary.dtype and real.is_floating_point())
    return _joined((real, imaginary), real.dtype.to_complex())


@rule("polar.out")
def polar(length: Tensor, angle: Tensor) -> Tensor:
    require(length.dtype == angle.dtype and length.is_floating_point())
    radians = _parts(angle, angle.dtype)[0]
    return _joined((length * radians.cos(), length * radians.sin()), length.dtype.to_complex())


@rule("zero_", "fill_.Scalar")
def fill(x: Tensor, value: complex = 0) -> Tensor:
    require(x.is_complex())
    x.real.fill_(value.real)
    x.imag.fill_(value.imag)
    return x


@rule("copy_")
def copy(to: Tensor, source: Tensor, _non_blocking: bool) -> Tensor:
    """It alone sees conjugate views. PyTorch resolves them for other ops by copying."""
    require(to.is_complex() and not to.is_neg() and not source.is_neg())
    pairs = torch.view_as_real(to.conj() if to.is_conj() else to)
    if source.is_complex():
        pairs.copy_(torch.view_as_real(source.conj() if source.is_conj() else source))
        if to.is_conj() != source.is_conj():
            pairs[..., 1].neg_()
    else:
        pairs[..., 0], pairs[..., 1] = source, 0
    return to
