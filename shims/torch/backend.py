"""The build backend: setuptools, with a torch of its own only where the user has none."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from setuptools.build_meta import *  # noqa: F403

DESCRIBE_TORCH = """
import json, torch
print(json.dumps({
    "version": str(torch.__version__),
    "folder": torch.__path__[0],
    "cxx11_abi": int(torch.compiled_with_cxx11_abi()),
    "distributed": torch.distributed.is_available(),
}))
"""


def find_torch() -> dict[str, Any] | None:
    """Describes the user's torch, looking past the installer's isolated build environment."""
    outside = {
        key: value
        for key, value in os.environ.items()
        if key not in ("PYTHONPATH", "PYTHONNOUSERSITE")
    }
    attempts = [(sys.executable, outside), (sys.executable, dict(os.environ))]
    if "VIRTUAL_ENV" in os.environ:
        attempts.append((f"{os.environ['VIRTUAL_ENV']}/bin/python", outside))
    for python, environment in attempts:
        if Path(python).exists():
            asked = subprocess.run(
                [python, "-P", "-c", DESCRIBE_TORCH], env=environment, capture_output=True
            )
            if asked.returncode == 0:
                return dict(json.loads(asked.stdout.splitlines()[-1]))
    return None


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    """With no torch yet, the build gets the one that the installer is about to choose."""
    return [] if find_torch() else ["torch"]
