"""Builds libpolydev with cargo, and the C++ library against the torch that the user already has.

`TORCH_POLYDEV_LIBRARY` names a libpolydev to use in place of building one, and `MAX_JOBS` limits
the compilers that run at once. `CXX` and `CXXFLAGS` have their usual meanings.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist

from backend import find_torch

HERE = Path(__file__).resolve().parent
# A source distribution carries the Rust workspace in `rust/`.
WORKSPACE = HERE / "rust" if (HERE / "rust").is_dir() else HERE.parents[1]


def build_libpolydev() -> Path:
    if given := os.environ.get("TORCH_POLYDEV_LIBRARY"):
        return Path(given)
    if not shutil.which("cargo"):
        raise SystemExit("torch-polydev needs Rust to build; install it from https://rustup.rs")
    # Naming the command too gives dependencies the features that the demo built them with.
    command = ["cargo", "build", "--release", "--lib", "-p", "polydev-c", "-p", "polydev-cli"]
    command += ["--message-format=json-render-diagnostics"]
    output = subprocess.run(command, cwd=WORKSPACE, check=True, stdout=subprocess.PIPE).stdout
    files = (name for line in output.splitlines() for name in json.loads(line).get("filenames", []))
    return next(Path(name) for name in files if name.endswith("libpolydev_c.so"))


def ninja_file(torch: dict[str, Any]) -> str:
    """Rules for a folder with links to the sources and to torch, so that no path needs quoting."""
    sources = sorted(path.relative_to(HERE) for path in HERE.glob("csrc/**/*.cpp"))
    sources = [path for path in sources if torch["distributed"] or path.stem != "distributed"]
    objects = [f"objects/{path.stem}.o" for path in sources]
    flags = "-std=c++20 -O2 -fPIC -Wall -Iinclude -Ipublic -DFMT_HEADER_ONLY"
    flags += " -isystem torch/include -isystem torch/include/kineto"
    flags += f" -D_GLIBCXX_USE_CXX11_ABI={torch['cxx11_abi']}"
    flags = f"{flags} {os.environ.get('CXXFLAGS', '')}".strip()
    libraries = "-Ltorch/lib -ltorch_cpu -lc10 '-Wl,-rpath,$$ORIGIN'"
    compiler = os.environ.get("CXX", "c++")
    lines = [
        "rule precompile",
        f"  command = {compiler} {flags} -x c++-header $in -o $out # {torch['version']}",
        "rule compile",
        f"  command = {compiler} {flags} -include common.h -MMD -MF $out.d -c $in -o $out",
        "  depfile = $out.d",
        "rule link",
        f"  command = {compiler} -shared $in -o $out -Wl,-soname,$out {libraries}",
        "build common.h.gch: precompile common.h",
        *(
            f"build {out}: compile {source} | common.h.gch"
            for out, source in zip(objects, sources, strict=True)
        ),
        f"build libtorch_polydev.so: link {' '.join(objects)} libpolydev.so.1",
    ]
    return "\n".join(lines) + "\n"


class Build(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        torch = find_torch()
        if torch is None or sys.platform != "linux":
            raise SystemExit("torch-polydev builds on Linux, against a torch that can be imported")
        work, package = (
            Path(self.build_temp).resolve(),
            Path(self.get_ext_fullpath("torch_polydev.any")).parent,
        )
        work.mkdir(parents=True, exist_ok=True)
        package.mkdir(parents=True, exist_ok=True)
        links = {
            "csrc": HERE / "csrc",
            "common.h": HERE / "csrc/common.h",
            "include": WORKSPACE / "shims/c/include",
            "public": HERE / "include",
            "torch": Path(torch["folder"]),
            "libpolydev.so.1": build_libpolydev().resolve(),
        }
        for name, target in links.items():
            (work / name).unlink(missing_ok=True)
            (work / name).symlink_to(target)
        (work / "build.ninja").write_text(ninja_file(torch))
        jobs = os.environ.get("MAX_JOBS") or str(min(os.cpu_count() or 1, 8))
        subprocess.run(["ninja", "-j", jobs], cwd=work, check=True)
        for name in ("libtorch_polydev.so", "libpolydev.so.1"):
            shutil.copy(work / name, package / name)
        for headers in (links["include"], links["public"]):
            shutil.copytree(headers, package / "include", dirs_exist_ok=True)
        (package / "built_for.txt").write_text(torch["version"])


class SourceDistribution(sdist):  # type: ignore[misc]
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        shutil.copy(HERE / "backend.py", base_dir)
        for name in ("csrc", "include"):
            shutil.copytree(HERE / name, Path(base_dir, name), dirs_exist_ok=True)
        # cargo reads every member of the workspace, even to build one.
        for folder, subfolders, names in os.walk(WORKSPACE):
            subfolders[:] = [
                it for it in subfolders if it not in ("target", "torch") and not it.startswith(".")
            ]
            for name in names:
                is_source = name.endswith((".rs", ".wgsl", ".h", ".md"))
                if is_source or name.startswith(("Cargo.", "LICENSE")):
                    copy = Path(base_dir, "rust", Path(folder).relative_to(WORKSPACE), name)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(Path(folder, name), copy)


setup(
    # This only marks the wheel as one for this platform. `Build` does the work.
    ext_modules=[Extension("torch_polydev.libtorch_polydev", sources=[])],
    cmdclass={"build_ext": Build, "sdist": SourceDistribution},
)
