"""Adapts the parts of PyTorch that have no hook for an outside device. Others see no change."""

import warnings
from typing import Any

import torch
from torch import Tensor, _tensor_str
from torch.utils.dlpack import DLDeviceType

from ._patching import Function, replace, when_imported


def _is_ours(value: Any) -> bool:
    return isinstance(value, Tensor) and value.device.type == "polydev"


@replace(Tensor, "__dlpack_device__")
def _dlpack_device(original: Function, tensor: Tensor) -> Any:
    return (DLDeviceType.kDLExtDev, tensor.device.index) if _is_ours(tensor) else original(tensor)


@replace(_tensor_str, "_tensor_str")
def _print_with_one_download(original: Function, tensor: Tensor, indent: int) -> Any:
    if not _is_ours(tensor) or type(tensor) not in (Tensor, torch.nn.Parameter):
        return original(tensor, indent)
    edge = _tensor_str.PRINT_OPTS.edgeitems
    if tensor.numel() <= _tensor_str.PRINT_OPTS.threshold:
        return original(tensor.cpu(), indent)
    # One element beyond those that are shown stands for all that are left out.
    for dim, size in enumerate(tensor.shape):
        if size > 2 * edge + 1:
            tensor = torch.cat(
                [tensor.narrow(dim, 0, edge + 1), tensor.narrow(dim, size - edge, edge)], dim
            )
    with _tensor_str.printoptions(threshold=0):
        return original(tensor.cpu(), indent)


@when_imported("torch.nn.modules.transformer")
def _encoder(module: Any) -> None:
    """With `mask_check` off, an encoder would make a nested tensor and not ask whether it can."""

    @replace(module.TransformerEncoder, "_apply")
    def _(original: Function, encoder: Any, *args: Any, **kwargs: Any) -> Any:
        original(encoder, *args, **kwargs)
        encoder.mask_check |= any(map(_is_ours, encoder.parameters()))
        return encoder


@when_imported("torch._inductor.compile_fx")
def _compile(module: Any) -> None:
    has_warned = False

    @replace(module, "compile_fx")
    def _(original: Function, model: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal has_warned
        values = [node.meta.get("example_value") for node in model.graph.nodes]
        if not any(map(_is_ours, [*inputs, *values])):
            return original(model, inputs, *args, **kwargs)
        if not has_warned:
            has_warned = True
            warnings.warn(
                "torch.compile generates no code for polydev, so its ops run one by one",
                stacklevel=1,
            )
        return model.forward


def _can_fuse(parameters: list[Tensor], options: dict[str, Any]) -> bool:
    """Whether the fused step, which is one launch a tensor, can stand in for the foreach one."""
    refusals = ("has_complex", "has_sparse_grad", "differentiable", "capturable")
    return (
        not torch.compiler.is_compiling()
        and all(_is_ours(it) and type(it.data) is Tensor for it in parameters)
        and all(map(torch.is_floating_point, parameters))
        and not any(isinstance(it, Tensor) for it in options.values())
        and not any(map(options.get, refusals))
        and _has_kernels(parameters)
    )


def _has_kernels(parameters: list[Tensor]) -> bool:
    devices = {it.device for it in parameters}
    return all(torch.ops.polydev.runs_on_device("aten::_fused_adam_", it) for it in devices)


def _counted(fused: Function) -> Function:
    """Autograd must learn that the parameters have changed, which a fused step does not tell it."""

    def step(parameters: list[Tensor], *state: Any, **options: Any) -> None:
        fused(parameters, *state, **options)
        torch.autograd.graph.increment_version(parameters)

    return step


@when_imported("torch.optim.adam")
def _adam(module: Any) -> None:
    @replace(module, "_multi_tensor_adam")
    def _(original: Function, parameters: list[Tensor], *state: Any, **options: Any) -> None:
        fuses = _can_fuse(parameters, options)
        (_counted(module._fused_adam) if fuses else original)(parameters, *state, **options)


@when_imported("torch.optim.sgd")
def _sgd(module: Any) -> None:
    @replace(module, "_multi_tensor_sgd")
    def _(
        original: Function,
        parameters: list[Tensor],
        gradients: Any,
        velocities: Any,
        *rest: Any,
        **options: Any,
    ) -> None:
        # The fused step takes every parameter's first step at once.
        fuses = len({it is None for it in velocities}) < 2 and _can_fuse(parameters, options)
        (_counted(module._fused_sgd) if fuses else original)(
            parameters, gradients, velocities, *rest, **options
        )
