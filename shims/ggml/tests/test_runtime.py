"""Loading, memory, copies, and devices that fail."""

import re
import sys

import pytest
from llama import FOLDER, GPT2, ROOT, SMOLLM, compile_program, complete, model, run


def devices(device, **variables):
    ran = run("llama-completion", "--list-devices", device=device, **variables)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout + ran.stderr


def test_it_reports_the_name_and_the_free_memory():
    listed = devices("opencl", POLYDEV_MEMORY_LIMIT="300MiB")
    assert re.search(r"polydev0: \w.* \(opencl:0\) \(300 MiB, 300 MiB free\)", listed)
    assert re.search(r"\(cuda:0\) \(4096 MiB, 40\d\d MiB free\)", devices("cuda"))


@pytest.mark.parametrize(
    ("device", "reason"), [("host", "runs its own CPU code"), ("opencl:9", "opencl:9")]
)
def test_it_says_why_it_offers_no_device(device, reason):
    listed = devices(device)
    assert "polydev0" not in listed
    assert reason in listed


@pytest.mark.parametrize(
    ("function", "difference"),
    [("ggml_version(void)", "is version 0.1"), ("ggml_op_name(int op)", "has other ops")],
)
def test_another_ggml_is_refused(function, difference, tmp_path):
    (tmp_path / "other.c").write_text(f'const char* {function} {{ return "0.1"; }}')
    compile_program("cc", tmp_path / "other.c", tmp_path / "other.so", "-shared", "-fPIC")
    listed = devices("opencl", LD_PRELOAD=str(tmp_path / "other.so"))
    assert "polydev0" not in listed
    assert f"this program's ggml {difference}; run shims/ggml/build" in listed


def test_the_build_refuses_another_folder(tmp_path):
    ran = run(ROOT / "shims/ggml/build", tmp_path, tmp_path / "out", device=None)
    assert (ran.returncode, "is not llama.cpp's source tree" in ran.stderr) == (2, True)


@pytest.mark.parametrize("device", ["opencl", "wgpu", "cuda"])
def test_copies_and_events_keep_their_order(device, tmp_path):
    libraries = FOLDER / "build/bin"
    options = [f"-I{FOLDER}/source/ggml/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    source = ROOT / "shims/ggml/tests/copies.cpp"
    compile_program("c++", source, tmp_path / "copies", *options, "-lggml", "-lggml-base")
    ran = run(tmp_path / "copies", device=device, POLYDEV_DISABLE="unified-memory")
    host_buffer = "none" if device == "wgpu" else "polydev_pinned"
    assert (ran.returncode, ran.stdout.strip()) == (0, host_buffer), ran.stderr


def test_weights_are_held_once():
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"
    )

    def peak(file):
        command = [FOLDER / "build/bin/llama-completion", "-m", file, "-p", "a", "-n", 1, "-c", 256]
        command += ["-no-cnv", "-ngl", 99, "--load-mode", "none"]
        variables = {"POLYDEV_DISABLE": "unified-memory"}
        return int(
            run(sys.executable, "-c", measure, *command, device="opencl", **variables).stdout
        )

    # The first run of each may hold a compiler too.
    large, small = model(SMOLLM, "F16"), model(SMOLLM, "Q4_0")
    more = [peak(large) - peak(small) for _ in range(2)][-1]
    assert 0.8 < more / (large.stat().st_size - small.stat().st_size) < 1.5


def test_a_full_device_is_a_failed_allocation():
    variables = {"POLYDEV_MEMORY_LIMIT": "20MiB"}
    ran = complete(model(GPT2, "Q4_K_M"), "a", "--fit", "off", device="opencl", **variables)
    assert ran.returncode == 1
    assert "unable to allocate polydev0 buffer" in ran.stderr
    assert re.search(r"polydev: .*memory", ran.stderr)


def test_a_lost_device_is_a_failed_compute():
    fault = {"FAIL_ONLY": "cuLaunchKernel", "FAIL_CALL": "1", "FAIL_ERROR": "700"}
    variables = {f"CUDA_SIM_{name}": value for name, value in fault.items()}
    ran = complete(model(GPT2, "Q4_K_M"), "a", device="cuda", **variables)
    assert ran.returncode == 1
    assert re.search(r"polydev: a graph failed: .*lost", ran.stderr)
    assert "failed to compute graph" in ran.stderr


def test_a_card_that_no_nvrtc_serves_is_not_the_default_and_says_what_to_install():
    for device, is_listed in [(" ", False), ("auto", True)]:
        listed = devices(device, CUDA_SIM_ARCHITECTURE="35")
        assert "pip install nvidia-cuda-nvrtc" in listed
        assert ("polydev0" in listed) == is_listed
