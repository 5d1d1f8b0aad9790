"""llama.cpp's programs, and models for them, in the folder that `setup` has filled."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
FOLDER = Path(os.environ["POLYDEV_TEST_LLAMA_CPP"])
LIBRARY = FOLDER / "polydev/libggml-polydev.so"
SMOLLM, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"

# The same with frequency factors, as Llama 3 has them.
SCALED = f"{SMOLLM}+scaled"


def run(
    program: str | Path, *arguments: object, device: str | None, **variables: str
) -> subprocess.CompletedProcess[str]:
    """Runs a program with polydev on `device`, or without polydev."""
    backend = {"GGML_BACKEND_PATH": str(LIBRARY), "POLYDEV_DEVICE": device} if device else {}
    variables["LD_PRELOAD"] = f"{FOLDER}/flush_log.so {variables.get('LD_PRELOAD', '')}"
    return subprocess.run(
        [FOLDER / "build/bin" / program, *map(str, arguments)],
        env=os.environ | backend | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )


def complete(
    file: Path, prompt: str, *arguments: object, device: str, **variables: str
) -> subprocess.CompletedProcess[str]:
    """Generates two tokens greedily, and logs how the model was placed."""
    options = ["-p", prompt, "-n", 2, "-c", 256, "--temp", 0, "-no-cnv", "--no-warmup", "-lv", 4]
    options += ["-ngl", 99, *arguments]
    return run("llama-completion", "-m", file, *options, device=device, **variables)


def compile_program(compiler: str, source: Path, output: Path, *options: str) -> None:
    headers = f"-I{ROOT}/backends/plugin/include"
    subprocess.run([compiler, "-O2", headers, source, "-o", output, *options], check=True)


def _convert(name: str, to: Path) -> None:
    import transformers

    # Saving it again drops the masks in GPT-2's file, which the converter refuses.
    with tempfile.TemporaryDirectory() as folder:
        original = name.partition("+")[0]
        loaded = transformers.AutoModelForCausalLM.from_pretrained(original)
        if name == SCALED:
            factors = {"factor": 2.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
            scaling = {"rope_type": "llama3", "original_max_position_embeddings": 4096, **factors}
            loaded.config.rope_parameters |= scaling
        loaded.save_pretrained(folder)
        transformers.AutoTokenizer.from_pretrained(original).save_pretrained(folder)
        script = FOLDER / "source/convert_hf_to_gguf.py"
        command = [sys.executable, str(script), folder, "--outtype=f32", f"--outfile={to}"]
        subprocess.run(command, check=True)


def model(name: str, weights: str) -> Path:
    """A model from Hugging Face as a file, with weights of a type such as `Q4_K_M`."""
    path = FOLDER / "models" / f"{name.partition('/')[2]}-{weights}.gguf"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        partial = path.with_suffix(".partial")
        if weights == "F32":
            _convert(name, partial)
        else:
            source = model(name, "F32")
            run("llama-quantize", source, partial, weights, device=None).check_returncode()
        partial.rename(path)
    return path
