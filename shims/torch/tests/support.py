"""What the tests share."""

import os
import subprocess
import sys
import textwrap

import pytest
import torch_polydev

# Each backend's spec, and what to disable. PoCL's copies run only without unified memory.
BACKENDS = {
    "host": ("host", ""),
    "opencl": ("opencl", "unified-memory"),
    "opencl-unified": ("opencl", ""),
    "wgpu": ("wgpu", ""),
    "cuda": ("cuda", ""),
}


def on(*backends: str) -> pytest.MarkDecorator:
    """Limits a test to these backends."""
    return pytest.mark.parametrize("backend", backends)


def floats_that_fell_back() -> list[str]:
    return [name for name, op in torch_polydev.report().ops.items() if op.fell_back_on_floats]


def run_python(script: str, **variables: str) -> subprocess.CompletedProcess[str]:
    """Runs a script that must succeed in a process of its own, with these variables."""
    command = [sys.executable, "-P", "-c", textwrap.dedent(script)]
    ran = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=300
    )
    assert ran.returncode == 0, ran.stderr
    return ran
