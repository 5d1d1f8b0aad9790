"""The Python in the README and the manual, as it is written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


@pytest.mark.parametrize(
    ("page", "answer"), [("README.md", rb"\w+"), ("docs/torch.md", b"Atlantis")]
)
def test_the_example_generates_text(page: str, answer: bytes) -> None:
    (example,) = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    environment = {**os.environ, "POLYDEV_DEVICE": "host"}
    printed = subprocess.check_output([sys.executable, "-P", "-c", example], env=environment)
    assert re.match(rb"The capital of France is " + answer, printed)
