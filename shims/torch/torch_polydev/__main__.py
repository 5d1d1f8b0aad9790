"""Runs a script that was written for CUDA, unchanged, on polydev."""

import argparse
import runpy
import sys
from pathlib import Path

from ._as_cuda import stand_in_for_cuda


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m torch_polydev", description=__doc__)
    parser.add_argument(
        "-m", dest="is_module", action="store_true", help="run a module, as Python's -m does"
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="SCRIPT [ARGUMENT...]")
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("name a script to run")
    name = arguments.command[0]
    if not arguments.is_module and not Path(name).exists():
        parser.error(f"there is no file {name}")

    stand_in_for_cuda()
    sys.argv = arguments.command
    if arguments.is_module:
        runpy.run_module(name, run_name="__main__", alter_sys=True)
    else:
        # The script's folder takes the place of the working one, as when Python runs it.
        sys.path[: 0 if sys.flags.safe_path else 1] = [str(Path(name).resolve().parent)]
        runpy.run_path(name, run_name="__main__")


if __name__ == "__main__":
    main()
