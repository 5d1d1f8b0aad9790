"""Adapts the Hugging Face libraries that have a fixed list of device names and no hook.

Each part acts only when its library is imported, and only for polydev devices.
"""

import functools
import re
import sys
from typing import Any, Self

import torch

from . import polydev
from ._patching import Function, replace, when_imported


def _is_ours(device: Any) -> bool:
    return re.fullmatch(r"polydev(:\d+)?", str(device)) is not None


@when_imported("transformers.training_args")
def _trainer(module: Any) -> None:
    """`Trainer` would keep its batches on the CPU, while accelerate moves the model to polydev."""
    choose = module.TrainingArguments._setup_devices.func

    def choose_as_accelerate_did(arguments: Any) -> Any:
        device = choose(arguments)
        if arguments.use_cpu or not _is_ours(getattr(arguments.distributed_state, "device", None)):
            return device
        arguments._n_gpu = 1
        return torch.device("polydev", polydev.current_device())

    module.TrainingArguments._setup_devices.func = choose_as_accelerate_did

    @replace(module, "is_torch_bf16_gpu_available")
    def _(original: Function) -> bool:
        return original() or polydev.is_available()


@when_imported("kernels._internals.layer.kernelize")
def _hub_kernels(module: Any) -> None:
    """There are none for polydev, so a model keeps its own layers."""

    @replace(module, "_validate_device_type")
    def _(original: Function, device_type: str) -> None:
        if not _is_ours(device_type):
            original(device_type)


@when_imported("sentence_transformers.base.model")
def _sentence_transformers(module: Any) -> None:
    @replace(module, "get_device_name")
    def _(original: Function) -> Any:
        return "polydev" if polydev.is_available() else original()


class _Moving:
    """A safetensors file or slice that is read on the CPU, and gives its tensors on a device."""

    def __init__(self, source: Any, device: Any) -> None:
        self._source, self._device = source, device

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __enter__(self) -> Self:
        self._source.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._source.__exit__(*exception)

    def __getitem__(self, index: Any) -> Any:
        return self._source[index].to(self._device)

    def get_slice(self, name: str) -> "_Moving":
        return _Moving(self._source.get_slice(name), self._device)

    def get_tensor(self, name: str) -> Any:
        return self._source.get_tensor(name).to(self._device)

    def get_tensors(self) -> dict[str, Any]:
        return {name: it.to(self._device) for name, it in self._source.get_tensors().items()}


@when_imported("safetensors")
def _safetensors(module: Any) -> None:
    original = module.safe_open

    @functools.wraps(original, updated=())
    def safe_open(filename: Any, framework: str, device: Any = "cpu", **options: Any) -> Any:
        if not _is_ours(device):
            return original(filename, framework, device, **options)
        return _Moving(original(filename, framework, "cpu", **options), device)

    module.safe_open = safe_open
    if "safetensors.torch" in sys.modules:
        vars(sys.modules["safetensors.torch"])["safe_open"] = safe_open
