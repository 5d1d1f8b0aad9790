"""Times models on polydev, against the same models on the CPU.

    POLYDEV_DEVICE=opencl python benches/torch/models.py [--kernels] [WORKLOAD...]

With `--kernels` every op runs on the device, and without it every op is forced to fall back.

Unified memory is off, so any bouncing between host and device would show. Both sides use one
thread and take turns. A time is the process's CPU time, which counts the driver's threads too.
"""

import argparse
import copy
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import timm
import torch
import torch_polydev
import transformers

GPT2 = "openai-community/gpt2"
Workload = tuple[Any, torch.Tensor, Callable[[Any, torch.Tensor], torch.Tensor]]


def resnet() -> Workload:
    """ResNet-18 inference, batch 4"""
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    return model, torch.randn(4, 3, 224, 224), lambda model, images: model(images)


def minilm() -> Workload:
    """MiniLM-L6, batch 4 x 128"""
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return (
        model,
        torch.randint(30000, (4, 128)),
        lambda model, tokens: model(tokens).last_hidden_state,
    )


def forward() -> Workload:
    """GPT-2 forward, 64 tokens"""
    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    return model, torch.randint(50000, (1, 64)), lambda model, tokens: model(tokens).logits


def decode() -> Workload:
    """GPT-2 greedy decoding, 4 tokens"""
    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    options = {"max_new_tokens": 4, "min_new_tokens": 4, "do_sample": False, "pad_token_id": 50256}
    return (
        model,
        torch.randint(50000, (1, 8)),
        lambda model, tokens: model.generate(tokens, **options),
    )


def train() -> Workload:
    """ResNet-18 training step, batch 4"""
    model, images, _ = resnet()
    optimizers: dict[Any, torch.optim.Optimizer] = {}

    @torch.enable_grad()
    def step(model: Any, images: torch.Tensor) -> torch.Tensor:
        if model not in optimizers:
            optimizers[model] = torch.optim.AdamW(model.train().parameters(), lr=1e-5)
        labels = torch.arange(len(images), device=images.device)
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizers[model].step()
        optimizers[model].zero_grad()
        return loss.detach()

    return model, images, step


WORKLOADS = {it.__name__: it for it in (resnet, minilm, forward, decode, train)}


@torch.no_grad()
def measure(workload: Workload, rounds: int) -> tuple[float, float, float]:
    """The median seconds on the CPU and through polydev, and the median of the rounds' ratios."""
    model, inputs, run = workload
    models = {place: copy.deepcopy(model).eval().to(place) for place in ("cpu", "polydev")}

    def timed(place: str) -> tuple[float, torch.Tensor]:
        start = time.process_time()
        result = run(models[place], inputs.to(place)).cpu()
        torch.accelerator.synchronize()
        return time.process_time() - start, result

    torch.testing.assert_close(timed("polydev")[1], timed("cpu")[1], rtol=1e-3, atol=1e-3)
    torch_polydev.reset_report()
    pairs = [(timed("cpu")[0], timed("polydev")[0]) for _ in range(rounds)]
    cpu, ours = (statistics.median(times) for times in zip(*pairs, strict=True))
    return cpu, ours, statistics.median(ours / cpu for cpu, ours in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--kernels", action="store_true", help="force nothing to fall back")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(unknown)}")
    os.environ["POLYDEV_FORCE_FALLBACK"] = "" if arguments.kernels else "*"
    os.environ["POLYDEV_DISABLE"] = "unified-memory"
    torch.set_num_threads(1)
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"{torch_polydev.polydev.get_device_properties().id}, torch {torch.__version__}\n")
    print("| Work | CPU | polydev | Ratio | Bytes moved in a run |\n|---|---|---|---|---|")
    for name in arguments.workloads or WORKLOADS:
        cpu, ours, ratio = measure(WORKLOADS[name](), arguments.rounds)
        report = torch_polydev.report()
        assert not (report.fell_back if arguments.kernels else report.on_device), report
        moved = (report.bytes_uploaded + report.bytes_downloaded) // arguments.rounds
        times = f"{cpu * 1e3:.0f} ms | {ours * 1e3:.0f} ms"
        print(f"| {WORKLOADS[name].__doc__} | {times} | {ratio:.2f} | {moved} |")


if __name__ == "__main__":
    main()
