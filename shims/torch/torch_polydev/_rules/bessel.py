"""Bessel functions of orders 0 and 1, from their integrals."""

import functools
import math

import torch
from torch import Tensor

from .pointwise import integral, pointwise, polynomial

# An integrand that has fallen to e to the minus this is taken to have ended.
_NEGLIGIBLE = 24


def _scaled_i(order: int, x: Tensor) -> Tensor:
    size = x.abs()
    end = 2 * (_NEGLIGIBLE / 2 / size).clamp_max(1).sqrt().asin()

    def integrand(t: Tensor) -> Tensor:
        decay = ((t / 2).sin() ** 2 * size * -2).exp()
        return decay * (t.sin() ** 2 * x) if order else decay

    return (integral(integrand, end) / math.pi).masked_fill(x.isinf(), 0).where(x != 0, 1 - order)


def _i(order: int, x: Tensor) -> Tensor:
    return _scaled_i(order, x) * x.abs().exp()


def _scaled_k(order: int, x: Tensor) -> Tensor:
    def integrand(t: Tensor) -> Tensor:
        decay = ((t / 2).sinh() ** 2 * x * -2).exp()
        return decay * t.cosh() if order else decay

    y = integral(integrand, 2 * (_NEGLIGIBLE / 2 / x).sqrt().asinh())
    return y.masked_fill(x == 0, math.inf).masked_fill(x == math.inf, 0)


def _k(order: int, x: Tensor) -> Tensor:
    return _scaled_k(order, x) * (-x).exp()


def _far(order: int, x: Tensor) -> tuple[Tensor, Tensor]:
    """J and Y by Hankel's series, which is good from 12 on."""
    terms = [1.0]
    for k in range(1, 8):
        terms.append(terms[-1] * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k))
    even, odd = polynomial(-(x**-2), terms[::2]), polynomial(-(x**-2), terms[1::2]) / x
    # These are the cosine and sine of `x - pi / 4 - order * pi / 2`, times the root of 2.
    cosine, sine = x.sin() + x.cos(), x.sin() - x.cos()
    cosine, sine = (sine, -cosine) if order else (cosine, sine)
    size = (math.pi * x).rsqrt()
    return (even * cosine - odd * sine) * size, (even * sine + odd * cosine) * size


def _j(order: int, x: Tensor) -> Tensor:
    def integrand(t: Tensor) -> Tensor:
        return (x * t.sin()).sin() * t.sin() if order else (x * t.sin()).cos()

    near = integral(integrand, torch.full_like(x, math.pi / 2)) * (2 / math.pi)
    far = _far(order, x.abs())[0]
    return near.where(x.abs() < 12, far * x.sign() if order else far).where(x != 0, 1 - order)


def _y(order: int, x: Tensor) -> Tensor:
    waves = integral(lambda t: (x * t.sin() - order * t).sin(), torch.full_like(x, math.pi))
    decay = integral(
        lambda t: (-x * t.sinh()).exp() * (t.sinh() if order else 1), (_NEGLIGIBLE / x).asinh()
    )
    y = ((waves - 2 * decay) / math.pi).where(x < 12, _far(order, x)[1])
    return y.masked_fill(x == 0, -math.inf).masked_fill(x < 0, math.nan)


for _order in (0, 1):
    for _function, *_names in (
        (_scaled_i, f"special_i{_order}e"),
        (_i, f"special_modified_bessel_i{_order}", "special_i1" if _order else "i0"),
        (_scaled_k, f"special_scaled_modified_bessel_k{_order}"),
        (_k, f"special_modified_bessel_k{_order}"),
        (_j, f"special_bessel_j{_order}"),
        (_y, f"special_bessel_y{_order}"),
    ):
        pointwise(*(f"{it}.out" for it in _names))(functools.partial(_function, _order))


@pointwise("special_spherical_bessel_j0.out")
def spherical_j0(x: Tensor) -> Tensor:
    return (x.sin() / x).masked_fill(x == 0, 1).masked_fill(x.isinf(), 0)
