"""PyTorch on any polydev device. Importing this makes `"polydev"` a device.

`torch.polydev` is then the counterpart of `torch.cuda`; type checkers know it as
`torch_polydev.polydev`. `report()` tells where each op ran.
"""

from . import _register, polydev
from ._extension import extension_options
from ._generator import device_generator
from ._report import OpReport, Report, autocompare, device_ops, force_fallback, report, reset_report

__all__ = [
    "OpReport",
    "Report",
    "autocompare",
    "device_generator",
    "device_ops",
    "extension_options",
    "force_fallback",
    "polydev",
    "report",
    "reset_report",
]

_register.register()
