"""The device's own generator."""

import math
from collections.abc import Callable, Iterator

import pytest
import torch
import torch_polydev
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from torch_polydev import report

from support import on, run_python

COUNT = 40_000
# From a tensor of ones: some numbers, their mean and their standard deviation.
DISTRIBUTIONS: dict[str, tuple[Callable[[Tensor], Tensor], float, float]] = {
    "uniform": (lambda x: x.uniform_(2, 5), 3.5, math.sqrt(0.75)),
    "normal": (lambda x: x.bfloat16().normal_(1, 3), 1, 3),
    "normal of tensors": (lambda x: torch.normal(x, x * 2), 1, 2),
    "whole": (lambda x: torch.randint_like(x, -3, 4, dtype=torch.int64), 0, 2),
    "every byte": (lambda x: x.byte().random_(), 127.5, 73.9),
    "bernoulli": (lambda x: torch.bernoulli(x * 0.2), 0.2, 0.4),
    "exponential": (lambda x: x.exponential_(4), 0.25, 0.25),
    "geometric": (lambda x: x.geometric_(0.5), 2, math.sqrt(2)),
    "log-normal": (lambda x: x.log_normal_(1, 0.5).log(), 1, 0.5),
    "cauchy": (lambda x: x.cauchy_().atan(), 0, math.pi / math.sqrt(12)),
    "dropout": (lambda x: F.dropout(x, 0.2), 1, 0.5),
    "rrelu": (lambda x: F.rrelu(-x, 0.0, 1.0, training=True), -0.5, math.sqrt(1 / 12)),
    "one of each row": (lambda x: torch.outer(x, x.new_tensor([4, 0, 1])).multinomial(1), 0.4, 0.8),
    "with replacement": (lambda x: x.new_tensor([4, 0, 1, 0]).multinomial(COUNT, True), 0.4, 0.8),
}


@pytest.fixture(autouse=True)
def _device_generator() -> Iterator[None]:
    with torch_polydev.device_generator():
        yield


@on("wgpu")
@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_numbers_are_spread_as_asked(device: torch.device, name: str) -> None:
    draw, mean, deviation = DISTRIBUTIONS[name]
    numbers = draw(torch.ones(COUNT, device=device)).cpu().double()
    assert (report().fell_back, report().bytes_uploaded < 100) == ({}, True)
    assert numbers.mean().item() == pytest.approx(mean, abs=5 * deviation / math.sqrt(COUNT))
    assert numbers.std().item() == pytest.approx(deviation, rel=0.04)


@on("opencl", "wgpu")
def test_a_seed_or_a_state_repeats_the_numbers(device: torch.device) -> None:
    def draw() -> list[int]:
        return torch.randperm(50, device=device).tolist()

    torch.manual_seed(3)
    first, state, second = draw(), torch_polydev.polydev.get_rng_state(), draw()
    assert sorted(first) == sorted(second) == list(range(50)) != first != second
    torch_polydev.polydev.set_rng_state(state)
    assert draw() == second
    own = torch.Generator(device).manual_seed(3)
    assert torch.randperm(50, device=device, generator=own).tolist() == first
    with torch_polydev.device_generator(False):
        torch.manual_seed(3)
        assert draw() == torch.randperm(50).tolist()


@on("wgpu")
def test_checkpointing_replays_dropout(device: torch.device) -> None:
    ones = torch.ones(99, device=device, requires_grad=True)
    kept = checkpoint(F.dropout, ones, use_reentrant=False)
    kept.sum().backward()
    torch.testing.assert_close(ones.grad, kept)


def test_a_variable_switches_it_on() -> None:
    script = """
        import torch, torch_polydev
        torch.rand(3, device="polydev")
        assert torch_polydev.report().on_device == {"uniform_": 1}
    """
    run_python(script, POLYDEV_DEVICE="wgpu", TORCH_POLYDEV_DEVICE_GENERATOR="1")
