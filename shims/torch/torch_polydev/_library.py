"""Loads the C++ library, whose functions are `ops`."""

from pathlib import Path

import torch

_HERE = Path(__file__).parent


def _load() -> None:
    stamp = _HERE / "built_for.txt"
    built_for = stamp.read_text() if stamp.exists() else None
    if built_for != str(torch.__version__):
        state = f"was built for torch {built_for}" if built_for else f"in {_HERE} is not built"
        raise ImportError(
            f"torch-polydev {state}, and this is torch {torch.__version__}; "
            "install it again, with pip's --force-reinstall --no-deps --no-cache-dir"
        )
    holder = torch._C._get_privateuse1_backend_name()
    if holder != "privateuseone":
        raise ImportError(
            f"PyTorch takes one outside device in a process, and it already has `{holder}`"
        )
    torch.ops.load_library(str(_HERE / "libtorch_polydev.so"))


_load()
ops = torch.ops.polydev
