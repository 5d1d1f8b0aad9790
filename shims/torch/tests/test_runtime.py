"""Devices, streams, memory and pinning."""

import ctypes
import gc
from pathlib import Path

import pytest
import torch
import torch_polydev
from torch.utils.data import DataLoader, TensorDataset
from torch_polydev import polydev

from support import BACKENDS, on, run_python


def test_it_is_the_accelerator(device: torch.device) -> None:
    assert torch.accelerator.current_accelerator() == torch.device("polydev")
    assert torch.accelerator.device_count() == len(BACKENDS)
    assert torch.ones(1, device="polydev").device == device
    torch.accelerator.synchronize()
    with pytest.raises(RuntimeError, match="invalid device ordinal"):
        torch.ones(1, device="polydev:9")


@on("opencl", "wgpu")
def test_tensors_and_gradients_move_between_devices_that_do_not_mix(device: torch.device) -> None:
    values = torch.arange(12.0, device=device).reshape(3, 4).requires_grad_()
    moved = (values * 2)[:, ::2].to("polydev:0", torch.float64)
    moved.square().sum().backward()
    assert moved.tolist() == [[0, 4], [8, 12], [16, 20]]
    assert values.grad is not None
    assert values.grad[1].tolist() == [32, 0, 48, 0]
    with pytest.raises(RuntimeError, match="same device"):
        moved + values[:, ::2]


def test_work_on_other_streams_is_ordered_and_timed(device: torch.device) -> None:
    side = polydev.Stream()
    start, end = polydev.Event(enable_timing=True), polydev.Event(enable_timing=True)
    values = torch.ones(1 << 16, device=device)
    side.wait_stream(polydev.current_stream())
    with polydev.stream(side):
        assert polydev.current_stream() == side
        start.record()
        for _ in range(10):
            values += 1
        end.record()
    values.record_stream(side)
    assert polydev.current_stream() == polydev.default_stream() != side
    assert (values * 2).unique().tolist() == [22]
    end.synchronize()
    side.synchronize()
    assert end.query()
    assert side.query()
    assert start.elapsed_time(end) >= 0


def test_statistics_follow_tensors_and_empty_cache_gives_memory_back(device: torch.device) -> None:
    size, before = 64 << 20, polydev.memory_allocated()
    polydev.reset_peak_memory_stats()
    block = torch.empty(size, dtype=torch.uint8, device=device)
    assert polydev.memory_reserved() >= polydev.memory_allocated() == before + size
    del block
    assert (polydev.memory_allocated(), polydev.max_memory_allocated()) == (before, before + size)
    reserved = polydev.memory_reserved()
    polydev.empty_cache()
    assert polydev.memory_reserved() <= reserved - size


def test_an_impossible_size_is_out_of_memory(device: torch.device) -> None:
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 50, device=device)


@pytest.mark.filterwarnings("ignore:polydev.*pinned-memory")
def test_pinning_works_on_every_backend(device: torch.device) -> None:
    data = torch.arange(40.0).reshape(10, 4)
    assert data.pin_memory().is_pinned()
    assert not data.is_pinned()
    batches = [
        batch
        for (batch,) in DataLoader(
            TensorDataset(data), batch_size=3, num_workers=2, pin_memory=True
        )
    ]
    assert [batch.is_pinned() for batch in batches] == [True] * 4
    assert torch.equal(
        torch.cat([batch.to(device, non_blocking=True) for batch in batches]).cpu(), data
    )


def test_the_config_selects_devices_limits_memory_and_routes_ops() -> None:
    script = """
        import warnings, pytest, torch, torch_polydev
        ids = [torch.polydev.get_device_properties(index).id for index in range(2)]
        assert ids == ["opencl:1", "opencl:0"]
        assert torch.polydev.mem_get_info() == (32 << 20, 32 << 20)
        kept = torch.ones(5 << 20, device="polydev")
        with pytest.raises(torch.OutOfMemoryError, match="limit 32"):
            kept * 2
        assert (kept[:9] * 2).relu().to("polydev:1").sum().item() == 18
        report = torch_polydev.report()
        assert list(report.fell_back) == ["relu"] and report.ops["mul"].compared == 1, report

        with warnings.catch_warnings(record=True, action="always") as caught:
            pinned = [torch.ones(9).pin_memory() for _ in range(3)]
        assert pinned[0].is_pinned() and pinned[0].sum() == 9
        assert ["pinned-memory" in str(warning.message) for warning in caught] == [True], caught
    """
    run_python(
        script,
        POCL_DEVICES="pthread pthread",
        POLYDEV_DEVICE="opencl:1",
        POLYDEV_DISABLE="pinned-memory",
        POLYDEV_MEMORY_LIMIT="32MiB",
        POLYDEV_FORCE_FALLBACK="relu",
        POLYDEV_AUTOCOMPARE="mul",
    )


def test_a_program_that_does_not_use_it_is_unharmed_even_by_a_wrong_config() -> None:
    script = """
        import sys, pytest, torch
        assert "torch_polydev" not in sys.modules and not hasattr(torch, "polydev")
        import torch_polydev
        torch.manual_seed(1)
        torch.ones(2, requires_grad=True).pin_memory().sum().backward()
        assert not torch.polydev.is_available()
        with pytest.raises(RuntimeError, match="no-such-device"):
            torch.ones(1, device="polydev")
    """
    assert "no-such-device" in run_python(script, POLYDEV_DEVICE="no-such-device").stderr


def test_the_c_library_knows_a_data_pointer(device: torch.device) -> None:
    library = ctypes.CDLL(str(next(Path(torch_polydev.__file__).parent.glob("libpolydev.so*"))))
    tensor = torch.arange(4.0).to("polydev")
    pointer, value = ctypes.c_void_p(tensor[2:].data_ptr()), ctypes.c_float()
    info = (ctypes.c_size_t * 7)(7 * ctypes.sizeof(ctypes.c_size_t))
    assert library.polydev_pointer_get_info(pointer, info) == 0
    assert (info[1] & 0xFF, info[5], info[6]) == (3, 8, 8)  # The kind, the offset and the bytes.
    assert library.polydev_copy(ctypes.byref(value), pointer, ctypes.c_size_t(4), None) == 0
    assert value.value == 2


def test_freed_memory_is_counted(device: torch.device) -> None:
    size = 64 << 20
    gc.collect()
    polydev.empty_cache()
    polydev.reset_accumulated_memory_stats()
    torch.empty(size, dtype=torch.uint8, device=device)
    polydev.empty_cache()
    stats = polydev.memory_stats()
    for kind, amount in (("allocation", 1), ("allocated_bytes", size), ("reserved_bytes", size)):
        assert (stats[f"{kind}.all.allocated"], stats[f"{kind}.all.freed"]) == (amount, amount)
    assert polydev.memory_summary().splitlines()[1].split()[-2:] == [f"{size:,}"] * 2


@on("wgpu")
def test_it_answers_what_scripts_ask_of_cuda(device: torch.device) -> None:
    assert polydev.get_device_capability(device) == (8, 0)
    assert polydev.is_bf16_supported(including_emulation=False)
    with polydev.amp.autocast(dtype=torch.bfloat16):
        assert (
            torch.ones(1, 1, device=device) @ torch.ones(1, 1, device=device)
        ).dtype == torch.bfloat16


@on("host", "wgpu")
def test_each_dtype_that_is_listed_works(device: torch.device) -> None:
    listed = torch.accelerator.get_device_capability()["supported_dtypes"]
    assert len(listed) == 12
    for dtype in listed:
        ones = torch.ones(3, dtype=dtype, device=device)
        assert (ones * ones + ones).sum().item() == (3 if dtype == torch.bool else 6)


def test_use_after_a_fork_raises() -> None:
    script = """
        import os, pytest, torch, torch_polydev
        here, there = torch.ones(3).to("polydev"), torch.ones(3, device="polydev")
        if os.fork() == 0:
            uses = here.cpu, there.tolist, lambda: here + 1, lambda: here.new_empty(0)
            uses += (torch.polydev.synchronize,)
            for use in uses:
                with pytest.raises(RuntimeError, match="forked subprocess"):
                    use()
            torch.manual_seed(1)
            del here, there
            os._exit(0)
        assert os.wait()[1] == 0 and (here + there).tolist() == [2, 2, 2]
    """
    run_python(script, POLYDEV_DEVICE="opencl")


def test_a_device_that_runs_no_kernel_says_why_once() -> None:
    script = """
        import warnings, torch, torch_polydev
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert (torch.ones(2, 2, device="polydev") + 1).softmax(0).median() == 0.5
        (warning,) = caught
        assert "no kernel can run on opencl:0" in str(warning.message), warning
        assert "`kernels`" in str(warning.message) and not torch_polydev.report().on_device
    """
    run_python(script, POLYDEV_DEVICE="opencl", POLYDEV_DISABLE="kernels")


def test_a_card_that_no_nvrtc_serves_says_what_to_install() -> None:
    script = """
        import warnings, torch, torch_polydev
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert (torch.ones(2, device="polydev") + 1).tolist() == [2, 2]
        (said,) = [str(warning.message) for warning in caught]
        assert "pip install nvidia-cuda-nvrtc" in said and "auto:kernels" in said, said
    """
    run_python(script, POLYDEV_DEVICE="cuda", CUDA_SIM_ARCHITECTURE="35")


def test_with_no_gpu_one_warning_says_that_the_cpu_runs_every_op() -> None:
    script = "import torch, torch_polydev; torch.ones(2, device='polydev').sum().item()"
    for device, count in [("", 1), ("host", 0)]:
        said = run_python(script, POLYDEV_DEVICE=device, CUDA_SIM_DEVICES="0").stderr
        assert said.count("polydev found no GPU") == count, said
