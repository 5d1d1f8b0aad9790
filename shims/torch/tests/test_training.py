"""Training and generating stay on the device, and give the CPU's numbers."""

import copy
from collections.abc import Iterator
from typing import Any

import pytest
import torch
import torch_polydev
from torch import Tensor, nn
from torch_polydev import report, reset_report

from architectures import FAMILIES, Batch, gpt2, llama, text
from support import on

pytestmark = on("opencl", "wgpu")

# The type of the weights, that of autocast, and how far the gradients may be from float32's.
PRECISIONS = {
    "float32": (torch.float32, None, 1e-3),
    "float16": (torch.float16, None, 0.03),
    "bfloat16": (torch.bfloat16, None, 0.1),
    "autocast to float16": (torch.float32, torch.float16, 0.03),
    "autocast to bfloat16": (torch.float32, torch.bfloat16, 0.1),
}


@pytest.fixture
def _device_generator() -> Iterator[None]:
    with torch_polydev.device_generator():
        yield


@pytest.fixture
def _sampled(backend: str, family: str, precision: str, full: bool) -> None:
    is_chosen = list(FAMILIES).index(family) == list(PRECISIONS).index(precision)
    if backend == "opencl" and not (is_chosen or full):
        pytest.skip("PoCL is slow to compile, so each family takes one precision without --full")


def loss_of(model: nn.Module, batch: Batch, autocast: torch.dtype | None) -> Tensor:
    with torch.autocast(next(model.parameters()).device.type, autocast, autocast is not None):
        loss: Tensor = model.train()(**batch)["loss"]
    loss.backward()
    return loss


def moved(batch: Batch, device: torch.device | str, dtype: torch.dtype) -> Batch:
    return {
        key: it.to(device, dtype if it.is_floating_point() else None) for key, it in batch.items()
    }


@pytest.mark.usefixtures("_device_generator", "_sampled")
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_step_runs_every_op_on_the_device_and_downloads_nothing(
    device: torch.device, backend: str, family: str, precision: str
) -> None:
    (make, sample), (dtype, autocast, _) = FAMILIES[family], PRECISIONS[precision]
    model, batch = make(0.1).to(device, dtype), moved(sample(), device, dtype)
    optimizer = torch.optim.AdamW(model.parameters(), eps=1e-3)
    for rate in (1e-3, 3e-4):
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        reset_report()
        loss = loss_of(model, batch, autocast)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        step = report()
        assert (step.fell_back, step.bytes_downloaded) == ({}, 0)
        assert loss.isfinite()
    assert step.new_kernels == 0
    # OpenCL gets a launch's sizes and strides by an upload, where they are many.
    assert step.bytes_uploaded == 0 or backend == "opencl"
    fused = "_scaled_dot_product_fused_attention_overrideable"
    assert family == "resnet" or {fused, f"{fused}_backward"} <= {*step.on_device}
    assert "_softmax" not in step.on_device


@pytest.mark.usefixtures("_sampled")
@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("family", [it for it in FAMILIES if it != "resnet"])
def test_gradients_match_the_cpu(device: torch.device, family: str, precision: str) -> None:
    """test_models.py has ResNet, whose ReLUs need more care."""
    (make, sample), (dtype, autocast, tolerance) = FAMILIES[family], PRECISIONS[precision]
    reference, batch = make(0.0), sample()
    model = copy.deepcopy(reference).to(device, dtype)
    loss = loss_of(model, moved(batch, device, dtype), autocast)
    assert loss.item() == pytest.approx(loss_of(reference, batch, None).item(), rel=tolerance / 5)
    ours, theirs = (
        torch.cat(
            [it.grad.cpu().float().flatten() for it in side.parameters() if it.grad is not None]
        )
        for side in (model, reference)
    )
    assert (ours - theirs).norm() <= tolerance * theirs.norm()


@pytest.mark.usefixtures("_device_generator")
@pytest.mark.parametrize("samples", [False, True])
@pytest.mark.parametrize("make", [gpt2, llama])
def test_generating_reads_only_flags_and_tokens(
    device: torch.device, make: Any, samples: bool
) -> None:
    model, prompt = make(0.0).eval(), text()["input_ids"]
    options = {
        "max_new_tokens": 6,
        "min_new_tokens": 6,
        "repetition_penalty": 1.2,
        "use_cache": True,
    }
    greedy = model.generate(prompt, **options)
    if samples:
        options |= {"do_sample": True, "temperature": 2.0, "top_k": 50, "top_p": 0.95}
    tokens = model.to(device).generate(prompt.to(device), **options)
    assert report().fell_back == {}
    # transformers asks yes or no, and with that the flag for bad indices is read.
    assert report().bytes_downloaded <= 4 * report().downloads <= 4 * (10 + 3 * 6)
    assert torch.equal(tokens.cpu(), greedy) != samples


OPTIMIZERS: list[tuple[Any, dict[str, Any]]] = [
    (torch.optim.SGD, {}),
    (torch.optim.SGD, {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    (torch.optim.SGD, {"momentum": 0.9, "dampening": 0.2, "fused": True, "maximize": True}),
    (torch.optim.Adam, {"weight_decay": 0.1, "amsgrad": True, "foreach": True}),
    (torch.optim.AdamW, {}),
    (torch.optim.AdamW, {"fused": True, "betas": (0.0, 0.9)}),
    (torch.optim.Adagrad, {"fused": True, "lr_decay": 0.1, "weight_decay": 0.1}),
]


@pytest.mark.parametrize(("kind", "options"), OPTIMIZERS)
def test_an_optimizer_takes_one_launch_a_tensor(
    device: torch.device, kind: Any, options: dict[str, Any]
) -> None:
    theirs = [torch.randn(size, 3, requires_grad=True) for size in range(2, 10)]
    ours = [it.detach().to(device).requires_grad_() for it in theirs]
    optimizers = [kind(side, lr=0.1, **options) for side in (theirs, ours)]
    for rate in (0.1, 0.03, 0.007):
        for one, other in zip(theirs, ours, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.to(device)
        reset_report()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
    # With `fused`, PyTorch keeps a counter on the device for each tensor. Four share a launch.
    counters = len(ours) // 4 if "fused" in options and kind is not torch.optim.SGD else 0
    assert (report().launches, report().new_kernels, report().fell_back) == (
        len(ours) + counters,
        0,
        {},
    )
    torch.testing.assert_close(ours, theirs, check_device=False)


def test_each_foreach_op_of_another_optimizer_takes_one_launch_a_tensor(
    device: torch.device,
) -> None:
    weights = [torch.ones(size, device=device, requires_grad=True) for size in (3, 5)]
    optimizer = torch.optim.RMSprop(weights, foreach=True)
    for weight in weights:
        weight.grad = torch.ones_like(weight)
    optimizer.step()
    reset_report()
    optimizer.step()
    # It multiplies, adds a square, takes a root, adds, and adds a quotient.
    assert (report().launches, report().fell_back) == (5 * len(weights), {})


@pytest.mark.parametrize("fused", [False, True])
def test_a_scaler_skips_a_step_that_overflowed(device: torch.device, fused: bool) -> None:
    weight = torch.ones(3, device=device, requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.25, fused=fused)
    scaler = torch_polydev.polydev.amp.GradScaler(init_scale=8, growth_interval=1)
    for factor, value, scale in ((torch.inf, 1, 4), (1, 0.75, 8)):
        optimizer.zero_grad()
        scaler.scale(weight.sum() * factor).backward()
        scaler.step(optimizer)
        scaler.update()
        assert (weight.tolist(), scaler.get_scale()) == ([value] * 3, scale)
    assert report().fell_back == {}
