"""PyTorch's own database of ops, run in float32 on the CPU and on the device."""

import tomllib
import warnings
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import pytest
import torch
import torch_polydev
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

from support import on

KNOWN = tomllib.loads(Path(__file__).with_name("opinfo_failures.toml").read_text())
ENTRIES = {
    entry.full_name: entry for entry in op_db if torch.float32 in entry.supported_dtypes("cpu")
}
SAMPLES = 10
# Their results are uninitialised, so only what describes them is compared.
UNINITIALISED = {
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
}


def rebuild(arguments: Any, device: torch.device, name: str) -> Any:
    """A copy of `arguments` on `device`, with the same strides, offsets and sharing of storages."""
    storages: dict[int, torch.UntypedStorage] = {}

    def move(value: Any) -> Any:
        if isinstance(value, str | torch.device) and str(value) == "cpu":
            return device
        if not isinstance(value, torch.Tensor):
            return value
        # On CUDA too, the places at which to split stay on the CPU.
        if name == "tensor_split" and value.dtype == torch.int64:
            return value
        if value.layout != torch.strided:
            return value.to(device, copy=True)
        storage = value.untyped_storage()
        if storage._cdata not in storages:
            raw = torch.empty(0, dtype=torch.uint8).set_(storage)
            storages[storage._cdata] = raw.to(device, copy=True).untyped_storage()
        moved = torch.empty(0, dtype=value.dtype, device=device)
        return moved.set_(
            storages[storage._cdata], value.storage_offset(), value.shape, value.stride()
        )

    return tree_map(move, arguments)


def observe(op: Callable[..., Any], arguments: Any) -> tuple[list[Any], list[int]]:
    """The results and arguments after a call, and for each tensor the first with its storage."""
    torch.manual_seed(0)
    values = tree_leaves((op(*arguments[0], **arguments[1]), arguments))
    values = [it for it in values if isinstance(it, torch.Tensor | int | float | complex)]
    tensors = [
        it
        for it in values
        if isinstance(it, torch.Tensor) and it.layout == torch.strided and it.numel()
    ]
    storages = [tensor.untyped_storage()._cdata for tensor in tensors]
    return values, [storages.index(storage) for storage in storages]


def check(name: str, device: torch.device) -> None:
    entry = ENTRIES[name]
    for sample in islice(entry.sample_inputs("cpu", torch.float32), SAMPLES):
        given = ((sample.input, *sample.args), sample.kwargs)
        for op in (
            [entry.op]
            if sample.broadcasts_input
            else filter(None, [entry.op, entry.inplace_variant])
        ):
            try:
                expected, expected_sharing = observe(op, rebuild(given, torch.device("cpu"), name))
            except (RuntimeError, TypeError):
                if op is entry.op:
                    raise
                continue  # Not every sample suits the in-place variant.
            actual, sharing = observe(op, rebuild(given, device, name))
            assert sharing == expected_sharing, (
                f"storages are shared as {sharing}, not as {expected_sharing}"
            )
            if name in UNINITIALISED or name in ("resize_", "resize_as_"):
                actual[0], expected[0] = (
                    torch.zeros(it.shape, dtype=it.dtype) for it in (actual[0], expected[0])
                )
            torch.testing.assert_close(
                actual, expected, rtol=1e-4, atol=1e-4, equal_nan=True, check_device=False
            )


def outcome(name: str, device: torch.device) -> tuple[str | None, bool, list[str]]:
    """The failure, whether a device kernel ran, and the ops whose kernel declined a sample."""
    torch_polydev.reset_report()
    failure = None
    try:
        with warnings.catch_warnings(action="ignore"):
            check(name, device)
    except Exception as error:
        failure = f"{type(error).__name__}: {str(error)[:300]}"
    ops = torch_polydev.report().ops
    return (
        failure,
        any(op.on_device for op in ops.values()),
        [name for name, op in ops.items() if op.declined],
    )


def test_every_listed_entry_exists() -> None:
    assert {*KNOWN["fails"], *KNOWN["declines"]} <= {*ENTRIES}
    assert len(ENTRIES) - len(KNOWN["fails"]) >= 665


@on("opencl", "wgpu")
def test_entries_match_the_cpu_and_run_their_kernels(
    device: torch.device, backend: str, capsys: pytest.CaptureFixture[str]
) -> None:
    surprises, passed, ran_kernel = [], 0, 0
    for name in ENTRIES:
        failure, ran, declined = outcome(name, device)
        passed += failure is None
        ran_kernel += failure is None and ran
        if (failure is not None) != (name in KNOWN["fails"]):
            surprises.append(f"{name}: {failure or 'passes, but is listed as failing'}")
        elif failure is None and bool(declined) != (name in KNOWN["declines"]):
            surprises.append(
                f"{name}: the kernels that declined are {declined}, unlike in the list"
            )
    with capsys.disabled():
        print(f"\nOpInfo on {backend}: {passed} of {len(ENTRIES)} pass, {ran_kernel} ran a kernel")
    assert not surprises, "\n".join(surprises)
