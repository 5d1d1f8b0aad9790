"""What users of `torch.cuda` expect of tensors."""

import copy
import io
from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_polydev import force_fallback, polydev

from support import on

DTYPES = [
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(
        torch.float16,
        torch.bfloat16,
        torch.float32,
        torch.float64,
        torch.complex64,
        torch.complex128,
    ),
]


def same(actual: Any, expected: Any) -> None:
    torch.testing.assert_close(actual, expected, check_device=False)


def test_every_ordinary_dtype_moves_converts_and_computes(device: torch.device) -> None:
    for dtype in DTYPES:
        values = torch.arange(15).reshape(3, 5).to(dtype)
        moved = values.to(device, non_blocking=True)
        assert (moved.device, moved.dtype) == (device, dtype)
        same((moved + moved).t().contiguous(), (values + values).t())
        same(moved[1:, 1::2].to(torch.complex128), values[1:, 1::2].to(torch.complex128))
        assert moved[2, 3].item() == values[2, 3].item()


def test_a_write_through_a_view_reaches_its_base_from_either_side(device: torch.device) -> None:
    def scribble(base: torch.Tensor) -> torch.Tensor:
        base[1:, 3::2].mul_(2)
        with force_fallback("cos"):
            base[2].cos_()
        base.t()[5] = 7
        base.view(-1)[101:110].copy_(torch.arange(9))
        base.diagonal().add_(base[0, :9].clone())
        return base

    values = torch.randn(9, 31)
    same(scribble(values.to(device)), scribble(values))


def test_conjugate_and_negative_views_copy_their_values(device: torch.device) -> None:
    values = torch.randn(4, 4, dtype=torch.complex64)
    moved = values.to(device)
    same(moved.conj().cpu(), values.conj())
    same(moved.conj().imag.clone(), -values.imag)
    same(values.conj().to(device) @ moved.mH, values.conj() @ values.mH)


def test_resizing_keeps_contents_and_set_shares_a_storage(device: torch.device) -> None:
    first = torch.arange(4.0, device=device) + 1
    second = torch.empty(0, device=device).set_(first)  # type: ignore[call-overload]
    assert second.is_set_to(first)
    first.resize_(1000)[4:] = 9
    second += 1
    assert first[:6].tolist() == [2, 3, 4, 5, 9, 9]


def test_a_freed_storage_is_an_error(device: torch.device) -> None:
    values = torch.ones(8, device=device)
    values.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError):
        values + 1


def test_mixing_with_the_cpu_raises_except_for_scalars_and_indices(device: torch.device) -> None:
    here, there = torch.ones(2, 2), torch.ones(2, 2, device=device)
    mixes: list[Callable[[], Any]] = [
        lambda: here + there,
        lambda: there @ here,
        lambda: torch.cat([there, here]),
        lambda: torch.cos(there, out=here),
        lambda: torch.tensor(1.0).add_(there.sum()),
        lambda: nn.Conv1d(2, 1, 1)(there),
    ]
    for mix in mixes:
        with pytest.raises(RuntimeError, match=r"same device|should be the same"):
            mix()
    assert (there * torch.tensor(3.0))[torch.tensor([1])].tolist() == [[3, 3]]


def test_a_seed_gives_the_cpus_numbers_and_leaves_its_generator_alone(device: torch.device) -> None:
    def draw(place: torch.device | str) -> list[torch.Tensor]:
        noise = torch.randn(20, device=place)
        return [noise, torch.randperm(9, device=place), nn.functional.dropout(noise)]

    torch.manual_seed(5)
    state, cpu_state = polydev.get_rng_state(), torch.get_rng_state()
    first = draw(device)
    assert torch.equal(torch.get_rng_state(), cpu_state)
    same(first, draw("cpu"))
    polydev.set_rng_state(state)
    same(draw(device), first)
    same(torch.randn(20, device=device, generator=torch.Generator(device).manual_seed(5)), first[0])


def test_save_and_load_keep_devices_and_sharing(device: torch.device) -> None:
    base = torch.arange(12.0, device=device) * 2
    file = io.BytesIO()
    torch.save({"base": base, "view": base[3:]}, file)
    loaded = torch.load(io.BytesIO(file.getvalue()))
    loaded["view"].zero_()
    assert loaded["base"].device == device
    assert loaded["base"].tolist() == [0, 2, 4] + [0] * 9
    same(torch.load(io.BytesIO(file.getvalue()), map_location="cpu")["base"], base)
    same(copy.deepcopy(base), base)


@on("host", "wgpu")
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (torch.optim.SGD, {"momentum": 0.9}),
        (torch.optim.AdamW, {}),
        (torch.optim.Adam, {"fused": True}),
    ],
)
def test_optimizers_step_as_on_the_cpu(
    device: torch.device, kind: Any, options: dict[str, Any]
) -> None:
    def fit(model: nn.Module, inputs: torch.Tensor) -> Any:
        optimizer = kind(model.parameters(), lr=0.01, **options)
        for _ in range(3):
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
        return model.state_dict()

    model, inputs = nn.Sequential(nn.Linear(5, 7), nn.Tanh(), nn.Linear(7, 2)), torch.randn(6, 5)
    same(fit(copy.deepcopy(model).to(device), inputs.to(device)), fit(model, inputs))


@on("host", "wgpu")
@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_recurrent_layers_match_the_cpu(device: torch.device, kind: Any) -> None:
    def run(layer: nn.Module, inputs: torch.Tensor) -> Any:
        outputs = layer(inputs)[0]
        with torch.inference_mode():
            inferred = layer(inputs)[0]
        return outputs, inferred, torch.autograd.grad(outputs.sum(), list(layer.parameters()))

    layer, inputs = kind(3, 4, num_layers=2), torch.randn(5, 2, 3)
    same(run(copy.deepcopy(layer).to(device), inputs.to(device)), run(layer, inputs))


@on("host", "wgpu")
@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@torch.no_grad()
def test_a_padded_transformer_encoder_needs_no_nested_tensors(device: torch.device) -> None:
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    inputs, padding = torch.randn(2, 4, 8), torch.arange(4) >= torch.tensor([[3], [4]])
    expected = model(inputs, src_key_padding_mask=padding)
    same(
        model.to(device)(inputs.to(device), src_key_padding_mask=padding.to(device))[~padding],
        expected[~padding],
    )


@on("wgpu")
def test_checkpointing_replays_dropout(device: torch.device) -> None:
    ones = torch.ones(99, device=device, requires_grad=True)
    kept = checkpoint(nn.functional.dropout, ones, use_reentrant=False)
    kept.sum().backward()
    same(ones.grad, kept)


@on("wgpu")
def test_forward_mode_autograd_works(device: torch.device) -> None:
    values = torch.randn(5, device=device)
    same(torch.func.jvp(lambda x: x * values, (values,), (torch.ones_like(values),))[1], values)


@on("wgpu")
def test_autocast_lowers_products_and_gradients_can_be_scaled(device: torch.device) -> None:
    layer, scaler = nn.Linear(4, 4).to(device), torch.amp.GradScaler("polydev", init_scale=4)
    with torch.autocast("polydev", torch.bfloat16):
        outputs = layer(torch.ones(1, 4, device=device))
        assert (outputs.dtype, outputs.softmax(1).dtype) == (torch.bfloat16, torch.float32)
    scaler.scale(outputs.sum()).backward()
    scaler.step(torch.optim.SGD(layer.parameters()))
    same(layer.bias.grad, torch.ones(4))
