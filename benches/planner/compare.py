#!/usr/bin/env python3
"""Benchmark `polydev plan` beside omnimalloc's planners, in one run.

Needs `pip install omnimalloc==1.0.0`, a release build of polydev, and a Unix. Each planner runs
in a process of its own, one after another. Times are of planning alone, without reading the file.
"""

import argparse
import csv
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PEERS = ("omni", "supermalloc")
GIB = 1 << 30


@dataclass(frozen=True)
class Result:
    height: int
    seconds: float
    peak_bytes: int
    lower_bound: int
    optimal: bool


def measure(command: list[str]) -> Result | str:
    """Run a planner that prints JSON. Return its result, or the last line of its complaint."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen(command, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode != 0:
            return (err.read().splitlines() or [f"exit status {process.returncode}"])[-1]
        report = json.load(out)
    return Result(
        height=report["height"],
        seconds=report["seconds"],
        peak_bytes=usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
        lower_bound=report.get("lower_bound", 0),
        optimal=report.get("optimal", False),
    )


def run_peer(name: str, workload: Path, time_limit: float, threads: int) -> None:
    """Plan with one of omnimalloc's planners in this process, and print the result as JSON."""
    import omnimalloc  # type: ignore[import-not-found,unused-ignore]
    from omnimalloc import allocators  # type: ignore[import-not-found,unused-ignore]

    omnimalloc.set_max_threads(threads)
    with workload.open(newline="", encoding="utf-8") as file:
        buffers = [
            omnimalloc.Allocation(
                id=index, size=int(row["size"]), start=int(row["lower"]), end=int(row["upper"])
            )
            for index, row in enumerate(csv.DictReader(file))
        ]
    allocator = (
        allocators.OmniAllocator()
        if name == "omni"
        else allocators.SupermallocAllocator(timeout=time_limit, num_threads=threads)
    )
    started = time.perf_counter()
    placed = omnimalloc.allocate(buffers, allocator)
    seconds = time.perf_counter() - started
    height = max(buffer.offset + buffer.size for buffer in placed)
    print(json.dumps({"height": height, "seconds": seconds}))


def generated(counts: list[int], folder: Path) -> Iterator[Path]:
    """Random workloads of these sizes, each with about 100 buffers live at once."""
    for count in counts:
        rng = random.Random(count)
        path = folder / f"random_{count}.csv"
        with path.open("w", encoding="utf-8") as file:
            file.write("id,lower,upper,size\n")
            for tick in range(count):
                size = int(2 ** rng.uniform(6, 22))
                file.write(f"{tick},{tick},{tick + rng.randint(1, 200)},{size}\n")
        yield path


def cell(result: Result | str, lower_bound: int) -> str:
    if isinstance(result, str):
        return f"failed: {result[:40]}"
    ratio = f"{result.height / lower_bound:.5f}" if lower_bound else f"{result.height} bytes"
    proof = "*" if result.optimal else ""
    return f"{ratio}{proof}, {result.seconds:.3f} s, {result.peak_bytes / 1e6:.0f} MB"


def compare(workload: Path, args: argparse.Namespace) -> bool:
    """Print one row. Return whether polydev's plan is as low as every peer's, or fits."""
    limits = ["--time-limit", str(args.time_limit), "--threads", str(args.threads)]
    capacity = ["--capacity", str(args.capacity)] if args.capacity else []
    ours = measure([args.polydev, "plan", str(workload), "--json", *limits, *capacity])
    peers = [
        measure([sys.executable, __file__, str(workload), "--as-peer", name, *limits])
        for name in args.peers
    ]
    lower_bound = ours.lower_bound if isinstance(ours, Result) else 0
    cells = [cell(result, lower_bound) for result in (ours, *peers)]
    print("|", " | ".join([workload.stem, *cells]), "|", flush=True)
    heights = [peer.height for peer in peers if isinstance(peer, Result)]
    goal = args.capacity or min(heights, default=float("inf"))
    return isinstance(ours, Result) and ours.height <= goal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workloads", nargs="*", type=Path, help="plain CSV files: id,lower,upper,size")
    add("--random", nargs="+", type=int, default=[], metavar="N", help="add N random buffers")
    add("--polydev", default="target/release/polydev", help="the program to measure")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="name none to run polydev alone")
    add("--time-limit", type=float, default=3.0, metavar="SECONDS")
    add("--threads", type=int, default=2)
    add("--capacity", type=int, metavar="BYTES", help="for polydev only; the peers take none")
    add("--memory-gib", type=float, default=8.0, help="a planner fails beyond this address space")
    add("--as-peer", choices=PEERS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.workloads and not args.random:
        parser.error("name a workload, or use --random")
    if args.as_peer:
        run_peer(args.as_peer, args.workloads[0], args.time_limit, args.threads)
        return

    memory = int(args.memory_gib * GIB)
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    print("Height over the lower bound (* is proved optimal), time, and peak memory.\n")
    print("|", " | ".join(["Workload", "polydev", *args.peers]), "|")
    print("|---" * (2 + len(args.peers)) + "|")
    with tempfile.TemporaryDirectory() as folder:
        workloads = [*args.workloads, *generated(args.random, Path(folder))]
        lost = [workload.stem for workload in workloads if not compare(workload, args)]
    if lost:
        sys.exit(f"polydev failed, or was higher than a peer, on: {', '.join(lost)}")


if __name__ == "__main__":
    main()
