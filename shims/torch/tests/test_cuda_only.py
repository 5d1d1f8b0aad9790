"""Ops and dtypes that PyTorch has only for CUDA, on the device and through the fallback."""

from collections.abc import Iterator
from typing import Any

import pytest
import torch
import torch_polydev
from torch.nn import functional as F

from support import on

pytestmark = [on("host", "wgpu"), pytest.mark.filterwarnings("ignore:ComplexHalf")]


@pytest.fixture(autouse=True, params=["as routed", "forced to fall back"])
def _routing(request: pytest.FixtureRequest, backend: str) -> Iterator[None]:
    forced = request.param != "as routed"
    with torch_polydev.force_fallback(*["*"] * forced):
        yield
    report = torch_polydev.report()
    assert (report.on_device if forced or backend == "host" else report.fell_back) == {}


def near(actual: Any, expected: Any, dtype: torch.dtype) -> None:
    assert actual.dtype == dtype
    torch.testing.assert_close(actual.cpu().to(expected.dtype), expected, rtol=0.02, atol=0.02)


def test_integers_have_a_histogram(device: torch.device) -> None:
    counts = torch.histc(torch.tensor([0, 3, 3, 1, 9, -1], device=device).int(), 4, 0, 3)
    assert (counts.tolist(), counts.dtype) == ([1, 1, 0, 2], torch.int32)


def test_a_product_can_be_wider_than_its_factors(device: torch.device) -> None:
    large = torch.full((2, 3, 3), 300.0, device=device).half()
    assert torch.mm(large[0], large[1], out_dtype=torch.float32).tolist() == [[270_000] * 3] * 3
    sums = torch.baddbmm(large, large, large, out_dtype=torch.float32, beta=2)
    assert sums.cpu().unique().tolist() == [270_600]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_narrow_floats_are_pooled_and_measured(device: torch.device, dtype: torch.dtype) -> None:
    x = torch.randn(1, 2, 4, 4, 4)
    there = x.to(device, dtype).requires_grad_()
    pooled = F.avg_pool3d(there, 2)
    near(pooled, F.avg_pool3d(x, 2), dtype)
    near(torch.autograd.grad(pooled.sum(), there)[0], torch.full_like(x, 1 / 8), dtype)
    near(torch.cdist(there[0, 0], there[0, 1], 1), torch.cdist(x[0, 0], x[0, 1], 1), dtype)


def test_half_precision_has_a_fourier_transform(device: torch.device) -> None:
    x = torch.randn(3, 16)
    spectrum = torch.fft.rfft(x.to(device, torch.float16))
    near(spectrum, torch.fft.rfft(x), torch.complex32)
    near(torch.fft.irfft(spectrum), x, torch.float16)


def test_an_op_for_cuda_alone_says_that_polydev_lacks_it(device: torch.device) -> None:
    x = torch.ones(2, device=device)
    with pytest.raises(NotImplementedError, match="polydev does not have aten::_masked_scale"):
        torch._masked_scale(x, x.byte(), 2.0)
