"""Whole layers and products that PyTorch hands to a device as one op."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from .registry import require, rule, widened

# A value of `mask_type`. The other masks broadcast to the scores as they are.
_BY_BATCH_AND_KEY = 1


@rule("_native_multi_head_attention")
def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    weight: Tensor,
    bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None,
    wants_weights: bool,
    averages: bool,
    mask_type: int | None,
) -> tuple[Tensor, Tensor | None]:
    require(query.dim() == 3 and query.size(2) == width and query.shape == key.shape == value.shape)
    if query is key is value:
        projected = F.linear(query, weight, bias).chunk(3, -1)
    else:
        projected = tuple(map(F.linear, (query, key, value), weight.chunk(3), bias.chunk(3)))
    query, key, value = (it.unflatten(-1, (heads, -1)).transpose(1, 2) for it in projected)
    seen = None
    if mask is not None:
        # As on the CPU, any value but zero hides a key.
        seen = (mask[:, None, None] if mask_type == _BY_BATCH_AND_KEY else mask) == 0
    weights = None
    if wants_weights:
        scores = query @ key.mT * query.size(-1) ** -0.5
        weights = (scores if seen is None else scores.where(seen, -torch.inf)).softmax(-1)
        attended = weights @ value
        weights = weights.mean(1) if averages else weights
    else:
        attended = F.scaled_dot_product_attention(query, key, value, seen)
    return F.linear(attended.transpose(1, 2).flatten(2), out_weight, out_bias), weights


@rule("_transformer_encoder_layer_fwd")
def encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    projections, (uses_gelu, norms_first, eps) = rest[:4], rest[4:7]
    first_norm, second_norm, widening, narrowing = (rest[at : at + 2] for at in (7, 9, 11, 13))
    mask, mask_type = rest[15:]

    def attend(x: Tensor) -> Tensor:
        options: Any = (*projections, mask, False, False, mask_type)
        return multi_head_attention(x, x, x, width, heads, *options)[0]

    def feed(x: Tensor) -> Tensor:
        weight, bias = widening
        hidden = torch._addmm_activation(bias, x.flatten(0, 1), weight.T, use_gelu=uses_gelu)
        return F.linear(hidden, *narrowing).view(x.shape)

    for block, (weight, bias) in ((attend, first_norm), (feed, second_norm)):
        if norms_first:
            x = x + block(F.layer_norm(x, [width], weight, bias, eps))
        else:
            x = F.layer_norm(x + block(x), [width], weight, bias, eps)
    return x


def _other_axes(x: Tensor, dim: int) -> list[int]:
    require(x.dim() > 1)
    return [axis for axis in range(x.dim()) if axis != dim]


@rule("_weight_norm_interface")
def weight_norm(direction: Tensor, length: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    wide = torch.promote_types(length.dtype, torch.float32)
    norms = torch.linalg.vector_norm(direction, 2, _other_axes(direction, dim), True, dtype=wide)
    return (direction * (length / norms)).to(direction.dtype), norms


@rule("_weight_norm_interface_backward")
@widened
def weight_norm_gradient(
    gradient: Tensor, direction: Tensor, length: Tensor, norms: Tensor, dim: int
) -> tuple[Tensor, Tensor]:
    of_length = (gradient * direction).sum(_other_axes(direction, dim), True) / norms
    return (gradient - direction * (of_length / norms)) * (length / norms), of_length


@rule("addbmm", "addbmm.out", "addbmm_")
def addbmm(x: Tensor, left: Tensor, right: Tensor, *, beta: float, alpha: float) -> Tensor:
    require(left.dim() == right.dim() == 3 and left.shape[::2] == right.shape[:2])
    return torch.addmm(
        x, left.transpose(0, 1).flatten(1), right.flatten(0, 1), beta=beta, alpha=alpha
    )


def _add_wide_product(name: str) -> None:
    """The CPU has no product whose result is wider than its factors."""

    @rule(f"{name}.dtype", f"{name}.dtype_out")
    def product(*args: Any, **factors: float) -> Tensor:
        *tensors, dtype = args
        require(
            tensors[-1].dtype == tensors[-2].dtype and dtype in (tensors[-1].dtype, torch.float32)
        )
        result: Tensor = getattr(torch, name)(*(it.to(dtype) for it in tensors), **factors)
        return result


for _name in ("mm", "bmm", "addmm", "baddbmm"):
    _add_wide_product(_name)
