"""Real models with their real weights, against the CPU."""

import copy
import functools
import gc
from collections import deque
from typing import Any

import timm
import torch
import torch_polydev
import transformers
from torch import nn

from support import floats_that_fell_back, on

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DISTILGPT2 = "distilbert/distilgpt2"


@functools.cache
def resnet() -> Any:
    return timm.create_model("resnet18.a1_in1k", pretrained=True).eval()


@on("opencl", "wgpu", "cuda")
@torch.no_grad()
def test_resnet_infers_on_the_device(device: torch.device, backend: str, full: bool) -> None:
    side = 224 if full and backend != "cuda" else 64
    images = torch.randn(2, 3, side, side)
    logits = copy.deepcopy(resnet()).to(device)(images.to(device))
    assert floats_that_fell_back() == []
    assert torch_polydev.report().bytes_downloaded == 0
    torch.testing.assert_close(logits.cpu(), resnet()(images), rtol=1e-4, atol=1e-4)


@torch.no_grad()
def test_a_model_that_has_run_holds_its_weights_once(device: torch.device) -> None:
    def held() -> int:
        polydev = torch_polydev.polydev
        return polydev.memory_allocated() + polydev.host_memory_allocated()

    gc.collect()
    before, model = held(), copy.deepcopy(resnet()).to(device)
    weights = sum(it.nbytes for it in model.state_dict().values())
    for _ in range(2):
        model(torch.randn(1, 3, 32, 32).to(device))
        saved = {name: it.cpu() for name, it in model.state_dict().items()}
        assert weights <= held() - before <= 1.1 * weights
        model.load_state_dict(saved)


@on("opencl", "wgpu")
@torch.no_grad()
def test_minilm_infers_on_the_device(device: torch.device) -> None:
    model = transformers.AutoModel.from_pretrained(MINILM)
    sentences = [
        "A short one.",
        "This sentence is longer, so that the other one needs padding and a mask.",
    ]
    tokens = transformers.AutoTokenizer.from_pretrained(MINILM)(
        sentences, padding=True, return_tensors="pt"
    )
    expected = model(**tokens)
    actual = model.to(device)(**tokens.to(device))
    assert floats_that_fell_back() == []
    torch.testing.assert_close(
        dict(actual), dict(expected), rtol=1e-4, atol=1e-4, check_device=False
    )


@on("opencl", "wgpu")
def test_distilgpt2_generates_the_same_tokens(device: torch.device, full: bool) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(DISTILGPT2)
    prompt = transformers.AutoTokenizer.from_pretrained(DISTILGPT2)(
        "The capital of France is", return_tensors="pt"
    )
    options = {
        "max_new_tokens": 20 if full else 4,
        "do_sample": False,
        "pad_token_id": model.config.eos_token_id,
    }
    expected = model.generate(**prompt, **options)
    assert model.to(device).generate(**prompt.to(device), **options).tolist() == expected.tolist()
    assert "addmm" in torch_polydev.report().on_device


def test_moving_a_model_keeps_its_parameters_and_their_ties(device: torch.device) -> None:
    config = transformers.GPT2Config(vocab_size=32, n_embd=8, n_layer=1, n_head=1)
    model: Any = transformers.GPT2LMHeadModel(config)
    parameters = list(model.parameters())
    values = [parameter.detach().clone() for parameter in parameters]
    for target in (device, torch.device("cpu"), device):
        model.to(target)
        assert model.lm_head.weight is model.transformer.wte.weight
        assert [id(it) for it in model.parameters()] == [id(it) for it in parameters]
        assert {it.device for it in parameters} == {target}
        torch.testing.assert_close(parameters, values, check_device=False, rtol=0, atol=0)
    with torch.inference_mode():
        assert model.cpu().to(device).lm_head.weight is model.transformer.wte.weight


Batches = list[tuple[torch.Tensor, torch.Tensor]]


def train(model: Any, batches: Batches) -> dict[str, torch.Tensor]:
    """The losses, the last gradients and the final state, by name and in float64 on the CPU."""
    like = next(model.train().parameters())
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    losses = []
    for images, labels in batches:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(images.to(like)), labels.to(like.device))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    results = {"losses": torch.tensor(losses, dtype=torch.float64), **model.state_dict()}
    results |= {f"{name}.grad": parameter.grad for name, parameter in model.named_parameters()}
    return {name: result.cpu().double() for name, result in results.items()}


def error_in_training(batches: Batches, device: torch.device) -> float:
    """The largest relative error of any result, against the same steps in float64.

    Where an input to a ReLU is within rounding of 0, two runs take different sides, and their
    gradients soon differ by a third. So the float64 run takes the sides that the other one took.
    """
    inputs: deque[torch.Tensor] = deque()

    def note(_: nn.Module, args: tuple[torch.Tensor]) -> None:
        inputs.append(args[0].detach().to("cpu", copy=True))

    def follow(layer: nn.Module, args: tuple[torch.Tensor], _: torch.Tensor) -> torch.Tensor:
        exact, theirs = args[0], inputs.popleft()
        if isinstance(layer, nn.ReLU):
            return exact * (theirs > 0)
        places = nn.functional.max_pool2d(theirs, 3, stride=2, padding=1, return_indices=True)[1]
        return exact.flatten(2).gather(2, places.flatten(2)).view(places.shape)

    model, reference = copy.deepcopy(resnet()).to(device), copy.deepcopy(resnet()).double()
    for layer, twin in zip(model.modules(), reference.modules(), strict=True):
        if isinstance(layer, nn.ReLU | nn.MaxPool2d):
            layer.register_forward_pre_hook(note)
            twin.register_forward_hook(follow)
            twin.inplace = False
    actual, expected = train(model, batches), train(reference, batches)
    errors = [(actual[name] - exact).norm() / exact.norm() for name, exact in expected.items()]
    return float(torch.stack(errors).max())


@functools.cache
def training_batches(seed: int) -> tuple[Batches, float]:
    """Five batches, and the error of the CPU's own float32 on them."""
    torch.manual_seed(seed)
    batches = [(torch.randn(4, 3, 64, 64), torch.randint(1000, (4,))) for _ in range(5)]
    return batches, error_in_training(batches, torch.device("cpu"))


@on("host", "opencl", "wgpu")
def test_five_training_steps_are_as_accurate_as_on_the_cpu(
    device: torch.device, full: bool
) -> None:
    for seed in range(5 if full else 1):
        batches, cpu_error = training_batches(seed)
        assert cpu_error < 1e-3
        # Sums in another order round differently, and not by the same amount.
        assert error_in_training(batches, device) <= 2 * cpu_error
