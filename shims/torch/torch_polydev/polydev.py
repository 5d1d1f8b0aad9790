"""`torch.polydev`: the counterpart of `torch.cuda`. Much of it is `torch.accelerator`."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import torch
from torch.accelerator import current_device_index as current_device
from torch.accelerator import (
    current_stream,
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    memory_allocated,
    memory_reserved,
    memory_stats,
    reset_accumulated_memory_stats,
    reset_peak_memory_stats,
    set_stream,
    synchronize,
)
from torch.accelerator import get_memory_info as mem_get_info

from . import amp
from ._library import ops

__all__ = [
    "DeviceProperties",
    "Event",
    "OutOfMemoryError",
    "Stream",
    "amp",
    "current_device",
    "current_stream",
    "default_stream",
    "device",
    "device_count",
    "empty_cache",
    "get_amp_supported_dtype",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "get_rng_state",
    "get_rng_state_all",
    "host_memory_allocated",
    "init",
    "initial_seed",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "reset_accumulated_memory_stats",
    "reset_peak_memory_stats",
    "seed",
    "seed_all",
    "set_device",
    "set_rng_state",
    "set_rng_state_all",
    "set_stream",
    "stream",
    "synchronize",
]

Device: TypeAlias = torch.device | str | int | None
OutOfMemoryError = torch.OutOfMemoryError


def _index(device: Device) -> int:
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device):
        if device.type != "polydev":
            raise ValueError(f"Expected a polydev device, but got: {device}")
        device = device.index
    return current_device() if device is None else device


def init(devices: Sequence[str] = ()) -> None:
    """Opens the first device. Before any other use, `devices` can give a spec for each."""
    ops.initialize([devices] if isinstance(devices, str) else list(devices))


def is_initialized() -> bool:
    return bool(ops.is_initialized())


def device_count() -> int:
    return int(ops.device_count())


def is_available() -> bool:
    """Whether the configured device opens. If it does not, a warning says why."""
    return device_count() > 0


def set_device(device: Device) -> None:
    torch.accelerator.set_device_index(_index(device))


class device(torch.accelerator.device_index):
    """Makes a device the current one within a block. None and negative numbers change nothing."""

    def __init__(self, device: Device) -> None:
        index = _index(device)
        super().__init__(None if device is None or index < 0 else index)


def host_memory_allocated(device: Device = None) -> int:
    """The bytes in host copies of the device's tensors, which `memory_allocated` leaves out."""
    return int(ops.host_bytes(_index(device)))


def memory_summary(device: Device = None, abbreviated: bool = False) -> str:
    """`memory_stats` as a table, which is short enough whatever `abbreviated` says."""
    index = _index(device)
    stats = memory_stats(index)
    rows = {
        "Allocated bytes": "allocated_bytes",
        "Reserved bytes": "reserved_bytes",
        "Allocations": "allocation",
    }
    columns = ("current", "peak", "allocated", "freed")
    lines = [f"{f'polydev:{index}':16}" + "".join(f"{it:>18}" for it in columns)]
    for title, key in rows.items():
        lines.append(f"{title:16}" + "".join(f"{stats[f'{key}.all.{it}']:18,}" for it in columns))
    return "\n".join([*lines, f"{'Host copy bytes':16}{host_memory_allocated(index):18,}"])


@dataclass(frozen=True)
class DeviceProperties:
    id: str
    """The spec that selects it, such as `opencl:0`."""
    name: str
    driver: str
    capabilities: frozenset[str]
    total_memory: int
    """0 where the driver does not say."""
    major: int = 8
    minor: int = 0
    """As from `get_device_capability`."""


def get_device_properties(device: Device = None) -> DeviceProperties:
    spec, name, driver, capabilities, total_memory = ops.describe(_index(device))
    return DeviceProperties(spec, name, driver, frozenset(capabilities), total_memory)


def get_device_name(device: Device = None) -> str:
    return get_device_properties(device).name


def get_device_capability(device: Device = None) -> tuple[int, int]:
    """Always (8, 0), the version of CUDA's hardware from which scripts trust `bfloat16`."""
    properties = get_device_properties(device)
    return properties.major, properties.minor


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """On every device, kernels read and write `bfloat16` themselves, and compute in `float32`."""
    return True


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


class Stream(torch.Stream):
    """A new stream. Priorities are ignored."""

    def __new__(cls, device: Device = None, priority: int = 0) -> Self:
        return super().__new__(cls, torch.device("polydev", _index(device)), priority=priority)


class Event(torch.Event):
    """Makes a plain `torch.Event` of this device, since `elapsed_time` refuses a subclass."""

    def __new__(cls, enable_timing: bool = False, blocking: bool = False) -> Any:
        return torch.Event("polydev", enable_timing=enable_timing, blocking=blocking)


def default_stream(device: Device = None) -> torch.Stream:
    kind = current_stream(_index(device)).device_type
    return torch.Stream(stream_id=0, device_index=_index(device), device_type=kind)


def stream(stream: torch.Stream | None) -> AbstractContextManager[Any]:
    """Makes a stream the current one within a block."""
    return nullcontext() if stream is None else stream


def _generator(device: Device = None) -> torch.Generator:
    return torch._C._accelerator_getDefaultGenerator(_index(device))


def manual_seed(seed: int) -> None:
    _generator().manual_seed(seed)


def manual_seed_all(seed: int) -> None:
    # Ops take signed numbers.
    ops.seed_all((int(seed) + 2**63) % 2**64 - 2**63)


def seed() -> None:
    _generator().seed()


def seed_all() -> None:
    manual_seed_all(torch.Generator().seed())


def initial_seed() -> int:
    return _generator().initial_seed()


def get_rng_state(device: Device = None) -> torch.Tensor:
    return _generator(device).get_state()


def set_rng_state(new_state: torch.Tensor, device: Device = None) -> None:
    _generator(device).set_state(new_state)


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def _is_in_bad_fork() -> bool:
    """`torch.manual_seed` asks this. Seeding touches no device, so it is safe after a fork."""
    return False


# Checkpointing replays a device's random numbers only if this is set.
_initialized = True
