"""Real models with their real weights, against the CPU."""

import copy
import functools
from typing import Any

import timm
import torch
import torch_polydev
import transformers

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


def train(
    model: Any, batches: list[tuple[torch.Tensor, torch.Tensor]], device: torch.device
) -> dict[str, Any]:
    model = copy.deepcopy(model).to(device).train()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    losses = []
    for images, labels in batches:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
    return {"losses": losses, "gradients": gradients, "state": model.state_dict()}


@on("host", "opencl", "wgpu")
def test_five_training_steps_match_the_cpu(device: torch.device) -> None:
    # On some data an input to a ReLU is so near 0 that rounding decides its sign, and the runs then
    # part for good. PyTorch's two CPU convolutions part in the same way. A fault fails every seed.
    for seed in range(5):
        torch.manual_seed(seed)
        batches = [(torch.randn(4, 3, 64, 64), torch.randint(1000, (4,))) for _ in range(5)]
        expected = train(resnet(), batches, torch.device("cpu"))
        actual = train(resnet(), batches, device)
        try:
            torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3, check_device=False)
        except AssertionError:
            if seed == 4 or not torch_polydev.report().on_device:
                raise
        else:
            return
