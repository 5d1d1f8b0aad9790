"""The source distribution."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1]
WORKSPACE = PACKAGE.parents[1]


def test_it_carries_every_file_that_the_build_reads(tmp_path: Path) -> None:
    listing = Path(os.environ.get("TORCH_POLYDEV_LIBRARY", "missing")).with_suffix(".d")
    if not listing.exists() and not os.environ.get("POLYDEV_TEST_REQUIRE"):
        pytest.skip("cargo's list of libpolydev's sources is not beside TORCH_POLYDEV_LIBRARY")
    words = listing.read_text().partition(": ")[2].replace("\\ ", "\0").split()
    sources = [Path(word.replace("\0", " ")).resolve() for word in words]
    needed = {f"rust/{path.relative_to(WORKSPACE)}" for path in sources}
    needed |= {"backend.py", "csrc/route.cpp", "rust/Cargo.lock", "rust/shims/c/include/polydev.h"}
    needed |= {"rust/core/src/lib.rs", "include/torch_polydev.h", "torch_polydev/_rules/ranks.py"}
    needed |= {"rust/ops/src/families/matmul.wgsl", "rust/shims/c/include/polydev_operators.h"}

    script = "import backend, sys; backend.build_sdist(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=PACKAGE, check=True)
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as archive:
        carried = {name.partition("/")[2] for name in archive.getnames()}
    assert needed - carried == set()
