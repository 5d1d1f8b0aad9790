"""Distributions that are made from simpler ones. They run only with the device's generator on."""

import math

import torch
from torch import Generator, Tensor

from .registry import require, rule


def _blank(like: Tensor) -> Tensor:
    return torch.empty_like(
        like, dtype=torch.float64 if like.dtype == torch.float64 else torch.float32
    )


@rule("bernoulli.out")
def bernoulli(chances: Tensor, *, generator: Generator | None) -> Tensor:
    return torch.empty_like(chances).bernoulli_(chances, generator=generator)


@rule(
    *(
        f"normal.{kind}{out}"
        for kind in ("Tensor_Tensor", "Tensor_float", "float_Tensor")
        for out in ("", "_out")
    )
)
def normal(
    mean: Tensor | float, deviation: Tensor | float, *, generator: Generator | None
) -> Tensor:
    like = torch.broadcast_tensors(*(it for it in (mean, deviation) if isinstance(it, Tensor)))[0]
    require(like.is_floating_point())
    if isinstance(deviation, Tensor):
        torch._assert_async((deviation >= 0).all(), "a negative standard deviation")
    else:
        require(deviation >= 0)
    return (_blank(like).normal_(generator=generator) * deviation + mean).to(like.dtype)


@rule("cauchy_")
def cauchy(x: Tensor, median: float, width: float, *, generator: Generator | None) -> Tensor:
    require(x.is_floating_point() and width > 0)
    angles = _blank(x).uniform_(-math.pi / 2, math.pi / 2, generator=generator)
    return (angles.tan() * width + median).to(x.dtype)


@rule("log_normal_")
def log_normal(x: Tensor, mean: float, deviation: float, *, generator: Generator | None) -> Tensor:
    require(x.is_floating_point() and deviation > 0)
    return _blank(x).normal_(mean, deviation, generator=generator).exp().to(x.dtype)


@rule("geometric_")
def geometric(x: Tensor, chance: float, *, generator: Generator | None) -> Tensor:
    require(0 < chance < 1)
    return _blank(x).exponential_(-math.log1p(-chance), generator=generator).ceil().to(x.dtype)


@rule("randperm.generator_out")
def permutation(count: int, *, generator: Generator | None) -> Tensor:
    keys = torch.empty(count, dtype=torch.int64, device="polydev").random_(generator=generator)
    return keys.argsort()


@rule("multinomial", "multinomial.out")
def multinomial(
    weights: Tensor, count: int, replaces: bool, *, generator: Generator | None
) -> Tensor:
    require(weights.is_floating_point() and weights.dim() in (1, 2) and weights.size(-1) > 0)
    require(count > 0 and (replaces or count <= weights.size(-1)))
    weights = weights.to(torch.promote_types(weights.dtype, torch.float32))
    least, most = weights.aminmax(dim=-1)
    is_sound = ((least >= 0) & (most > 0) & (most < torch.inf)).all()
    torch._assert_async(is_sound, "probabilities that are negative, not finite or all zero")
    if replaces and count > 1:
        ends = weights.cumsum(-1)
        points = weights.new_empty(*weights.shape[:-1], count).uniform_(generator=generator)
        return torch.searchsorted(ends / ends[..., -1:], points, right=True)
    # Of exponential waits at these rates, each is the shortest with its own probability.
    speeds = weights / _blank(weights).exponential_(generator=generator)
    return speeds.argmax(-1, keepdim=True) if count == 1 else speeds.topk(count).indices


@rule("rrelu_with_noise", "rrelu_with_noise.out", "rrelu_with_noise_")
def rrelu(
    x: Tensor, noise: Tensor, low: float, high: float, training: bool, generator: Generator | None
) -> Tensor:
    if not training:
        return torch.nn.functional.leaky_relu(x, (low + high) / 2)
    return x * noise.uniform_(low, high, generator=generator).masked_fill_(x > 0, 1)
