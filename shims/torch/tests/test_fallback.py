"""Ops on the host copies: what moves, what is marked as written, and what is reported."""

import gc
from collections.abc import Iterator

import pytest
import torch
import torch_polydev
from torch_polydev import report, reset_report

from support import on

pytestmark = on("opencl", "wgpu", "cuda")


@pytest.fixture(autouse=True)
def _some_ops_fall_back() -> Iterator[None]:
    with torch_polydev.force_fallback("cos", "cumsum", "sin", "sort", "take", "masked_select"):
        yield


def moved() -> tuple[int, int]:
    return report().bytes_uploaded, report().bytes_downloaded


def test_a_chain_moves_nothing_until_a_kernel_needs_its_result(device: torch.device) -> None:
    result = torch.ones(1000, device=device).cumsum(0).cos().sort().values.clone().sin_()
    assert moved() == (0, 4000)
    result + 1
    assert moved() == (4000, 4000)
    assert report().fell_back == {"cos": 1, "cumsum": 1, "sin": 1, "sort": 1}
    assert report().on_device == {"add": 1, "fill_": 1}
    assert "kernel launches: 2\nuploaded 4,000 bytes, downloaded 4,000" in str(report())


def test_only_a_non_blocking_copy_uploads_at_once(device: torch.device) -> None:
    torch.ones(1000).to(device)
    assert moved() == (0, 0)
    torch.ones(1000).to(device, non_blocking=True)
    assert moved() == (4000, 0)


def test_weights_are_downloaded_once_however_the_sides_alternate(device: torch.device) -> None:
    weights = torch.ones(1000, device=device)
    for _ in range(3):
        weights.cos()
        weights * 2
    assert moved() == (0, 4000)


def test_a_host_copy_is_kept_only_while_the_host_comes_back_for_it(device: torch.device) -> None:
    def has_host_copy() -> bool:
        return torch_polydev.polydev.host_memory_allocated() - before >= weights.nbytes

    gc.collect()
    before, values = torch_polydev.polydev.host_memory_allocated(), torch.rand(10_000)
    weights = values.to(device)
    weights.cos().sin()
    assert (moved(), has_host_copy()) == ((0, 0), True)
    weights * 2
    assert (moved(), has_host_copy()) == ((40_000, 0), False)
    for _ in range(20):
        weights.cos()
        weights * 2
    assert (moved(), has_host_copy()) == ((40_000, 40_000), True)
    for _ in range(15):
        weights * 2
    assert not has_host_copy()
    assert torch.equal(weights.cpu(), values)


def test_only_the_elements_that_are_read_are_downloaded(device: torch.device) -> None:
    values, out = torch.ones(1000, device=device), torch.ones(1000, device=device)
    torch.cumsum(values[:10], 0, out=out[20:30])
    values.normal_()
    assert moved() == (0, 40)
    assert out[19:23].tolist() == [1, 1, 2, 3]


def test_an_op_that_fails_leaves_its_output_alone(device: torch.device) -> None:
    out = torch.full((2,), 7.0, device=device)
    with pytest.raises((IndexError, RuntimeError)):
        torch.take(torch.ones(3, device=device), torch.tensor([0, 9], device=device), out=out)
    assert out.tolist() == [7, 7]


def test_outputs_are_resized(device: torch.device) -> None:
    values = torch.tensor([0.0, 2, 0, 3], device=device)
    assert torch.masked_select(values, values > 0, out=torch.empty(0, device=device)).tolist() == [
        2,
        3,
    ]
    assert torch.add(values, 1, out=torch.empty(0, device=device)).tolist() == [1, 3, 1, 4]


def test_batch_norms_statistics_count_as_written(device: torch.device) -> None:
    mean, variance = torch.zeros(1, device=device), torch.ones(1, device=device)
    with torch_polydev.force_fallback("native_batch_norm"):
        torch.batch_norm(
            torch.full((4, 1), 8.0, device=device),
            None,
            None,
            mean,
            variance,
            True,
            0.5,
            1e-5,
            False,
        )
    assert report().fell_back == {"native_batch_norm": 1}
    assert (mean + variance).tolist() == [4.5]


def test_forcing_takes_names_and_patterns_and_ends_with_its_block(device: torch.device) -> None:
    values = torch.ones(2, 2).to(device)
    with torch_polydev.force_fallback("softmax", "aten::relu", "M?L"):
        (values.softmax(0).relu() * 2).neg()
    assert (list(report().fell_back), list(report().on_device)) == (
        ["_softmax", "mul", "relu"],
        ["neg"],
    )
    reset_report()
    values.relu()
    assert report().on_device == {"relu": 1}


def test_autocompare_reports_the_difference_and_runs_an_op_in_place_once(
    device: torch.device,
) -> None:
    values = torch.linspace(-3, 3, 999)
    with torch_polydev.autocompare("*"):
        result = values.to(device).add_(1).erf()
    assert report().ops["add"] == torch_polydev.OpReport(on_device=1, compared=1)
    assert (
        report().ops["erf"].largest_difference
        == (result.cpu().double() - (values + 1).erf()).abs().max()
        > 0
    )
