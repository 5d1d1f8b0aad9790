"""The switch between the CPU's random numbers and the device's own."""

import os

from ._library import ops


class device_generator:
    """Has the device draw random numbers itself, from now on or within a `with` block.

    Nothing is then uploaded for dropout, and attention with dropout is fused. A seed still gives
    the same numbers on every run and every device, but not the CPU's. It holds in every thread.
    """

    def __init__(self, enabled: bool = True) -> None:
        self._before = ops.use_device_generator(enabled)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        ops.use_device_generator(self._before)


_setting = os.environ.get("TORCH_POLYDEV_DEVICE_GENERATOR") or "0"
if _setting not in ("0", "1"):
    raise ValueError(f"TORCH_POLYDEV_DEVICE_GENERATOR should be 0 or 1, and is {_setting!r}")
device_generator(_setting == "1")
