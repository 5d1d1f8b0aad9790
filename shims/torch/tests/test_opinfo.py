"""PyTorch's own database of ops: each entry matches the CPU, and runs where opinfo.toml says."""

import random
import tomllib
from pathlib import Path

import pytest
import torch
import torch_polydev
from torch_polydev._rules import registry

from opinfo import ENTRIES, missed_errors, outcome
from support import on

RECORD = tomllib.loads(Path(__file__).with_name("opinfo.toml").read_text())
FLOATS = ("float32", "float16", "bfloat16")
KINDS = (*FLOATS, "gradients", "int64", "uint8", "bool")
# The share of each kind's entries that runs without `--full`. PoCL is slow to compile.
SHARES = {"wgpu": 0.15, "opencl": 0.025}


def listed(section: str, kind: str) -> set[str]:
    groups = (it for it in RECORD[section] if kind in it.get("kinds", KINDS))
    return {name for group in groups for name in group["entries"].split()}


def on_the_device(kind: str) -> set[str]:
    """The entries that launch an operator and never fall back."""
    others = {*listed("fail", kind), *listed("fall_back", kind), *RECORD["launch_nothing"].split()}
    assert others <= {*ENTRIES}
    return {*ENTRIES} - others


def test_500_entries_stay_on_the_device_in_every_float_type() -> None:
    assert len(set.intersection(*map(on_the_device, FLOATS))) >= 500


@on("opencl", "wgpu")
@pytest.mark.parametrize("kind", KINDS)
def test_entries_match_the_cpu_and_run_where_they_should(
    device: torch.device, backend: str, kind: str, full: bool, capsys: pytest.CaptureFixture[str]
) -> None:
    gradients = kind == "gradients"
    dtype = torch.float32 if gradients else getattr(torch, kind)
    names = [
        name
        for name, entry in ENTRIES.items()
        if kind in FLOATS
        or (entry.supports_autograd if gradients else dtype in entry.supported_dtypes("cpu"))
    ]
    if not full and (backend, kind) != ("wgpu", "float32"):
        names = random.Random(kind).sample(names, round(SHARES[backend] * len(names)))

    found = {name: outcome(name, device, dtype, gradients) for name in names}
    passed = {name: it for name, it in found.items() if it.failure is None}
    stayed = {name for name, it in passed.items() if it.launched and not it.fell_back}
    with capsys.disabled():
        print(f"\n{kind} on {backend}: of {len(found)}, {len(passed)} pass and {len(stayed)} stay")
    failures = {name: it.failure for name, it in found.items() if name not in passed}
    assert failures.keys() == listed("fail", kind) & found.keys(), failures
    assert {name for name, it in passed.items() if it.fell_back} <= listed("fall_back", kind)
    assert kind not in FLOATS or stayed == on_the_device(kind) & found.keys()


@on("wgpu")
def test_wrong_arguments_raise_as_on_the_cpu(device: torch.device) -> None:
    # Its sample is a dtype that the CPU lacks, which the fallback widens.
    missed = {name: missed_errors(name, device) for name in ENTRIES if name != "linalg.eig"}
    assert {name: errors for name, errors in missed.items() if errors} == {}


def test_each_kernel_and_rule_is_for_an_op_that_exists() -> None:
    names = (it.removeprefix("aten::") for it in torch.ops.polydev.kernel_names())
    assert [it for it in names if registry.overload_named(it) is None] + registry.missing == []
    assert {"addmm", "convolution", "median"} <= {*torch_polydev.device_ops()}
