"""Tells PyTorch's Python side about the device."""

import os

import torch

# Some of these act by being imported.
from . import _hugging_face, _recurrent, _rules, _torch, polydev  # noqa: F401


def register() -> None:
    # With no desktop, Mesa's layer for picking a display's GPU only prints a false `error:` line.
    if not {"XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"} & os.environ.keys():
        os.environ.setdefault("NODEVICE_SELECT", "1")
    torch.utils.rename_privateuse1_backend("polydev")
    torch._register_device_module("polydev", polydev)
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    _recurrent.register()
    if torch.distributed.is_available():
        torch.distributed.Backend.backend_capability["gloo"].append("polydev")
        torch.distributed.Backend.default_device_backend_map["polydev"] = "gloo"
