"""Runs an entry of PyTorch's own database of ops on the CPU and on a device, and compares."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch_polydev
from torch import Tensor
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

ENTRIES = {
    entry.full_name: entry for entry in op_db if torch.float32 in entry.supported_dtypes("cpu")
}
# The most that are taken of an entry's samples, at even steps.
SAMPLES = 24
CPU = torch.device("cpu")
NARROW = (torch.float16, torch.bfloat16)
TOLERANCE = {torch.float16: 1e-2, torch.bfloat16: 5e-2}
# Their results are uninitialised, so only what describes them is compared.
UNINITIALISED = {
    *("empty", "empty_like", "empty_permuted", "empty_strided"),
    *("new_empty", "new_empty_strided", "resize_", "resize_as_"),
}
# Which of several equal elements these name is left open. For each, where `dim` is after the input.
TIED = {"argsort": 0, "kthvalue": 1, "mode": 0, "sort": 0, "topk": 1}


def untied(name: str, op: Callable[..., Any]) -> Callable[..., Any]:
    """`op`, giving the elements that its indices name in their place."""

    def call(x: Tensor, *args: Any, **kwargs: Any) -> Any:
        *values, places = tree_leaves(op(x, *args, **kwargs))
        dim = kwargs.get("dim", args[TIED[name]] if len(args) > TIED[name] else -1)
        places = places if places.dim() == x.dim() else places.unsqueeze(dim)
        return values, x.detach().cpu().gather(dim, places.cpu())

    return call if name in TIED else op


def rebuild(arguments: Any, device: torch.device, name: str, *casts: torch.dtype) -> Any:
    """A copy of `arguments` on `device`, with the same strides, offsets and sharing of storages.

    What is float32 goes through each of `casts`.
    """
    storages: dict[int, Tensor] = {}

    def move(value: Any) -> Any:
        if isinstance(value, str | torch.device) and str(value) == "cpu":
            return device
        if value is torch.float32 and casts:
            return casts[-1]
        if not isinstance(value, Tensor):
            return value
        # On CUDA too, the places at which to split stay on the CPU.
        if name == "tensor_split" and value.dtype == torch.int64:
            return value
        if value.layout != torch.strided:
            return value.to(device, copy=True)
        storage = value.untyped_storage()
        if storage._cdata not in storages:
            whole = torch.empty(0, dtype=value.dtype).set_(storage)
            for cast in casts if value.dtype == torch.float32 else ():
                whole = whole.to(cast)
            storages[storage._cdata] = whole.to(device, copy=True)
        whole = storages[storage._cdata]
        geometry = value.storage_offset(), value.shape, value.stride()
        moved = whole.new_empty(0).set_(whole.untyped_storage(), *geometry)
        return moved.requires_grad_(value.requires_grad)

    return tree_map(move, arguments)


def observe(op: Callable[..., Any], arguments: Any, name: str) -> tuple[list[Any], list[int]]:
    """A call's results, arguments and gradients, and for each tensor the first with its storage."""
    torch.manual_seed(0)
    results = tree_leaves(op(*arguments[0], **arguments[1]))
    values = [
        it
        for it in results + tree_leaves(arguments)
        if isinstance(it, Tensor | complex | float | int)
    ]
    dense = [it for it in values if isinstance(it, Tensor) and it.layout == torch.strided]
    storages = [it.untyped_storage()._cdata for it in dense if it.numel()]
    sharing = [storages.index(storage) for storage in storages]
    if name in UNINITIALISED:
        values = [torch.zeros(values[0].shape, dtype=values[0].dtype)]  # type: ignore[union-attr]

    outputs, inputs = (
        [it for it in tree_leaves(side) if isinstance(it, Tensor) and it.requires_grad]
        for side in (results, arguments)
    )
    if outputs and inputs:
        random = torch.Generator().manual_seed(1)
        slopes = [
            torch.randn(it.shape, generator=random).to(it.dtype).to(it.device) for it in outputs
        ]
        values += torch.autograd.grad(outputs, inputs, slopes, materialize_grads=True)
    return [it.detach().cpu() if isinstance(it, Tensor) else it for it in values], sharing


def assert_close(actual: list[Any], expected: list[Any], dtype: torch.dtype) -> None:
    for ours, theirs in zip(actual, expected, strict=True):
        tolerance = TOLERANCE.get(dtype, 1e-4)
        scale = 1.0
        if dtype in NARROW and isinstance(ours, Tensor):
            # An op that is made of others rounds at the size of its terms.
            theirs = (
                theirs.to(ours.dtype)
                if theirs.dtype in (torch.float32, torch.complex64)
                else theirs
            )
            if ours.is_complex():
                ours, theirs = ours.to(torch.complex64), theirs.to(torch.complex64)
            if ours.numel() and (ours.is_floating_point() or ours.is_complex()):
                scale = max(1.0, theirs.abs().double().nan_to_num(0, 0).mean().item())
        torch.testing.assert_close(
            ours, theirs, rtol=tolerance, atol=tolerance * scale, equal_nan=True
        )


def draws(op_name: str) -> bool:
    packet = getattr(torch.ops.aten, op_name)
    tags = (tag for it in packet.overloads() for tag in getattr(packet, it).tags)
    return torch.Tag.nondeterministic_seeded in tags


@dataclass
class Outcome:
    failure: str | None = None
    launched: bool = False
    fell_back: frozenset[str] = frozenset()


def run_sample(
    name: str, op: Any, given: Any, device: torch.device, dtype: torch.dtype
) -> torch_polydev.Report:
    """A narrow float is right if it is close to the CPU's result in that type or in float32."""
    narrow = [dtype] if dtype in NARROW else []
    torch_polydev.reset_report()
    actual, sharing = observe(op, rebuild(given, device, name, *narrow), name)
    report = torch_polydev.report()
    try:
        expected, expected_sharing = observe(op, rebuild(given, CPU, name, *narrow), name)
        assert sharing == expected_sharing, (
            f"storages are shared as {sharing}, not as {expected_sharing}"
        )
        assert_close(actual, expected, dtype)
    except (AssertionError, RuntimeError):
        if not narrow:
            raise
        assert_close(
            actual, observe(op, rebuild(given, CPU, name, dtype, torch.float32), name)[0], dtype
        )
    if not any(map(draws, report.fell_back)):
        return report

    # The device's own numbers are not the CPU's. test_random.py checks how they are spread.
    torch_polydev.reset_report()
    with torch_polydev.device_generator():
        drawn = observe(op, rebuild(given, device, name, *narrow), name)[0]
    for ours, theirs in zip(drawn, actual, strict=True):
        assert not isinstance(ours, Tensor) or (ours.shape, ours.dtype) == (
            theirs.shape,
            theirs.dtype,
        )
    return torch_polydev.report()


def suits_the_cpu(name: str, op: Any, given: Any) -> bool:
    try:
        observe(op, rebuild(given, CPU, name), name)
    except (RuntimeError, TypeError):
        return False
    return True


def outcome(
    name: str, device: torch.device, dtype: torch.dtype, gradients: bool = False
) -> Outcome:
    entry, found = ENTRIES[name], Outcome()
    sampled = torch.float32 if dtype in NARROW else dtype
    try:
        with warnings.catch_warnings(action="ignore"):
            samples = list(entry.sample_inputs("cpu", sampled, requires_grad=gradients))
            for sample in samples[:: len(samples) // SAMPLES + 1]:
                given = ((sample.input, *sample.args), sample.kwargs)
                variants, in_place = [untied(name, entry.op)], entry.inplace_variant
                if (
                    in_place
                    and not (gradients or sample.broadcasts_input)
                    and suits_the_cpu(name, in_place, given)
                ):
                    variants.append(in_place)
                for op in variants:
                    report = run_sample(name, op, given, device, dtype)
                    found.launched |= report.launches > 0
                    found.fell_back |= set(report.fell_back)
    except Exception as error:
        found.failure = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return found


def missed_errors(name: str, device: torch.device) -> list[str]:
    """The errors that the CPU raises for an entry's wrong arguments, and the device does not."""

    def raised(given: Any, place: torch.device) -> Exception | None:
        try:
            observe(ENTRIES[name].op, rebuild(given, place, name), name)
            torch.accelerator.synchronize()
        except Exception as error:
            return error
        return None

    missed = []
    with warnings.catch_warnings(action="ignore"):
        for wrong in ENTRIES[name].error_inputs("cpu") if ENTRIES[name].error_inputs_func else ():
            sample = wrong.sample_input
            given = ((sample.input, *sample.args), sample.kwargs)
            if (error := raised(given, CPU)) and not raised(given, device):
                missed.append(str(error).partition("\n")[0])
    return missed
