"""llama.cpp's tokens a second through polydev, beside those through one of its own backends.

    POLYDEV_DEVICE=opencl python benches/ggml/tokens.py libggml-polydev.so llama-bench model.gguf

The baseline is the same llama-bench without polydev, or another that `--baseline` names. The two
take turns, and each run follows llama-bench's own warm-up.
"""

import argparse
import json
import os
import statistics
import subprocess


def rates(program: str, options: list[str], variables: dict[str, str]) -> tuple[str, list[float]]:
    """What ran, and its tokens a second for the prompt and for generation."""
    command = [program, *options, "-ngl", "99", "-r", "1", "-o", "json"]
    printed = subprocess.check_output(
        command, env=os.environ | variables, stderr=subprocess.DEVNULL
    )
    rows = json.loads(printed)
    return rows[0]["gpu_info"] or rows[0]["cpu_info"], [row["avg_ts"] for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("library", "program", "model"):
        parser.add_argument(name)
    parser.add_argument("--baseline", help="another build of llama-bench")
    parser.add_argument("--prompt", default="512", help="its length in tokens")
    parser.add_argument("--tokens", default="128", help="how many to generate")
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()
    os.environ.pop("GGML_BACKEND_PATH", None)
    options = ["-m", given.model, "-p", given.prompt, "-n", given.tokens, "-t", str(os.cpu_count())]

    rounds = []
    for _ in range(given.rounds):
        baseline, theirs = rates(given.baseline or given.program, options, {})
        device, ours = rates(given.program, options, {"GGML_BACKEND_PATH": given.library})
        rounds.append(list(zip(theirs, ours, strict=True)))
    print(f"| Tokens a second | {baseline} | polydev on {device} | Ratio |\n|---|---|---|---|")
    for name, pairs in zip(("prompt", "generation"), zip(*rounds, strict=True), strict=True):
        rows = [(their, our, our / their) for their, our in pairs]
        medians = (f"{statistics.median(it):.3g}" for it in zip(*rows, strict=True))
        print(f"| {name} | {' | '.join(medians)} |")


if __name__ == "__main__":
    main()
