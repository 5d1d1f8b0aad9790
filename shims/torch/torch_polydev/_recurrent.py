"""The LSTM and GRU cells that PyTorch expects of an accelerator. The CPU has none."""

import torch
from torch import Tensor

_library = torch.library.Library("aten", "IMPL")


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


def _lstm_cell(
    inputs: Tensor,
    hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    admit, keep, candidate, emit = (
        _biased(inputs, input_bias) + _biased(hidden, hidden_bias)
    ).chunk(4, 1)
    cell = keep.sigmoid() * cell + admit.sigmoid() * candidate.tanh()
    return emit.sigmoid() * cell.tanh(), cell, inputs.new_empty(0)


def _gru_cell(
    inputs: Tensor,
    hidden: Tensor,
    state: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    input_reset, input_update, input_new = _biased(inputs, input_bias).chunk(3, 1)
    hidden_reset, hidden_update, hidden_new = _biased(hidden, hidden_bias).chunk(3, 1)
    new = (input_new + (input_reset + hidden_reset).sigmoid() * hidden_new).tanh()
    return new + (input_update + hidden_update).sigmoid() * (state - new), inputs.new_empty(0)


def register() -> None:
    """Above autograd too, so that it differentiates the steps and needs no workspace."""
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        _library.impl("_thnn_fused_lstm_cell", _lstm_cell, key)
        _library.impl("_thnn_fused_gru_cell", _gru_cell, key)
