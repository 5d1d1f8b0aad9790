"""How a function becomes the rule of an op.

A rule gets all of the op's arguments but for its outputs, and returns its results as new tensors.
They are copied to where an `out` or in-place overload wants them. A rule declines by raising, and
the CPU's kernel then gives the result or the usual error.
"""

import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .._library import ops

Rule = TypeVar("Rule", bound=Callable[..., Any])
NARROW = (torch.float16, torch.bfloat16)
_REFUSALS = (ArithmeticError, AssertionError, LookupError, RuntimeError, TypeError, ValueError)

_library = torch.library.Library("polydev_rules", "DEF")
missing: list[str] = []
"""The overloads that have a rule, and that this release of torch lacks."""


def require(condition: object) -> None:
    if not condition:
        raise ValueError("the op was given arguments of the wrong type or shape")


def overload_named(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet, None), overload or "default", None)


def _signature(schema: torch.FunctionSchema) -> str:
    """The schema's arguments, without its outputs, defaults and marks of aliasing."""
    text = re.sub(r'\([a-z]!?\)|=(\[.*?\]|".*?"|[^,)]*)', "", str(schema))
    arguments = text[text.index("(") + 1 : text.index(") ->")].split(", ")
    outputs = sum(argument.is_out for argument in schema.arguments)
    return ", ".join(arguments[: len(arguments) - outputs]).removesuffix(", *")


def _entry(function: Callable[..., Any], name: str) -> Callable[..., list[Tensor | None] | None]:
    can_decline = torch._C._dispatch_has_computed_kernel_for_dispatch_key(f"aten::{name}", "CPU")
    is_in_place = name.partition(".")[0].endswith("_")

    def own(result: Tensor | None, args: tuple[Any, ...]) -> Tensor | None:
        if result is None or (is_in_place and result is args[0]):
            return result
        is_alias_of = torch._C._is_alias_of  # type: ignore[attr-defined]
        if any(isinstance(it, Tensor) and is_alias_of(it, result) for it in args):
            return result.clone(memory_format=torch.contiguous_format)
        return result.contiguous()

    def enter(*args: Any, **kwargs: Any) -> list[Tensor | None] | None:
        with torch._C.DisableTorchFunction():
            try:
                results = function(*args, **kwargs)
            except _REFUSALS as error:
                if not can_decline or str(error).startswith("polydev"):
                    raise
                return None
            return [own(it, args) for it in (results if isinstance(results, tuple) else [results])]

    return enter


def rule(*names: str) -> Callable[[Rule], Rule]:
    """Makes a function the rule of overloads such as `median.dim_values`."""

    def add(function: Rule) -> Rule:
        for name in names:
            if (overload := overload_named(name)) is None:
                missing.append(name)
                continue
            own_name = f"rule_{name.replace('.', '_')}"
            _library.define(f"{own_name}({_signature(overload._schema)}) -> Tensor?[]?")
            _library.impl(own_name, _entry(function, name), "CPU")
            ops.add_rule(name, own_name)
        return function

    return add


def widened(function: Callable[..., Any]) -> Callable[..., Any]:
    """Computes in float32 if the first argument is a narrower float, and rounds once."""

    @functools.wraps(function)
    def compute(first: Tensor, *args: Any, **kwargs: Any) -> Any:
        require(first.is_floating_point())
        if first.dtype not in NARROW:
            return function(first, *args, **kwargs)
        args = tree_map_only(Tensor, lambda it: it.float() if it.dtype in NARROW else it, args)
        results = function(first.float(), *args, **kwargs)
        return tree_map_only(
            Tensor, lambda it: it.to(first.dtype) if it.is_floating_point() else it, results
        )

    return compute


def counting(count: int, like: Tensor, dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.arange(count, dtype=dtype, device=like.device)
