"""Attention: when it is fused, and that every way gives the CPU's results."""

import copy
from collections.abc import Callable
from typing import Any

import pytest
import torch
import torch_polydev
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attend
from torch_polydev import report

from support import on

pytestmark = on("opencl", "wgpu")

FUSED = "_scaled_dot_product_fused_attention_overrideable"
Way = Callable[[Tensor, Tensor, Tensor], Tensor]
FUSED_WAYS: dict[str, Way] = {
    "causal": lambda q, k, v: attend(q, k, v, is_causal=True, scale=0.3),
    "grouped": lambda q, k, v: attend(q, k[:, :2], v[:, :2], enable_gqa=True),
    "a query that sees nothing": lambda q, k, v: attend(
        q, k, v, (q[..., :1] > 0).expand(-1, -1, -1, 7)
    ),
    "three axes": lambda q, k, v: attend(q[0], k[0], v[0], k[0, :1, :, :5].mT.detach()),
}
OTHER_WAYS: dict[str, Way] = {
    "a mask that learns": lambda q, k, v: attend(q, k, v, q[..., :7]),
    "a shared batch": lambda q, k, v: attend(q, k[:1], v[:1]),
    "the CPU's dropout": lambda q, k, v: attend(q, k, v, dropout_p=0.5),
    "vmap": torch.vmap(attend),
}


def with_gradients(way: Way, device: torch.device | str, order: int = 1) -> list[Tensor]:
    torch.manual_seed(0)
    shapes = (2, 4, 5, 8), (2, 4, 7, 8), (2, 4, 7, 6)
    inputs = [torch.randn(shape).to(device).requires_grad_() for shape in shapes]
    torch.manual_seed(1)
    results = [way(*inputs)]
    for left in reversed(range(order)):
        results += torch.autograd.grad(results[-1].square().sum(), inputs, create_graph=left > 0)
    return [it.cpu() for it in results]


def assert_close(actual: Any, expected: Any) -> None:
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, check_device=False)


@pytest.mark.parametrize("name", [*FUSED_WAYS, *OTHER_WAYS])
def test_it_matches_the_cpu(device: torch.device, name: str) -> None:
    way = (FUSED_WAYS | OTHER_WAYS)[name]
    with sdpa_kernel(SDPBackend.MATH):
        expected = with_gradients(way, "cpu")
    assert_close(with_gradients(way, device), expected)
    assert ({FUSED, f"{FUSED}_backward"} <= {*report().on_device}) == (name in FUSED_WAYS)
    assert {*report().fell_back} <= {"bernoulli_"}


def test_its_gradient_has_a_gradient(device: torch.device) -> None:
    with sdpa_kernel(SDPBackend.MATH):
        expected = with_gradients(FUSED_WAYS["grouped"], "cpu", order=2)
    assert_close(with_gradients(FUSED_WAYS["grouped"], device, order=2), expected)


def test_a_backward_pass_that_falls_back_drops_the_same_weights(device: torch.device) -> None:
    with torch_polydev.device_generator():
        fused = with_gradients(OTHER_WAYS["the CPU's dropout"], device)
        with torch_polydev.force_fallback("*attention*backward"):
            assert_close(with_gradients(OTHER_WAYS["the CPU's dropout"], device), fused)
    assert report().fell_back == {f"{FUSED}_backward": 1}
    assert not torch.allclose(fused[0], with_gradients(attend, device)[0])


def test_autocompare_checks_both_passes(device: torch.device) -> None:
    with torch_polydev.autocompare("*attention*"):
        with_gradients(FUSED_WAYS["causal"], device)
    for name in (FUSED, f"{FUSED}_backward"):
        assert 0 < report().ops[name].largest_difference < 1e-4


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("options", [{}, {"norm_first": True, "activation": "gelu"}])
@torch.no_grad()
def test_a_transformer_encoder_stays_on_the_device_in_eval_mode(
    device: torch.device, options: dict[str, Any]
) -> None:
    layer = nn.TransformerEncoderLayer(16, 4, 24, batch_first=True, **options)
    reference = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).eval()
    model, x = copy.deepcopy(reference).to(device), torch.randn(2, 5, 16)
    padding, future = torch.arange(5) >= torch.tensor([[3], [5]]), torch.ones(5, 5).triu(1).bool()
    for masks in ((), (future,), (None, padding), (future, padding)):
        moved = [None if it is None else it.to(device) for it in masks]
        assert_close(model(x.to(device), *moved), reference(x, *masks))
    assert report().on_device[FUSED] == 8
    x_there = x.to(device)
    assert_close(
        model.layers[0].self_attn(x_there, x_there, x_there), reference.layers[0].self_attn(x, x, x)
    )
    assert report().fell_back == {}
