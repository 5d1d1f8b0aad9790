"""Corners in which a kernel or a rule could part from the CPU, and that OpInfo does not reach."""

from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from support import on

pytestmark = on("wgpu")


def gradient_of_an_empty_loss(x: Tensor) -> Any:
    empty = x[:0].requires_grad_()
    return torch.autograd.grad(F.smooth_l1_loss(empty, empty.detach()), empty)


def element_beyond_a_half(x: Tensor) -> Tensor:
    scores = x.half()
    scores[2] = -1e9
    return scores


def resize_round_a_nan(x: Tensor) -> Tensor:
    image = x.repeat(64).view(1, 1, 16, 16)
    image[..., 0, 0] = torch.nan
    return F.interpolate(image, scale_factor=2, mode="bicubic")[..., 6:, 6:]


def view_after_attention(x: Tensor) -> Tensor:
    query = x.repeat(16).view(2, 2, 4, 4)
    return F.scaled_dot_product_attention(query, query, query).view(4, 4, 4)


def add_across_devices(x: Tensor) -> list[Tensor]:
    tensors = [x[0], torch.zeros(())]
    torch._foreach_add_(tensors, 1)
    return tensors


CORNERS: dict[str, Callable[[Tensor], Any]] = {
    "the gradient of an empty loss": gradient_of_an_empty_loss,
    "an element beyond a half": element_beyond_a_half,
    "a NaN in a bicubic resize": resize_round_a_nan,
    "a view after attention": view_after_attention,
    "a foreach op across devices": add_across_devices,
    "a search before a NaN": lambda x: torch.searchsorted(x.where(x < 4, torch.nan), x[:1] + 0.5),
    "sums of rare types": lambda x: (x.to(torch.uint16).sum(), x.to(torch.uint32).cumsum(0)),
    "a resize to the same size": lambda x: F.interpolate(x[None, None], None, 1.1, "linear"),
    "a remainder of halves": lambda x: ((x / 10).half() % 0.1, (x / 10).half().fmod(0.1)),
}


@pytest.mark.parametrize("corner", CORNERS)
def test_it_matches_the_cpu(device: torch.device, corner: str) -> None:
    ours, theirs = (CORNERS[corner](torch.arange(1.0, 5, device=it)) for it in (device, "cpu"))
    torch.testing.assert_close(ours, theirs, check_device=False)


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.AdamW])
def test_autograd_knows_that_a_step_changed_the_weights(device: torch.device, kind: Any) -> None:
    weight = torch.ones(3, device=device, requires_grad=True)
    first, second = (weight**2).sum(), (weight**3).sum()
    first.backward()
    kind([weight], lr=0.5).step()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        second.backward()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("traced_on", ["cpu", "polydev"])
def test_a_traced_convolution_replays(device: torch.device, traced_on: str) -> None:
    layer, x = nn.Conv2d(3, 4, 3), torch.randn(1, 3, 8, 8)
    expected = layer(x)
    traced = torch.jit._trace.trace(layer.to(traced_on), torch.zeros_like(x, device=traced_on))
    torch.testing.assert_close(traced.to(device)(x.to(device)).cpu(), expected)


@torch.no_grad()
def test_an_encoder_that_checks_no_mask_makes_no_nested_tensor(device: torch.device) -> None:
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 1, mask_check=False).eval()
    x, padding = torch.randn(2, 3, 8), torch.zeros(2, 3, dtype=torch.bool)
    expected = encoder(x)
    actual = encoder.to(device)(x.to(device), src_key_padding_mask=padding.to(device))
    torch.testing.assert_close(actual.cpu(), expected)
