"""PyTorch's tools round a tensor: the profiler, the compiler, DLPack, printing and extensions."""

import json
import warnings
from pathlib import Path

import pytest
import torch
import torch_polydev
from torch.profiler import ProfilerActivity, profile
from torch.utils.cpp_extension import load
from torch_polydev import report, reset_report

from support import on


@on("opencl", "wgpu", "cuda")
def test_the_profiler_shows_device_time_and_memory(
    device: torch.device, tmp_path: Path, capfd: pytest.CaptureFixture[str]
) -> None:
    x = torch.ones(64, 64, device=device)
    x @ x
    with profile(
        activities=[ProfilerActivity.CPU, ProfilerActivity.PrivateUse1], profile_memory=True
    ) as new:
        product = x @ x
    with torch.autograd.profiler.profile(use_device="polydev", profile_memory=True) as old:
        product = x @ x
    for taken in (new, old):
        row = next(it for it in taken.key_averages() if it.key == "aten::matmul")
        assert (row.device_time_total > 0, row.device_memory_usage) == (True, product.nbytes)
    assert "POLYDEV total" in new.key_averages().table()
    new.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [it["name"] for it in events if it.get("cat") == "kernel"] == ["polydev::matmul"]
    assert len(capfd.readouterr().err.splitlines()) < 10


@on("wgpu")
def test_compile_gives_the_right_result_and_one_warning(device: torch.device) -> None:
    model = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.GELU()).to(device)
    compiled = torch.compile(lambda x: model(x).sin() + 1)
    with warnings.catch_warnings(record=True, action="always") as caught:
        for rows in (2, 5):
            x = torch.randn(rows, 4, device=device, requires_grad=True)
            ours, eager = compiled(x), model(x).sin() + 1
            torch.testing.assert_close(ours, eager)
            torch.testing.assert_close(*(torch.autograd.grad(it.sum(), x) for it in (ours, eager)))
    assert len([it for it in caught if "generates no code" in str(it.message)]) == 1


def test_dlpack_shares_a_tensor(device: torch.device) -> None:
    values = torch.arange(6.0, device=device)
    shared = torch.from_dlpack(values[1::2])
    shared *= 10
    assert (shared.device, values.tolist()) == (device, [0, 10, 2, 30, 4, 50])


@on("opencl", "wgpu")
@pytest.mark.parametrize("shape", [(), (3, 4), (2, 7, 500), (100_000,)])
def test_printing_is_one_download(device: torch.device, shape: tuple[int, ...]) -> None:
    values = torch.randn(shape)
    there = values.to(device) * 1
    reset_report()
    printed = str(there)
    assert (report().downloads, report().bytes_downloaded < 1000) == (1, True)
    assert "".join(printed.split()) == "".join(f"{str(values)[:-1]}, device='{device}')".split())


@on("opencl")
def test_an_extension_reaches_a_tensors_memory_and_stream(
    device: torch.device, tmp_path: Path
) -> None:
    source = Path(__file__).parents[3] / "examples/torch/extension.cpp"
    options = torch_polydev.extension_options()
    load("example", [str(source)], build_directory=str(tmp_path), is_python_module=False, **options)  # type: ignore[arg-type]
    values = torch.arange(6.0, device=device)
    with torch_polydev.polydev.stream(torch_polydev.polydev.Stream()):
        torch.ops.example.copy_bytes(values[1:3], values[4:] * 2)
    assert (values + 1).tolist() == [1, 9, 11, 4, 5, 6]
