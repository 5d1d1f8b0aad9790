"""The device kernels on what OpInfo misses: sizes past a tile, odd offsets, NaN and bad input."""

from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.nn import functional as F

from support import floats_that_fell_back, on

pytestmark = on("opencl", "opencl-unified", "wgpu", "cuda")

INF, NAN = float("inf"), float("nan")
EDGES = torch.tensor(
    [0, 1e-20, 1e-3, 0.14, 0.16, 0.39, 0.41, 1, 2.5, 11, 87, 89, 200, 1e15, INF, NAN]
)
EDGES = torch.cat([EDGES, -EDGES])

Case = tuple[Callable[..., Any], list[tuple[int, ...]]]
CASES: dict[str, Case] = {
    "broadcast": (lambda a, b: torch.addcmul(a, a.t()[:, :1].t(), b, value=2), [(70, 33), (70, 1)]),
    "strided copy": (
        lambda a: a.permute(3, 0, 4, 2, 1)[1:, :, ::2].contiguous(),
        [(3, 4, 5, 6, 7)],
    ),
    "mask": (lambda a: torch.where((a > 0)[1:, 3:], a[1:, 3:], -INF), [(9, 71)]),
    "comparison into a view": (lambda a: torch.lt(a[:5], 0, out=(a > 0)[3:8])._base, [(99,)]),
    "cat": (lambda a, b: torch.cat([a, b.t(), a[:, :0]], 1), [(5, 67), (3, 5)]),
    "long mean": (lambda a: (a + 1).mean(), [(300_001,)]),
    "long sum of columns": (lambda a: a.sum((0, 2)) / 100, [(70, 3, 131)]),
    "extremes": (lambda a: (a.amax(1), a[:, 1:].min(), a.std(0), a.norm(dim=1)), [(37, 131)]),
    "matmul": (
        lambda a, b, c: torch.addmm(c, a.t(), b[1:], alpha=0.5, beta=2),
        [(67, 45), (68, 97), (97,)],
    ),
    "deep matmul": (lambda a, b: a @ b / 100, [(2, 70_000), (70_000, 3)]),
    "batched matmul": (lambda a, b: a @ b.mT, [(2, 3, 33, 17), (3, 35, 17)]),
    "longest row": (lambda a: (a.log_softmax(0), F.layer_norm(a, a.shape)), [(349_000,)]),
    "largest window": (lambda a: (F.avg_pool2d(a, 179), F.max_pool2d(a, 179)), [(1, 180, 179)]),
    "softmax": (lambda a: (a.softmax(1), (a * 50).log_softmax(2)), [(3, 70, 41)]),
    "layer norm": (
        lambda a, w, b: F.layer_norm(a[1:] + 10, (131,), w, b),
        [(7, 131), (131,), (131,)],
    ),
    "batch norm": (
        lambda a, m, v: (
            F.batch_norm(a, m, v.abs_(), training=True),
            F.batch_norm(a, m, v, m, v),
            m,
            v,
        ),
        [(5, 3, 31, 33), (3,), (3,)],
    ),
    "convolution": (
        lambda a, w, b: F.conv2d(a, w, b, (2, 1), (1, 2), (1, 2), 2),
        [(2, 6, 9, 11), (70, 3, 3, 2), (70,)],
    ),
    "transposed convolution": (
        lambda a, w: F.conv_transpose2d(a, w, None, (2, 3), (3, 0), (1, 2), 2, (1, 2)),
        [(2, 6, 9, 5), (6, 20, 3, 2)],
    ),
    "channels last": (
        lambda a, w: F.conv2d(a.permute(0, 3, 1, 2), w).relu_(),
        [(2, 7, 8, 3), (5, 3, 3, 3)],
    ),
    "max pool": (
        lambda a: F.max_pool2d(a, 3, 2, 1, 2, ceil_mode=True, return_indices=True),
        [(2, 3, 12, 9)],
    ),
    "average pools": (
        lambda a: (
            [F.avg_pool2d(a, 3, 2, 1, True, it) for it in (True, False)]
            + [F.adaptive_avg_pool2d(a, (5, 4))]
        ),
        [(3, 12, 9)],
    ),
    "embedding": (
        lambda a: F.embedding(torch.tensor([[4, 0], [1, 4]], device=a.device), a[1:]),
        [(6, 67)],
    ),
    "attention": (
        lambda q, k: F.scaled_dot_product_attention(q, k, k, q[..., :5] > 1),
        [(2, 2, 7, 8), (2, 2, 5, 8)],
    ),
}


def matches_on_the_device(
    op: Callable[..., Any], inputs: list[Tensor], device: torch.device, atol: float
) -> None:
    actual = op(*(tensor.to(device) for tensor in inputs))
    assert floats_that_fell_back() == []
    expected = op(*(tensor.clone() for tensor in inputs))
    torch.testing.assert_close(
        actual, expected, rtol=2e-5, atol=atol, equal_nan=True, check_device=False
    )


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_matches_the_cpu(device: torch.device, name: str) -> None:
    op, shapes = CASES[name]
    matches_on_the_device(op, [torch.randn(shape) for shape in shapes], device, atol=2e-5)


@pytest.mark.parametrize(
    "name", ["exp", "log", "tanh", "sigmoid", "erf", "sqrt", "rsqrt", "relu", "sign", "amax"]
)
def test_edge_values_give_the_cpus_results(device: torch.device, name: str) -> None:
    op = (lambda a: a.view(-1, 2).amax(1)) if name == "amax" else getattr(torch, name)
    matches_on_the_device(op, [EDGES], device, atol=1e-30)


def test_nan_compares_and_spreads_as_on_the_cpu(device: torch.device) -> None:
    def pairs(a: Tensor, b: Tensor) -> list[Tensor]:
        rows = torch.stack(torch.broadcast_tensors(a, b), -1)
        return [
            a == b,
            a != b,
            a < b,
            a >= b,
            torch.minimum(a, b),
            a**b,
            rows.softmax(-1),
            F.max_pool1d(rows, 2),
        ]

    matches_on_the_device(pairs, [EDGES, EDGES[:, None]], device, atol=1e-30)


def test_constant_rows_huge_values_and_whole_powers_come_out_right(device: torch.device) -> None:
    constant = torch.full((1, 768), 3.3, device=device)
    assert F.layer_norm(constant, [768], eps=1e-12).abs().max().item() == 0
    huge = torch.randn(1000) * 1e19 + 1e20
    assert huge.to(device).std().item() == pytest.approx(huge.double().std().item(), rel=1e-5)
    powers = 10 ** torch.arange(1.0, 5).to(device)
    assert powers.floor().tolist() == [10, 100, 1000, 10000]
    assert floats_that_fell_back() == []


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_a_convolutions_gradients_match_the_cpu(
    device: torch.device, transposed: bool, axes: int
) -> None:
    def gradients(x: Tensor, weight: Tensor, bias: Tensor) -> Any:
        geometry = [2] * axes, [1] * axes, [1] * axes, transposed, [int(transposed)] * axes, 2
        y = torch.ops.aten.convolution(x, weight, bias, *geometry)
        return y, torch.ops.aten.convolution_backward(y, x, weight, [4], *geometry, [True] * 3)

    shapes = [(2, 4, *[5] * axes), (4, 2, *[3] * axes), (4,)]
    matches_on_the_device(gradients, [torch.randn(it) / 4 for it in shapes], device, atol=2e-5)


def test_integers_convert_on_the_device(device: torch.device) -> None:
    whole = torch.tensor([0, -1, 7, -(2**31), 2**31, 2**32 - 1, 3 << 40, -(3 << 40), 2**63 - 1])
    matches_on_the_device(lambda a, b: (a.float(), b.float()), [whole, whole.int()], device, atol=0)


def test_bad_arguments_raise_the_cpus_errors(device: torch.device) -> None:
    a = torch.ones(2, 3, device=device)
    mistakes: list[tuple[str, Callable[[], Any]]] = [
        ("out of range", lambda: F.embedding(torch.tensor([2], device=device), a)),
        ("cannot be multiplied", lambda: torch.mm(a, a, out=torch.empty(2, 3, device=device))),
        ("must match the size", lambda: torch.add(a, a.t().clone(), out=a)),
        ("single memory location", lambda: a[:1].expand(2, 3).add_(1)),
        ("single memory location", lambda: a.view(-1)[1:].add_(a.view(-1)[:-1])),
        ("doesn't match the broadcast shape", lambda: a[0].masked_fill_(a > 0, 5)),
        ("Kernel size can't be greater", lambda: F.conv1d(a, torch.ones(1, 2, 4, device=device))),
        ("overflow", lambda: a.fill_(1e300)),
    ]
    for message, mistake in mistakes:
        with pytest.raises((RuntimeError, IndexError), match=message):
            mistake()
    assert a.tolist() == [[1, 1, 1], [1, 1, 1]]


def test_a_mistake_that_only_the_device_sees_raises_at_the_next_wait(device: torch.device) -> None:
    table, zero = torch.ones(2, 3, device=device), torch.zeros(1, dtype=torch.int64, device=device)
    mistakes: list[tuple[type[Exception], str, Callable[[], Tensor]]] = [
        (IndexError, "out of range .*aten::embedding", lambda: F.embedding(zero + 2, table)),
        (IndexError, "aten::index", lambda: table[zero, zero + 3]),
        (IndexError, "nll_loss", lambda: F.cross_entropy(table[:1], zero - 1)),
        (RuntimeError, "ZeroDivisionError", lambda: (zero + 1) // zero),
    ]
    for kind, message, mistake in mistakes:
        for wait in (Tensor.cpu, lambda _: torch.accelerator.synchronize()):
            result = mistake()
            with pytest.raises(kind, match=message):
                wait(result)
    assert table[zero - 2].tolist() == [[1, 1, 1]]
