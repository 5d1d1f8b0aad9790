"""Where ops ran, and the switches that change that."""

import operator
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from ._library import ops


@dataclass(frozen=True)
class OpReport:
    """The calls of one op."""

    on_device: int = 0
    fell_back: int = 0
    fell_back_on_floats: int = 0
    """Those that fell back and had floating-point elements to work on."""
    declined: int = 0
    """Those of them that the op's kernel did not take, though all was float32 and none empty."""
    compared: int = 0
    largest_difference: float = 0.0
    """Between the device and the CPU, over the calls that autocompare has `compared`."""


@dataclass(frozen=True)
class Report:
    """What has happened since the last `reset_report()`. It prints as a table."""

    ops: dict[str, OpReport]
    bytes_uploaded: int
    bytes_downloaded: int
    downloads: int = 0
    launches: int = 0
    new_kernels: int = 0
    """Those that were compiled, or loaded from polydev's cache."""

    @property
    def on_device(self) -> dict[str, int]:
        """The ops that ran a device kernel, and how often."""
        return {name: op.on_device for name, op in self.ops.items() if op.on_device}

    @property
    def fell_back(self) -> dict[str, int]:
        """The ops that ran on the CPU, and how often."""
        return {name: op.fell_back for name, op in self.ops.items() if op.fell_back}

    def __str__(self) -> str:
        width = max(map(len, ["op", *self.ops]))
        lines = [f"{'op':{width}}  on device  fell back"]
        for name, op in self.ops.items():
            difference = f"  differs by up to {op.largest_difference:.3g}" if op.compared else ""
            lines.append(f"{name:{width}}  {op.on_device:9}  {op.fell_back:9}{difference}")
        moved = f"uploaded {self.bytes_uploaded:,} bytes, downloaded {self.bytes_downloaded:,}"
        return "\n".join([*lines, f"kernel launches: {self.launches:,}", moved])


_totals_at_reset = ops.totals()
_forced: list[str] = []
_compared: list[str] = []


def report() -> Report:
    """The ops that ran on a device, those that fell back, and the bytes moved."""
    overloads: dict[str, list[list[float]]] = {}
    for name, row in zip(*ops.tallies(), strict=True):
        if any(row):
            overloads.setdefault(name, []).append(row)
    merged = {}
    for name, rows in sorted(overloads.items()):
        *counts, differences = zip(*rows, strict=True)
        on_device, fell_back, on_floats, declined, compared = (
            int(sum(column)) for column in counts
        )
        merged[name] = OpReport(
            on_device, fell_back, on_floats, declined, compared, max(differences)
        )
    return Report(merged, *map(operator.sub, ops.totals(), _totals_at_reset))


def reset_report() -> None:
    """Starts the report again from nothing."""
    ops.reset_tallies()
    _totals_at_reset[:] = ops.totals()


def device_ops() -> list[str]:
    """The ops that can run on the device, by the names that the report uses."""
    return sorted({name.removeprefix("aten::").partition(".")[0] for name in ops.kernel_names()})


@contextmanager
def _adding(active: list[str], patterns: tuple[str, ...]) -> Iterator[None]:
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise TypeError(f"a pattern is a string such as 'conv*', not {pattern!r}")
    active.extend(patterns)
    ops.set_patterns(_forced, _compared)
    try:
        yield
    finally:
        for pattern in patterns:
            active.remove(pattern)
        ops.set_patterns(_forced, _compared)


def force_fallback(*patterns: str) -> AbstractContextManager[None]:
    """Within this block, ops whose names match run on the CPU, in every thread."""
    return _adding(_forced, patterns)


def autocompare(*patterns: str) -> AbstractContextManager[None]:
    """Within this block, the kernels of matching ops are compared with the CPU, in every thread."""
    return _adding(_compared, patterns)
