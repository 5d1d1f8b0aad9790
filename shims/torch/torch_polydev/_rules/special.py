"""The gamma and error functions and their relatives, and orthogonal polynomials."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .pointwise import pointwise, polynomial
from .registry import counting, require, rule, widened

# The Bernoulli numbers B2, B4 and so on.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)


def _shifted(x: Tensor, count: int) -> Tensor:
    """The rows `x`, `x + 1` and so on, after which an asymptotic series is good."""
    return x + counting(count, x, x.dtype)[:, None]


@pointwise("lgamma.out")
def lgamma(x: Tensor) -> Tensor:
    positive = x.where(x >= 0, 1 - x)
    is_small = positive < 4
    far = (positive + 4).where(is_small, positive)
    stirling = [it / ((2 * k + 1) * (2 * k + 2)) for k, it in enumerate(_BERNOULLI[:4])]
    y = (far - 0.5) * (far.log() - 1) + (math.log(2 * math.pi) - 1) / 2
    y = y + polynomial(far**-2, stirling) / far
    y = y - _shifted(positive, 4).prod(0).log().where(is_small, 0)
    reflected = (math.pi / (math.pi * (x - x.round())).sin().abs()).log() - y
    y = y.where(x >= 0, reflected).masked_fill((x == 1) | (x == 2), 0)
    return y.masked_fill(x.isinf(), math.inf)


@pointwise("digamma.out")
def digamma(x: Tensor) -> Tensor:
    positive = x.where(x >= 0, 1 - x)
    far = positive + 6
    series = polynomial(far**-2, [0, *(it / (2 * k + 2) for k, it in enumerate(_BERNOULLI[:4]))])
    y = far.log() - 0.5 / far - series - _shifted(positive, 6).reciprocal().sum(0)
    reflected = (y - math.pi / (math.pi * (x - x.round())).tan()).where(x != x.round(), math.nan)
    return y.where(x >= 0, reflected).where(x != 0, -1 / x)


def _zeta_of_positive(s: Tensor, q: Tensor) -> Tensor:
    """By the formula of Euler and Maclaurin."""
    far = q + 8
    tail, factor = far / (s - 1) + 0.5, s / far
    for k, number in enumerate(_BERNOULLI, 1):
        tail = tail + factor * (number / math.factorial(2 * k))
        factor = factor * (s + (2 * k - 1)) * (s + 2 * k) / far**2
    last = far**-s
    return (_shifted(q, 8) ** -s).sum(0) + (last * tail).where(last != 0, 0)


@pointwise("special_zeta.out")
def zeta(s: Tensor | float, q: Tensor | float) -> Tensor:
    s, q = _both_tensors(s, q)
    fraction = q - q.floor()
    # The terms with a negative base are those from `1 - fraction` up to `1 - q`, with a sign.
    bases = torch.cat([q.where(q > 0, fraction), q.ceil() - q, 1 - q])
    y, near, far = _zeta_of_positive(s.repeat(3), bases).view(3, -1)
    y = y.where(q > 0, (y + (near - far) * (1 - 2 * (s % 2))).where(s == s.floor(), math.nan))
    y = y.masked_fill((q <= 0) & (fraction == 0), math.inf)
    return torch.masked_fill(y, s < 1, math.nan).masked_fill(s == 1, math.inf)


def _both_tensors(a: Any, b: Any) -> tuple[Tensor, Tensor]:
    like = a if isinstance(a, Tensor) else b
    a, b = (it if isinstance(it, Tensor) else torch.full_like(like, it) for it in (a, b))
    return a, b


@pointwise("polygamma.out")
def polygamma(order: int, x: Tensor) -> Tensor:
    require(0 <= order <= 30)
    return zeta(order + 1, x) * -((-1.0) ** order * math.factorial(order)) if order else digamma(x)


@rule("mvlgamma.out")
@widened
def mvlgamma(x: Tensor, count: int) -> Tensor:
    terms = (x[..., None] - counting(count, x, x.dtype) / 2).lgamma()
    return terms.sum(-1) + count * (count - 1) * math.log(math.pi) / 4


@pointwise("special_erfcx.out")
def erfcx(x: Tensor) -> Tensor:
    series = polynomial(-0.5 / x**2, [1, 1, 3, 15, 105, 945, 10395, 135135])
    return ((x * x).exp() * x.erfc()).where(x < 5, series / (x * math.sqrt(math.pi)))


@pointwise("special_log_ndtr.out")
def log_ndtr(x: Tensor) -> Tensor:
    t = x * math.sqrt(0.5)
    return ((erfcx(-t) / 2).log() - t * t).where(x < -1, (t.erfc() / -2).log1p())


def _inverse_erf(y: Tensor, rest: Tensor) -> Tensor:
    """Halley's method from Winitzki's estimate. `rest` is `1 - y`, with all of its digits."""
    logarithm = (rest * (1 + y)).log()
    middle = 2 / (math.pi * 0.147) + logarithm / 2
    x = ((middle**2 - logarithm / 0.147).sqrt() - middle).clamp_min(0).sqrt() * (y > 1e-2)
    for _ in range(3):
        error = (x.erf() - y).where(y < 0.5, rest - x.erfc())
        step = error * (x * x).exp() * (math.sqrt(math.pi) / 2)
        x = x - step / (1 + x * step)
    return x.masked_fill(rest == 0, math.inf)


@pointwise("erfinv.out")
def erfinv(y: Tensor) -> Tensor:
    return _inverse_erf(y.abs(), 1 - y.abs()).copysign(y)


@pointwise("special_ndtri.out")
def ndtri(p: Tensor) -> Tensor:
    return _inverse_erf((2 * p - 1).abs(), 2 * p.minimum(1 - p)).copysign(p - 0.5) * math.sqrt(2)


Step = Callable[[Tensor, int, Tensor, Tensor], Tensor]


def _add_polynomials(
    name: str, first: Callable[[Tensor], Tensor], step: Step, shifted: bool = False
) -> None:
    """`step` gives degree `k + 1` from `x`, `k`, and the degrees `k` and `k - 1`."""

    @pointwise(f"special_{name}.out")
    def evaluate(x: Tensor | float, degrees: Tensor | float) -> Tensor:
        x, degrees = _both_tensors(x, degrees)
        x, degrees = 2 * x - 1 if shifted else x, degrees.trunc()
        highest = degrees.max().item() if len(x) else 0
        # Each degree costs some launches.
        require(highest <= 128)
        y, lower, current = (degrees == 0).float(), torch.ones_like(x), first(x)
        for degree in range(1, int(highest) + 1):
            y = current.where(degrees == degree, y)
            lower, current = current, step(x, degree, current, lower)
        return y


_CHEBYSHEV: dict[str, Callable[[Tensor], Tensor]] = {
    "t": lambda x: x,
    "u": lambda x: 2 * x,
    "v": lambda x: 2 * x - 1,
    "w": lambda x: 2 * x + 1,
}
for _kind, _first in _CHEBYSHEV.items():
    for _prefix in ("", "shifted_"):
        _add_polynomials(
            f"{_prefix}chebyshev_polynomial_{_kind}",
            _first,
            lambda x, _, p, q: 2 * x * p - q,
            bool(_prefix),
        )
_add_polynomials("hermite_polynomial_h", lambda x: 2 * x, lambda x, k, p, q: 2 * (x * p - k * q))
_add_polynomials("hermite_polynomial_he", lambda x: x, lambda x, k, p, q: x * p - k * q)
_add_polynomials(
    "laguerre_polynomial_l",
    lambda x: 1 - x,
    lambda x, k, p, q: ((2 * k + 1 - x) * p - k * q) / (k + 1),
)
_add_polynomials(
    "legendre_polynomial_p", lambda x: x, lambda x, k, p, q: ((2 * k + 1) * x * p - k * q) / (k + 1)
)
