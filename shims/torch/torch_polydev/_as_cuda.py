"""Makes polydev answer to `"cuda"`, for `python -m torch_polydev`. Importing this changes nothing.

It wraps each function that takes a device. A tensor's own `device` still says `polydev`.
"""

import contextlib
import functools
import inspect
import multiprocessing.spawn
import os
import re
from typing import Any

import torch
from torch import Tensor
from torch.jit._builtins import _find_builtin, _register_builtin
from torch.utils._device import DeviceContext, _device_constructors

from . import polydev
from ._patching import Function, replace


def _translated(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"cuda(:\d+)?", value):
        return value.replace("cuda", "polydev")
    if isinstance(value, torch.device) and value.type == "cuda":
        return torch.device("polydev", value.index)
    return value


def _call_translated(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return function(*map(_translated, args), **{key: _translated(it) for key, it in kwargs.items()})


def _translate(owner: Any, *names: str) -> None:
    for name in names:
        builtin = _find_builtin(getattr(owner, name, None))
        replace(owner, name)(_call_translated)
        if builtin is not None:
            # TorchScript would try to compile the wrapper.
            _register_builtin(getattr(owner, name), builtin)


def _translating_class(original: Any) -> Any:
    """A class that makes instances of `original`, and counts them as its own."""

    class Meta(type(original)):  # type: ignore[misc]
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return _call_translated(
                original if cls is stand_in else super().__call__, *args, **kwargs
            )

        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, original) if cls is stand_in else cls in type(value).__mro__

    stand_in = Meta(original.__name__, (original,), {})
    return stand_in


def _tensors() -> None:
    factories = {it.__name__ for it in _device_constructors() if hasattr(torch, it.__name__)}
    factories |= {name for name in dir(torch) if name.endswith(("_like", "_window"))}
    _translate(torch, *factories, "normal", "from_dlpack")
    _translate(torch.fft, "fftfreq", "rfftfreq")
    _translate(Tensor, "to", "new", *(name for name in dir(Tensor) if name.startswith("new_")))
    _translate(DeviceContext, "__init__")
    _translate(torch.serialization, "default_restore_location")
    vars(torch)["Generator"] = _translating_class(torch.Generator)
    is_cuda: Any = property(lambda tensor: tensor.device.type == "polydev")
    Tensor.is_cuda = is_cuda

    @replace(Tensor, "cuda")
    def _(
        _: Function, tensor: Tensor, device: Any = None, non_blocking: bool = False, **options: Any
    ) -> Any:
        return tensor.to(
            "polydev" if device is None else device, non_blocking=non_blocking, **options
        )


class _TypedTensor(type):
    """Stands for a type such as `torch.cuda.FloatTensor`."""

    on_cpu: Any

    def __call__(cls, *args: Any) -> Any:
        return cls.on_cpu(*args).to("polydev")

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor) and value.is_cuda and value.dtype == cls.on_cpu.dtype


def _typed_tensors() -> None:
    for kind in (
        "BFloat16",
        "Bool",
        "Byte",
        "Char",
        "Double",
        "Float",
        "Half",
        "Int",
        "Long",
        "Short",
    ):
        name = f"{kind}Tensor"
        setattr(torch.cuda, name, _TypedTensor(name, (), {"on_cpu": getattr(torch, name)}))

    @replace(Tensor, "type")
    def _(original: Function, tensor: Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        if isinstance(dtype, str) and dtype.startswith("torch.cuda."):
            dtype = getattr(torch.cuda, dtype.removeprefix("torch.cuda."))
        if isinstance(dtype, _TypedTensor):
            return tensor.to("polydev", dtype.on_cpu.dtype, *args, **kwargs)
        return original(tensor, dtype, *args, **kwargs)


def _module() -> None:
    for name in set(polydev.__all__) & set(dir(torch.cuda)) - {"amp", "OutOfMemoryError"}:
        ours = getattr(polydev, name)
        if inspect.isclass(ours):
            ours = _translating_class(ours)
        else:
            ours = functools.wraps(ours)(functools.partial(_call_translated, ours))
        for module in (torch.cuda, torch.cuda.memory, torch.cuda.random):
            if hasattr(module, name):
                setattr(module, name, ours)
    vars(torch.cuda).update(
        is_current_stream_capturing=lambda: False,
        ipc_collect=lambda: None,
        reset_max_memory_allocated=torch.cuda.reset_peak_memory_stats,
    )
    vars(torch.cuda.nvtx).update(
        mark=lambda _: None,
        range=lambda *_, **__: contextlib.nullcontext(),
        range_pop=lambda: 0,
        range_push=lambda _: 0,
    )
    _translate(torch.accelerator, "current_stream", "set_device_index", "synchronize")


def _mixed_precision() -> None:
    _translate(torch.amp.autocast, "__init__")
    _translate(torch.amp.GradScaler, "__init__")
    _translate(torch.amp, "custom_bwd", "custom_fwd")
    _translate(torch, "get_autocast_dtype", "set_autocast_dtype")
    vars(torch.cuda.amp).update(
        custom_bwd=polydev.amp.custom_bwd, custom_fwd=polydev.amp.custom_fwd
    )
    vars(torch)["get_autocast_gpu_dtype"] = lambda: torch.get_autocast_dtype("polydev")

    @replace(torch, "is_autocast_enabled")
    def _(original: Function, device_type: str = "cuda") -> Any:
        return original(_translated(device_type))


def _distributed() -> None:
    def through_gloo(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        def gloo(value: Any) -> Any:
            is_nccl = isinstance(value, str) and re.fullmatch(
                r"(.+,)?(cuda:)?nccl(,.+)?", value, re.I
            )
            return "gloo" if is_nccl else value

        kwargs.pop("device_id", None)
        return original(*map(gloo, args), **{key: gloo(it) for key, it in kwargs.items()})

    for name in ("init_process_group", "new_group"):
        replace(torch.distributed, name)(through_gloo)
    vars(torch.distributed)["is_nccl_available"] = lambda: True


def _profiler() -> None:
    activity = torch.profiler.ProfilerActivity
    _translate(torch.autograd.profiler.profile, "__init__")

    @replace(torch.profiler.profile, "__init__")
    def _(original: Function, profile: Any, *, activities: Any = None, **options: Any) -> None:
        ours = [activity.PrivateUse1 if it == activity.CUDA else it for it in activities or ()]
        original(profile, activities=ours or None, **options)


class _InChild:
    """A spawned process unpickles this before it imports the script."""

    def __reduce__(self) -> tuple[Any, ...]:
        return stand_in_for_cuda, ()


@functools.cache
def stand_in_for_cuda() -> None:
    for adapt in (_tensors, _typed_tensors, _module, _mixed_precision, _distributed, _profiler):
        adapt()
    # transformers would replace a model's layers with CUDA code from its hub.
    os.environ["USE_HUB_KERNELS"] = "0"

    @replace(multiprocessing.spawn, "get_preparation_data")
    def _(original: Function, name: str) -> Any:
        return original(name) | {"torch_polydev": _InChild()}
