"""Whole models, through llama.cpp's own programs."""

import json
import re

import pytest
from llama import FOLDER, GPT2, ROOT, SCALED, SMOLLM, compile_program, complete, model, run

PROMPT, ANSWER = "Monday, Tuesday, Wednesday, Thursday", ", Friday"


def assert_answers(ran):
    assert (ran.returncode, ran.stdout.strip()) == (0, PROMPT + ANSWER), ran.stderr
    assert "polydev0 model buffer" in ran.stderr


def assert_is_placed_whole(ran):
    assert re.search(r"offloaded (\d+)/\1 layers", ran.stderr)
    splits = re.findall(r"splits = (\d+)", ran.stderr)
    assert splits
    assert max(map(int, splits)) <= 2


def assert_runs_every_layer(ran):
    assert_answers(ran)
    assert_is_placed_whole(ran)


@pytest.mark.parametrize("flash", ["on", "off"])
@pytest.mark.parametrize("weights", ["F16", "Q8_0", "Q4_0", "Q4_K_M"])
@pytest.mark.parametrize("name", [SMOLLM, GPT2])
@pytest.mark.parametrize("device", ["opencl", "wgpu"])
def test_every_layer_runs_on_the_device(device, name, weights, flash, full):
    if device == "wgpu" and (weights, flash) != ("Q4_K_M", "on") and not full:
        pytest.skip("lavapipe is slow; --full runs it")
    ran = complete(model(name, weights), PROMPT, "-fa", flash, device=device)
    assert_runs_every_layer(ran)
    assert bool(re.search("flash_attn += enabled", ran.stderr)) == (flash == "on")


def test_frequency_factors_stay_on_the_device():
    file = model(SCALED, "Q4_K_M")
    assert b"rope_freqs" in file.read_bytes()
    assert_runs_every_layer(complete(file, PROMPT, device="opencl"))


def test_the_cache_can_be_quantised():
    ran = complete(model(GPT2, "Q4_K_M"), PROMPT, "-ctk", "q8_0", "-ctv", "q5_1", device="opencl")
    assert_runs_every_layer(ran)


def test_some_layers_can_stay_on_the_cpu():
    assert_answers(complete(model(GPT2, "Q4_K_M"), PROMPT, "-ngl", 3, device="opencl"))


def test_an_operator_that_is_forced_off_the_device_still_writes_the_cache():
    variables = {"POLYDEV_FORCE_FALLBACK": "scatter,norm"}
    assert_answers(complete(model(GPT2, "Q4_K_M"), PROMPT, device="opencl", **variables))


def perplexity(name, *options, device):
    file, text = model(name, "Q4_K_M"), FOLDER / "source/CONTRIBUTING.md"
    options += ("-f", text, "--chunks", 4, "-ngl", 99, "-lv", 4)
    ran = run("llama-perplexity", "-m", file, *options, device=device)
    if device:
        assert_is_placed_whole(ran)
    return float(re.search(r"PPL = ([\d.]+)", ran.stdout + ran.stderr)[1])


@pytest.mark.parametrize("device", ["opencl", "wgpu"])
def test_the_perplexity_is_the_cpus(device, full, capsys):
    if device == "wgpu" and not full:
        pytest.skip("lavapipe is slow; --full runs it")
    ours, theirs = (perplexity(SMOLLM, "-c", 256, "-b", 256, device=it) for it in (device, None))
    with capsys.disabled():
        print(f"\nperplexity: {ours} on {device}, {theirs} on the CPU")
    assert ours == pytest.approx(theirs, rel=0.01)


def test_sequences_can_share_the_cache():
    apart, shared = (
        perplexity(GPT2, "-c", 64, "-b", 256, it, device="opencl") for it in ("-no-kvu", "-kvu")
    )
    assert shared == pytest.approx(apart, rel=0.001)


def test_a_plugin_with_only_a_matmul_gets_the_products(tmp_path):
    plugin, trace = tmp_path / "libexample.so", tmp_path / "trace.json"
    compile_program("cc", ROOT / "examples/plugin/example.c", plugin, "-shared", "-fPIC")
    variables = {"POLYDEV_PLUGINS": str(plugin), "POLYDEV_TRACE": str(trace)}
    assert_answers(complete(model(GPT2, "F32"), PROMPT, device="example", **variables))
    events = json.loads(trace.read_text())["traceEvents"]
    # Six layers have four each, and the logits one. The prompt is one pass, and a token another.
    assert sum(it["name"] == "matmul" for it in events) == 2 * (6 * 4 + 1)
